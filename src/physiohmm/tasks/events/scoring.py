"""Comparison with a reference by time and by episode, after ANSI/AAMI EC57, and by burden."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.evaluation.agreement import ratio
from physiohmm.evaluation.bootstrap import interval, resampled_totals
from physiohmm.evaluation.spans import covered, merged
from physiohmm.evaluation.summary import number
from physiohmm.models.prediction import Outcome
from physiohmm.tasks.events.annotations import EventAnnotations
from physiohmm.tasks.events.episodes import burdens, episodes, step_burdens

if TYPE_CHECKING:
    import pandas as pd

_WAYS = ("time", "episodes")
_SCORES = ("sensitivity", "precision", "f1")


def tallies(outcome: Outcome, event: str) -> Floats:
    """(2, 4) in seconds and in episodes: the reference's, those found, the model's, those true.

    An episode is found, or true, if the other side has any of its time. Unscored time is left out.
    """
    steps, reference = outcome.prediction.annotations, outcome.reference
    assert isinstance(reference, EventAnnotations)
    claimed = (steps.labels == steps.names.index(event)) & (reference.labels >= 0)
    predicted = merged(steps.spans[claimed])
    true = reference.episodes[event]
    found, confirmed = covered(predicted, true), covered(true, predicted)
    return np.array(
        [
            [np.diff(true).sum(), found.sum(), np.diff(predicted).sum(), confirmed.sum()],
            [len(true), np.count_nonzero(found), len(predicted), np.count_nonzero(confirmed)],
        ]
    )


def _scores(counts: Floats) -> Floats:
    """(..., 3) sensitivity, precision and F1 from tallies (..., 4)."""
    true, found, predicted, confirmed = np.moveaxis(counts, -1, 0)
    sensitivity, precision = ratio(found, true), ratio(confirmed, predicted)
    f1 = np.where(found > 0, ratio(2 * sensitivity * precision, sensitivity + precision), 0)
    return np.stack([sensitivity, precision, np.where(true + predicted > 0, f1, np.nan)], axis=-1)


def _named(counts: Floats) -> dict[str, dict[str, Any]]:
    """Scores of tallies (2, 4), by way of counting."""
    return {
        way: {"reference": float(row[0]), "predicted": float(row[2])}
        | dict(zip(_SCORES, map(number, _scores(row)), strict=True))
        for way, row in zip(_WAYS, counts, strict=True)
    }


def event_metrics(
    outcomes: Sequence[Outcome], events: Sequence[str], rng: np.random.Generator
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """By event, the gross scores of all the recordings, and then each recording's."""
    counts = np.array([[tallies(outcome, event) for event in events] for outcome in outcomes])
    resampled = _scores(resampled_totals(counts, [outcome.subject for outcome in outcomes], rng))
    table, pooled = burden_table(outcomes), {}
    for place, event in enumerate(events):
        pooled[event] = _named(counts[:, place].sum(axis=0))
        for row, way in enumerate(_WAYS):
            bounds = map(interval, resampled[:, place, row].T)
            pooled[event][way]["intervals"] = dict(zip(_SCORES, bounds, strict=True))
        pooled[event]["burden"] = _agreement(table[table["label"] == event])
    return pooled, [dict(zip(events, map(_named, row), strict=True)) for row in counts]


def _agreement(rows: pd.DataFrame) -> dict[str, Any]:
    """Bland and Altman's, in percentage points, and how often the interval held the reference."""
    rows = rows.dropna(subset=["burden", "reference_burden"])
    errors, bounded = rows["burden"] - rows["reference_burden"], rows.dropna(subset=["low"])
    bias, reach = errors.mean(), 1.96 * errors.std()
    return {
        "n": len(rows),
        "bias": number(bias),
        "limits": [float(bias - reach), float(bias + reach)] if len(rows) > 2 else None,
        "mean_absolute_error": number(errors.abs().mean()),
        "coverage": number(
            bounded["reference_burden"].between(bounded["low"], bounded["high"]).mean()
        ),
    }


def recording_burdens(outcome: Outcome) -> dict[str, dict[str, float]]:
    """The model's measures and any reference's, both of the time that had usable signal."""
    measures = {"model": burdens(outcome.prediction)}
    if outcome.reference:
        analysed = ~outcome.prediction.columns["missing"]
        return {"reference": step_burdens(outcome.reference, analysed)} | measures
    return measures


def burden_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each recording and event."""
    import pandas as pd

    rows = []
    for outcome in outcomes:
        measures = recording_burdens(outcome)
        model, reference = measures["model"], measures.get("reference", {})
        rows += [
            {
                "recording": outcome.recording,
                "subject": outcome.subject,
                "label": event,
                "analysed_minutes": model["analysed_minutes"],
                "burden": model[f"{event}_burden"],
                "low": model[f"{event}_burden_low"],
                "high": model[f"{event}_burden_high"],
                "episodes": model[f"{event}_episodes"],
                "reference_burden": reference.get(f"{event}_burden", np.nan),
                "reference_episodes": reference.get(f"{event}_episodes", np.nan),
            }
            for event in outcome.prediction.annotations.names[1:]
        ]
    return pd.DataFrame(rows)


def episode_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each predicted episode."""
    import pandas as pd

    tables = {o.recording: episodes(o.prediction).to_data_frame() for o in outcomes}
    return pd.concat(tables, names=["recording"]).reset_index(0)
