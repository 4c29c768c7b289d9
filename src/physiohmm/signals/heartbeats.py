"""Beat times from an ECG, and the normal-to-normal (NN) RR intervals that HRV uses."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import RATE, standard_ecg
from physiohmm.signals.epochs import runs
from physiohmm.signals.qrs import find_complexes
from physiohmm.signals.recording import Channel

SHORTEST_INTERVAL = 0.3  # seconds
LONGEST_INTERVAL = 2.0
GREATEST_JUMP = 0.2  # from the median of the five intervals around
_BLOCK = 3600 * RATE  # samples
_MARGIN = 30 * RATE


@dataclass(frozen=True)
class Intervals:
    """RR intervals: `lengths` in seconds (NaN unless normal) and `ends`, each (intervals,)."""

    ends: Floats
    lengths: Floats


def detect_beats(channel: Channel) -> Floats:
    """(beats,) times in seconds, whatever the channel's gain and polarity.

    A flat, clipped or missing stretch costs at least `LONGEST_INTERVAL` of signal, so the beats on
    its two sides are never taken for neighbours.
    """
    return beats_in(standard_ecg(channel))


def beats_in(ecg: Floats) -> Floats:
    """(beats,) times in seconds, in an ECG of standard form."""
    beats: list[Floats] = [np.empty(0)]
    finite = np.isfinite(ecg)
    for first, last in [[0, len(ecg)]] if finite.all() else runs(finite).tolist():
        for start in range(first, last, _BLOCK):
            left = max(first, start - _MARGIN)
            positions = left + find_complexes(ecg[left : min(last, start + _BLOCK + _MARGIN)])
            beats.append(positions[(positions >= start) & (positions < start + _BLOCK)])
    return np.concatenate(beats) / RATE


def normal_intervals(beats: Floats) -> Intervals:
    """NN intervals: RR intervals without gaps, double detections, missed and ectopic beats."""
    beats = np.unique(beats[np.isfinite(beats)])
    beats = beats[np.diff(beats, prepend=-np.inf) >= SHORTEST_INTERVAL]
    lengths = np.diff(beats)
    if len(lengths):
        usual = np.median(sliding_window_view(np.pad(lengths, 2, "reflect"), 5), axis=1)
        normal = (lengths <= LONGEST_INTERVAL) & (np.abs(lengths / usual - 1) <= GREATEST_JUMP)
        lengths = np.where(normal, lengths, np.nan)
    return Intervals(beats[1:], lengths)
