"""The transition step of the forward, backward and Viterbi recursions."""

from functools import cached_property
from typing import Protocol

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov.lanes import LaneIndex, Lanes
from physiohmm.markov.semiring import BEST_PATH, LOG, Semiring

_FEW_STATES = 8  # Up to here, a matrix product spends most of its time packing its operands.
# The largest share of arcs at which it pays to leave out the rest, with BLAS and without.
_SPARSE_SHARE = {True: 1 / 24, False: 0.4}


class Arcs(Protocol):
    """The arcs that lead into step `time` of lanes `which`. Weights are (models, states, lanes)."""

    def open(self, time: int, which: LaneIndex, opening: LaneIndex) -> Floats:
        """The weights before a first step is observed, at positions `opening` of the lanes."""

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """Carry the previous step's weights forwards. They may have more axes in front."""

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """Carry this step's weights backwards."""

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        """A copy of the first model's arcs (from, paths, lanes) into `states` (paths, lanes)."""


class _Product:
    """Multiplies by weights (models, to, from), leaving out zeros where that is cheaper."""

    def __init__(self, weights: Floats, semiring: Semiring) -> None:
        self._semiring = semiring
        # Without BLAS, the weights are read one source at a time.
        self._weights = weights if semiring.scaled else np.ascontiguousarray(weights.mT).mT
        self._sparse = False
        if (share := _SPARSE_SHARE[semiring.scaled]) * (n_states := weights.shape[1]) >= 1:
            self._sparse = self._used.sum(axis=1).max() <= share * n_states

    @cached_property
    def _used(self) -> Booleans:
        return np.asarray((self._weights > self._semiring.zero).any(axis=0))

    @cached_property
    def arcs(self) -> tuple[Integers, Floats]:
        """The sources (arcs, to) and weights (models, arcs, to, 1) of the arcs into each state."""
        most = self._used.sum(axis=1).max()
        sources = np.argsort(~self._used, axis=1, kind="stable")[:, :most].T.copy()
        return sources, self._weights[:, np.arange(len(self._used)), sources, None]

    def __call__(self, weights: Floats) -> Floats:
        if not self._sparse:
            return self._semiring.apply(self._weights, weights)
        sources, arc_weights = self.arcs
        terms = weights.take(sources, axis=-2)
        return self._semiring.total(self._semiring.times(terms, arc_weights, terms), -3)


class FixedArcs:
    """`initial` (models, states) and the same `transitions` (models, from, to) at every step."""

    def __init__(self, initial: Floats, transitions: Floats, semiring: Semiring) -> None:
        self._semiring = semiring
        self._initial = semiring.weights(initial)[..., None]
        self._weights = semiring.weights(transitions)
        self._forwards = _Product(self._weights.mT, semiring)

    @cached_property
    def _backwards(self) -> _Product:
        return _Product(self._weights, self._semiring)

    def open(self, time: int, which: LaneIndex, opening: LaneIndex) -> Floats:
        return self._initial

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        return self._forwards(weights)

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        return self._backwards(weights)

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        return np.asarray(self._weights[0].take(states, axis=1))

    def counts(self, before: Floats, after: Floats) -> Floats:
        """Expected uses (models, from, to), given weights (times, models, states, lanes) around."""
        if self._semiring.scaled:
            if before.shape[2] <= _FEW_STATES:
                pairs = np.vecdot(before[:, :, :, None], after[:, :, None])
            else:
                pairs = before @ after.swapaxes(2, 3)
            return np.asarray(self._weights * pairs.sum(axis=0, dtype=float))
        counts = np.zeros(self._weights.shape)
        states = np.arange(self._weights.shape[-1])
        all_targets, all_weights = self._backwards.arcs
        for targets, weights in zip(all_targets, all_weights.swapaxes(0, 1), strict=True):
            used = np.exp(before + weights + after[:, :, targets])
            counts[:, states, targets] = used.sum(axis=(0, 3))
        return counts


class StepArcs:
    """Arcs with their own `weights` (models, from, to, depth, width) at every step.

    A first step has arcs too: they leave a state drawn from `initial` (models, states).
    """

    def __init__(self, initial: Floats, weights: Floats, semiring: Semiring) -> None:
        self._semiring = semiring
        self._initial = semiring.weights(initial)[..., None]
        self._weights = weights

    def open(self, time: int, which: LaneIndex, opening: LaneIndex) -> Floats:
        # The state before the first step is no part of a path, so even the best path sums it out.
        summing = LOG if self._semiring is BEST_PATH else self._semiring
        arcs = self._weights[..., time, which][..., opening]
        return summing.total(summing.times(self._initial[:, :, None], arcs), 1)

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        arcs = self._weights[..., time, which]
        return self._semiring.total(self._semiring.times(weights[..., None, :], arcs), -3)

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        arcs = self._weights[..., time, which]
        return self._semiring.total(self._semiring.times(weights[:, None], arcs), 2)

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        arcs = self._weights[0][..., time, which]
        return np.asarray(arcs[:, states, np.arange(states.shape[1])])

    def posteriors(self, lanes: Lanes, filtered: Floats, arriving: Floats) -> Floats:
        """The probability (models, from, to, depth, width) that each arc is taken."""
        before = np.full_like(filtered, self._semiring.zero)
        for earlier, later in lanes.neighbours(filtered, before):
            later[...] = earlier
        before[:, :, *lanes.first] = self._initial
        taken = lanes.scratch("taken", *self._weights.shape[:3])
        self._semiring.times(before[:, :, None], self._weights, out=taken)
        self._semiring.times(taken, arriving[:, None], out=taken)
        return self._semiring.probabilities(taken)
