"""The window that is cut around each beat."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import RATE

LAGS = np.arange(-72, 108, 2)  # samples from the centre of the QRS complex


def between(start: float, end: float) -> slice:
    """The samples of the window between two times, in seconds from the QRS complex."""
    return slice(*np.searchsorted(LAGS / RATE, [start, end]).tolist())


P = between(-0.26, -0.06)
QRS = between(-0.08, 0.09)
T = between(0.08, 0.3)  # In a fast rhythm the next beat comes soon after.


def steps(*waveforms: Floats, stride: int = 2) -> Floats:
    """What a beat's HMM observes: each waveform's level and slope at every `stride`-th sample.

    Waveforms are (beats, samples), and the result is (beats, steps, features).
    """
    columns = [view for waveform in waveforms for view in (waveform, np.gradient(waveform, axis=1))]
    return np.stack([column[:, ::stride] for column in columns], axis=2)
