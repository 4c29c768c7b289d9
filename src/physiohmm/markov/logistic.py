"""Multinomial logistic regression with Gaussian priors, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov.probability import log_softmax

_MOST_STEPS, _MOST_HALVINGS, _TOLERANCE = 200, 20, 1e-3
_ALTERNATIONS, _OFFSET_STEPS = 3, 4
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class LogisticProblem:
    """The data of one regression.

    Attributes
    ----------
    design : ndarray, shape (n, columns)
        The first column holds ones.
    targets : ndarray, shape (n,)
    n_classes, reference : int
        Log odds are against the reference class, whose weights are 0.
    precision : ndarray, shape (columns,)
        Of each weight's prior, whose mean is 0.
    """

    design: Floats
    targets: Integers
    n_classes: int
    reference: int
    precision: Floats

    def fit(self, offsets: Floats | float = 0.0, start: Floats | None = None) -> Floats:
        """The most probable weights (classes, columns), beside known `offsets` (n, classes)."""
        design, precision = self.design, self.precision
        free, is_target = self._free, np.eye(self.n_classes, dtype=bool)[self.targets]

        def evaluated(weights: Floats) -> tuple[float, Floats]:
            logs = log_softmax(offsets + design @ weights.T)
            return logs[is_target].sum() - (precision * weights**2).sum() / 2, np.exp(logs[:, free])

        if (weights := start) is None:
            weights, counts = np.zeros((self.n_classes, len(precision))), is_target.sum(axis=0) + 1
            weights[:, 0] = np.log(counts / counts[self.reference])
        objective, chances = evaluated(weights)
        prior, is_stale, last_gain = np.diag(np.tile(precision, len(free))), True, np.inf
        for _ in range(_MOST_STEPS):
            gradient = (is_target[:, free] - chances).T @ design - precision * weights[free]
            if is_stale:
                curvature = _curvature(design, chances) + prior
            step = np.zeros_like(weights)
            step[free] = np.linalg.solve(curvature, gradient.ravel()).reshape(gradient.shape)
            if (gain := (step[free] * gradient).sum()) < _TOLERANCE:
                return np.asarray(weights + step)
            # The curvature costs far more than a step, so it is kept while the steps shrink fast.
            is_stale, last_gain = bool(gain > last_gain / 2), float(gain)
            for _ in range(_MOST_HALVINGS):
                if (trial := evaluated(weights + step))[0] >= objective:
                    break
                step /= 2
            weights, (objective, chances) = weights + step, trial
        return weights

    def fit_with_offsets(self, groups: Integers, n_groups: int, sd: float) -> tuple[Floats, Floats]:
        """The weights, and a random intercept (groups, classes) with that prior `sd`.

        `groups` (n,) must be sorted. The two are fitted in turn.
        """
        free, is_target = self._free, np.eye(self.n_classes)[self.targets]
        offsets, same = np.zeros((n_groups, self.n_classes)), np.eye(len(free))
        present, firsts = np.unique(groups, return_index=True)
        fitted, weights = np.ix_(present, free), self.fit()
        for turn in range(_ALTERNATIONS if len(groups) else 0):
            weights = self.fit(offsets[groups], weights) if turn else weights
            scores = self.design @ weights.T
            for _ in range(_OFFSET_STEPS):
                chances = np.exp(log_softmax(scores + offsets[groups]))[:, free]
                gradient = np.add.reduceat(is_target[:, free] - chances, firsts)
                gradient -= offsets[fitted] / sd**2
                curvature = np.add.reduceat(chances[..., None] * (same - chances[:, None]), firsts)
                step = np.linalg.solve(curvature + same / sd**2, gradient[..., None])[..., 0]
                offsets[fitted] += np.clip(step, -1, 1)
        return weights, offsets

    @property
    def _free(self) -> Integers:
        return np.delete(np.arange(self.n_classes), self.reference)


def _curvature(design: Floats, chances: Floats) -> Floats:
    """Minus the log-likelihood's Hessian, given the `chances` (n, classes) of the free classes."""
    n_classes, n_columns = chances.shape[1], design.shape[1]
    outer, diagonal = (
        np.zeros((n_classes * n_columns,) * 2),
        np.zeros((n_classes * n_columns, n_columns)),
    )
    for first in range(0, len(design), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        weighted = (chances[rows, :, None] * design[rows, None]).reshape(-1, len(outer))
        outer += weighted.T @ weighted
        diagonal += weighted.T @ design[rows]
    same_class = np.kron(np.eye(n_classes), np.ones((n_columns, n_columns)))
    return np.asarray(same_class * np.tile(diagonal, n_classes) - outer)
