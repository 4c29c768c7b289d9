"""Zero-phase filtering and resampling of a channel, in blocks of bounded size."""

import math
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.filters import Filter, butterworth, gaussian, kernel_of
from physiohmm.signals.recording import Channel

_BLOCK = 1 << 17  # samples of the result
_MOST_PHASES = 500  # places between two inputs at which outputs may lie
_LOW_PASS_REACH = 32  # periods of the cutoff; near the Nyquist frequency it rings for long
_BASELINE_REACH = 3  # periods of the cutoff
_BASELINE_RATE = 25  # times the cutoff
_BASELINE_BLUR = 0.8  # of its samples


def resampled(
    channel: Channel, usable: Integers, rate: float, high: float, low: float = 0.0
) -> Floats:
    """(time,) float32 at `rate`, holding `low` to `high` Hz with no delay.

    The filters are Butterworth's, of orders 2 and 6, run forwards and backwards. All but the
    `usable` (spans, 2) samples become NaN, and no filter reaches from one span to another.
    """
    step = channel.rate / rate
    result = np.empty(int(outputs_before(np.array(len(channel.samples)), step)), np.float32)
    done = 0
    for start, stop, first, last in np.hstack([usable, outputs_before(usable, step)]).tolist():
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


def outputs_before(samples: Integers, step: float) -> Integers:
    """How many outputs, which lie `step` samples apart, come before each of the `samples`."""
    return np.ceil(samples / step - 1e-6).astype(int)


def _low_passed(
    samples: Floats, offset: int, own_rate: float, rate: float, high: float, start: int, stop: int
) -> Floats:
    """Outputs `start` to `stop` at `rate`, of `samples` that begin at the channel's `offset`."""
    low_pass, spline = _low_pass(own_rate, rate, high)
    step = own_rate / rate
    if spline and step >= 1:
        return low_pass(samples, start, stop, offset)
    first, last = math.floor(start * step) - 2, math.floor(stop * step) + 4
    coefficients = low_pass(samples, first, last, offset)
    if spline:
        return spline(coefficients, start, stop, first)
    return _spline_at(coefficients, np.arange(start, stop) * step - first)


@lru_cache(maxsize=32)
def _low_pass(own_rate: float, rate: float, high: float) -> tuple[Filter, Filter | None]:
    """A filter that gives the coefficients of a cubic spline, and one that samples it at `rate`.

    There is no second unless the rates are in simple ratio. If `rate` is also not the higher, the
    first does the work of both, since it then has fewer outputs to compute.
    """

    def response(hertz: Floats) -> Floats:
        gain = butterworth(hertz, high, 6, own_rate) if high < 0.49 * own_rate else 1
        return np.asarray(gain * 3 / (2 + np.cos(2 * np.pi * hertz / own_rate)))

    kernel = kernel_of(response, own_rate, _LOW_PASS_REACH / min(high, own_rate))
    step = Fraction(own_rate / rate).limit_denominator(_MOST_PHASES)
    if abs(step * rate / own_rate - 1) > 1e-12:
        return Filter.smoothing(kernel), None
    down, up = step.as_integer_ratio()

    def sampling(weights: Floats) -> Filter:
        places = 2 + np.arange((len(weights) + 3) * up + 1) / up
        return Filter.smoothing(_spline_at(np.pad(weights, (4, 5)), places), down, up)

    return sampling(kernel) if step >= 1 else Filter.smoothing(kernel), sampling(np.ones(1))


def _spline_at(coefficients: Floats, places: Floats) -> Floats:
    """(places,) values of the cubic B-spline, from place 1 until two before the last."""
    knots = places.astype(int)
    after = (places - knots).astype(coefficients.dtype)
    # Each piece is a polynomial, which is several times as quick as SciPy's `map_coordinates`.
    bends = np.diff(coefficients, 2)
    levels, slopes = coefficients[1:-1] + bends / 6, (coefficients[2:] - coefficients[:-2]) / 2
    knots -= 1
    values = (np.diff(bends) / 6).take(knots)
    for terms in (bends / 2, slopes, levels):
        values *= after
        values += terms.take(knots)
    return np.asarray(values)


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
