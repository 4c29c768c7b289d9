from dataclasses import replace

import numpy as np
import pytest

from physiohmm.io.samples import Sample
from physiohmm.signals.recording import Channel
from physiohmm.signals.spectrogram import FREQUENCIES, spectrogram
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.sleep.task import SleepTask
from reporting.studies import night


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


def test_a_brief_burst_shows():
    times = np.arange(6000) / 100
    samples = np.random.default_rng(0).normal(size=6000)
    samples[1000:1100] += 5 * np.sin(2 * np.pi * 13 * times[:100])
    with_burst, without = spectrogram(Channel("EEG", samples, 100), np.array([0.0, 30]), 30)
    assert (with_burst - without)[FREQUENCIES == 13] > 6


def test_it_is_cut_with_the_wake(tmp_path):
    (tmp_path / "stages.txt").write_text("W\n" * 5 + "N2\n" * 2 + "W\n" * 3)
    features = replace(night("a", 0, epochs=10).features, spectrogram=np.arange(10.0)[:, None])
    task = SleepTask(TaskSettings(trim_wake=0.5))
    kept, _ = task.annotate(Sample("a", "a"), tmp_path / "stages.txt", features)
    assert kept.spectrogram.ravel().tolist() == [4, 5, 6, 7]
