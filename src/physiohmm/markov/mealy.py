"""The hidden Markov model whose transitions emit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import inference
from physiohmm.markov.arcs import StepArcs
from physiohmm.markov.batches import Allowed, Batch, Sequences
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.inference import Forward, Smoothed
from physiohmm.markov.model import Counts, HiddenModel
from physiohmm.markov.semiring import Semiring
from physiohmm.markov.trellis import Trellis


@dataclass(frozen=True, eq=False, repr=False)
class MealyHMM(HiddenModel):
    """A hidden Markov model that emits on transitions (a Mealy machine).

    A step's state is the one that its transition leads to. See `HiddenModel` for the methods.

    Parameters
    ----------
    initial : (states,)
        The probabilities of the state before the first observation.
    transitions : (states, states)
        Row i holds the probabilities of the state after i.
    emissions : Emissions
        Of any family, with states * states rows. Row i * states + j is the move from i to j.
    final : (states,) bool, optional
        The states in which a sequence may end; by default all.
    pseudo_count : float
        Added in training to the count of each possible first state and transition.
    """

    def arc_posteriors(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """Compute P(transition at t | all observations) by the forward-backward algorithm.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        list of (time, from, to) arrays
            One for each sequence. Each step sums to 1.
        """

        def compute(forward: Forward[StepArcs]) -> Floats:
            return inference.without_jumps(_arc_posteriors(inference.smooth(forward))[0], forward)

        return self._per_sequence(sequences, allowed, compute)

    def flattened(self) -> tuple[MarkovChain, Integers]:
        n = self.n_states
        onward = np.einsum("ij,jk->ijk", np.eye(n), self.transitions).reshape(n, n * n)
        first = (self.initial[:, None] * self.transitions).ravel()
        return MarkovChain(first, np.tile(onward, (n, 1))), np.arange(n * n)

    @classmethod
    def counts(cls, smoothed: Smoothed[StepArcs], evidence: Evidence[Any]) -> Counts:
        taken = _arc_posteriors(smoothed)
        transitions = taken.sum(axis=(3, 4))
        return Counts(
            initial=taken[..., *smoothed.forward.trellis.lanes.first].sum(axis=(2, 3)),
            transitions=transitions,
            occupancy=transitions.sum(axis=1),
            emissions=evidence.statistics(taken.reshape(len(taken), -1, *taken.shape[3:])),
            stays=np.empty((len(taken), 0)),
        )

    @classmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], semiring: Semiring
    ) -> Trellis[StepArcs]:
        lanes = batch.lanes
        transitions = np.array([model.transitions for model in group])
        emitted, offsets = evidence.weights(semiring)
        weights = emitted.reshape(*transitions.shape, lanes.depth, lanes.width)
        weights[..., *lanes.padding] = semiring.one
        semiring.times(weights, semiring.weights(transitions)[..., None, None], out=weights)
        arcs = StepArcs(np.array([model.initial for model in group]), weights, semiring)
        nodes = np.full(weights[:, 0].shape, semiring.one)
        nodes = cls._apply_masks(group, batch, nodes, semiring)
        return Trellis(lanes, semiring, arcs, nodes, offsets)

    @property
    def _n_emitters(self) -> int:
        return self.n_states**2

    def _emitters_of(self, states: Integers) -> Integers:
        return (states[:, None] * self.n_states + states).ravel()


def _arc_posteriors(smoothed: Smoothed[StepArcs]) -> Floats:
    trellis = smoothed.forward.trellis
    return trellis.arcs.posteriors(trellis.lanes, smoothed.forward.filtered, smoothed.arriving)
