"""PR, QRS and QT from marked waves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.signals.marks import Marks
from physiohmm.tasks.base import Outcome
from physiohmm.tasks.waves.cycle import LABELS

INTERVALS = ("rr_ms", "pr_ms", "qrs_ms", "qt_ms", "qtc_bazett_ms", "qtc_fridericia_ms")


def beat_intervals(waves: Marks, unusable: Floats) -> dict[str, Array]:
    """Columns (beats,), NaN where a wave is absent or `unusable` (spans, 2) lies in between.

    QT is corrected by the RR interval before the beat, from one QRS onset to the next.
    """
    beats = np.flatnonzero(waves.labels == LABELS.index("QRS"))
    starts, ends = waves.onsets, waves.onsets + waves.durations
    stretch = np.searchsorted(unusable[:, 0], starts)

    def of(times: Floats, others: Integers, label: str) -> Floats:
        rows = others.clip(0, len(times) - 1)
        fits = (rows == others) & (waves.labels[rows] == LABELS.index(label))
        return np.where(fits & (stretch[rows] == stretch[beats]), times[rows], np.nan)

    onsets = starts[beats]
    rr = onsets - of(starts, np.append(-1, beats)[:-1], "QRS")
    pr, qt = onsets - of(starts, beats - 1, "P"), of(ends, beats + 1, "T") - onsets
    seconds = rr, pr, waves.durations[beats], qt, qt / np.sqrt(rr), qt / np.cbrt(rr)
    in_ms = {name: 1000 * values for name, values in zip(INTERVALS, seconds, strict=True)}
    return {"onset": onsets, "has_p": ~np.isnan(pr), **in_ms}


def interval_tables(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    """A table with a row for each beat, and one with each recording's medians."""
    names = [outcome.recording for outcome in outcomes]
    predictions = [outcome.prediction for outcome in outcomes]
    each = [beat_intervals(own.marks, own.details["unusable"]) for own in predictions]
    counts = [len(own["onset"]) for own in each]
    by_beat = {
        "recording": np.repeat(np.array(names, object), counts),
        **{key: np.concatenate([own[key] for own in each]) for key in each[0]},
    }
    by_recording = {
        "recording": names,
        "beats": counts,
        "beats_with_p": [int(own["has_p"].sum()) for own in each],
        **{key: [_median(own[key]) for own in each] for key in INTERVALS},
    }
    return {"beat_intervals": by_beat, "intervals": by_recording}


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
