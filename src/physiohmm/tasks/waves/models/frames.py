"""The inputs of the wave networks, which read the ECG in frames of several steps."""

from functools import cache

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.filters import excerpts, reflected
from physiohmm.signals.qrs import find_complexes
from physiohmm.tasks.waves.features import STRIDE, compressed, derivative

FRAME = 4  # steps
_SCALES = (1, 2.5, 7)  # samples
# For each scale, the steps that a frame sees, counted from its first.
_LAGS = (np.arange(-2, 6), np.arange(-5, 9, 2), np.arange(-12, 17, 4))
_AVERAGE_LAGS = (np.arange(-2, 5, 2), np.arange(-3, 6, 4))  # for the two coarser scales
_NEIGHBOURS = 9  # beats
_BEFORE, _AFTER = 60, 75  # steps around an R peak that hold its P wave and its T wave
_SPAN = _BEFORE + 1 + _AFTER
_BEAT_INPUTS = 22
_MARGIN = 12  # steps, twice the reach of an average's lags
_EDGE = 80  # steps, beyond the reach of any input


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
    slopes = np.array([compressed(derivative(ecg, scale, 1)) for scale in _SCALES])
    firsts = np.arange(0, slopes.shape[1], FRAME)
    first, last = slopes[:, :1].repeat(_EDGE, axis=1), slopes[:, -1:].repeat(_EDGE, axis=1)
    slopes = np.concatenate([first, slopes, last], axis=1)
    # Each input is built as a row, which is also how the networks read it.
    rows = [
        values[_EDGE + lag :: FRAME][None, : len(firsts)]
        for values, lags in zip(slopes, _LAGS, strict=True)
        for lag in lags.tolist()
    ]
    beats = np.rint(find_complexes(ecg) / STRIDE).astype(int)
    if len(beats) < 3:
        return np.concatenate([*rows, np.zeros((_BEAT_INPUTS, len(firsts)), np.float32)]).T
    passed = np.bincount((beats - FRAME // 2) // FRAME + 1, minlength=len(firsts)).cumsum()
    following = np.minimum(passed[: len(firsts)], len(beats) - 1)
    preceding = np.maximum(passed[: len(firsts)] - 1, 0)
    to_following, from_preceding = beats[following] - firsts, firsts - beats[preceding]
    before = _cells(following, _BEFORE - to_following, _BEFORE + 1, 0)
    after = _cells(preceding, from_preceding, _AFTER + 1, _BEFORE + 1 + 2 * _MARGIN)
    for values, lags in zip(slopes[1:], _AVERAGE_LAGS, strict=True):
        mean, scatter = _average_beats(excerpts(values, beats + _EDGE - _BEFORE, _SPAN))
        for cells in (before, after):
            rows += [mean.take(cells + lags[:, None]), scatter.take(cells + 1)[None]]
    rows.append(_rhythm(beats).take(following, axis=1))
    rows += [to_following.clip(0, _BEFORE)[None], from_preceding.clip(0, _AFTER)[None]]
    return np.concatenate(rows, dtype=np.float32).T


def _average_beats(aligned: Floats) -> tuple[Floats, Floats]:
    """The mean of the `aligned` beats (beats, steps) around each, and their scatter about it.

    A P or T wave recurs in every beat, however small it is. Noise and the waves of fibrillation do
    not. In each result (beats, cells), the steps up to the R peak and those from it on lie apart,
    with a margin of zeros on both sides of each.
    """
    reach = _NEIGHBOURS // 2
    aligned = reflected(aligned, 2 * reach)
    mean = _mean_of_nine(aligned)
    scatter = _mean_of_nine(np.abs(aligned[reach:-reach] - mean))
    return mean[reach:-reach] @ _layout(1), scatter @ _layout(5)


def _mean_of_nine(rows: Floats) -> Floats:
    threes = rows[:-2] + rows[1:-1] + rows[2:]
    return np.asarray((threes[:-6] + threes[3:-3] + threes[6:]) / _NEIGHBOURS)


@cache
def _layout(smoothing: int) -> Floats:
    """(steps, cells) lays a beat's two sides apart, and averages over that many steps in each."""
    from scipy.ndimage import uniform_filter1d

    steps = np.eye(_SPAN, dtype=np.float32)
    sides = [
        np.pad(uniform_filter1d(side, smoothing), ((0, 0), (_MARGIN, _MARGIN)))
        for side in (steps[:, : _BEFORE + 1], steps[:, _BEFORE:])
    ]
    return np.hstack(sides)


def _cells(owners: Integers, places: Integers, length: int, first: int) -> Integers:
    """(frames,) where in the average beats each frame begins.

    That is at one of the `places` on a side of `length` steps, whose margin starts at the cell
    `first`. A frame that lies far from its beat reads the margin.
    """
    nearby = places.clip(-_MARGIN // 2, length + _MARGIN // 2 - 1)
    return np.asarray(owners * _layout(1).shape[1] + (first + _MARGIN) + nearby)


def _rhythm(beats: Integers) -> Floats:
    """(2, beats) how irregular the RR intervals nearby are, and how early or late each beat is."""
    from scipy.ndimage import median_filter

    intervals = np.log(np.diff(beats) + 1)
    changes = np.abs(np.diff(intervals))
    irregularity = median_filter(reflected(changes, 2)[:-2], _NEIGHBOURS)
    intervals = np.concatenate([intervals[:1], intervals])
    lateness = intervals - median_filter(intervals, _NEIGHBOURS)
    return np.array([np.log(irregularity + 0.02), lateness.clip(-0.7, 0.7)], np.float32)
