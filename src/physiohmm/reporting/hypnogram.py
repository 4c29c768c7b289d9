"""Drawing a hypnogram."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from physiohmm.arrays import Floats, Integers
from physiohmm.io.stages import StageSet
from physiohmm.reporting import style
from physiohmm.signals.epochs import runs


def stage_order(stages: StageSet) -> list[int]:
    """From the top of a hypnogram down: wake, REM, then ever deeper sleep."""
    first = [stage for stage in (stages.wake, stages.rem) if stage is not None]
    return first + [stage for stage in range(len(stages.names)) if stage not in first]


def stage_colours(stages: StageSet) -> list[str]:
    """By stage: deeper sleep is a darker blue."""
    if stages.wake is None:
        return [style.colour(stage) for stage in range(len(stages.names))]
    named = {stages.wake: style.ORANGE, stages.rem: style.PINK}
    others = [stage for stage in range(len(stages.names)) if stage not in named]
    depths = np.linspace(0.35, 1, len(others)) if len(others) > 1 else [0.75] * len(others)
    named |= {s: to_hex(colormaps["Blues"](d)) for s, d in zip(others, depths, strict=True)}
    return [named[stage] for stage in range(len(stages.names))]


def draw_hypnogram(
    axes: Axes, edges: Floats, labels: Integers, stages: StageSet, name: str
) -> None:
    """An unscored epoch is a gap, and REM is a thick bar."""
    order = stage_order(stages)
    levels = np.append(np.argsort(order), np.nan)[labels]
    changes = np.flatnonzero(np.diff(labels, prepend=-2))
    times = np.column_stack([edges[changes], edges[np.append(changes[1:], -1)]])
    axes.plot(times.ravel(), levels[changes].repeat(2), color=style.INK, linewidth=0.9)
    if stages.rem is not None:
        bouts = edges[runs(labels == stages.rem)]
        heights = np.full(len(bouts), order.index(stages.rem))
        axes.hlines(heights, bouts[:, 0], bouts[:, 1], style.PINK, linewidth=4, zorder=3)
    axes.set_yticks(range(len(order)), [style.short(stages.names[stage], 10) for stage in order])
    axes.set(ylim=(len(order) - 0.3, -0.5), ylabel=name)
