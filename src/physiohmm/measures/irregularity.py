"""Time in which the rhythm is irregularly irregular, so that HRV means nothing.

This is a guard for HRV that needs only beat times, and no model. It is no detector of atrial
fibrillation: frequent ectopy and false detections set it off too, and spoil HRV just as much.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Booleans, Floats
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.signals.epochs import runs

_WINDOW, _STEP, _FEWEST = 64, 16, 24  # NN intervals
_ORDER = 4  # of the autoregression
_LEAST_ERROR = 0.055  # of an interval's length
_LEAST_UNEXPLAINED = 0.8  # of the intervals' standard deviation
_VOTES = 5  # windows


def irregular_spans(beats: Heartbeats) -> Floats:
    """(spans, 2) starts and ends in seconds of the irregular rhythm."""
    from scipy.ndimage import median_filter

    places = np.flatnonzero(beats.normal)
    if len(places) < _FEWEST:
        return np.empty((0, 2))
    size = min(_WINDOW, len(places))
    starts = np.append(np.arange(0, len(places) - size, _STEP), len(places) - size)
    windows = np.log(beats.rr[places])[starts[:, None] + np.arange(size)]
    first, stop = runs(median_filter(_is_erratic(windows), _VOTES, mode="nearest")).T
    first_beats, last_beats = places[starts[first]], places[starts[stop - 1] + size - 1] + 1
    return np.column_stack([beats.times[first_beats], beats.times[last_beats]])


def _is_erratic(windows: Floats) -> Booleans:
    """(windows,) whether log intervals (windows, intervals) vary much, and unpredictably.

    Deep sinus arrhythmia varies as much as fibrillation, but follows from the intervals before.
    """
    lagged = sliding_window_view(windows, _ORDER + 1, axis=1)
    lagged = lagged - lagged.mean(axis=1, keepdims=True)
    past, present = lagged[..., :-1], lagged[..., -1:]
    errors = present - past @ (np.linalg.pinv(past) @ present)
    is_large = np.median(np.abs(errors), axis=(1, 2)) > _LEAST_ERROR
    is_random = errors.std(axis=(1, 2)) > _LEAST_UNEXPLAINED * present.std(axis=(1, 2))
    return np.asarray(is_large & is_random)
