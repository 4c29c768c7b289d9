import numpy as np
import pytest

from physiohmm.signals.recording import Channel
from physiohmm.signals.spectrogram import FREQUENCIES, spectrogram


@pytest.mark.parametrize("rate", [40, 100, 256, 199.5])
def test_each_epoch_peaks_at_its_own_tone_and_faults_stay_blank(rate):
    times = np.arange(round(120 * rate)) / rate
    samples = np.sin(2 * np.pi * np.where(times < 30, 3, 13) * times)
    samples[(times >= 60) & (times < 90)] = 0
    samples[-5] = np.nan
    decibels = spectrogram(Channel("EEG", samples, rate), np.arange(4) * 30.0, 30)
    assert FREQUENCIES[np.nanargmax(decibels[:2], axis=1)].tolist() == [3, 13]
    assert np.isnan(decibels[2:]).all()
    np.testing.assert_array_equal(np.isnan(decibels[0]), rate / 2 <= FREQUENCIES)
