"""The answer to a study's `compare`: the verdict, the effects and the method."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from physiohmm.evaluation.permutation import PERMUTATIONS
from physiohmm.measures.comparison import IMPUTATIONS
from physiohmm.measures.findings import LEVEL, Findings, effect_text, p_text
from physiohmm.measures.grouping import Grouping
from physiohmm.measures.night import MODEL
from physiohmm.measures.titles import title
from physiohmm.reporting import style
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.wording import counted, listed

_MOST_ROWS, _MOST_SERIES = 22, 8
_WIDEST = 5  # standard deviations


def write_verdict(document: Document, data: ReportData, findings: Findings) -> None:
    grouping = findings.grouping
    assert grouping is not None
    document.text(*findings.verdict(), kind="verdict")
    document.facts(findings.highlights())
    left_out = sorted({sample.recording for sample in data.samples} - set(grouping.recordings))
    document.text(
        _design_phrase(grouping, findings.measures),
        f"Left out for an empty cell: {listed(left_out)}." if left_out else "",
        _model_caveat(data.leader, findings) if findings.source == MODEL else "",
    )


def _model_caveat(model: str, findings: Findings) -> str:
    if findings.has_nights:
        return (
            f"The stages are those of “{model}”. Automatic staging tends to understate "
            "differences between people, which the intervals do not cover."
        )
    return f"The labels are those of “{model}”, whose mistakes the intervals do not cover."


def write_effects(document: Document, model: str, findings: Findings) -> None:
    """The forest plot, and the clearest effects as a table."""
    if findings.ranked.empty:
        return
    name = f"{model} state" if findings.prefix else ""
    _forest(document, f"{name} forest", findings)
    rows = [
        {"Measure": title(row["measure"], findings.stages)}
        | ({"Group": row["group"]} if isinstance(row["baseline"], str) else {})
        | {"Subjects": int(row["subjects"]), "Effect (95% interval)": effect_text(row)}
        | {"p": p_text(row["p"]), "Corrected p": p_text(row["p_adjusted"])}
        for row in findings.ranked.to_dict("records")
    ]
    caption = (
        f"The clearest effects in {findings.source_phrase}. Exact values are in "
        f"{model}/tables/{findings.prefix}comparison.tsv."
    )
    document.table(f"{name} effects", rows, caption, shown=8)


def methods(grouping: Grouping, findings: Findings) -> Iterator[str]:
    """Sentences on how the measures were compared."""
    what = f"the groups of “{grouping.by}”" if grouping.groups else f"“{grouping.by}”"
    covariates = f", adjusting for {listed(grouping.adjust)}" if grouping.adjust else ""
    unit = "nights" if findings.has_nights else "recordings"
    yield (
        f"Each measure was averaged over a subject's {unit} with the same “{grouping.by}”, and "
        f"regressed on {what} with a random intercept for each subject{covariates}. Intervals came "
        "from cluster-robust standard errors (CR2) with Bell and McCaffrey's degrees of freedom. "
        "P-values were corrected over all measures by Westfall and Young's step-down method, with "
        f"{PERMUTATIONS:,} permutations that kept each subject's {unit} together."
    )
    if not findings.has_nights:
        return
    yield (
        "The same permutations gave one test of all transition probabilities, by Fisher's "
        "combination."
    )
    if (findings.comparison.source == MODEL).any():
        yield f"Rubin's rules added the staging uncertainty of {IMPUTATIONS} sampled hypnograms."


def _design_phrase(grouping: Grouping, measures: pd.DataFrame) -> str:
    values = dict(zip(grouping.recordings, grouping.values, strict=True))
    people = measures.assign(value=measures.recording.map(values))[["subject", "value"]]
    people = people.drop_duplicates()
    if grouping.groups:
        sizes = np.bincount(people.value.astype(int), minlength=len(grouping.groups))
        parts = listed(f"{n} in “{group}”" for n, group in zip(sizes, grouping.groups, strict=True))
    else:
        parts = f"with “{grouping.by}” from {people.value.min():g} to {people.value.max():g}"
    text = f"This rests on {counted(people.subject.nunique(), 'subject')}, {parts}."
    if n_paired := (people.subject.value_counts() > 1).sum():
        text += f" The {n_paired} with several values were compared with themselves."
    return (
        f"{text} Effects are adjusted for {listed(grouping.adjust)}." if grouping.adjust else text
    )


def _forest(document: Document, name: str, findings: Findings) -> None:
    grouping, ranked, table = findings.grouping, findings.ranked, findings.comparison
    assert grouping is not None
    main = [m for m in findings.main if m in set(ranked.measure)][: _MOST_ROWS - 6]
    measures = list(dict.fromkeys([*main, *ranked.measure]))[:_MOST_ROWS]
    table = table[table.measure.isin(measures)]
    sources = list(dict.fromkeys([findings.source, *table.source]))
    series = [(source, term) for source in sources for term in grouping.terms][:_MOST_SERIES]
    # One scale for each measure, so that its sources and groups can be compared by eye.
    scales = table.groupby("measure").sd.max() / (1 if grouping.groups else grouping.values.std())
    row_height = 0.2 + 0.035 * (len(series) - 1)
    figure, (axes,) = style.panels(1, 1, 0.9 + row_height * len(measures))
    handles = []
    for place, (source, term) in enumerate(series):
        rows, colour = table[(table.source == source) & (table.group == term)], style.colour(place)
        heights = rows.measure.map(measures.index) + 0.75 * ((place + 0.5) / len(series) - 0.5)
        effect, low, high = (rows[c] / rows.measure.map(scales) for c in ("effect", "low", "high"))
        handles.append(axes.hlines(heights, low, high, colour))
        fills = np.where(rows.p_adjusted < LEVEL, colour, "white").tolist()
        axes.scatter(effect, heights, 22, facecolors=fills, edgecolors=colour, zorder=3)
    axes.axvline(0, color=style.GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(
        range(len(measures)), [style.short(title(m, findings.stages), 36) for m in measures]
    )
    axes.set_xlim(*np.clip(axes.get_xlim(), -_WIDEST, _WIDEST))
    axes.set_ylim(len(measures) - 0.4, -0.6)
    if grouping.groups:
        axes.set_xlabel(
            f"Difference from {style.short(grouping.groups[0])}, in standard deviations"
        )
    else:
        axes.set_xlabel(f"Slope on {style.short(grouping.by)}, both in standard deviations")
    if len(grouping.terms) == 1:
        own = {row["measure"]: effect_text(row) for row in ranked.to_dict("records")}
        texts = axes.secondary_yaxis("right")
        texts.set_yticks(range(len(measures)), [own[measure] for measure in measures])
        texts.tick_params(length=0)
        texts.spines[:].set_visible(False)
    if len(series) > 1:
        names = [
            source
            if len(grouping.terms) == 1
            else term
            if len(sources) == 1
            else f"{term}, {source}"
            for source, term in series
        ]
        style.legend(figure, names, handles)
    caption = "Effects with 95% intervals. A filled dot stays significant after correction."
    if len(measures) > len(main):
        axes.axhline(len(main) - 0.5, color=style.PALE, linestyle="--", linewidth=0.8)
        caption += (
            " Below the dashed line are the clearest other measures, whose size that choice "
            "flatters."
        )
    if len(grouping.terms) == 1:
        each = "" if grouping.groups else f", for each unit of “{grouping.by}”"
        caption += f" On the right are those of {findings.source_phrase}, unscaled{each}."
    document.figure(name, figure, caption)
