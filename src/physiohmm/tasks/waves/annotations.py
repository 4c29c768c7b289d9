"""Reading and writing boundaries of P waves, QRS complexes and T waves."""

import re
from pathlib import Path

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import physionet
from physiohmm.io.annotations import read_events
from physiohmm.io.beats import BEAT_SYMBOLS
from physiohmm.io.files import file_format
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves import cycle
from physiohmm.tasks.waves.reference import WaveAnnotations

_WAVE_OF = {"p": 0, "t": 2} | dict.fromkeys(BEAT_SYMBOLS, 1)
_WAVE_NAME = re.compile(r"(p|qrs|t)[\W_]*(waves?|complex)?")
_ROUNDING = 0.002  # seconds by which waves may overlap
_LONGEST_WAVE = 2.0  # seconds


def read_wave_boundaries(path: Path | str) -> Annotations:
    """P, QRS and T, from a WFDB annotation of `(`, peak and `)`, or from events."""
    path = Path(path)
    is_wfdb = file_format(path) == "wfdb-annotation"
    rows, others = _bracketed_waves(path) if is_wfdb else _listed_waves(path)
    table = np.unique(np.array(rows, float).reshape(-1, 5), axis=0)
    onsets, ends, labels, marked = table[:, 0], table[:, 1], table[:, 2], table[:, 3:] > 0
    if not marked.any():
        raise InputError(f"{path}: holds no onset or end of a P wave, QRS complex or T wave")
    if (long := ends - onsets > _LONGEST_WAVE).any():
        raise InputError(
            f"{path}: the wave at {onsets[long][0]:.10g} s lasts over {_LONGEST_WAVE:g} s; "
            "give seconds, not samples or milliseconds"
        )
    if (clash := onsets[1:] < ends[:-1] - _ROUNDING).any():
        raise InputError(f"{path}: two waves overlap at {onsets[1:][clash][0]:.10g} s")
    ends[:-1] = np.minimum(ends[:-1], onsets[1:])
    counts = {"other marks ignored": others, "boundaries unmarked": int((~marked).sum())}
    notes = tuple(f"{what}: {count}" for what, count in counts.items() if count)
    return WaveAnnotations(onsets, ends - onsets, labels.astype(int), cycle.LABELS, notes, marked)


def _bracketed_waves(path: Path) -> tuple[list[tuple[float, ...]], int]:
    """Rows of onset, end, label, and whether the onset and the end are marked."""
    times, symbols, _ = physionet.read_marks(path)
    kept = [i for i, symbol in enumerate(symbols) if symbol in {*_WAVE_OF, "(", ")", "u"}]
    order = [" ", *(symbols[i] for i in kept), " "]
    rows: list[tuple[float, ...]] = []
    for place, (before, symbol, after) in enumerate(zip(order, order[1:], order[2:], strict=False)):
        if symbol in _WAVE_OF:
            opened, closed = before == "(", after == ")"
            onset, end = times[kept[place - opened]], times[kept[place + closed]]
            if symbol == before == "t":  # The second peak of a biphasic wave.
                onset, _, _, had_onset, _ = rows.pop()
                opened = bool(had_onset)
            rows.append((onset, end, _WAVE_OF[symbol], opened, closed))
    return rows, len(symbols) - len(kept) + symbols.count("u")


def _listed_waves(path: Path) -> tuple[list[tuple[float, ...]], int]:
    events = read_events(path)
    rows: list[tuple[float, ...]] = []
    for onset, duration, text in zip(events.onsets, events.durations, events.labels, strict=True):
        if name := _WAVE_NAME.fullmatch(text.casefold()):
            label = cycle.LABELS.index(name[1].upper())
            rows.append((onset, onset + duration, label, duration > 0, duration > 0))
    return rows, len(events.labels) - len(rows)


def write_wave_boundaries(path: Path | str, annotations: Annotations) -> None:
    """A WFDB annotation with each wave's middle between brackets."""
    rows = zip(annotations.onsets, annotations.durations, annotations.labels, strict=True)
    marks = [
        (onset + duration * place / 2, symbol, "")
        for onset, duration, label in rows
        for place, symbol in enumerate(("(", "pNt"[label], ")"))
    ]
    write_wfdb_annotations(path, marks)
