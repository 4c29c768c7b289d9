"""Relating every measure to a column of the sheet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation import permutation
from physiohmm.evaluation.agreement import ratio
from physiohmm.evaluation.effects import Design, fit_effects
from physiohmm.measures.dynamics import Measures
from physiohmm.measures.grouping import FEWEST_SUBJECTS, Grouping, varies_enough
from physiohmm.measures.night import defined
from physiohmm.measures.titles import is_amount

IMPUTATIONS = 40
COLUMNS = (
    *("measure", "source", "group", "effect", "low", "high", "p", "p_adjusted"),
    *("baseline", "baseline_mean", "group_mean", "sd", "subjects"),
)


@dataclass(frozen=True, eq=False)
class Measured:
    """A recording's `means` over its paths by measure, and each of those in some single paths.

    `errors` is (imputations, measures), in the order of `means` and less them.
    """

    means: dict[str, float]
    errors: Floats

    @classmethod
    def of(cls, measures: Measures) -> Measured:
        known = list(map(defined, measures.values()))
        n_draws = min(len(next(iter(measures.values()))), IMPUTATIONS)
        draws = np.array([np.resize(values, n_draws) for values in known]).T
        means = {name: float(values.mean()) for name, values in zip(measures, known, strict=True)}
        return cls(means, (draws - draws.mean(axis=0)).astype(np.float32))

    @classmethod
    def empty(cls) -> Measured:
        return cls({}, np.empty((1, 0), np.float32))

    def with_summary(self, summary: Mapping[str, float]) -> Measured:
        """With further measures, which are the same in every path."""
        errors = np.pad(self.errors, ((0, 0), (0, len(summary))))
        return Measured(self.means | dict(summary), errors)


def compare(
    measured: Mapping[str, Measured],
    grouping: Grouping,
    stages: Sequence[str],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, float]:
    """Compare the measures of one source, given by recording. `stages` may be empty.

    Returns
    -------
    DataFrame
        A row for each measure and term that could be tested, with the `COLUMNS` but `source`.
    float
        The p-value of the test that the transition matrices are alike, or NaN.
    """
    design, cells = grouping.design()
    shuffles, rows, nulls = permutation.shuffles(design.subjects, rng), [], []
    for measure, values, errors in _by_cell(measured, grouping.recordings, cells):
        if is_amount(measure, stages):
            continue
        kept, terms = _testable(design, ~np.isnan(values), has_groups=bool(grouping.groups))
        tested, values = design.subset(kept, terms), values[kept]
        if not terms.any() or np.ptp(values) <= 1e-9 * abs(values).max():
            continue
        if tested.is_confounded or tested.spare_rows < 1:
            continue
        effects = fit_effects(
            tested, values, errors[:, kept], permutation.restricted(shuffles, kept)
        )
        nulls.append(effects.null_p)
        for place, group in enumerate(np.array(grouping.terms)[terms]):
            row: dict[str, Any] = {
                "measure": measure,
                "group": str(group),
                "sd": values.std(ddof=1),
            }
            row |= {"effect": effects.estimates[place], "p": effects.p[place]}
            row |= {"low": effects.low[place], "high": effects.high[place]}
            used = np.ones(len(values), bool)
            if grouping.groups:
                inside, base = tested.terms[:, place] > 0, ~tested.terms.any(axis=1)
                row |= {"baseline": grouping.groups[0], "baseline_mean": values[base].mean()}
                row["group_mean"], used = values[inside].mean(), inside | base
            rows.append(row | {"subjects": len(set(tested.subjects[used]))})
    table = pd.DataFrame(rows, columns=COLUMNS).drop(columns="source")
    if not rows:
        return table, np.nan
    p, null_p = table.p.to_numpy(), np.hstack(nulls)
    changes = table.measure.isin([f"transition_{a}_{b}" for a, b in permutations(stages, 2)])
    overall = permutation.combined(p[changes], null_p[:, changes]) if changes.any() else np.nan
    return table.assign(p_adjusted=permutation.step_down(p, null_p)), overall


def _by_cell(
    measured: Mapping[str, Measured], recordings: Sequence[str], cells: Integers
) -> Iterator[tuple[str, Floats, Floats]]:
    """Each measure, a subject's mean of it (cells,), and errors (imputations, cells)."""
    names = list(dict.fromkeys(name for row in measured.values() for name in row.means))
    places = {name: place for place, name in enumerate(names)}
    n_draws = len(next(iter(measured.values())).errors)
    sums = np.zeros((len(names), 1 + n_draws, cells.max() + 1))
    counts = np.zeros((len(names), 1, cells.max() + 1))
    for recording, cell in zip(recordings, cells, strict=True):
        if row := measured.get(recording):
            values = np.vstack([list(row.means.values()), row.errors]).T
            known = ~np.isnan(values[:, 0])
            measures = np.array([places[name] for name in row.means])[known]
            sums[measures, :, cell] += values[known]
            counts[measures, :, cell] += 1
    for name, means in zip(names, ratio(sums, counts), strict=True):
        yield name, means[0], means[1:]


def _testable(design: Design, known: Booleans, *, has_groups: bool) -> tuple[Booleans, Booleans]:
    """The rows and the terms that are left when only the `known` rows have a measure."""
    if np.bincount(design.subjects).min() > 1:  # A paired study stays paired.
        known = known & (np.bincount(design.subjects, known) > 1)[design.subjects]
    if not has_groups:
        return known, np.array([varies_enough(design.subjects[known], design.terms[known, 0])])
    terms = design.terms[known].sum(axis=0) >= FEWEST_SUBJECTS
    terms &= (known & ~design.terms.any(axis=1)).sum() >= FEWEST_SUBJECTS
    return known & ~design.terms[:, ~terms].any(axis=1), terms
