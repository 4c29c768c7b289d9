"""A recording hour by hour."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from physiohmm.arrays import Floats
from physiohmm.evaluation.matching import within
from physiohmm.holter.analysis import Holter
from physiohmm.measures.heartbeats import ECTOPIC, Heartbeats, heart_rates, rhythm_summary
from physiohmm.measures.hrv import hrv
from physiohmm.models.prediction import Prediction
from physiohmm.signals.clock import clock_texts

HOUR = 3600.0
_SHORTEST_HOUR = 60.0  # seconds; less at either end joins the hour beside it


def rhythm_of(beats: Heartbeats, fibrillation: Floats) -> dict[str, float]:
    """`rhythm_summary`, in which supraventricular ectopy is unknown if all beats lie in AF."""
    summary = rhythm_summary(beats)
    if within(beats.times, fibrillation).all():
        summary |= {name: np.nan for name in summary if name.startswith("S_")}
    return summary


def hours_table(holter: Holter, findings: pd.DataFrame) -> pd.DataFrame:
    """A row for each hour of the clock, or for each hour from the start if that is unknown."""
    beats = holter.beats
    full_hours = np.arange(-np.nan_to_num(holter.start) % HOUR, beats.duration, HOUR)
    inner = (full_hours >= _SHORTEST_HOUR) & (full_hours <= beats.duration - _SHORTEST_HOUR)
    edges = np.concatenate([[0], full_hours[inner], [beats.duration]])
    rates = heart_rates(beats, 60.0)
    middles = 60 * np.arange(len(rates)) + 30
    rows = []
    for onset, end in pairwise(edges):
        hour = _between(beats, onset, end if end < beats.duration else np.inf)
        rhythm = rhythm_of(hour, holter.fibrillation)
        by_minute = pd.Series(rates[(middles >= onset) & (middles < end)])
        row = {"onset": onset, "duration": end - onset}
        row |= {name: rhythm[name] for name in ("analysed_minutes", "beats", "mean_heart_rate")}
        row |= {"min_heart_rate": by_minute.min(), "max_heart_rate": by_minute.max()}
        # A finding belongs to the hour in which it begins, even if it ends in the next.
        begun = findings.label[findings.onset.between(onset, end, "left")]
        row["pauses"] = (begun == "pause").sum() if rhythm["analysed_minutes"] else np.nan
        for label in ECTOPIC:
            row[f"{label}_beats"] = count = rhythm.get(f"{label}_beats", np.nan)
            for kind in ("couplet", "run"):
                found = (begun == f"{label} {kind}").sum()
                row[f"{label}_{kind}s"] = np.nan if np.isnan(count) else found
        for name, steps in holter.events.items():
            row[f"{name}_minutes"] = _minutes(steps, onset, end)
        variability = hrv(hour, excluded=holter.fibrillation)
        rows.append(row | {name: variability[name] for name in ("sdnn", "rmssd")})
    table = pd.DataFrame(rows)
    table.insert(2, "clock", np.array(clock_texts(holter.start + edges[:-1]), object))
    return table


def _between(beats: Heartbeats, onset: float, end: float) -> Heartbeats:
    rows = slice(*beats.times.searchsorted([onset, end]))
    labels = None if beats.labels is None else beats.labels[rows]
    return replace(beats, times=beats.times[rows], labels=labels)


def _minutes(prediction: Prediction, onset: float, end: float) -> float:
    """The labelled time between two times; NaN if none of it was analysed."""
    steps = prediction.annotations
    seconds = (steps.onsets + steps.durations).clip(onset, end) - steps.onsets.clip(onset, end)
    seconds[prediction.columns["missing"]] = 0
    return float(seconds[steps.labels > 0].sum() / 60) if seconds.any() else np.nan
