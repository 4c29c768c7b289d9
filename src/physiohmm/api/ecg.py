"""Analysing one ECG, without a study."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from physiohmm.datasets.montage import propose_channels
from physiohmm.errors import InputError, naming
from physiohmm.holter.analysis import Holter, analyse_lead, analyse_series
from physiohmm.holter.results import ECGAnalysis
from physiohmm.io.beat_series import parse_beat_series, read_beat_series
from physiohmm.io.channels import Contents
from physiohmm.io.files import file_format
from physiohmm.io.recordings import list_channels, read_recording
from physiohmm.signals.recording import Recording
from physiohmm.tasks.beats.annotations import read_beat_classes

_BEAT_FORMATS = ("wfdb-annotation", "text", "xlsx")


def analyze_ecg(
    source: Any, ecg: str | None = None, *, overnight: bool = False, name: str | None = None
) -> ECGAnalysis:
    """Find the beats, intervals, HRV and atrial fibrillation of one recording.

    Parameters
    ----------
    source : path, mne.io.Raw, Recording or array-like, shape (n,)
        A recording, beat times in seconds, or RR intervals in ms or seconds. Times count from its
        first sample, or from the first beat of RR intervals.
    ecg : str, optional
        The channel. By default it is the only ECG lead, or lead II among several.
    overnight : bool
        Whether to look for minutes of sleep apnea too.
    name : str, optional
        What the summary calls the recording. By default, the stem of its file.

    Returns
    -------
    ECGAnalysis
        With the DataFrames `summary`, `beats`, `intervals`, `hrv`, `episodes`, `findings`, `hours`
        and `unusable`.
    """
    is_path = isinstance(source, str | PathLike)
    file = source if is_path else next(iter(getattr(source, "filenames", ())), None)
    if is_path:
        source = Path(source).expanduser()
    if isinstance(source, list | tuple | np.ndarray | pd.Series) or (
        is_path and _is_series(source)
    ):
        if ecg is not None:
            raise InputError(f"{file or 'the array'}: is no recording, and has no channel {ecg!r}")
        holter = _of_file(source, overnight) if is_path else _of_numbers(source, overnight)
    else:
        recording = _recording(source, ecg, file)
        with naming(file):
            holter = analyse_lead(recording.ecg[0], recording.start, overnight)
    return ECGAnalysis(name or Path(file or "recording").stem, holter)


def _is_series(path: Path) -> bool:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give one file, or run `physiohmm init` for a study")
    header = path.with_suffix(".hea")
    if path.suffix.casefold() in ("", ".dat") and header.is_file():
        raise InputError(f"{path}: give the record's header, {header.name}")
    return file_format(path) in _BEAT_FORMATS


def _of_file(path: Path, overnight: bool) -> Holter:
    series = read_beat_series(path)
    classes = read_beat_classes(path) if series.labelled else None
    with naming(path):
        return analyse_series(series, classes, overnight)


def _of_numbers(values: Any, overnight: bool) -> Holter:
    if np.ndim(values) != 1:
        raise InputError("an array holds beat times or RR intervals, in one dimension")
    lines = [str(value) for value in np.asarray(values).tolist()]
    return analyse_series(parse_beat_series(Path("the array"), lines), None, overnight)


def _recording(source: Any, ecg: str | None, file: Any) -> Recording:
    """With one ECG channel."""
    if isinstance(source, Recording):
        if len(source.ecg) != 1 or ecg not in (None, source.ecg[0].name):
            raise InputError("read the Recording with one `ecg` channel, and leave `ecg` out here")
        return source
    if ecg is None:
        contents = _contents(source)
        with naming(file):
            ecg = _only_lead(contents)
    elif not isinstance(ecg, str):
        raise InputError("`ecg` is the name of one channel")
    return read_recording(source, ecg=ecg)


def _contents(source: Any) -> Contents:
    """Of an MNE object, only the channels of the type ECG, if it has any."""
    if isinstance(source, Path):
        return list_channels(source)
    from physiohmm.io.mne_raw import RawInMemory

    contents = RawInMemory(source).contents()
    kinds = zip(contents.channels, source.get_channel_types(), strict=True)
    typed = tuple(channel for channel, kind in kinds if kind == "ecg")
    return contents._replace(channels=typed or contents.channels)


def _only_lead(contents: Contents) -> str:
    """The lead that `init` would propose, unless it wins only by its place in the file."""
    if len(contents.channels) == 1:
        return contents.names[0] or "#1"
    backwards = contents._replace(channels=contents.channels[::-1])
    first, last = (propose_channels(order).get("ecg") for order in (contents, backwards))
    if first and first == last:
        return first[0].name
    cause = "several channels may be the ECG" if first else "no channel is named as an ECG"
    names = ", ".join(map(repr, contents.names))
    raise InputError(f"{cause}; choose one of {names} with --ecg, or `ecg` in Python")
