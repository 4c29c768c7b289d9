"""Data augmentation: training ECGs with other waves, rhythms, filters and noise.

Heights are in units of the beats' height, which the standard form makes about 1.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import runs
from physiohmm.tasks.waves.cycle import PQ, QRS, ST, TP, P, T
from physiohmm.tasks.waves.features import STRIDE

# The share of copies with each change.
_NO_P = 0.2
_FLUTTER = 0.25  # of those
_SOME_LACK_P = 0.2  # of the others
_OTHER_P = 0.6  # of the rest
_OTHER_T = 0.3
_ATRIAL_ECTOPY, _VENTRICULAR_ECTOPY = 0.2, 0.2
_OTHER_RATE = 0.5
_OTHER_PR = 0.4
_IRREGULAR_WITH_P, _IRREGULAR_WITHOUT_P = 0.1, 0.5
_FILTERED = 0.3
_INVERTED = 0.4
# Muscle, electrode motion and breathing: each one's time scale in seconds, and its greatest SD.
_NOISES = ((0.004, 0.05), (0.02, 0.04), (0.2, 0.15))


def augmented(ecg: Floats, parts: Integers, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """The ECG as another patient, lead or recorder might give it.

    Parameters
    ----------
    ecg : (time,)
        In standard form, without NaN.
    parts : (steps,)
        Each step's part of the cycle, or -1.
    rng : Generator

    Returns
    -------
    ecg : (new time,)
    parts : (new steps,)
    """
    ecg, parts, has_p = ecg.astype(np.float32), parts.copy(), rng.random() >= _NO_P
    if not has_p:
        _remove_p(ecg, parts)
    elif rng.random() < _SOME_LACK_P:  # Lest the neighbouring beats alone decide.
        for start, stop in runs(np.isin(parts, [P, PQ, TP])):
            if rng.random() < 0.25:
                _remove_p(ecg[start * STRIDE : stop * STRIDE], parts[start:stop])
    elif rng.random() < _OTHER_P:
        gain = np.exp(rng.uniform(-1.9, 0.3))
        phase = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else 0.0
        _reshape(ecg, parts == P, lambda wave: gain * _phase_shifted(wave, phase))
    if rng.random() < _OTHER_T:
        gain = np.exp(rng.uniform(-1.2, 0.6)) * rng.choice([1, -1], p=[0.7, 0.3])
        _reshape(ecg, parts == T, lambda wave: gain * wave)
    is_irregular = rng.random() < (_IRREGULAR_WITH_P if has_p else _IRREGULAR_WITHOUT_P)
    stretches = _stretches(parts, is_irregular, rng)
    if rng.random() < _VENTRICULAR_ECTOPY:
        _make_ventricular(ecg, parts, stretches, rng)
    ecg, parts = _warped(ecg, parts, stretches)
    if not has_p:
        ecg += _atrial_waves(len(ecg), rng)
    return _recorded(ecg, rng), parts


def _remove_p(ecg: Floats, parts: Integers) -> None:
    """In place: flatten the P waves, which leaves one gap from T to QRS."""
    _reshape(ecg, parts == P, np.zeros_like)
    parts[np.isin(parts, [P, PQ])] = TP


def _reshape(ecg: Floats, waves: Booleans, change: Callable[[Floats], Floats]) -> None:
    """In place: `change` each of the `waves` (steps,), above the line between its two ends."""
    for start, stop in runs(waves) * STRIDE:
        wave = ecg[max(start - STRIDE, 0) : stop + STRIDE]
        line = np.linspace(wave[0], wave[-1], len(wave))
        wave[:] = line + change(wave - line)


def _phase_shifted(wave: Floats, phase: float) -> Floats:
    """A quarter turn makes a hump biphasic, and half a turn inverts it."""
    from scipy.ndimage import gaussian_filter1d

    slope = gaussian_filter1d(wave, 2, order=1, mode="constant") * np.hanning(len(wave)) ** 0.5
    biphasic = slope * np.ptp(wave) / (np.ptp(slope) + 1e-9)
    return np.asarray(np.cos(phase) * wave + np.sin(phase) * biphasic)


def _stretches(parts: Integers, is_irregular: bool, rng: np.random.Generator) -> Floats:
    """(steps,) how much longer each step gets. A faster heart mostly shortens the gap after T."""
    stretches = np.full(len(parts), np.exp(rng.uniform(-0.2, 0.2)))
    rest = np.exp(rng.uniform(-1.6, 0.4)) if rng.random() < _OTHER_RATE else 1.0
    early_share = 0.3 if rng.random() < _ATRIAL_ECTOPY else 0.0
    for start, stop in runs(parts == TP):
        stretches[start:stop] *= rest * (np.exp(rng.normal(-0.2, 0.6)) if is_irregular else 1)
        if P in parts[stop : stop + 1] and rng.random() < early_share:
            stretches[start:stop] *= rng.uniform(0.02, 0.4)
    stretches[np.isin(parts, [ST, T])] *= rest**0.15
    if rng.random() < _OTHER_PR:
        stretches[parts == P] *= np.exp(rng.uniform(-0.5, 0.3))
        stretches[parts == PQ] *= np.exp(rng.uniform(-0.5, 1.2))
    return stretches


def _make_ventricular(
    ecg: Floats, parts: Integers, stretches: Floats, rng: np.random.Generator
) -> None:
    """In place: make some beats early, wide and tall, with a pause after each.

    Marked records have few ventricular beats, and a Holter may have thousands. They disturb the
    rhythm and the average beat, and the P waves of the beats between must still be found.
    """
    gain = rng.uniform(0.8, 2.5) * rng.choice([1, -1])
    width, coupling, t_height = rng.uniform(1.3, 2), rng.uniform(0.05, 0.6), rng.uniform(0.15, 0.5)
    share, is_ectopic = rng.uniform(0.2, 1), False
    for (rest, onset), (end, next_onset) in pairwise(runs(np.isin(parts, [P, PQ, TP]))):
        beat, samples = parts[onset:end], ecg[onset * STRIDE : end * STRIDE]
        is_whole = bool(beat[0] == QRS and beat[-1] == T and (beat >= 0).all())
        is_ectopic = is_whole and not is_ectopic and rng.random() < share
        if not is_ectopic:
            continue
        _remove_p(ecg[rest * STRIDE : onset * STRIDE], parts[rest:onset])
        line = np.linspace(samples[0], samples[-1], len(samples))
        is_qrs = (beat == QRS).repeat(STRIDE)
        qrs = gain * (samples - line)[is_qrs]
        # Its T wave points away from its QRS complex.
        hump = np.sin(np.linspace(0, 1, (~is_qrs).sum()) ** 1.5 * np.pi) ** 2
        samples[:] = line
        samples[is_qrs] += qrs - np.linspace(0, qrs[-1], len(qrs))
        samples[~is_qrs] -= np.sign(qrs.sum()) * abs(gain) * t_height * hump
        stretches[rest:onset] *= coupling
        stretches[onset:end][beat == QRS] *= width
        stretches[end:next_onset][parts[end:next_onset] == TP] *= 2.5 - coupling
    ecg /= max(abs(gain), 1)  # The standard form is scaled by the tallest beats.


def _warped(ecg: Floats, parts: Integers, stretches: Floats) -> tuple[Floats, Integers]:
    from scipy.ndimage import map_coordinates

    times = np.append(0, np.cumsum(stretches.repeat(STRIDE)))[: len(ecg)]
    places = np.interp(np.arange(int(times[-1]) + 1), times, np.arange(len(times)))
    steps = np.rint(places[::STRIDE] / STRIDE).astype(int)
    return map_coordinates(ecg, [places], mode="nearest"), parts.take(steps, mode="clip")


def _atrial_waves(length: int, rng: np.random.Generator) -> Floats:
    """(length,) the large steady waves of flutter, or the quiver of fibrillation."""
    if rng.random() < _FLUTTER:
        rates, height = rng.normal(rng.uniform(3.5, 6), 2, length), rng.uniform(0.02, 0.2)
    else:
        rates, height = rng.normal(rng.uniform(4, 8), 10, length), 0.08 * rng.random() ** 2
    phases = 2 * np.pi * np.cumsum(rates) / RATE
    harmonic = rng.uniform(0, 0.5) * np.sin(2 * phases + rng.uniform(0, 2 * np.pi))
    return np.asarray(height * (np.sin(phases) + harmonic))


def _recorded(ecg: Floats, rng: np.random.Generator) -> Floats:
    """With another recorder's filters, gain, polarity and noise."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import lfilter

    if rng.random() < _FILTERED:  # A low-pass, which a low sampling rate implies too.
        ecg = gaussian_filter1d(ecg, rng.uniform(0.5, 2))
    if rng.random() < _FILTERED:  # An analogue high-pass, which bends the ST segment.
        pole = np.exp(-2 * np.pi * rng.uniform(0.05, 0.7) / RATE)
        ecg = lfilter([1, -1], [1, -pole], ecg - ecg[0])
    ecg = ecg * np.exp(rng.normal(0, 0.3)) * (-1 if rng.random() < _INVERTED else 1)
    level = rng.random()
    for seconds, most in _NOISES:
        noise = gaussian_filter1d(rng.standard_normal(len(ecg) + 1), seconds * RATE)
        ecg += noise[1:] / noise.std() * most * level * rng.random()
    return np.asarray(ecg, np.float32)
