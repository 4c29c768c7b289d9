"""Power spectra of many epochs at once. NumPy alone, since scipy.signal is slow to import."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats


@dataclass(frozen=True)
class Spectra:
    """One-sided power `density` (epochs, bins) at evenly spaced `frequencies` (bins,) in Hz."""

    frequencies: Floats
    density: Floats

    def between(self, low: float, high: float) -> Spectra:
        """The bins from `low` to `high`, both included."""
        inside = (self.frequencies >= low - 1e-9) & (self.frequencies <= high + 1e-9)
        return Spectra(self.frequencies[inside], self.density[:, inside])

    def power(self, low: float, high: float) -> Floats:
        """(epochs,) power in a band, by the trapezoid rule, so that adjacent bands add up."""
        band = self.between(low, high)
        return np.asarray(np.trapezoid(band.density, band.frequencies))

    def entropy(self) -> Floats:
        """(epochs,) from 0 for a single line to 1 for an even spread."""
        return entropy(self.density)

    def edge(self, share: float) -> Floats:
        """(epochs,) the spectral edge frequency, below which that share of the power lies."""
        step = self.frequencies[1] - self.frequencies[0]
        wanted = share * self.density.sum(axis=1, keepdims=True)
        below = np.cumsum(self.density, axis=1) - self.density
        bins = np.clip((wanted - below) / self.density, 0, 1).sum(axis=1)
        return np.asarray(self.frequencies[0] + step * (bins - 0.5))

    def slope(self) -> Floats:
        """(epochs,) least-squares slope of log density against log frequency."""
        centred = np.log(self.frequencies) - np.log(self.frequencies).mean()
        return np.asarray(np.log(self.density) @ centred / (centred @ centred))


def entropy(weights: Floats) -> Floats:
    """Shannon entropy along the last axis, as a share of the greatest possible."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    logs = np.log(np.where(shares > 0, shares, 1))
    return np.asarray(-(shares * logs).sum(axis=-1) / np.log(weights.shape[-1]))


def welch(epochs: Floats, rate: float, seconds: float) -> Spectra:
    """Median of the periodograms of half-overlapping Hamming windows in each row of `epochs`.

    A row shorter than `seconds` is one window, padded so that the bins stay the same.
    """
    padded = round(seconds * rate)
    size = min(padded, epochs.shape[1])
    segments = sliding_window_view(epochs, size, axis=1)[:, :: size - size // 2]
    taper = np.hamming(size + 1)[:-1]
    transform = np.fft.rfft((segments - segments.mean(axis=2, keepdims=True)) * taper, padded)
    # Sorting such short rows is several times quicker than np.median.
    ranked = np.sort((transform.real**2 + transform.imag**2).transpose(0, 2, 1))
    count = ranked.shape[2]
    median = (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2
    density = median / (_median_bias(count) * rate * (taper @ taper))
    density[:, 1 : (padded + 1) // 2] *= 2
    return Spectra(np.fft.rfftfreq(padded, 1 / rate), density)


def periodogram(epochs: Floats, rate: float, seconds: float) -> Spectra:
    """Hann periodogram of what is not NaN in each row, padded to at least that many seconds."""
    padded = max(round(seconds * rate), epochs.shape[1])
    taper = np.hanning(epochs.shape[1] + 1)[:-1]
    centred = np.nan_to_num(epochs - np.nanmean(epochs, axis=1, keepdims=True))
    energy = np.isfinite(epochs) @ taper**2
    density = np.abs(np.fft.rfft(centred * taper, padded)) ** 2 / (rate * energy[:, None])
    density[:, 1 : (padded + 1) // 2] *= 2
    return Spectra(np.fft.rfftfreq(padded, 1 / rate), density)


def _median_bias(count: int) -> float:
    """Expected median of exponential variables with mean 1, for the odd count at or below."""
    terms = np.arange(1, count + count % 2)
    return float(np.sum((-1.0) ** (terms + 1) / terms))
