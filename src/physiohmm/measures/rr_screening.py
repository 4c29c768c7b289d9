"""RR intervals that their lengths alone show not to be of sinus rhythm.

The sleep features drop whatever is 20% off its neighbours, which suits a classifier. HRV cannot,
since deep sinus arrhythmia goes further than that, and is what it measures.
"""

import numpy as np

from physiohmm.arrays import Booleans, Floats

_NEIGHBOURS = 11  # intervals that give the usual length
_SURROUNDINGS = 91  # intervals that give the usual spread
_MISSED, _SPLIT = 1.75, 0.6  # of the usual length
_SPREADS = 3.0
_LEAST_DEVIATION = 0.2
_PREMATURE = (0.1, 0.2)  # shorter than both neighbours: in a steady rhythm, and in any
_STEEPEST_FALL = 0.7  # of the interval before


def misdetected(rr: Floats, candidates: Booleans) -> Booleans:
    """(intervals,) True where a beat was missed, and on both sides of a spare one.

    `rr` is in seconds, and only its `candidates` set the usual length.
    """
    relative = rr / _running(rr, candidates, _NEIGHBOURS)
    after = _neighbours(relative)[1]
    # One part of a split interval may be nearly as long as a true one, but the two add up to it.
    split = (np.minimum(relative, after) < _SPLIT) & (relative + after < 1 + _LEAST_DEVIATION)
    return np.asarray((relative > _MISSED) | (relative < _SPLIT) | _and_next(split))


def mistimed(rr: Floats, candidates: Booleans) -> Booleans:
    """(intervals,) True around a premature beat, and far outside the rhythm's own spread."""
    deviation = rr / _running(rr, candidates, _NEIGHBOURS) - 1
    limit = _SPREADS * _running(np.abs(deviation), candidates, _SURROUNDINGS, 75)
    # Breathing shortens several intervals in a row, and a premature beat only one.
    before, after = _neighbours(np.where(candidates, rr, np.nan))
    dip = 1 - rr / np.minimum(before, after)
    outlying = np.abs(deviation) > np.maximum(limit, _LEAST_DEVIATION)
    premature = (dip > limit.clip(*_PREMATURE)) | (outlying & (deviation < 0))
    premature |= rr < _STEEPEST_FALL * before  # The first of a couplet or a run.
    return np.asarray(outlying | _and_next(premature))


def _running(values: Floats, known: Booleans, size: int, percentile: float = 50) -> Floats:
    """(n,) a percentile of the `size` nearest `known` values; NaN if there are none."""
    from scipy.ndimage import percentile_filter

    if not known.any():
        return np.full(len(values), np.nan)
    padded = np.pad(values[known], size // 2, "reflect")
    filtered = percentile_filter(padded, percentile, size)[size // 2 :]
    return np.asarray(filtered[(known.cumsum() - 1).clip(0)])


def _neighbours(values: Floats) -> tuple[Floats, Floats]:
    """(n,) the value before each and the one after, with NaN beyond the ends."""
    padded = np.pad(values, 1, constant_values=np.nan)
    return padded[:-2], padded[2:]


def _and_next(marked: Booleans) -> Booleans:
    return np.asarray(marked | np.append(False, marked)[:-1])
