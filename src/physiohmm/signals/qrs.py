"""QRS detection in a standardised ECG.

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
_P_T_DISTANCE = 0.36  # seconds from a beat within which a peak may be its P or T wave
_P_T_HEIGHT = 0.5  # of that beat's height
_LONG_GAP = 1.5  # of the usual interval
_MAX_SPLIT_INTERVAL = 1.3  # of the usual interval, for the two intervals around a peak together
_MIN_CLEARANCE = 0.5  # of the usual interval, on both sides of a beat that is found in a gap
_WEAKER = 0.8  # of the lower neighbour's height
_MIN_BEAT_LEVEL = 0.3  # of the whole stretch's level of beats
_NOISE_QUANTILE = 0.3  # the quantile of a window that counts as its noise
_WINDOWS = 7  # for the level of beats
_INTERVALS = 15  # for the usual interval
_PEAK_RADIUS = 15  # samples


def find_complexes(ecg: Floats) -> Floats:
    """(beats,) R-peak positions in samples, in a standardised ECG (time,) without NaN."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import butter, find_peaks, sosfiltfilt

    if len(ecg) < _REFRACTORY * RATE:
        return np.empty(0)
    band = sosfiltfilt(butter(2, _BAND, "bandpass", fs=RATE, output="sos"), ecg, padtype="even")
    energy = np.sqrt(gaussian_filter1d(band**2, _SMOOTHING * RATE))
    peaks, _ = find_peaks(energy, distance=_REFRACTORY * RATE)
    heights, strengths = energy[peaks], _strengths(energy, peaks)
    candidates = ~_is_p_or_t_wave(peaks, heights) & (strengths > _SECOND_THRESHOLD)
    peaks, heights, strengths = peaks[candidates], heights[candidates], strengths[candidates]
    beats = _without_noise_peaks(peaks, heights, np.flatnonzero(strengths > _THRESHOLD))
    return _r_peaks(ecg, peaks[_search_back(peaks, heights, beats)])


def _strengths(energy: Floats, peaks: Integers) -> Floats:
    """(peaks,) 0 at the level of the noise nearby, and 1 at that of the beats."""
    from scipy.ndimage import median_filter

    windows = pieces(energy[None], WINDOW * RATE)[0]
    window_of_peak = np.minimum(peaks // windows.shape[1], len(windows) - 1)
    size = min(_WINDOWS, len(windows) // 2 * 2 + 1)
    tops = windows.max(axis=1)
    # A long pause must not lower the level of beats to that of its P waves.
    beats = np.maximum(median_filter(tops, size, mode="mirror"), _MIN_BEAT_LEVEL * np.median(tops))[
        window_of_peak
    ]
    noise = np.minimum(np.quantile(windows, _NOISE_QUANTILE, axis=1)[window_of_peak], beats / 2)
    return np.asarray((energy[peaks] - noise) / (beats - noise))


def _is_p_or_t_wave(peaks: Integers, heights: Floats) -> Booleans:
    close = np.diff(peaks) < _P_T_DISTANCE * RATE
    is_wave = np.zeros(len(peaks), bool)
    is_wave[1:] |= close & (heights[1:] < _P_T_HEIGHT * heights[:-1])
    is_wave[:-1] |= close & (heights[:-1] < _P_T_HEIGHT * heights[1:])
    return is_wave


def _local_rr_intervals(places: Integers) -> Floats:
    from scipy.ndimage import median_filter

    intervals = np.diff(places)
    # Averaged in pairs, since in bigeminy a median of single intervals is the short or the long.
    pairs = (intervals + np.append(intervals[1:], intervals[-2:-1])) / 2
    return np.asarray(median_filter(pairs, min(_INTERVALS, len(pairs) // 2 * 2 + 1), mode="mirror"))


def _without_noise_peaks(peaks: Integers, heights: Floats, beats: Integers) -> Integers:
    """Drop weak peaks that split one normal RR interval, as noise does and ectopy rarely does."""
    for _ in range(2):
        if len(beats) < 4:
            break
        places, beat_heights = peaks[beats], heights[beats]
        splits_interval = (
            places[2:] - places[:-2] < _MAX_SPLIT_INTERVAL * _local_rr_intervals(places)[1:]
        )
        weak = beat_heights[1:-1] < _WEAKER * np.minimum(beat_heights[2:], beat_heights[:-2])
        beats = np.delete(beats, 1 + np.flatnonzero(splits_interval & weak))
    return beats


def _search_back(peaks: Integers, heights: Floats, beats: Integers) -> Integers:
    """Add the highest peak of each long RR interval, until no candidate is left."""
    if len(beats) < 4:
        return beats
    usual = _local_rr_intervals(peaks[beats])
    long = np.flatnonzero(np.diff(peaks[beats]) > _LONG_GAP * usual)
    gaps, recovered = [(beats[gap], beats[gap + 1], usual[gap]) for gap in long], []
    while gaps:
        left, right, interval = gaps.pop()
        inside = np.arange(left + 1, right)
        clearance = np.minimum(peaks[inside] - peaks[left], peaks[right] - peaks[inside])
        inside = inside[clearance > _MIN_CLEARANCE * interval]
        if len(inside) and peaks[right] - peaks[left] > _LONG_GAP * interval:
            recovered.append(best := inside[heights[inside].argmax()])
            gaps += [(left, best, interval), (best, right, interval)]
    return np.sort(np.append(beats, recovered).astype(int))


def _r_peaks(ecg: Floats, places: Integers) -> Floats:
    """Each complex's top or bottom, whichever is usually the larger, to a fraction of a sample."""
    if not len(places):
        return np.empty(0)
    around = cut(ecg, places - _PEAK_RADIUS - 1, 2 * _PEAK_RADIUS + 3).astype(float)
    up, down = around.max(axis=1), -around.min(axis=1)
    # Only a clearly opposite beat is marked on its other side, lest the marks jump to and fro.
    upright = up > down / 2 if np.median(up) >= np.median(down) else up > 2 * down
    around[~upright] *= -1
    top = 1 + around[:, 1:-1].argmax(axis=1)
    before, at, after = (around[np.arange(len(top)), top + step] for step in (-1, 0, 1))
    bend = before - 2 * at + after
    shift = np.divide(before - after, 2 * bend, out=np.zeros(len(top)), where=bend < -1e-4)
    return np.asarray((places - _PEAK_RADIUS - 1 + top + shift.clip(-1, 1)).clip(0, len(ecg) - 1))
