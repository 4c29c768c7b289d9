"""The tables of a Holter analysis."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from physiohmm.holter.analysis import Holter
from physiohmm.holter.intervals import beats_table, intervals_table, median_intervals
from physiohmm.holter.trends import hours_table, rhythm_of
from physiohmm.measures.heartbeats import ECTOPIC, findings
from physiohmm.measures.hrv import hrv_table
from physiohmm.signals.clock import clock_texts
from physiohmm.tasks.events.episodes import burdens, episodes
from physiohmm.wording import counted

TABLES = ("summary", "beats", "intervals", "hrv", "episodes", "findings", "hours", "unusable")
_OF_CLASSES = (
    *(f"{label}_{part}" for label in ECTOPIC for part in ("beats", "burden", "couplets", "runs")),
    "paced_share",
)
_NIGHT = (4.0, 12.0)  # hours
_MOSTLY_USABLE = 0.8  # of the recording
_MANY_PACED = 5.0  # percent of the beats


@dataclass(frozen=True, repr=False)
class ECGAnalysis:
    """What `analyze_ecg` found. Its tables are those that `physiohmm ecg` writes.

    Times are seconds from the recording's start. What the input cannot tell is NaN or None.

    Attributes
    ----------
    name : str
    holter : Holter
        The predictions behind the tables.
    """

    name: str
    holter: Holter

    def __repr__(self) -> str:
        beats = self.holter.beats
        size = f"{beats.duration / 60:,.1f} min | {counted(len(beats.times), 'beat')}"
        return f"<ECGAnalysis {self.name} | {size}>"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row: heart rate, ectopy, AF, intervals and HRV, and the time that each rests on."""
        holter, beats = self.holter, self.holter.beats
        row: dict[str, Any] = {
            "recording": self.name,
            "source": holter.source,
            "channel": holter.lead.name if holter.lead else None,
            "clock": clock_texts([holter.start])[0],
            "recorded_minutes": beats.duration / 60,
            "unusable_minutes": np.diff(beats.unusable).sum() / 60,
        }
        row |= rhythm_of(beats, holter.fibrillation) | {"gaps": float(len(holter.gaps))}
        row |= {name: row.get(name, np.nan) for name in _OF_CLASSES}
        for label, steps in holter.events.items():
            burden = burdens(steps)
            row |= {f"{label}_analysed_minutes": burden.pop("analysed_minutes")} | burden
        row |= median_intervals(holter, self.intervals)
        row |= {
            name: self.hrv[name].iloc[0] for name in self.hrv.columns.drop(["onset", "duration"])
        }
        return pd.DataFrame([row | {"notes": " ".join(_notes(holter, row)) or None}])

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know before relying on the summary."""
        return tuple(_notes(self.holter, self.summary.iloc[0]))

    @cached_property
    def beats(self) -> pd.DataFrame:
        """A row for each beat, with its AAMI class N, S, V, F or Q as `label`."""
        return beats_table(self.holter)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """A row for each beat, with RR, PR, QRS, QT and QTc in ms."""
        return intervals_table(self.holter)

    @cached_property
    def hrv(self) -> pd.DataFrame:
        """HRV outside AF: of the whole recording in the first row, then of each five minutes."""
        return hrv_table(self.holter.beats, self.holter.fibrillation)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each episode of AF, and of apnea if that was sought."""
        tables = [episodes(steps).to_data_frame() for steps in self.holter.events.values()]
        table = pd.concat([table for table in tables if len(table)] or tables[:1])
        return self._with_clock(table.sort_values("onset", kind="stable", ignore_index=True))

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each pause, couplet and run."""
        return self._with_clock(findings(self.holter.beats).round(4))

    @cached_property
    def hours(self) -> pd.DataFrame:
        """A row for each hour, with its heart rate, pauses, ectopy, episodes and HRV."""
        return hours_table(self.holter, findings(self.holter.beats))

    @cached_property
    def unusable(self) -> pd.DataFrame:
        """A row for each stretch that was not analysed."""
        onsets, ends = self.holter.beats.unusable.T
        return self._with_clock(pd.DataFrame({"onset": onsets, "duration": ends - onsets}))

    def _with_clock(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(clock=np.array(clock_texts(self.holter.start + table.onset), object))


def _notes(holter: Holter, summary: Any) -> Iterator[str]:
    usable = 1 - summary["unusable_minutes"] / summary["recorded_minutes"]
    if usable < _MOSTLY_USABLE:
        yield f"Only {usable:.0%} of the recording could be analysed."
    if summary["gaps"]:
        yield (
            f"No beat was found in {counted(len(holter.gaps), 'gap')} of up to "
            f"{np.diff(holter.gaps).max():.1f} s. Such time counts as unusable and not as a pause, "
            "since it is more often lost signal than asystole."
        )
    if summary["paced_share"] >= _MANY_PACED:
        yield (
            f"{summary['paced_share']:.0f}% of the beats are paced or unclassifiable. Pacing may "
            "hide AF, and these beats give no intervals and no HRV."
        )
    if holter.looks_like_af:
        yield (
            "This is too short to judge AF. The rhythm is irregular and shows no P waves, so PR "
            "and S beats are not given."
        )
    elif not summary["AF_analysed_minutes"]:
        yield "AF could not be judged. If it is present, disregard PR, HRV and any S beats."
    if not holter.lead and summary["pauses"]:
        yield "Without the ECG, a pause cannot be told from beats that the monitor missed."
    if not holter.lead and summary["AF_minutes"] > 0:
        yield "AF was judged by the timing of the beats alone, which frequent ectopy can mimic."
    if "apnea" in holter.events:
        yield (
            "Apnea is inferred from cycles of the heart rate outside AF, as if the person slept "
            "throughout. Its minutes are no apnea-hypopnea index."
        )
        if not _NIGHT[0] <= summary["recorded_minutes"] / 60 <= _NIGHT[1]:
            yield "The model of apnea was made for one night, and this is shorter or longer."
