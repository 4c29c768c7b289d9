"""Telling whether input files have changed, by their content but without reading them each time."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from physiohmm.io.atomic import replacing
from physiohmm.pipeline.fingerprints import checksum

Sources = dict[str, tuple[list[int], str]]
"""Each file's `status` and SHA-256, by a name that does not depend on its folder."""


def status(path: Path) -> list[int]:
    """Size and times. An edit can keep the time of modification, but not that of status change."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def read_sources(files: Mapping[str, Path]) -> Sources:
    """Checksum the files. The status is taken first, so an edit meanwhile is noticed later."""
    by_path = {path: (status(path), checksum(path)) for path in set(files.values())}
    return {name: by_path[path] for name, path in files.items()}


def write_sources(record: Path | str, sources: Sources) -> None:
    with replacing(record) as draft:
        draft.write_text(json.dumps(sources), "utf-8")


def are_unchanged(record: Path, files: Mapping[str, Path], *, may_be_absent: bool = False) -> bool:
    """Whether the files are those in the record. Only one whose status differs is read."""
    if not record.is_file():
        return False
    recorded: Sources = json.loads(record.read_text("utf-8"))
    if not files.keys() <= recorded.keys() or (len(files) < len(recorded) and not may_be_absent):
        return False
    touched = {name: path for name, path in files.items() if status(path) != recorded[name][0]}
    try:
        if any(status(path)[0] != recorded[name][0][0] for name, path in touched.items()):
            return False
        current = read_sources(touched)
    except OSError:  # The job that reads the file will say what is wrong with it.
        return False
    if any(current[name][1] != recorded[name][1] for name in touched):
        return False
    if touched:
        with suppress(OSError):  # The record keeps its age, which Snakemake goes by.
            age = record.stat().st_mtime_ns
            write_sources(record, recorded | current)
            os.utime(record, ns=(age, age))
    return True
