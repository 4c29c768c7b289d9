"""Heartbeats: scores by EC57, each class's typical beat, the typical mistakes, and strips."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from physiohmm.models.bank import BankEstimator
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import emissions, strips, style
from physiohmm.reporting.comparison import evenly
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.methods import ECG_PHRASE, HRV_PHRASE
from physiohmm.reporting.page import Report
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import RATE
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.scoring import reference_labels
from physiohmm.tasks.beats.shapes import LAGS
from physiohmm.wording import listed, written

_MEANINGS = ("normal", "supraventricular", "ventricular", "fusion", "paced or unknown")
_MILLISECONDS = 1000 * LAGS / RATE
_MOST_LINES = 25
_MISTAKES = 4


_BEAT_SOURCES = {
    "given": "Beat times were given, not detected, so the scores hold no errors of detection.",
    "detected": "Beats were detected in the ECG. Kappa and accuracy count only the beats that were "
    "found; the scores by EC57 also count missed and extra ones.",
    "mixed": "Beat times were given for some recordings, and detected in the others.",
}


class BeatsReport(Report):
    def write_recordings(self, document: Document, data: ReportData) -> None:
        document.section("Beats")
        if data.scored:
            _ec57(document, data)
        _typical(document, data)
        if data.scored:
            _mistakes(document, data)
        legend = "Each strip lies around an unusual beat."
        if data.scored:
            legend += " A boxed label differs from the reference."
        for name, reason in strips.start_recordings(document, data, legend).items():
            _strip(document, data.outcomes[name], reason)

    def headline(self, data: ReportData) -> str:
        by_class = data.models[data.leader].metrics["ec57"]
        scores = (f"{written(by_class[label]['f1'])} for {label}" for label in "SV")
        return f"By ANSI/AAMI EC57, the F1 of “{data.leader}” is {listed(scores)} beats."

    def caveats(self, data: ReportData) -> Iterator[str]:
        if data.scored:
            yield _BEAT_SOURCES[_beat_source(data)]

    def preparation(self, data: ReportData) -> Iterator[str]:
        yield ECG_PHRASE
        if data.outcomes:
            source = _beat_source(data).replace("mixed", "partly given and partly detected")
            yield f"Beat times were {source}."
            yield f"In the usable signal, {HRV_PHRASE}"

    def scoring(self) -> str:
        return (
            "Beats were matched to the reference within 150 ms, and scored in the five classes of "
            "ANSI/AAMI EC57. Symbols were assigned to them as by de Chazal et al. (2004), with "
            "atrial and nodal escape beats in N."
        )


def _beat_source(data: ReportData) -> str:
    detected = {bool(o.prediction.details["detected"]) for o in data.outcomes.values()}
    return "mixed" if len(detected) > 1 else "detected" if True in detected else "given"


def write_bank(document: Document, name: str, estimator: BankEstimator, remark: str = "") -> None:
    """Each class's HMM: its transitions, and the level that each state emits."""
    emissions.write_bank_transitions(document, name, estimator.bank, remark)
    models, encoder = estimator.bank.models, estimator.encoder
    means = {label: emissions.state_means(model, encoder) for label, model in models.items()}
    levels = {label: states[:, 0] for label, states in means.items() if states is not None}
    if not levels:
        return
    figure, grid = style.panels(len(levels), 5, 2.0, sharey=True)
    for axes, (label, states) in zip(grid, levels.items(), strict=True):
        axes.axhline(0, color=style.PALE)
        axes.plot(1 + np.arange(len(states)), states, "o-", color=style.BLUE, markersize=3)
        axes.set(title=label, xlabel="State")
        axes.locator_params(axis="x", integer=True, nbins=5)
    projected = encoder.projection is not None and encoder.projection.axes is not None
    grid[0].set_ylabel("First discriminant" if projected else "Mean level")
    caption = "What each state emits. In a left-to-right model, the states trace the class's beat."
    document.figure(f"{name} emissions", figure, caption)


def _ec57(document: Document, data: ReportData) -> None:
    rows = [
        {
            "Model": name,
            "Class": label,
            "Reference beats": scores["reference"],
            "False negatives": scores["missed"],
            "False positives": scores["extra"],
            "Sensitivity": scores["sensitivity"],
            "Precision": scores["precision"],
            "F1": scores["f1"],
        }
        for name, model in data.scored.items()
        for label, scores in {
            "any beat": model.metrics["detection"],
            **model.metrics["ec57"],
        }.items()
    ]
    caption = (
        "Scores after ANSI/AAMI EC57, in which missed and extra beats count too. Calling a fusion "
        "beat V, or a Q beat S or V, is not held against S and V, so F1 may differ from the above."
    )
    document.table("ec57", rows, caption, shown=48)


def _typical(document: Document, data: ReportData) -> None:
    shapes = np.array([o.prediction.details["typical"] for o in data.outcomes.values()])
    figure, grid = style.panels(len(LABELS), len(LABELS), 2.2, sharey=True, sharex=True)
    for label, axes in enumerate(grid):
        medians = shapes[~np.isnan(shapes[:, label, 0]), label]
        axes.set_title(f"{LABELS[label]}: {_MEANINGS[label]}", fontsize=9)
        if not len(medians):
            axes.text(0.5, 0.5, "never given", ha="center", transform=axes.transAxes)
            continue
        axes.plot(
            _MILLISECONDS, np.transpose(evenly(list(medians), _MOST_LINES)), style.PALE, lw=0.7
        )
        axes.plot(_MILLISECONDS, np.median(medians, axis=0), color=style.BLUE, linewidth=1.8)
    grid[0].set_ylabel("Relative height")
    figure.supxlabel("Milliseconds from the QRS complex", fontsize=9)
    caption = (
        f"The typical beat of each class, as labelled by “{data.leader}”: the median within a "
        "recording (grey), and across recordings (blue)."
    )
    document.figure("typical beats", figure, caption)


def _mistakes(document: Document, data: ReportData) -> None:
    recordings = data.models[data.leader].metrics["recordings"]
    counts = np.array([scores["confusion"] for scores in recordings.values()])
    wrong = counts.sum(axis=0) * (1 - np.eye(len(LABELS), dtype=int))
    pairs = sorted(map(tuple, np.argwhere(wrong)), key=lambda pair: -wrong[pair])[:_MISTAKES]
    if not pairs:
        return
    sources = [list(recordings)[counts[:, truth, given].argmax()] for truth, given in pairs]
    beats = {example.recording: example.features for example in data.examples(sources)}
    figure, grid = style.panels(len(pairs), _MISTAKES, 2.5, sharey=True)
    for axes, (truth, given), name in zip(grid, pairs, sources, strict=True):
        outcome = data.outcomes[name]
        marks, shapes = outcome.prediction.annotations, beats[name].shapes
        references = reference_labels(marks.onsets, outcome.reference)
        mistaken = shapes[(references == truth) & (marks.labels == given)]
        drawn = np.transpose(evenly(list(mistaken), _MOST_LINES))
        axes.plot(_MILLISECONDS, drawn, color=style.RED, linewidth=0.6, alpha=0.6)
        axes.plot(_MILLISECONDS, outcome.prediction.details["typical"][0], color=style.INK)
        mistake = f"{LABELS[truth]} called {LABELS[given]}: {wrong[truth, given]:,}"
        axes.set_title(f"{mistake}\n{len(mistaken):,} in {style.short(name, 14)}")
    figure.supxlabel("Milliseconds from the QRS complex", fontsize=9)
    caption = (
        "The commonest mistakes, each from the recording with most of them: mistaken beats "
        "(orange) against the median of those that were called N there (black)."
    )
    document.figure("mistakes", figure, caption)


def _strip(document: Document, outcome: Outcome, reason: str) -> None:
    figure, axes = strips.strip_figure(outcome)
    marks = outcome.prediction.annotations
    references = reference_labels(marks.onsets, outcome.reference)
    differs = (references != marks.labels) & (outcome.reference is not None)
    for row in strips.visible(axes, marks):
        _letter(axes, marks, row, strips.MODEL, boxed=differs[row])
    if outcome.reference:
        for row in strips.visible(axes, outcome.reference):
            _letter(axes, outcome.reference, row, strips.REFERENCE + 0.01, boxed=False)
    document.figure(f"strip {outcome.recording}", figure, reason)


def _letter(axes: Axes, marks: Annotations, row: int, lane: float, *, boxed: bool) -> None:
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
