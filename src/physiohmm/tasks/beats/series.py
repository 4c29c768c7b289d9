"""Small operations on one row for each beat."""

import numpy as np

from physiohmm.arrays import Array, Floats
from physiohmm.signals.filters import excerpts
from physiohmm.signals.medians import median

_INTERVALS = (0.15, 3.0)  # seconds; a double mark or a long pause should not sway an average


def filled_intervals(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The RR intervals (beats,) on either side, in seconds, with the median for unknown ones."""
    known = before[np.isfinite(before)]
    usual = median(known) if len(known) else 1.0
    first, second = (np.where(np.isnan(x), usual, x).clip(*_INTERVALS) for x in (before, after))
    return first, second


def shifted(values: Array, beats: int) -> Array:
    """The values of so many beats earlier."""
    return values.take(np.arange(len(values)) - beats, axis=0, mode="clip")


def windows(values: Array, reach: int) -> Array:
    """(beats, 2 * reach + 1): the values (beats,) around each beat, mirrored at the ends."""
    return excerpts(values, np.arange(len(values)) - reach, 2 * reach + 1)


def detrended(waves: Floats, wave: str) -> Floats:
    """Without their mean, and for P without the slope that the T wave before it leaves."""
    centred = waves - waves.mean(axis=1, keepdims=True)
    if wave == "P":
        time = np.arange(waves.shape[1], dtype=waves.dtype) - (waves.shape[1] - 1) / 2
        centred -= (centred @ time / (time @ time))[:, None] * time
    return np.asarray(centred)


def rms(waves: Floats) -> Floats:
    """(beats,) of (beats, samples), and never zero."""
    return np.asarray(np.sqrt(np.vecdot(waves, waves) / waves.shape[1]) + 1e-4)


def likeness(waves: Floats, others: Floats) -> Floats:
    """(beats,) the cosine similarity of two arrays (beats, samples), row by row."""
    return np.asarray(np.vecdot(waves, others) / (waves.shape[1] * rms(waves) * rms(others)))
