"""The ECG as the wave models see it. Only the signal is stored; the rest is made in windows."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import RATE, standard_ecg
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.signals.recording import Recording

STRIDE = 2  # samples in a step
STEP_RATE = RATE / STRIDE
REACH = 2 * RATE  # samples either side on which a step's features depend
_SCALES = (1, 2, 4, 8, 16)  # samples
# Steps away from the one described: close together nearby, and sparse at the range of a beat.
_FINE = np.array([-6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6])
_MIDDLE = np.array([-18, -15, -12, -9, -6, -4, -2, 0, 2, 4, 6, 9, 12, 15, 18])
_COARSE = np.array([-48, -40, -32, -26, -20, -15, -10, -5, 0, 5, 10, 15, 20, 26, 32, 40])
_BEAT = np.array([-88, -72, -60, -50, -42, -34, -26, -18, -10, 0, 10, 18, 26, 34, 44, 56, 72, 88])


@dataclass(frozen=True, eq=False)
class Leads:
    """Each of `signals` is (time,) in standard form. The first is the one that gets marked.

    `beats` are detected times, which tell the unmarked beats of a reference from pauses.
    """

    signals: tuple[Floats, ...]
    beats: Floats


def measure_leads(recording: Recording) -> Leads:
    signals = tuple(standard_ecg(channel).astype(np.float16) for channel in recording.ecg)
    return Leads(signals, detect_beats(recording.ecg[0]))


def derivatives(ecg: Floats) -> Floats:
    """(steps, 10) slope and curvature at five scales, of an ECG (time,) without NaN."""
    columns = [_derivative(ecg, scale, order) for scale in _SCALES for order in (1, 2)]
    return _compressed(np.column_stack(columns))


def surroundings(ecg: Floats) -> Floats:
    """(steps, features) the ECG around each step, in less detail the further away it is."""
    from scipy.ndimage import gaussian_filter1d

    fine = _derivative(ecg, 1, 1)
    energy = np.sqrt(gaussian_filter1d(_derivative(ecg, 2, 1) ** 2, 4))
    views = [
        (_compressed(fine), _FINE),
        (_compressed(_derivative(ecg, 3, 1)), _MIDDLE),
        (_compressed(_derivative(ecg, 8, 1)), _COARSE),
        (_compressed(np.sqrt(gaussian_filter1d(fine**2, 1.5))), _FINE[::2]),
        (np.float32(20) * energy, _BEAT),
    ]
    steps = np.arange(len(fine))[:, None]
    around = [values.take(steps + lags, mode="clip") for values, lags in views]
    return np.hstack([derivatives(ecg), *around])


def _derivative(ecg: Floats, scale: int, order: int) -> Floats:
    from scipy.ndimage import gaussian_filter1d

    smooth = gaussian_filter1d(ecg.astype(np.float32), scale, order=order, truncate=5.0)
    return np.asarray(smooth[::STRIDE] * np.float32(scale**order))


def _compressed(values: Floats) -> Floats:
    """Linear for a small P wave, and logarithmic for the QRS complex."""
    return np.asarray(np.arcsinh(values * np.float32(100)))
