"""The trends, the tachogram and the Poincaré plot.

Their margins are fixed, since Matplotlib's layout engine would draw each of them twice.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from physiohmm.arrays import Array, Floats
from physiohmm.holter.analysis import Holter
from physiohmm.holter.overview import moment
from physiohmm.holter.report.colours import CLASS_COLOURS, EVENT_COLOURS, UNUSABLE
from physiohmm.holter.results import ECGAnalysis
from physiohmm.measures.heartbeats import PAUSE, heart_rates
from physiohmm.reporting import style
from physiohmm.signals.epochs import runs

_TICK_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)
_MOST_TICKS = 12
_LEFT, _RIGHT = 0.1, 0.965  # The same in each figure, so that their times line up.
_THINNEST = 0.0015  # of the recording; a shorter mark would not be seen
_KINDS = {"N": "Normal", "S": "Beside S", "V": "Beside V", "F": "Beside F", "Q": "Beside Q"}
_COLOURS = {_KINDS[label]: colour for label, colour in CLASS_COLOURS.items()} | {
    "In AF": EVENT_COLOURS["AF"],
    "Other": style.PALETTE[4],
}


def count_step(duration: float) -> float:
    """The seconds over which the trends count ectopic beats."""
    return 60.0 if duration <= 3 * 3600 else 600.0 if duration <= 48 * 3600 else 3600.0


def trends_figure(analysis: ECGAnalysis) -> Figure:
    """The heart rate, the lanes of findings, and the ectopic beats, over one axis of time."""
    holter, beats = analysis.holter, analysis.holter.beats
    lanes = _lanes(analysis)
    counted = [label for label in "VS" if (analysis.beats.label == label).any()]
    heights = [1.7, 0.2 * len(lanes), *[0.75] * len(counted)]
    height = sum(heights) + 0.15 * len(heights) + 0.45
    figure = Figure((style.WIDTH, height))
    margins: dict[str, Any] = {"left": _LEFT, "right": _RIGHT}
    margins |= {"top": 1 - 0.1 / height, "bottom": 0.5 / height}
    grid = figure.add_gridspec(len(heights), height_ratios=heights, hspace=0.16, **margins)
    rate_axes, lane_axes, *count_axes = panels = list(grid.subplots(squeeze=False).flat)

    rates = heart_rates(beats, 60.0)
    middles = np.minimum(60 * np.arange(len(rates)) + 30, beats.duration)
    rate_axes.plot(middles, rates, color=style.INK, linewidth=0.9, marker="." * (len(rates) < 90))
    rate_axes.set_ylabel("Heart rate (bpm)")
    low, high = rate_axes.get_ylim()
    rate_axes.set_ylim(min(low, 50), max(high, 110))
    rate_axes.grid(axis="y", color="#eeeeee")

    for place, (spans, unknown, colour) in enumerate(lanes.values()):
        lane_axes.axhline(place, color="#eeeeee", linewidth=0.8, zorder=0)
        _draw_spans(lane_axes, unknown, beats.duration, (place - 0.4, 0.8), UNUSABLE)
        _draw_spans(lane_axes, spans, beats.duration, (place - 0.4, 0.8), colour)
    lane_axes.set_yticks(range(len(lanes)), list(lanes))
    lane_axes.set_ylim(len(lanes) - 0.5, -0.5)
    lane_axes.tick_params(axis="y", length=0)
    lane_axes.spines[:].set_visible(False)

    step = count_step(beats.duration)
    edges = np.arange(0, beats.duration + step, step)
    for axes, label in zip(count_axes, counted, strict=True):
        counts, _ = np.histogram(beats.times[beats.labels == label], edges)
        axes.stairs(counts, edges, fill=True, color=CLASS_COLOURS[label])
        axes.set_ylabel(f"{label} beats")
        axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    for axes in (rate_axes, *count_axes):
        _shade_unusable(axes, holter)
    for axes in panels:
        axes.set(xlim=(0, beats.duration), xticks=[])
    _time_axis(panels[-1], holter)
    return figure


def _lanes(analysis: ECGAnalysis) -> dict[str, tuple[Floats, Floats, str]]:
    """By each lane's title: its spans and those not analysed, both (spans, 2), and its colour."""
    holter, lanes = analysis.holter, {}
    for label, steps in holter.events.items():
        spans = steps.annotations.spans
        found, unknown = spans[steps.annotations.labels > 0], spans[steps.columns["missing"]]
        lanes[label[0].upper() + label[1:]] = found, unknown, EVENT_COLOURS[label]
    kinds = {"Pauses": ("pause", style.INK)}
    if holter.beats.labels is not None:
        kinds |= {f"{label} runs": (f"{label} run", CLASS_COLOURS[label]) for label in "VS"}
    for title, (label, colour) in kinds.items():
        rows = analysis.findings[analysis.findings.label == label]
        found = np.column_stack([rows.onset, rows.onset + rows.duration])
        lanes[title] = found, holter.beats.unusable, colour
    return lanes


def _draw_spans(
    axes: Axes, spans: Floats, duration: float, band: tuple[float, float], colour: str
) -> None:
    """Spans that would touch in the picture become one, however many there are."""
    count = round(1 / _THINNEST)
    marked = np.zeros(count + 1, bool)
    for first, last in (spans / duration * count).astype(int):
        marked[first : last + 1] = True
    bars = [(start, end - start) for start, end in runs(marked) * duration / count]
    axes.broken_barh(bars, band, facecolor=colour)


def _shade_unusable(axes: Axes, holter: Holter) -> None:
    spans = holter.beats.unusable
    axes.broken_barh(
        [(start, end - start) for start, end in spans],
        (0, 1),
        facecolor=UNUSABLE,
        transform=axes.get_xaxis_transform(),
        zorder=0,
        rasterized=len(spans) > 300,
    )


def _time_axis(axes: Axes, holter: Holter) -> None:
    """Ticks at round times of the clock, or of the time since the start."""
    duration, is_known = holter.beats.duration, not np.isnan(holter.start)
    step = next((s for s in _TICK_STEPS if duration / s <= _MOST_TICKS), 2 * _TICK_STEPS[-1])
    ticks = np.arange(-np.nan_to_num(holter.start) % step, duration + 1e-6, step)
    texts = [moment(holter.start, tick).lstrip("+").split(" on ") for tick in ticks]
    cut = -3 if step >= 60 else None
    axes.set_xticks(ticks, ["\n".join([time[:cut], *day]) for time, *day in texts])
    unit = "h:min" if cut else "h:min:s"
    axes.set_xlabel("Time of day" if is_known else f"Time since the start ({unit})")
    axes.set_xlim(0, duration)


def tachogram_figure(holter: Holter) -> Figure:
    """Each RR interval over time."""
    beats, kinds = holter.beats, _kinds(holter)
    figure = Figure((style.WIDTH, 2.9))
    axes = figure.add_axes((_LEFT, 0.21, _RIGHT - _LEFT, 0.68))
    _scatter(axes, beats.times[1:], 1000 * beats.rr, kinds)
    if (beats.rr[beats.whole] > PAUSE).any():
        axes.axhline(1000 * PAUSE, color=style.GREY, linewidth=0.6, linestyle="--")
    axes.set(ylabel="RR interval (ms)", ylim=np.maximum(axes.get_ylim(), 0))
    _shade_unusable(axes, holter)
    _time_axis(axes, holter)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=7, **_legend(kinds))
    return figure


def poincare_figure(holter: Holter) -> Figure:
    """Each RR interval against the one before."""
    rr, kinds = 1000 * holter.beats.rr, _kinds(holter)
    pairs = np.where(kinds[1:] == _KINDS["N"], kinds[:-1], kinds[1:])
    pairs[~(holter.beats.whole[:-1] & holter.beats.whole[1:])] = ""
    figure = Figure((5.6, 3.8))
    axes = figure.add_axes((_LEFT * style.WIDTH / 5.6, 0.13, 3.2 / 5.6, 3.2 / 3.8))
    _scatter(axes, rr[:-1], rr[1:], pairs)
    shown = rr[holter.beats.whole]
    limits = max(0, float(shown.min()) - 100), min(float(shown.max()), 1500 * PAUSE) + 100
    axes.plot(limits, limits, color=style.PALE, linewidth=0.8, zorder=0)
    axes.set(xlim=limits, ylim=limits, xlabel="RR interval (ms)", ylabel="Next RR interval (ms)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), **_legend(kinds))
    return figure


def _kinds(holter: Holter) -> Array:
    """(beats - 1,) each interval's name among the `_COLOURS`; empty if it spans unusable time."""
    beats = holter.beats
    kinds = np.where(beats.normal, _KINDS["N"], "Other").astype(object)
    kinds[beats.touches(holter.fibrillation)] = "In AF"
    if beats.labels is not None:
        for label in "QFSV":
            kinds[(beats.labels[:-1] == label) | (beats.labels[1:] == label)] = _KINDS[label]
    kinds[~beats.whole] = ""
    return kinds


def _scatter(axes: Axes, x: Floats, y: Floats, kinds: Array) -> None:
    """The commonest kind is drawn first and smallest, lest it hide the others."""
    for kind in sorted(_COLOURS, key=lambda kind: -(kinds == kind).sum()):
        if (chosen := kinds == kind).any():
            size = float(np.interp(np.log10(chosen.sum()), [1, 3.3, 5], [4, 2, 0.9]))
            dots: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "rasterized": True}
            axes.plot(x[chosen], y[chosen], "o", color=_COLOURS[kind], **dots)


def _legend(kinds: Array) -> dict[str, object]:
    names = [kind for kind in _COLOURS if kind in kinds]
    handles = [Line2D([], [], color=_COLOURS[name], marker="o", linestyle="") for name in names]
    return {"handles": handles, "labels": names, "handletextpad": 0.1, "borderaxespad": 0.2}
