"""Semirings that let one recursion compute both the forward algorithm and Viterbi.

`SCALED` is sum-product over rescaled probabilities and `SINGLE` the same in single precision. `LOG`
is log-sum-exp, and `BEST_PATH` is max-plus.
"""

from abc import ABC, abstractmethod
from functools import reduce

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.markov.probability import log

_TOLERANCE = 1e-11
_LOWEST = -1e300  # Stands in for the logarithm of zero where that would give NaN.
_CACHE_CELLS = 60_000


class Semiring(ABC):
    """How weights combine along a path (`times`, undone by `over`) and across paths (`plus`)."""

    zero: float
    one: float
    times: np.ufunc
    over: np.ufunc
    plus: np.ufunc
    scaled = False
    dtype: type = np.float64

    @abstractmethod
    def weights(self, probabilities: Floats) -> Floats:
        """Convert probabilities to weights."""

    @abstractmethod
    def probabilities(self, weights: Floats) -> Floats:
        """Convert weights to probabilities."""

    @abstractmethod
    def logs(self, weights: Floats) -> Floats:
        """Convert weights to log-probabilities."""

    @abstractmethod
    def divisor(self, totals: Floats) -> Floats:
        """`totals` made safe to divide by, where a sequence is impossible."""

    @abstractmethod
    def same(self, new: Floats, old: Floats, floor: float | None = None) -> Booleans:
        """Equality up to rounding, relative to each weight that is above the `floor`."""

    def total(self, weights: Floats, axis: int) -> Floats:
        """Reduce an axis with `plus`."""
        total: Floats = self.plus.reduce(weights, axis)
        return total

    def apply(self, matrix: Floats, weights: Floats) -> Floats:
        """The product of (models, to, from) and (..., models, from, lanes)."""
        columns, rows = matrix.mT[..., None], weights[..., None, :]
        at_once = max(1, _CACHE_CELLS // weights.size)
        if at_once >= (n_sources := matrix.shape[-1]):
            return self.total(self.times(columns, rows), -3)
        # NumPy is quickest with the longer axis last, and on pieces that fit the cache.
        swapped = weights.shape[-1] < n_sources
        if swapped:
            columns, rows = columns.mT, rows.mT
        pieces = (np.s_[..., n : n + at_once, :, :] for n in range(0, n_sources, at_once))
        parts = (self.total(self.times(columns[at], rows[at], order="C"), -3) for at in pieces)
        product: Floats = reduce(lambda total, part: self.plus(total, part, out=total), parts)
        return product.mT if swapped else product

    def chained(self, first: Floats, second: Floats) -> Floats:
        """The products of many matrices (from, to, ...)."""
        return self.total(self.times(first[:, :, None], second), 1)

    def rescaled(self, matrices: Floats) -> Floats:
        """Matrices (from, to, ...) with a total of one each."""
        totals = self.total(matrices.reshape(-1, *matrices.shape[2:]), 0)
        return np.asarray(self.over(matrices, self.divisor(totals)))


class _Scaled(Semiring):
    """Probabilities rescaled at each step. Fast, but weights can underflow."""

    zero, one = 0.0, 1.0
    times, over, plus = np.multiply, np.divide, np.add
    scaled = True

    def __init__(self, dtype: type, tolerance: float) -> None:
        self.dtype, self._tolerance = dtype, tolerance

    def weights(self, probabilities: Floats) -> Floats:
        return probabilities.astype(self.dtype, copy=False)

    def probabilities(self, weights: Floats) -> Floats:
        return weights

    def logs(self, weights: Floats) -> Floats:
        return log(weights.astype(float, copy=False))

    def divisor(self, totals: Floats) -> Floats:
        return totals  # Dividing by zero raises, and the work moves to logarithms.

    def same(self, new: Floats, old: Floats, floor: float | None = None) -> Booleans:
        with np.errstate(under="ignore"):
            return np.asarray(abs(new - old) <= self._tolerance * new + (floor or 0))

    def apply(self, matrix: Floats, weights: Floats) -> Floats:
        return matrix @ weights

    def chained(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.einsum("ij...,jk...->ik...", first, second))


class _BestPath(Semiring):
    """The max-plus (Viterbi) semiring over log-probabilities."""

    zero, one = -np.inf, 0.0
    times, over = np.add, np.subtract
    plus: np.ufunc = np.maximum

    def weights(self, probabilities: Floats) -> Floats:
        return log(probabilities)

    def probabilities(self, weights: Floats) -> Floats:
        return np.exp(weights)

    def logs(self, weights: Floats) -> Floats:
        return weights

    def divisor(self, totals: Floats) -> Floats:
        return np.maximum(totals, _LOWEST)

    def same(self, new: Floats, old: Floats, floor: float | None = None) -> Booleans:
        with np.errstate(invalid="ignore"):
            return np.asarray((new == old) | (abs(new - old) < _TOLERANCE * (1 + abs(new) / 100)))


class _Log(_BestPath):
    """The log-sum-exp semiring. Slower than scaling, but nothing underflows."""

    plus = np.logaddexp

    def total(self, weights: Floats, axis: int) -> Floats:
        top = self.divisor(weights.max(axis, keepdims=True))
        return np.asarray(log(np.exp(weights - top).sum(axis)) + top.squeeze(axis))


SCALED, SINGLE = _Scaled(np.float64, _TOLERANCE), _Scaled(np.float32, 2e-6)
LOG, BEST_PATH = _Log(), _BestPath()
