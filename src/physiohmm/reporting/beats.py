"""Heartbeats: scores by EC57, each class's typical beat, the typical mistakes, and strips."""

import numpy as np
from matplotlib.axes import Axes

from physiohmm.reporting import strips, style
from physiohmm.reporting.comparison import evenly
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.signals.ecg import RATE
from physiohmm.signals.marks import Marks
from physiohmm.tasks.base import Outcome
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.scoring import reference_labels
from physiohmm.tasks.beats.shapes import LAGS

_MEANINGS = ("normal", "supraventricular", "ventricular", "fusion", "paced or unknown")
_MILLISECONDS = 1000 * LAGS / RATE
_MOST_LINES = 25
_MISTAKES = 4


def write(document: Document, material: Material) -> None:
    if not material.outcomes:
        return
    document.section("Beats")
    if material.scored:
        _ec57(document, material)
    _typical(document, material)
    if material.scored:
        _mistakes(document, material)
    legend = "Each strip lies around an unusual beat. A boxed label differs from the reference."
    for name, reason in strips.start_recordings(document, material, legend).items():
        _strip(document, material.outcomes[name], reason)


def _ec57(document: Document, material: Material) -> None:
    rows = [
        {
            "Model": name,
            "Class": label,
            "Reference beats": own["reference"],
            "False negatives": own["missed"],
            "False positives": own["extra"],
            "Sensitivity": own["sensitivity"],
            "Precision": own["precision"],
            "F1": own["f1"],
        }
        for name, model in material.scored.items()
        for label, own in {"any beat": model.metrics["detection"], **model.metrics["ec57"]}.items()
    ]
    caption = (
        "Scores after ANSI/AAMI EC57, in which missed and extra beats count too. Calling a fusion "
        "beat V, or a Q beat S or V, is not held against S and V, so F1 may differ from the above."
    )
    document.table("ec57", rows, caption, shown=48)


def _typical(document: Document, material: Material) -> None:
    shapes = np.array([o.prediction.details["typical"] for o in material.outcomes.values()])
    figure, grid = style.panels(len(LABELS), len(LABELS), 2.2, sharey=True, sharex=True)
    for label, axes in enumerate(grid):
        own = shapes[~np.isnan(shapes[:, label, 0]), label]
        axes.set_title(f"{LABELS[label]}: {_MEANINGS[label]}", fontsize=9)
        if not len(own):
            axes.text(0.5, 0.5, "never given", ha="center", transform=axes.transAxes)
            continue
        axes.plot(_MILLISECONDS, np.transpose(evenly(list(own), _MOST_LINES)), style.PALE, lw=0.7)
        axes.plot(_MILLISECONDS, np.median(own, axis=0), color=style.BLUE, linewidth=1.8)
    grid[0].set_ylabel("Relative height")
    figure.supxlabel("Milliseconds from the QRS complex", fontsize=9)
    caption = (
        f"The typical beat of each class, as labelled by “{material.leader}”: the median within a "
        "recording (grey), and across recordings (blue)."
    )
    document.figure("typical beats", figure, caption)


def _mistakes(document: Document, material: Material) -> None:
    recordings = material.models[material.leader].metrics["recordings"]
    counts = np.array([own["confusion"] for own in recordings.values()])
    wrong = counts.sum(axis=0) * (1 - np.eye(len(LABELS), dtype=int))
    pairs = sorted(map(tuple, np.argwhere(wrong)), key=lambda pair: -wrong[pair])[:_MISTAKES]
    if not pairs:
        return
    sources = [list(recordings)[counts[:, truth, given].argmax()] for truth, given in pairs]
    beats = {entry.recording: entry.features for entry in material.entries(sources)}
    figure, grid = style.panels(len(pairs), _MISTAKES, 2.5, sharey=True)
    for axes, (truth, given), name in zip(grid, pairs, sources, strict=True):
        outcome = material.outcomes[name]
        marks, shapes = outcome.prediction.marks, beats[name].shapes
        references = reference_labels(marks.onsets, outcome.reference)
        own = shapes[(references == truth) & (marks.labels == given)]
        drawn = np.transpose(evenly(list(own), _MOST_LINES))
        axes.plot(_MILLISECONDS, drawn, color=style.RED, linewidth=0.6, alpha=0.6)
        axes.plot(_MILLISECONDS, outcome.prediction.details["typical"][0], color=style.INK)
        mistake = f"{LABELS[truth]} called {LABELS[given]}: {wrong[truth, given]:,}"
        axes.set_title(f"{mistake}\n{len(own):,} in {style.short(name, 14)}")
    figure.supxlabel("Milliseconds from the QRS complex", fontsize=9)
    caption = (
        "The commonest mistakes, each from the recording with most of them: mistaken beats "
        "(orange) against the median of those that were called N there (black)."
    )
    document.figure("mistakes", figure, caption)


def _strip(document: Document, outcome: Outcome, reason: str) -> None:
    figure, axes = strips.strip_figure(outcome)
    marks = outcome.prediction.marks
    references = reference_labels(marks.onsets, outcome.reference)
    differs = (references != marks.labels) & (outcome.reference is not None)
    for row in strips.visible(axes, marks):
        _letter(axes, marks, row, strips.MODEL, boxed=differs[row])
    if outcome.reference:
        for row in strips.visible(axes, outcome.reference):
            _letter(axes, outcome.reference, row, strips.REFERENCE + 0.01, boxed=False)
    document.figure(f"strip {outcome.recording}", figure, reason)


def _letter(axes: Axes, marks: Marks, row: int, lane: float, *, boxed: bool) -> None:
    label = marks.names[marks.labels[row]]
    axes.text(
        marks.onsets[row],
        lane,
        label,
        ha="center",
        va="bottom",
        weight="normal" if label == "N" else "bold",
        bbox={"fill": False, "edgecolor": style.RED, "pad": 2} if boxed else None,
        transform=axes.get_xaxis_transform(),
    )
