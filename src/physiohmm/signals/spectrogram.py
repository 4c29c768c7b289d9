"""A coarse spectrogram for plots, small enough to store for every night."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.epochs import cut, pieces
from physiohmm.signals.recording import Channel
from physiohmm.signals.spectra import welch

FREQUENCIES = np.arange(1.0, 26.0)  # Hz
_WINDOW = 2.0  # seconds
_SAMPLES_AT_ONCE = 500_000


def spectrogram(channel: Channel, onsets: Floats, epoch: float) -> Floats:
    """(epochs, frequencies) in dB as float16; NaN if flat, incomplete or above half the rate."""
    starts, length = np.rint(onsets * channel.rate).astype(int), round(epoch * channel.rate)
    held = FREQUENCIES[channel.rate / 2 > FREQUENCIES]
    decibels = np.full((len(onsets), len(FREQUENCIES)), np.nan, np.float16)
    step = max(1, _SAMPLES_AT_ONCE // length)
    for first in range(0, len(starts), step):
        epochs = cut(channel.samples, starts[first : first + step], length).astype(float)
        epochs[~np.isfinite(epochs).all(axis=1)] = 0
        # The mean over windows, since their median would hide spindles.
        windows = pieces(epochs, _WINDOW * channel.rate)
        spectra = welch(windows.reshape(-1, windows.shape[2]), channel.rate, _WINDOW)
        nearest = abs(spectra.frequencies - held[:, None]).argmin(axis=1)
        density = spectra.density[:, nearest].reshape(*windows.shape[:2], len(held)).mean(axis=1)
        density[density <= 0] = np.nan
        decibels[first : first + step, : len(held)] = 10 * np.log10(density)
    return decibels
