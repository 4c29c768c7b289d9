"""Finding the column of RR intervals or beat times in the text that a heart rate monitor exports.

Polar, Kubios and their like differ in what surrounds the numbers, so no layout is known by name.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.tables import Table, column_name, number_in

_UNIT = r"(?:_*[(\[]?(?:in_)?(?:ms|msec|milliseconds|s|sec|seconds)[)\]]?)?"
_INTERVALS = re.compile(
    r"(?:(?:r_?r|nn|ibi|inter_?beat)(?:_?(?:i|intervals?|intervalle?|values?))?s?|intervals?)"
    + _UNIT
)
_BEATS = re.compile(r"(?:(?:beat|r_?peak|peak)s?(?:_times?)?|times?|onset|seconds|t)" + _UNIT)
_STAMPS = re.compile(r".*(time|date|elapsed|onset).*")
_MILLISECONDS = re.compile(r"(?i)(?<![a-z])(ms|msec|milliseconds)\b")
_SECONDS = re.compile(r"(?i)(?<![a-z])(s|sec|seconds)\b")
_OTHER_QUANTITY = re.compile(r"(?i)(?<![a-z])(e[ck]g|ppg|[muµ]v|bpm|hr|heart.?rate)(?![a-z])")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # But not a spreadsheet's error.
_SEPARATORS = "\t;|, "
_RR_MODE = "238"  # The `Interval` of a Polar .hrm file whose data are RR intervals.
CLOCK = re.compile(r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)\s*([ap]m)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Where a table keeps what.

    Attributes
    ----------
    table : Table
    values : int
        The column of RR intervals or beat times.
    holds_intervals : bool or None
        Which of the two it is, if the file says.
    per_second : int or None
        1 or 1000, if the file states the unit.
    stamps, offline : int or None
        The columns of each interval's time, and of a flag for lost contact.
    start : str
        Any text outside the table that gives the time of day.
    """

    table: Table
    values: int
    holds_intervals: bool | None = None
    per_second: int | None = None
    stamps: int | None = None
    offline: int | None = None
    start: str = ""


def find_layout(path: Path, lines: Sequence[str]) -> Layout:
    """By a heading that names the column, or else by the first line of numbers."""
    if any(line.startswith("[HRData]") for line in lines):
        return _polar_hrm(path, lines)
    # A commented line may be a heading, as NumPy writes them, but is never a row.
    rows = ["" if _COMMENT.match(line) else line for line in lines]
    headed = [
        layout
        for number, line in enumerate(lines, start=1)
        if not line.lstrip(' \t"')[:1].isdigit()
        and (layout := _under_heading(path, line.lstrip("# "), rows, number))
    ]
    # A report has other tables with a column of times, above that of the intervals.
    if with_intervals := [layout for layout in headed if layout.holds_intervals]:
        return with_intervals[-1]
    if not headed:
        return _without_heading(path, rows)
    if any(map(_OTHER_QUANTITY.search, headed[0].table.header)):
        raise _other_quantity(path, headed[0].table.first_line)
    return headed[0]


def _other_quantity(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: these look like samples of a signal or of the heart rate; "
        "give an ECG as EDF or WFDB, or beats as one column headed `rr` or `time`"
    )


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip("\r\n ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _under_heading(path: Path, line: str, lines: Sequence[str], number: int) -> Layout | None:
    """The table whose header is `line`, the file's line `number`, if it names a column of ours."""
    for separator in _SEPARATORS:
        header = _cells(line, separator)
        names = [column_name(cell) for cell in header]
        intervals = [i for i, name in enumerate(names) if _INTERVALS.fullmatch(name)]
        offline = names.index("offline") if "offline" in names else None
        if offline is not None and "duration" in names:  # Polar Flow.
            intervals.append(names.index("duration"))
        beats = [i for i, name in enumerate(names) if _BEATS.fullmatch(name)]
        if not (intervals or beats):
            continue
        column, first = (intervals or beats)[0], _next_row(lines, number)
        if not any(header[1:]):
            header, separator = header[:1], "\t"  # So that a comma marks decimals.
        below = _cells(lines[first], separator) if first < len(lines) else []
        # Any line of a title could hold such a word, but its cells would not match those below.
        if separator == " " and len(below) != len(header):
            continue
        unit = header[column]
        if column < len(below) and re.fullmatch(r"[(\[]?(ms|s)[)\]]?", below[column]):
            unit, first = below[column], first + 1
        if len(intervals) > 1:
            raise InputError(
                f"{path}, line {number}: {len(intervals)} columns hold RR intervals; keep one"
            )
        rows = lines[first:] if len(header) > 1 else _without_padding(lines[first:])
        if len(header) > 1 and not any(below[len(header) :]):  # Rows may end in a separator.
            header += below[len(header) :]
        table = Table(path, tuple(header), rows, first + 1, separator)
        per_second = 1000 if _MILLISECONDS.search(unit) else 1 if _SECONDS.search(unit) else None
        if not intervals:
            return Layout(table, column, False, per_second)
        stamps = [i for i, name in enumerate(names) if _STAMPS.fullmatch(name)]
        # Of a date and a time in two columns, the time is needed.
        stamps.sort(key=lambda i: names[i] == "date")
        return Layout(table, column, True, per_second, next(iter(stamps), None), offline)
    return None


def _next_row(lines: Sequence[str], start: int) -> int:
    """The index of the first line from `start` on that is not empty."""
    filled = (i for i in range(start, len(lines)) if lines[i].strip(_SEPARATORS + "\r\n"))
    return next(filled, len(lines))


def _without_padding(lines: Sequence[str]) -> list[str]:
    return [line.strip().rstrip(",;") for line in lines]


def _without_heading(path: Path, lines: Sequence[str]) -> Layout:
    """One number on each line, or a time and an interval."""
    rows = _without_padding(lines)
    for first, row in enumerate(rows):
        for separator in _SEPARATORS:
            cells = _cells(row, separator)
            if not cells or not all(number_in(c) is not None or CLOCK.search(c) for c in cells):
                continue
            if number_in(cells[-1]) is None:
                continue
            above = next(filter(None, reversed(rows[:first])), "")
            if _OTHER_QUANTITY.search(above) and "rr" not in above.casefold():
                raise _other_quantity(path, first + 1)
            if len(cells) > 2:
                raise InputError(
                    f"{path}, line {first + 1}: no column is named as RR intervals or beat times; "
                    "head it `rr` or `time`"
                )
            header = ("time", "RR interval") if len(cells) == 2 else ("value",)
            table = Table(path, header, rows[first:], first + 1, separator)
            return Layout(table, 1, True, stamps=0) if len(cells) == 2 else Layout(table, 0)
    raise InputError(f"{path}: not a recording, and holds no column of RR intervals or beat times")


def _polar_hrm(path: Path, lines: Sequence[str]) -> Layout:
    """Sections in brackets, of which `[HRData]` is the last."""
    first = next(i for i, line in enumerate(lines, start=1) if line.startswith("[HRData]"))
    settings = dict(line.strip().partition("=")[::2] for line in lines[:first])
    if settings.get("Interval") != _RR_MODE:
        raise InputError(
            f"{path}: holds heart rates at fixed times, not RR intervals; record in the R-R mode"
        )
    rows = ["".join(line.split()[:1]) for line in lines[first:]]
    table = Table(path, ("RR interval",), rows, first + 1, "\t")
    return Layout(table, 0, True, 1000, start=settings.get("StartTime", ""))
