"""Segments: the labels along a few recordings."""

import numpy as np
from matplotlib.axes import Axes

from physiohmm.reporting import strips, style
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.tasks.base import Outcome

_MOST_CLASSES = 20


def write(document: Document, material: Material) -> None:
    legend = "Each has its first seconds of signal, and its labels from start to end."
    for name, reason in strips.start_recordings(document, material, legend).items():
        outcome = material.outcomes[name]
        rows = min(len(outcome.prediction.marks.names), _MOST_CLASSES)
        figure, (signal, labels) = style.panels(
            2, 1, 1.35 + 0.11 * rows, height_ratios=[4, rows + 1]
        )
        strips.draw_strip(signal, outcome)
        signal.set_title(f"Recording {style.short(name, 60)}: the first seconds", weight="bold")
        signal.set_xlabel("")
        labels.set_title("The whole recording")
        _draw_labels(labels, outcome)
        sides = ["Model", "Reference"][: 1 + bool(outcome.reference)]
        style.legend(figure, sides, [style.BLUE, style.GREY][: len(sides)])
        found = " The model found the stretches itself." * bool(outcome.prediction.details["found"])
        document.figure(f"segments {name}", figure, reason + found)


def _draw_labels(axes: Axes, outcome: Outcome) -> None:
    """A row for each class, with the model's stretches above the reference's."""
    predicted = outcome.prediction.marks
    sides = [(predicted, style.BLUE, -0.4)]
    if outcome.reference:
        sides.append((outcome.reference, style.GREY, 0))
    for marks, colour, top in sides:
        for label in np.unique(marks.labels[marks.labels >= 0]):
            own = marks.labels == label
            spans = list(zip(marks.onsets[own], marks.durations[own], strict=True))
            many = len(spans) > 300
            axes.broken_barh(spans, (label + top, 0.4), color=colour, lw=0.3, rasterized=many)
    places = range(0, len(predicted.names), -(-len(predicted.names) // _MOST_CLASSES))
    axes.set_yticks(places, [style.short(predicted.names[place]) for place in places])
    axes.set(
        ylim=(len(predicted.names) - 0.4, -0.6), xlabel="Seconds from the start of the recording"
    )
    axes.margins(x=0)
