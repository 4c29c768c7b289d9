"""All the features of a recording's heartbeats."""

from collections.abc import Container

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.evaluation.matching import within
from physiohmm.evaluation.spans import covered, merged
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.measures.irregularity import irregular_spans
from physiohmm.signals.ecg import check_heart_rate, unusable_spans
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.events.features.cycles import cycle_columns
from physiohmm.tasks.events.features.morphology import p_wave_recurrence, underlying_regularity
from physiohmm.tasks.events.features.rhythm import rhythm_columns

PREFIXES = ("rr_", "hrv_")
P_WAVES, REGULARITY = "p_wave_recurrence", "underlying_regularity"
FEWEST_INTERVALS = 24  # Fewer do not tell a chaotic rhythm from a few ectopic beats.
LONGEST_INTERVAL = 3.0  # seconds; a longer one is more often lost signal than a pause
_MOSTLY, _AROUND = 0.8, 900  # share of so many seconds on either side
_LEAST_COVER = 0.5  # share of a step


def heart_table(
    beats: Floats,
    onsets: Floats,
    epoch: float,
    ecg: Floats | None = None,
    prefixes: Container[str] = PREFIXES,
) -> FeatureTable:
    """A row for each step, all NaN where RR intervals cover less than half of it.

    Parameters
    ----------
    beats : ndarray, shape (beats,)
        Rising times in seconds.
    onsets : ndarray, shape (steps,)
    epoch : float
    ecg : ndarray, shape (time,), optional
        In standard form. Without it, nothing is known of P waves or of the beats' shapes.
    prefixes : container of str
        Those of the feature sets to compute.
    """
    unusable = np.empty((0, 2)) if ecg is None else unusable_spans(ecg)
    beats = beats[~within(beats, unusable)]
    intervals, middles = np.diff(beats), onsets + epoch / 2
    check_heart_rate(beats)
    whole = (intervals <= LONGEST_INTERVAL) & (np.diff(unusable[:, 0].searchsorted(beats)) == 0)
    columns = {name: np.full(len(onsets), np.nan) for name in (P_WAVES, REGULARITY)}
    if ecg is not None and whole.sum() >= FEWEST_INTERVALS:
        columns[P_WAVES] = p_wave_recurrence(ecg, beats, middles)
        columns[REGULARITY] = underlying_regularity(ecg, beats, whole, middles)
    if "rr_" in prefixes:
        columns |= rhythm_columns(beats[1:][whole], intervals[whole], middles)
    if "hrv_" in prefixes:
        is_sinus = ~_mostly_irregular(
            Heartbeats(beats, None, float(beats.max(initial=0)), unusable), middles
        )
        cycles = cycle_columns(beats, middles)
        columns |= {name: np.where(is_sinus, values, np.nan) for name, values in cycles.items()}
    values = np.column_stack(list(columns.values())).astype(np.float32)
    if whole.sum() < FEWEST_INTERVALS:
        values[:] = np.nan
    else:
        elapsed = np.append(0, np.cumsum(intervals * whole))
        seconds = np.interp(onsets + epoch, beats, elapsed) - np.interp(onsets, beats, elapsed)
        values[seconds < _LEAST_COVER * epoch] = np.nan
    return FeatureTable(onsets, values, tuple(columns), beats=beats, unusable_ecg=unusable)


def _mostly_irregular(beats: Heartbeats, middles: Floats) -> Booleans:
    """(steps,) True in lasting fibrillation, where the heart rate has no cycles to measure."""
    around = np.column_stack([middles - _AROUND, middles + _AROUND]).clip(0, beats.duration)
    irregular = covered(merged(irregular_spans(beats)), around)
    return np.asarray(irregular > _MOSTLY * np.diff(around)[:, 0])
