"""Signals from a recording of any supported format.

Readers are imported on use, so that planning a study stays quick.
"""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

from physiohmm.errors import InputError
from physiohmm.io.channels import Contents, is_channel
from physiohmm.io.files import file_format
from physiohmm.io.sources import source_files
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.recording import ROLES, Channel, Recording

if TYPE_CHECKING:
    from mne.io import BaseRaw

__all__ = ["list_channels", "read_recording", "recording_start", "source_files"]


class _SignalFile(Protocol):
    path: Path

    def start(self) -> ClockTime | None: ...

    def contents(self) -> Contents: ...

    def channel(self, name: str, units: Mapping[str, str]) -> Channel: ...


def read_recording(
    source: Path | str | BaseRaw,
    *,
    units: Mapping[str, str] = MappingProxyType({}),
    **channels: str | Sequence[str],
) -> Recording:
    """Read the named channels of a recording.

    Parameters
    ----------
    source : path or mne.io.Raw
        An EDF, BDF, WFDB, FIF, BrainVision or EEGLAB file, or an MNE object. In the latter,
        stretches annotated as `BAD_...` count as missing signal.
    units : mapping, optional
        The unit of each channel whose file gives none, such as ``{"EEG": "uV"}``.
    **channels : str or sequence of str
        Channel names by role: `eeg`, `eog`, `emg` or `ecg`. ``"C4 minus M1"`` names a derivation,
        and ``"#2"`` the file's second channel.

    Returns
    -------
    Recording
        Each channel at its own rate, as float32 microvolts.
    """
    if unknown := sorted(channels.keys() - set(ROLES)):
        raise InputError(f"{unknown[0]!r} is no role of a channel; use {', '.join(ROLES)}")
    file = _open(source)
    contents = file.contents()
    by_role: dict[str, Any] = {
        role: tuple(
            _channel(file, contents, name, units)
            for name in ([names] if isinstance(names, str) else names or ())
        )
        for role, names in channels.items()
    }
    cropped = 0.0 if isinstance(source, str | PathLike) else float(source.first_time)
    return Recording(contents.duration, start=file.start(), cropped=cropped, **by_role)


def list_channels(path: Path | str) -> Contents:
    """The duration, and each channel's name, rate and unit, without reading the samples."""
    return _open(Path(path)).contents()


def recording_start(path: Path | str) -> ClockTime | None:
    """The clock time of the first sample, from the header alone."""
    return _open(Path(path)).start()


def _channel(file: _SignalFile, contents: Contents, name: str, units: Mapping[str, str]) -> Channel:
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


def _open(source: Path | str | BaseRaw) -> _SignalFile:
    if not isinstance(source, str | PathLike):
        from physiohmm.io.mne_raw import RawInMemory

        return RawInMemory(source)
    match file_format(path := Path(source).expanduser()):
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
