"""An ECG in a standard form, whatever its sampling rate and gain."""

import numpy as np

from physiohmm.arrays import Array, Floats
from physiohmm.errors import InputError
from physiohmm.signals.ecg_quality import FASTEST_HEART, noisy_spans, rodent_heart_rate
from physiohmm.signals.ecg_quality import RATE as RATE
from physiohmm.signals.epochs import pieces, runs
from physiohmm.signals.medians import running_median
from physiohmm.signals.quality import ChannelQuality, usable_spans
from physiohmm.signals.recording import Channel
from physiohmm.signals.resampling import outputs_before, resampled

BAND = (0.5, 40.0)  # Hz: above the baseline's wander, and below the mains
SLOWEST_RATE = 60.0  # Hz; a QRS complex reaches 30 Hz
WINDOW = 2.0  # seconds, which hold at least one beat
SHORTEST_STRETCH = 2.0  # seconds
STRIP = 10  # seconds
_WINDOWS_FOR_SCALE = 61
_LEAST_ECG = 0.05  # share of the time; so much of an EEG may pass for heartbeats


def standard_ecg(channel: Channel) -> Floats:
    """(time,) float32 at `RATE`, with beats about 1 from top to bottom.

    A flat, clipped, missing or noisy stretch becomes at least `WINDOW` seconds of NaN.
    """
    if channel.rate <= SLOWEST_RATE:
        raise InputError(
            f"ECG channel {channel.name!r} is sampled at {channel.rate:g} Hz. "
            f"Finding beats needs more than {SLOWEST_RATE:g} Hz."
        )
    if rate := rodent_heart_rate(channel):
        raise InputError(too_fast(f"in {channel.name!r}", rate))
    usable = usable_spans(channel, WINDOW)
    ecg = resampled(channel, usable, RATE, BAND[1], BAND[0])
    for start, stop in outputs_before(usable, channel.rate / RATE).tolist():
        stretch = ecg[start:stop]
        heights = _scale(stretch)
        if len(heights) and len(noisy := noisy_spans(stretch)):
            # Scaled anew, so that the noise does not set the height of the beats beside it.
            _divide(stretch, 1 / heights)
            for first, last in noisy:
                stretch[first:last] = np.nan
            for first, last in runs(np.isfinite(stretch)):
                _scale(stretch[first:last])
    return ecg


def too_fast(where: str, rate: float) -> str:
    """The error message for a heart rate, in beats a minute, that is too fast for a human."""
    return (
        f"the heart rate {where} is about {round(rate, -1):.0f} beats a minute (bpm), as in a "
        f"rodent; only human hearts of up to {FASTEST_HEART:.0f} bpm are analysed"
    )


def check_heart_rate(beats: Floats) -> None:
    """Raise InputError if rising beat times (beats,) are too fast for a human."""
    intervals = np.diff(beats)
    if len(intervals) >= 10 and (rate := 60 / float(np.median(intervals))) > FASTEST_HEART:
        raise InputError(too_fast("in the beat times", rate))


def _scale(stretch: Floats) -> Floats:
    """In place: divide by the height of the beats nearby, and return that (windows,).

    A stretch that is too short to tell becomes NaN, and has no windows.
    """
    if len(stretch) >= SHORTEST_STRETCH * RATE:
        count, size = pieces(stretch[None], WINDOW * RATE).shape[1:]
        whole, starts = stretch[: count * size], np.arange(0, count * size, size)
        heights = np.maximum.reduceat(whole, starts) - np.minimum.reduceat(whole, starts)
        if heights.min() > 0:
            usual = running_median(heights, _WINDOWS_FOR_SCALE, repeat_ends=True)
            _divide(stretch, usual)
            return usual
    stretch[:] = np.nan
    return np.empty(0)


def _divide(stretch: Floats, heights: Floats) -> None:
    windows = pieces(stretch[None], WINDOW * RATE)[0]
    windows /= heights[:, None]
    stretch[windows.size :] /= heights[-1]


def ecg_quality(channel: Channel, ecg: Floats) -> ChannelQuality:
    """The usable share of a channel whose standard form is `ecg` (time,).

    Raises InputError if it holds a signal and that is nowhere an ECG.
    """
    share, length = np.count_nonzero(np.isfinite(ecg)) / max(len(ecg), 1), len(channel.samples)
    is_rare = length > 0 and share < _LEAST_ECG
    if is_rare and share * length < _LEAST_ECG * np.diff(usable_spans(channel, WINDOW)).sum():
        raise InputError(
            f"{channel.name!r} does not look like an ECG: it is noise, or another kind of signal, "
            "with no recurring heartbeat"
        )
    return ChannelQuality(channel.name, float(share))


def unusable_spans(ecg: Floats) -> Floats:
    """(spans, 2) the start and end in seconds of each run of NaN."""
    return runs(np.isnan(ecg)) / RATE


def strip_of(ecg: Floats, around: float) -> dict[str, Array]:
    """A rhythm strip of `STRIP` seconds to plot, near the time `around`."""
    start = max(0, min(round((around - STRIP / 2) * RATE), len(ecg) - STRIP * RATE))
    return {
        "strip": ecg[start : start + STRIP * RATE].copy(),
        "strip_rate": np.array(float(RATE)),
        "strip_onset": np.array(start / RATE),
    }
