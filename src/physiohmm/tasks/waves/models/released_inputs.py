"""The inputs of the wave networks in stored models that score one step at a time.

New models read `frames.frame_inputs`. These must stay as they are for the old ones.
"""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.qrs import find_complexes
from physiohmm.tasks.waves.features import STRIDE, compressed, derivative, derivatives

_NEIGHBOURS = 9  # beats
_STEPS_BEFORE_QRS = 60  # steps before a QRS complex
# Steps away from the one described: close together nearby, and sparse at the range of a beat.
_FINE = np.array([-6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6])
_MIDDLE = np.array([-18, -15, -12, -9, -6, -4, -2, 0, 2, 4, 6, 9, 12, 15, 18])
_COARSE = np.array([-48, -40, -32, -26, -20, -15, -10, -5, 0, 5, 10, 15, 20, 26, 32, 40])
_BEAT = np.array([-88, -72, -60, -50, -42, -34, -26, -18, -10, 0, 10, 18, 26, 34, 44, 56, 72, 88])


def surroundings(ecg: Floats) -> Floats:
    """(steps, features) context around each step, sampled more sparsely further away."""
    from scipy.ndimage import gaussian_filter1d

    fine = derivative(ecg, 1, 1)
    energy = np.sqrt(gaussian_filter1d(derivative(ecg, 2, 1) ** 2, 4))
    views = [
        (compressed(fine), _FINE),
        (compressed(derivative(ecg, 3, 1)), _MIDDLE),
        (compressed(derivative(ecg, 8, 1)), _COARSE),
        (compressed(np.sqrt(gaussian_filter1d(fine**2, 1.5))), _FINE[::2]),
        (np.float32(20) * energy, _BEAT),
    ]
    steps = np.arange(len(fine))[:, None]
    around = [values.take(steps + lags, mode="clip") for values, lags in views]
    return np.hstack([derivatives(ecg), *around, _other_beats(ecg)])


def _other_beats(ecg: Floats) -> Floats:
    """(steps, 8) the neighbouring beats' slopes at the same time before their QRS complexes.

    A P wave recurs there, however small it is. Noise and the waves of fibrillation do not.
    """
    from scipy.ndimage import gaussian_filter1d

    slopes = np.column_stack([derivative(ecg, 3, 1), derivative(ecg, 6, 1), derivative(ecg, 6, 2)])
    beats = np.rint(find_complexes(ecg) / STRIDE).astype(int)
    if len(beats) < 3:
        return np.zeros((len(slopes), 8), np.float32)
    steps = np.arange(len(slopes))
    next_beat = np.minimum(np.searchsorted(beats, steps), len(beats) - 1)
    count = min(_NEIGHBOURS, len(beats))
    first = np.clip(np.arange(len(beats)) - count // 2, 0, len(beats) - count)
    groups = beats[first[:, None] + np.arange(count)]
    steps_to_qrs = np.clip(beats[next_beat] - steps, 0, _STEPS_BEFORE_QRS - 1)
    before = np.sort(
        slopes.take(groups[..., None] - np.arange(_STEPS_BEFORE_QRS), axis=0, mode="clip"), axis=1
    )
    median_slopes = before[:, count // 2][next_beat, steps_to_qrs]
    spread = (before[:, 3 * count // 4] - before[:, count // 4])[next_beat, steps_to_qrs, :2]
    intervals = np.diff(groups)
    rr_irregularity = np.median(np.abs(np.diff(np.log(intervals + 1))), axis=1)
    previous = beats[next_beat] - beats[np.maximum(next_beat, 1) - 1]
    rr_ratio = np.clip(previous / np.median(intervals, axis=1)[next_beat], 0.4, 1.6)
    columns = [compressed(median_slopes), compressed(gaussian_filter1d(spread, 3, axis=0))]
    timing = [np.log(rr_irregularity + 0.02)[next_beat], rr_ratio, steps_to_qrs]
    return np.column_stack([*columns, *timing]).astype(np.float32)
