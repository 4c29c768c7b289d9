"""Stretches of time, as arrays (spans, 2) of starts and ends in seconds."""

import numpy as np

from physiohmm.arrays import Booleans, Floats

_TOUCHING = 1e-6  # seconds


def merged(spans: Floats) -> Floats:
    """The same time in rising order, with no two spans that touch, and none that is empty."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    is_first = starts > np.append(-np.inf, ends[:-1]) + _TOUCHING
    return np.column_stack([starts[is_first], ends[np.roll(is_first, -1)]])


def covered(spans: Floats, windows: Floats) -> Floats:
    """(windows,) the seconds of each of `windows` that lie within the `merged` `spans`."""
    if not len(spans):
        return np.zeros(len(windows))
    lengths = spans[:, 1] - spans[:, 0]
    elapsed = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
    seconds = np.diff(np.interp(windows, spans.ravel(), elapsed.ravel()))[:, 0]
    return np.where(seconds > _TOUCHING, seconds, 0)


def overlaps(starts: Floats, ends: Floats, spans: Floats) -> Booleans:
    """(n,) whether the time from each start to its end reaches into any of `spans` (spans, 2)."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    begun = np.sort(spans[:, 0]).searchsorted(ends, side="left")
    return np.asarray(begun > np.sort(spans[:, 1]).searchsorted(starts, side="right"))
