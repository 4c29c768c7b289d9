"""Measures of a waveform's shape. Each takes (epochs, samples) and gives (epochs,)."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.spectra import entropy


def mobility(epochs: Floats) -> Floats:
    """Hjorth's mobility: about the mean frequency, in radians per sample."""
    return np.asarray(np.diff(epochs).std(axis=1) / epochs.std(axis=1))


def complexity(epochs: Floats) -> Floats:
    """Hjorth's complexity: 1 for a sine, and more for a wider spectrum."""
    return mobility(np.diff(epochs)) / mobility(epochs)


def kurtosis(epochs: Floats) -> Floats:
    """Pearson's kurtosis: 3 for Gaussian noise, and more when a few waves stand out."""
    squares = (epochs - epochs.mean(axis=1, keepdims=True)) ** 2
    return np.asarray((squares**2).mean(axis=1) / squares.mean(axis=1) ** 2)


def crossings(epochs: Floats) -> Floats:
    """Zero crossings per sample."""
    return np.asarray(np.diff(epochs > 0).mean(axis=1))


def permutation_entropy(epochs: Floats, delay: int = 1) -> Floats:
    """Entropy, from 0 to 1, of the order of three samples that lie `delay` apart."""
    first, second, third = epochs[:, : -2 * delay], epochs[:, delay:-delay], epochs[:, 2 * delay :]
    codes = (first < second) * np.uint8(4) + (second < third) * np.uint8(2) + (first < third)
    possible = (0, 2, 3, 4, 5, 7)  # the other two would contradict themselves
    return entropy(np.stack([(codes == code).mean(axis=1) for code in possible], axis=1))
