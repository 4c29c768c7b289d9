"""`physiohmm stage` on many nights: a folder for each, and one table for all."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd

from physiohmm.api.staging import StagedNight, as_stager
from physiohmm.cli.output import check_free, writing
from physiohmm.cli.stage import FILES, OR_CORRECT, UNITS, Options, corrected_epochs, write_night
from physiohmm.datasets.naming import recording_names
from physiohmm.datasets.survey import is_annotation_file, recordings_in
from physiohmm.errors import InputError
from physiohmm.io.correction_tables import file_table, recordings_named
from physiohmm.io.corrections import HYPNOGRAM_TABLE
from physiohmm.io.exports import write_table
from physiohmm.io.ledger import KEPT
from physiohmm.io.predictions import NoCorrectionsError
from physiohmm.pipeline.startup import tune_memory
from physiohmm.tasks.sleep.scoring.tables import nights_table
from physiohmm.wording import counted, listed

SUMMARY = "summary.tsv"

Row = dict[str, Any]


@dataclass(frozen=True)
class _Job:
    name: str
    path: Path
    folder: Path
    options: Options
    corrections: Path | None

    def row(self, error: str | None = None) -> Row:
        return {"recording": self.name, "file": _printable(str(self.path)), "error": error}


def stage_many(
    sources: Sequence[Path],
    folder: Path,
    options: Options,
    corrections: Path | None,
    cores: int | None,
) -> int:
    """Stage files and folders of files, going on past a bad one. Returns the exit code."""
    if cores is not None and cores < 1:
        raise InputError("--cores must be 1 or more")
    nights = _named(_recordings(sources))
    own_files = [f"{name}/{file}" for name in nights for file in FILES]
    check_free(folder, () if corrections else [SUMMARY, *own_files], OR_CORRECT)
    as_stager(options.model, options.with_stager)  # A bad model is one fault, not every night's.
    given = _corrections_by_night(corrections.expanduser(), list(nights)) if corrections else {}
    jobs = [
        _Job(name, path, folder / name, options, given.get(name)) for name, path in nights.items()
    ]
    rows = []
    for row in _run(jobs, min(cores or _usable_cores(), len(jobs))):
        rows.append(row)
        _print_row(row, f"[{len(rows)}/{len(jobs)}]")
    table = pd.DataFrame(rows)
    last = ["notes", "error"]
    table = table.reindex(columns=[*table.columns.difference(last, sort=False), *last])
    failed = [row["recording"] for row in rows if row["error"]]
    if len(failed) == len(rows):  # As with a mistyped channel. A table would be in the retry's way.
        raise InputError("no night could be staged")
    with writing(folder) as draft:
        write_table(draft / SUMMARY, table)
    print(f"Staged {len(rows) - len(failed):,} of {counted(len(rows), 'night')}.")
    print(f"{UNITS} The table for all is {folder / SUMMARY}")
    if failed:
        raise InputError(f"{listed(failed)} could not be staged")
    if corrections and not table["corrected"].any():
        raise InputError(f"{corrections}: holds no corrections for any of these nights")
    return 0


def _recordings(sources: Sequence[Path]) -> list[Path]:
    """Each recording once, however often it was named."""
    files = []
    for source in sources:
        if source.is_dir():
            found = recordings_in(source)
            if not found:
                raise InputError(f"{source}: holds no recording")
            files += found
        elif is_annotation_file(source):  # As *.edf gives them.
            print(f"{source}: left out, as it holds annotations and no signal")
        else:
            files.append(source)
    if not files:
        raise InputError("none of these files is a recording")
    return sorted({os.path.realpath(file): file for file in reversed(files)}.values())


def _named(files: list[Path]) -> dict[str, Path]:
    """By their stems, unless two are alike or one cannot name a folder."""
    names = [file.stem for file in files]
    reserved = {"", ".", "..", KEPT, SUMMARY}
    usable = {name.casefold() for name in names if name.isprintable()} - reserved
    if len(usable) < len(files):
        names = recording_names([Path(_printable(os.path.abspath(file))) for file in files])  # noqa: PTH100
        names = [f"{name}.1" if name.casefold() in reserved else name for name in names]
    return dict(zip(names, files, strict=True))


def _corrections_by_night(source: Path, names: list[str]) -> dict[str, Path]:
    """From the folder of an earlier run, or from one table that names each row's night."""
    if source.is_dir():
        staged = [file.parent.name for file in sorted(source.glob(f"*/{HYPNOGRAM_TABLE}"))]
        given = {name: source / name for name in staged if name != KEPT}
    elif (table := file_table(source)) and (named := recordings_named(table)):
        given = dict.fromkeys(named, source)
    elif len(names) == 1:
        return {names[0]: source}
    else:
        raise InputError(
            f"{source}: does not say which night it corrects; give a table with a column "
            "`recording`, or the folder of an earlier run"
        )
    if not given:
        raise InputError(f"{source}: holds no folder of a staged night")
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{source}: has {listed(unknown)}, but the nights are {listed(names)}")
    return given


def _usable_cores() -> int:
    """On a cluster, those that the job was given."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _run(jobs: list[_Job], workers: int) -> Iterator[Row]:
    """Each night's row, in order."""
    if workers == 1:
        yield from map(_row, jobs)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), tune_memory)
    try:
        for job, future in [(job, pool.submit(_row, job)) for job in jobs]:
            try:
                yield future.result()
            except BrokenExecutor:
                yield job.row("a worker was killed, perhaps for want of memory; try --cores 1")
    finally:
        pool.shutdown(cancel_futures=True)


def _row(job: _Job) -> Row:
    """Stage one night and write its folder. Whatever goes wrong is that night's alone."""
    try:
        try:
            night = job.options.stage(job.path, job.corrections, job.name)
        except NoCorrectionsError:  # Few of the nights need be corrected.
            night = job.options.stage(job.path, None, job.name)
        notes = write_night(night, job.path, job.folder)
        return job.row() | _measures(night) | {"notes": "; ".join(notes) or None}
    except (InputError, OSError) as error:
        return job.row(_printable(str(error)))
    except Exception as error:  # Its message could quote the file's header.
        return job.row(f"{type(error).__name__}; stage this file alone to see more")


def _measures(night: StagedNight) -> Row:
    (facts,) = nights_table([night.outcome]).drop(columns="subject").to_dict("records")
    row: Row = {str(name): value for name, value in facts.items()}
    row["corrected"] = corrected_epochs(night)
    for entry in night.statistics.to_dict("records"):
        name = entry["statistic"]
        row |= {name: entry["mean"], f"{name}_low": entry["low"], f"{name}_high": entry["high"]}
    return row


def _print_row(row: Row, count: str) -> None:
    if row["error"]:
        print(f"{count} {row['recording']} failed: {row['error']}", file=sys.stderr, flush=True)
        return
    corrected = f", {row['corrected']:,} corrected" if row["corrected"] else ""
    notes = f"; {row['notes']}" if row["notes"] else ""
    epochs = counted(row["epochs"], "epoch")
    print(f"{count} {row['recording']}: {epochs}{corrected}{notes}", flush=True)


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()
