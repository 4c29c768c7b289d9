"""Linear maps of feature vectors: standardisation, and linear discriminant analysis (LDA)."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers

# Standardised values are clipped here, so that one outlier cannot dominate a vector.
_CLIP_SDS = 6.0


@dataclass(frozen=True, eq=False)
class Projection:
    """Standardises by `centre` and `spread` (features,), then applies `axes` (features, axes)."""

    centre: Floats
    spread: Floats
    axes: Floats | None = None

    def __call__(self, values: Floats) -> Floats:
        """(n, features) to (n, axes). A row of NaN stays so; a single NaN counts as the centre."""
        unknown = np.isnan(values)
        standard = values - self.centre
        standard /= self.spread
        np.clip(standard, -_CLIP_SDS, _CLIP_SDS, out=standard)
        standard[unknown] = 0
        projected = standard if self.axes is None else standard @ self.axes
        projected[unknown.all(axis=1)] = np.nan
        return np.asarray(projected)


def fit_scaling(values: Floats) -> Projection:
    """The mean and SD of each column of (n, features), after clipping its outliers."""
    centre, spread = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
    for feature, column in enumerate(values.T):
        known = column[~np.isnan(column)].astype(float)
        if known.size and known.min() < known.max():
            low, high = np.quantile(known, [0.05, 0.95], method="nearest")
            if reach := high - low:
                known = np.clip(known, low - reach, high + reach)
            centre[feature], spread[feature] = known.mean(), known.std()
    return Projection(centre, spread)  # An infinite spread maps a constant column to 0.


def fit_discriminants(
    values: Floats, labels: Integers, shrinkage: float, weights: Floats | None = None
) -> Projection:
    """Fit scaling and shrinkage LDA to `values` (n, features) and `labels` (n,), -1 for none.

    `shrinkage`, from 0 to 1, pulls the within-class covariance towards a multiple of the identity.
    `weights` (n,) are sample weights.
    """
    scaling = fit_scaling(values)
    known = (labels >= 0) & ~np.isnan(values).all(axis=1)
    standard = scaling(values[known])
    present = np.unique(labels[known])
    if len(present) < 2:
        return scaling
    weights = np.ones(len(standard)) if weights is None else weights[known]
    members = labels[known, None] == present
    counts = weights @ members
    means = (members.T * weights) @ standard / counts[:, None]
    standard -= means[members.argmax(axis=1)]
    standard *= np.sqrt(weights / weights.sum())[:, None]
    within = standard.T @ standard
    sphere = np.eye(len(within)) * max(np.trace(within) / len(within), 1e-6)
    shares = counts / counts.sum()
    offsets = means - shares @ means
    whitening = np.linalg.inv(np.linalg.cholesky((1 - shrinkage) * within + shrinkage * sphere)).T
    white = offsets @ whitening
    axes = whitening @ np.linalg.eigh(white.T * shares @ white)[1][:, ::-1][:, : len(present) - 1]
    axes = axes * np.where(offsets[0] @ axes > 0, -1, 1)  # The first label lies on the low side.
    return Projection(scaling.centre, scaling.spread, np.ascontiguousarray(axes))
