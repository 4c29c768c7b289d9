"""Looking after a results folder: one study, one run at a time, and nothing stale on show."""

import base64
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from physiohmm.errors import InputError
from physiohmm.pipeline.jobs import FAULT
from physiohmm.pipeline.plan import Plan

REPORT_FILES = ("report.html", "provenance.json", "figures", "tables")


class ResultsFolder:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._root = plan, plan.results
        self._work = self._root / "work"
        # The system releases this lock when a run dies, which Snakemake's own cannot do.
        self._lock = FileLock(self._work / "lock", timeout=0, thread_local=False)
        self._owner = self._root / ".study"

    def check(self) -> None:
        """Refuse another study's folder, and clear what a killed run left in the way."""
        source = self._plan.resolved.source
        if not self._owner.is_file():
            ours = (*REPORT_FILES, "work", "logs", "outdated", *self._plan.resolved.models)
            if taken := [name for name in ours if (self._root / name).exists()]:
                raise InputError(
                    f"{self._root / taken[0]} was not written by physiohmm and would be replaced; "
                    "choose another folder for `results`"
                )
            return
        owner = self._root / self._owner.read_text(encoding="utf-8")
        if source and owner.is_file() and not owner.samefile(source):
            raise InputError(
                f"{self._root} holds the results of {owner.resolve()}; give {source} a `results` "
                "folder of its own"
            )
        with suppress(Timeout, PermissionError), self._lock:
            self._forget_killed_run()

    def begin(self) -> None:
        """Move results that no longer follow from the study to `outdated`."""
        self._root.mkdir(parents=True, exist_ok=True)
        self._owner.touch()  # From here on the folder is known as ours.
        self._work.mkdir(exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            sys.exit(f"physiohmm: another run is writing to {self._root}")
        source = self._plan.resolved.source
        owner = os.path.relpath(source.resolve(), self._root.resolve()) if source else ""
        self._owner.write_text(owner, encoding="utf-8")
        self._began = self._owner.stat().st_mtime_ns
        for marker in set(self._work.glob("current/*")) - set(map(Path, self._plan.markers)):
            for name in REPORT_FILES if marker.stem == "report" else [marker.stem]:
                if (self._root / name).exists():
                    self._retire(name)
            marker.unlink()

    def succeed(self) -> None:
        """Drop the intermediate files and logs that the study no longer needs."""
        needed = {job.name for job in self._plan.jobs.values()} | set(self._plan.resolved.models)
        found = [*self._work.glob("*/*"), *self._root.glob("logs/*/*")]
        stale = [path for path in found if not {path.name, path.stem} & needed]
        for path in {*stale, *self._root.glob(".partial-*"), *self._root.glob("*/.partial-*")}:
            _remove(path)
        self._lock.release()
        if (report := self._root / "report.html").exists():
            print(f"\nThe report is {report}", file=sys.stderr)

    def fail(self) -> None:
        """End with what the user has to mend, which Snakemake's own messages would bury."""
        logs = [p for p in self._root.glob("logs/*/*.log") if p.stat().st_mtime_ns >= self._began]
        lines = (line for log in sorted(logs) for line in log.read_text("utf-8").splitlines())
        faults = dict.fromkeys(line.removeprefix(FAULT) for line in lines if line.startswith(FAULT))
        if faults:
            print(
                "\nphysiohmm stopped; finished work is kept.", *faults, sep="\n  ", file=sys.stderr
            )
        self._lock.release()

    def _retire(self, name: str) -> None:
        target = self._root / "outdated" / name
        target.parent.mkdir(exist_ok=True)
        _remove(target)
        (self._root / name).rename(target)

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


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
