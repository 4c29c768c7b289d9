"""Filling in a lost channel's inputs from those that remain."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax
from physiohmm.quantization.projection import Projection, fit_scaling


@stored
@dataclass(frozen=True, eq=False)
class Imputer:
    """Conditional means, under a Gaussian for each label with one shared covariance.

    Attributes
    ----------
    scaling : Projection
        Standardises the inputs, to which the other attributes refer.
    shares : ndarray, shape (labels,)
    means : ndarray, shape (labels, inputs)
    covariance : ndarray, shape (inputs, inputs)
    """

    scaling: Projection
    shares: Floats
    means: Floats
    covariance: Floats

    def __call__(self, values: Floats, lost: Booleans) -> Floats:
        """`values` (time, inputs) with the `lost` ones filled in, except in rows of only NaN."""
        values, rows = values.copy(), lost.any(axis=1) & ~np.isnan(values).all(axis=1)
        spread = np.where(np.isfinite(self.scaling.spread), self.scaling.spread, 0)
        while rows.any():
            unknown = lost[rows.argmax()]
            alike, known = rows & (lost == unknown).all(axis=1), ~unknown
            rows &= ~alike
            given, means = self.scaling(values[alike])[:, known], self.means[:, known]
            precision, slopes = _regression(self, unknown.tobytes())
            bias = np.log(self.shares) - (means @ precision * means).sum(axis=1) / 2
            expected = np.exp(log_softmax(given @ precision @ means.T + bias)) @ self.means
            filled = expected[:, unknown] + (given - expected[:, known]) @ slopes
            values[np.ix_(alike, unknown)] = self.scaling.centre[unknown] + filled * spread[unknown]
        return values


@lru_cache(maxsize=16)  # The same channels are lost in night after night.
def _regression(imputer: Imputer, unknown_flags: bytes) -> tuple[Floats, Floats]:
    """The precision of the known inputs, and the slopes of the unknown ones on them."""
    unknown = np.frombuffer(unknown_flags, bool)
    precision = np.linalg.inv(imputer.covariance[np.ix_(~unknown, ~unknown)])
    return precision, precision @ imputer.covariance[np.ix_(~unknown, unknown)]


def fit_imputer(values: Floats, labels: Integers, shrinkage: float) -> Imputer:
    """Fit to training rows `values` (n, inputs) and their `labels` (n,), -1 for none.

    `shrinkage`, from 0 to 1, pulls the covariance towards the identity.
    """
    rows = ~np.isnan(values).all(axis=1) & ((labels >= 0) | (labels < 0).all())
    scaling, known = fit_scaling(values), ~np.isnan(values[rows])
    standard, members = scaling(values[rows]), 1.0 * (labels[rows, None] == np.unique(labels[rows]))
    means = members.T @ standard / np.maximum(members.T @ known, 1)
    residuals = np.subtract(standard, members @ means, out=standard)
    residuals *= known
    residuals /= np.sqrt(np.maximum(known.sum(axis=0), 1))
    covariance = (1 - shrinkage) * (residuals.T @ residuals) + shrinkage * np.eye(values.shape[1])
    return Imputer(scaling, members.sum(axis=0) / max(len(members), 1), means, covariance)
