"""ECG waves: the boundaries' errors, the intervals, and strips."""

import numpy as np

from physiohmm.reporting import strips, style
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.intervals import interval_tables
from physiohmm.tasks.waves.scoring import BOUNDARIES

_INTERVALS = {
    "rr_ms": "RR",
    "pr_ms": "PR",
    "qrs_ms": "QRS",
    "qt_ms": "QT",
    "qtc_bazett_ms": "QTc, Bazett",
    "qtc_fridericia_ms": "QTc, Fridericia",
}


def write(document: Document, material: Material) -> None:
    if not material.outcomes:
        return
    document.section("Boundaries and intervals")
    if material.scored:
        _boundaries(document, material)
        _errors(document, material)
        _mistakes(document, material)
    _intervals(document, material)
    legend = (
        "The model's waves are above the trace and shaded, and the reference's are below it. "
        "Beats that the reference leaves unmarked are not scored."
    )
    for name, reason in strips.start_recordings(document, material, legend).items():
        outcome = material.outcomes[name]
        figure, axes = strips.strip_figure(outcome)
        strips.draw_spans(axes, outcome.prediction.marks, strips.MODEL)
        strips.draw_spans(axes, outcome.prediction.marks, 0.1, 0.82, alpha=0.15)
        if outcome.reference:
            strips.draw_spans(axes, outcome.reference, strips.REFERENCE)
        style.legend(figure, LABELS, style.PALETTE[: len(LABELS)])
        document.figure(f"strip {name}", figure, reason)


def _boundaries(document: Document, material: Material) -> None:
    rows = [
        {
            "Model": name,
            "Boundary": boundary,
            "Reference": own["reference"],
            "Missed": own["missed"],
            "Extra": own["extra"],
            "F1 (%)": None if own["f1"] is None else 100 * own["f1"],
            "Mean error (ms)": own["mean_ms"],
            "SD (ms)": own["sd_ms"],
        }
        for name, model in material.scored.items()
        for boundary, own in model.metrics["boundaries"].items()
    ]
    caption = "Boundaries found within 150 ms. An error is the model's time minus the reference's."
    document.table("boundaries", rows, caption, shown=48, digits=1)


def _errors(document: Document, material: Material) -> None:
    figure, grid = style.panels(len(BOUNDARIES), 3, 1.8, sharex=True)
    lines = {}
    for axes, boundary in zip(
        grid, sorted(BOUNDARIES, key=lambda b: BOUNDARIES[b][::-1]), strict=True
    ):
        axes.axvline(0, color=style.PALE, zorder=0)
        for index, (name, model) in enumerate(material.scored.items()):
            counts = model.metrics["boundaries"][boundary]["histogram"]
            edges, dashes = model.metrics["histogram_edges_ms"], ("-", "--", ":")[index % 3]
            lines[name] = axes.stairs(counts, edges, color=style.colour(index), ls=dashes, lw=1.3)
        axes.set_title(boundary)
    figure.supxlabel("Model minus reference (ms)", fontsize=9)
    figure.supylabel("Boundaries", fontsize=9)
    style.legend(figure, list(lines), list(lines.values()))
    document.figure("boundary errors", figure, "The errors of the boundaries that were found.")


def _mistakes(document: Document, material: Material) -> None:
    rows = [
        {"Recording": name, "Wave": wave, "Reference": own["reference"]}
        | {"Missed": own["missed"], "Extra": own["extra"]}
        for name, scores in material.models[material.leader].metrics["recordings"].items()
        for wave in LABELS
        if (own := scores["boundaries"][f"{wave} onset"])["missed"] + own["extra"]
    ]
    rows.sort(key=lambda row: -row["Missed"] - row["Extra"])
    caption = f"Typical mistakes of “{material.leader}”: where most onsets were missed or extra."
    document.table("mistakes", rows, caption, shown=8)


def _intervals(document: Document, material: Material) -> None:
    medians = interval_tables(list(material.outcomes.values()))["intervals"]
    rows = []
    for key, title in _INTERVALS.items():
        known = [value for value in medians[key] if not np.isnan(value)]
        low, middle, high = np.quantile(known or [np.nan], [0.25, 0.5, 0.75])
        rows.append(
            {"Interval": title, "Recordings": len(known), "Median": middle}
            | {"Lower quartile": low, "Upper quartile": high}
        )
    caption = (
        "Intervals in ms, over the recordings' medians. Each recording's and each beat's are in "
        f"{material.leader}/tables/."
    )
    document.table("intervals", rows, caption, digits=0)
