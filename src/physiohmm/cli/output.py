"""A command's folder of results, in which no file of the user's is ever lost."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.atomic import drafting, flush
from physiohmm.io.ledger import keep


def check_free(folder: Path, names: Sequence[str], or_else: str = "") -> None:
    """Refuse to write where there are files of these names. `or_else` is a second way out."""
    in_the_way = [folder] if folder.is_file() else [folder / name for name in names]
    if taken := next(filter(os.path.lexists, in_the_way), None):
        raise InputError(f"{taken} exists already; name another folder with --out{or_else}")


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """A place for files, which move into `folder` once all are whole. Those in the way are kept."""
    with drafting(folder) as draft:
        yield draft
        flush(draft)
        for file in sorted(draft.iterdir()):
            if os.path.lexists(folder / file.name):
                keep(folder, file.name)
            file.replace(folder / file.name)
