import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.signal import butter, sosfiltfilt

from physiohmm.signals import resampling
from physiohmm.signals.epochs import runs
from physiohmm.signals.recording import Channel


def tone(hertz, times):
    return np.sin(2 * np.pi * hertz * times)


@pytest.mark.parametrize("rate", [128, 257.3, 1000])
def test_the_band_is_kept_in_time_across_blocks(rate, monkeypatch):
    monkeypatch.setattr(resampling, "_BLOCK", 1000)
    times = np.arange(int(60 * rate)) / rate
    channel = Channel("x", tone(7, times) + tone(60, times) + 100, rate)
    result = resampling.resampled(channel, runs(times >= 0), 250, high=30, low=0.5)
    np.testing.assert_allclose(
        result[1000:-1000], tone(7, np.arange(1000, 14_000) / 250), atol=0.002
    )


def test_no_filter_reaches_across_what_is_unusable():
    samples = np.repeat([1.0, 1e9, -1.0], 500)
    result = resampling.resampled(Channel("x", samples, 100), runs(samples < 2), 50, high=20)
    np.testing.assert_allclose(result, np.repeat([1, np.nan, -1], 250), rtol=1e-5)


@pytest.mark.parametrize("rate", [70, 128, 199.97, 250, 257.3, 360, 1024])
def test_the_result_is_that_of_scipys_filters_and_splines(rate):
    samples = np.random.default_rng(0).normal(size=int(40 * rate)).cumsum()
    usable = np.arange(len(samples)) >= 333
    sections = [butter(2, 0.5, "highpass", fs=rate, output="sos")]
    if rate > 82:
        sections.append(butter(6, 40, fs=rate, output="sos"))
    filtered = sosfiltfilt(np.vstack(sections), samples[333:], padtype="even", padlen=int(9 * rate))
    result = resampling.resampled(Channel("x", samples, rate), runs(usable), 250, high=40, low=0.5)
    places = np.arange(len(result)) * rate / 250 - 333
    assert np.isnan(result).tolist() == (places < -1e-6).tolist()
    expected = map_coordinates(filtered, [places[places >= -1e-6]], mode="mirror")
    np.testing.assert_allclose(result[places >= -1e-6], expected, atol=3e-4 * expected.std())
