"""ECG waves: the boundaries' errors, the intervals, and strips."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from physiohmm.measures.titles import title
from physiohmm.models.estimator import Estimator
from physiohmm.models.hmm import HMMEstimator
from physiohmm.reporting import emissions, strips, style
from physiohmm.reporting.chains import write_chain
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.methods import ECG_PHRASE
from physiohmm.reporting.page import Report
from physiohmm.tasks.waves.cycle import LABELS, PARTS
from physiohmm.tasks.waves.scoring.boundaries import BOUNDARIES
from physiohmm.tasks.waves.scoring.intervals import INTERVALS, interval_tables
from physiohmm.wording import listed, written


class WavesReport(Report):
    def write_recordings(self, document: Document, data: ReportData) -> None:
        document.section("Boundaries and intervals")
        if data.scored:
            _boundaries(document, data)
            _errors(document, data)
            _mistakes(document, data)
        _intervals(document, data)
        legend = "The model's waves are above the trace, and shaded."
        if data.scored:
            legend += " The reference's are below it. Beats that it leaves unmarked are not scored."
        for name, reason in strips.start_recordings(document, data, legend).items():
            outcome = data.outcomes[name]
            figure, axes = strips.strip_figure(outcome)
            strips.draw_spans(axes, outcome.prediction.annotations, strips.MODEL)
            strips.draw_spans(axes, outcome.prediction.annotations, 0.1, 0.82, alpha=0.15)
            if outcome.reference:
                strips.draw_spans(axes, outcome.reference, strips.REFERENCE)
            style.legend(figure, LABELS, style.PALETTE[: len(LABELS)])
            document.figure(f"strip {name}", figure, reason)

    def headline(self, data: ReportData) -> str:
        boundaries = data.models[data.leader].metrics["boundaries"]
        f1s = (f"{written(scores['f1'])} ({edge})" for edge, scores in boundaries.items())
        return (
            f"Within 150 ms, “{data.leader}” finds boundaries with an F1 of {listed(f1s)}. Kappa "
            "compares the labels at ticks that are 4 ms apart."
        )

    def preparation(self, data: ReportData) -> Iterator[str]:
        yield ECG_PHRASE
        yield (
            "A recording's intervals were the medians over its beats, with each QT corrected by "
            "the RR interval before it."
        )

    def scoring(self) -> str:
        return (
            "Within the stretches that the reference marks, boundaries were matched within 150 ms, "
            "and labels were compared every 4 ms."
        )


def write_cycle(document: Document, name: str, estimator: Estimator[Any, Any, Any, Any]) -> None:
    """The chain between waves and gaps, and what an HMM's states emit."""
    colours = [style.PALE if part % 2 else style.colour(part // 2) for part in range(len(PARTS))]
    caption = "The cardiac cycle's states, merged by wave and gap. A step is 8 ms."
    write_chain(document, name, estimator.label_chain(), colours, caption)
    if isinstance(estimator, HMMEstimator):
        features = [f"{what}, {4 * 2**n} ms" for n in range(5) for what in ("slope", "curvature")]
        states, models = estimator.state_chain().names, [estimator.hmm]
        emissions.write_encoded(document, name, states, features, models, estimator.encoder)


def _boundaries(document: Document, data: ReportData) -> None:
    rows = [
        {
            "Model": name,
            "Boundary": boundary,
            "Reference": scores["reference"],
            "Missed": scores["missed"],
            "Extra": scores["extra"],
            "F1 (%)": None if scores["f1"] is None else 100 * scores["f1"],
            "Mean error (ms)": scores["mean_ms"],
            "SD (ms)": scores["sd_ms"],
        }
        for name, model in data.scored.items()
        for boundary, scores in model.metrics["boundaries"].items()
    ]
    caption = "Boundaries found within 150 ms. An error is the model's time minus the reference's."
    document.table("boundaries", rows, caption, shown=48, digits=1)


def _errors(document: Document, data: ReportData) -> None:
    figure, grid = style.panels(len(BOUNDARIES), 3, 1.8, sharex=True)
    lines = {}
    for axes, boundary in zip(
        grid, sorted(BOUNDARIES, key=lambda b: BOUNDARIES[b][::-1]), strict=True
    ):
        axes.axvline(0, color=style.PALE, zorder=0)
        for index, (name, model) in enumerate(data.scored.items()):
            counts = model.metrics["boundaries"][boundary]["histogram"]
            edges, dashes = model.metrics["histogram_edges_ms"], ("-", "--", ":")[index % 3]
            lines[name] = axes.stairs(counts, edges, color=style.colour(index), ls=dashes, lw=1.3)
        axes.set_title(boundary)
    figure.supxlabel("Model minus reference (ms)", fontsize=9)
    figure.supylabel("Boundaries", fontsize=9)
    style.legend(figure, list(lines), list(lines.values()))
    document.figure("boundary errors", figure, "The errors of the boundaries that were found.")


def _mistakes(document: Document, data: ReportData) -> None:
    rows = [
        {"Recording": name, "Wave": wave, "Reference": scores["reference"]}
        | {"Missed": scores["missed"], "Extra": scores["extra"]}
        for name, recording in data.models[data.leader].metrics["recordings"].items()
        for wave in LABELS
        if (scores := recording["boundaries"][f"{wave} onset"])["missed"] + scores["extra"]
    ]
    rows.sort(key=lambda row: -row["Missed"] - row["Extra"])
    caption = f"Typical mistakes of “{data.leader}”: where most onsets were missed or extra."
    document.table("mistakes", rows, caption, shown=8)


def _intervals(document: Document, data: ReportData) -> None:
    medians = interval_tables(list(data.outcomes.values()))["intervals"]
    rows = []
    for key in INTERVALS:
        known = [value for value in medians[key] if not np.isnan(value)]
        low, middle, high = np.quantile(known or [np.nan], [0.25, 0.5, 0.75])
        rows.append(
            {
                "Interval": title(key, ()).removesuffix(" (ms)"),
                "Recordings": len(known),
                "Median": middle,
            }
            | {"Lower quartile": low, "Upper quartile": high}
        )
    caption = (
        "Intervals in ms, over the recordings' medians. Each recording's and each beat's are in "
        f"{data.leader}/tables/."
    )
    document.table("intervals", rows, caption, digits=0)
