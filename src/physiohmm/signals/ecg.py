"""An ECG in a standard form, whatever its sampling rate and gain."""

import numpy as np

from physiohmm.arrays import Array, Floats
from physiohmm.errors import InputError
from physiohmm.signals.epochs import pieces, runs
from physiohmm.signals.quality import usable_samples
from physiohmm.signals.recording import Channel
from physiohmm.signals.resampling import resampled

RATE = 250  # Hz
BAND = (0.5, 40.0)  # Hz: above the baseline's wander, and below the mains
SLOWEST_RATE = 60.0  # Hz; a QRS complex reaches 30 Hz
WINDOW = 2.0  # seconds, which hold at least one beat
SHORTEST_STRETCH = 2.0  # seconds
STRIP = 10  # seconds
_WINDOWS_FOR_SCALE = 61


def standard_ecg(channel: Channel) -> Floats:
    """(time,) float32 at `RATE`, with beats about 1 from top to bottom.

    A flat, clipped or missing stretch becomes at least `WINDOW` seconds of NaN.
    """
    from scipy.ndimage import median_filter

    if channel.rate <= SLOWEST_RATE:
        raise InputError(
            f"ECG channel {channel.name!r} is sampled at {channel.rate:g} Hz. "
            f"Finding beats needs more than {SLOWEST_RATE:g} Hz."
        )
    ecg = resampled(channel, usable_samples(channel, WINDOW), RATE, BAND[1], BAND[0])
    for start, stop in runs(np.isfinite(ecg)):
        stretch = ecg[start:stop]
        windows = pieces(stretch[None], WINDOW * RATE)[0]
        heights = np.ptp(windows, axis=1)
        if len(stretch) < SHORTEST_STRETCH * RATE or not heights.all():
            stretch[:] = np.nan
            continue
        size = min(_WINDOWS_FOR_SCALE, len(heights) // 2 * 2 + 1)
        usual = median_filter(heights, size, mode="reflect")
        stretch[windows.size :] /= usual[-1]
        windows /= usual[:, None]
    return ecg


def unusable_spans(ecg: Floats) -> Floats:
    """(spans, 2) the start and end in seconds of each run of NaN."""
    return runs(np.isnan(ecg)) / RATE


def strip_of(ecg: Floats, around: float) -> dict[str, Array]:
    """A few seconds to draw, near the time `around`."""
    start = max(0, min(round((around - STRIP / 2) * RATE), len(ecg) - STRIP * RATE))
    return {
        "strip": ecg[start : start + STRIP * RATE].copy(),
        "strip_rate": np.array(float(RATE)),
        "strip_onset": np.array(start / RATE),
    }
