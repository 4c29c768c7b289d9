"""PR, QRS and QT from marked waves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from physiohmm.arrays import Floats, Integers
from physiohmm.measures.night import MODEL, REFERENCE
from physiohmm.models.prediction import Outcome
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.reference import boundaries, marked_boundaries, marked_spans

INTERVALS = ("rr_ms", "pr_ms", "qrs_ms", "qt_ms", "qtc_bazett_ms", "qtc_fridericia_ms")
LEAST_SHARE = 0.5
"""Of the beats. P waves that are marked in fewer may be noise, or the waves of fibrillation."""


def beat_intervals(waves: Annotations, unusable: Floats) -> pd.DataFrame:
    """A row for each beat, NaN where a wave is absent or `unusable` (spans, 2) lies in between.

    QT is corrected by the RR interval before the beat, from one QRS onset to the next.
    """
    beats = np.flatnonzero(waves.labels == LABELS.index("QRS"))
    starts, ends = np.where(marked_boundaries(waves), boundaries(waves), np.nan).T
    stretch = np.searchsorted(unusable[:, 0], waves.onsets)

    def of(times: Floats, others: Integers, label: str) -> Floats:
        rows = others.clip(0, len(times) - 1)
        fits = (rows == others) & (waves.labels[rows] == LABELS.index(label))
        return np.where(fits & (stretch[rows] == stretch[beats]), times[rows], np.nan)

    onsets = starts[beats]
    rr = onsets - of(starts, np.append(-1, beats)[:-1], "QRS")
    pr, qt = onsets - of(starts, beats - 1, "P"), of(ends, beats + 1, "T") - onsets
    seconds = rr, pr, ends[beats] - onsets, qt, qt / np.sqrt(rr), qt / np.cbrt(rr)
    in_ms = {name: 1000 * values for name, values in zip(INTERVALS, seconds, strict=True)}
    return pd.DataFrame({"onset": waves.onsets[beats], "has_p": ~np.isnan(pr), **in_ms})


def interval_tables(outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
    """A table with a row for each beat, and one with each recording's medians."""
    tables = {
        outcome.recording: beat_intervals(
            outcome.prediction.annotations, outcome.prediction.details["unusable"]
        )
        for outcome in outcomes
    }
    by_beat = pd.concat(tables, names=["recording"]).reset_index(0).reset_index(drop=True)
    by_recording = [
        {"recording": name} | _counts(beats) | _medians(beats) for name, beats in tables.items()
    ]
    return {"beat_intervals": by_beat, "intervals": pd.DataFrame(by_recording)}


def interval_summaries(outcome: Outcome) -> dict[str, dict[str, float]]:
    """The median intervals and what they rest on, by source."""
    details, tables = outcome.prediction.details, {}
    if outcome.reference:
        # No RR interval may reach across the beats that a reference leaves unmarked.
        unmarked = marked_spans(outcome.reference, details["beats"]).ravel()[1:-1].reshape(-1, 2)
        tables[REFERENCE] = beat_intervals(outcome.reference, unmarked)
    tables[MODEL] = beat_intervals(outcome.prediction.annotations, details["unusable"])
    return {
        source: {"analysed_minutes": beats.rr_ms.sum() / 60_000}
        | _counts(beats)
        | {"beats_with_t": int(beats.qt_ms.count())}
        | _medians(beats)
        for source, beats in tables.items()
    }


def _counts(beats: pd.DataFrame) -> dict[str, float]:
    return {"beats": len(beats), "beats_with_p": int(beats.has_p.sum())}


def _medians(beats: pd.DataFrame) -> dict[str, float]:
    medians = {key: beats[key].dropna().median() for key in INTERVALS}
    return medians if beats.has_p.mean() >= LEAST_SHARE else medians | {"pr_ms": np.nan}
