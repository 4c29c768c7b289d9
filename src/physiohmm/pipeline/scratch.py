"""Knowing which intermediate files and logs we wrote, so that only those are cleared away."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from physiohmm.io.atomic import replacing
from physiohmm.io.ledger import RECORDS, keep, remove_empty_parents


class Scratch:
    """Notes the size and time of each file that a run writes; a checksum would take too long.

    Parameters
    ----------
    root : Path
        The results folder.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._record = root, root / RECORDS / "work.scratch.json"
        self._planned: set[str] = set()
        self._statuses: dict[str, list[int]] = {}
        self.began = 0

    def begin(self, planned: Iterable[Path]) -> None:
        """Move aside any edited log among the `planned` files, which this run's jobs may write."""
        self._planned = {path.relative_to(self._root).as_posix() for path in planned}
        record: dict[str, Any] = {"files": {}, "running": False}
        if self._record.is_file():
            record = json.loads(self._record.read_text("utf-8"))
        self._statuses = record["files"]
        if record["running"]:  # The last run was killed before it could note its files.
            self._note_files_since(self._record.stat().st_mtime_ns)
        for name in self._planned & self._statuses.keys():
            if name.endswith(".log") and self._status(name) not in (None, self._statuses[name]):
                keep(self._root, name)
        self._write(running=True)
        self.began = self._record.stat().st_mtime_ns

    def end(self, *, succeeded: bool) -> None:
        """Note what this run wrote. After a success, delete what the study no longer needs."""
        self._note_files_since(self.began)
        for name in self._statuses.keys() - self._planned if succeeded else ():
            if self._status(name) == self._statuses.pop(name):
                (self._root / name).unlink()
                remove_empty_parents(self._root, name)
        self._write(running=False)

    def _note_files_since(self, nanoseconds: int) -> None:
        for name in self._planned:
            if (status := self._status(name)) and status[1] >= nanoseconds:
                self._statuses[name] = status

    def _status(self, name: str) -> list[int] | None:
        path = self._root / name
        return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else None

    def _write(self, *, running: bool) -> None:
        with replacing(self._record) as draft:
            draft.write_text(
                json.dumps({"version": 1, "running": running, "files": self._statuses})
            )
