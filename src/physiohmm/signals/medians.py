"""Medians of short series, for which NumPy's and SciPy's checks take longer than the work."""

import numpy as np

from physiohmm.arrays import Floats


def median(values: Floats) -> float:
    """Of (n,) values without NaN, of which there is at least one."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def row_medians(rows: Floats) -> Floats:
    """(...) the medians along the last axis of `rows` (..., n) without NaN."""
    ordered, count = np.sort(rows), rows.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)


def running_median(values: Floats, size: int, repeat_ends: bool = False) -> Floats:
    """(n,) the median of the odd number `size` of values around each, or of fewer if n is less.

    The values are mirrored about the first and the last, or with `repeat_ends` just beyond them.
    """
    reach, skip = min(size, len(values)) // 2, int(not repeat_ends)
    before, after = values[skip : skip + reach], values[::-1][skip : skip + reach]
    padded = np.concatenate([before[::-1], values, after])
    around = np.ndarray((len(values), 2 * reach + 1), padded.dtype, padded, 0, 2 * padded.strides)
    return np.sort(around)[:, reach]
