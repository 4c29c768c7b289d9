"""Successive training beats, and the edits from which other rhythms are made."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.ecg import RATE
from physiohmm.tasks.beats.classes import N
from physiohmm.tasks.beats.shapes import LAGS

TIMES = LAGS / RATE


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`shapes` are (beats, samples). The `intervals` before them and the `labels` are (beats,)."""

    shapes: Floats
    intervals: Floats
    labels: Integers

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def sinus(self) -> Booleans:
        """The normal beats that follow a normal one."""
        return np.asarray((self.labels == N) & (np.roll(self.labels, 1) == N))

    def piece(self, length: int, rng: np.random.Generator) -> Excerpt:
        """A copy of at most `length` successive beats."""
        rows = np.arange(len(self))[rng.integers(max(len(self) - length, 0) + 1) :][:length]
        return Excerpt(self.shapes[rows], self.intervals[rows], self.labels[rows])

    def retime(
        self, chosen: Booleans, factor: float, jitter: float, rng: np.random.Generator
    ) -> None:
        """Multiply the chosen intervals by `factor`, and by log-normal noise with SD `jitter`."""
        self.intervals[chosen] *= factor * rng.lognormal(0, jitter, chosen.sum())

    def hold_rate(self, chosen: Booleans, interval: float, rng: np.random.Generator) -> None:
        """Give the chosen beats one interval, with a jitter of up to that of a tape recorder."""
        self.intervals[chosen] = interval
        self.retime(chosen, 1, log_uniform(0.002, 0.03, rng), rng)

    def episodes(self, between: float, together: float, rng: np.random.Generator) -> Booleans:
        """(beats,) random runs of `together` beats on average, which lie `between` beats apart."""
        lengths = rng.geometric(1 / np.array([between, together]), (len(self), 2)).ravel()
        return np.asarray(np.searchsorted(lengths.cumsum(), np.arange(len(self)), "right") % 2 == 1)

    def add_previous_t(self, early: Booleans) -> None:
        """An early beat's P wave rides on the T wave before it."""
        fade = _fading_at(-0.05)
        for row in np.flatnonzero(early[1:]) + 1:
            tail = self.shapes[row - 1] - self.shapes[row - 1, -1]
            self.shapes[row] += fade * np.interp(TIMES + self.intervals[row], TIMES, tail)


def p_waves(shapes: Floats, end: float = -0.05) -> Floats:
    """What `shapes` (beats, samples) hold before the time `end`, and zero after it."""
    level = shapes[:, [np.searchsorted(TIMES, end - 0.01)]]
    return np.asarray((shapes - level) * _fading_at(end))


def delayed(shapes: Floats, samples: int | Integers) -> Floats:
    """`shapes` (beats, samples) moved later, all alike or each by its own (beats, 1) `samples`."""
    columns = np.clip(np.arange(len(TIMES)) - samples, 0, len(TIMES) - 1)
    return np.take_along_axis(shapes, np.broadcast_to(columns, shapes.shape), axis=1)


def with_other_p(shapes: Floats, rng: np.random.Generator) -> Floats:
    """With the P wave of another atrial focus: scaled, perhaps inverted, and moved."""
    waves, gain = p_waves(shapes), rng.uniform(-1, 1.2)
    return shapes - waves + gain * delayed(waves, int(rng.integers(-5, 6))) * _fading_at(-0.05)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _fading_at(end: float) -> Floats:
    return np.clip((end - TIMES) / 0.03, 0, 1)
