"""What every hidden model shares: its parameters, and the questions that it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.markov import inference
from physiohmm.markov.arithmetic import BEST_PATH, LOG, SCALED, Arithmetic
from physiohmm.markov.batches import Allowed, Batch, Sequences, batches
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Emissions, Evidence
from physiohmm.markov.inference import Forward, Smoothed, Trellis
from physiohmm.markov.probability import log_prior, reestimated

Result = TypeVar("Result")

_MOST_SAMPLED_CELLS = 50_000_000
# Deep lanes repeat fewer steps. In training, the starts make up for the width that is lost.
_DEEPEST = {False: 120, True: 440}
# With its usual buffer, NumPy copies broadcast operands that it could use in place. The setting
# ends with the enclosing `errstate`.
_BUFFER = 256


class ImpossibleSequenceError(ValueError):
    """The model gives a sequence probability zero, so it has no path and no posteriors."""


class Counts(NamedTuple):
    """Expected counts. Each field adds up over batches, and may have a first axis of models."""

    initial: Floats
    transitions: Floats
    occupancy: Floats
    emissions: Floats
    stays: Floats


@dataclass(frozen=True, eq=False)
class HiddenModel(ABC):
    """An immutable hidden model: `initial` (states,), `transitions` (from, to) and `emissions`.

    `final` (states,) marks the states in which a sequence may end. Training adds `pseudo_count`
    to each possible first state and transition.

    Methods take a list of sequences of any lengths. `allowed` holds for each a boolean mask
    (time, states), or None, that limits the states which a step may take.
    """

    initial: Floats
    transitions: Floats
    emissions: Emissions
    _: KW_ONLY
    final: Booleans | None = None
    pseudo_count: float = 0.0

    def __post_init__(self) -> None:
        chain = MarkovChain(self.initial, self.transitions)
        object.__setattr__(self, "initial", chain.initial)
        object.__setattr__(self, "transitions", chain.transitions)
        if self.emissions.n_states != self._n_emitters:
            raise ValueError(
                f"the emissions have {self.emissions.n_states} rows, not {self._n_emitters}"
            )
        if self.final is not None:
            object.__setattr__(self, "final", np.array(self.final, dtype=bool))
            if np.shape(self.final) != self.initial.shape:
                raise ValueError("final needs one flag per state")
        if self.pseudo_count < 0:
            raise ValueError("pseudo_count must not be negative")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_states={self.n_states}, emissions={self.emissions!r})"

    @property
    def n_states(self) -> int:
        return len(self.initial)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        possible = np.count_nonzero(self.initial) + np.count_nonzero(self.transitions)
        return int(possible) - 1 - self.n_states + self.emissions.n_parameters

    def log_likelihood(self, sequences: Sequences, allowed: Allowed = None) -> Floats:
        """(sequences,), minus infinity for a sequence that the model cannot produce."""
        parts = (
            self.sweep([self], batch, lambda swept, _: swept.log_totals()[0])
            for batch in self.batches(sequences, allowed)
        )
        return np.concatenate([np.empty(0), *parts])

    def best_path_log_probability(self, sequences: Sequences, allowed: Allowed = None) -> Floats:
        """(sequences,) joint log-probabilities of each sequence and its Viterbi path."""
        parts = (self._best(batch).log_totals()[0] for batch in self.batches(sequences, allowed))
        return np.concatenate([np.empty(0), *parts])

    def viterbi(self, sequences: Sequences, allowed: Allowed = None) -> list[Integers]:
        """The most probable states, (time,) for each sequence."""
        paths = []
        for batch in self.batches(sequences, allowed):
            swept = _possible(self._best(batch), batch)
            paths += batch.lanes.split(self._own_states(inference.best_paths(swept)))
        return paths

    def filtered(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """State probabilities given the past alone, (time, states) for each sequence."""
        return self._answer(
            sequences,
            allowed,
            lambda swept: self._by_state(swept.probabilities())[0],
        )

    def posteriors(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """State probabilities given the whole sequence, (time, states) for each."""
        return self._answer(
            sequences,
            allowed,
            lambda swept: self._by_state(inference.backward(swept).posteriors)[0],
        )

    def sample_paths(
        self,
        sequences: Sequences,
        n_paths: int,
        rng: np.random.Generator | int | None = None,
        allowed: Allowed = None,
    ) -> list[Integers]:
        """Paths drawn given the observations, (paths, time) for each sequence."""
        generator = np.random.default_rng(rng)

        def draw(swept: Forward[Any]) -> Integers:
            most = max(1, _MOST_SAMPLED_CELLS // swept.filtered.size)
            sizes = np.diff([*range(0, n_paths, most), n_paths])
            parts = [inference.sampled_paths(swept, size, generator) for size in sizes]
            return self._own_states(np.concatenate(parts))

        return [paths.T for paths in self._answer(sequences, allowed, draw)]

    def sample(
        self, length: int, rng: np.random.Generator | int | None = None
    ) -> tuple[Array, Integers]:
        """New observations (length, ...) and their states (length,), whatever `final` says."""
        generator = np.random.default_rng(rng)
        chain, emitters = self.flattened()
        path = chain.sample(length, generator)
        return self.emissions.sample(emitters[path], generator), path % self.n_states

    def stable_order(self, groups: Integers | None = None) -> Integers:
        """The states sorted by `groups` (states,), then by what they emit."""
        keys = self.emissions.sort_keys().reshape(-1, self.n_states).mean(axis=0)
        return np.asarray(np.lexsort([keys] if groups is None else [keys, groups]))

    def in_stable_order(self) -> Self:
        """The same model with its states numbered alike, whichever start it came from."""
        return self.reordered(self.stable_order())

    def reordered(self, order: Integers) -> Self:
        """The same model with state `order[i]` renamed to i."""
        return replace(
            self,
            initial=self.initial[order],
            transitions=self.transitions[np.ix_(order, order)],
            emissions=self.emissions.selected(self._emitters_of(order)),
            final=None if self.final is None else self.final[order],
        )

    # What training and banks build on.

    @abstractmethod
    def flattened(self) -> tuple[MarkovChain, Integers]:
        """An equivalent plain chain, and the row of the emissions that each of its states uses.

        State s of that chain stands for state s % n_states of this model.
        """

    @classmethod
    @abstractmethod
    def counts(cls, smoothed: Smoothed[Any], evidence: Evidence[Any]) -> Counts: ...

    def updated(self, counts: Counts) -> Self:
        """The model after one maximisation step."""
        return replace(
            self,
            initial=reestimated(self.initial, counts.initial, self.pseudo_count),
            transitions=reestimated(self.transitions, counts.transitions, self.pseudo_count),
            emissions=self.emissions.updated(counts.emissions),
        )

    def log_prior(self) -> float:
        chain = sum(log_prior(p, self.pseudo_count) for p in (self.initial, self.transitions))
        return chain + self.emissions.log_prior()

    @property
    def shape(self) -> Hashable:
        """Models of one shape can share batches and sweeps."""
        return type(self), self.cells_per_step, self.emissions.shape

    @property
    def cells_per_step(self) -> int:
        """Roughly how many numbers a sweep holds for each step."""
        return self._n_emitters

    def batches(
        self, sequences: Sequences, allowed: Allowed = None, *, training: bool = False
    ) -> Iterator[Batch]:
        cells = max(self.cells_per_step, self.emissions.cells_per_step)
        return batches(self.emissions, sequences, allowed, self.n_states, cells, _DEEPEST[training])

    @classmethod
    def sweep(
        cls,
        group: Sequence[Self],
        batch: Batch,
        finish: Callable[[Forward[Any], Evidence[Any]], Result],
        rough: bool = False,
    ) -> Result:
        """Run forwards, then `finish`: in scaled arithmetic if that is safe, else in logarithms."""
        emissions = [model.emissions for model in group]

        def run(arithmetic: Arithmetic) -> Result:
            np.setbufsize(_BUFFER)
            evidence = group[0].emissions.evidence(emissions, batch.rows, batch.lanes, rough)
            swept = inference.forward(cls._trellis(group, batch, evidence, arithmetic))
            with np.errstate(under="ignore"):
                return finish(swept, evidence)

        harmless = all(model._survives_underflow for model in group)
        try:
            with np.errstate(all="raise", under="ignore" if harmless else "raise"):
                return run(SCALED)
        except FloatingPointError:
            pass
        with np.errstate(under="ignore"):
            return run(LOG)

    # What a kind of model fills in.

    @classmethod
    @abstractmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], arithmetic: Arithmetic
    ) -> Trellis[Any]: ...

    @property
    def _n_emitters(self) -> int:
        return self.n_states

    def _emitters_of(self, states: Integers) -> Integers:
        return states

    @property
    def _survives_underflow(self) -> bool:
        """Whether a state whose weight underflows is refilled from the others at the next step."""
        return False

    @classmethod
    def _limited(
        cls, group: Sequence[Self], batch: Batch, nodes: Floats, arithmetic: Arithmetic
    ) -> Floats:
        """`nodes` (models, states, depth, width), in place, with zero on what is not allowed."""
        lanes = batch.lanes
        if batch.allowed is not None:
            arithmetic.times(nodes, np.where(batch.allowed, arithmetic.one, arithmetic.zero), nodes)
        for model, own in zip(group, nodes, strict=True):
            if model.final is not None:
                own[np.flatnonzero(~model.final)[:, None], *lanes.last] = arithmetic.zero
        nodes[:, :, *lanes.padding] = arithmetic.one
        return nodes

    def _by_state(self, values: Floats) -> Floats:
        """Sum (models, inner states, depth, width) over whatever a kind adds to its states."""
        if values.shape[1] == self.n_states:
            return values
        return np.asarray(values.reshape(len(values), -1, self.n_states, *values.shape[2:]).sum(1))

    def _own_states(self, inner: Integers) -> Integers:
        return inner if self.cells_per_step == self._n_emitters else inner % self.n_states

    def _best(self, batch: Batch) -> Forward[Any]:
        evidence = self.emissions.evidence([self.emissions], batch.rows, batch.lanes)
        with np.errstate():
            np.setbufsize(_BUFFER)
            return inference.forward(self._trellis([self], batch, evidence, BEST_PATH))

    def _answer(
        self, sequences: Sequences, allowed: Allowed, ask: Callable[[Forward[Any]], Array]
    ) -> list[Array]:
        def answer(batch: Batch) -> Array:
            return self.sweep([self], batch, lambda swept, _: ask(_possible(swept, batch)))

        return [a for b in self.batches(sequences, allowed) for a in b.lanes.split(answer(b))]


def _possible(swept: Forward[Any], batch: Batch) -> Forward[Any]:
    if swept.smallest_total() == swept.trellis.arithmetic.zero:
        dead = swept.filtered[0].max(axis=0) == swept.trellis.arithmetic.zero
        for number, steps in enumerate(batch.lanes.split(dead), batch.first_sequence):
            if steps.any():
                raise ImpossibleSequenceError(
                    f"the model cannot produce sequence {number}: "
                    f"no path gets past step {steps.argmax()}"
                )
    return swept
