"""RR, PR, QRS and QT for each beat, and their medians over the normal beats."""

from dataclasses import replace

import numpy as np
import pandas as pd

from physiohmm.evaluation.matching import TOLERANCE, match, within
from physiohmm.holter.analysis import Holter
from physiohmm.models.prediction import Prediction
from physiohmm.tasks.waves.scoring.intervals import INTERVALS, LEAST_SHARE, beat_intervals

_CORRECTED = [name for name in INTERVALS if name.startswith("qtc")]
_FEWEST_BEATS = 3


def intervals_table(holter: Holter) -> pd.DataFrame:
    """A row for each beat: `onset`, `label` and the `INTERVALS` in ms, NaN where unknown."""
    beats = holter.beats
    rr = np.append(np.nan, np.where(beats.whole, 1000 * beats.rr, np.nan))
    table = pd.DataFrame(np.nan, range(len(rr)), list(INTERVALS))
    if holter.waves:
        measured = _of_waves(holter.waves)
        partners = match(beats.times, (measured.onset + measured.qrs_ms / 2000).to_numpy())
        table = measured.reindex(partners).reset_index(drop=True)[list(INTERVALS)]
        # Where the two models disagree on the beat before, QT was corrected by a wrong interval.
        table.loc[~((table.rr_ms - rr).abs() <= 1000 * TOLERANCE), _CORRECTED] = np.nan
        table.loc[within(beats.times, holter.fibrillation), "pr_ms"] = np.nan
    table["rr_ms"] = rr
    return pd.concat([beats_table(holter), table.round(1)], axis=1)


def beats_table(holter: Holter) -> pd.DataFrame:
    """A row for each beat: `onset`, and `label`, which is None without classes."""
    return pd.DataFrame({"onset": holter.beats.times.round(4), "label": holter.beats.labels})


def _of_waves(waves: Prediction) -> pd.DataFrame:
    """The intervals of each QRS complex. A wave beside unusable signal is not measured."""
    marks = waves.annotations
    trusted = np.where(waves.columns["missing"], -1, marks.labels)
    marks = replace(marks, labels=trusted)
    return beat_intervals(marks, waves.details["unusable"]).reset_index(drop=True)


def median_intervals(holter: Holter, table: pd.DataFrame) -> dict[str, float]:
    """Each interval's median over the normal beats of `table`, and how many beats it rests on."""
    is_normal = table.label == "N"
    eligible = {
        "pr_ms": is_normal & ~within(holter.beats.times, holter.fibrillation),
        # The interval after an ectopic beat is no measure of the heart rate.
        **dict.fromkeys(_CORRECTED, is_normal & is_normal.shift(fill_value=False)),
    }
    medians = {}
    for name in INTERVALS[1:]:
        values = table.loc[eligible.get(name, is_normal), name]
        is_known = values.count() >= max(_FEWEST_BEATS, LEAST_SHARE * len(values))
        medians[name] = float(values.median()) if is_known else np.nan
        medians[name.replace("_ms", "_beats")] = float(values.count())
    return medians
