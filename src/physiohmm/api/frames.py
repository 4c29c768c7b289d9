"""Features and hypnograms as DataFrames."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np
from pydantic import ValidationError

from physiohmm.errors import InputError
from physiohmm.io.annotations import LabelList, read_annotations
from physiohmm.io.events import Events
from physiohmm.io.features import feature_table_of, read_features
from physiohmm.io.parquet import UNCALIBRATED
from physiohmm.io.predictions import ORIGINAL, REFERENCE_UNUSED
from physiohmm.io.recordings import read_recording
from physiohmm.io.tables import check_distinct, column_name
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import DAY, ClockTime
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.quality import no_usable_signal
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.sleep.task import SleepTask

if TYPE_CHECKING:
    import pandas as pd

Stages = str | Sequence[str] | Mapping[str, Sequence[str]]
type Table = pd.DataFrame | Path | str

_TIME_OF_DAY, _CROPPED = "start_time_of_day", "seconds_cropped"


def sleep_features(recording: Any, *, epoch: float = 30.0, **channels: Any) -> pd.DataFrame:
    """Extract the features that a study would, those of loaded plug-ins included.

    Parameters
    ----------
    recording : Recording, path or mne.io.Raw
    epoch : float
        Seconds in an epoch.
    **channels
        For a path or an MNE object, the arguments of `read_recording`, such as ``eeg="C4-M1"``.

    Returns
    -------
    DataFrame
        A row for each whole epoch, with `onset` in seconds and a column for each feature. A
        channel's features are NaN where it has no usable signal.
    """
    import pandas as pd

    signals = as_recording(recording, channels)
    table, _ = extracted(sleep_task(epoch=epoch), signals)
    frame = pd.DataFrame(table.columns())
    frame.attrs[UNCALIBRATED] = list(table.uncalibrated)
    # So that labels can be aligned to these features. The date stays out, as it identifies people.
    frame.attrs[_TIME_OF_DAY] = signals.start and signals.start.seconds % DAY
    frame.attrs[_CROPPED] = signals.cropped
    return frame


def read_hypnogram(
    source: Any,
    recording: Any = None,
    *,
    stages: Stages = "aasm",
    epoch: float = 30.0,
    coding: str | Mapping[int, str] | None = None,
    label_column: str | None = None,
    label_duration: float | None = None,
) -> pd.DataFrame:
    """Read a scored hypnogram, and lay it on the epochs of its recording.

    Parameters
    ----------
    source : path, mne.Annotations or DataFrame
        A file in any format that a study reads, or a table with `onset`, `duration` and `label`.
    recording : Recording, path, mne.io.Raw or DataFrame of features, optional
        Its epochs become the rows, and a file with a clock of its own is aligned to its start.
        Without it, the rows span the hypnogram.
    stages, epoch, coding, label_column, label_duration
        As in a study's settings. `coding` says what integer labels mean.

    Returns
    -------
    DataFrame
        `onset` and `duration` in seconds, and `label`, which is missing in an unscored epoch.
    """
    import pandas as pd

    task = sleep_task(
        stages=stages,
        epoch=epoch,
        coding=coding,
        label_column=label_column,
        label_duration=label_duration,
    )
    if recording is None:
        return as_hypnogram(source, task, onsets=None).to_data_frame()
    if is_frame(recording):
        onsets = as_feature_table(recording, task.settings.epoch).onsets
        return as_hypnogram(source, task, onsets=onsets, **clock_of(recording)).to_data_frame()
    header = as_recording(recording, {})
    if (
        _is_from_mne(source)
        and hasattr(recording, "annotations")
        and source is recording.annotations
    ):
        # These count from the start of the file, whether or not the object has a date.
        times = {"onset": source.onset - header.cropped, "duration": source.duration}
        source = pd.DataFrame(times | {"label": list(source.description)})
    onsets = epoch_onsets(header.duration, task.settings.epoch)
    return as_hypnogram(
        source, task, onsets=onsets, start=header.start, cropped=header.cropped
    ).to_data_frame()


def is_frame(value: object) -> TypeIs[pd.DataFrame]:
    """Whether it is a DataFrame. This spares `physiohmm stage` the import of pandas."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def clock_of(features: object) -> dict[str, Any]:
    """The `start` and `cropped` of the recording behind a DataFrame from `sleep_features`."""
    attrs = getattr(features, "attrs", {})
    seconds = attrs.get(_TIME_OF_DAY)
    return {
        "start": None if seconds is None else ClockTime(seconds),
        "cropped": attrs.get(_CROPPED, 0.0),
    }


def sleep_task(**settings: Any) -> SleepTask:
    """The sleep task with these settings. Raises InputError for a wrong one."""
    try:
        return SleepTask(TaskSettings(**settings))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg'].removeprefix('Input ')}") from None


def as_recording(source: Any, channels: Mapping[str, Any]) -> Recording:
    """A Recording as it is; else the named channels of a path or an MNE object."""
    if not isinstance(source, Recording):
        return read_recording(source, **channels)
    if channels:
        raise InputError(f"a Recording has its channels already, so leave `{min(channels)}` out")
    return source


def extracted(task: SleepTask, recording: Recording) -> tuple[FeatureTable, tuple[str, ...]]:
    """A recording's features, and what screening found. Raises InputError if it has none at all."""
    table, qualities = task.extract_features(recording)
    if table.missing.all():
        raise InputError(no_usable_signal(note for quality in qualities for note in quality.notes))
    notes = [f"{entry.name}: {note}" for entry in qualities for note in entry.notes]
    for entry in qualities:
        if len(qualities) > 1 and entry.usable_share < 0.95:
            notes.append(
                f"{entry.name}: no usable signal in {1 - entry.usable_share:.0%} of the epochs"
            )
    return table, tuple(notes)


def as_feature_table(source: Table, epoch: float, name: str = "the features") -> FeatureTable:
    """A DataFrame or a file, by the rules for a study's feature tables."""
    if isinstance(source, str | PathLike):
        table, notes = read_features(source, epoch)
    elif is_frame(source):
        table, notes = _from_frame(source, epoch, Path(name))
    else:
        raise InputError(f"{name} must be a DataFrame or a path, not {type(source).__name__}")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return table


def _from_frame(frame: pd.DataFrame, epoch: float, name: Path) -> tuple[FeatureTable, list[str]]:
    import pandas as pd

    frame = frame.reset_index() if frame.index.name == "onset" else frame
    header = [column_name(str(title)) for title in frame.columns]
    check_distinct(name, header)
    columns = {
        title: column.to_numpy(float, na_value=np.nan)
        for title, (_, column) in zip(header, frame.items(), strict=True)
        if pd.api.types.is_numeric_dtype(column)
    }
    table, notes = feature_table_of(name, header, columns, epoch)
    if UNCALIBRATED not in frame.attrs:
        return table, notes
    # These are our own features, which keep the order that they have in a study of signals.
    names = tuple(title for title in header if title in table.names)
    values = table.values_of(names)
    return replace(
        table, values=values, names=names, uncalibrated=tuple(frame.attrs[UNCALIBRATED])
    ), notes


def as_hypnogram(
    source: Any, task: SleepTask, name: str = "the labels", cropped: float = 0.0, **alignment: Any
) -> Annotations:
    """A file, a table, MNE annotations or one label for each epoch, as the task's stages."""
    if is_file := isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        events = read_annotations(path, task.settings.label_column)
    else:
        path, events = Path(name), _events(source, name, task.settings.label_column)
    if cropped and (is_file or _is_from_mne(source)):
        clocks = alignment.get("start"), events.start if isinstance(events, Events) else None
        # Without dates, two clocks are taken to lie within half a day of each other.
        if not all(clock and (clock.date or cropped < DAY / 2) for clock in clocks):
            raise InputError(
                f"{path}: the recording was cropped by {cropped:g} s, and no clock says whether "
                "these labels count from its old start or its new one. Set them as the annotations "
                "of the Raw before cropping it, and use read_hypnogram(raw.annotations, raw)"
            )
    hypnogram = task.read_hypnogram(path, events=events, **alignment)
    if REFERENCE_UNUSED in hypnogram.notes:
        warnings.warn(f"{path}: {REFERENCE_UNUSED}", stacklevel=3)
    return hypnogram


def _is_from_mne(source: object) -> bool:
    return not is_frame(source) and hasattr(source, "orig_time")


def _events(source: Any, name: str, column: str | None) -> Events | LabelList:
    import pandas as pd

    if _is_from_mne(source):
        start = source.orig_time and ClockTime.of(source.orig_time)
        return Events(source.onset, source.duration, _texts(source.description), start)
    if not is_frame(source):
        if np.ndim(source) != 1:
            raise InputError(f"{name} must be a DataFrame, a path or one label for each epoch")
        return LabelList(_texts(source))
    source = source.reset_index() if source.index.name == "onset" else source
    label = column or "label"
    if not {"onset", "duration", label} <= set(source.columns):
        raise InputError(f"{name} need the columns `onset`, `duration` and `{label}`")
    times = source[["onset", "duration"]].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(times).all() or source.onset.dtype.kind in "mM":
        raise InputError(f"{name}: every `onset` and `duration` must be a number of seconds")
    events = Events(times[:, 0], times[:, 1], _texts(source[label]))
    if column is None and "reference" in source:
        originals = _texts(source[ORIGINAL]) if ORIGINAL in source else None
        return replace(events, references=_texts(source["reference"], ""), originals=originals)
    return events


def _texts(labels: Any, missing: str = "?") -> tuple[str, ...]:
    import pandas as pd

    column = labels if isinstance(labels, pd.Series) else pd.Series(list(labels), dtype=object)
    return tuple(
        missing if is_missing else f"{label:g}" if isinstance(label, float) else str(label)
        for label, is_missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    )
