"""The transition step of the forward, backward and Viterbi recursions."""

from typing import Protocol

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov.lanes import LaneIndex, Lanes
from physiohmm.markov.semiring import BEST_PATH, LOG, SCALED, Semiring

_FEW_STATES = 8  # Up to here, a matrix product spends most of its time packing its operands.


class Arcs(Protocol):
    """The arcs that lead into step `time` of lanes `which`. Weights are (models, states, lanes)."""

    def open(self, time: int, lanes: Integers) -> Floats:
        """The weights at a sequence's first step, before anything is observed."""

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """Carry the previous step's weights forwards. They may have more axes in front."""

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """Carry this step's weights backwards."""

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        """A copy of the first model's arcs (from, paths, lanes) into `states` (paths, lanes)."""


class _Product:
    """Multiplies by matrices (models, to, from), leaving out zeros where that is cheaper."""

    def __init__(self, matrices: Floats, semiring: Semiring) -> None:
        self.semiring = semiring
        self.weights = semiring.weights(np.ascontiguousarray(matrices))
        if semiring is SCALED:
            self.sparse = False
            return
        used = matrices.any(axis=0)
        most = int(used.sum(axis=1).max())
        self.sparse = 2 * most <= matrices.shape[1]
        # For each arc that leads into a state: its source (arcs, to) and weight (models, arcs, to).
        self.sources = np.argsort(~used, axis=1, kind="stable")[:, :most].T.copy()
        self.kept = self.weights[:, np.arange(len(used)), self.sources]
        if not self.sparse:  # `apply` reads one source state at a time.
            self.weights = np.ascontiguousarray(self.weights.swapaxes(1, 2)).swapaxes(1, 2)

    def __call__(self, weights: Floats) -> Floats:
        if not self.sparse:
            return self.semiring.apply(self.weights, weights)
        terms = weights.take(self.sources, axis=-2)
        terms += self.kept[..., None]
        return self.semiring.total(terms, -3)


class FixedArcs:
    """`initial` (models, states) and the same `transitions` (models, from, to) at every step."""

    def __init__(self, initial: Floats, transitions: Floats, semiring: Semiring) -> None:
        self._semiring = semiring
        self._initial = semiring.weights(initial)[..., None]
        self._forwards = _Product(transitions.swapaxes(1, 2), semiring)
        self._backwards = _Product(transitions, semiring)
        self._first = np.ascontiguousarray(self._backwards.weights[0])

    def open(self, time: int, lanes: Integers) -> Floats:
        return self._initial

    def step_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        return self._forwards(weights)

    def step_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        return self._backwards(weights)

    def into(self, states: Integers, time: int, which: LaneIndex) -> Floats:
        return self._first.take(states, axis=1)

    def counts(self, before: Floats, after: Floats) -> Floats:
        """Expected uses (models, from, to), given weights (times, models, states, lanes) around."""
        arcs = self._backwards
        if self._semiring is SCALED:
            if before.shape[2] <= _FEW_STATES:
                pairs = np.vecdot(before[:, :, :, None], after[:, :, None])
            else:
                pairs = before @ after.swapaxes(2, 3)
            return np.asarray(arcs.weights * pairs.sum(axis=0))
        counts = np.zeros(arcs.weights.shape)
        states = np.arange(counts.shape[1])
        for targets, weights in zip(arcs.sources, arcs.kept.swapaxes(0, 1), strict=True):
            used = np.exp(before + weights[..., None] + after[:, :, targets])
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

    def open(self, time: int, lanes: Integers) -> Floats:
        # The state before the first step is no part of a path, so even the best path sums it out.
        summing = LOG if self._semiring is BEST_PATH else self._semiring
        arcs = self._weights[..., time, lanes]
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
