"""Data augmentation: training beats put into other rhythms.

A few dozen patients show few kinds of arrhythmia, and trees would learn those patients.
So stretches of each one's regular rhythm are also re-timed, and their shapes changed to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.ecg import RATE
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.shapes import LAGS

_N, _S, _V = (LABELS.index(label) for label in "NSV")
_SHARES = (
    0.45,
    0.2,
    0.25,
    0.1,
)  # atrial ectopy, fibrillation, ventricular ectopy, sinus arrhythmia
_SHORTEST, _LENGTH = 30, 400  # beats
_FASTEST = 0.28  # seconds between beats
_REGULAR = 0.06  # the median change between intervals, below which a rhythm counts as sinus
_TIMES = LAGS / RATE
_BEFORE_QRS = np.clip((-0.05 - _TIMES) / 0.03, 0, 1)


@dataclass(frozen=True, eq=False)
class Rhythm:
    """Successive beats: `shapes` (beats, samples), `intervals` before them and `labels`."""

    shapes: Floats
    intervals: Floats
    labels: Integers

    @property
    def sinus(self) -> Booleans:
        return np.asarray((self.labels == _N) & (np.roll(self.labels, 1) == _N))


def augmented(
    beats: Beats, labels: Integers, donors: Sequence[Floats], rng: np.random.Generator
) -> Rhythm | None:
    """A random stretch in a random rhythm, or None if its own rhythm is not regular.

    Each of `donors` holds the shapes (beats, samples) of one recording's ventricular beats.
    """
    rows = np.flatnonzero((labels >= 0) & np.isfinite(beats.intervals))
    rows = rows[rng.integers(max(len(rows) - _LENGTH, 0) + 1) :][:_LENGTH]
    run = Rhythm(beats.shapes[rows], beats.intervals[rows], labels[rows])
    if len(rows) < _SHORTEST or np.median(np.abs(np.diff(np.log(run.intervals)))) > _REGULAR:
        return None
    change = rng.choice(len(_SHARES), p=_SHARES)
    if change == 0:
        _atrial_ectopy(run, rng)
    elif change == 1:
        _fibrillation(run, rng)
    elif change == 2 and donors:
        _ventricular_ectopy(run, donors[int(rng.integers(len(donors)))], rng)
    else:
        _sinus_arrhythmia(run, rng)
    np.maximum(run.intervals, _FASTEST, out=run.intervals)
    _add_previous_t(run, (run.intervals < 0.9 * beats.intervals[rows]) & (run.labels != _V))
    return run


def _atrial_ectopy(run: Rhythm, rng: np.random.Generator) -> None:
    ectopic = _ectopic_beats(run, rng.uniform(0.45, 0.85), rng)
    gain, shift = rng.uniform(-1, 1.2), int(rng.integers(-5, 6))
    run.shapes[ectopic] = _with_other_p(run.shapes[ectopic], gain, shift)
    run.labels[ectopic] = _S


def _ventricular_ectopy(run: Rhythm, donor: Floats, rng: np.random.Generator) -> None:
    ectopic = _ectopic_beats(run, rng.uniform(0.5, 1.1), rng)
    gain = np.exp(rng.normal(0, 0.3))
    run.shapes[ectopic] = gain * donor[rng.integers(len(donor), size=ectopic.sum())]
    run.labels[ectopic] = _V


def _fibrillation(run: Rhythm, rng: np.random.Generator) -> None:
    during = run.sinus & (np.arange(len(run.labels)) >= rng.integers(-_LENGTH, _LENGTH // 2))
    pace, spread = rng.uniform(0.6, 1), rng.uniform(0.12, 0.3)
    run.intervals[during] *= pace * np.exp(rng.normal(0, spread, during.sum()))
    phases = rng.uniform(0, 2 * np.pi, (during.sum(), 1))
    quiver = rng.uniform(0, 0.04) * np.sin(2 * np.pi * rng.uniform(5, 8) * _TIMES + phases)
    run.shapes[during] = _with_other_p(run.shapes[during], 0, 0) + quiver


def _sinus_arrhythmia(run: Rhythm, rng: np.random.Generator) -> None:
    breath = np.cumsum(rng.normal(2 * np.pi / rng.uniform(3, 10), 0.4, len(run.labels)))
    run.intervals[:] *= np.exp(rng.uniform(0.04, 0.16) * np.sin(breath))


def _ectopic_beats(run: Rhythm, coupling: float, rng: np.random.Generator) -> Booleans:
    """Choose and re-time them: from rare single ones to long runs with few sinus beats between."""
    together = 1.0 if rng.random() < 0.5 else np.exp(rng.uniform(0, np.log(15)))
    between, count = np.exp(rng.uniform(0, np.log(40))), len(run.labels)
    lengths = rng.geometric(1 / np.array([between, together]), (count, 2)).ravel()
    ectopic = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)[:count] & run.sinus
    after = np.roll(ectopic, 1) & ~ectopic
    run.intervals[ectopic] *= coupling * np.exp(rng.normal(0, 0.05, ectopic.sum()))
    run.intervals[after] *= rng.uniform(1, 1.3) * np.exp(rng.normal(0, 0.05, after.sum()))
    return np.asarray(ectopic)


def _with_other_p(shapes: Floats, gain: float, shift: int) -> Floats:
    level = shapes[:, [np.searchsorted(_TIMES, -0.06)]]
    waves = (shapes - level) * _BEFORE_QRS
    moved = waves.take(np.arange(len(LAGS)) - shift, axis=1, mode="clip")
    return np.asarray(shapes - waves + gain * moved * _BEFORE_QRS)


def _add_previous_t(run: Rhythm, early: Booleans) -> None:
    """An early beat's P wave rides on the T wave before it."""
    for row in np.flatnonzero(early[1:]) + 1:
        tail = run.shapes[row - 1] - run.shapes[row - 1, -1]
        run.shapes[row] += _BEFORE_QRS * np.interp(_TIMES + run.intervals[row], _TIMES, tail)
