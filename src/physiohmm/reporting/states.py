"""Whether a model's hidden states can be trusted, and what they stand for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from physiohmm.arrays import Floats
from physiohmm.evaluation.agreement import ratio
from physiohmm.measures.findings import Findings
from physiohmm.reporting import answer, style
from physiohmm.reporting.data import ModelResults, ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.plots import name_ticks
from physiohmm.wording import listed

_RECURS = 0.5  # The least overlap of a state with its match.


def caveats(data: ReportData) -> Iterator[str]:
    """A paragraph for each model with a state that is mostly one subject's."""
    for name, model in data.ranked.items():
        if "states" in model.tables:
            personal = model.tables["states"].query("personal > 0").to_dict("records")
            named = [
                f"{row['state']} ({row['top_subject_share']:.0%} from {row['top_subject']})"
                for row in personal
            ]
            if named:
                yield (
                    f"These states of “{name}” tell a subject, and not a kind of sleep: "
                    f"{listed(named, 64)}."
                )


def write(document: Document, data: ReportData, name: str, model: ModelResults) -> None:
    if "states" not in model.tables:
        return
    states = model.tables["states"]
    _profiles(document, name, model, states.state.tolist())
    rows = [
        {"State": row["state"], "Share of time": row["share"]}
        | {"Largest subject's share": row["top_subject_share"]}
        | {"Recurs in starts": row["recurrence_starts"], "In halves": row["recurrence_halves"]}
        for row in states.to_dict("records")
    ]
    caption = (
        "Recurrence is the overlap of a state's epochs with those of its match, from 0 to 1: in "
        "the other starts, and between models of two halves of the subjects."
    )
    least = states[["recurrence_starts", "recurrence_halves"]].min(axis=1)
    if unstable := states.state[least < _RECURS].tolist():
        caption += f" These are below {_RECURS:g}, so do not build on them: {listed(unstable, 16)}."
    document.table(f"{name} states", rows, caption, digits=2)
    if "state_comparison" in model.tables:
        findings = Findings(model.tables, data.grouping, "state_")
        document.text("The hidden states were compared as the stages were.", *findings.verdict())
        answer.write_effects(document, name, findings)


def _profiles(document: Document, name: str, model: ModelResults, states: list[str]) -> None:
    def epochs(table: pd.DataFrame) -> Floats:
        return table.iloc[:, 1:].to_numpy(float)

    subjects, hours = model.tables["state_by_subject"], model.tables["state_by_hour"]
    stages = model.tables.get("state_by_stage")
    n_panels = 2 + (stages is not None)
    figure, grid = style.panels(n_panels, n_panels, 1.4 + 0.17 * min(len(states), 40))
    if stages is not None:
        _draw_shares(grid[0], epochs(stages), list(stages.columns[1:]), states, 1)
        grid[0].set_title("Which stages (% of the state)")
    _draw_shares(grid[-2], epochs(subjects).T, subjects.subject.tolist(), states, 1)
    grid[-2].set_title("Whose (% of the state)")
    if len(subjects) > 20:
        grid[-2].set(xticks=[], xlabel=f"{len(subjects)} subjects")
    if len(hours):
        _draw_shares(grid[-1], epochs(hours).T, list(map(str, hours.hour)), states, 0)
    grid[-1].set(title="When (% of the hour)", xlabel="Hour in bed")
    caption = (
        "The states of the kept model, found in every recording without its labels. The epochs "
        f"are counted in {name}/tables/state_by_*.tsv."
    )
    document.figure(f"{name} states", figure, caption)


def _draw_shares(
    axes: Axes, epochs: Floats, columns: list[str], rows: list[str], axis: int
) -> None:
    shares = 100 * np.nan_to_num(ratio(epochs, epochs.sum(axis=axis, keepdims=True)))
    most = 100 if axis else shares.max()
    image = axes.imshow(
        shares, cmap="Blues", vmin=0, vmax=float(most), interpolation="none", aspect="auto"
    )
    axes.figure.colorbar(image, aspect=30, pad=0.02)
    name_ticks(axes, columns, rows, 12)
    axes.tick_params(axis="x", labelsize=7)
