"""The base class of the hidden Markov models: parameters, inference and sampling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.markov import attempts, inference
from physiohmm.markov.attempts import Attempt
from physiohmm.markov.batches import Allowed, Batch, Sequences, batches
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Emissions, Evidence
from physiohmm.markov.inference import Forward, Smoothed
from physiohmm.markov.paths import best_paths, sampled_paths
from physiohmm.markov.planning import Workload
from physiohmm.markov.probability import log_prior, reestimated
from physiohmm.markov.semiring import Semiring
from physiohmm.markov.topology import connectedness
from physiohmm.markov.trellis import Trellis

_MAX_SAMPLED_CELLS = 50_000_000
# About how many steps a chain takes to forget its start, by how its states are connected.
_MIXING = {"directly": 90, "closely": 128, "distantly": 160}
# With its usual buffer, NumPy copies broadcast operands that it could use in place. The setting
# ends with the enclosing `errstate`.
_BUFFER = 256


class ImpossibleSequenceError(ValueError):
    """The model gives a sequence probability zero, so it has no path and no posteriors."""


class Counts(NamedTuple):
    """Expected counts from the E-step. They add over batches, and may have a model axis first."""

    initial: Floats
    transitions: Floats
    occupancy: Floats
    emissions: Floats
    stays: Floats


@dataclass(frozen=True, eq=False)
class HiddenModel(ABC):
    """The immutable base class of `HMM`, `MealyHMM` and `DurationHMM`.

    Parameters
    ----------
    initial : (states,)
        The probabilities of the first state.
    transitions : (states, states)
        Row i holds the probabilities of the state after i.
    emissions : Emissions
        The distribution of the observations in each state.
    final : (states,) bool, optional
        The states in which a sequence may end; by default all.
    pseudo_count : float
        Added in training to the count of each possible first state and transition.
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
        """The number of hidden states."""
        return len(self.initial)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        possible = np.count_nonzero(self.initial) + np.count_nonzero(self.transitions)
        return int(possible) - 1 - self.n_states + self.emissions.n_parameters

    def log_likelihood(self, sequences: Sequences, allowed: Allowed = None) -> Floats:
        """Compute log P(observations) by the forward algorithm.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        (sequences,)
            Minus infinity for a sequence that the model cannot produce.
        """
        parts = (
            self.run_forward([self], batch, lambda forward, _: forward.checked().log_totals()[0])
            for batch in self.batches(sequences, allowed)
        )
        return np.concatenate([np.empty(0), *parts])

    def best_path_log_probability(self, sequences: Sequences, allowed: Allowed = None) -> Floats:
        """Compute the joint log-probability of each sequence and its Viterbi path.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        (sequences,)
            Minus infinity for a sequence that the model cannot produce.
        """
        parts = (forward.log_totals()[0] for _, forward, _ in self._decode(sequences, allowed))
        return np.concatenate([np.empty(0), *parts])

    def viterbi(self, sequences: Sequences, allowed: Allowed = None) -> list[Integers]:
        """Decode the most probable path of states by the Viterbi algorithm.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        list of (time,) int arrays
            One path for each sequence.

        Raises
        ------
        ImpossibleSequenceError
            If the model gives a sequence probability zero.
        """
        paths = []
        for batch, forward, path in self._decode(sequences, allowed):
            _check_possible(forward, batch)
            paths += batch.lanes.split(self._model_states(path))
        return paths

    def filtered(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """Compute P(state at t | observations up to t) by the forward algorithm.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        list of (time, states) arrays
            One for each sequence. Rows sum to 1.

        Raises
        ------
        ImpossibleSequenceError
            If the model gives a sequence probability zero.
        """
        # A filter does not know that the sequence is about to end.
        return replace(self, final=None)._per_sequence(
            sequences,
            allowed,
            lambda forward: self._by_state(forward.probabilities())[0],
            floored=False,  # Only the whole sequence can show that a floor changes nothing.
        )

    def posteriors(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """Compute P(state at t | all observations) by the forward-backward algorithm.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        list of (time, states) arrays
            One for each sequence. Rows sum to 1.

        Raises
        ------
        ImpossibleSequenceError
            If the model gives a sequence probability zero.
        """
        return self._per_sequence(
            sequences, allowed, lambda forward: self._by_state(inference.posteriors(forward))[0]
        )

    def sample_paths(
        self,
        sequences: Sequences,
        n_paths: int,
        rng: np.random.Generator | int | None = None,
        allowed: Allowed = None,
    ) -> list[Integers]:
        """Draw paths from P(path | observations) by forward filtering, backward sampling.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        n_paths : int
            The number of paths for each sequence.
        rng : Generator, int or None
            The random generator, or a seed.
        allowed : list of (time, states) bool arrays, optional
            The states that each step may take. None in the list leaves a sequence free.

        Returns
        -------
        list of (n_paths, time) int arrays
            One for each sequence.
        """
        generator = np.random.default_rng(rng)

        def draw(forward: Forward[Any]) -> Integers:
            most = max(1, _MAX_SAMPLED_CELLS // forward.checked().filtered.size)
            sizes = np.diff([*range(0, n_paths, most), n_paths])
            parts = [sampled_paths(forward, size, generator) for size in sizes]
            return self._model_states(np.concatenate(parts))

        return [paths.T for paths in self._per_sequence(sequences, allowed, draw, work=3 * n_paths)]

    def sample(
        self, length: int, rng: np.random.Generator | int | None = None
    ) -> tuple[Array, Integers]:
        """Generate one new sequence. It may end in any state, whatever `final` says.

        Parameters
        ----------
        length : int
            The number of steps.
        rng : Generator, int or None
            The random generator, or a seed.

        Returns
        -------
        observations : (length,) or (length, features)
            Symbols or vectors.
        states : (length,) int
            The states that emitted them.
        """
        generator = np.random.default_rng(rng)
        chain, emitters = self.flattened()
        path = chain.sample(length, generator)
        return self.emissions.sample(emitters[path], generator), path % self.n_states

    def stable_order(self, groups: Integers | None = None) -> Integers:
        """The states sorted by `groups` (states,), then by what they emit."""
        keys = self.emissions.sort_keys().reshape(-1, self.n_states).mean(axis=0)
        return np.asarray(np.lexsort([keys] if groups is None else [keys, groups]))

    def in_stable_order(self) -> Self:
        """Sort the states by their emissions, so that fits from different starts compare.

        Returns
        -------
        HiddenModel
            An equivalent model of the same class.
        """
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

    # Used by the trainers and by `Bank`.

    @abstractmethod
    def flattened(self) -> tuple[MarkovChain, Integers]:
        """An equivalent plain chain, and the row of the emissions that each of its states uses.

        State s of that chain stands for state s % n_states of this model.
        """

    @classmethod
    @abstractmethod
    def counts(cls, smoothed: Smoothed[Any], evidence: Evidence[Any]) -> Counts:
        """The expected counts of the E-step, from a forward-backward pass."""

    def updated(self, counts: Counts) -> Self:
        """The model after one M-step of Baum-Welch (EM)."""
        return replace(
            self,
            initial=reestimated(self.initial, counts.initial, self.pseudo_count),
            transitions=reestimated(self.transitions, counts.transitions, self.pseudo_count),
            emissions=self.emissions.updated(counts.emissions),
        )

    def log_prior(self) -> float:
        """The log density of the Dirichlet priors, up to a constant."""
        chain = sum(log_prior(p, self.pseudo_count) for p in (self.initial, self.transitions))
        return chain + self.emissions.log_prior()

    @property
    def shape(self) -> Hashable:
        """A key that is equal for models that can share batches and forward passes."""
        return type(self), self.cells_per_step, self.emissions.shape

    @property
    def cells_per_step(self) -> int:
        """Roughly how many numbers a forward pass holds for each step."""
        return self._n_emitters

    @property
    def workload(self) -> Workload:
        """What this model's forward pass costs."""
        return Workload(self._trellis_states, self.cells_per_step, _MIXING[self._connected])

    def batches(
        self, sequences: Sequences, allowed: Allowed = None, workload: Workload | None = None
    ) -> Iterator[Batch]:
        """Check and encode the sequences, in batches of bounded size that suit the workload."""
        workload = workload or self.workload
        cells = max(self.cells_per_step, self.emissions.cells_per_step)
        return batches(self.emissions, sequences, allowed, self.n_states, cells, workload)

    @classmethod
    def run_forward[Result](
        cls,
        group: Sequence[Self],
        batch: Batch,
        finish: Callable[[Forward[Any], Evidence[Any]], Result],
        low_precision: bool = False,
        floored: bool = True,
    ) -> Result:
        """Run the forward pass, then `finish`: scaled if that is safe, else in logarithms.

        `finish` must check a floor, as the backward pass does.
        """
        if all(model._survives_underflow for model in group):
            several = low_precision and len(group) > 1
            tried = attempts.for_dense_sums(several and group[0].emissions.fits_single_precision)
        else:
            tried = attempts.for_sums(batch.lanes, group[0]._connected == "distantly", floored)
        return cls._try_in_turn(group, batch, tried, finish, low_precision)

    # Hooks for subclasses.

    @classmethod
    @abstractmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], semiring: Semiring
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
    def _apply_masks(
        cls, group: Sequence[Self], batch: Batch, nodes: Floats, semiring: Semiring
    ) -> Floats:
        """`nodes` (models, states, depth, width), in place, with zero on what is not allowed."""
        lanes = batch.lanes
        if batch.allowed is not None:
            semiring.times(nodes, np.where(batch.allowed, semiring.one, semiring.zero), nodes)
        for model, model_nodes in zip(group, nodes, strict=True):
            if model.final is not None:
                model_nodes[np.flatnonzero(~model.final)[:, None], *lanes.last] = semiring.zero
        nodes[:, :, *lanes.padding] = semiring.one
        return nodes

    def _by_state(self, values: Floats) -> Floats:
        """Sum (models, expanded states, depth, width) over an HSMM's duration slots."""
        if values.shape[1] == self.n_states:
            return values
        return np.asarray(values.reshape(len(values), -1, self.n_states, *values.shape[2:]).sum(1))

    def _model_states(self, inner: Integers) -> Integers:
        return inner if self.cells_per_step == self._n_emitters else inner % self.n_states

    @property
    def _trellis_states(self) -> int:
        return self.n_states * (self.cells_per_step // self._n_emitters)

    @cached_property
    def _connected(self) -> str:
        return connectedness(self.transitions > 0)

    @classmethod
    def _try_in_turn[Result](
        cls,
        group: Sequence[Self],
        batch: Batch,
        tried: list[Attempt],
        finish: Callable[[Forward[Any], Evidence[Any]], Result],
        low_precision: bool = False,
    ) -> Result:
        emissions = [model.emissions for model in group]

        def run(attempt: Attempt) -> Result:
            with attempt.errors():
                np.setbufsize(_BUFFER)
                evidence = emissions[0].evidence(emissions, batch.rows, batch.lanes, low_precision)
                trellis = cls._trellis(group, batch, evidence, attempt.semiring)
                forward = Forward(trellis.with_floor(attempt.floor), attempt.forgets)
                np.seterr(under="ignore")
                return finish(forward, evidence)

        for attempt in tried[:-1]:
            with suppress(FloatingPointError):
                return run(attempt)
        return run(tried[-1])

    def _decode(
        self, sequences: Sequences, allowed: Allowed
    ) -> Iterator[tuple[Batch, Forward[Any], Integers]]:
        """Each batch with its Viterbi pass and path."""
        workload = self.workload.of_viterbi(
            np.count_nonzero(self.transitions) / self.cells_per_step
        )
        for batch in self.batches(sequences, allowed, workload):
            tried = attempts.for_best_path(batch.lanes, self._connected == "distantly")
            forward, path = self._try_in_turn(
                [self], batch, tried, lambda forward, _: (forward, best_paths(forward))
            )
            yield batch, forward, path

    def _per_sequence(
        self,
        sequences: Sequences,
        allowed: Allowed,
        compute: Callable[[Forward[Any]], Array],
        work: float = 1,
        floored: bool = True,
    ) -> list[Array]:
        def compute_batch(batch: Batch) -> Array:
            def finish(forward: Forward[Any], _: Evidence[Any]) -> Array:
                return compute(_check_possible(forward, batch))

            return self.run_forward([self], batch, finish, floored=floored)

        return [
            values
            for batch in self.batches(sequences, allowed, self.workload.times(work))
            for values in batch.lanes.split(compute_batch(batch))
        ]


def _check_possible(forward: Forward[Any], batch: Batch) -> Forward[Any]:
    if forward.smallest_total() == forward.trellis.semiring.zero:
        dead = forward.filtered[0].max(axis=0) == forward.trellis.semiring.zero
        for number, steps in enumerate(batch.lanes.split(dead), batch.first_sequence):
            if steps.any():
                raise ImpossibleSequenceError(
                    f"the model cannot produce sequence {number}: "
                    f"no path gets past step {steps.argmax()}"
                )
    return forward
