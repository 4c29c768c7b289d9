"""A few seconds of signal, with marks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from physiohmm.arrays import Integers
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import style
from physiohmm.reporting.comparison import chosen
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.signals.annotations import Annotations
from physiohmm.wording import counted

MODEL, REFERENCE = 0.92, 0.0  # where each one's lane starts, as a share of the height
_LANE = 0.08


def start_recordings(document: Document, data: ReportData, legend: str) -> dict[str, str]:
    """Open the section, and choose what it draws."""
    document.section("Recordings")
    reasons = chosen(data)
    if reasons:
        document.text(
            f"{len(reasons)} of {counted(len(data.outcomes), 'recording')}, as labelled by "
            f"“{data.leader}”; all are in {data.leader}/predictions/. {legend}"
        )
    return reasons


def strip_figure(outcome: Outcome) -> tuple[Figure, Axes]:
    """The signal, with room for the model's marks above it and the reference's below."""
    figure, (axes,) = style.panels(1, 1, 2.1)
    draw_strip(axes, outcome)
    axes.set_title(f"Recording {style.short(outcome.recording, 80)}", weight="bold", pad=9)
    lanes = {"Model": MODEL} | ({"Reference": REFERENCE} if outcome.reference else {})
    low, high = axes.get_ylim()
    axes.set_yticks([low + (high - low) * (y + _LANE / 2) for y in lanes.values()], list(lanes))
    return figure, axes


def draw_strip(axes: Axes, outcome: Outcome) -> None:
    details = outcome.prediction.details
    samples, rate, onset = details["strip"], details["strip_rate"], details["strip_onset"]
    axes.plot(onset + np.arange(len(samples)) / rate, samples, color=style.INK, linewidth=0.7)
    axes.margins(y=0.22)
    axes.set(xlim=(onset, onset + max(len(samples), 1) / rate), ylim=axes.get_ylim(), yticks=[])
    axes.set_xlabel("Seconds from the start of the recording")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0, pad=10)  # Room for the letter of a beat at the edge.


def visible(axes: Axes, marks: Annotations) -> Integers:
    """The labelled marks that reach into the axes' stretch of time."""
    start, end = axes.get_xlim()
    inside = (marks.onsets + marks.durations >= start) & (marks.onsets <= end)
    return np.flatnonzero(inside & (marks.labels >= 0))


def draw_spans(
    axes: Axes, marks: Annotations, lane: float, height: float = _LANE, alpha: float = 1.0
) -> None:
    rows = visible(axes, marks)
    for label in np.unique(marks.labels[rows]):
        labelled = rows[marks.labels[rows] == label]
        axes.broken_barh(
            list(zip(marks.onsets[labelled], marks.durations[labelled], strict=True)),
            (lane, height),
            facecolor=style.colour(label),
            alpha=alpha,
            transform=axes.get_xaxis_transform(),
            rasterized=len(labelled) > 300,
        )
