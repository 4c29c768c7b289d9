"""The files that a recording or annotation consists of."""

import re
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.files import file_format, read_bytes, read_text


def source_files(path: Path | str) -> list[Path]:
    """`path` first, then the other files that belong to it and exist. Never raises."""
    path = Path(path)
    others = []
    with suppress(InputError, OSError, ValueError):
        others = [file for file in _companions(path) if file.is_file()]
    return list(dict.fromkeys([path, *others]))


def brainvision_entries(path: Path) -> dict[str, str]:
    """The `key=value` lines above a BrainVision header's free comment, by key in lower case."""
    settings = read_text(path).partition("[Comment]")[0]
    entries = re.findall(r"^(\w+)[ \t]*=(.*)", settings, re.MULTILINE)
    # The first wins, since the keys of the channels recur among their coordinates.
    return {key.casefold(): value.strip() for key, value in reversed(entries)}


def _companions(path: Path) -> list[Path]:
    match file_format(path):
        case "wfdb-header":
            lines = read_bytes(path).removeprefix(b"\xef\xbb\xbf").splitlines()
            firsts = [line.split()[0].decode("latin-1") for line in lines if line.strip()]
            return [path.parent / name for name in firsts if not name.startswith("#")][1:]
        case "wfdb-annotation":
            return [path.with_suffix(".hea")]
        case "brainvision":
            entries = brainvision_entries(path)
            named = [path.parent / entries.get(key, "") for key in ("datafile", "markerfile")]
            return [*named, path.with_suffix(".vmrk")]
        case "eeglab":
            return [path.with_suffix(".fdt")]
        case "fif":
            return list(takewhile(Path.is_file, (_fif_part(path, part) for part in count(1))))
        case _:
            return []


def _fif_part(path: Path, part: int) -> Path:
    """A large file goes on in `name-1.fif`, or in BIDS from `_split-01_` to `_split-02_`."""
    if "_split-01_" in path.name:
        return path.with_name(path.name.replace("_split-01_", f"_split-{part + 1:02}_"))
    return path.with_name(re.sub(r"(?i)(?=\.fif(\.gz)?$)", f"-{part}", path.name))
