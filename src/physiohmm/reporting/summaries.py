"""The main measures of each group: their means, and every subject's value."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from physiohmm.measures.findings import Findings
from physiohmm.measures.titles import is_amount, title
from physiohmm.reporting import style
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document, Row
from physiohmm.reporting.groups import number_titles

Groups = Mapping[str, pd.DataFrame]
"""Each group's rows of the measures."""

MOST_GROUPS = 8
_MOST_PANELS, _MOST_COLUMNS = 12, 6
_BY_STAGE = ("mean_nn", "rmssd", "lf_hf", "nn_seconds", "spectral_seconds")
_NOT_SHOWN = ("gaps", "nn_intervals")


def write(document: Document, data: ReportData, findings: Findings) -> None:
    """The main measures and the amounts of data behind them, and any HRV by stage, as tables."""
    amounts = [name for name in findings.names if is_amount(name, ()) and name not in _NOT_SHOWN]
    files = "night's measures and bouts" if findings.has_nights else "recording's measures"
    caption = (
        f"Over subjects, in {findings.source_phrase}. Every {files} are in {data.leader}/tables/."
    )
    document.table("measures", _rows(findings, findings.main + amounts), caption, digits=1)
    by_stage = [f"{measure}_{stage}" for measure in _BY_STAGE for stage in findings.stages]
    caption = (
        "Heart rate variability (HRV) by stage and the time that it rests on, over the subjects "
        "who have each measure. A model's stages are those of its decoded hypnogram."
    )
    rows = _rows(findings, [name for name in by_stage if name in findings.names])
    document.table("hrv by stage", rows, caption, digits=1)


def draw(document: Document, findings: Findings) -> None:
    """A panel for each main measure, with a dot for each subject."""
    names = [name for name in findings.main if findings.measures[name].notna().any()][:_MOST_PANELS]
    if not names:
        return
    subjects = {group: by_subject(rows, names) for group, rows in groups_of(findings).items()}
    figure, grid = style.panels(len(names), 3, 0.75 + 0.25 * len(subjects), sharey=True)
    for axes, name in zip(grid, names, strict=True):
        for place, table in enumerate(subjects.values()):
            if len(values := table[name].dropna()):
                heights = place + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
                axes.scatter(values, heights, 12, style.colour(place), alpha=0.7, linewidths=0)
                axes.vlines(values.median(), place - 0.35, place + 0.35, style.INK)
        axes.set_title(style.short(title(name, findings.stages), 34), fontsize=9)
        axes.locator_params(axis="x", nbins=4)
    labels = [style.short(group, 18) for group in subjects]
    grid[0].set_yticks(range(len(labels)), labels)
    grid[0].set_ylim(len(labels) - 0.5, -0.5)
    caption = f"A dot for each subject and a line at the median, in {findings.source_phrase}."
    document.figure("measures", figure, caption)


def write_recordings(document: Document, data: ReportData, findings: Findings) -> None:
    """A row for each recording, with its length and the first of the main measures."""
    names = [findings.names[0], *findings.main[:_MOST_COLUMNS]]
    rows = [
        {"Recording": row["recording"]} | {title(name, ()): row[name] for name in names}
        for row in findings.measures.to_dict("records")
    ]
    caption, file = f"In {findings.source_phrase}.", f"{data.leader}/tables/measures.tsv"
    document.table("recordings", rows, caption, shown=12, digits=1, file=file)


def groups_of(findings: Findings) -> Groups:
    """Numbers are split in thirds. Without a grouping, all recordings form one group."""
    grouping, measures = findings.grouping, findings.measures
    if grouping is None:
        return {"All": measures}
    values = grouping.values.tolist()
    titles = {float(place): group for place, group in enumerate(grouping.groups)} or {
        value: f"{grouping.by} {text}" for value, text in number_titles(values).items()
    }
    names = measures.recording.map(dict(zip(grouping.recordings, values, strict=True))).map(titles)
    order = list(dict.fromkeys(titles[value] for value in sorted(titles)))[:MOST_GROUPS]
    return {name: measures[names == name] for name in order if (names == name).any()}


def by_subject(measures: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Each subject's mean of these columns."""
    return measures.reindex(columns=list(columns)).astype(float).groupby(measures.subject).mean()


def _rows(findings: Findings, names: Sequence[str]) -> list[Row]:
    subjects = {group: by_subject(rows, names) for group, rows in groups_of(findings).items()}
    return [
        {"Measure": title(measure, findings.stages)}
        | {
            f"{group}, {name}": values[measure].agg(summary)
            for group, values in subjects.items()
            for name, summary in (("mean", "mean"), ("SD", "std"))
        }
        for measure in names
    ]
