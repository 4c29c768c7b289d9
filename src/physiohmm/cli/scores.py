"""A study's scores and findings as lines for the terminal."""

from collections.abc import Sequence

import pandas as pd

from physiohmm.api.results import Results
from physiohmm.io.table_files import tables_in
from physiohmm.measures.findings import Findings
from physiohmm.pipeline.study import Study
from physiohmm.wording import Estimate, counted, listed, written

_MOST_MODELS = 15
_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{LESS-THAN OR EQUAL TO}": "<=", "“": '"', "”": '"'}
)
_DESCRIBING = ["model", "kind", "n_recordings", "n_subjects"]


def summary_lines(results: Results, study: Study) -> list[str]:
    """The models' scores if they were tested, and the answer if the study compares."""
    lines = (
        score_lines(results, list(study.models)) if study.settings.new_task().tests_models else []
    )
    if study.grouping:
        scores = results.scores.set_index("model").loc[list(study.models)]
        best = scores.sort_values(list(scores.columns[3:4]), ascending=False, kind="stable").index[
            0
        ]
        findings = Findings(tables_in(results.folder / best / "tables"), study.grouping)
        effects = [f"  {measure}: {text}" for measure, text in findings.highlights().items()]
        lines += [""] if lines else []
        lines += [line.translate(_PLAIN) for line in (*findings.verdict(), *effects)]
    return lines or [f"The measures are in {results.folder / next(iter(study.models)) / 'tables'}"]


def score_lines(results: Results, models: Sequence[str]) -> list[str]:
    """A table of these models. A score with `_low` and `_high` columns gets its interval."""
    scores = results.scores.set_index("model").loc[list(models)].reset_index()
    names = [name for name in scores.columns if name not in _DESCRIBING]
    bounds = {f"{name}_{end}" for name in names for end in ("low", "high")}
    names = [name for name in names if name not in bounds]
    notes = []
    if len(scores) > _MOST_MODELS:
        which = f"best {_MOST_MODELS} by {names[0]}" if names else f"first {_MOST_MODELS}"
        notes.append(f"These are the {which} of {counted(len(scores), 'model')}.")
        scores = scores.sort_values(names[:1], ascending=False, kind="stable").head(_MOST_MODELS)
    if not scores["n_recordings"].all():
        notes.append("A model that was tested on no labelled recording has no scores.")
    tested = scores["model"][scores["n_recordings"] > 0]
    if seen := [model for model in tested if results.metrics[model]["seen_in_training"]]:
        notes.append(f"The scores of {listed(seen)} are no test: they include training recordings.")
    if any(results.metrics[model]["synthetic"] for model in models):
        notes.append("The data are synthetic, so these scores say nothing about real recordings.")
    columns = [[name.removeprefix("n_"), *map(written, scores[name])] for name in _DESCRIBING]
    columns += [_score_column(scores, name) for name in names]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return [*("  ".join(row).rstrip() for row in zip(*padded, strict=True)), *notes]


def _score_column(scores: pd.DataFrame, name: str) -> list[str]:
    low, high, cells = f"{name}_low", f"{name}_high", []
    for row in scores.to_dict("records"):
        estimate = Estimate(row[name], (row.get(low), row.get(high)))
        cells.append(estimate.text().translate(_PLAIN) if row["n_recordings"] else "-")
    has_interval = low in scores and scores[low].notna().any()
    return [f"{name} (95% interval)" if has_interval else name, *cells]
