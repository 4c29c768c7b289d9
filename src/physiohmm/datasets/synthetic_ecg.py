"""Annotated synthetic ECGs for the demos. They look like ECGs, and prove nothing about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.beats import classes
from physiohmm.tasks.beats.annotations import write_beat_classes
from physiohmm.tasks.waves import cycle
from physiohmm.tasks.waves.annotations import write_wave_boundaries

RATE = 250  # Hz
STRETCH = 10.0  # seconds of one rhythm
_ORDER = ("sinus", "bigeminy", "sinus", "fibrillation")
# Each deflection is a centre and a half-width, as shares of its wave, and a height in mV.
_NARROW = np.array([[0.15, 0.15, -0.1], [0.47, 0.27, 1.0], [0.8, 0.2, -0.25]])
_WIDE = np.array([[0.35, 0.35, 1.2], [0.75, 0.25, -0.7]])


class Beat(NamedTuple):
    time: float
    label: str
    has_p: bool


@dataclass(frozen=True)
class Heart:
    """One subject's intervals in seconds, and the heights of their waves in mV."""

    rr: float
    pr: float
    qrs: float
    qt: float
    p_height: float
    t_height: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Heart:
        return cls(
            *rng.uniform([0.85, 0.14, 0.08, 0.33, 0.1, 0.2], [1.05, 0.18, 0.1, 0.38, 0.2, 0.4])
        )

    def waves(self, beat: Beat) -> Iterator[tuple[str, float, float, Floats]]:
        """The name, onset, duration and deflections (n, 3) of each wave."""
        ventricular = {"V": 1.0, "F": 0.5}.get(beat.label, 0.0)
        width = self.qrs + 0.06 * ventricular
        onset = beat.time - width / 2
        if beat.has_p:
            height = self.p_height * (-0.8 if beat.label == "S" else 1)
            yield "P", onset - self.pr, 0.09, np.array([[0.5, 0.5, height]])
        mixed = np.vstack([_NARROW * [1, 1, 1 - ventricular], _WIDE * [1, 1, ventricular]])
        yield "QRS", onset, width, mixed
        height = self.t_height * (1 - 2.5 * ventricular)
        yield "T", onset + self.qt - 0.16, 0.16, np.array([[0.5, 0.5, height]])


def write_record(folder: Path, name: str, *, seed: int, subject: int, seconds: float) -> None:
    """Write `name` .hea, .dat, .atr (beats), .waves and _segments.tsv (rhythms)."""
    heart = Heart.draw(np.random.default_rng([seed, 2, subject]))
    rng = np.random.default_rng([seed, 3, subject, *name.encode()])
    rhythms = np.resize(np.roll(_ORDER, rng.integers(len(_ORDER))), int(np.ceil(seconds / STRETCH)))
    beats = list(_beats(heart, rhythms.tolist(), seconds, rng))
    waves = [wave for beat in beats for wave in heart.waves(beat)]

    times = np.arange(round(seconds * RATE)) / RATE
    ecg = 0.1 * np.sin(2 * np.pi * 0.25 * times + rng.uniform(0, 7)) + rng.normal(
        0, 0.012, len(times)
    )
    quiver = 0.04 * np.sin(2 * np.pi * np.cumsum(rng.normal(6, 8, len(times))) / RATE)
    ecg += quiver * (rhythms[(times // STRETCH).astype(int)] == "fibrillation")
    for _, onset, duration, deflections in waves:
        rows = slice(*np.searchsorted(times, [onset, onset + duration]))
        centres, widths, heights = deflections.T
        phases = ((times[rows, None] - onset) / duration - centres) / widths
        ecg[rows] += np.cos(np.pi / 2 * phases.clip(-1, 1)) ** 2 @ heights

    folder.mkdir(parents=True, exist_ok=True)
    np.rint(1000 * ecg).astype("<i2").tofile(folder / f"{name}.dat")
    header = f"{name} 1 {RATE} {len(ecg)}\n{name}.dat 16 1000/mV 16 0 0 0 0 II\n# synthetic\n"
    (folder / f"{name}.hea").write_text(header)
    listed = [(beat.label, beat.time, 0.0) for beat in beats]
    write_beat_classes(folder / f"{name}.atr", _marks(listed, classes.LABELS))
    listed = [wave[:3] for wave in waves]
    write_wave_boundaries(folder / f"{name}.waves", _marks(listed, cycle.LABELS))
    lines = [
        f"{i * STRETCH:g}\t{min(STRETCH, seconds - i * STRETCH):g}\t{rhythm}\n"
        for i, rhythm in enumerate(rhythms)
    ]
    (folder / f"{name}_segments.tsv").write_text("".join(["onset\tduration\tlabel\n", *lines]))


def _beats(
    heart: Heart, rhythms: list[str], seconds: float, rng: np.random.Generator
) -> Iterator[Beat]:
    beat = Beat(0.5, "N", has_p=True)
    while beat.time < seconds - 0.5:
        yield beat
        rhythm = rhythms[int(min(beat.time + 0.5, seconds - 0.5) // STRETCH)]
        usual = heart.rr * (1 + 0.03 * np.sin(beat.time * 1.5) + rng.normal(0, 0.01))
        if rhythm == "fibrillation":
            beat = Beat(beat.time + rng.uniform(0.45, 1.0), "N", has_p=False)
        elif beat.label != "N":
            pause = {"V": 1.35, "S": 1.1, "F": 1.0}[beat.label]
            beat = Beat(beat.time + pause * usual, "N", has_p=True)
        elif rhythm == "bigeminy":
            beat = Beat(beat.time + 0.65 * usual, "V", has_p=False)
        else:
            label = str(rng.choice(["N", "S", "F"], p=[0.8, 0.14, 0.06]))
            beat = Beat(beat.time + (0.7 if label == "S" else 1.0) * usual, label, has_p=True)


def _marks(rows: list[tuple[str, float, float]], names: tuple[str, ...]) -> Annotations:
    table = np.array([(onset, duration, names.index(name)) for name, onset, duration in rows])
    onsets, durations, labels = table.reshape(-1, 3).T
    return Annotations(onsets, durations, labels.astype(int), names)
