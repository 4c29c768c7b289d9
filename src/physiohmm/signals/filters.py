"""FIR filters as matrix products, which is several times as fast as SciPy's loops over samples.

A block of outputs is a window of the input times a banded matrix. Outputs may lie closer together
or further apart than the inputs, so the same product also resamples, as a polyphase filter does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from physiohmm.arrays import Floats, Integers

_FEWEST_OUTPUTS = 16  # in a block; BLAS is slow on narrower matrices
_NEGLIGIBLE = 1e-6  # of a kernel's largest weight


@dataclass(frozen=True, eq=False)
class Filter:
    """A linear filter in float32, which sees a signal's mirror image beyond its ends.

    Attributes
    ----------
    matrix : ndarray, shape (window, outputs)
        From a window of inputs to a block of outputs.
    hop : int
        The inputs from one block to the next.
    lead : int
        The inputs in a window before the place of its first output.
    """

    matrix: Floats
    hop: int
    lead: int

    @classmethod
    def of(cls, kernel: Floats, down: int = 1, up: int = 1) -> Filter:
        """Convolution with a centred `kernel` (taps,), giving `up` outputs for `down` inputs.

        As in `scipy.signal.upfirdn`, the kernel has `up` taps from one input to the next.
        """
        blocks, centre = -(-_FEWEST_OUTPUTS // up), len(kernel) // 2
        kept = np.where(np.abs(kernel) < _NEGLIGIBLE * np.abs(kernel).max(), 0, kernel)
        inputs = np.arange(-(centre // up), blocks * down + centre // up + 1)
        taps = centre + down * np.arange(blocks * up) - up * inputs[:, None]
        matrix = np.pad(kept, 1).take(taps + 1, mode="clip")
        first, last = np.flatnonzero(matrix.any(axis=1))[[0, -1]]
        matrix = matrix[first : last + 1].astype(np.float32)
        return cls(matrix, blocks * down, -int(inputs[first]))

    @classmethod
    def smoothing(cls, kernel: Floats, down: int = 1, up: int = 1) -> Filter:
        """As `of`, with each output's weights scaled to a sum of 1, so that a constant stays."""
        plain = cls.of(kernel, down, up)
        matrix = plain.matrix / plain.matrix.sum(axis=0, dtype=float)
        return cls(matrix.astype(np.float32), plain.hop, plain.lead)

    def __call__(
        self, samples: Floats, start: int = 0, stop: int | None = None, offset: int = 0
    ) -> Floats:
        """(stop - start,) outputs, by default all that lie within `samples` (time,).

        Output 0 lies at input 0, and `samples` begin at input `offset`.
        """
        window, outputs = self.matrix.shape
        if stop is None:
            stop = -(-(offset + len(samples)) * outputs // self.hop)
        block, skipped = divmod(start, outputs)
        # BLAS cannot read rows that overlap, so the blocks are dealt into groups whose rows do not.
        groups = -(-window // self.hop)
        rows = max(1, -(-(skipped + stop - start) // (groups * outputs)))
        left = block * self.hop - self.lead - offset
        inputs = mirrored(samples, left, left + (rows * groups - 1) * self.hop + window)
        inputs = np.ascontiguousarray(inputs, np.float32)
        strides = (4 * self.hop, 4 * self.hop * groups, 4)
        windows = np.ndarray((groups, rows, window), np.float32, inputs, strides=strides)
        result = np.empty((rows, groups, outputs), np.float32)
        np.matmul(windows, self.matrix, out=result.swapaxes(0, 1))
        return result.ravel()[skipped : skipped + stop - start]


def mirrored(samples: Floats, start: int, stop: int) -> Floats:
    """`samples[start:stop]`, reflected about the first and the last one where it goes beyond."""
    last = len(samples) - 1
    if start >= 0 and stop <= last + 1:
        return samples[start:stop]
    if not last:
        return samples.repeat(stop - start)
    parts = []
    for turn in range(start // last, -(-stop // last)):
        leg = samples[:0:-1] if turn % 2 else samples[:-1]
        parts.append(leg[max(start - turn * last, 0) : stop - turn * last])
    return np.concatenate(parts)


def blurred(values: Floats, scale: float) -> Floats:
    """(time,) float32, as SciPy's `gaussian_filter1d` gives it for an SD of `scale` samples."""
    blur = _blur(scale)
    return blur(reflected(values, blur.lead), 0, len(values), -blur.lead)


@lru_cache(maxsize=32)
def _blur(scale: float) -> Filter:
    return Filter.smoothing(gaussian(scale))


def reflected(values: Floats, reach: int) -> Floats:
    """`values` with `reach` more rows at each end, as in SciPy's mode "reflect", but quicker."""
    if reach > len(values):
        return np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "symmetric")
    return np.concatenate([values[:reach][::-1], values, values[::-1][:reach]])


def excerpts(samples: Floats, starts: Integers, length: int) -> Floats:
    """(starts, length) copies of the mirrored `samples` (time,), from the rising `starts`."""
    first = int(starts[0])
    spanned = np.ascontiguousarray(mirrored(samples, first, int(starts[-1]) + length))
    shape = len(spanned) - length + 1, length
    return np.ndarray(shape, spanned.dtype, spanned, 0, 2 * spanned.strides)[starts - first]


def kernel_of(response: Callable[[Floats], Floats], rate: float, seconds: float) -> Floats:
    """(taps,) the centred kernel with that `response` to Hz, cut off `seconds` to either side."""
    reach = int(np.ceil(seconds * rate))
    kernel = np.fft.irfft(response(np.fft.rfftfreq(8 * reach, 1 / rate)))
    return kernel[np.arange(-reach, reach + 1)]


def butterworth(hertz: Floats, cutoff: float, order: int, rate: float) -> Floats:
    """The gain of a Butterworth low-pass filter that runs forwards and then backwards."""
    ratio = np.tan(np.pi * hertz / rate) / np.tan(np.pi * cutoff / rate)
    return np.asarray(1 / (1 + np.minimum(np.abs(ratio), 1e6) ** (2 * order)))


def band_pass(hertz: Floats, band: tuple[float, float], rate: float) -> Floats:
    """The complex response of one pass of a second-order Butterworth band-pass filter."""
    low, high = np.tan(np.pi * np.array(band) / rate)
    s = 1j * np.tan(np.pi * hertz / rate)
    poles, zeros = s**2 + low * high, s * (high - low)
    return np.asarray(zeros**2 / (poles**2 + np.sqrt(2) * poles * zeros + zeros**2))


def gaussian(scale: float, reach: float = 4.0) -> Floats:
    """(taps,) a Gaussian kernel of sum 1, with an SD of `scale` samples, and `reach` SDs a side."""
    radius = int(reach * scale + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / scale) ** 2)
    return np.asarray(kernel / kernel.sum())
