"""How sleep statistics and bout lengths agree with the reference's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from physiohmm.arrays import Integers
from physiohmm.io.stages import StageSet
from physiohmm.measures.night import unscored_epochs
from physiohmm.measures.titles import title
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import style
from physiohmm.reporting.comparison import evenly
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.hypnogram import stage_order
from physiohmm.reporting.plots import log_minutes
from physiohmm.signals.epochs import bouts
from physiohmm.tasks.sleep.scoring.tables import statistics_table
from physiohmm.wording import Estimate, counted

_MOST_NIGHTS = 200
_MOST_PANELS = 16


def write(document: Document, data: ReportData) -> None:
    document.section("Sleep statistics")
    scored = [outcome for outcome in data.outcomes.values() if outcome.reference]
    nights, stages = (
        evenly(scored, _MOST_NIGHTS),
        data.stages(scored[0].prediction.annotations.names),
    )
    measured, statistics = (
        data.models[data.leader].metrics["sleep_statistics"],
        statistics_table(nights, stages),
    )
    names = [name for name in statistics.statistic.unique() if name != "time_in_bed"]
    agreement = {name: measured[name] for name in names if name in measured}
    drawn = (
        f" An even sample of {len(nights)} nights is drawn." if len(nights) < len(scored) else ""
    )
    document.text(
        f"These are from “{data.leader}”. A decoded hypnogram is often smoother than a real "
        "night, so each statistic is also given as its mean over paths sampled from the model.",
        "Without lights-off and lights-on in the sheet, time in bed is the whole recording."
        if any(None in outcome.lights for outcome in scored)
        else "",
        "No night has enough labels and signal to compare its statistics." if not agreement else "",
    )
    if agreement:
        _agreement(document, agreement)
        _bland_altman(document, agreement, statistics, drawn)
    _bouts(document, nights, stages, drawn)


def night_rows(outcome: Outcome, stages: StageSet) -> list[dict[str, Any]]:
    rows = [
        row
        for row in statistics_table([outcome], stages).to_dict("records")
        if _is_main(row["statistic"])
    ]
    compared = not all(np.isnan(row["reference"]) for row in rows)
    return [
        {"Statistic": title(row["statistic"], ())}
        | ({"Reference": row["reference"]} if compared else {})
        | {"Decoded": row["decoded"], "Sampled": Estimate(row["mean"], (row["low"], row["high"]))}
        for row in rows
    ]


def _is_main(statistic: str) -> bool:
    return statistic not in ("time_in_bed", "missing_time") and not statistic.startswith(
        "mean_bout_"
    )


def _agreement(document: Document, agreement: dict[str, Any]) -> None:
    has_intervals = all(scores["coverage"] is not None for scores in agreement.values())
    rows = [
        {
            "Statistic": title(name, ()),
            "Nights": scores["n"],
            "Reference mean": scores["reference"],
            "Bias, decoded": Estimate(scores["decoded"]["bias"], scores["decoded"]["limits"]),
            "Bias, sampled": Estimate(scores["sampled"]["bias"], scores["sampled"]["limits"]),
        }
        | ({"Coverage (%)": 100 * scores["coverage"]} if has_intervals else {})
        for name, scores in agreement.items()
    ]
    caption = "Model minus reference, with 95% limits of agreement."
    if has_intervals:
        caption += (
            " Coverage is the share of nights whose 95% interval holds the reference's value."
        )
    document.table("sleep statistics", rows, caption, digits=1)


def _bland_altman(
    document: Document,
    agreement: dict[str, Any],
    statistics: pd.DataFrame,
    drawn: str,
) -> None:
    names = [name for name in agreement if _is_main(name)][:_MOST_PANELS]
    figure, grid = style.panels(len(names), 4, 1.9)
    for axes, name in zip(grid, names, strict=True):
        model, reference = (
            statistics[statistics.statistic == name][["mean", "reference"]].to_numpy().T
        )
        axes.axhline(0, color=style.PALE, zorder=0)
        axes.scatter((model + reference) / 2, model - reference, 9, style.BLUE, alpha=0.7, lw=0)
        sampled = agreement[name]["sampled"]
        for level, dashes in zip([sampled["bias"], *sampled["limits"]], "-::", strict=True):
            if level is not None:
                axes.axhline(level, color=style.INK, linestyle=dashes, linewidth=0.9)
        axes.set_title(style.short(title(name, ()), 28))
        axes.locator_params(nbins=4)
    figure.supxlabel("Mean of model and reference", fontsize=9)
    figure.supylabel("Model minus reference", fontsize=9)
    caption = (
        "Bland-Altman plots of the sampled estimates, with a dot for a night. The solid line is "
        f"the bias, and the dotted ones are the limits of agreement, over all nights.{drawn}"
    )
    document.figure("bland altman", figure, caption)


def _bouts(document: Document, nights: Sequence[Outcome], stages: StageSet, drawn: str) -> None:
    references = [
        np.where(unscored_epochs(night.prediction), -1, night.reference.labels)
        for night in nights
        if night.reference
    ]
    decoded = [night.prediction.annotations.labels for night in nights]
    sampled = [night.prediction.details["paths"][0] for night in nights]
    sources = {
        "Reference": (references, style.INK, "-"),
        "Decoded": (decoded, style.ORANGE, "--"),
        "Sampled": (sampled, style.BLUE, ":"),
    }
    minutes, order = (
        nights[0].prediction.annotations.durations[0] / 60,
        stage_order(stages)[:_MOST_PANELS],
    )
    figure, grid = style.panels(len(order), 3, 2.0, sharey=True)
    lines = {}
    for source, (paths, colour, dashes) in sources.items():
        kinds, lengths = _scored_bouts(paths, references)
        for axes, stage in zip(grid, order, strict=True):
            epochs, counts = np.unique(lengths[kinds == stage], return_counts=True)
            lasting = counts[::-1].cumsum()[::-1] / max(int(counts.sum()), 1)
            if len(epochs):  # All bouts last at least one epoch, and none outlasts the longest.
                epochs, lasting = np.r_[0.5, epochs, epochs[-1]], np.r_[1, lasting, 0]
            (lines[source],) = axes.step(epochs * minutes, lasting, dashes, color=colour)
            if source == "Reference":
                axes.set_title(
                    f"{style.short(stages.names[stage], 12)}: {counted(int(counts.sum()), 'bout')}"
                )
                axes.set(
                    xlim=(0.8 * minutes, minutes * max(lengths.max(initial=0), 10)), ylim=(0, 1.03)
                )
    for axes in grid:
        log_minutes(axes)
    figure.supylabel("Share lasting at least so long", fontsize=9)
    style.legend(figure, list(lines), list(lines.values()))
    caption = (
        "Bout lengths in minutes, on the scored epochs with signal. The counts are the "
        f"reference's.{drawn}"
    )
    document.figure("bouts", figure, caption)


def _scored_bouts(paths: Sequence[Integers], references: Sequence[Integers]) -> Integers:
    """(2, bouts) stages and lengths. The reference's gaps cut the model's bouts too."""
    pairs = zip(paths, references, strict=True)
    return np.hstack([np.array(bouts(np.where(known < 0, -1, path))) for path, known in pairs])
