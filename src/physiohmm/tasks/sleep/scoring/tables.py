"""The cohort's table of sleep statistics, and its agreement with the reference."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.summary import number
from physiohmm.io.stages import StageSet
from physiohmm.measures.lights import in_bed
from physiohmm.measures.night import defined, unscored_epochs
from physiohmm.measures.statistics import (
    MOST_UNSCORED,
    knowable_statistics,
)
from physiohmm.models.prediction import Outcome, Prediction

if TYPE_CHECKING:
    import pandas as pd

_ESTIMATES = ["decoded", "mean", "low", "high", "reference"]
# What each missing minute could add a minute to, besides the minutes in each stage.
_TOTALS = ("total_sleep_time", "wake_after_sleep_onset")


class Statistic(NamedTuple):
    """A night's statistic: as decoded, over sampled paths, and by a nearly whole reference."""

    recording: str
    subject: str
    statistic: str
    decoded: float
    mean: float
    low: float
    high: float
    reference: float


def scored_labels(prediction: Prediction) -> Integers:
    """(epochs,) the labels, with -1 in the `unscored_epochs`."""
    return np.where(unscored_epochs(prediction), -1, prediction.annotations.labels)


def statistics_table(outcomes: Iterable[Outcome], stages: StageSet) -> pd.DataFrame:
    """The `night_statistics` of each night."""
    import pandas as pd

    rows = [row for outcome in outcomes for row in night_statistics(outcome, stages)]
    return pd.DataFrame(rows, columns=Statistic._fields)


def night_statistics(outcome: Outcome, stages: StageSet) -> Iterator[Statistic]:
    """Each sleep statistic of one night."""
    hypnogram, details = outcome.prediction.annotations, outcome.prediction.details
    bed, epoch = in_bed(hypnogram, outcome.lights), float(hypnogram.durations[0])
    unscored = unscored_epochs(outcome.prediction)[bed]

    def statistics_of(paths: Integers) -> dict[str, Floats]:
        return knowable_statistics(np.where(unscored, -1, paths[:, bed]), stages, epoch)

    decoded, sampled = statistics_of(hypnogram.labels[None]), statistics_of(details["paths"])
    expected = {}
    if outcome.reference is not None:
        reference = outcome.reference.labels[None, bed]
        if (reference < 0).sum() <= MOST_UNSCORED * reference.size:
            expected = knowable_statistics(reference, stages, epoch)
    missing = unscored.sum() * epoch / 60
    for statistics in (decoded, sampled):
        statistics["missing_time"] = np.array([missing])
    for name, values in decoded.items():
        low, high = np.quantile(defined(sampled[name]), [0.025, 0.975])
        if name in _TOTALS or name.startswith("minutes_"):
            high += missing
        elif name == "sleep_efficiency" and missing:
            high += 100 * unscored.mean()
        mean = defined(sampled[name]).mean()
        low, high = (
            np.minimum(low, mean),
            np.maximum(high, mean),
        )  # A few far paths can pull it out.
        if not details["has_intervals"]:
            low = high = np.nan
        by_reference = expected[name][0] if name in expected else np.nan
        yield Statistic(
            outcome.recording,
            outcome.subject,
            name,
            values[0],
            float(mean),
            low,
            high,
            by_reference,
        )


def statistics_agreement(statistics: pd.DataFrame) -> dict[str, Any]:
    """For each statistic: means, Bland-Altman bias and limits, and the intervals' coverage."""
    agreement: dict[Any, dict[str, Any]] = {}
    compared = statistics.dropna(subset=["decoded", "mean", "reference"])
    for name, values in compared.groupby("statistic", sort=False):
        decoded, sampled, low, high, reference = values[_ESTIMATES].to_numpy().T
        agreement[name] = {
            "n": len(values),
            "reference": number(reference.mean()),
            **_interval_scores(low, high, reference),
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


def _interval_scores(low: Floats, high: Floats, reference: Floats) -> dict[str, float | None]:
    """Over the nights with an interval. The interval score is Gneiting and Raftery's (2007)."""
    given = ~np.isnan(low)
    if not given.any():
        return dict.fromkeys(["coverage", "width", "interval_score"])
    widths = (high - low)[given]
    misses = np.maximum(np.maximum(low - reference, reference - high), 0)[given]
    return {
        "coverage": number((misses == 0).mean()),
        "width": number(np.median(widths)),
        "interval_score": number((widths + 2 / 0.05 * misses).mean()),
    }


def nights_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """A row for each night: epochs, those that lack all channels or any, confidence, novelty."""
    import pandas as pd

    rows = []
    for outcome in outcomes:
        prediction = outcome.prediction
        novelty = float(prediction.details["novelty"])
        rows.append(
            {
                "recording": outcome.recording,
                "subject": outcome.subject,
                "epochs": len(prediction.annotations.labels),
                "missing": int(prediction.columns["missing"].sum()),
                "incomplete": int((prediction.columns["lost_channels"] > 0).sum()),
                "confidence": round(np.nanmean(prediction.probabilities.max(axis=1)), 4),
                "novelty": round(novelty, 3),
                "unusual": None if np.isnan(novelty) else novelty > 1,
            }
        )
    return pd.DataFrame(rows)
