"""Linear discriminant analysis (LDA), which needs far less data than a network."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax

_ROWS_AT_ONCE = 2048


@stored
@dataclass(frozen=True, eq=False)
class Discriminant:
    """Scores are inputs @ `weights` (features, labels) + `bias` (labels,)."""

    weights: Floats
    bias: Floats
    floor: float = -12.0  # on log-probabilities, as Gaussians are overconfident in their tails

    def __call__(self, inputs: Floats) -> Floats:
        """(time, labels) log-probabilities, if all labels seen in training were equally common."""
        return np.maximum(log_softmax(inputs @ self.weights + self.bias), self.floor)


def fit_discriminant(inputs: Floats, shares: Floats, shrinkage: float) -> Discriminant:
    """Fit to standardised `inputs` (n, features) and each row's `shares` (n, labels) in the labels.

    `shrinkage`, from 0 to 1, pulls the covariance within labels towards a sphere. A row without
    any share is not read.
    """
    sums, moments = np.zeros((shares.shape[1], inputs.shape[1])), np.zeros((inputs.shape[1],) * 2)
    totals = shares.sum(axis=1)
    used = np.flatnonzero(totals)
    for rows in np.array_split(used, 1 + len(used) // _ROWS_AT_ONCE):
        values = inputs[rows].astype(float)
        sums += shares[rows].T @ values
        values *= np.sqrt(totals[rows, None])
        moments += values.T @ values
    counts = shares.sum(axis=0) + 1e-3
    means = sums / counts[:, None]
    within = (moments - means.T * counts @ means) / counts.sum()
    sphere = np.eye(len(within)) * max(np.trace(within) / len(within), 1e-3)
    weights = np.linalg.solve((1 - shrinkage) * within + shrinkage * sphere, means.T)
    return Discriminant(
        weights, np.where(counts > 0.01, 0, -1e3) - (means.T * weights).sum(axis=0) / 2
    )
