"""Reading and writing episodes: event tables, WFDB rhythm marks, and a label for each minute."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.evaluation.spans import covered, merged
from physiohmm.io.annotations import LabelList, read_annotations
from physiohmm.io.archive import stored
from physiohmm.io.events import Events
from physiohmm.io.files import file_format
from physiohmm.io.physionet import read_marks
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.epochs import bouts
from physiohmm.tasks.events.known import APNEA, KNOWN, NONE, canonical, event_name, plain
from physiohmm.wording import listed

_UNSCORED = frozenset({"?", "unscored", ""})
_LEAST_ON_GRID = 0.8  # share of the marks
_SHORTEST_GRID = 5.0  # seconds; closer marks in a WFDB file are beats
_LONGEST_GRID = 120.0  # seconds; marks further apart are changes of state
_NEGATIONS = frozenset({"no", "non", "not", "without"})
_LIST_TOLERANCE = 0.1  # of the recording's length
_ROUNDING = 1e-6


@stored
@dataclass(frozen=True, repr=False)
class EventAnnotations(Annotations):
    """A label for each step. `episodes` holds each event's exact spans, as (episodes, 2)."""

    episodes: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class _Stretches:
    """`spans` (n, 2) with their `words`. If `is_whole`, the time that they leave is unscored."""

    spans: Floats
    words: Sequence[Sequence[str]]
    is_whole: bool


def read_episodes(
    path: Path,
    events: Mapping[str, Sequence[str]],
    onsets: Floats,
    epoch: float,
    *,
    start: ClockTime | None = None,
    column: str | None = None,
    line_duration: float | None = None,
) -> EventAnnotations:
    """The reference for steps with these `onsets` (steps,), in a recording that began at `start`.

    `events` gives the labels that each event covers. A step takes the event that fills half of it.
    """
    end = float(onsets[-1] + epoch)
    given = _stretches(path, end, start, column, line_duration or epoch)
    if len(given.spans) and given.spans[:, 0].min() >= end:
        raise InputError(
            f"{path}: begins after the recording's {end:.10g} s; give times in seconds"
        )
    words = [set(map(canonical, row)) for row in given.words]
    is_apnea_ecg = set().union(*words) <= {"a", "n", *_UNSCORED}

    def spans_of(spellings: frozenset[str]) -> Floats:
        rows = np.array([not spellings.isdisjoint(row) for row in words], bool)
        return merged(given.spans[rows].clip(onsets[0], end))

    def shares(spans: Floats) -> Floats:
        return covered(spans, np.column_stack([onsets, onsets + epoch])) / epoch

    wanted = {name: frozenset(map(canonical, [name, *labels])) for name, labels in events.items()}
    for name in events:
        if event_name(name) == APNEA.name:
            wanted[name] |= {APNEA.name, "a"} if is_apnea_ecg else {APNEA.name}
    spans = {name: spans_of(spellings) for name, spellings in wanted.items()}
    filled = np.column_stack([shares(episodes) for episodes in spans.values()])
    labels = np.where(filled.max(axis=1) >= 0.5 - _ROUNDING, 1 + filled.argmax(axis=1), 0)
    scored = (shares(merged(given.spans)) if given.is_whole else 1) - shares(spans_of(_UNSCORED))
    labels[scored < 0.5 - _ROUNDING] = -1

    known = _UNSCORED.union(*wanted.values(), [NONE])
    others = sorted({word for row in given.words for word in row if canonical(word) not in known})
    for name in (name for name, labels in events.items() if not labels):
        _check_spellings(path, name, others)
    notes = [f"counted as none: {listed(word[:30] for word in others[:12])}"] if others else []
    if lost := _too_short(list(spans.values()), onsets, epoch, labels):
        notes.append(f"episodes too short to fill half of a step of {epoch:g} s: {lost}")
    durations, names = np.full(len(onsets), epoch), (NONE, *events)
    return EventAnnotations(onsets, durations, labels, names, tuple(notes), spans)


def _check_spellings(path: Path, event: str, others: Collection[str]) -> None:
    """Raise InputError for a label that may be the event, and would silently count as none."""
    known = KNOWN.get(event_name(event))
    spellings = known.spellings if known else {plain(event)}
    for label in others:
        words = set(re.split(r"[\W_]+", label.casefold()))
        names_it = any(len(word) > 1 for word in words & spellings)
        is_typo = len(label) > 3 and get_close_matches(plain(label), spellings, cutoff=0.75)
        is_negated = words & _NEGATIONS or plain(label).startswith(("no", "hypo"))
        if (names_it or is_typo) and not is_negated:
            raise InputError(
                f"{path}: is {label[:40]!r} {event}? List every label that counts, as in "
                f"`events: {{{event}: [{event}, {label[:40]}]}}`"
            )


def _too_short(spans: Sequence[Floats], onsets: Floats, epoch: float, labels: Integers) -> int:
    steps = np.column_stack([onsets, onsets + epoch])
    seen = (covered(merged(steps[labels == n]), episodes) for n, episodes in enumerate(spans, 1))
    return sum(int((seconds == 0).sum()) for seconds in seen)


def _stretches(
    path: Path, end: float, start: ClockTime | None, column: str | None, line_duration: float
) -> _Stretches:
    if file_format(path) == "wfdb-annotation":
        return _wfdb_stretches(path, end)
    read = read_annotations(path, column)
    if isinstance(read, LabelList):
        return _listed(path, read.labels, end, line_duration)
    onsets, words = read.onsets_from(start), [[label] for label in read.labels]
    # In minutes, a reference would spread over the first sixtieth of its recording.
    if len(words) > 1 and end / 240 < (onsets + read.durations).max() <= end / 60 + 1:
        raise InputError(
            f"{path}: its times look like minutes; give seconds, or if they are, add a row `none` "
            f"that lasts until {end:.0f} s"
        )
    if read.durations.any() or not words:
        return _Stretches(np.column_stack([onsets, onsets + read.durations]), words, False)
    return _marked(path, read, onsets, end)


def _listed(path: Path, labels: Sequence[str], end: float, line_duration: float) -> _Stretches:
    # A first line that never recurs is a heading, if the rest are codes or fill the recording.
    first, rest = "".join(labels[:1]), labels[1:]
    if len(first) > 1 and rest and first not in rest:
        is_heading = len(rest) == round(end / line_duration) or max(map(len, rest)) == 1
        labels = rest if is_heading else labels
    total = len(labels) * line_duration
    if abs(total - end) > max(_LIST_TOLERANCE * end, 2 * line_duration):
        raise InputError(
            f"{path}: its {len(labels):,} labels of {line_duration:g} s do not fit a recording of "
            f"{end:,.0f} s; set `label_duration`, or add a column `onset`"
        )
    edges = line_duration * np.arange(len(labels) + 1)
    return _Stretches(np.column_stack([edges[:-1], edges[1:]]), [[text] for text in labels], True)


def _marked(path: Path, read: Events, onsets: Floats, end: float) -> _Stretches:
    """Rows without durations lie on a grid, or each one changes the state."""
    order = np.argsort(onsets, kind="stable")
    times, words = onsets[order], [[read.labels[row]] for row in order]
    names = [canonical(word) for (word,) in words]
    if grid := _on_grid(times, words):
        # Marks of a single label may be the onsets of episodes, unless they fill the recording.
        seconds = np.diff(grid.spans)
        is_clear = len(set(names)) > 1 or seconds.sum() >= (1 - _LIST_TOLERANCE) * end
        if is_clear and seconds.max() <= _LONGEST_GRID:
            return grid
    alternates = len(names) > 1 and all(first != second for first, second in pairwise(names))
    if alternates or all(word.startswith("(") for (word,) in words):
        return _until_next(times, words, end)
    raise InputError(
        f"{path}: its events need a `duration` or an `end` in seconds, unless each row changes "
        "the label, or there is a row for every epoch"
    )


def _wfdb_stretches(path: Path, end: float) -> _Stretches:
    """Changes of rhythm, or else a mark for each minute or epoch with its notes or symbol."""
    marks = read_marks(path)
    is_rhythm: Booleans = np.array([note.startswith("(") for note in marks.notes], bool)
    if is_rhythm.any():
        words = [[note[1:]] for note in marks.notes if note.startswith("(")]
        return _until_next(marks.times[is_rhythm], words, end)
    words = [
        note.split() or [symbol] for note, symbol in zip(marks.notes, marks.symbols, strict=True)
    ]
    if (grid := _on_grid(marks.times, words)) and np.diff(grid.spans).max() >= _SHORTEST_GRID:
        return grid
    raise InputError(f"{path}: holds no changes of rhythm, and no label for each minute or epoch")


def _until_next(times: Floats, words: Sequence[Sequence[str]], end: float) -> _Stretches:
    return _Stretches(
        np.column_stack([times, np.append(times[1:], max(end, times[-1]))]), words, True
    )


def _on_grid(times: Floats, words: Sequence[Sequence[str]]) -> _Stretches | None:
    """If most marks are evenly spaced, each lasts that long, and any gaps are unscored."""
    gaps = np.diff(times)
    if len(gaps) < 2 or not (step := np.median(gaps)):
        return None
    if np.isclose(gaps, step, rtol=0.01).mean() < _LEAST_ON_GRID:
        return None
    ends = np.minimum(times + step, np.append(times[1:], np.inf))
    return _Stretches(np.column_stack([times, ends]), words, True)


def write_episodes(path: Path | str, steps: Annotations, missing: Booleans) -> None:
    """A WFDB annotation with a change of rhythm at each new label, and `(?` where missing."""
    labels, lengths = bouts(np.where(missing, -1, steps.labels))
    names = [*steps.names, "?"]
    onsets = steps.onsets[lengths.cumsum() - lengths]
    marks = [(t, "+", f"({names[label]}") for t, label in zip(onsets, labels, strict=True)]
    write_wfdb_annotations(path, marks)
