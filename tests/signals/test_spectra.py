import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.signals.spectra import Spectra, periodogram, welch


@given(st.integers(50, 3000), st.sampled_from([100, 64.25]), st.integers(0, 99))
def test_welch_equals_scipy(length, rate, seed):
    epochs = np.random.default_rng(seed).normal(5, 1, (3, length))
    size = round(4 * rate)
    frequencies, density = scipy.signal.welch(
        epochs, rate, "hamming", min(size, length), nfft=size, average="median"
    )
    spectra = welch(epochs, rate, 4)
    np.testing.assert_allclose(spectra.frequencies, frequencies)
    np.testing.assert_allclose(spectra.density, density, rtol=1e-7)


def test_shape_of_an_even_spectrum_and_of_a_power_law():
    frequencies = np.arange(1.0, 11)
    spectra = Spectra(frequencies, np.stack([np.full(10, 2.0), frequencies**-2]))
    assert spectra.power(2, 5)[0] == pytest.approx(6)
    assert spectra.entropy()[0] == pytest.approx(1)
    assert spectra.edge(0.5)[0] == pytest.approx(5.5)
    assert spectra.edge(0.95)[0] == pytest.approx(10)
    assert spectra.slope() == pytest.approx([0, -2])


def test_periodogram_equals_scipy_and_keeps_its_power_around_a_hole():
    sine = np.sin(2 * np.pi * 0.25 * np.arange(400) / 4)[None] + 3
    _, density = scipy.signal.periodogram(sine, 4, "hann", nfft=512)
    np.testing.assert_allclose(periodogram(sine, 4, 128).density, density, atol=1e-9)
    sine[:, 160:240] = np.nan
    assert periodogram(sine, 4, 128).power(0, 2) == pytest.approx(0.5, rel=0.02)
