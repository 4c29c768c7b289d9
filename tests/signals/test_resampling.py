import numpy as np
import pytest

from physiohmm.signals import resampling
from physiohmm.signals.recording import Channel


def tone(hertz, times):
    return np.sin(2 * np.pi * hertz * times)


@pytest.mark.parametrize("rate", [128, 257.3, 1000])
def test_the_band_is_kept_in_time_across_blocks(rate, monkeypatch):
    monkeypatch.setattr(resampling, "_BLOCK", 1000)
    times = np.arange(int(60 * rate)) / rate
    channel = Channel("x", tone(7, times) + tone(60, times) + 100, rate)
    result = resampling.resampled(channel, np.ones(len(times), bool), 250, high=30, low=0.5)
    np.testing.assert_allclose(
        result[1000:-1000], tone(7, np.arange(1000, 14_000) / 250), atol=0.002
    )


def test_no_filter_reaches_across_what_is_unusable():
    samples = np.repeat([1.0, 1e9, -1.0], 500)
    result = resampling.resampled(Channel("x", samples, 100), samples < 2, 50, high=20)
    np.testing.assert_allclose(result, np.repeat([1, np.nan, -1], 250), rtol=1e-5)
