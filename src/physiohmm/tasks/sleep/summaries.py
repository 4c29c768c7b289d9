"""The cohort's table of sleep statistics, its agreement with the reference, and what to review."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation.summary import number
from physiohmm.tasks.base import Outcome, Prediction
from physiohmm.tasks.sleep.stages import StageSet
from physiohmm.tasks.sleep.statistics import (
    LONGEST_BRIDGED,
    MOST_UNSCORED,
    in_bed,
    knowable_statistics,
    long_gaps,
)

Row = dict[str, Any]

_DOUBTFUL = 0.7
# What each missing minute could add a minute to, besides the minutes in each stage.
_TOTALS = ("total_sleep_time", "wake_after_sleep_onset")


def unscored_epochs(prediction: Prediction) -> Booleans:
    """(epochs,) True where the label is only the chain's guess, unless the gap is bridged.

    Gaps of up to a minute are bridged, unless together they are a large part of the night.
    """
    guessed = prediction.columns["missing"] & ~prediction.columns.get("scored", np.False_)
    epoch = float(prediction.marks.durations[0])
    gaps = long_gaps(guessed, epoch)
    bridged = (guessed & ~gaps).sum()
    is_riddled = bridged > max(MOST_UNSCORED * len(guessed), LONGEST_BRIDGED / epoch)
    return np.asarray(guessed) if is_riddled else gaps


def scored_labels(prediction: Prediction) -> Integers:
    """(epochs,) the labels, with -1 in the `unscored_epochs`."""
    return np.where(unscored_epochs(prediction), -1, prediction.marks.labels)


def statistics_rows(outcome: Outcome, stages: StageSet) -> list[Row]:
    """Each statistic as decoded, over the sampled paths, and by a nearly complete reference."""
    marks, details = outcome.prediction.marks, outcome.prediction.details
    bed, epoch = in_bed(marks, outcome.lights), float(marks.durations[0])
    unscored = unscored_epochs(outcome.prediction)[bed]
    decoded, sampled, varied = (
        knowable_statistics(np.where(unscored, -1, paths[:, bed]), stages, epoch)
        for paths in (
            marks.labels[None],
            details["paths"],
            details.get("varied_paths", details["paths"]),
        )
    )
    expected = {}
    if outcome.reference is not None:
        reference = outcome.reference.labels[None, bed]
        if (reference < 0).sum() <= MOST_UNSCORED * reference.size:
            expected = knowable_statistics(reference, stages, epoch)
    missing = unscored.sum() * epoch / 60
    for statistics in (decoded, sampled, varied):
        statistics["missing_time"] = np.array([missing])
    rows = []
    for name, values in decoded.items():
        low, high = np.quantile(_defined(varied[name]), [0.025, 0.975])
        if name in _TOTALS or name.startswith("minutes_"):
            high += missing
        elif name == "sleep_efficiency" and missing:
            high += 100 * unscored.mean()
        mean = _defined(sampled[name]).mean()
        if np.isnan(mean + low):
            mean = low = high = np.nan
        rows.append(
            {
                "recording": outcome.recording,
                "subject": outcome.subject,
                "statistic": name,
                "decoded": values[0],
                "mean": mean,
                "low": low,
                "high": high,
                "reference": expected[name][0] if name in expected else np.nan,
            }
        )
    return rows


def _defined(values: Floats) -> Floats:
    """A latency that most paths lack, as in a nap without REM, is undefined."""
    known = values[~np.isnan(values)]
    return known if 2 * len(known) > len(values) else np.full(1, np.nan)


def statistics_agreement(rows: Sequence[Row]) -> dict[str, Any]:
    """For each statistic: means, Bland-Altman bias and limits, and the intervals' coverage."""
    columns = ("reference", "decoded", "mean", "low", "high")
    by_name = defaultdict(list)
    for row in rows:
        if not np.isnan(values := [row[column] for column in columns]).any():
            by_name[row["statistic"]].append(values)
    agreement: dict[str, dict[str, Any]] = {}
    for name, values in by_name.items():
        reference, decoded, sampled, low, high = np.transpose(values)
        agreement[name] = {
            "n": len(values),
            "reference": number(reference.mean()),
            "coverage": number(((low <= reference) & (reference <= high)).mean()),
        }
        for method, estimates in (("decoded", decoded), ("sampled", sampled)):
            errors = estimates - reference
            reach = 1.96 * errors.std(ddof=1) if len(errors) > 1 else np.nan
            agreement[name][method] = {
                "mean": number(estimates.mean()),
                "bias": number(errors.mean()),
                "limits": [number(errors.mean() - reach), number(errors.mean() + reach)],
            }
    return agreement


def review_rows(outcome: Outcome) -> list[Row]:
    """A night's runs of doubtful epochs, those with the most expected errors first."""
    marks, probabilities = outcome.prediction.marks, outcome.prediction.probabilities
    confidence = probabilities[np.arange(len(marks.labels)), marks.labels]
    doubtful = (confidence < _DOUBTFUL) & ~unscored_epochs(outcome.prediction)
    edges = np.flatnonzero(np.diff(doubtful, prepend=False, append=False))
    runs = sorted(map(slice, edges[::2], edges[1::2]), key=lambda run: (confidence[run] - 1).sum())
    rows = []
    for rank, run in enumerate(runs, 1):
        label = np.bincount(marks.labels[run]).argmax()
        rivals = probabilities[run].sum(axis=0)
        rivals[label] = -1
        rows.append(
            {
                "recording": outcome.recording,
                "rank": rank,
                "onset": marks.onsets[run.start],
                "duration": marks.durations[run].sum(),
                "label": marks.names[label],
                "alternative": marks.names[rivals.argmax()],
                "expected_errors": round((1 - confidence[run]).sum(), 3),
            }
        )
    return rows


def night_row(outcome: Outcome) -> Row:
    prediction = outcome.prediction
    novelty = float(prediction.details["novelty"])
    return {
        "recording": outcome.recording,
        "subject": outcome.subject,
        "epochs": len(prediction.marks.labels),
        "missing": int(prediction.columns["missing"].sum()),
        "confidence": round(prediction.probabilities.max(axis=1).mean(), 4),
        "novelty": round(novelty, 3),
        "unusual": None if np.isnan(novelty) else novelty > 1,
    }


def as_columns(rows: Sequence[Row], first: str = "recording") -> dict[str, Any]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else [first])}
