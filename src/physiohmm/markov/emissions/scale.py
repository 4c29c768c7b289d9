"""Robust standardisation and variance floors for continuous emissions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Floats

# Standardised values are clipped here, since a larger square would dominate every sum.
_CLIP_SPREADS = 1e4
_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Scale:
    """A robust `centre` and `spread`, each (features,)."""

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, sequences: Sequence[ArrayLike]) -> Self:
        """The median, and the upper quartile of the non-zero distances from it."""
        values = joined(sequences)
        values = values[~np.isnan(values).any(axis=1)]
        if not len(values):
            raise ValueError("every observation is missing")
        sample = values[:: 1 + len(values) // _MAX_ROWS]
        centre = np.median(sample, axis=0)
        spread = np.ones(len(centre))
        for feature, distances in enumerate(abs(sample - centre).T):
            if not distances.any():
                distances = abs(values[:, feature] - centre[feature])
            if distances.any():
                spread[feature] = np.quantile(distances[distances > 0], 0.75, method="lower")
        return cls(centre, spread)

    @property
    def key(self) -> Hashable:
        return self.centre.tobytes(), self.spread.tobytes()

    def standardised(self, sequences: Sequence[ArrayLike]) -> Floats:
        """The joined sequences (steps, features) in these units; NaN stays NaN."""
        values = joined(sequences)
        if len(values) and values.shape[1] != len(self.centre):
            raise ValueError(f"the model has {len(self.centre)} features, not {values.shape[1]}")
        return np.asarray(
            np.clip((values - self.centre) / self.spread, -_CLIP_SPREADS, _CLIP_SPREADS)
        )


def joined(sequences: Sequence[ArrayLike]) -> Floats:
    """Sequences (time, features), or (time,) for one feature, as one array (steps, features)."""
    filled = [s for s in map(np.asarray, sequences) if len(s)] or [np.empty(0)]
    values = np.concatenate(filled, dtype=float)
    if values.ndim > 2 or np.isinf(values).any():
        raise ValueError("observations must be (time, features) and finite, or NaN where missing")
    return values[:, None] if values.ndim == 1 else values


def floored(covariances: Floats, floor: float) -> Floats:
    """The likeliest covariances (..., n, n) with no eigenvalue below `floor`."""
    variances, axes = np.linalg.eigh(covariances)
    return np.asarray(axes * np.maximum(variances, floor)[..., None, :] @ axes.swapaxes(-1, -2))


def check_positive_definite(covariances: Floats) -> None:
    """Raise unless each of (..., n, n) is a covariance, whatever the units of its features."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    if variances.min() > 0:
        unit = covariances / np.sqrt(variances[..., None] * variances[..., None, :])
        if np.allclose(unit, unit.swapaxes(-1, -2)) and np.linalg.eigvalsh(unit).min() > 0:
            return
    raise ValueError("covariances must be symmetric and positive definite")
