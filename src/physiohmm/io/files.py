"""Opening a user's file, and telling its format from its content."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from charset_normalizer import from_bytes

from physiohmm.errors import InputError
from physiohmm.io.limits import MAX_FILE_BYTES, check_count

# In order of preference, since the detector can mistake short UTF-8 text for Windows-1252.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]

Format = Literal[
    "edf",
    "wfdb-header",
    "fif",
    "brainvision",
    "eeglab",
    "wfdb-annotation",
    "parquet",
    "xlsx",
    "text",
]
# These are found by their extension, as their own programs find them.
_EXTENSIONS: dict[str, Format] = {
    ".hea": "wfdb-header",
    ".fif": "fif",
    ".fif.gz": "fif",
    ".vhdr": "brainvision",
    ".set": "eeglab",
}


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@contextmanager
def library_faults(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's errors, which vary in type and may quote the header, into InputError."""
    try:
        yield
    except InputError, MemoryError, ImportError:
        raise
    except Exception:
        raise InputError(f"{path}: damaged, or not a supported {kind} file") from None


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with opened(path) as file:
        check_count(path, path.stat().st_size, limit, "bytes")
        return file.read()


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    matches = from_bytes(read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path}: not a text file, or damaged; save tables as CSV in UTF-8")
    return str(match)


def file_format(path: Path) -> Format:
    """Detect the format, mostly by content: EDF may be .rec, and WFDB annotations have any name."""
    with opened(path) as file:
        head = file.read(256)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 2, 0))
        tail = file.read()
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if head.startswith((b"0       ", b"\xffBIOSEMI")) and b"\n" not in head:
        return "edf"
    if head.startswith(b"PAR1"):
        return "parquet"
    for extension, kind in _EXTENSIONS.items():
        if path.name.casefold().endswith(extension):
            return kind
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if head.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b\x08")):
        raise InputError(
            f"{path}: an old or locked workbook, or an archive; save it as xlsx or CSV"
        )
    if tail == b"\0\0" and size % 2 == 0 and not head.startswith(b"\xff\xfe\0\0"):
        return "wfdb-annotation"
    return "text"
