"""QRS detection in a standardised ECG.

As in Pan and Tompkins's detector, peaks of slope energy face a threshold between the levels of
noise and beats, and long gaps are searched again. Here the levels are medians over the signal on
both sides of a peak, so that one artefact or a change of gain does not throw them.
"""

from functools import cache

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.ecg import RATE, WINDOW
from physiohmm.signals.filters import Filter, band_pass, gaussian, kernel_of, mirrored
from physiohmm.signals.medians import median, running_median

_BAND = (5.0, 30.0)  # Hz
_RINGING = 0.26  # seconds for which the band-pass rings
_STEP = 4  # samples between the values of the smoothed power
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
    if len(ecg) < _REFRACTORY * RATE:
        return np.empty(0)
    qrs_filter, smoothing = _filters()
    band = qrs_filter(ecg)
    power = smoothing(np.square(band, out=band))
    peaks, powers = _peaks(power)
    if not len(peaks):
        return np.empty(0)
    heights = np.sqrt(powers)
    strengths = _strengths(power, peaks, heights)
    candidates = ~_is_p_or_t_wave(peaks, heights) & (strengths > _SECOND_THRESHOLD)
    peaks, heights, strengths = peaks[candidates], heights[candidates], strengths[candidates]
    beats: Integers = (strengths > _THRESHOLD).nonzero()[0]
    if len(beats) >= 4:
        beats = _search_back(peaks, heights, *_without_noise_peaks(peaks, heights, beats))
    return _r_peaks(ecg, peaks[beats])


@cache
def _filters() -> tuple[Filter, Filter]:
    """The band-pass and the smoothing of its square. Each halves the rate."""
    band = kernel_of(lambda hertz: np.abs(band_pass(hertz, _BAND, RATE)) ** 2, RATE, _RINGING)
    return Filter.of(band - band.mean(), down=2), Filter.of(gaussian(_SMOOTHING * RATE / 2), down=2)


def _peaks(power: Floats) -> tuple[Integers, Floats]:
    """(peaks,) the places in samples and the tops of peaks that are a refractory period apart."""
    rises = power[1:] > power[:-1]
    (steps,) = (rises[:-1] > rises[1:]).nonzero()
    before, at, after = power[steps], power[1:][steps], power[2:][steps]
    # The top of a parabola through the three.
    slopes = (after - before) / 2
    shifts = slopes / ((at - before) + (at - after))
    tops = at + slopes * shifts / 2
    places = np.rint((steps + 1 + shifts) * _STEP).astype(int)
    kept = _highest_apart(places, tops, round(_REFRACTORY * RATE))
    return places[kept], tops[kept]


def _highest_apart(places: Integers, heights: Floats, distance: int) -> Integers:
    """Which of the rising `places` remain if each, from the highest down, removes those near it."""
    rivals = []
    for lag in range(1, len(places)):
        (near,) = (places[lag:] - places[:-lag] < distance).nonzero()
        if not len(near):
            break
        step = lag * (heights[near + lag] > heights[near])
        rivals.append((near + step, near + lag - step))
    remains = np.ones(len(places), bool)
    if rivals:
        higher, lower = map(np.concatenate, zip(*rivals, strict=True))
        while len(higher):
            # A peak with no higher rival left is certain, and removes its lower ones.
            in_doubt = np.zeros(len(places), bool)
            in_doubt[lower] = True
            remains[lower[~in_doubt[higher]]] = False
            undecided = remains[higher] & remains[lower]
            higher, lower = higher[undecided], lower[undecided]
    return remains.nonzero()[0]


def _strengths(power: Floats, peaks: Integers, heights: Floats) -> Floats:
    """(peaks,) 0 at the level of the noise nearby, and 1 at that of the beats."""
    size = round(WINDOW * RATE / _STEP)
    count = max(1, round(len(power) / size))
    windows = np.sort(mirrored(power, 0, count * size).reshape(count, size))
    tops, noise = np.sqrt(windows[:, -1]), np.sqrt(windows[:, int(_NOISE_QUANTILE * size)])
    # A long pause must not lower the level of beats to that of its P waves.
    beats = np.maximum(running_median(tops, _WINDOWS), _MIN_BEAT_LEVEL * median(tops))
    noise = np.minimum(noise, beats / 2)
    window_of_peak = np.minimum(peaks // (size * _STEP), count - 1)
    return np.asarray((heights - noise[window_of_peak]) / (beats - noise)[window_of_peak])


def _is_p_or_t_wave(peaks: Integers, heights: Floats) -> Booleans:
    close, small = peaks[1:] - peaks[:-1] < _P_T_DISTANCE * RATE, _P_T_HEIGHT * heights
    is_wave = np.zeros(len(peaks), bool)
    is_wave[1:] = close & (heights[1:] < small[:-1])
    is_wave[:-1] |= close & (heights[:-1] < small[1:])
    return is_wave


def _local_rr_intervals(places: Integers) -> Floats:
    # Averaged in pairs, since in bigeminy a median of single intervals is the short or the long.
    pairs = (places[2:] - places[:-2]) / 2
    return running_median(np.concatenate([pairs, pairs[-1:]]), _INTERVALS)


def _without_noise_peaks(
    peaks: Integers, heights: Floats, beats: Integers
) -> tuple[Integers, Floats]:
    """Drop weak peaks that split one normal RR interval, as noise does and ectopy rarely does.

    Returns the beats that are left, and the usual interval after each but the last.
    """
    usual = _local_rr_intervals(peaks[beats])
    for _ in range(2):
        places, beat_heights = peaks[beats], heights[beats]
        splits_interval = places[2:] - places[:-2] < _MAX_SPLIT_INTERVAL * usual[1:]
        weak = beat_heights[1:-1] < _WEAKER * np.minimum(beat_heights[2:], beat_heights[:-2])
        (noise,) = (splits_interval & weak).nonzero()
        if not len(noise):
            break
        beats = np.delete(beats, 1 + noise)
        if len(beats) < 4:
            return beats, np.full(len(beats) - 1, np.inf)
        usual = _local_rr_intervals(peaks[beats])
    return beats, usual


def _search_back(peaks: Integers, heights: Floats, beats: Integers, usual: Floats) -> Integers:
    """Add the highest peak of each long RR interval, until no candidate is left."""
    lefts, rights = beats[:-1], beats[1:]
    (long,) = ((peaks[rights] - peaks[lefts] > _LONG_GAP * usual) & (rights > lefts + 1)).nonzero()
    gaps, recovered = [(lefts[gap], rights[gap], usual[gap]) for gap in long], []
    while gaps:
        left, right, interval = gaps.pop()
        inside = np.arange(left + 1, right)
        clearance = np.minimum(peaks[inside] - peaks[left], peaks[right] - peaks[inside])
        inside = inside[clearance > _MIN_CLEARANCE * interval]
        if len(inside) and peaks[right] - peaks[left] > _LONG_GAP * interval:
            recovered.append(best := inside[heights[inside].argmax()])
            gaps += [(left, best, interval), (best, right, interval)]
    return np.sort(np.append(beats, recovered)) if recovered else beats


def _r_peaks(ecg: Floats, places: Integers) -> Floats:
    """Each complex's top or bottom, whichever is usually the larger, to a fraction of a sample."""
    if not len(places):
        return np.empty(0)
    starts = places - _PEAK_RADIUS - 1
    around = ecg.take(starts + np.arange(2 * _PEAK_RADIUS + 3)[:, None], mode="clip")
    up, down = around.max(axis=0), -around.min(axis=0)
    # Only a clearly opposite beat is marked on its other side, lest the marks jump to and fro.
    upright = up > down / 2 if median(up) >= median(down) else up > 2 * down
    around = around * np.where(upright, 1.0, -1.0)
    top = around[1:-1].argmax(axis=0)
    before, at, after = around[top + np.arange(3)[:, None], np.arange(len(top))]
    bend = before - 2 * at + after
    shift = (before - after) / np.where(bend < -1e-4, 2 * bend, np.inf)
    return np.asarray((starts + 1 + top + shift.clip(-1, 1)).clip(0, len(ecg) - 1))
