import numpy as np
import pytest
from scipy import ndimage, signal

from physiohmm.signals.filters import Filter, band_pass, blurred, excerpts, mirrored
from physiohmm.signals.medians import median, row_medians, running_median


@pytest.mark.parametrize(("down", "up"), [(1, 1), (2, 1), (1, 10), (36, 25), (64, 125)])
@pytest.mark.parametrize("length", [2, 7, 1000])
def test_a_filter_is_a_convolution_of_the_mirrored_signal(down, up, length):
    rng = np.random.default_rng(0)
    samples, kernel = rng.normal(size=length), rng.normal(size=301)
    spread = np.zeros((length + 400) * up)
    spread[::up] = np.pad(samples, 200, "reflect")
    expected = np.convolve(spread, kernel, "same")[200 * up : -200 * up : down]
    np.testing.assert_allclose(Filter.of(kernel, down, up)(samples), expected, atol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 5, 40])
def test_mirroring_goes_on_as_far_as_is_asked(length):
    samples = np.arange(float(length))
    padded = np.pad(samples, 30, "reflect")
    for start, stop in [(-30, length + 30), (-9, -2), (0, length), (length, length + 11)]:
        assert mirrored(samples, start, stop).tolist() == padded[30 + start : 30 + stop].tolist()
    assert excerpts(samples, np.array([-3, 1]), 6).tolist() == [
        padded[27:33].tolist(),
        padded[31:37].tolist(),
    ]


@pytest.mark.parametrize("length", [1, 30, 500])
@pytest.mark.parametrize("scale", [2.4, 50])
def test_blurring_is_scipys(length, scale):
    values = np.random.default_rng(0).normal(size=length)
    expected = ndimage.gaussian_filter1d(values, scale)
    np.testing.assert_allclose(blurred(values, scale), expected, atol=1e-6)


def test_the_band_pass_is_butterworths():
    hertz, expected = signal.freqz(*signal.butter(2, (5, 30), "bandpass", fs=250), fs=250)
    np.testing.assert_allclose(band_pass(hertz, (5, 30), 250), expected, atol=1e-9)


@pytest.mark.parametrize("length", [1, 2, 6, 7, 50])
def test_medians(length):
    values, size = np.random.default_rng(0).normal(size=length), min(7, length // 2 * 2 + 1)
    assert median(values) == pytest.approx(np.median(values))
    assert row_medians(values[None]) == pytest.approx([np.median(values)])
    for repeat_ends, mode in [(False, "mirror"), (True, "reflect")]:
        expected = ndimage.median_filter(values, size, mode=mode)
        assert running_median(values, 7, repeat_ends).tolist() == expected.tolist()
