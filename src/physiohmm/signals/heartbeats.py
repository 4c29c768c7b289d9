"""Beat times from an ECG, and the normal intervals between them."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.signals.epochs import pieces, runs
from physiohmm.signals.quality import usable_samples
from physiohmm.signals.recording import Channel

SHORTEST_INTERVAL = 0.3  # seconds
LONGEST_INTERVAL = 2.0
GREATEST_JUMP = 0.2  # from the median of the five intervals around
SHORTEST_STRETCH = 4.0  # seconds; the detector spends two on learning its thresholds
SLOWEST_RATE = 60.0  # Hz; the detector listens up to 30 Hz


@dataclass(frozen=True)
class Intervals:
    """(intervals,) `lengths` in seconds, NaN unless normal, and the times at which they `end`."""

    ends: Floats
    lengths: Floats


def detect_beats(channel: Channel) -> Floats:
    """(beats,) times in seconds, whatever the channel's gain and polarity.

    A flat, clipped or missing stretch costs at least `LONGEST_INTERVAL` of signal, so the beats on
    its two sides are never taken for neighbours.
    """
    from sleepecg import detect_heartbeats  # takes seconds to import

    if channel.rate <= SLOWEST_RATE:
        raise InputError(
            f"ECG channel {channel.name!r} is sampled at {channel.rate:g} Hz. "
            f"Finding beats needs more than {SLOWEST_RATE:g} Hz."
        )
    beats = [np.empty(0)]
    for start, stop in runs(usable_samples(channel, LONGEST_INTERVAL)):
        if stop - start >= SHORTEST_STRETCH * channel.rate:
            ecg = _upright(channel.samples[start:stop].astype(float), channel.rate)
            beats.append(start + _between_samples(ecg, detect_heartbeats(ecg, channel.rate)))
    return np.concatenate(beats) / channel.rate


def normal_intervals(beats: Floats) -> Intervals:
    """Intervals between successive beats, less gaps, double marks, missed and ectopic beats."""
    beats = np.unique(beats[np.isfinite(beats)])
    beats = beats[np.diff(beats, prepend=-np.inf) >= SHORTEST_INTERVAL]
    lengths = np.diff(beats)
    if len(lengths):
        usual = np.median(sliding_window_view(np.pad(lengths, 2, "reflect"), 5), axis=1)
        normal = (lengths <= LONGEST_INTERVAL) & (np.abs(lengths / usual - 1) <= GREATEST_JUMP)
        lengths = np.where(normal, lengths, np.nan)
    return Intervals(beats[1:], lengths)


def _upright(ecg: Floats, rate: float) -> Floats:
    """Turn and scale the ECG so that its larger deflection is about +1: the detector seeks tops."""
    windows = pieces(ecg[None], LONGEST_INTERVAL * rate)[0]
    baseline = np.median(windows, axis=1)
    up, down = np.median(windows.max(axis=1) - baseline), np.median(windows.min(axis=1) - baseline)
    return np.asarray((ecg - np.median(baseline)) / (up if up >= -down else down))


def _between_samples(ecg: Floats, peaks: Integers) -> Floats:
    """Move each mark to the top of a parabola: at 100 Hz, rounding would rival the variability."""
    before, at, after = (ecg.take(peaks + step, mode="clip") for step in (-1, 0, 1))
    bend = before - 2 * at + after
    # Three samples in a line bend by rounding error alone, which would depend on the gain.
    shift = np.divide(before - after, 2 * bend, out=np.zeros(len(peaks)), where=bend < -1e-6)
    return np.asarray(peaks + np.clip(shift, -1, 1))
