import numpy as np
import pytest

from physiohmm.signals.quality import usable_epochs
from physiohmm.signals.recording import Channel

FAULTS = {
    "zeros": lambda x: 0 * x,
    "stuck": lambda x: 0 * x + 0.3,
    "jitter": lambda x: 1e-3 * np.sign(x),
    "gap": lambda x: np.nan * x,
    "one infinity": lambda x: np.append(x[1:], np.inf),
    "clipped": lambda x: np.clip(20 * x, -8, 8),
    "clipped below the night's peak": lambda x: np.clip(20 * x, -2, 2),
    "clipped on one side": lambda x: np.minimum(x + 8, 7),
}


def unusable(samples, rate=100):
    onsets = np.arange(6) * 30.0
    return np.flatnonzero(~usable_epochs(Channel("C3", samples, rate), onsets, 30)).tolist()


@pytest.fixture
def noise():
    return np.random.default_rng(0).normal(size=18000)


@pytest.mark.parametrize("gain", [1e-6, 1, -1e6])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_its_own_epoch_at_any_gain(noise, fault, gain):
    noise[6500:7500] = FAULTS[fault](noise[6500:7500])
    assert unusable(gain * noise) == [2]


def test_clipped_peaks_and_coarse_steps_are_tolerated(noise):
    assert unusable(np.clip(noise, -2, 2)) == []
    assert unusable(np.rint(2 * noise)) == []


@pytest.mark.parametrize("value", [0, 5, np.nan, np.inf])
def test_a_dead_channel_has_no_usable_epoch(value):
    assert unusable(np.full(18000, float(value))) == list(range(6))


def test_epochs_past_the_end_of_a_channel_are_unusable(noise):
    assert unusable(noise[:14000]) == [4, 5]
