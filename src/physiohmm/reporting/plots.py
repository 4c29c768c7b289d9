"""Kinds of plot that several sections draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from physiohmm.arrays import Array, Floats
from physiohmm.evaluation.agreement import ratio
from physiohmm.reporting import style
from physiohmm.wording import Estimate

_MOST_NUMBERED = 8
_MOST_NAMED = 40


def name_ticks(axes: Axes, columns: Sequence[str], rows: Sequence[str], most: int = 22) -> None:
    """Name the cells of an image; of very many, an even share."""
    for axis, names in ((axes.xaxis, columns), (axes.yaxis, rows)):
        places = range(0, len(names), -(-len(names) // _MOST_NAMED))
        axis.set_ticks(places, [style.short(names[place], most) for place in places])
    if len(columns) * max(map(len, columns)) > 36:
        axes.tick_params(axis="x", labelrotation=90)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_confusion(axes: Axes, counts: Array, labels: Sequence[str]) -> None:
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    for row, column in np.argwhere(counts) if len(labels) <= _MOST_NUMBERED else ():
        share = shares[row, column]
        text = f"{share:.0%}" if share >= 0.005 else "<1%"
        if len(labels) <= 6:
            text += f"\n{counts[row, column]:,}"
        ink = "white" if share > 0.55 else style.INK
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=7.5)
    for row in np.flatnonzero(~counts.any(axis=1)) if len(labels) <= _MOST_NUMBERED else ():
        middle = (len(labels) - 1) / 2
        axes.text(
            middle, int(row), "not in the reference", ha="center", va="center", color=style.GREY
        )
    name_ticks(axes, labels, labels, 14)
    axes.set(xlabel="Model", ylabel="Reference")


def draw_signed(axes: Axes, values: Floats, **options: Any) -> Any:
    """An image in which blue is below zero and red above."""
    reach = float(np.abs(values[np.isfinite(values)]).max(initial=1e-9))
    usual: dict[str, Any] = {"vmin": -reach, "vmax": reach, "interpolation": "none"}
    return axes.imshow(values, cmap="RdBu_r", aspect="auto", **usual | options)


def draw_estimates(axes: Axes, names: Sequence[str], estimates: Sequence[Estimate]) -> None:
    """A dot and its interval in each row."""
    for row, estimate in enumerate(estimates):
        if estimate.value is not None:
            axes.plot(estimate.value, row, "o", color=style.BLUE)
            axes.plot(
                np.array(estimate.interval or [], float),
                [row] * len(estimate.interval or []),
                style.BLUE,
            )
    axes.set_yticks(range(len(names)), [style.short(name, 34) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color=style.PALE)


def log_minutes(axes: Axes) -> None:
    """A logarithmic x axis with plain numbers, since mathtext is off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_minor_locator(LogLocator(subs=(1,)))
