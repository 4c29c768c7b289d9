"""A cohort's tables of measures, bouts and comparisons."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from physiohmm.io.samples import Sample
from physiohmm.io.tables import doubtful_comma, is_blank_value, number_in
from physiohmm.measures.comparison import COLUMNS, Measured, compare
from physiohmm.measures.dynamics import night_measures
from physiohmm.measures.grouping import Grouping
from physiohmm.measures.night import MODEL, REFERENCE, Night
from physiohmm.measures.titles import LENGTHS


def bouts_table(recording: str, night: Night, n_paths: int | None = None) -> pd.DataFrame:
    """A row for each bout of all the night's paths, or of the first few."""
    bouts = night.bouts
    rows = slice(bouts.paths.searchsorted(n_paths or bouts.n_paths))
    return pd.DataFrame(
        {
            "recording": pd.Categorical([recording]).repeat(int(rows.stop)),
            "path": 1 + bouts.paths[rows],
            "onset": night.start + night.epoch * bouts.starts[rows],
            "duration": night.epoch * bouts.lengths[rows],
            "label": pd.Categorical.from_codes(bouts.stages[rows], pd.Index(night.stages.names)),
            "censored": bouts.censored[rows],
        }
    )


class CohortMeasures:
    """Takes in recordings one at a time, so that their paths need not stay in memory."""

    def __init__(self, samples: Sequence[Sample], grouping: Grouping | None) -> None:
        self._samples, self._grouping = samples, grouping
        self._measured: dict[str, dict[str, Measured]] = {REFERENCE: {}, MODEL: {}}
        self._bouts: dict[tuple[str, str], pd.DataFrame] = {}
        self._stages: dict[str, tuple[str, ...]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._measured.values()))

    def add_night(self, recording: str, source: str, night: Night) -> None:
        self._stages[source] = night.stages.names
        self._measured[source][recording] = Measured.of(night_measures(night))
        self._bouts[recording, source] = bouts_table(recording, night, 1).iloc[:, 2:]

    def add_summary(self, recording: str, source: str, summary: Mapping[str, float]) -> None:
        """Measures by name. They follow those of the recording's night, if it has one."""
        earlier = self._measured[source].get(recording, Measured.empty())
        self._measured[source][recording] = earlier.with_summary(summary)

    def tables(self, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """`measures`, and `comparison` if grouped. Nights add `bouts` and `transition_test`."""
        # In the order of the recordings' names, however they were batched.
        keys = [(name, source) for source, rows in self._measured.items() for name in rows]
        keys.sort(key=lambda key: key[0])
        tables = {"measures": self._measures(keys)}
        if self._bouts:
            by_night = {key: self._bouts[key] for key in keys}
            tables["bouts"] = pd.concat(by_night, names=["recording", "source"]).reset_index([0, 1])
        if self._grouping is None:
            return tables
        comparisons, tests = [], []
        for source, rows in self._measured.items():
            if rows:
                ordered, stages = dict(sorted(rows.items())), self._stages.get(source, ())
                table, p = compare(ordered, self._grouping, stages, rng.spawn(1)[0])
                comparisons += table.assign(source=source).to_dict("records")
                tests.append({"source": source, "p": p})
        tables["comparison"] = pd.DataFrame(comparisons, columns=COLUMNS)
        return tables | {"transition_test": pd.DataFrame(tests)} if self._bouts else tables

    def _measures(self, keys: Sequence[tuple[str, str]]) -> pd.DataFrame:
        measures = pd.DataFrame([self._measured[source][name].means for name, source in keys])
        hourly = {
            name: int(hour[1])
            for name in measures.columns
            if (hour := re.match(r"hour(\d+)_", name))
        }
        # A length comes first, by which a reader tells the measures from the sheet's columns.
        order = hourly | dict.fromkeys(LENGTHS, -1)
        measures = measures[sorted(measures.columns, key=lambda name: order.get(name, 0))]
        samples = {sample.recording: sample for sample in self._samples}
        rows = [samples[name] for name, _ in keys]
        sheet: dict[str, Sequence[object]] = {
            "recording": [row.recording for row in rows],
            "subject": [row.subject for row in rows],
            "source": [source for _, source in keys],
        }
        for name in ("split", "lights_off", "lights_on"):
            if any(getattr(row, name) is not None for row in rows):
                sheet[name] = [getattr(row, name) for row in rows]
        for name in self._samples[0].extra:
            free = f"sheet_{name}" if name in sheet or name in measures else name
            sheet[free] = _typed([row.extra[name] for row in rows])
        return pd.concat([pd.DataFrame(sheet), measures], axis=1)


def _typed(cells: Sequence[str]) -> Sequence[object]:
    """As numbers if all are, so that a minus sign is not taken for text. A code like 007 stays."""
    given = [None if is_blank_value(cell) else cell for cell in cells]
    filled = [cell for cell in given if cell is not None]
    is_text = any(number_in(cell) is None or re.match(r"0\d|\d{10}", cell) for cell in filled)
    return given if is_text or doubtful_comma(filled) else [c and number_in(c) for c in given]
