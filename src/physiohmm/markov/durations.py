"""The hidden semi-Markov model (HSMM), whose states have explicit durations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov.batches import Batch
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.inference import Smoothed
from physiohmm.markov.lanes import LaneIndex
from physiohmm.markov.model import Counts, HiddenModel
from physiohmm.markov.semiring import SCALED, Semiring
from physiohmm.markov.stays import Stays, slot_hazards
from physiohmm.markov.trellis import Trellis


class StayArcs:
    """Arcs between pairs (slot, state), numbered slot * states + state.

    Slots count the age of a stay: first those of a sequence's first stay, then from `fresh` on
    those of any other. Both runs end in the last slot, which repeats. A stay either moves on one
    slot or ends, so a step costs time in proportion to the number of slots.
    """

    def __init__(self, group: Sequence[DurationHMM], semiring: Semiring) -> None:
        hazards = slot_hazards(np.stack([model.stays.hazards for model in group])).swapaxes(1, 2)
        self.leavable = np.stack([np.diag(model.transitions) == 0 for model in group])
        hazards = hazards * self.leavable[:, None]
        self._semiring = semiring
        self.shape = hazards.shape
        self.fresh = self.shape[1] // 2
        self.next_slot = np.arange(1, self.shape[1] + 1)
        self.next_slot[[self.fresh - 1, -1]] = self.shape[1] - 1
        self.ends = semiring.weights(hazards)[..., None]
        self.goes_on = semiring.weights(1 - hazards)[..., None]
        self.switches = semiring.weights(np.stack([model.transitions for model in group]))
        initial = np.zeros(self.shape)
        initial[:, 0] = [model.initial for model in group]
        self._initial = semiring.weights(initial).reshape(len(group), -1, 1)

    def open(self, time: int, which: LaneIndex, opening: LaneIndex) -> Floats:
        return self._initial

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        semiring, before = self._semiring, self._by_slot(weights)
        went_on = semiring.times(before, self.goes_on)
        ended = semiring.total(semiring.times(before, self.ends), -3)
        after = np.empty(before.shape)
        slots, older = after.swapaxes(0, -3), went_on.swapaxes(0, -3)
        slots[0] = semiring.zero
        slots[1:] = older[:-1]
        after[..., self.fresh, :, :] = semiring.apply(self.switches.swapaxes(1, 2), ended)
        for slot in (self.fresh - 1, -1) if self.fresh else (-1,):
            semiring.plus(slots[-1], older[slot], out=slots[-1])
        return after.reshape(weights.shape)

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        semiring, after = self._semiring, self._by_slot(weights)
        switched = semiring.apply(self.switches, after[:, self.fresh])[:, None]
        went_on = semiring.times(after[:, self.next_slot], self.goes_on)
        semiring.plus(went_on, semiring.times(switched, self.ends), out=went_on)
        return np.asarray(went_on.reshape(weights.shape))

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        semiring = self._semiring
        slot, state = np.divmod(states.ravel(), self.shape[2])
        arcs = np.full((*self.shape[1:], states.size), semiring.zero)
        new = np.flatnonzero(slot == self.fresh)
        arcs[..., new] = semiring.times(self.ends[0], self.switches[0][:, state[new]])
        for source in (slot - 1, slot, np.full_like(slot, self.fresh - 1)):
            old = np.flatnonzero(self.next_slot[source] == slot)
            arcs[source[old], state[old], old] = self.goes_on[0, source[old], state[old], 0]
        return arcs.reshape(-1, *states.shape)

    def counts(self, before: Floats, after: Floats) -> tuple[Floats, Floats]:
        """Switches (models, from, to), and stays (models, 2, states, slots) going on and ending."""
        times, probabilities = self._semiring.times, self._semiring.probabilities
        models, slots, states = self.shape
        switches, stays = np.zeros(self.switches.shape), np.zeros((2, models, slots, states))
        for past, future in zip(before, after, strict=True):
            past, future = self._by_slot(past), self._by_slot(future)
            ending = times(past, self.ends)
            new = times(self.switches[..., None], future[:, None, self.fresh])
            switched = times(self._semiring.total(ending, 1)[:, :, None], new)
            went_on = times(times(past, self.goes_on), future[:, self.next_slot])
            ended = times(ending, self._semiring.total(new, 2)[:, None])
            switches += probabilities(switched).sum(axis=3)
            stays += [probabilities(went_on).sum(axis=3), probabilities(ended).sum(axis=3)]
        return switches, stays.transpose(1, 0, 3, 2)

    def _by_slot(self, weights: Floats) -> Floats:
        return weights.reshape(*weights.shape[:-3], *self.shape, weights.shape[-1])


@dataclass(frozen=True, eq=False)
class DurationHMM(HiddenModel):
    """A hidden semi-Markov model (HSMM): each stay in a state has an explicit duration.

    The first and last stay of a sequence are censored: they begin before it and end after it. See
    `HiddenModel` for the methods.

    Parameters
    ----------
    initial : (states,)
        The probabilities of the first state.
    transitions : (states, states)
        What follows a stay, with a zero diagonal. A state with 1 on the diagonal is never left,
        whatever `stays` says.
    emissions : Emissions
        The distribution of the observations in each state.
    stays : StayTable or StayLaw
        The distribution of the durations of each state.
    final : (states,) bool, optional
        The states in which a sequence may end; by default all.
    pseudo_count : float
        Added in training to the count of each possible first state and transition.
    """

    stays: Stays

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.isin(np.diag(self.transitions), (0, 1)).all():
            raise ValueError(
                "transitions must have a zero diagonal: stays say how long states last"
            )
        if len(self.stays.hazards) != self.n_states:
            raise ValueError("stays need one row per state")

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, stays={self.stays!r})"

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + self.stays.n_parameters

    @property
    def cells_per_step(self) -> int:
        return self.n_states * (2 * len(self.stays.hazards[0]) - 1)

    def flattened(self) -> tuple[MarkovChain, Integers]:
        arcs, size = StayArcs([self], SCALED), self.cells_per_step
        transitions = arcs.step_forward(np.eye(size)[None], 0, slice(None))[0].T
        initial = np.pad(self.initial, (0, size - self.n_states))
        return MarkovChain(initial, transitions), np.arange(size) % self.n_states

    def reordered(self, order: Integers) -> Self:
        return replace(super().reordered(order), stays=self.stays.selected(order))

    def updated(self, counts: Counts) -> Self:
        return replace(super().updated(counts), stays=self.stays.updated(counts.stays))

    @classmethod
    def counts(cls, smoothed: Smoothed[StayArcs], evidence: Evidence[Any]) -> Counts:
        lanes, arcs = smoothed.forward.trellis.lanes, smoothed.forward.trellis.arcs
        posteriors = smoothed.posteriors.reshape(*arcs.shape, lanes.depth, lanes.width).sum(axis=1)
        switches, stays = zip(
            *(arcs.counts(*pair) for pair in smoothed.transition_weights()), strict=True
        )
        return Counts(
            initial=posteriors[:, :, *lanes.first].sum(axis=2),
            transitions=np.sum(switches, axis=0),
            occupancy=posteriors.sum(axis=(2, 3)),
            emissions=evidence.statistics(posteriors),
            stays=np.sum(stays, axis=0) * arcs.leavable[:, None, :, None],
        )

    @classmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], semiring: Semiring
    ) -> Trellis[StayArcs]:
        arcs = StayArcs(group, semiring)
        nodes, offsets = evidence.weights(semiring)
        by_slot = batch.lanes.scratch("nodes by slot", *arcs.shape)
        by_slot[...] = cls._apply_masks(group, batch, nodes, semiring)[:, None]
        nodes = by_slot.reshape(len(group), -1, *nodes.shape[2:])
        return Trellis(batch.lanes, semiring, arcs, nodes, offsets)
