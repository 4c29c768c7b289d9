"""A few nights in detail."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from physiohmm.io.stages import StageSet
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import style
from physiohmm.reporting.comparison import chosen
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.plots import draw_signed
from physiohmm.signals.table import FeatureTable, column_quantiles
from physiohmm.tasks.sleep.report import agreement
from physiohmm.tasks.sleep.report.figure import (
    MOST_COLUMNS,
    REVIEWED,
    night_figure,
    spectrogram_figure,
    time_axis,
)
from physiohmm.tasks.sleep.scoring.review import review_table
from physiohmm.tasks.sleep.scoring.tables import nights_table
from physiohmm.wording import counted, listed

_MOST_FEATURES = 15


def write(document: Document, data: ReportData) -> None:
    document.section("Nights")
    nights = nights_table(data.outcomes.values()).set_index("recording")
    by_novelty = nights.sort_values("novelty", ascending=False, kind="stable")
    unusual = by_novelty.index[by_novelty.unusual.eq(True)].tolist()
    reasons, leader = chosen(data, unusual), data.leader
    document.text(
        f"{len(reasons)} of {counted(len(nights), 'night')}, as staged by “{leader}”. Every night "
        f"is in {leader}/predictions/, and its statistics and stretches to review are in "
        f"{leader}/tables/. Numbers above the probabilities rank the stretches to review.",
        "The intervals were calibrated on the model's held-out training subjects, and hold for "
        "recordings and scorers like theirs."
        if any(outcome.prediction.details["has_intervals"] for outcome in data.outcomes.values())
        else "The statistics have no intervals, since the model was not calibrated on enough "
        "scored subjects. Twelve always suffice.",
    )
    if unusual:
        document.text(
            f"Unlike the model's training data, so check the channels: {listed(unusual, 10)}.",
            kind="caveat",
        )
    features = {example.recording: example.features for example in data.examples(list(reasons))}
    for name, reason in reasons.items():
        outcome, epochs, missing = data.outcomes[name], nights.epochs[name], nights.missing[name]
        stages = data.stages(outcome.prediction.annotations.names)
        figure, top = detailed_night(outcome, stages, features[name])
        caption = [
            reason,
            "Unlike the model's training data." if name in unusual else "",
            f"Of {counted(epochs, 'epoch')}, {missing:,} had no usable signal.",
            top,
        ]
        document.figure(f"night {name}", figure, " ".join(filter(None, caption)))
        rows = agreement.night_rows(outcome, stages)
        units = "Sampled: mean, and any 95% interval, over sampled paths."
        document.table(f"night {name} statistics", rows, units, digits=1, beside=True)
        doubts = "What to review, by expected wrong epochs. “From” is the time since the start."
        rows = _review(outcome)
        document.table(f"night {name} review", rows, doubts, shown=REVIEWED, digits=1, beside=True)


def detailed_night(
    outcome: Outcome, stages: StageSet, table: FeatureTable, title: str = ""
) -> tuple[Figure, str]:
    """A night under its spectrogram or else its features, and a sentence that says which."""
    if not table.names:
        return night_figure(outcome, stages, title)[0], ""
    edges, _ = time_axis(outcome)
    if table.spectrogram is None or np.isnan(table.spectrogram).all():
        figure, axes = night_figure(outcome, stages, title, spare=1.6)
        return figure, _draw_features(axes, table, edges[0], edges[-1])
    figure = spectrogram_figure(outcome, stages, table.spectrogram, title)
    return figure, "On top is the spectrogram of the first EEG channel."


def _draw_features(axes: Axes, table: FeatureTable, start: float, end: float) -> str:
    shown = np.unique(np.linspace(0, len(table.names) - 1, _MOST_FEATURES).round().astype(int))
    values = table.values[:: 1 + len(table.onsets) // MOST_COLUMNS, shown].astype(float)
    low, middle, high = column_quantiles(values)
    scaled = (values - middle) / np.where(high > low, high - low, np.inf)
    extent = start, end, len(shown) - 0.5, -0.5
    draw_signed(axes, scaled.T, vmin=-0.8, vmax=0.8, extent=extent)
    names = [style.short(table.names[index], 22) for index in shown]
    axes.set_yticks(range(len(shown)), names, fontsize=6)
    axes.tick_params(axis="y", length=0)
    return (
        f"On top are {len(shown)} of {counted(len(table.names), 'feature')}: red is above the "
        "night's median, and blue below."
    )


def _review(outcome: Outcome) -> list[dict[str, Any]]:
    return [
        {
            "Rank": row["rank"],
            "From": _elapsed(row["onset"]),
            "Epoch": row["first_epoch"],
            **({"Clock": row["clock"]} if isinstance(row["clock"], str) else {}),
            "Minutes": row["duration"] / 60,
            "Label": row["label"],
            "Or": row["alternative"],
            "Errors": row["expected_errors"],
        }
        for row in review_table([outcome]).to_dict("records")
    ]


def _elapsed(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
