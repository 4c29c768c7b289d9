"""A person's corrections to a staged night, from any file that can hold them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Booleans, Integers
from physiohmm.errors import InputError
from physiohmm.evaluation.agreement import confusion, kappa
from physiohmm.io.annotations import LabelList, read_annotations
from physiohmm.io.correction_tables import (
    Night,
    file_table,
    frame_table,
    table_corrections,
    table_events,
)
from physiohmm.io.edf import EdfFile
from physiohmm.io.events import Events
from physiohmm.io.exports import REVIEW_WORD, labels_stamp
from physiohmm.io.files import file_format
from physiohmm.io.hypnograms import UNSCORED_NOTE, read_hypnogram
from physiohmm.io.predictions import ORIGINAL, NoCorrectionsError, is_blank
from physiohmm.io.stages import UNSCORED
from physiohmm.io.tables import Table
from physiohmm.signals.annotations import Annotations
from physiohmm.wording import listed

if TYPE_CHECKING:
    import pandas as pd

HYPNOGRAM_TABLE, HYPNOGRAM_EDF, REVIEW_TABLE = "hypnogram.tsv", "hypnogram.edf", "review.tsv"
_FEWEST_COMPARED, _LEAST_KAPPA = 100, 0.25  # Any two models agree better than this on one night.
_REVIEW_ITEM = re.compile(rf"{REVIEW_WORD} \d")

Uncorrected = Callable[[], tuple[Integers, Booleans]]


def read_corrections(
    source: Path | str | pd.DataFrame, night: Night, uncorrected: Uncorrected
) -> Annotations:
    """The person's stage for each epoch, or -1, with notes on all that was not used.

    Parameters
    ----------
    source : path or DataFrame
        A table, a hypnogram in any format, or the folder of a staged night.
    night : Night
    uncorrected : callable
        Gives the labels of the model alone, and where it leaves a gap, each (epochs,). By these,
        edits to our EDF+ file are found.

    Raises
    ------
    NoCorrectionsError
        If the source is sound, but holds nothing of a person's.
    """
    if not isinstance(source, str | PathLike):
        return _from_table(frame_table(source), night)
    path, uncorrected = Path(source).expanduser(), cache(uncorrected)
    if path.is_dir():
        return _from_folder(path, night, uncorrected)
    if table := file_table(path):
        _check_same_night(table, night, uncorrected)
        return _from_table(table, night)
    scoring = _from_events(path, night)
    if file_format(path) == "edf" and (edits := _edits(path, scoring, night, uncorrected)):
        note = "the stages that are as the model wrote them do not count"
        return replace(edits, notes=(note, *edits.notes))
    return scoring


def _from_table(table: Table, night: Night) -> Annotations:
    events, notes = table_corrections(table, night)
    scoring = _on_epochs(table.path, events, night)
    return replace(scoring, notes=(*notes, *scoring.notes))


def _from_events(path: Path, night: Night) -> Annotations:
    events = read_annotations(path)
    if isinstance(events, Events):
        # A viewer that showed review.edf saves its items beside the stages.
        kept = [i for i, text in enumerate(events.labels) if not _REVIEW_ITEM.match(text)]
        labels = tuple(events.labels[i] for i in kept)
        onsets, durations = events.onsets[kept], events.durations[kept]
        events = replace(events, onsets=onsets, durations=durations, labels=labels)
    return _on_epochs(path, events, night)


def _on_epochs(path: Path, events: Events | LabelList, night: Night) -> Annotations:
    scoring = read_hypnogram(
        path,
        night.stages,
        epoch=night.epoch,
        onsets=night.onsets,
        start=night.start,
        events=events,
        partial=True,
    )
    notes = [note for note in scoring.notes if not note.startswith(UNSCORED_NOTE)]
    unused = []
    for label in dict.fromkeys(events.labels):
        with suppress(InputError):
            if not is_blank(label) and night.stages.index(label) == UNSCORED:
                unused.append(repr(label))
    if unused:
        notes.append(f"epochs marked {listed(unused)} are left to the model")
    return replace(scoring, notes=tuple(notes))


def _from_folder(folder: Path, night: Night, uncorrected: Uncorrected) -> Annotations:
    """The edits to both of a staged night's hypnograms."""
    table, edf = folder / HYPNOGRAM_TABLE, folder / HYPNOGRAM_EDF
    for copy in sorted(folder.glob("hypnogram*")) if table.is_file() else ():
        is_ours = copy in (table, edf) or copy.suffix == ".png"
        if not is_ours and copy.stat().st_mtime > table.stat().st_mtime:
            raise InputError(
                f"{copy}: may hold corrections; give it alone, or save it as {table.name}"
            )
    if (review := folder / REVIEW_TABLE).is_file() and _has_references(file_table(review)):
        raise InputError(f"{review}: holds corrections; give it alone")
    if table.is_file():
        _check_same_night(file_table(table), night, uncorrected)
    if edf.is_file() and (edits := _edits(edf, _from_events(edf, night), night, uncorrected)):
        return edits
    scoring = read_corrections(table, night, uncorrected)
    return replace(scoring, notes=(f"only {table.name} was read", *scoring.notes))


def _has_references(table: Table | None) -> bool:
    if table is None or "reference" not in table.names:
        return False
    return not all(map(is_blank, table.texts(table.names.index("reference"))))


def _check_same_night(table: Table | None, night: Night, uncorrected: Uncorrected) -> None:
    """Our table does not name its night, but the labels that it was written with tell it."""
    written = _written_labels(table, night)
    if table is None or written is None or len(written) < _FEWEST_COMPARED:
        return
    counts = confusion(written, uncorrected()[0], len(night.stages.names))
    # Kappa says little of a night that is nearly all one stage.
    if counts.sum(axis=0).max() < 0.8 * len(written) and kappa(counts) < _LEAST_KAPPA:
        raise InputError(
            f"{table.path}: seems to be another night's, as its stages do not follow this one; if "
            f"it is this night's, remove its column `{ORIGINAL}`"
        )


def _edits(
    path: Path, scoring: Annotations, night: Night, uncorrected: Uncorrected
) -> Annotations | None:
    """What was changed in an EDF+ hypnogram of ours, with the corrections that it was made from.

    None if it is not ours, or if the stages that it was written with are no longer known.
    """
    stamp, beside = EdfFile(path).our_stamp(), path.with_name(HYPNOGRAM_TABLE)
    has_our_name = path.name == HYPNOGRAM_EDF
    if not (stamp or has_our_name):
        return None
    table = file_table(beside) if beside.is_file() else None
    written, (fresh, gaps) = _written_labels(table, night), uncorrected()
    # A viewer may drop the stamp, but a file that keeps its name was written with that table.
    fits_table = written is not None and stamp in (None, _stamp(written, night))
    if written is None or not fits_table:
        written = fresh
    if not fits_table and stamp != _stamp(written, night):
        return None
    earlier = np.full(len(night.onsets), UNSCORED)
    if table and (fits_table or has_our_name):
        with suppress(NoCorrectionsError):
            earlier = _from_table(table, night).labels
    # In a gap, we wrote no stage, so even the one that the model guessed is the person's.
    is_new = (scoring.labels != written) | (gaps & (earlier == UNSCORED))
    edited = is_new & (scoring.labels != UNSCORED)
    clashes = edited & (earlier != UNSCORED) & (earlier != written) & (earlier != scoring.labels)
    if clashes.any():
        raise InputError(
            f"{path}: it and {beside.name} were changed to different stages at "
            f"{night.onsets[clashes][0]:.10g} s; keep one"
        )
    labels = np.where(edited, scoring.labels, earlier)
    if (labels == UNSCORED).all():
        raise NoCorrectionsError(f"{path}: holds no corrections; its stages are all the model's")
    return replace(scoring, labels=labels)


def _written_labels(table: Table | None, night: Night) -> Integers | None:
    """(epochs,) the labels that our table had when it was written, if it is ours and whole."""
    if table is None or ORIGINAL not in table.names:
        return None
    events = table_events(table, night)
    originals = Events(events.onsets, events.durations, table.texts(ORIGINAL))
    labels = _on_epochs(table.path, originals, night).labels
    return None if (labels == UNSCORED).any() else labels


def _stamp(labels: Integers, night: Night) -> str:
    return labels_stamp([night.stages.names[label] for label in labels])
