"""Data augmentation: training ECGs with other rates, gains, noise and P waves."""

from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import runs
from physiohmm.tasks.waves.cycle import PQ, TP, P
from physiohmm.tasks.waves.features import STRIDE

if TYPE_CHECKING:
    pass

_OTHER_P = 0.3  # the share of copies whose P waves are changed


def augmented(ecg: Floats, parts: Integers, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """The ECG as another patient or lead might give it, and each step's part of the cycle."""
    from scipy.ndimage import gaussian_filter1d, map_coordinates

    places = np.arange(0, len(ecg), np.exp(rng.uniform(-0.2, 0.2)))
    ecg = map_coordinates(ecg.astype(np.float32), [places], mode="nearest")
    parts = parts.take(np.rint(places[::STRIDE] / STRIDE).astype(int), mode="clip")
    if rng.random() < _OTHER_P:
        _change_p(ecg, parts, rng)
    ecg *= np.exp(rng.normal(0, 0.3)) * rng.choice([1, -1], p=[0.75, 0.25])
    for seconds, most in ((0.002, 0.02), (0.02, 0.01), (0.2, 0.08)):  # muscle, motion, breath
        noise = gaussian_filter1d(rng.standard_normal(len(ecg) + 1), seconds * RATE)
        ecg += noise[1:] / noise.std() * most * rng.random() ** 2
    return ecg, parts.astype(int)


def _change_p(ecg: Floats, parts: Integers, rng: np.random.Generator) -> None:
    """In place: shrink or invert the P waves, or put the quiver of fibrillation in their place."""
    absent = rng.random() < 0.4
    gain = 0 if absent else rng.uniform(0.3, 1) * rng.choice([1, -1], p=[0.75, 0.25])
    for start, stop in runs(parts == P) * STRIDE:
        wave = ecg[max(start - STRIDE, 0) : stop + STRIDE]
        line = np.linspace(wave[0], wave[-1], len(wave))
        wave[:] = line + gain * (wave - line)
    if absent:
        parts[np.isin(parts, [P, PQ])] = TP
        phases = 2 * np.pi * np.cumsum(rng.normal(rng.uniform(4, 8), 10, len(ecg))) / RATE
        ecg += rng.uniform(0, 0.06) * (np.sin(phases) + rng.uniform(-0.4, 0.4) * np.sin(2 * phases))
