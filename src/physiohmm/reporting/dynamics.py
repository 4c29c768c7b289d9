"""How the nights run, for each group: chains, bout lengths, and occupancy by hour."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from physiohmm.arrays import Booleans, Floats
from physiohmm.io.stages import StageSet
from physiohmm.measures.bouts import survival
from physiohmm.measures.findings import LEVEL, Findings
from physiohmm.models.transitions import NamedChain
from physiohmm.reporting import style, summaries
from physiohmm.reporting.chains import MOST_CIRCLES, draw_circles
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.hypnogram import stage_colours
from physiohmm.reporting.plots import draw_signed, log_minutes, name_ticks
from physiohmm.reporting.summaries import Groups

_MOST_PANELS = 16


def write(document: Document, data: ReportData, findings: Findings) -> None:
    """Without a grouping, all nights form one group."""
    groups, stages = summaries.groups_of(findings), data.stages(findings.stages)
    if not groups:
        return
    if findings.grouping:
        _chains(document, findings, groups, stages)
    _survival(document, findings, groups)
    _occupancy(document, findings, groups)
    summaries.write(document, data, findings)


def _chains(document: Document, findings: Findings, groups: Groups, stages: StageSet) -> None:
    names, grouping = stages.names, findings.grouping
    assert grouping is not None
    if len(names) > MOST_CIRCLES:
        return
    cells, chains = [f"transition_{source}_{target}" for source in names for target in names], {}
    for group, rows in groups.items():
        means = (
            summaries.by_subject(rows, [f"occupancy_{name}" for name in names] + cells)
            .mean()
            .fillna(0)
        )
        shares, transitions = np.split(means.to_numpy(), [len(names)])
        if shares.any():
            chains[group] = NamedChain(names, shares / 100, transitions.reshape(len(names), -1))
    if not chains:
        return
    terms = grouping.terms[: summaries.MOST_GROUPS - 1]
    across = 2 if len(chains) + len(terms) == 4 else 3
    figure, grid = style.panels(len(chains) + len(terms), across, 3.0)
    widest = max((chain.transitions * (1 - np.eye(len(names)))).max() for chain in chains.values())
    for axes, (group, chain) in zip(grid, chains.items(), strict=False):
        draw_circles(axes, chain, stage_colours(stages), widest)
        axes.set_title(style.short(group, 34))
    span = 1 if grouping.groups else 10.0 ** np.round(np.log10(grouping.values.std()))
    for axes, term in zip(grid[len(chains) :], terms, strict=True):
        effects = findings.ranked[findings.ranked.group == term].set_index("measure").reindex(cells)
        changes = 100 * span * effects.effect.to_numpy(float).reshape(len(names), -1)
        _draw_changes(axes, names, changes, (effects.p_adjusted < LEVEL).to_numpy())
        what = f"minus {style.short(grouping.groups[0], 14)}" if grouping.groups else f"+{span:g}"
        axes.set_title(f"{style.short(term, 14)} {what}")
    caption = (
        "The chains, as means over subjects: a circle's area is the share of time, and an arrow's "
        "width the probability of that change in one epoch. A matrix gives the effects on those "
        "probabilities, in percentage points; a star marks one that stays significant."
    )
    document.figure("group chains", figure, caption)


def _draw_changes(axes: Axes, names: tuple[str, ...], changes: Floats, is_clear: Booleans) -> None:
    image = draw_signed(axes, changes)
    for (row, column), change in np.ndenumerate(changes if len(names) <= 7 else np.empty((0, 0))):
        if not np.isnan(change):
            star = "*" if is_clear[row * len(names) + column] else ""
            ink = "white" if abs(change) > 0.6 * image.get_clim()[1] else style.INK
            axes.text(
                column, row, f"{change:z.1f}{star}", ha="center", va="center", color=ink, size=7.5
            )
    if len(names) > 7:
        rows, columns = np.divmod(np.flatnonzero(is_clear), len(names))
        axes.scatter(columns, rows, s=14, c=style.INK, marker="*")
        axes.figure.colorbar(image)
    name_ticks(axes, names, names, 12)
    axes.set(xlabel="To", ylabel="From")


def _survival(document: Document, findings: Findings, groups: Groups) -> None:
    bouts, stages = findings.tables[f"{findings.prefix}bouts"], findings.stages[:_MOST_PANELS]
    bouts = bouts[bouts.source == findings.source]
    if bouts.empty:
        return
    figure, grid = style.panels(len(stages), 3 if len(stages) <= 6 else 4, 1.9, sharey=True)
    shortest = bouts.duration.min() / 60
    for place, rows in enumerate(groups.values()):
        own = bouts[bouts.recording.isin(rows.recording)]
        for axes, stage in zip(grid, stages, strict=True):
            minutes, censored = (
                own.loc[own.label == stage, ["duration", "censored"]].to_numpy(float).T
            )
            order, lasting = survival(minutes, censored > 0, np.zeros(len(minutes), int))
            last = np.flatnonzero(np.diff(minutes[order], append=np.inf))
            steps = np.r_[0.8 * shortest, minutes[order][last] / 60], np.r_[1, lasting[last]]
            axes.step(*steps, where="post", color=style.colour(place))
    for axes, stage in zip(grid, stages, strict=True):
        log_minutes(axes)
        axes.set(title=style.short(stage), ylim=(0, 1.03))
        axes.set_xlim(0.8 * shortest, max(axes.get_xlim()[1], 10 * shortest))
    figure.supxlabel("Minutes", fontsize=9)
    figure.supylabel("Share lasting longer", fontsize=9)
    style.legend(figure, list(groups), list(map(style.colour, range(len(groups)))))
    caption = (
        "Kaplan-Meier survival of the pooled bouts. One that meets an unscored epoch or an end of "
        "the night counts as censored."
    )
    document.figure("bout survival", figure, caption)


def _occupancy(document: Document, findings: Findings, groups: Groups) -> None:
    stages = findings.stages[:_MOST_PANELS]
    hours = np.array(
        [hour for hour in range(1, 25) if f"hour{hour}_{stages[0]}" in findings.measures]
    )
    if len(hours) < 2:
        return
    figure, grid = style.panels(len(stages), 3 if len(stages) <= 6 else 4, 1.9, sharex=True)
    for axes, stage in zip(grid, stages, strict=True):
        for place, rows in enumerate(groups.values()):
            shares = summaries.by_subject(rows, [f"hour{hour}_{stage}" for hour in hours])
            is_reached = (shares.count() >= min(max(3, len(shares) / 4), len(shares))).to_numpy()
            mean, error = (np.where(is_reached, v, np.nan) for v in (shares.mean(), shares.sem()))
            axes.plot(hours, mean, color=style.colour(place))
            axes.fill_between(
                hours, mean - error, mean + error, color=style.colour(place), alpha=0.2, lw=0
            )
        axes.set(title=style.short(stage), ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    figure.supxlabel("Hour in bed", fontsize=9)
    figure.supylabel("Share of the hour (%)", fontsize=9)
    style.legend(figure, list(groups), list(map(style.colour, range(len(groups)))))
    caption = (
        "Occupancy over the night: the mean over subjects, and its standard error. A line ends "
        "where few nights go on."
    )
    document.figure("occupancy", figure, caption)
