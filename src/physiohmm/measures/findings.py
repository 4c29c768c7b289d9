"""A comparison's tables, read back and put into sentences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from physiohmm.evaluation.permutation import PERMUTATIONS
from physiohmm.measures.grouping import Grouping
from physiohmm.measures.night import MODEL, REFERENCE
from physiohmm.measures.titles import (
    LENGTHS,
    grows_with_length,
    main_measures,
    main_summaries,
    title,
)
from physiohmm.wording import Estimate, counted

LEVEL = 0.05
_HYPNOGRAMS = {REFERENCE: "the scored hypnograms", MODEL: "the model's sampled hypnograms"}
_LABELS = {REFERENCE: "the annotations", MODEL: "the model's labels"}
_MOST_NAMED = 4
_TOO_FEW = 7  # subjects
_UNEQUAL = 0.2  # of the median length


@dataclass(frozen=True, eq=False)
class Findings:
    """One model's measures and their comparison.

    Attributes
    ----------
    tables : mapping of DataFrame
        Those in the model's folder.
    grouping : Grouping or None
    prefix : str
        `state_` for the tables of hidden states.
    """

    tables: Mapping[str, pd.DataFrame]
    grouping: Grouping | None
    prefix: str = ""

    @property
    def has_nights(self) -> bool:
        """Whether hypnograms were measured."""
        return f"{self.prefix}bouts" in self.tables

    @cached_property
    def _all_measures(self) -> pd.DataFrame:
        measures = self.tables[f"{self.prefix}measures"]
        compared = self.grouping.recordings if self.grouping else measures.recording
        return measures[measures.recording.isin(compared)]

    @cached_property
    def source(self) -> str:
        """The one that covers more recordings, or else the reference."""
        rows = self._all_measures
        known = (rows.dropna(subset="stage_changes_per_hour") if self.has_nights else rows).source
        return MODEL if (known == MODEL).sum() > (known == REFERENCE).sum() else REFERENCE

    @property
    def source_phrase(self) -> str:
        return (_HYPNOGRAMS if self.has_nights else _LABELS)[self.source]

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Those of the `source`."""
        return self._all_measures[self._all_measures.source == self.source]

    @cached_property
    def names(self) -> list[str]:
        """Of the measures, which follow the sheet's columns."""
        columns, first = list(self.measures.columns), LENGTHS[not self.has_nights]
        return columns[columns.index(first) :] if first in columns else []

    @cached_property
    def stages(self) -> tuple[str, ...]:
        names = self.names if self.has_nights else []
        return tuple(name.removeprefix("minutes_") for name in names if name.startswith("minutes_"))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Of all sources."""
        return self.tables[f"{self.prefix}comparison"]

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """That of the `source`, the clearest effects first. Totals come last if lengths differ."""
        rows = self.comparison[self.comparison.source == self.source]
        is_last = [self.lengths_differ and grows_with_length(name) for name in rows.measure]
        return rows.iloc[np.lexsort([rows.p.to_numpy(), np.array(is_last, bool)])]

    @cached_property
    def lengths_differ(self) -> bool:
        """Whether the length follows the grouping so far that totals say little else."""
        assert self.grouping is not None
        if not any(map(grows_with_length, self.names)):
            return False
        lengths, rows = self.measures[self.names[0]], self.comparison
        if self.has_nights:
            rows = rows[(rows.source == self.source) & (rows.measure == "time_in_bed")]
            span = 1 if self.grouping.groups else self.grouping.values.std()
            size = span * rows.effect[rows.p < LEVEL].abs().max()
        else:  # The analysed time is not tested, so the groups' or halves' means must do.
            by_recording = dict(zip(self.grouping.recordings, self.grouping.values, strict=True))
            values = self.measures.recording.map(by_recording)
            sides = values if self.grouping.groups else values > values.median()
            means = lengths.groupby(sides).mean()
            size = means.max() - means.min()
        return bool(size > _UNEQUAL * lengths.median())

    @cached_property
    def main(self) -> list[str]:
        """The measures that are reported whatever is found."""
        if not self.has_nights:
            return main_summaries(self.names)
        names = main_measures(self.stages, totals=not (self.grouping and self.lengths_differ))
        return [name for name in names if name in self.measures]

    def verdict(self) -> Iterator[str]:
        """Sentences that answer the study's question."""
        assert self.grouping is not None
        by, groups, tested = self.grouping.by, self.grouping.groups, self.ranked
        if tested.empty:
            yield f"Nothing could be compared by “{by}”: too few subjects have measures that vary."
            return
        n_clear = tested[tested.p_adjusted < LEVEL].measure.nunique()
        verb = f"differ from “{groups[0]}”" if groups else f"change with “{by}”"
        yield (
            f"In {self.source_phrase}, {n_clear or 'none'} of "
            f"{counted(tested.measure.nunique(), 'measure')} {verb} after correction for their "
            "number."
        )
        if not n_clear:
            if tested.subjects.max() <= _TOO_FEW:
                yield "With so few subjects, hardly any effect could be that clear."
            yield "That does not show that there is no effect. The intervals bound its size."
        if self.lengths_differ:
            length = "time in bed" if self.has_nights else "analysed time"
            yield f"The {length} differs, and totals follow it. Read the shares and rates."
        if self.has_nights:
            yield from self._transitions()

    def highlights(self) -> dict[str, str]:
        """The clearest effects in words, by their measure's title."""
        assert self.grouping is not None
        # Staying in a stage says the same as leaving it.
        stays = [f"transition_{stage}_{stage}" for stage in self.stages]
        rows = self.ranked[~self.ranked.measure.isin(stays)].drop_duplicates("measure")
        if self.lengths_differ:
            rows = rows[[not grows_with_length(name) for name in rows.measure]]
        clear = rows[rows.p_adjusted < LEVEL]
        rows, count = (rows, 2) if clear.empty else (clear, _MOST_NAMED)
        # A reader looks for the usual statistics first.
        is_main, n_main = rows.measure.isin(self.main), count if self.lengths_differ else count - 1
        texts = {}
        rows = pd.concat([rows[is_main][:n_main], rows[~is_main], rows[is_main][n_main:]])
        for row in rows[:count].to_dict("records"):
            where = (
                f"in “{row['group']}”"
                if self.grouping.groups
                else f"for each unit of “{row['group']}”"
            )
            texts[title(row["measure"], self.stages)] = (
                f"{effect_text(row, '95% interval ')} {where}; p {p_text(row['p'], '= ')}, "
                f"corrected {p_text(row['p_adjusted'])}"
            )
        return texts

    def _transitions(self) -> Iterator[str]:
        assert self.grouping is not None
        p = self.tables[f"{self.prefix}transition_test"].set_index("source").p[self.source]
        if not math.isnan(p):
            verb = "differ" if self.grouping.groups else f"change with “{self.grouping.by}”"
            verb = verb if p < LEVEL else f"are not shown to {verb}"
            bound = "\N{LESS-THAN OR EQUAL TO}" if p <= 1 / (PERMUTATIONS + 1) else "="
            yield f"Taken as a whole, the transition matrices {verb} (p {bound} {p:.2g})."


def effect_text(row: Mapping[Any, Any], lead: str = "") -> str:
    """A row's effect and interval, with as many digits as the interval's width calls for."""
    width = max(row["high"] - row["low"], 1e-6)
    digits = max(0, 2 - math.ceil(math.log10(width / 8)))
    text = Estimate(row["effect"], (row["low"], row["high"])).text(digits, lead)
    return f"+{text}" if round(row["effect"], digits) > 0 else text


def p_text(p: float, equals: str = "") -> str:
    return "< 0.001" if p < 0.001 else f"{equals}{p:.{3 if p < 0.1 else 2}f}"
