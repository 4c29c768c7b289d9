"""What the shapes of nearby beats tell of the rhythm. No trained model is used."""

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import cut

_BEATS = 12  # that are compared, which is what a 10 s ECG holds
_SPAN = (-0.28, -0.07)  # seconds from the R peak
_QRS = (-0.06, 0.08)
_CLEAR = 0.55  # seconds after a beat, by when its T wave has left the next P wave's span
_SAME_QRS = 0.8  # correlation
_LEAST_PAIRS = 6


def alike_neighbours(ecg: Floats, beats: Floats) -> Booleans:
    """(beats - 1,) whether each QRS complex in a standard ECG (time,) looks like the next."""
    complexes = _shapes(ecg, beats, _QRS)
    return np.asarray((complexes[1:] * complexes[:-1]).sum(axis=1) >= _SAME_QRS)


def p_wave_recurrence(ecg: Floats, beats: Floats, middles: Floats) -> Floats:
    """The usual correlation between the stretches before nearby beats of like shape.

    A P wave recurs there, however small it is. The waves of fibrillation do not.

    Parameters
    ----------
    ecg : ndarray, shape (time,)
        In standard form.
    beats : ndarray, shape (beats,)
    middles : ndarray, shape (steps,)
        Times in seconds.

    Returns
    -------
    ndarray, shape (steps,)
        Fisher's z, or NaN where too few beats come late enough to show their P waves.
    """
    recurrence = np.full(len(middles), np.nan)
    before, complexes = _shapes(ecg, beats, _SPAN), _shapes(ecg, beats, _QRS)
    size = min(_BEATS, len(beats))
    first = np.clip(np.searchsorted(beats, middles) - size // 2, 0, len(beats) - size)
    rows = first[:, None] + np.arange(size)
    is_clear = (np.diff(beats, prepend=-np.inf) >= _CLEAR)[rows]
    likeness = before[rows] @ before[rows].swapaxes(1, 2)
    pairs = complexes[rows] @ complexes[rows].swapaxes(1, 2) >= _SAME_QRS
    pairs &= np.triu(is_clear[:, :, None] & is_clear[:, None], 1) & np.isfinite(likeness)
    enough = pairs.sum(axis=(1, 2)) >= _LEAST_PAIRS
    if enough.any():
        usual = np.nanmedian(np.where(pairs, likeness, np.nan)[enough], axis=(1, 2))
        recurrence[enough] = np.arctanh(usual.clip(-0.99, 0.99))
    return recurrence


def _shapes(ecg: Floats, beats: Floats, span: tuple[float, float]) -> Floats:
    """(beats, samples) with a norm of 1, and without the slope that a T wave leaves."""
    starts = np.rint((beats + span[0]) * RATE).astype(int)
    pieces = cut(ecg, starts, round((span[1] - span[0]) * RATE))
    trends = np.linalg.qr(np.vander(np.arange(pieces.shape[1], dtype=np.float32), 2))[0]
    pieces = pieces - pieces @ trends @ trends.T
    return np.asarray(pieces / (np.linalg.norm(pieces, axis=1, keepdims=True) + 1e-9))
