"""A night's stages and its stretches to review, as EDF+ annotations for a viewer."""

from pathlib import Path

import numpy as np

from physiohmm.io.exports import (
    REVIEW_WORD,
    labels_stamp,
    write_edf_annotations,
    write_edf_hypnogram,
)
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.clock import ClockTime
from physiohmm.tasks.sleep.scoring.review import review_items, start_time
from physiohmm.tasks.sleep.scoring.tables import scored_labels


def export_hypnogram(path: Path, prediction: Prediction) -> None:
    """An annotation for each epoch. Where there was no signal, it says that there is no stage."""
    epochs = prediction.annotations
    names = np.array([*epochs.names, "?"])
    write_edf_hypnogram(
        path,
        epochs.onsets,
        float(epochs.durations[0]),
        names[scored_labels(prediction)].tolist(),
        _start(prediction),
        labels_stamp(names[epochs.labels].tolist()),
    )


def export_review(path: Path, outcome: Outcome) -> None:
    """An annotation for each stretch to review, such as `Review 1: N3 or N2`."""
    items = [
        (
            item.onset,
            item.duration,
            f"{REVIEW_WORD} {item.rank}: {item.label} or {item.alternative}",
        )
        for item in review_items(outcome)
    ]
    # An EDF+ file cannot be empty.
    nothing = [(0.0, 0.0, "Nothing to review")]
    write_edf_annotations(path, items or nothing, _start(outcome.prediction))


def _start(prediction: Prediction) -> ClockTime | None:
    seconds = start_time(prediction)
    return None if np.isnan(seconds) else ClockTime(seconds)
