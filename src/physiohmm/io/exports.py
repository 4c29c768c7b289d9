"""Results in formats that other programs read."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from physiohmm.arrays import Floats
from physiohmm.io.clock import ClockTime

_FORMULA = re.compile(r"\s*[-=+@]")


def write_table(path: Path | str, frame: pd.DataFrame) -> None:
    """UTF-8 TSV without the index. Numbers keep 10 significant digits, and none is `n/a`."""
    columns = [_cells(column) for _, column in frame.items()]
    table = pd.concat(columns, axis=1) if columns else frame
    table.to_csv(
        path,
        sep="\t",
        header=[str(_as_text(name)) for name in frame.columns],
        index=False,
        na_rep="n/a",
        float_format="%.10g",
        lineterminator="\n",
        compression=None,
    )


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


def _cells(column: "pd.Series[float]") -> "pd.Series[float]":
    return column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(_as_text)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"[\t\r\n]", " ", cell)
    return f"'{text}" if _FORMULA.match(text) else text


def _annotation_text(label: str) -> str:
    """The standard EDF+ text, where a stage has one."""
    if re.fullmatch(r"W|N[1-3]|S[1-4]|REM|\?|n/a", label):
        return "Sleep stage " + {"REM": "R", "n/a": "?"}.get(label, label.removeprefix("S"))
    return re.sub(r"[\x00-\x1f]", " ", label)
