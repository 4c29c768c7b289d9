"""Writing WFDB annotation files."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from physiohmm.io import physionet

WfdbMark = tuple[float, str, str]
"""A time in seconds, a symbol and a note."""

_WRITTEN_RATE = 1000  # Hz


def write_wfdb_annotations(path: Path | str, marks: Iterable[WfdbMark]) -> None:
    """The file states its own resolution of 1 ms, so it needs no header. Notes become ASCII."""
    # wfdb refuses to write no marks at all.
    times, letters, notes = zip(*list(marks) or [(0.0, '"', "no marks")], strict=True)
    samples = np.maximum.accumulate(np.rint(np.array(times) * _WRITTEN_RATE).astype(int).clip(0))
    # wfdb takes only plain file names, and warns about its own use of pandas.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        physionet.import_wfdb().wrann(
            "marks",
            "ann",
            samples,
            list(letters),
            aux_note=[re.sub(r"[^ -~]", "?", note)[:200] for note in notes],
            fs=_WRITTEN_RATE,
            write_dir=folder,
        )
        Path(path).write_bytes((Path(folder) / "marks.ann").read_bytes())
