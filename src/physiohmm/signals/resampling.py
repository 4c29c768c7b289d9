"""Zero-phase filtering and resampling of a channel, in blocks of bounded size."""

from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.epochs import runs
from physiohmm.signals.filters import Filter, butterworth, gaussian, kernel_of
from physiohmm.signals.recording import Channel

_BLOCK = 1 << 17  # samples of the result
_MOST_PHASES = 500  # places between two inputs at which outputs may lie
_SPLINE_MARGIN = 16  # samples
_LOW_PASS_REACH = 32  # periods of the cutoff; near the Nyquist frequency it rings for long
_BASELINE_REACH = 3  # periods of the cutoff
_BASELINE_RATE = 25  # times the cutoff
_BASELINE_BLUR = 0.8  # of its samples


def resampled(
    channel: Channel, usable: Booleans, rate: float, high: float, low: float = 0.0
) -> Floats:
    """(time,) float32 at `rate`, holding `low` to `high` Hz with no delay.

    The filters are Butterworth's, of orders 2 and 6, run forwards and backwards. What is not
    `usable` (samples,) becomes NaN, and no filter reaches across it.
    """
    step = channel.rate / rate
    result = np.empty(_outputs_before(len(channel.samples), step), np.float32)
    done = 0
    for start, stop in runs(usable).tolist():
        first, last = _outputs_before(start, step), _outputs_before(stop, step)
        result[done:first], done = np.nan, last
        smooth = partial(_low_passed, channel.samples[start:stop], start, channel.rate, rate, high)
        for left in range(first, last, _BLOCK):
            right = min(left + _BLOCK, last)
            if low:
                margin = round(_BASELINE_REACH * rate / low)
                values = smooth(left - margin, right + margin)
                down, slow, up = _baseline_filters(channel.rate, rate, low)
                baseline = up(slow(down(values)), margin, len(values) - margin)
                np.subtract(values[margin:-margin], baseline, out=result[left:right])
            else:
                result[left:right] = smooth(left, right)
    result[done:] = np.nan
    return result


def _outputs_before(sample: int, step: float) -> int:
    return -int((1e-6 - sample / step) // 1)


def _low_passed(
    samples: Floats, offset: int, own_rate: float, rate: float, high: float, start: int, stop: int
) -> Floats:
    """Outputs `start` to `stop` at `rate`, of `samples` that begin at the channel's `offset`."""
    low_pass, resamples = _low_pass(own_rate, rate, high)
    if resamples:
        return low_pass(samples, start, stop, offset)
    from scipy.ndimage import map_coordinates

    places = np.arange(start, stop) * (own_rate / rate)
    first, last = int(places[0]) - _SPLINE_MARGIN, int(places[-1]) + _SPLINE_MARGIN
    return np.asarray(map_coordinates(low_pass(samples, first, last, offset), [places - first]))


@lru_cache(maxsize=32)
def _low_pass(own_rate: float, rate: float, high: float) -> tuple[Filter, bool]:
    """The filter, and whether it also resamples, which it does if the rates are in simple ratio."""
    from scipy.ndimage import map_coordinates

    kernel = np.pad([1.0], _SPLINE_MARGIN)
    if high < 0.49 * own_rate:
        response = partial(butterworth, cutoff=high, order=6, rate=own_rate)
        kernel = kernel_of(response, own_rate, _LOW_PASS_REACH / high)
    step = Fraction(own_rate / rate).limit_denominator(_MOST_PHASES)
    if abs(step * rate / own_rate - 1) > 1e-12:
        return Filter.smoothing(kernel), False
    down, up = step.as_integer_ratio()
    # A cubic spline through the kernel gives the same as one through the filtered signal.
    fine = map_coordinates(kernel, [np.arange((len(kernel) - 1) * up + 1) / up])
    return Filter.smoothing(fine, down, up), True


@lru_cache(maxsize=32)
def _baseline_filters(own_rate: float, rate: float, low: float) -> tuple[Filter, Filter, Filter]:
    """Down to a low rate, what the high-pass filter takes away, and up again.

    Its kernel lasts many seconds, which would be slow at the full rate.
    """
    step = max(1, int(rate / low / _BASELINE_RATE))
    blur = gaussian(_BASELINE_BLUR * step, 5)

    def response(hertz: Floats) -> Floats:
        # Going down and going up each blur the baseline, which this undoes.
        blurring = np.exp(-((2 * np.pi * hertz * _BASELINE_BLUR * step / rate) ** 2))
        return np.asarray(butterworth(hertz, low, 2, own_rate) / blurring)

    slow = Filter.smoothing(kernel_of(response, rate / step, _BASELINE_REACH / low))
    return Filter.smoothing(blur, down=step), slow, Filter.smoothing(blur, up=step)
