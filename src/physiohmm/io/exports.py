"""Results in formats that other programs read."""

import csv
import datetime
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Array, Floats
from physiohmm.io.files import library_faults, opened
from physiohmm.signals.clock import DAY, ClockTime

if TYPE_CHECKING:
    import pandas as pd

REVIEW_WORD = "Review"
"""Begins the text of each annotation that marks a stretch to review."""

_CONTROL = re.compile(r"[\x00-\x1f]")
_FORMULA = re.compile(r"\s*[-=+@]")
_NUMBER = "{:.10g}"
_TEXT_COLUMNS = {"recording", "subject", "model", "label", "alternative", "group"}
_TEXT_COLUMNS |= {"baseline", "state", "top_subject"}


def write_table(path: Path | str, table: pd.DataFrame | Mapping[str, Array]) -> None:
    """UTF-8 TSV. Numbers keep 10 significant digits, flags are 1 or 0, and none is `n/a`."""
    columns = (_cells(np.asarray(column)) for _, column in table.items())
    _write_cells(path, list(table), zip(*columns, strict=True))


def write_rows(path: Path | str, titles: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Like `write_table`, for a few rows."""
    _write_cells(path, titles, (map(_cell, row) for row in rows))


def _write_cells(path: Path | str, titles: Iterable[object], rows: Iterable[Iterable[str]]) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, titles))
        writer.writerows(rows)


def read_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote. Names such as `001` and `NA` stay text."""
    import pandas as pd

    with library_faults(path, "TSV"), opened(path) as file:
        table = pd.read_csv(file, sep="\t", dtype=str, keep_default_na=False, na_values=["n/a"])
    columns = {}
    for title, column in table.items():
        numbers = pd.to_numeric(column, errors="coerce")
        is_label = title == "reference" and "label" in table
        is_text = str(title).casefold() in _TEXT_COLUMNS or numbers.count() < column.count()
        if is_label or is_text:
            columns[title] = column.str.replace(f"^'(?={_FORMULA.pattern})", "", regex=True)
        else:
            columns[title] = numbers
    return pd.DataFrame(columns)


def write_edf_hypnogram(
    path: Path | str,
    onsets: Floats,
    duration: float,
    labels: Sequence[str],
    start: ClockTime | None,
    stamp: str = "X",
) -> None:
    """An EDF+ annotation for each epoch, with the standard text of its stage."""
    texts = {label: _stage_text(label) for label in set(labels)}
    rows = [(onset, duration, texts[label]) for onset, label in zip(onsets, labels, strict=True)]
    write_edf_annotations(path, rows, start, stamp)


def write_edf_annotations(
    path: Path | str,
    rows: Sequence[tuple[float, float, str]],
    start: ClockTime | None,
    stamp: str = "X",
) -> None:
    """Onsets, durations and texts as EDF+. Of the recording, only its time of day is written.

    The `stamp` stands in the header in the place of the equipment.
    """
    import edfio

    annotations = [
        edfio.EdfAnnotation(float(onset), float(duration), _CONTROL.sub(" ", text))
        for onset, duration, text in rows
    ]
    time = datetime.datetime.min + datetime.timedelta(seconds=start.seconds % DAY if start else 0)
    header = edfio.Recording(equipment_code=stamp)
    edfio.Edf([], recording=header, starttime=time.time(), annotations=annotations).write(
        Path(path)
    )


def labels_stamp(labels: Sequence[str]) -> str:
    """Says that we wrote a hypnogram, and which, so that later edits to it can be told."""
    return "physiohmm_" + sha256("\n".join(labels).encode()).hexdigest()[:12]


def _cells(column: Array) -> list[str]:
    """Each distinct value is formatted once, since labels and flags repeat."""
    if column.dtype.kind != "f":
        return list(map(cache(_cell), column.tolist()))
    values, places = np.unique(column + 0.0, return_inverse=True)  # Adding 0 turns -0 into 0.
    texts = np.array(list(map(_NUMBER.format, values.tolist())), object)
    texts[np.isnan(values)] = "n/a"
    return list(texts[places].tolist())


def _cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        text = re.sub(r"[\t\r\n]", " ", value)
        return f"'{text}" if _FORMULA.match(text) else text
    try:
        return "n/a" if math.isnan(value) else _NUMBER.format(float(value))
    except TypeError:  # None, or pandas' NA
        return "n/a"


def _stage_text(label: str) -> str:
    """The standard EDF+ text, where a stage has one."""
    if re.fullmatch(r"W|N[1-3]|S[1-4]|REM|\?|n/a", label):
        return "Sleep stage " + {"REM": "R", "n/a": "?"}.get(label, label.removeprefix("S"))
    return label
