"""Reading beat (R-peak) times."""

import re
from pathlib import Path

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.files import file_format
from physiohmm.io.limits import check_seconds
from physiohmm.io.physionet import read_marks
from physiohmm.io.tables import Table, read_lines, single_column

BEAT_SYMBOLS = frozenset("NLRBAaJSVrFejnE/fQ?")
_HEADINGS = re.compile(r"(beat|r_?peak|peak)s?(_times?)?|(times?|onset)(_s|_sec)?|seconds|t")
_PLAUSIBLE_INTERVAL = (0.05, 5.0)  # Seconds: from a mouse's heart to heart block.


def read_beats(path: Path | str) -> Floats:
    """(beats,) rising seconds, from a WFDB annotation or from text with one time per line."""
    path = Path(path)
    if file_format(path) == "wfdb-annotation":
        marks = read_marks(path)
        return _distinct(path, marks.times[np.isin(marks.symbols, list(BEAT_SYMBOLS))])
    table = single_column(path, read_lines(path), "time", _HEADINGS)
    return checked_times(table, table.numbers([0])[:, 0])


def _distinct(path: Path, times: Floats) -> Floats:
    times = np.unique(times)
    if len(times) == 0:
        raise InputError(f"{path}: holds no beats")
    if times[0] < 0:
        raise InputError(f"{path}: a beat lies before the recording's start")
    return times


def checked_times(table: Table, times: Floats) -> Floats:
    """(beats,) the distinct `times` (rows,) of a table, which must be rising seconds."""
    path = table.path
    faulty = ~np.isfinite(times)
    faulty[1:] |= times[1:] < times[:-1]
    check_rows(table, faulty, "beat times must be numbers that rise, and not RR intervals")
    check_seconds(path, np.abs(times).max(initial=0))
    intervals = np.diff(np.unique(times))
    shortest, longest = _PLAUSIBLE_INTERVAL
    if len(intervals) and not shortest <= np.median(intervals) <= longest:
        raise InputError(
            f"{path}: beats lie {np.median(intervals):.4g} apart; "
            "give seconds, not samples or milliseconds"
        )
    return _distinct(path, times)


def check_rows(table: Table, faulty: Booleans, cause: str) -> None:
    """Raise InputError with the line of the first row that is `faulty` (rows,)."""
    if faulty.any():
        raise table.fault([line for line, _ in table.rows()][faulty.argmax()], cause)
