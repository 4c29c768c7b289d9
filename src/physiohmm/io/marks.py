"""Reference labels of beats, waves and stretches, and WFDB annotations of our own."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io import physionet
from physiohmm.io.annotations import LabelList, read_annotations
from physiohmm.io.clock import ClockTime
from physiohmm.io.codings import code_table
from physiohmm.io.events import Events
from physiohmm.io.files import file_format
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.tables import BLANKS
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.marks import Marks
from physiohmm.tasks.beats import classes
from physiohmm.tasks.sleep.stages import StageSet, stage_set
from physiohmm.tasks.waves import cycle
from physiohmm.tasks.waves.reference import WaveMarks

_CLASS_OF = {s: label for label, own in enumerate(classes.SYMBOLS.values()) for s in own}
# In a table, a class's own name may be typed in either case.
_CLASS_NAMES = {name.lower(): label for label, name in enumerate(classes.LABELS)}
_WAVE_OF = {"p": 0, "t": 2} | dict.fromkeys(_CLASS_OF, 1)
_WAVE_NAME = re.compile(r"(p|qrs|t)[\W_]*(waves?|complex)?")
_WRITTEN_RATE = 1000  # Hz
_ROUNDING = 0.002  # seconds by which waves may overlap
_LONGEST_WAVE = 2.0  # seconds


def read_beat_marks(path: Path | str) -> Marks:
    """AAMI classes, from a WFDB annotation, or from events labelled with classes or WFDB symbols.

    An episode of ventricular flutter becomes a mark with a duration and no label.
    """
    path = Path(path)
    if file_format(path) == "wfdb-annotation":
        times, symbols, _ = physionet.read_marks(path)
        known = _CLASS_OF
    else:
        events = _events(path)
        times, symbols, known = events.onsets, events.labels, _CLASS_OF | _CLASS_NAMES
        if strange := set(symbols) - known.keys() - set('+~|"x![]^') - BLANKS:
            raise InputError(
                f"{path}: {min(strange)[:30]!r} is no beat class ({' '.join(classes.LABELS)}) "
                "and no WFDB beat symbol"
            )
    labels = np.array([known.get(symbol, -1) for symbol in symbols], int)
    if not (labels >= 0).any():
        raise InputError(f"{path}: holds no labelled beats")
    beats = np.unique(np.column_stack([times, np.zeros(len(times)), labels])[labels >= 0], axis=0)
    if (clash := np.diff(beats[:, 0]) == 0).any():
        raise InputError(f"{path}: the beat at {beats[clash.argmax(), 0]:.10g} s has two classes")
    rows = np.vstack([beats, *([a, b - a, -1] for a, b in _flutter(times, symbols))])
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    return Marks(rows[:, 0], rows[:, 1], rows[:, 2].astype(int), classes.LABELS)


def _flutter(times: Floats, symbols: tuple[str, ...]) -> list[tuple[float, float]]:
    episodes, start = [], None
    for time, symbol in sorted(zip(times.tolist(), symbols, strict=True)):
        if symbol == "[" and start is None:
            start = time
        elif symbol == "]" and start is not None:
            episodes.append((start, time))
            start = None
    return episodes if start is None else [*episodes, (start, float(times.max()))]


def read_wave_marks(path: Path | str) -> Marks:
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
    return WaveMarks(onsets, ends - onsets, labels.astype(int), cycle.LABELS, notes, marked)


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
    events = _events(path)
    rows: list[tuple[float, ...]] = []
    for onset, duration, text in zip(events.onsets, events.durations, events.labels, strict=True):
        if name := _WAVE_NAME.fullmatch(text.casefold()):
            label = cycle.LABELS.index(name[1].upper())
            rows.append((onset, onset + duration, label, duration > 0, duration > 0))
    return rows, len(events.labels) - len(rows)


def read_stretches(
    path: Path | str,
    *,
    stages: StageSet | None,
    epoch: float,
    duration: float,
    start: ClockTime | None,
    coding: str | Mapping[int, str] | None = None,
    column: str | None = None,
) -> Marks:
    """Events with their own labels, if any, in a recording of `duration` that began at `start`.

    A hypnogram is cut into epochs, and so is any file if `stages` or `coding` is given.
    """
    path = Path(path)
    events = None
    if stages is None and code_table(coding) is None:
        events = read_annotations(path, column, unlabelled=True)
    if not isinstance(events, Events) or _is_hypnogram(events):
        stages = stages or stage_set("aasm")
        onsets = epoch_onsets(duration, epoch)
        if not len(onsets):
            raise InputError(f"{path}: its recording is shorter than one epoch of {epoch:g} s")
        read = read_hypnogram(
            path, stages, epoch=epoch, onsets=onsets, start=start, coding=coding, column=column
        )
        return Marks(onsets, np.full(len(onsets), epoch), read.labels, stages.names, read.notes)
    if events.start and start and not (events.start.may_be_placeholder or start.may_be_placeholder):
        events = replace(events, onsets=events.onsets + events.start.seconds_after(start))
    return _own_stretches(path, events, duration)


def _own_stretches(path: Path, events: Events, duration: float) -> Marks:
    ends = events.onsets + events.durations
    timed = events.durations > 0
    inside = timed & (events.onsets < duration) & (ends > 0)
    if not timed.any():
        raise InputError(f"{path}: none of its {len(timed)} events has a duration")
    if not inside.any():
        raise InputError(f"{path}: no stretch lies within the recording's {duration:.10g} s")
    rows = np.flatnonzero(inside)
    rows = rows[np.lexsort([ends[rows], events.onsets[rows]])]
    texts = [events.labels[row] for row in rows]
    names = sorted(text for text in set(texts) if text.casefold() not in {"", "n/a"})
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name and len(name) > 1:
            raise InputError(
                f"{path}: are {other[:30]!r} and {name[:30]!r} one label? Spell it alike"
            )
    places = {name: place for place, name in enumerate(names)}
    labels = np.array([places.get(text, -1) for text in texts], int)
    onsets = events.onsets[rows].clip(0)
    cut = (events.onsets[rows] < 0) | (ends[rows] > duration)
    lengths = np.where(cut, ends[rows].clip(max=duration) - onsets, events.durations[rows])
    counts = {
        "events ignored, as they have no duration": (~timed).sum(),
        "events ignored, as they lie outside the recording": (timed & ~inside).sum(),
    }
    notes = tuple(f"{what}: {count}" for what, count in counts.items() if count)
    return Marks(onsets, lengths, labels, tuple(names), notes)


def _is_hypnogram(events: Events) -> bool:
    """If it says `Sleep stage`, or holds only stages. R or deep alone may mean something else."""
    finest = stage_set("rk")
    texts = {text for text in events.labels if text}
    if any(re.match(r"sleep[\W_]*(stage|s\d|rem)", text.casefold()) for text in texts):
        return True

    def is_stage(text: str) -> bool:
        try:
            return finest.index(text) is not None
        except InputError:  # A coarser stage.
            return True

    telling = re.compile(r"w|wake|n[1-4]|n?rem")
    return all(map(is_stage, texts)) and any(telling.fullmatch(text.casefold()) for text in texts)


def _events(path: Path) -> Events:
    events = read_annotations(path)
    if isinstance(events, LabelList):
        raise InputError(f"{path}: needs the columns `onset` and `label`")
    return events


def write_wfdb_annotations(path: Path | str, marks: Marks) -> None:
    """Beats under their class's letter, waves in brackets, and other stretches as rhythm changes.

    The file states its own resolution of 1 ms, so it needs no header beside it.
    """
    rows = []
    for onset, duration, label in zip(marks.onsets, marks.durations, marks.labels, strict=True):
        if label < 0:
            continue
        if marks.names == cycle.LABELS:
            symbols = "(", "pNt"[label], ")"
            rows += [(onset + duration * i / 2, symbol, "") for i, symbol in enumerate(symbols)]
        elif marks.names == classes.LABELS:
            rows.append((onset, marks.names[label], ""))
        else:
            note = re.sub(r"[^ -~]", "?", marks.names[label])[:200]
            rows.append((onset, "+", f"({note}"))
    # wfdb refuses to write no marks at all.
    times, letters, notes = zip(*rows or [(0.0, '"', "no marks")], strict=True)
    samples = np.maximum.accumulate(np.rint(np.array(times) * _WRITTEN_RATE).astype(int).clip(0))
    # wfdb takes only plain file names, and warns about its own use of pandas.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        physionet.import_wfdb().wrann(
            "marks",
            "ann",
            samples,
            list(letters),
            aux_note=list(notes),
            fs=_WRITTEN_RATE,
            write_dir=folder,
        )
        Path(path).write_bytes((Path(folder) / "marks.ann").read_bytes())
