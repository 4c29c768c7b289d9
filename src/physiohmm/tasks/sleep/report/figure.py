"""One night's picture. `physiohmm stage` draws it too, so it imports and lays out little."""

from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from physiohmm.arrays import Booleans, Floats
from physiohmm.io.stages import StageSet
from physiohmm.measures.night import unscored_epochs
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import style
from physiohmm.reporting.hypnogram import draw_hypnogram, stage_colours, stage_order
from physiohmm.signals.epochs import runs
from physiohmm.signals.spectrogram import FREQUENCIES
from physiohmm.tasks.sleep.scoring.review import review_items
from physiohmm.tasks.sleep.scoring.tables import scored_labels

REVIEWED = 5
MOST_COLUMNS = 3000  # of an image, which is more than a page can show

_LEFT, _RIGHT, _TOP, _BOTTOM, _GAP = 1.15, 1.15, 0.35, 0.5, 0.2  # inches


def night_figure(
    outcome: Outcome, stages: StageSet, title: str = "", spare: float = 0.0
) -> tuple[Figure, Axes]:
    """The hypnograms and probabilities, and the top axes, which `spare` inches leave empty."""
    prediction, reference = outcome.prediction, outcome.reference
    edges, unit = time_axis(outcome)
    tall = 0.3 + 0.15 * min(len(stages.names), 16)
    figure, axes = _stacked(([spare] if spare else []) + [tall] * (3 if reference else 2))
    decoded, chances = axes[-2:]
    axes[0].set_title(title or style.short(outcome.recording, 80), weight="bold")
    draw_hypnogram(decoded, edges, scored_labels(prediction), stages, "Model")
    if reference:
        draw_hypnogram(axes[-3], edges, reference.labels, stages, "Reference")
        wrong = (reference.labels >= 0) & (reference.labels != prediction.annotations.labels)
        _shade(decoded, edges, wrong, style.RED, 0.05)
    order, colours = stage_order(stages), stage_colours(stages)
    shown = np.nan_to_num(prediction.probabilities) * ~unscored_epochs(prediction)[:, None]
    stacked = np.vstack([shown, shown[-1:]]).T[order[::-1]]
    fills = [colours[stage] for stage in order]
    chances.stackplot(edges, stacked, colors=fills[::-1], step="post", lw=0, rasterized=True)
    chances.set(ylim=(0, 1), yticks=[0, 1], ylabel="Probability")
    chances.set_xlabel(f"{unit.capitalize()} from the start of the recording")
    _number_reviews(chances, outcome, edges)

    keys = [(style.short(stages.names[stage], 10), colours[stage]) for stage in order[:16]]
    if (missing := prediction.columns["missing"]).any():
        _shade(decoded, edges, missing, style.PALE, 1.0)
        keys.append(("no signal", style.PALE))
    if (scored := prediction.columns.get("scored")) is not None:
        _shade(decoded, edges, scored, style.GREEN, 0.05)
        keys.append(("corrected", style.GREEN))
    elif reference:
        keys.append(("differs", style.RED))
    handles = [Patch(color=fill, label=f" {name}") for name, fill in keys]
    chances.legend(handles=handles, loc="lower left", bbox_to_anchor=(1, -0.1), handlelength=1)
    for panel in axes:
        panel.set_xlim(edges[0], edges[-1])
    return figure, axes[0]


def spectrogram_figure(
    outcome: Outcome, stages: StageSet, spectrogram: Floats, title: str = ""
) -> Figure:
    """The night under its spectrogram (epochs, frequencies), which is in dB."""
    edges, _ = time_axis(outcome)
    figure, axes = night_figure(outcome, stages, title, spare=1.1)
    decibels = spectrogram[:: 1 + len(edges) // MOST_COLUMNS].astype(float)
    decibels -= np.nanmedian(decibels)
    low, high = np.nanquantile(decibels, [0.03, 0.99])
    extent = edges[0], edges[-1], FREQUENCIES[0] - 0.5, FREQUENCIES[-1] + 0.5
    image = axes.imshow(
        decibels.T, "viridis", aspect="auto", vmin=low, vmax=high, origin="lower", extent=extent
    )
    image.set_interpolation("none")
    axes.set_ylabel("EEG (Hz)")
    figure.colorbar(image, axes.inset_axes((1.015, 0, 0.015, 1)), label="Relative dB")
    return figure


def time_axis(outcome: Outcome) -> tuple[Floats, str]:
    """The epochs' edges (epochs + 1,), and their unit."""
    epochs = outcome.prediction.annotations
    edges = np.append(epochs.onsets, epochs.onsets[-1] + epochs.durations[-1])
    return (edges / 3600, "hours") if edges[-1] > 7200 else (edges / 60, "minutes")


def _stacked(heights: list[float]) -> tuple[Figure, list[Axes]]:
    """Fixed margins, since a layout engine would draw everything twice."""
    height = sum(heights) + _GAP * (len(heights) - 1) + _TOP + _BOTTOM
    figure = Figure((style.WIDTH, height))
    spacing = {
        "left": _LEFT / style.WIDTH,
        "right": 1 - _RIGHT / style.WIDTH,
        "top": 1 - _TOP / height,
        "bottom": _BOTTOM / height,
        "hspace": _GAP / np.mean(heights),
    }
    axes = list(
        figure.subplots(len(heights), sharex=True, height_ratios=heights, gridspec_kw=spacing)
    )
    for panel in axes:
        panel.yaxis.set_label_coords(-0.125, 0.5)
    return figure, axes


def _shade(axes: Axes, edges: Floats, marked: Booleans, colour: str, height: float) -> None:
    spans = [(start, stop - start) for start, stop in edges[runs(marked)]]
    across = axes.get_xaxis_transform()
    axes.broken_barh(
        spans, (0, height), color=colour, linewidth=0, transform=across, zorder=1 - height
    )


def _number_reviews(axes: Axes, outcome: Outcome, edges: Floats) -> None:
    """The ranks of the most doubtful stretches, but for one that would overprint a better one."""
    epochs = outcome.prediction.annotations
    taken: list[float] = []
    for item in islice(review_items(outcome), REVIEWED):
        middle = item.onset + (item.duration - epochs.durations[0]) / 2
        time = float(np.interp(middle, epochs.onsets, (edges[:-1] + edges[1:]) / 2))
        if all(abs(time - other) > 0.012 * np.ptp(edges) for other in taken):
            axes.text(time, 1.02, str(item.rank), ha="center", va="bottom", fontsize=8)
            taken.append(time)
    if taken:
        axes.text(-0.02, 1.06, "review", ha="right", fontsize=8, transform=axes.transAxes)
