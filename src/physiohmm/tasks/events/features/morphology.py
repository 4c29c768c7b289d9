"""What the shapes of nearby beats tell of the rhythm. No trained model is used."""

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import cut
from physiohmm.tasks.events.features.rhythm import RESOLUTION

_BEATS = 12  # that are compared, which is what a 10 s ECG holds
_BEATS_TOGETHER = 256  # a few minutes, over which the usual shape holds
_STEPS_AT_ONCE = 256
_CHANGES = 12
_KEPT, _NEARBY = (0.05, 0.9), 33  # shares of so many intervals
_SPAN = (-0.28, -0.07)  # seconds from the R peak
_QRS = (-0.1, 0.16)
_CLEAR = 0.55  # seconds after a beat, by when its T wave has left the next P wave's span
_SAME_QRS = 0.9  # correlation
_LEAST_PAIRS = 6


def underlying_regularity(ecg: Floats, beats: Floats, whole: Booleans, middles: Floats) -> Floats:
    """How regular the rhythm is beneath any ventricular ectopy.

    Parameters
    ----------
    ecg : ndarray, shape (time,)
        In standard form.
    beats : ndarray, shape (beats,)
    whole : ndarray, shape (beats - 1,)
        True for an RR interval that spans no lost signal.
    middles : ndarray, shape (steps,)
        Times in seconds.

    Returns
    -------
    ndarray, shape (steps,)
        Minus the log of the median relative change from one interval between usual beats to the
        next. It is NaN where there is no ectopy, or too much to leave such intervals.
    """
    from scipy.ndimage import median_filter, uniform_filter1d

    is_usual = _has_usual_shape(ecg, beats)
    kept = whole & is_usual[1:] & is_usual[:-1]
    if kept.sum() < _CHANGES:
        return np.full(len(middles), np.nan)
    changes = median_filter(np.abs(np.diff(np.log(np.diff(beats)[kept]))), _CHANGES)
    regularity = np.interp(middles, beats[1:][kept][1:], -np.log(changes + RESOLUTION))
    share = np.interp(middles, beats[1:], uniform_filter1d(1.0 * kept, _NEARBY))
    return np.where((share > _KEPT[0]) & (share < _KEPT[1]), regularity, np.nan)


def _has_usual_shape(ecg: Floats, beats: Floats) -> Booleans:
    """(beats,) whether each QRS complex of a standard ECG has the commonest shape nearby."""
    usual = []
    for block in np.array_split(beats, 1 + len(beats) // _BEATS_TOGETHER):
        complexes = np.nan_to_num(_shapes(ecg, block, _QRS))
        alike = complexes @ complexes.T >= _SAME_QRS
        usual.append(alike[alike.sum(axis=1).argmax()])
    return np.concatenate(usual)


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
    size = min(_BEATS, len(beats))
    first = np.clip(np.searchsorted(beats, middles) - size // 2, 0, len(beats) - size)
    blocks = np.array_split(first[:, None] + np.arange(size), 1 + len(middles) // _STEPS_AT_ONCE)
    is_clear = np.diff(beats, prepend=-np.inf) >= _CLEAR
    return np.concatenate([_recurrence(ecg, beats[rows], is_clear[rows]) for rows in blocks])


def _recurrence(ecg: Floats, beats: Floats, is_clear: Booleans) -> Floats:
    """(steps,) from each step's `beats` (steps, beats), and whether each comes late enough."""
    recurrence = np.full(len(beats), np.nan)
    before, complexes = _shapes(ecg, beats, _SPAN), _shapes(ecg, beats, _QRS)
    likeness = before @ before.swapaxes(1, 2)
    pairs = complexes @ complexes.swapaxes(1, 2) >= _SAME_QRS
    pairs &= np.triu(is_clear[:, :, None] & is_clear[:, None], 1) & np.isfinite(likeness)
    enough = pairs.sum(axis=(1, 2)) >= _LEAST_PAIRS
    if enough.any():
        usual = np.nanmedian(np.where(pairs, likeness, np.nan)[enough], axis=(1, 2))
        recurrence[enough] = np.arctanh(usual.clip(-0.99, 0.99))
    return recurrence


def _shapes(ecg: Floats, beats: Floats, span: tuple[float, float]) -> Floats:
    """(..., samples) with a norm of 1, and without the slope that a T wave leaves."""
    starts = np.rint((beats + span[0]) * RATE).astype(int).ravel()
    pieces = cut(ecg, starts, round((span[1] - span[0]) * RATE))
    trends = np.linalg.qr(np.vander(np.arange(pieces.shape[1], dtype=np.float32), 2))[0]
    pieces = pieces - pieces @ trends @ trends.T
    pieces /= np.linalg.norm(pieces, axis=1, keepdims=True) + 1e-9
    return np.asarray(pieces.reshape(*beats.shape, pieces.shape[1]))
