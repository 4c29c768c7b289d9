"""Regression in which the subject is the unit, for paired, unpaired and mixed designs alike.

Rows of one subject share a random intercept, and are fitted by generalised least squares. Standard
errors are cluster-robust (CR2), with Bell and McCaffrey's degrees of freedom. For two groups this
is the paired t-test if everyone is in both, and has Welch's standard error if nobody is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation.permutation import TIES

_MOST_CORRELATION = 0.99
_ROUNDING = 1e-9
_ENOUGH_TO_SHUFFLE = 20  # subjects


@dataclass(frozen=True, eq=False)
class Design:
    """The right-hand side of a regression.

    Attributes
    ----------
    subjects : ndarray, shape (rows,)
        Sorted numbers.
    terms : ndarray, shape (rows, terms)
        Those whose effects are wanted.
    covariates : ndarray, shape (rows, covariates)
        An intercept is implied, and a redundant column does no harm.
    """

    subjects: Integers
    terms: Floats
    covariates: Floats

    def subset(self, rows: Booleans, terms: Booleans) -> Design:
        return Design(self.subjects[rows], self.terms[rows][:, terms], self.covariates[rows])

    def nuisance(self) -> Floats:
        """(rows, rank) an orthonormal basis of the intercept and the covariates."""
        return _basis(np.column_stack([np.ones(len(self.subjects)), self.covariates]))

    @property
    def is_confounded(self) -> bool:
        """Whether some term cannot be told from the covariates."""
        nuisance = self.nuisance()
        together = np.column_stack([nuisance, self.terms])
        return bool(_basis(together).shape[1] < together.shape[1])

    @property
    def spare_rows(self) -> int:
        """Those beyond the number of parameters."""
        return len(self.subjects) - int(self.nuisance().shape[1] + self.terms.shape[1])


@dataclass(frozen=True, eq=False)
class Effects:
    """Each term's estimate, 95% interval and p-value, (terms,); and `null_p` (shuffles, terms)."""

    estimates: Floats
    low: Floats
    high: Floats
    p: Floats
    null_p: Floats


def fit_effects(design: Design, values: Floats, errors: Floats, shuffles: Integers) -> Effects:
    """Estimate and test the terms.

    Parameters
    ----------
    design : Design
    values : ndarray, shape (rows,)
        They must not all be equal.
    errors : ndarray, shape (draws, rows)
        Multiple imputations of the values, less the values. Rubin's rules widen the intervals by
        them. One row of zeros stands for exact values.
    shuffles : ndarray, shape (shuffles, rows)
        From `permutation.shuffles`. What the covariates leave unexplained is permuted by them,
        as Freedman and Lane do.
    """
    from scipy.special import stdtr, stdtrit

    subjects, nuisance = _Subjects(design.subjects), design.nuisance()
    columns = np.column_stack([nuisance, design.terms])
    correlation = _correlation(subjects, columns, values)
    basis, triangle = np.linalg.qr(subjects.whitened(columns.T, correlation).T)
    weights = np.linalg.solve(triangle, basis.T)[nuisance.shape[1] :]
    adjusted = _bias_reduced(subjects, basis, weights)
    freedom = np.array([_degrees_of_freedom(subjects, basis, row) for row in adjusted])
    # Counts may differ by the very same amount in all of a few subjects, which shows no more
    # precision than their rounding has.
    gaps = np.diff(np.sort(values))
    rounding = gaps[gaps > _ROUNDING * np.ptp(values)].min() ** 2 / 12
    least_variance = rounding * (subjects.whitened(weights, correlation) ** 2).sum(axis=1)

    def fitted(rows: Floats) -> tuple[Floats, Floats]:
        """Estimates and variances (n, terms) for whitened `rows` (n, rows)."""
        residuals = rows - (rows @ basis) @ basis.T
        variances = np.column_stack([(subjects.sums(residuals * a) ** 2).sum(1) for a in adjusted])
        is_zero = variances < _ROUNDING * least_variance
        return rows @ weights.T, np.where(is_zero, least_variance, variances)

    def p_values(estimates: Floats, variances: Floats) -> Floats:
        return np.asarray(2 * stdtr(freedom, -abs(estimates) / np.sqrt(variances)))

    whitened = subjects.whitened(values - values.mean(), correlation)
    estimates = weights @ whitened
    imputed, variances = fitted(whitened + subjects.whitened(errors, correlation))
    variance = variances.mean(axis=0) + (1 + 1 / len(errors)) * imputed.var(axis=0)
    reach = stdtrit(freedom, 0.975) * np.sqrt(variance)
    explained = basis[:, : nuisance.shape[1]]
    unexplained = whitened - explained @ (explained.T @ whitened)
    null_p = p_values(*fitted(unexplained[subjects.exchanged(shuffles)]))
    p = p_values(estimates, variance)
    # A measure that is zero in most subjects fools the t distribution, and the shuffles show it.
    is_fooled = ((null_p < 0.05).mean(axis=0) > 0.1) & (len(subjects) >= _ENOUGH_TO_SHUFFLE)
    for term in np.flatnonzero(is_fooled):
        ordered = np.sort(null_p[:, term])
        critical = -stdtrit(freedom[term], max(ordered[len(ordered) // 20], 1e-12) / 2)
        reach[term] = critical * np.sqrt(variance[term])
        ranks = ordered.searchsorted(np.r_[p[term], null_p[:, term]] * TIES, "right")
        p[term], null_p[:, term] = (1 + ranks[0]) / (1 + len(ordered)), ranks[1:] / len(ordered)
    return Effects(estimates, estimates - reach, estimates + reach, p, null_p)


class _Subjects:
    """Operations on arrays whose last axis is the rows."""

    def __init__(self, numbers: Integers) -> None:
        _, self._firsts, self._counts = np.unique(numbers, return_index=True, return_counts=True)
        self.sizes = self._counts.repeat(self._counts)

    def __len__(self) -> int:
        return len(self._firsts)

    def sums(self, values: Floats) -> Floats:
        is_one_each = len(self) == len(self.sizes)
        return values if is_one_each else np.add.reduceat(values, self._firsts, axis=-1)

    def means(self, values: Floats) -> Floats:
        """The subject's mean, in each of their rows."""
        return np.asarray((self.sums(values) / self._counts).repeat(self._counts, axis=-1))

    def whitened(self, values: Floats, correlation: float) -> Floats:
        """So that rows with this correlation within a subject become independent."""
        kept = np.sqrt((1 - correlation) / (1 - correlation + self.sizes * correlation))
        return np.asarray(values - (1 - kept) * self.means(values))

    def by_size(self) -> Iterator[Integers]:
        """(subjects, size) the rows of those subjects who have equally many."""
        for size in np.unique(self._counts):
            yield self._firsts[self._counts == size, None] + np.arange(size)

    def exchanged(self, shuffles: Integers) -> Integers:
        """The shuffles, changed so that only subjects with equally many rows swap places."""
        if (self._counts == self._counts[0]).all():
            return shuffles
        exchanged = np.empty_like(shuffles)
        for rows in self.by_size():
            alike = shuffles[self.sizes[shuffles] == rows.shape[1]]
            exchanged[:, rows.ravel()] = alike.reshape(len(shuffles), -1)
        return exchanged


def _basis(columns: Floats) -> Floats:
    """(rows, rank) orthonormal columns that span the same space, whatever each one's unit."""
    norms = np.linalg.norm(columns, axis=0)
    vectors, spreads, _ = np.linalg.svd(columns / np.where(norms > 0, norms, 1), False)
    return np.asarray(vectors[:, spreads > _ROUNDING])


def _correlation(subjects: _Subjects, columns: Floats, values: Floats) -> float:
    """The intraclass correlation, from the residual variance within subjects and in all."""
    if len(subjects) == len(values):
        return 0.0

    def residuals(regressors: Floats, targets: Floats, n_rows: int) -> tuple[float, int]:
        """Their sum of squares, and its degrees of freedom."""
        basis = _basis(regressors)
        return float(((targets - basis @ (basis.T @ targets)) ** 2).sum()), n_rows - basis.shape[1]

    changes = columns - subjects.means(columns.T).T
    changes[:, np.linalg.norm(changes, axis=0) < _ROUNDING * np.linalg.norm(columns, axis=0)] = 0
    within, spare = residuals(changes, values - subjects.means(values), len(values) - len(subjects))
    total, spare_in_all = residuals(columns, values, len(values))
    if spare < 1 or not total > 0:
        return 0.0
    # Two or three pairs may agree by chance, and must not then outweigh all other subjects.
    most = min(spare**2 / (spare**2 + 4), _MOST_CORRELATION)
    return float(np.clip(1 - (within / spare) / (total / spare_in_all), 0, most))


def _bias_reduced(subjects: _Subjects, basis: Floats, weights: Floats) -> Floats:
    """`weights` (terms, rows), raised by as much as each subject's residuals are too small."""
    adjusted = np.empty_like(weights)
    for rows in subjects.by_size():
        leverages, axes = np.linalg.eigh(basis[rows] @ basis[rows].swapaxes(1, 2))
        factors = np.where(leverages < 1 - _ROUNDING, 1 - leverages, np.inf) ** -0.5
        roots = (axes * factors[:, None]) @ axes.swapaxes(1, 2)
        adjusted[:, rows] = np.einsum("sij,tsj->tsi", roots, weights[:, rows])
    return adjusted


def _degrees_of_freedom(subjects: _Subjects, basis: Floats, adjusted: Floats) -> float:
    """Satterthwaite's, for one term's `adjusted` weights (rows,)."""
    squares, shared = subjects.sums(adjusted**2), subjects.sums(basis.T * adjusted)
    lost = (shared**2).sum(axis=0)
    trace_of_square = (squares**2 - 2 * squares * lost).sum() + ((shared @ shared.T) ** 2).sum()
    return float(max((squares - lost).sum() ** 2 / max(trace_of_square, 1e-300), 1))
