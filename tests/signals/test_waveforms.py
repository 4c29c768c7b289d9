import numpy as np
import pytest

from physiohmm.signals import waveforms


def test_measures_of_a_sine():
    sine = np.sin(2 * np.pi * 5 * np.arange(3000) / 100 + 0.1)[None]
    assert waveforms.mobility(sine) == pytest.approx(2 * np.sin(np.pi * 5 / 100), rel=1e-3)
    assert waveforms.complexity(sine) == pytest.approx(1, rel=1e-3)
    assert waveforms.kurtosis(sine) == pytest.approx(1.5)
    assert waveforms.crossings(sine) == pytest.approx(0.1, rel=0.01)


def test_permutation_entropy_by_hand():
    # Of the five triples, two rise, two end below their start, and one dips and ends highest.
    series = np.array([[4.0, 7, 9, 10, 6, 11, 3]])
    expected = -(0.8 * np.log(0.4) + 0.2 * np.log(0.2)) / np.log(6)
    assert waveforms.permutation_entropy(series) == pytest.approx(expected)


def test_noise_takes_all_six_orders_equally():
    noise = np.random.default_rng(0).normal(size=(1, 20000))
    assert waveforms.permutation_entropy(noise, delay=3) == pytest.approx(1, abs=1e-3)
