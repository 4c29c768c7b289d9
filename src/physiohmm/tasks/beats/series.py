"""Small operations on one row for each beat."""

import numpy as np

from physiohmm.arrays import Array, Floats

_INTERVALS = (0.15, 3.0)  # seconds; a double mark or a long pause should not sway an average


def filled_intervals(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The RR intervals (beats,) on either side, in seconds, with the median for unknown ones."""
    known = before[np.isfinite(before)]
    usual = float(np.median(known)) if len(known) else 1.0
    first, second = (np.nan_to_num(x, nan=usual).clip(*_INTERVALS) for x in (before, after))
    return first, second


def shifted(values: Array, beats: int) -> Array:
    """The values of so many beats earlier."""
    return values.take(np.arange(len(values)) - beats, axis=0, mode="clip")


def windows(values: Array, reach: int) -> Array:
    """(beats, 2 * reach + 1): the values (beats,) around each beat, mirrored at the ends."""
    padded = np.pad(values, reach, mode="reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)


def detrended(waves: Floats, wave: str) -> Floats:
    """Without their mean, and for P without the slope that the T wave before it leaves."""
    from scipy.signal import detrend

    return np.asarray(detrend(waves, type="linear" if wave == "P" else "constant"))


def rms(waves: Floats) -> Floats:
    """(beats,) of (beats, samples), and never zero."""
    return np.asarray(np.sqrt((waves**2).mean(axis=1)) + 1e-4)


def likeness(waves: Floats, others: Floats) -> Floats:
    """(beats,) the cosine similarity of two arrays (beats, samples), row by row."""
    return np.asarray((waves * others).mean(axis=1) / (rms(waves) * rms(others)))
