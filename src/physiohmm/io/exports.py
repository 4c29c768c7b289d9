"""Results in formats that other programs read."""

import csv
import datetime
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.clock import ClockTime

_FORMULA = re.compile(r"\s*[-=+@]")


def write_columns(path: Path | str, columns: Mapping[str, Any]) -> None:
    """UTF-8 TSV. Numbers keep 10 significant digits, flags are 1 or 0, and none is `n/a`."""
    values = (own.tolist() if isinstance(own, np.ndarray) else own for own in columns.values())
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(map(_cell, columns))
        table.writerows(zip(*(map(_cell, own) for own in values), strict=True))


def write_edf_hypnogram(
    path: Path | str,
    onsets: Floats,
    duration: float,
    labels: Sequence[str],
    start: ClockTime | None,
) -> None:
    """An EDF+ annotation for each epoch. Of the recording, only its time of day is written."""
    import edfio

    annotations = [
        edfio.EdfAnnotation(float(onset), float(duration), _annotation_text(label))
        for onset, label in zip(onsets, labels, strict=True)
    ]
    time = datetime.datetime.min + datetime.timedelta(
        seconds=start.seconds % 86_400 if start else 0
    )
    edfio.Edf([], starttime=time.time(), annotations=annotations).write(Path(path))


def _cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        text = re.sub(r"[\t\r\n]", " ", value)
        return f"'{text}" if _FORMULA.match(text) else text
    return "n/a" if value is None or math.isnan(value) else f"{float(value):.10g}"


def _annotation_text(label: str) -> str:
    """The standard EDF+ text, where a stage has one."""
    if re.fullmatch(r"W|N[1-3]|S[1-4]|REM|\?|n/a", label):
        return "Sleep stage " + {"REM": "R", "n/a": "?"}.get(label, label.removeprefix("S"))
    return re.sub(r"[\x00-\x1f]", " ", label)
