"""Zero-phase filtering and resampling of a channel, in blocks of bounded size."""

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.epochs import runs
from physiohmm.signals.recording import Channel

_BLOCK = 1 << 18  # samples of the result
_SETTLING = 8  # periods of a filter's lowest frequency


def resampled(
    channel: Channel, usable: Booleans, rate: float, high: float, low: float = 0.0
) -> Floats:
    """(time,) float32 at `rate`, holding `low` to `high` Hz with no delay.

    What is not `usable` (samples,) becomes NaN, and no filter reaches across it.
    """
    from scipy.ndimage import map_coordinates
    from scipy.signal import butter, sosfiltfilt

    filters = [butter(2, low, "highpass", fs=channel.rate, output="sos")] if low else []
    if high < 0.49 * channel.rate:
        filters.append(butter(6, high, fs=channel.rate, output="sos"))
    step = channel.rate / rate
    margin = int(_SETTLING * channel.rate / (low or high / 4)) + 1
    result = np.full(int(np.ceil(len(channel.samples) / step - 1e-6)), np.nan, np.float32)
    for start, stop in runs(usable):
        first, last = np.ceil(np.array([start, stop]) / step - 1e-6).astype(int)
        for block in range(first, last, _BLOCK):
            places = np.arange(block, min(block + _BLOCK, last)) * step
            left = max(start, int(places[0]) - margin)
            samples = channel.samples[left : min(stop, int(places[-1]) + margin)].astype(float)
            if filters:
                padding = min(margin, len(samples) - 1)
                samples = sosfiltfilt(np.vstack(filters), samples, padtype="even", padlen=padding)
            values = map_coordinates(samples, [places - left], mode="nearest")
            result[block : block + len(places)] = values
    return result
