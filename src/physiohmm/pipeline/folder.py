"""Looking after a results folder: one study, one run at a time, and nothing stale on show."""

import base64
import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from physiohmm.errors import InputError
from physiohmm.io.atomic import DRAFT_PREFIX, replacing
from physiohmm.io.ledger import (
    KEPT,
    RECORDS,
    Ledger,
    keep,
    not_ours,
    recorded_files,
    remove_empty_parents,
)
from physiohmm.io.samples import FILE_COLUMNS
from physiohmm.pipeline.jobs import FAULT
from physiohmm.pipeline.plan import Plan
from physiohmm.pipeline.scratch import Scratch

_VERSION = 2
_REPORT_FILES = ("report.html", "provenance.json", "figures", "tables")
_OUR_ENDINGS = (
    *(".tsv", ".svg", ".json", ".html", ".npz"),
    *(".beats", ".waves", ".segments", ".snakemake_timestamp"),
)
_MODEL_FILES = ("metrics.json", "predictions", "tables", "model.npz")


class ResultsFolder:
    """The file `.study` names the study that owns the folder, and the key of each result in it."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._root = plan, plan.results
        self._work, self._record = self._root / "work", self._root / ".study"
        # The system releases this lock when a run dies, which Snakemake's own cannot do.
        self._lock = FileLock(self._work / "lock", timeout=0, thread_local=False)
        self._wanted = {Path(marker).stem: Path(marker).name for marker in plan.markers}
        outputs = (Path(job.output) for job in plan.jobs.values())
        logs = (self._root / "logs" / step / f"{name}.log" for step, name in plan.jobs)
        marks = (self._root / "logs/mark" / f"{marker}.log" for marker in self._wanted.values())
        self._scratch = Scratch(self._root, [*outputs, *logs, *marks])

    def check(self) -> None:
        """Refuse a folder that is another study's, or holds a user's files under our names."""
        for path in (self._root, *self._root.parents):
            if path.is_file():
                raise InputError(f"{path} is a file; choose another folder for `results`")
        owner, held, version = self._recorded()
        source = self._plan.resolved.source
        if owner and owner.is_file() and not (source and owner.samefile(source)):
            raise InputError(
                f"{self._root} holds the results of {owner.resolve()}; give this study a `results` "
                "folder of its own"
            )
        ours = held.keys() | {name for name in self._wanted if Ledger(self._root, name).exists()}
        new = [file for name in self._wanted if name not in ours for file in _files(name)]
        # A removed model's folders stay if a user's file is in them, and are then no obstacle.
        for name in new + ["work", "logs", "outdated"] * (not ours):
            path = self._root / name
            if path.is_file() or (path.exists() and not ours):
                raise InputError(not_ours(path))
        self._check_inputs(held, version)

    def _check_inputs(self, held: Iterable[str], version: int) -> None:
        """A corrected prediction is a good annotation, but not where a run would move it away."""
        root = self._root.resolve()
        paths = (
            getattr(row, column) for row in self._plan.resolved.samples for column in FILE_COLUMNS
        )
        inside = {path for path in paths if path and path.is_relative_to(root)}
        if not inside:
            return
        moved = recorded_files(self._root)
        if version == 1:
            moved |= {file for name in held for file in self._unrecorded_files(name)}
        if clash := sorted(inside & {root / file for file in moved}):
            raise InputError(
                f"{clash[0]} is an input, but lies among this study's own results, which a run "
                "replaces; copy it elsewhere, and name the copy in the sheet"
            )

    def _unrecorded_files(self, name: str) -> list[str]:
        """What may be ours among a result of version 1, which kept no ledger."""
        paths = (
            path
            for file in _files(name)
            for path in (self._root / file, *(self._root / file).glob("*"))
        )
        return [
            path.relative_to(self._root).as_posix()
            for path in paths
            if path.is_file() and (path.suffix or path.name) in _OUR_ENDINGS
        ]

    def prepare(self) -> None:
        """Before Snakemake may delete an output: copy edits, and clear what a killed run left."""
        if self._record.exists() or (self._root / RECORDS).exists():
            with suppress(Timeout, PermissionError), self._lock:
                for name in self._wanted:
                    Ledger(self._root, name).copy_edits()
                self._forget_killed_run()

    def begin(self) -> None:
        """Move results that no longer follow from the study to `outdated`."""
        if not self._record.exists():
            self._claim()
        try:
            self._lock.acquire()
        except Timeout:
            sys.exit(f"physiohmm: another run is writing to {self._root}")
        _, held, version = self._recorded()
        for name, marker in held.items():
            if self._wanted.get(name) == marker:
                continue
            (self._work / "current" / marker).unlink(missing_ok=True)
            Ledger(self._root, name).retire("outdated")
            # Nothing shows which of these a user has edited.
            for file in self._unrecorded_files(name) if version == 1 else ():
                keep(self._root, file)
                remove_empty_parents(self._root, file)
        self._claim()
        self._scratch.begin()

    def succeed(self) -> None:
        """Drop the intermediate files and logs that the study no longer needs."""
        self._scratch.end(succeeded=True)
        for pattern in ("", "data/", f"{RECORDS}/", "work/*/"):
            for draft in self._root.glob(f"{pattern}{DRAFT_PREFIX}*"):
                shutil.rmtree(draft, ignore_errors=True)
        self._lock.release()
        self._mention_kept()
        if (report := self._root / "report.html").exists():
            print(f"\nThe report is {report}", file=sys.stderr)

    def fail(self) -> None:
        """End with what the user has to mend, which Snakemake's own messages would bury."""
        began = self._scratch.began
        logs = [p for p in self._root.glob("logs/*/*.log") if p.stat().st_mtime_ns >= began]
        lines = (line for log in sorted(logs) for line in log.read_text("utf-8").splitlines())
        self._mention_kept()
        faults = dict.fromkeys(line.removeprefix(FAULT) for line in lines if line.startswith(FAULT))
        if faults:
            print(
                "\nphysiohmm stopped; finished work is kept.", *faults, sep="\n  ", file=sys.stderr
            )
        with suppress(OSError):  # The disk may be full.
            self._scratch.end(succeeded=False)
        self._lock.release()

    def _mention_kept(self) -> None:
        if (kept := self._root / KEPT).is_dir():
            print(f"\nFiles that were edited, or were in the way, are in {kept}", file=sys.stderr)

    def _recorded(self) -> tuple[Path | None, dict[str, str], int]:
        """The study that owns the folder, the key of each result, and the record's version."""
        if not self._record.is_file():
            return None, {}, _VERSION
        record = json.loads(self._record.read_text(encoding="utf-8"))
        return (
            record["study"] and self._root / record["study"],
            record["results"],
            record["version"],
        )

    def _claim(self) -> None:
        source = self._plan.resolved.source
        study = source and os.path.relpath(source.resolve(), self._root.resolve())
        with replacing(self._record) as draft:
            draft.write_text(
                json.dumps({"version": _VERSION, "study": study, "results": self._wanted})
            )

    def _forget_killed_run(self) -> None:
        """Every output appears whole or not at all, so Snakemake's doubts can go."""
        ours = f"{self._root}/"
        for lock in Path(".snakemake/locks").glob("*.output.lock"):
            if any(line.startswith(ours) for line in lock.read_text().splitlines()):
                lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
                lock.unlink()
        markers = Path(".snakemake/incomplete")
        for marker in (path for path in markers.rglob("*") if path.is_file()):
            encoded = "".join(part.lstrip("@") for part in marker.relative_to(markers).parts)
            with suppress(ValueError):
                if base64.urlsafe_b64decode(encoded).decode().startswith(ours):
                    marker.unlink()


def _files(name: str) -> list[str]:
    return list(_REPORT_FILES) if name == "report" else [f"{name}/{f}" for f in _MODEL_FILES]
