"""The inputs of the wave networks, which read the ECG in frames of several steps."""

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.qrs import find_complexes
from physiohmm.tasks.waves.features import STRIDE, compressed, derivative

FRAME = 4  # steps
_SCALES = (1, 2.5, 7)  # samples
# For each scale, the steps that a frame sees, counted from its first.
_LAGS = (np.arange(-2, 6), np.arange(-5, 9, 2), np.arange(-12, 17, 4))
_AVERAGE_LAGS = (np.arange(-2, 5, 2), np.arange(-3, 6, 4))  # for the two coarser scales
_NEIGHBOURS = 9  # beats
_BEFORE, _AFTER = 60, 75  # steps around an R peak that hold its P wave and its T wave
_BEAT_INPUTS = 22


def frame_inputs(ecg: Floats) -> Floats:
    """Describe each frame by the slopes around it, the average of nearby beats, and the rhythm.

    Parameters
    ----------
    ecg : (time,)
        In standard form, without NaN.

    Returns
    -------
    (frames, 45) float32
        The last frame may reach past the end.
    """
    slopes = [compressed(derivative(ecg, scale, 1)) for scale in _SCALES]
    firsts = np.arange(0, len(slopes[0]), FRAME)
    columns = [
        values.take(firsts[:, None] + lags, mode="clip")
        for values, lags in zip(slopes, _LAGS, strict=True)
    ]
    beats = np.rint(find_complexes(ecg) / STRIDE).astype(int)
    if len(beats) < 3:
        return np.hstack([*columns, np.zeros((len(firsts), _BEAT_INPUTS), np.float32)])
    passed = np.searchsorted(beats, firsts + FRAME // 2)
    following, preceding = np.minimum(passed, len(beats) - 1), np.maximum(passed - 1, 0)
    to_following, from_preceding = beats[following] - firsts, firsts - beats[preceding]
    for values, lags in zip(slopes[1:], _AVERAGE_LAGS, strict=True):
        before = values.take(beats[:, None] + np.arange(-_BEFORE, 1), mode="clip")
        after = values.take(beats[:, None] + np.arange(_AFTER + 1), mode="clip")
        columns += _average_beat(before, following, _BEFORE - to_following, lags)
        columns += _average_beat(after, preceding, from_preceding, lags)
    timing = [_rhythm(beats)[following], to_following.clip(0, _BEFORE)[:, None]]
    return np.hstack([*columns, *timing, from_preceding.clip(0, _AFTER)[:, None]], dtype="f4")


def _average_beat(
    aligned: Floats, owners: Integers, places: Integers, lags: Integers
) -> list[Floats]:
    """The nearby beats' mean (frames, lags), and their scatter around it (frames, 1).

    `aligned` is (beats, steps). Each frame begins at one of the `places` in the beat of its
    `owners`, and gets zeros outside it. A P or T wave recurs in every beat, however small it is.
    Noise and the waves of fibrillation do not.
    """
    from scipy.ndimage import uniform_filter, uniform_filter1d

    def read(table: Floats, lags: Integers) -> Floats:
        padded = np.pad(table, ((0, 0), (1, 1)))
        columns = (places[:, None] + (lags + 1)).clip(0, padded.shape[1] - 1)
        return np.asarray(padded.take(columns + padded.shape[1] * owners[:, None]))

    mean = uniform_filter1d(aligned, _NEIGHBOURS, axis=0)
    scatter = uniform_filter(np.abs(aligned - mean), (_NEIGHBOURS, 5))
    return [read(mean, lags), read(scatter, np.array([1]))]


def _rhythm(beats: Integers) -> Floats:
    """(beats, 2) how irregular the RR intervals nearby are, and how early or late each beat is."""
    from scipy.ndimage import median_filter

    intervals = np.log(np.diff(beats) + 1)
    changes = np.abs(np.diff(intervals))
    irregularity = median_filter(np.pad(changes, (2, 0), "symmetric"), _NEIGHBOURS)
    intervals = np.pad(intervals, (1, 0), "edge")
    lateness = intervals - median_filter(intervals, _NEIGHBOURS)
    return np.column_stack([np.log(irregularity + 0.02), lateness.clip(-0.7, 0.7)])
