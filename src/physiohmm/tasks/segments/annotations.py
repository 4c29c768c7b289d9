"""Reading and writing the labelled stretches of a recording."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.annotations import read_annotations
from physiohmm.io.codings import code_table
from physiohmm.io.events import Events
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.stages import StageSet, stage_set
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.epochs import epoch_onsets


def read_stretches(
    path: Path | str,
    *,
    stages: StageSet | None,
    epoch: float,
    duration: float,
    start: ClockTime | None,
    coding: str | Mapping[int, str] | None = None,
    column: str | None = None,
) -> Annotations:
    """Events with their own labels, if any, in a recording of `duration` that began at `start`.

    A hypnogram is cut into epochs, and so is any file if `stages` or `coding` is given.
    """
    path = Path(path)
    events = None
    if stages is None and code_table(coding) is None:
        events = read_annotations(path, column, unlabelled=True)
    if not isinstance(events, Events) or _is_hypnogram(events):
        stages = stages or stage_set("aasm")
        onsets = epoch_onsets(duration, epoch)
        if not len(onsets):
            raise InputError(f"{path}: its recording is shorter than one epoch of {epoch:g} s")
        return read_hypnogram(
            path, stages, epoch=epoch, onsets=onsets, start=start, coding=coding, column=column
        )
    return _labelled_stretches(path, replace(events, onsets=events.onsets_from(start)), duration)


def _labelled_stretches(path: Path, events: Events, duration: float) -> Annotations:
    ends = events.onsets + events.durations
    timed = events.durations > 0
    inside = timed & (events.onsets < duration) & (ends > 0)
    if not timed.any():
        raise InputError(f"{path}: none of its {len(timed)} events has a duration")
    if not inside.any():
        raise InputError(f"{path}: no stretch lies within the recording's {duration:.10g} s")
    rows = np.flatnonzero(inside)
    rows = rows[np.lexsort([ends[rows], events.onsets[rows]])]
    texts = [events.labels[row] for row in rows]
    names = sorted(text for text in set(texts) if text.casefold() not in {"", "n/a"})
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name and len(name) > 1:
            raise InputError(
                f"{path}: are {other[:30]!r} and {name[:30]!r} one label? Spell it alike"
            )
    places = {name: place for place, name in enumerate(names)}
    labels = np.array([places.get(text, -1) for text in texts], int)
    onsets = events.onsets[rows].clip(0)
    cut = (events.onsets[rows] < 0) | (ends[rows] > duration)
    lengths = np.where(cut, ends[rows].clip(max=duration) - onsets, events.durations[rows])
    counts = {
        "events ignored, as they have no duration": (~timed).sum(),
        "events ignored, as they lie outside the recording": (timed & ~inside).sum(),
    }
    notes = tuple(f"{what}: {count}" for what, count in counts.items() if count)
    return Annotations(onsets, lengths, labels, tuple(names), notes)


def _is_hypnogram(events: Events) -> bool:
    """If it says `Sleep stage`, or holds only stages. R or deep alone may mean something else."""
    finest = stage_set("rk")
    texts = {text for text in events.labels if text}
    if any(re.match(r"sleep[\W_]*(stage|s\d|rem)", text.casefold()) for text in texts):
        return True

    def is_stage(text: str) -> bool:
        try:
            return finest.index(text) is not None
        except InputError:  # A coarser stage.
            return True

    telling = re.compile(r"w|wake|n[1-4]|n?rem")
    return all(map(is_stage, texts)) and any(telling.fullmatch(text.casefold()) for text in texts)


def write_stretches(path: Path | str, annotations: Annotations) -> None:
    """A WFDB annotation with each stretch as a change of rhythm."""
    rows = zip(annotations.onsets, annotations.labels, strict=True)
    marks = [(time, "+", f"({annotations.names[label]}") for time, label in rows if label >= 0]
    write_wfdb_annotations(path, marks)
