"""Finding QRS complexes in a standard ECG.

As in Pan and Tompkins's detector, peaks of slope energy face a threshold between the levels of
noise and beats, and long gaps are searched again. Here the levels are medians over the signal on
both sides of a peak, so that one artefact or a change of gain does not throw them.
"""

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.ecg import RATE, WINDOW
from physiohmm.signals.epochs import cut, pieces

_BAND = (5.0, 30.0)  # Hz
_SMOOTHING = 0.04  # seconds
_REFRACTORY = 0.24  # seconds
_THRESHOLD = 0.22  # of the way from the level of noise to that of beats
_SECOND_THRESHOLD = 0.08
_SHADOW = 0.36  # seconds from a beat within which a peak may be its P or T wave
_SHADOWED = 0.5  # of that beat's height
_LONG_GAP = 1.5  # of the usual interval
_SQUEEZED = 1.3  # of the usual interval, for the two intervals around a peak together
_ROOM = 0.5  # of the usual interval, on both sides of a beat that is found in a gap
_WEAKER = 0.8  # of the lower neighbour's height
_FAINTEST = 0.3  # of the whole stretch's level of beats
_QUIET = 0.3  # the quantile of a window that counts as its noise
_WINDOWS = 7  # for the level of beats
_INTERVALS = 15  # for the usual interval
_TOP_WITHIN = 15  # samples


def find_complexes(ecg: Floats) -> Floats:
    """(beats,) places in samples, in a standard ECG (time,) without NaN."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import butter, find_peaks, sosfiltfilt

    if len(ecg) < _REFRACTORY * RATE:
        return np.empty(0)
    band = sosfiltfilt(butter(2, _BAND, "bandpass", fs=RATE, output="sos"), ecg, padtype="even")
    energy = np.sqrt(gaussian_filter1d(band**2, _SMOOTHING * RATE))
    peaks, _ = find_peaks(energy, distance=_REFRACTORY * RATE)
    heights, strengths = energy[peaks], _strengths(energy, peaks)
    lit = ~_shadowed(peaks, heights) & (strengths > _SECOND_THRESHOLD)
    peaks, heights, strengths = peaks[lit], heights[lit], strengths[lit]
    beats = _without_intruders(peaks, heights, np.flatnonzero(strengths > _THRESHOLD))
    return _tops(ecg, peaks[_with_gaps_searched(peaks, heights, beats)])


def _strengths(energy: Floats, peaks: Integers) -> Floats:
    """(peaks,) 0 at the level of the noise nearby, and 1 at that of the beats."""
    from scipy.ndimage import median_filter

    windows = pieces(energy[None], WINDOW * RATE)[0]
    own = np.minimum(peaks // windows.shape[1], len(windows) - 1)
    size = min(_WINDOWS, len(windows) // 2 * 2 + 1)
    tops = windows.max(axis=1)
    # A long pause must not lower the level of beats to that of its P waves.
    beats = np.maximum(median_filter(tops, size, mode="mirror"), _FAINTEST * np.median(tops))[own]
    noise = np.minimum(np.quantile(windows, _QUIET, axis=1)[own], beats / 2)
    return np.asarray((energy[peaks] - noise) / (beats - noise))


def _shadowed(peaks: Integers, heights: Floats) -> Booleans:
    close = np.diff(peaks) < _SHADOW * RATE
    shadowed = np.zeros(len(peaks), bool)
    shadowed[1:] |= close & (heights[1:] < _SHADOWED * heights[:-1])
    shadowed[:-1] |= close & (heights[:-1] < _SHADOWED * heights[1:])
    return shadowed


def _usual_intervals(places: Integers) -> Floats:
    from scipy.ndimage import median_filter

    intervals = np.diff(places)
    # Averaged in pairs, since in bigeminy a median of single intervals is the short or the long.
    pairs = (intervals + np.append(intervals[1:], intervals[-2:-1])) / 2
    return np.asarray(median_filter(pairs, min(_INTERVALS, len(pairs) // 2 * 2 + 1), mode="mirror"))


def _without_intruders(peaks: Integers, heights: Floats, beats: Integers) -> Integers:
    """Less weak peaks that leave the rhythm undisturbed, as noise does and an early beat rarely."""
    for _ in range(2):
        if len(beats) < 4:
            break
        places, own = peaks[beats], heights[beats]
        squeezed = places[2:] - places[:-2] < _SQUEEZED * _usual_intervals(places)[1:]
        weak = own[1:-1] < _WEAKER * np.minimum(own[2:], own[:-2])
        beats = np.delete(beats, 1 + np.flatnonzero(squeezed & weak))
    return beats


def _with_gaps_searched(peaks: Integers, heights: Floats, beats: Integers) -> Integers:
    """With the highest peak of each long gap, until none is left that could be a beat."""
    if len(beats) < 4:
        return beats
    usual = _usual_intervals(peaks[beats])
    long = np.flatnonzero(np.diff(peaks[beats]) > _LONG_GAP * usual)
    gaps, found = [(beats[gap], beats[gap + 1], usual[gap]) for gap in long], []
    while gaps:
        left, right, interval = gaps.pop()
        inside = np.arange(left + 1, right)
        room = np.minimum(peaks[inside] - peaks[left], peaks[right] - peaks[inside])
        inside = inside[room > _ROOM * interval]
        if len(inside) and peaks[right] - peaks[left] > _LONG_GAP * interval:
            found.append(best := inside[heights[inside].argmax()])
            gaps += [(left, best, interval), (best, right, interval)]
    return np.sort(np.append(beats, found).astype(int))


def _tops(ecg: Floats, places: Integers) -> Floats:
    """Each complex's top or bottom, whichever is usually the larger, to a fraction of a sample."""
    if not len(places):
        return np.empty(0)
    around = cut(ecg, places - _TOP_WITHIN - 1, 2 * _TOP_WITHIN + 3).astype(float)
    up, down = around.max(axis=1), -around.min(axis=1)
    # Only a clearly opposite beat is marked on its other side, lest the marks jump to and fro.
    upright = up > down / 2 if np.median(up) >= np.median(down) else up > 2 * down
    around[~upright] *= -1
    top = 1 + around[:, 1:-1].argmax(axis=1)
    before, at, after = (around[np.arange(len(top)), top + step] for step in (-1, 0, 1))
    bend = before - 2 * at + after
    shift = np.divide(before - after, 2 * bend, out=np.zeros(len(top)), where=bend < -1e-4)
    return np.asarray((places - _TOP_WITHIN - 1 + top + shift.clip(-1, 1)).clip(0, len(ecg) - 1))
