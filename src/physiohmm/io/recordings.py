"""Signals from a recording of any supported format.

Readers and array libraries are imported on use, so that planning a study stays quick.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Protocol

from physiohmm.errors import InputError
from physiohmm.io.channels import Contents, is_channel
from physiohmm.io.clock import ClockTime
from physiohmm.io.files import file_format
from physiohmm.io.sources import source_files

if TYPE_CHECKING:
    from physiohmm.signals.recording import Channel, Recording

__all__ = ["list_channels", "read_recording", "recording_start", "source_files"]


class _SignalFile(Protocol):
    path: Path

    def start(self) -> ClockTime | None: ...

    def contents(self) -> Contents: ...

    def channel(self, name: str, units: Mapping[str, str]) -> "Channel": ...


def read_recording(
    path: Path | str,
    *,
    eeg: Sequence[str] = (),
    eog: Sequence[str] = (),
    emg: Sequence[str] = (),
    ecg: Sequence[str] = (),
    units: Mapping[str, str] = MappingProxyType({}),
) -> "Recording":
    """The named channels, each at its own rate, as float32 microvolts under the name asked for.

    `C4 minus M1` names a derivation, and `#2` the file's second channel. `units` declares the
    unit of a channel whose own is blank or unknown.
    """
    from physiohmm.signals.recording import Recording

    file = _open(Path(path))
    contents = file.contents()

    def read(names: Sequence[str]) -> tuple["Channel", ...]:
        return tuple(_channel(file, contents, name, units) for name in names)

    return Recording(contents.duration, read(eeg), read(eog), read(emg), read(ecg))


def list_channels(path: Path | str) -> Contents:
    """The duration, and each channel's name, rate and unit, without reading the samples."""
    return _open(Path(path)).contents()


def recording_start(path: Path | str) -> ClockTime | None:
    """The clock time of the first sample, from the header alone."""
    return _open(Path(path)).start()


def _channel(
    file: _SignalFile, contents: Contents, name: str, units: Mapping[str, str]
) -> "Channel":
    from physiohmm.signals.recording import Channel

    terms = re.split(r"(?i)\sminus\s", name)
    if len(terms) != 2 or is_channel(contents.names, name):
        return file.channel(name, units)
    first, second = (file.channel(term.strip(), units) for term in terms)
    if first.rate != second.rate:
        raise InputError(
            f"{file.path}: {name!r} needs two channels of one rate, "
            f"not {first.rate:g} and {second.rate:g} Hz"
        )
    for term in (first, second):
        if not term.calibrated:
            raise InputError(
                f"{file.path}: {name!r} needs the unit of {term.name!r}; declare it in `units`"
            )
    samples = first.samples
    samples -= second.samples
    return Channel(name, samples, first.rate)


def _open(path: Path) -> _SignalFile:
    match file_format(path):
        case "edf":
            from physiohmm.io.edf import EdfFile

            return EdfFile(path)
        case "wfdb-header":
            from physiohmm.io.physionet import WfdbRecord

            return WfdbRecord(path)
        case "fif" | "brainvision" | "eeglab":
            from physiohmm.io.mne_formats import MneFile

            return MneFile(path)
        case _:
            raise InputError(
                f"{path}: not a recording (EDF, BDF, .hea, .fif, .vhdr or .set); "
                "a hypnogram goes under `annotation`, and a feature table under `features`"
            )
