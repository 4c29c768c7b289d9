"""Annotation files as events. A new format is one more function here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.edf import EdfFile
from physiohmm.io.events import Events
from physiohmm.io.files import file_format
from physiohmm.io.limits import check_seconds
from physiohmm.io.physionet import read_marks
from physiohmm.io.predictions import ORIGINAL
from physiohmm.io.scoring_exports import remlogic_events, remlogic_table, xml_events
from physiohmm.io.tables import Table, column_name, find_table, read_lines, single_column, unescaped

ONSET = re.compile(r"(onset|start|start_?time|time)(_s|_sec|_seconds)?")
DURATION = re.compile(r"(duration|dur|length)(_s|_sec|_seconds)?")
END = re.compile(r"(end|stop)(_?time)?(_s|_sec|_seconds)?")
# In order of preference.
LABELS = [
    re.compile(r"(sleep_?)?stages?|labels?|hypno(gram)?"),
    re.compile(r"(sleep_?)?stage_.+|.+_stage"),
    re.compile(r"trial_type|description|annotations?|event|state|score"),
    re.compile(r"value"),
    re.compile(r"rhythm|type"),
]


class SeveralScoringsError(InputError):
    """A valid table has several label columns, and the user must choose one."""


@dataclass(frozen=True)
class LabelList:
    """Labels without times, one for each epoch from the recording's start."""

    labels: tuple[str, ...]


def read_annotations(
    path: Path, column: str | None = None, *, unlabelled: bool = False
) -> Events | LabelList:
    """The events of any supported format, or a list. `column` names a table's labels.

    If `unlabelled`, a table of events may lack them, and its labels are then empty.
    """
    events: Events | LabelList
    match file_format(path):
        case "edf":
            events = EdfFile(path).events()
        case "wfdb-annotation":
            events = _wfdb_notes(path)
        case "fif" | "brainvision" | "eeglab":
            from physiohmm.io.mne_formats import MneFile  # Slow to import.

            events = MneFile(path).events()
        case _:
            events = _text_annotations(path, column, unlabelled)
    if isinstance(events, Events):
        check_seconds(path, np.abs([events.onsets, events.durations]).max(initial=0))
    return events


def _text_annotations(path: Path, column: str | None, unlabelled: bool) -> Events | LabelList:
    lines = read_lines(path)
    if next(filter(str.strip, lines), "").lstrip().startswith("<"):
        return xml_events(path, "".join(lines))
    if table := remlogic_table(path, lines):
        return remlogic_events(table)
    table = find_table(path, lines, lambda names: _is_header(names, column))
    if table is None:
        return _label_list(single_column(path, lines, "label", LABELS[0]))
    if not matching(table.names, ONSET):
        return _numbered_list(table, label_column(table, column))
    bare = unlabelled and not any(matching(table.names, pattern) for pattern in LABELS)
    events = _table_events(table, None if bare else label_column(table, column))
    if column is None and not bare and "reference" in table.names:
        originals = table.texts(ORIGINAL) if ORIGINAL in table.names else None
        return replace(events, references=table.texts("reference"), originals=originals)
    return events


def _wfdb_notes(path: Path) -> Events:
    """The first word of each note. As in PhysioNet's slpdb, 1 to 4 beside W are stages."""
    marks = read_marks(path)
    noted = [i for i, note in enumerate(marks.notes) if note.strip()]
    words = [marks.notes[i].split()[0] for i in noted]
    if {"W", "R"} & set(words) and set(filter(str.isdigit, words)) <= set("1234"):
        words = [f"S{word}" if word.isdigit() else word for word in words]
    return Events(marks.times[noted], np.zeros(len(noted)), tuple(words))


def matching(names: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    """The places of the column names that fit the pattern."""
    return [i for i, name in enumerate(names) if pattern.fullmatch(name)]


def _is_header(names: Sequence[str], column: str | None) -> bool:
    labelled = any(matching(names, pattern) for pattern in LABELS)
    labelled |= column is not None and column_name(column) in names
    if matching(names, ONSET):
        return labelled or bool(matching(names, DURATION) or matching(names, END))
    return labelled and "epoch" in names


def label_column(table: Table, column: str | None) -> int:
    """The place of the named column, or else of the only one that may hold the labels."""
    if column is not None:
        columns = matching(table.names, re.compile(re.escape(column_name(column))))
    else:
        columns = next(filter(None, (matching(table.names, pattern) for pattern in LABELS)), [])
    if len(columns) > 1:
        choices = " and ".join(repr(table.header[i]) for i in columns)
        raise SeveralScoringsError(
            f"{table.path}: {choices} may each hold the labels; set `label_column`"
        )
    if not columns:
        raise InputError(f"{table.path}: has no column `{column or 'label'}` for the labels")
    return columns[0]


def _table_events(table: Table, label: int | None) -> Events:
    names = table.names
    onset = names.index("onset") if "onset" in names else matching(names, ONSET)[0]
    duration, end = matching(names, DURATION), matching(names, END)
    times = table.numbers([onset, *(duration or end)[:1]])
    rows = [(n, "" if label is None else unescaped(cells[label])) for n, cells in table.rows()]
    onsets = times[:, 0]
    faulty = ~np.isfinite(onsets) | np.isinf(times[:, -1])
    if faulty.any():
        raise table.fault(rows[faulty.argmax()][0], "the onset or duration is not a finite number")
    check_seconds(table.path, np.nanmax(np.abs(times), initial=0))
    # With neither a duration nor an end, the last column is the onset itself, which gives 0.
    durations = np.nan_to_num(times[:, -1] if duration else times[:, -1] - onsets)
    if (durations < 0).any():
        raise table.fault(rows[durations.argmin()][0], "the duration is negative")
    return Events(onsets, durations, tuple(text for _, text in rows))


def _numbered_list(table: Table, label: int) -> LabelList:
    numbers = table.numbers([table.names.index("epoch")])[:, 0]
    if not any(np.array_equal(numbers, np.arange(len(numbers)) + first) for first in (0, 1)):
        raise InputError(
            f"{table.path}: epochs are not numbered in a row from 0 or 1; "
            "give `onset` and `duration` in seconds"
        )
    return LabelList(table.texts(label))


def _label_list(table: Table) -> LabelList:
    labels: list[str] = []
    previous = table.first_line - 1
    for number, text in enumerate(table.lines, start=table.first_line):
        if re.search(r"[\t,;]", text.strip()):
            raise table.fault(
                number, "several columns, but no header with `onset`, `duration` and `label`"
            )
    for line, cells in table.rows():
        if line > previous + 1:
            raise table.fault(previous + 1, "is this an epoch? Write ? if so, or delete the line")
        if not re.search(r"[^\W_]|\?", cells[0]):
            raise table.fault(
                line, f"is {cells[0][:20]!r} an epoch? Write ? if so, or delete the line"
            )
        labels.append(unescaped(cells[0]))
        previous = line
    return LabelList(tuple(labels))


def read_events(path: Path) -> Events:
    """Annotations that must have times."""
    events = read_annotations(path)
    if isinstance(events, LabelList):
        raise InputError(f"{path}: needs the columns `onset` and `label`")
    return events
