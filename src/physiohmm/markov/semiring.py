"""Semirings that let one recursion compute both the forward algorithm and Viterbi.

`SCALED` is sum-product over rescaled probabilities, `LOG` is log-sum-exp, and `BEST_PATH` is
max-plus.
"""

from abc import ABC, abstractmethod

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.markov.probability import log

_TOLERANCE = 1e-11
_CACHE_CELLS = 60_000


class Semiring(ABC):
    """How weights combine along a path (`times`, undone by `over`) and across paths (`plus`)."""

    zero: float
    one: float
    times: np.ufunc
    over: np.ufunc
    plus: np.ufunc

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
    def same(self, new: Floats, old: Floats) -> Booleans:
        """Equality up to rounding, relative to each weight however small."""

    def total(self, weights: Floats, axis: int) -> Floats:
        """Reduce an axis with `plus`."""
        total: Floats = self.plus.reduce(weights, axis)
        return total

    def apply(self, matrix: Floats, weights: Floats) -> Floats:
        """The product of (models, to, from) and (..., models, from, lanes)."""
        columns, rows = matrix.swapaxes(-1, -2)[..., None], weights[..., None, :]
        # NumPy is quickest with the longer axis last, and on pieces that fit the cache.
        swapped = weights.shape[-1] < matrix.shape[-2]
        if swapped:
            columns, rows = columns.swapaxes(-1, -2), rows.swapaxes(-1, -2)
        at_once = max(1, _CACHE_CELLS // weights.size)
        product = None
        for first in range(0, matrix.shape[-1], at_once):
            piece = (..., slice(first, first + at_once), slice(None), slice(None))
            terms = self.times(columns[piece], rows[piece], order="C")
            part = terms[..., 0, :, :] if at_once == 1 else self.total(terms, -3)
            product = part if product is None else self.plus(product, part, out=product)
        assert product is not None
        return product.swapaxes(-1, -2) if swapped else product


class _Scaled(Semiring):
    """Probabilities rescaled at each step. Fast, but weights can underflow."""

    zero, one = 0.0, 1.0
    times, over, plus = np.multiply, np.divide, np.add

    def weights(self, probabilities: Floats) -> Floats:
        return probabilities

    def probabilities(self, weights: Floats) -> Floats:
        return weights

    def logs(self, weights: Floats) -> Floats:
        return log(weights)

    def divisor(self, totals: Floats) -> Floats:
        return totals  # Dividing by zero raises, and the work moves to logarithms.

    def same(self, new: Floats, old: Floats) -> Booleans:
        with np.errstate(under="ignore"):
            return np.asarray(abs(new - old) <= _TOLERANCE * new)

    def apply(self, matrix: Floats, weights: Floats) -> Floats:
        return matrix @ weights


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
        return np.where(totals > -np.inf, totals, 0.0)

    def same(self, new: Floats, old: Floats) -> Booleans:
        with np.errstate(invalid="ignore"):
            return np.asarray((new == old) | (abs(new - old) < _TOLERANCE * (1 + abs(new) / 100)))


class _Log(_BestPath):
    """The log-sum-exp semiring. Slower than scaling, but nothing underflows."""

    plus = np.logaddexp

    def total(self, weights: Floats, axis: int) -> Floats:
        top = self.divisor(weights.max(axis, keepdims=True))
        return np.asarray(log(np.exp(weights - top).sum(axis)) + top.squeeze(axis))


SCALED, LOG, BEST_PATH = _Scaled(), _Log(), _BestPath()
