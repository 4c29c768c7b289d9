"""What scoring programs export: NSRR and Profusion XML, and RemLogic text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.codings import CODINGS
from physiohmm.io.events import Events
from physiohmm.io.tables import Table, find_table
from physiohmm.signals.clock import DAY, ClockTime

_PROFUSION_STAGES = {str(code): stage for code, stage in CODINGS["rk"].items()}
_TIME_COLUMN = re.compile(r"time_?\[hh.mm.ss.*\]")
_CLOCK = re.compile(
    r"(?:\d+[-/.]\d+[-/.]\d+[ T])?([01]?\d|2[0-3])[:.]([0-5]\d)[:.]([0-5]\d(?:[.,]\d+)?) ?([AP]M)?",
    re.ASCII | re.IGNORECASE,
)
_HOUR = 3600


def xml_events(path: Path, text: str) -> Events:
    """Read NSRR or Profusion XML. Onsets are seconds from the start of the matching EDF file."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}, line {error.position[0]}: damaged XML") from None
    if root.tag not in ("PSGAnnotation", "CMPStudyConfig"):
        raise InputError(f"{path}: this XML is neither NSRR's nor Profusion's; export EDF+ or CSV")
    rows = _profusion_stages(path, root)
    for event in root.iterfind("ScoredEvents/ScoredEvent"):
        # NSRR writes `Stage 2 sleep|2`, a name and then the original code.
        label = (event.findtext("EventConcept") or event.findtext("Name", "")).split("|")[0].strip()
        if label != "Recording Start Time":
            rows.append((_seconds(path, event, "Start"), _seconds(path, event, "Duration"), label))
    onsets, durations = (np.array([row[i] for row in rows], dtype=float) for i in (0, 1))
    if (durations < 0).any():
        raise InputError(f"{path}: an event has a negative duration")
    return Events(onsets, durations, tuple(label for _, _, label in rows))


def _profusion_stages(path: Path, root: ElementTree.Element) -> list[tuple[float, float, str]]:
    codes = [(stage.text or "").strip() for stage in root.iterfind("SleepStages/SleepStage")]
    if not codes:
        return []
    if unknown := set(codes) - _PROFUSION_STAGES.keys():
        raise InputError(f"{path}: {min(unknown)[:10]!r} is none of Profusion's stage codes")
    epoch = _seconds(path, root, "EpochLength")
    return [(i * epoch, epoch, _PROFUSION_STAGES[code]) for i, code in enumerate(codes)]


def _seconds(path: Path, element: ElementTree.Element, tag: str) -> float:
    try:
        seconds = float(element.findtext(tag, ""))
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"{path}: a <{tag}> is absent, or not a number of seconds")
    return seconds


def remlogic_table(path: Path, lines: Sequence[str]) -> Table | None:
    """Find a RemLogic export's event table. The preamble names the patient, and is skipped."""
    return find_table(
        path, lines, lambda names: "event" in names and any(map(_TIME_COLUMN.fullmatch, names))
    )


def remlogic_events(table: Table) -> Events:
    """Read a RemLogic table. It holds times of day, so onsets count from the first row."""
    names, rows = table.names, list(table.rows(pad=False))
    if "duration" not in names or not rows:
        raise InputError(f"{table.path}: a RemLogic export needs events and their Duration[s]")
    column = next(i for i, name in enumerate(names) if _TIME_COLUMN.fullmatch(name))
    times = np.array([clock_seconds(table, line, cells[column]) for line, cells in rows])
    onsets = np.unwrap(times, period=DAY) - times[0]
    durations = np.nan_to_num(table.numbers([names.index("duration")])[:, 0], posinf=-1)
    if (durations < 0).any():
        raise table.fault(rows[durations.argmin()][0], "the duration is negative or infinite")
    label = names.index("event")
    labels = tuple(cells[label] for _, cells in rows)
    staged = np.flatnonzero([text.upper().startswith("SLEEP-") for text in labels])
    jumps = np.abs(np.abs(np.diff(onsets[staged]) - durations[staged][:-1]) - _HOUR) < 1
    if jumps.any():
        raise table.fault(
            rows[staged[jumps.argmax() + 1]][0],
            "the clock jumps by an hour, as for daylight saving; give onsets in seconds",
        )
    return Events(onsets, durations, labels, ClockTime(float(times[0])), needs_clock=True)


def clock_seconds(table: Table, line: int, cell: str) -> float:
    """Seconds since midnight, from a cell such as 23:10:30 or 11:10:30 PM."""
    clock = _CLOCK.fullmatch(cell)
    if clock is None:
        raise table.fault(line, "the time is not hh:mm:ss")
    hours = int(clock[1])
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4].upper() == "PM")
    return _HOUR * hours + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
