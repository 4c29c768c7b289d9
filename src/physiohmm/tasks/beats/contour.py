"""Features of a beat's own shape, which hold even where the typical beat is paced."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import RATE
from physiohmm.tasks.beats.series import rms
from physiohmm.tasks.beats.shapes import LAGS, between

_WIDE_QRS = between(-0.11, 0.16)
_ST_T = between(0.14, 0.43)


def contour_features(shapes: Floats) -> dict[str, Floats]:
    """Each feature (beats,) of `shapes` (beats, samples). None depends on gain or polarity."""
    seconds = LAGS / RATE
    complexes = shapes[:, _WIDE_QRS] - shapes[:, [_WIDE_QRS.start]]
    slopes = np.abs(np.diff(complexes, axis=1)) + 1e-6
    height = np.ptp(complexes, axis=1) + 1e-4
    travelled = np.cumsum(slopes, axis=1) / slopes.sum(axis=1, keepdims=True)
    late = shapes[:, _ST_T] - shapes[:, [_WIDE_QRS.start]]
    late_slopes = np.diff(late, axis=1) ** 2 + 1e-12
    bends = np.abs(np.diff(complexes, 2, axis=1)) + 1e-6
    return {
        "QRS duration": ((travelled > 0.1) & (travelled < 0.9)).sum(axis=1),
        "QRS time on slopes": slopes.sum(axis=1) ** 2 / (slopes**2).sum(axis=1),
        "QRS area": np.abs(complexes).mean(axis=1) / height,
        "QRS tail": slopes[:, -10:].sum(axis=1) / slopes.sum(axis=1),
        # What the filter leaves of a pacing spike is a sharp bend early in a slow complex.
        "sharpest bend": bends.max(axis=1) / slopes.max(axis=1),
        "bends' lead": bends**2 @ np.arange(bends.shape[1]) / (bends**2).sum(axis=1),
        "ST-T size": np.log(rms(late) / height),
        "T time": late_slopes @ seconds[_ST_T][1:] / late_slopes.sum(axis=1),
        "T discordance": complexes.mean(axis=1) * late.mean(axis=1) / (rms(complexes) * rms(late)),
    }
