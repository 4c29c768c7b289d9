"""Knowing which files we wrote, so that only those, unchanged, are ever replaced or deleted."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from itertools import count
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.atomic import drafting, flush, replacing

RECORDS, KEPT = ".written", "kept"


class Ledger:
    """The files that one writer has put below a folder, each with its SHA-256.

    Any other file stays where it is. If it is in the way of a new one, or is one of ours that
    somebody has edited, it moves to the folder `kept`, from which nothing is ever deleted.

    Parameters
    ----------
    root : Path
        The folder. Files are named relative to it.
    writer : str
        Tells apart the writers that share it, which may run at the same time.
    """

    def __init__(self, root: Path, writer: str) -> None:
        self._root, self._writer = root, writer
        self._record = root / RECORDS / f"{writer}.json"

    def exists(self) -> bool:
        """Whether any file is recorded as this writer's."""
        return bool(self._read())

    @contextmanager
    def publishing(self, last: str = "", *, displace: bool = True) -> Iterator[Path]:
        """An empty folder to write into, whose files then replace the writer's earlier ones.

        A file named `last` appears after all others. Unless `displace`, a file in the way that
        was never ours raises InputError.
        """
        with drafting(self._root) as draft:
            yield draft
            flush(draft)
            files = sorted(draft.rglob("*"), key=lambda file: (file.name == last, file))
            sources = {file.relative_to(draft).as_posix(): file for file in files if file.is_file()}
            for name in () if displace else sorted(sources.keys() - self._read().keys()):
                target = self._root / name
                if os.path.lexists(target) and _checksum(target) != _checksum(sources[name]):
                    raise InputError(not_ours(target))
            self._replace_all(sources)
            for folder in (file for file in files if file.is_dir()):
                (self._root / folder.relative_to(draft)).mkdir(parents=True, exist_ok=True)

    def retire(self, folder: str | None) -> None:
        """Move the writer's files to `folder`, in place of those that it retired before.

        Without a folder they are deleted. Either way, an edited one moves to `kept`.
        """
        unchanged = {
            f"{folder}/{name}": self._root / name
            for name, sums in self._read().items()
            if folder and _checksum(self._root / name) in sums
        }
        if unchanged:
            Ledger(self._root, f"{self._writer}.{folder}")._replace_all(unchanged)
        self._replace_all({})

    def copy_edits(self) -> None:
        """Copy edited files to `kept`, in case another program deletes them."""
        for name, sums in self._read().items():
            path = self._root / name
            is_newer = path.is_file() and path.stat().st_ctime_ns >= self._record.stat().st_mtime_ns
            if is_newer and _checksum(path) not in sums and (copy := _kept_path(self._root, name)):
                with replacing(copy) as draft:
                    shutil.copy2(path, draft)

    def _replace_all(self, sources: dict[str, Path]) -> None:
        old, new = self._read(), {name: [_checksum(file)] for name, file in sources.items()}
        # Until all files have moved, both versions count as ours, in case the job is killed.
        both = {name: [*old.get(name, ()), *new.get(name, ())] for name in old | new}
        self._write(both)
        for name, sums in both.items():
            path = self._root / name
            if os.path.lexists(path) and _checksum(path) not in sums:
                keep(self._root, name)
            if name not in new:
                path.unlink(missing_ok=True)
                remove_empty_parents(self._root, name)
        for name, source in sources.items():
            (self._root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, self._root / name)
        self._write(new)

    def _read(self) -> dict[str, list[str]]:
        if not self._record.is_file():
            return {}
        files: dict[str, list[str]] = json.loads(self._record.read_text("utf-8"))["files"]
        return files

    def _write(self, files: dict[str, list[str]]) -> None:
        with replacing(self._record) as draft:
            draft.write_text(json.dumps({"version": 1, "files": files}), "utf-8")


def recorded_files(root: Path) -> set[str]:
    """The names of the files that any writer has put below `root`."""
    records = (root / RECORDS).glob("*.json")
    return {name for record in records for name in json.loads(record.read_text("utf-8"))["files"]}


def not_ours(path: Path) -> str:
    """The message for a user's file or folder that stands where we would write."""
    return (
        f"{path} was not written by physiohmm and would be replaced; move it, or choose another "
        "folder for `results`"
    )


def keep(root: Path, name: str) -> None:
    """Move a file or folder below `root` to the folder `kept`, and overwrite nothing there."""
    if target := _kept_path(root, name):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(root / name, target)
    else:
        (root / name).unlink()


def remove_empty_parents(root: Path, name: str) -> None:
    """Remove the folders between `root` and the file `name`, as far as they are empty."""
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (root / parent).rmdir()


def _kept_path(root: Path, name: str) -> Path | None:
    """A free name in `kept`, or None if a file with the same content is there already."""
    source, first = root / name, root / KEPT / name
    for number in count(1):
        path = first.with_stem(f"{first.stem}.{number}") if number > 1 else first
        if not os.path.lexists(path):
            break
        if path.is_file() and source.is_file() and filecmp.cmp(path, source, shallow=False):
            return None
    return path


def _checksum(path: Path) -> str:
    """Empty for a link, a folder or nothing, none of which we ever record."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
