"""Telling the recordings and hypnograms in a folder from its other files."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.annotations import SeveralScoringsError, read_annotations
from physiohmm.io.beats import BEAT_SYMBOLS
from physiohmm.io.channels import Contents
from physiohmm.io.edf import NoSignalError
from physiohmm.io.events import Events
from physiohmm.io.files import file_format
from physiohmm.io.physionet import read_marks
from physiohmm.io.recordings import list_channels, source_files
from physiohmm.io.stages import UNSCORED, stage_set

_SIGNALS = (".edf", ".bdf", ".rec", ".hea", ".fif", ".fif.gz", ".vhdr", ".set")
_HYPNOGRAMS = (".edf", ".xml", ".txt", ".csv", ".tsv", ".xlsx", ".st", ".hyp")


@dataclass
class Inventory:
    """A folder's files by kind. `refused` holds the reason why one could not be read."""

    signals: dict[Path, Contents] = field(default_factory=dict)
    features: list[Path] = field(default_factory=list)
    hypnograms: list[Path] = field(default_factory=list)
    coded: set[Path] = field(default_factory=set)
    refused: dict[Path, str] = field(default_factory=dict)


def survey(folder: Path) -> Inventory:
    inventory = Inventory()
    for file in _files(folder):
        name = file.name.casefold()
        if not str(file).isprintable():
            inventory.refused[file] = f"{str(file)!a}: its name cannot stand in a sheet"
            continue
        if name.endswith(".parquet"):
            inventory.features.append(file)
        if name.endswith(_SIGNALS):
            try:
                inventory.signals[file] = _contents(file)
            except InputError as error:
                inventory.refused[file] = str(error)
        if name.endswith(_HYPNOGRAMS) and file not in inventory.signals:
            try:
                if _holds_stages(file, inventory):
                    inventory.hypnograms.append(file)
                    inventory.refused.pop(file, None)
            except InputError as error:
                inventory.refused.setdefault(file, str(error))
    for part in [part for file in inventory.signals for part in source_files(file)[1:]]:
        inventory.signals.pop(part, None)
    if inventory.signals:  # A study takes one or the other.
        inventory.features.clear()
    return inventory


def recordings_in(folder: Path) -> list[Path]:
    """The recordings below a folder, damaged ones too, without the files that are parts of them."""
    files = [file for file in _files(folder) if is_signal(file) and not is_annotation_file(file)]
    parts = {part for file in files for part in source_files(file)[1:]}
    return [file for file in files if file not in parts]


def is_annotation_file(file: Path) -> bool:
    """Whether it is EDF+ without a signal, as hypnograms are."""
    try:
        if file_format(file) == "edf":
            list_channels(file)
    except InputError as error:
        return isinstance(error, NoSignalError)
    return False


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


def _holds_stages(file: Path, inventory: Inventory, *, coded: bool = True) -> bool:
    """Whether it names stages, or mostly short codes. A file of codes is noted in `found`."""
    try:
        annotations = read_annotations(file)
    except SeveralScoringsError:
        inventory.coded.add(file)
        return True
    labels = Counter(annotations.labels)
    codes = sum(n for text, n in labels.items() if re.fullmatch(r"-?\d([.,]0*(e\+00)?)?", text))
    if coded and 2 * codes > labels.total():
        inventory.coded.add(file)
        return True
    staged = sum(n for text, n in labels.items() if _is_stage(text))
    return 2 * staged > labels.total() or (isinstance(annotations, Events) and staged > 1)


def _is_stage(label: str) -> bool:
    try:
        return stage_set("wake-sleep").index(label) not in (None, UNSCORED)
    except InputError:
        return False


def beat_annotation(signal: Path) -> Path | None:
    """The WFDB reference annotation beside a recording, unless it marks only rhythms."""
    for file in (signal.with_suffix(".atr"), Path(f"{signal}.atr")):
        with suppress(InputError):
            if not BEAT_SYMBOLS.isdisjoint(read_marks(file).symbols):
                return file
    return None


def is_signal(file: Path) -> bool:
    return file.name.casefold().endswith(_SIGNALS)


def holds_own_stages(file: Path, inventory: Inventory) -> bool:
    try:
        return _holds_stages(file, inventory, coded=False)  # Numbers there are mostly triggers.
    except InputError:
        return False
