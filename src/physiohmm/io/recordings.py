"""Signals from a recording of any supported format."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import MappingProxyType

from physiohmm.errors import InputError
from physiohmm.io.clock import ClockTime
from physiohmm.io.edf import EdfFile
from physiohmm.io.files import file_format
from physiohmm.io.physionet import WfdbRecord
from physiohmm.signals.recording import Recording


def read_recording(
    path: Path | str,
    *,
    eeg: Sequence[str] = (),
    eog: Sequence[str] = (),
    emg: Sequence[str] = (),
    ecg: Sequence[str] = (),
    units: Mapping[str, str] = MappingProxyType({}),
) -> Recording:
    """The named channels, each at its own rate, as float32 microvolts under the name asked for.

    `units` declares the unit of a channel whose own is blank or unknown.
    """
    duration, channels = _open(Path(path)).channels([*eeg, *eog, *emg, *ecg], units)
    remaining = iter(channels)
    groups = [tuple(islice(remaining, len(names))) for names in (eeg, eog, emg, ecg)]
    return Recording(duration, eeg=groups[0], eog=groups[1], emg=groups[2], ecg=groups[3])


def recording_start(path: Path | str) -> ClockTime | None:
    """The clock time of the first sample, from the header alone."""
    return _open(Path(path)).start()


def _open(path: Path) -> EdfFile | WfdbRecord:
    if file_format(path) == "edf":
        return EdfFile(path)
    if path.suffix.casefold() == ".hea":
        return WfdbRecord(path)
    raise InputError(
        f"{path}: not an EDF or BDF recording, nor a WFDB header (.hea); "
        "a hypnogram goes under `annotation`, and a feature table under `features`"
    )
