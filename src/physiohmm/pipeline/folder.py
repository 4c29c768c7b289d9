"""Looking after a results folder: one study, one run at a time, and nothing stale on show."""

import base64
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from physiohmm.errors import InputError
from physiohmm.io.atomic import replacing
from physiohmm.pipeline.jobs import FAULT
from physiohmm.pipeline.plan import Plan

_REPORT_FILES = ("report.html", "provenance.json", "figures", "tables")
_MODEL_FILES = ("metrics.json", "predictions", "tables", "model.npz")


class ResultsFolder:
    """The file `.study` names the study that owns the folder, and the key of each result in it."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._root = plan, plan.results
        self._work, self._record = self._root / "work", self._root / ".study"
        # The system releases this lock when a run dies, which Snakemake's own cannot do.
        self._lock = FileLock(self._work / "lock", timeout=0, thread_local=False)
        self._wanted = {Path(marker).stem: Path(marker).name for marker in plan.markers}

    def check(self) -> None:
        """Refuse to replace what is not ours, and clear what a killed run left in the way."""
        owner, held = self._recorded()
        source = self._plan.resolved.source
        if owner and owner.is_file() and not (source and owner.samefile(source)):
            raise InputError(
                f"{self._root} holds the results of {owner.resolve()}; give this study a `results` "
                "folder of its own"
            )
        new = [file for name in self._wanted if name not in held for file in _files(name)]
        for name in new + ["work", "logs", "outdated"] * (not held):
            if (self._root / name).exists():
                raise InputError(
                    f"{self._root / name} was not written by physiohmm and would be replaced; "
                    "move it, or choose another folder for `results`"
                )
        if held:
            with suppress(Timeout, PermissionError), self._lock:
                self._forget_killed_run()

    def begin(self) -> None:
        """Move results that no longer follow from the study to `outdated`."""
        if not self._record.exists():
            self._claim()
        try:
            self._lock.acquire()
        except Timeout:
            sys.exit(f"physiohmm: another run is writing to {self._root}")
        for name, marker in self._recorded()[1].items():
            if self._wanted.get(name) != marker:
                (self._work / "current" / marker).unlink(missing_ok=True)
                self._retire(name)
        self._claim()
        self._began = self._record.stat().st_mtime_ns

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

    def _recorded(self) -> tuple[Path | None, dict[str, str]]:
        if not self._record.is_file():
            return None, {}
        record = json.loads(self._record.read_text(encoding="utf-8"))
        return record["study"] and self._root / record["study"], record["results"]

    def _claim(self) -> None:
        source = self._plan.resolved.source
        study = source and os.path.relpath(source.resolve(), self._root.resolve())
        with replacing(self._record) as draft:
            draft.write_text(json.dumps({"version": 1, "study": study, "results": self._wanted}))

    def _retire(self, name: str) -> None:
        """Only our own files move: whatever else a user keeps beside them stays."""
        for file in _files(name):
            if (self._root / file).exists():
                target = self._root / "outdated" / file
                target.parent.mkdir(parents=True, exist_ok=True)
                _remove(target)
                (self._root / file).rename(target)
        if name not in self._wanted:
            with suppress(OSError):
                (self._root / name).rmdir()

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


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
