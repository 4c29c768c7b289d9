"""Telling the recordings and hypnograms in a folder from its other files."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.annotations import SeveralScoringsError, read_annotations
from physiohmm.io.channels import Contents
from physiohmm.io.events import Events
from physiohmm.io.recordings import list_channels, source_files
from physiohmm.io.stages import UNSCORED, stage_set

_SIGNALS = (".edf", ".bdf", ".rec", ".hea", ".fif", ".fif.gz", ".vhdr", ".set")
_HYPNOGRAMS = (".edf", ".xml", ".txt", ".csv", ".tsv", ".xlsx", ".st", ".hyp")


@dataclass
class Found:
    """A folder's files by kind. `refused` holds the reason why one could not be read."""

    signals: dict[Path, Contents] = field(default_factory=dict)
    features: list[Path] = field(default_factory=list)
    hypnograms: list[Path] = field(default_factory=list)
    coded: set[Path] = field(default_factory=set)
    refused: dict[Path, str] = field(default_factory=dict)


def survey(folder: Path) -> Found:
    found = Found()
    for file in _files(folder):
        name = file.name.casefold()
        if not str(file).isprintable():
            found.refused[file] = f"{str(file)!a}: its name cannot stand in a sheet"
            continue
        if name.endswith(".parquet"):
            found.features.append(file)
        if name.endswith(_SIGNALS):
            try:
                found.signals[file] = _contents(file)
            except InputError as error:
                found.refused[file] = str(error)
        if name.endswith(_HYPNOGRAMS) and file not in found.signals:
            try:
                if _holds_stages(file, found):
                    found.hypnograms.append(file)
                    found.refused.pop(file, None)
            except InputError as error:
                found.refused.setdefault(file, str(error))
    for part in [part for file in found.signals for part in source_files(file)[1:]]:
        found.signals.pop(part, None)
    if found.signals:  # A study takes one or the other.
        found.features.clear()
    return found


def _files(folder: Path) -> Iterator[Path]:
    """Without hidden files and Excel's locks, nor results, whose hypnograms are no reference."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if "metrics.json" in files or os.path.realpath(parent) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, n) for n in sorted(files) if not n.startswith((".", "~$")))


def _contents(file: Path) -> Contents:
    contents = list_channels(file)
    if file.suffix.casefold() == ".hea" and len(source_files(file)) == 1:
        raise InputError(f"{file}: its signal file is absent")
    return contents


def _holds_stages(file: Path, found: Found, *, coded: bool = True) -> bool:
    """Whether it names stages, or mostly short codes. A file of codes is noted in `found`."""
    try:
        annotations = read_annotations(file)
    except SeveralScoringsError:
        found.coded.add(file)
        return True
    labels = Counter(annotations.labels)
    codes = sum(n for text, n in labels.items() if re.fullmatch(r"-?\d([.,]0*(e\+00)?)?", text))
    if coded and 2 * codes > labels.total():
        found.coded.add(file)
        return True
    staged = sum(n for text, n in labels.items() if _is_stage(text))
    return 2 * staged > labels.total() or (isinstance(annotations, Events) and staged > 1)


def _is_stage(label: str) -> bool:
    try:
        return stage_set("wake-sleep").index(label) not in (None, UNSCORED)
    except InputError:
        return False


def is_signal(file: Path) -> bool:
    return file.name.casefold().endswith(_SIGNALS)


def holds_own_stages(file: Path, found: Found) -> bool:
    try:
        return _holds_stages(file, found, coded=False)  # Numbers there are mostly triggers.
    except InputError:
        return False
