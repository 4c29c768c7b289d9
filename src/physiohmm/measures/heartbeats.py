"""A recording's heartbeats: which RR intervals count, the heart rate, pauses and ectopy."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.evaluation.spans import overlaps
from physiohmm.measures.rr_screening import misdetected, mistimed
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import runs

if TYPE_CHECKING:
    import pandas as pd

PAUSE = 2.0  # seconds, which an RR interval must exceed
LONGEST_PAUSE = 10.0  # seconds; a longer gap is far more often lost signal than asystole
ECTOPIC = ("S", "V")
_SHORTEST_NN = 0.25  # seconds
_ROUNDING = 1e-6  # seconds


@dataclass(frozen=True, eq=False)
class Heartbeats:
    """The beats of one recording.

    Attributes
    ----------
    times : ndarray, shape (beats,)
        Rising, in seconds.
    labels : ndarray of str, shape (beats,), or None
        The AAMI classes N, S, V, F and Q, or None if only the times are known.
    duration : float
        Of the recording, in seconds.
    unusable : ndarray, shape (spans, 2)
        The start and end of each stretch without a usable signal, in seconds.
    """

    times: Floats
    labels: Array | None
    duration: float
    unusable: Floats = field(default_factory=lambda: np.empty((0, 2)))

    @classmethod
    def of(cls, marks: Annotations, unusable: Floats) -> Heartbeats:
        """Of labelled beats. A mark with no label, such as ventricular flutter, is unusable too."""
        is_beat, ends = marks.labels >= 0, marks.onsets + marks.durations
        spans = np.vstack([unusable, np.column_stack([marks.onsets, ends])[~is_beat]])
        labels = np.array(marks.names)[marks.labels[is_beat]]
        return cls(marks.onsets[is_beat], labels, float(ends.max(initial=0)), spans)

    @cached_property
    def rr(self) -> Floats:
        """(beats - 1,) the seconds from each beat to the next."""
        return np.diff(self.times).astype(float)

    @cached_property
    def usable(self) -> Booleans:
        """(beats,) True outside the unusable time."""
        return ~overlaps(self.times, self.times, self.unusable)

    @cached_property
    def whole(self) -> Booleans:
        """(beats - 1,) True for an RR interval that spans no unusable time and is no gap."""
        return ~self.touches(self.unusable) & (self.rr <= LONGEST_PAUSE)

    @cached_property
    def normal(self) -> Booleans:
        """(beats - 1,) True for a normal-to-normal (NN) interval."""
        normal = self.whole & (self.rr >= _SHORTEST_NN) & (self.rr <= PAUSE + _ROUNDING)
        if self.labels is not None:
            normal &= (self.labels[:-1] == "N") & (self.labels[1:] == "N")
            return normal & ~misdetected(self.rr, normal)
        normal &= ~misdetected(self.rr, normal)
        return normal & ~mistimed(self.rr, normal)

    def touches(self, spans: Floats) -> Booleans:
        """(beats - 1,) True for an RR interval that reaches into any of `spans` (spans, 2)."""
        return overlaps(self.times[:-1], self.times[1:], spans)


def rhythm_summary(beats: Heartbeats) -> dict[str, float]:
    """Heart rate, pauses and ectopy in the usable time.

    Returns
    -------
    dict of float
        `analysed_minutes`, `beats`, `mean_heart_rate`, `min_heart_rate` and `max_heart_rate` (of
        a minute, in bpm), `pauses`, `longest_pause` (s) and `gaps`. With labels also
        `paced_share` (%), and for S and V `<class>_beats`, `<class>_burden` (% of the beats),
        `<class>_couplets` and `<class>_runs`. What is unknown is NaN.
    """
    rr, n_beats = beats.rr[beats.whole], int(beats.usable.sum())
    by_minute = heart_rates(beats, 60.0)
    pauses = beats.rr[_pauses(beats)]
    summary = {
        "mean_heart_rate": ratio(np.array(60 * len(rr)), np.array(rr.sum())),
        "min_heart_rate": np.fmin.reduce(by_minute, initial=np.nan),
        "max_heart_rate": np.fmax.reduce(by_minute, initial=np.nan),
        "pauses": len(pauses),
        "longest_pause": np.fmax.reduce(pauses, initial=np.nan),
        "gaps": (~beats.whole & ~beats.touches(beats.unusable)).sum(),
    }
    if beats.labels is not None:
        labels = beats.labels[beats.usable]
        for label in ECTOPIC:
            sizes = np.diff(_salvos(beats, label))
            summary[f"{label}_beats"] = (labels == label).sum()
            summary[f"{label}_burden"] = 100 * (labels == label).sum() / max(n_beats, 1)
            summary[f"{label}_couplets"] = (sizes == 2).sum()
            summary[f"{label}_runs"] = (sizes > 2).sum()
        summary["paced_share"] = 100 * (labels == "Q").sum() / max(n_beats, 1)
    # With nothing analysed, a count of 0 would claim that there were none.
    known = {name: float(value) if len(rr) else np.nan for name, value in summary.items()}
    return {"analysed_minutes": float(rr.sum() / 60), "beats": float(n_beats)} | known


def heart_rates(beats: Heartbeats, step: float) -> Floats:
    """(steps,) the mean rate in bpm of each `step` seconds; NaN if under half was analysed."""
    n_steps = int(np.ceil(beats.duration / step))
    steps = (beats.times[1:][beats.whole] // step).astype(int)
    counts = np.bincount(steps, minlength=n_steps)[:n_steps]
    seconds = np.bincount(steps, beats.rr[beats.whole], n_steps)[:n_steps]
    return np.where(seconds >= step / 2, ratio(60 * counts, seconds), np.nan)


def findings(beats: Heartbeats) -> pd.DataFrame:
    """A row for each pause, couplet and run, in the order of time.

    Returns
    -------
    DataFrame
        `onset` and `duration` in seconds, from the first beat to the last; `label`, which is
        `pause`, `S couplet`, `S run`, `V couplet` or `V run`; and the number of ectopic `beats`.
    """
    import pandas as pd

    times = beats.times
    rows = [(times[first], beats.rr[first], "pause", 0) for first in _pauses(beats)]
    for label in ECTOPIC if beats.labels is not None else ():
        for first, stop in _salvos(beats, label):
            name = f"{label} {'couplet' if stop - first == 2 else 'run'}"
            rows.append((times[first], times[stop - 1] - times[first], name, stop - first))
    types = {"onset": float, "duration": float, "label": str, "beats": int}
    return pd.DataFrame(sorted(rows), columns=list(types)).astype(types)


def _pauses(beats: Heartbeats) -> Integers:
    """(pauses,) the beat before each."""
    return np.flatnonzero(beats.whole & (beats.rr > PAUSE + _ROUNDING))


def _salvos(beats: Heartbeats, label: str) -> Integers:
    """(salvos, 2) the first beat and the exclusive last of two or more of a class in a row."""
    is_label = np.asarray(beats.labels == label)
    linked = is_label[:-1] & is_label[1:] & beats.whole & (beats.rr <= PAUSE + _ROUNDING)
    return np.asarray(runs(linked) + np.array([0, 1]))
