"""`physiohmm ecg`: one recording's files and summary."""

from pathlib import Path

import numpy as np

from physiohmm.api.ecg import analyze_ecg
from physiohmm.cli.output import check_free, writing
from physiohmm.holter.overview import DISCLAIMER, overview
from physiohmm.holter.report.page import REPORT_FILES, write_report
from physiohmm.holter.results import TABLES
from physiohmm.io.exports import write_table
from physiohmm.io.wfdb_annotations import write_wfdb_annotations


def analyse_file(path: Path, folder: Path, ecg: str | None, overnight: bool) -> list[str]:
    """Write the tables, the beats as WFDB annotations, and the report. Returns a summary."""
    name = path.stem.encode(errors="replace").decode()  # It may hold bytes that are not UTF-8.
    annotations = f"{name}.beats"
    check_free(folder, [*(f"{table}.tsv" for table in TABLES), annotations, *REPORT_FILES])
    analysis = analyze_ecg(path, ecg, overnight=overnight, name=name)
    beats = analysis.holter.beats
    symbols = np.full(len(beats.times), "Q") if beats.labels is None else beats.labels
    with writing(folder) as draft:
        for table in TABLES:
            write_table(draft / f"{table}.tsv", getattr(analysis, table))
        marks = zip(beats.times.tolist(), symbols.tolist(), [""] * len(symbols), strict=True)
        write_wfdb_annotations(draft / annotations, marks)
        write_report(analysis, draft)
    lines = [f"{title}: {text}" for title, text in overview(analysis).items()]
    return [*lines, *analysis.notes, f"{DISCLAIMER} The report is {folder / 'report.html'}"]
