"""Segments: the labels along a few recordings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from physiohmm.arrays import Floats
from physiohmm.markov import Autoregressive
from physiohmm.models.bank import BankEstimator
from physiohmm.models.prediction import Outcome
from physiohmm.models.transitions import step_transitions
from physiohmm.reporting import emissions, strips, style
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.page import Report
from physiohmm.tasks.segments.features import Framing

_MOST_CLASSES, _MOST_SPECTRA = 20, 12


class SegmentsReport(Report):
    def write_recordings(self, document: Document, data: ReportData) -> None:
        _recordings(document, data)

    def scoring(self) -> str:
        return "Each labelled stretch was scored as one case."


def _recordings(document: Document, data: ReportData) -> None:
    legend = "Each has its first seconds of signal, and its labels from start to end."
    for name, reason in strips.start_recordings(document, data, legend).items():
        outcome = data.outcomes[name]
        rows = min(len(outcome.prediction.annotations.names), _MOST_CLASSES)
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
        searched = outcome.prediction.details["searched"]
        caption = f"{reason} The model found the stretches itself." if searched else reason
        document.figure(f"segments {name}", figure, caption)


def _draw_labels(axes: Axes, outcome: Outcome) -> None:
    """A row for each class, with the model's stretches above the reference's."""
    predicted = outcome.prediction.annotations
    sides = [(predicted, style.BLUE, -0.4)]
    if outcome.reference:
        sides.append((outcome.reference, style.GREY, 0))
    for marks, colour, top in sides:
        for label in np.unique(marks.labels[marks.labels >= 0]):
            rows = marks.labels == label
            spans = list(zip(marks.onsets[rows], marks.durations[rows], strict=True))
            many = len(spans) > 300
            axes.broken_barh(spans, (label + top, 0.4), color=colour, lw=0.3, rasterized=many)
    places = range(0, len(predicted.names), -(-len(predicted.names) // _MOST_CLASSES))
    axes.set_yticks(places, [style.short(predicted.names[place]) for place in places])
    axes.set(
        ylim=(len(predicted.names) - 0.4, -0.6), xlabel="Seconds from the start of the recording"
    )
    axes.margins(x=0)


def write_bank(document: Document, name: str, estimator: BankEstimator, framing: Framing) -> None:
    """Each class's HMM: its transitions, and what its states emit."""
    emissions.write_bank_transitions(document, name, estimator.bank)
    models = estimator.bank.models
    if framing.size == 1:
        _spectra(document, name, models, framing.rate)
        return
    states = estimator.label_chain().names
    bands = ["mean", *(f"log power, band {number}" for number in range(1, 9))]
    emissions.write_encoded(document, name, states, bands, list(models.values()), estimator.encoder)


def state_spectra(emitted: Autoregressive, cycles: Floats) -> Floats:
    """(states, frequencies) power of one channel, at `cycles` (frequencies,) per sample."""
    coefficients = emitted.coefficients[:, :, 0, 0]
    delays = np.exp(-2j * np.pi * np.outer(1 + np.arange(coefficients.shape[1]), cycles))
    return np.asarray(emitted.covariances[:, 0] / abs(1 - coefficients @ delays) ** 2)


def _spectra(document: Document, name: str, models: Mapping[str, Any], rate: float) -> None:
    shown = dict(list(models.items())[:_MOST_SPECTRA])
    figure, grid = style.panels(len(shown), 3, 2.0, sharey=True)
    cycles = np.linspace(0.005, 0.45, 120)
    for axes, (label, model) in zip(grid, shown.items(), strict=True):
        shares = model.initial @ np.linalg.matrix_power(step_transitions(model), 1000)
        for power, share in zip(state_spectra(model.emissions, cycles), shares, strict=True):
            axes.plot(cycles * rate, 10 * np.log10(power), style.BLUE, linewidth=0.4 + 3 * share)
        axes.set_title(style.short(label))
    figure.supxlabel("Frequency (Hz)", fontsize=9)
    figure.supylabel("Relative power (dB)", fontsize=9)
    caption = (
        "What each state emits: the spectrum of its autoregression. A thicker line is a state "
        "in which its class spends more time."
    )
    document.figure(f"{name} emissions", figure, caption)
