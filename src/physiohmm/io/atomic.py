"""Writing files so that a half-written one never bears the final name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".physiohmm-partial-"


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """A place to build a file or folder, which takes the name `path` only once it is whole.

    A folder that holds anything is never replaced: that raises OSError.
    """
    path = Path(path)
    with drafting(path.parent) as folder:
        yield folder / path.name
        flush(folder)
        (folder / path.name).replace(path)


@contextmanager
def drafting(parent: Path) -> Iterator[Path]:
    """A hidden, temporary folder inside `parent`, from which files can be renamed into place."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=parent) as folder:
        yield Path(folder)


def flush(folder: Path) -> None:
    """Make every file below `folder` survive a power cut."""
    for file in folder.rglob("*"):
        if file.is_file():
            with file.open("r+b") as written:
                os.fsync(written.fileno())
