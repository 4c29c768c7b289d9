"""A person's table of corrections, whose rows are placed by seconds, epoch numbers or the clock."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError, naming
from physiohmm.io.annotations import (
    DURATION,
    END,
    LABELS,
    ONSET,
    SeveralScoringsError,
    label_column,
    matching,
)
from physiohmm.io.events import Events
from physiohmm.io.files import file_format
from physiohmm.io.predictions import ORIGINAL, NoCorrectionsError, choose_scoring, is_blank
from physiohmm.io.scoring_exports import clock_seconds, remlogic_table
from physiohmm.io.stages import StageSet
from physiohmm.io.tables import Table, find_table, read_lines, unescaped
from physiohmm.signals.clock import DAY, ClockTime, time_of_day
from physiohmm.wording import listed

if TYPE_CHECKING:
    import pandas as pd

_EPOCH = re.compile(r"(first_|start_)?epoch(_?(number|no\.?|nr\.?|#))?")
_LAST_EPOCH = re.compile(r"(last|end)_epoch")
_CLOCK = re.compile(r"clock(_?time)?")
_REFERENCE = re.compile(r"reference|correct(ion|ed)(_stage|_label)?")
_COLUMNS = "needs a column `stage`, and one of `onset`, `epoch` and `clock`"


@dataclass(frozen=True)
class Night:
    """What corrections are laid on. `onsets` is (epochs,), and `epoch` their length in seconds."""

    name: str
    stages: StageSet
    onsets: Floats
    epoch: float
    start: ClockTime | None

    @property
    def end(self) -> float:
        return float(self.onsets[-1] + self.epoch)


def file_table(path: Path) -> Table | None:
    """The table of corrections in a file, or None if the file has another format."""
    if file_format(path) not in ("text", "xlsx"):
        return None
    lines = read_lines(path)
    return None if remlogic_table(path, lines) else find_table(path, lines, _is_header)


def frame_table(frame: pd.DataFrame) -> Table:
    """A DataFrame as text, so that one set of rules reads both."""
    text, name = frame.to_csv(sep="\t", index=frame.index.name is not None), Path("corrections")
    if table := find_table(name, text.splitlines(keepends=True), _is_header):
        return table
    raise InputError(f"{name}: {_COLUMNS}")


def recordings_named(table: Table) -> list[str]:
    """The distinct entries of the column `recording`, if there is one."""
    if "recording" not in table.names:
        return []
    column = table.names.index("recording")
    for line, cells in table.rows():
        if not cells[column]:
            raise table.fault(line, "its `recording` is empty")
    return list(dict.fromkeys(table.texts(column)))


def table_corrections(table: Table, night: Night) -> tuple[Events, list[str]]:
    """The person's stages for this night, and notes on what was left out."""
    notes = []
    if others := [name for name in recordings_named(table) if name != night.name]:
        table = _rows_of(table, night.name, others)
        notes.append(f"its rows for {listed(others)} belong to other nights")
    events = table_events(table, night)
    with naming(table.path):
        # Without the originals, a `label` that was edited looks like the model's.
        if events.references and not events.originals and all(map(is_blank, events.references)):
            raise NoCorrectionsError
        events, chosen = choose_scoring(events, partial=True)
        if all(map(is_blank, events.labels)):
            raise NoCorrectionsError("holds no corrections, as no row has a stage")
    _check_rows(table, events, night)
    return events, notes + chosen


def table_events(table: Table, night: Night) -> Events:
    """Every row as it stands. One with no end lasts for the epoch in which it starts."""
    names = table.names
    references = [table.texts(column) for column in matching(names, _REFERENCE)]
    if len(references) > 1:
        raise InputError(f"{table.path}: has several columns of corrections; keep one")
    if "expected_errors" in names and not references:
        raise InputError(
            f"{table.path}: is the list to review, whose labels are the model's; write your stages "
            "in a new column `reference`, or in that column of hypnogram.tsv"
        )
    starts, ends = _times(table, night)
    _refuse(table, ~np.isfinite(starts) | np.isinf(ends), "says no time")
    _refuse(table, ends < starts, "ends before it starts")
    is_point = ~(ends > starts)
    # Half a second of slack, since clock times are rounded.
    within = (starts + min(0.5, night.epoch / 4) - night.onsets[0]) // night.epoch
    starts = np.where(is_point, night.onsets[0] + within * night.epoch, starts)
    durations = np.where(is_point, night.epoch, ends - starts)
    has_labels = any(matching(names, pattern) for pattern in LABELS)
    try:
        labels = table.texts(label_column(table, None)) if has_labels else references[0]
    except SeveralScoringsError:
        raise InputError(
            f"{table.path}: has several columns of stages; put yours in `reference`"
        ) from None
    events = Events(starts, durations, labels, references=next(iter(references), None))
    if ORIGINAL in names and has_labels:
        originals = table.texts(ORIGINAL)
        _check_same_night(table, starts, night)
        blanks = ("",) * len(labels)
        events = replace(events, references=events.references or blanks, originals=originals)
    return events


def _is_header(names: Sequence[str]) -> bool:
    kinds = (*LABELS, _REFERENCE), (ONSET, _EPOCH, _CLOCK)
    return all(any(matching(names, pattern) for pattern in patterns) for patterns in kinds)


def _rows_of(table: Table, name: str, others: list[str]) -> Table:
    """The other nights' lines are emptied, so that each line keeps its number."""
    lines, column = list(table.lines), table.names.index("recording")
    rows = [(line, unescaped(cells[column])) for line, cells in table.rows()]
    if name not in dict(rows).values():
        raise NoCorrectionsError(f"{table.path}: has rows for {listed(others)}, but not {name!r}")
    stops = [line for line, _ in rows[1:]] + [table.first_line + len(lines)]
    for (line, recording), stop in zip(rows, stops, strict=True):
        if recording != name:
            lines[line - table.first_line : stop - table.first_line] = ["\n"] * (stop - line)
    return replace(table, lines=lines)


def _times(table: Table, night: Night) -> tuple[Floats, Floats]:
    """(rows,) starts and ends in seconds, NaN where a row gives none."""
    names = table.names
    onset = [names.index("onset")] if "onset" in names else matching(names, ONSET)
    if onset:
        starts = _seconds(table, onset[0], night)
    elif first := matching(names, _EPOCH):
        starts = (_epoch_numbers(table, first[0]) - 1) * night.epoch
    else:
        starts = _clock_times(table, matching(names, _CLOCK)[0], night)
    if duration := matching(names, DURATION):
        return starts, starts + table.numbers(duration[:1])[:, 0]
    if last := matching(names, _LAST_EPOCH):
        ends = _epoch_numbers(table, last[0]) * night.epoch
        _refuse(table, ends <= starts, "ends before it starts")
        return starts, ends
    if end := matching(names, END):
        if not onset and matching(names, _EPOCH):
            raise InputError(f"{table.path}: beside `epoch`, give the end as `last_epoch`")
        return starts, _seconds(table, end[0], night)
    return starts, np.full(len(starts), np.nan)


def _seconds(table: Table, column: int, night: Night) -> Floats:
    # An `onset` is never the time of day, so 1:30:00 there is refused.
    if table.names[column] != "onset" and any(":" in text for text in table.texts(column)):
        return _clock_times(table, column, night)
    return table.numbers([column])[:, 0]


def _epoch_numbers(table: Table, column: int) -> Floats:
    numbers = table.numbers([column])[:, 0]
    is_wrong = (numbers < 1) | (numbers > np.floor(numbers))
    _refuse(table, is_wrong, "epochs are whole numbers that count from 1, as in review.tsv")
    return numbers


def _clock_times(table: Table, column: int, night: Night) -> Floats:
    if np.isnan(start := time_of_day(night.start)):
        raise InputError(
            f"{table.path}: has clock times, but the recording has no start time; "
            "give `epoch`, or `onset` in seconds"
        )
    clocks = [
        np.nan if is_blank(cells[column]) else clock_seconds(table, line, cells[column])
        for line, cells in table.rows()
    ]
    seconds = (np.array(clocks) - start + 1) % DAY - 1  # A rounded time may precede the start.
    _refuse(table, seconds + DAY < night.end, "the recording has this time on two days")
    return np.asarray(seconds)


def _check_same_night(table: Table, starts: Floats, night: Night) -> None:
    """Our own table has no row past its night's end, and follows that night's clock."""
    differs = starts >= night.end
    with suppress(InputError):  # A spreadsheet may have rewritten the times.
        for column in matching(table.names, _CLOCK):
            differs |= np.abs(_clock_times(table, column, night) - starts) > 60
    _refuse(table, differs, f"does not fit {night.name}; is this another night's hypnogram?")


def _check_rows(table: Table, events: Events, night: Night) -> None:
    """Each row must hold a stage within the night, since a slip would else pass unnoticed."""
    is_filled = np.array([not is_blank(label) for label in events.labels])
    ends = events.onsets + events.durations
    outside = is_filled & ((events.onsets >= night.end) | (ends <= night.onsets[0]))
    # A scoring that runs through the last epoch may go on, as Sleep-EDF's do.
    if not (is_filled & (events.onsets < night.end) & (ends >= night.end)).any():
        length = f"{round(night.end / night.epoch):,} epochs ({night.end:.10g} s)"
        _refuse(table, outside, f"lies outside the recording's {length}")
    may_hold_events = not any(matching(table.names, kind) for kind in (*LABELS[:2], _REFERENCE))
    for label in dict.fromkeys(events.labels):
        with suppress(InputError):
            if night.stages.index(label) is not None or (may_hold_events and not label.isdigit()):
                continue
        cause = f"{label[:20]!r} is none of the stages {' '.join(night.stages.names)}"
        _refuse(table, is_filled & (np.array(events.labels) == label), cause)


def _refuse(table: Table, rows: Booleans, cause: str) -> None:
    """Raise for the first of the marked `rows`."""
    if rows.any():
        raise table.fault([line for line, _ in table.rows()][rows.argmax()], cause)
