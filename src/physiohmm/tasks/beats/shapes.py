"""The window that is cut around each beat."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import RATE

LAGS = np.arange(-72, 108, 2)  # samples from the centre of the QRS complex


def _between(start: float, end: float) -> slice:
    return slice(*np.searchsorted(LAGS / RATE, [start, end]).tolist())


P = _between(-0.26, -0.06)
QRS = _between(-0.08, 0.09)
T = _between(0.08, 0.3)  # In a fast rhythm the next beat comes soon after.


def steps(*waveforms: Floats) -> Floats:
    """What a beat's HMM observes: (beats, steps, features), each waveform's level and slope."""
    columns = [view for waveform in waveforms for view in (waveform, np.gradient(waveform, axis=1))]
    return np.stack(columns, axis=2)[:, ::2]
