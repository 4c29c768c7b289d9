"""Band-passed epochs at one common rate, a bounded block at a time.

A block is transformed once. Each band is then a product and an inverse transform, which also
resamples it, so that measures of a waveform's shape compare between sampling rates.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.epochs import cut, runs
from physiohmm.signals.quality import usable_epochs
from physiohmm.signals.recording import Channel

RATE = 100  # Hz
MARGIN = 6  # seconds either side of a block: half the kernel of a 0.3 Hz high-pass
BLOCK = 500  # seconds; with its margins just under a power of two


class Block:
    """Consecutive usable epochs of one channel. `rows` are their places among all epochs."""

    def __init__(self, channel: Channel, onsets: Floats, epoch: float, rows: slice, clean: range):
        """`clean` holds the samples that a filter may see; beyond them the signal is mirrored."""
        self.rows = rows
        self.nyquist = channel.rate / 2
        start = round((onsets[rows][0] - MARGIN) * channel.rate)
        stop = round((onsets[rows][-1] + epoch + MARGIN) * channel.rate)
        samples = channel.samples[max(start, clean.start) : min(stop, clean.stop)].astype(float)
        mirrored = max(clean.start - start, 0), max(stop - clean.stop, 0)
        samples = np.pad(samples - samples.mean(), mirrored, "symmetric")

        seconds = 2 ** int(np.ceil(np.log2(len(samples) / channel.rate)))
        size = round(seconds * channel.rate)
        self._size = round(size / channel.rate * RATE)
        self._transform = np.fft.rfft(samples, size, norm="forward")[: self._size // 2 + 1]
        self._starts = np.rint((onsets[rows] * channel.rate - start) * self._size / size)
        self._length = round(epoch * RATE)

    def band(self, low: float, high: float) -> Floats:
        """(epochs, samples) at `RATE`, with whatever the channel holds of `low` to `high` Hz."""
        response = _response(low, high, self._size)[: len(self._transform)]
        samples = np.fft.irfft(self._transform * response, self._size, norm="forward")
        return cut(samples, self._starts.astype(int), self._length)


def usable_blocks(channel: Channel, onsets: Floats, epoch: float) -> Iterator[Block]:
    """Blocks that cover the usable epochs. No filter reaches into or across any other epoch."""
    # Once an array this large is freed, glibc keeps a block's memory for the next block, which
    # saves a quarter of the time.
    np.empty(30_000_000, np.uint8)
    most = max(1, int(BLOCK / epoch))
    for first, stop in runs(usable_epochs(channel, onsets, epoch)):
        ends = np.array([onsets[first], onsets[stop - 1] + epoch])
        clean = range(*np.rint(ends * channel.rate).astype(int))
        for start in range(first, stop, most):
            yield Block(channel, onsets, epoch, slice(start, min(start + most, stop)), clean)


@lru_cache(maxsize=32)
def _response(low: float, high: float, size: int) -> Floats:
    """Gain of a zero-phase band-pass, with the transition widths that MNE takes by default."""
    below = min(max(low / 4, 2), low)
    above = min(max(high / 4, 2), RATE / 2 - high)
    return _low_pass(high + above / 2, above, size) - _low_pass(low - below / 2, below, size)


def _low_pass(cutoff: float, transition: float, size: int) -> Floats:
    half = round(3.3 / transition * RATE) // 2
    lags = np.arange(-half, half + 1)
    taps = np.sinc(2 * cutoff / RATE * lags) * np.hamming(len(lags))
    kernel = np.zeros(size)
    kernel[lags] = taps / taps.sum()
    return np.fft.rfft(kernel).real
