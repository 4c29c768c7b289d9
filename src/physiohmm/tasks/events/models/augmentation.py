"""Data augmentation: training recordings as another heart might have given them."""

from dataclasses import replace

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.heartbeats import GREATEST_JUMP
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.events.features.cycles import cycle_columns
from physiohmm.tasks.events.features.extract import LONGEST_INTERVAL
from physiohmm.tasks.events.features.rhythm import rhythm_columns
from physiohmm.tasks.events.known import AF, KnownEvent

_STRETCHES = (100, 2000)  # beats that share one kind of disturbance
_SHORTEST = 0.26  # seconds between beats


def augmented(
    table: FeatureTable, event: KnownEvent, epoch: float, rng: np.random.Generator
) -> FeatureTable:
    """With the event's features measured anew, in beats that were changed but keep their labels."""
    assert table.beats is not None
    beats, middles = table.beats, table.onsets + epoch / 2
    if event is AF:
        whole = np.diff(beats) <= LONGEST_INTERVAL
        columns = rhythm_columns(beats[1:][whole], with_ectopy(np.diff(beats)[whole], rng), middles)
    else:
        changed = with_other_variability(beats, rng)
        shifted = middles + rng.uniform(-1, 1) * epoch / 6
        columns = cycle_columns(changed, np.interp(shifted, beats, changed))
    values = table.values.copy()
    values[:, list(map(table.names.index, columns))] = np.column_stack(list(columns.values()))
    values[np.isnan(table.values)] = np.nan
    return replace(table, values=values)


def with_other_variability(beats: Floats, rng: np.random.Generator) -> Floats:
    """`beats` (beats,) faster or slower, with deeper or shallower slow swings and RSA."""
    from scipy.ndimage import gaussian_filter1d

    intervals = np.diff(beats)
    log_rr, whole = np.log(intervals), intervals <= LONGEST_INTERVAL
    trend = gaussian_filter1d(np.where(whole, log_rr, np.median(log_rr)), 200)
    swings = gaussian_filter1d(np.where(whole, log_rr - trend, 0), 1.5)
    rsa = log_rr - trend - swings
    depth, rsa_depth, pace = np.exp(rng.normal(0, [0.3, 0.3, 0.1]))
    scaled = np.exp(trend + depth * (swings + rsa_depth * rsa))
    intervals = np.where(whole & (np.abs(rsa) < GREATEST_JUMP), scaled, intervals)
    return np.asarray(beats[0] + pace * np.append(0, np.cumsum(intervals)))


def with_ectopy(intervals: Floats, rng: np.random.Generator) -> Floats:
    """RR `intervals` (n,) at other rates, with ectopic beats, pauses and sinus arrhythmia.

    None of these is fibrillation, and none ends it, so every label still holds.
    """
    changed = intervals.copy()
    shortest, longest = np.log(_STRETCHES)
    lengths = np.exp(rng.uniform(shortest, longest, len(changed) // _STRETCHES[0]))
    for stretch in filter(len, np.split(changed, lengths.cumsum().astype(int))):
        stretch *= np.exp(rng.normal(0, 0.2))
        if rng.random() < 0.4:
            _add_sinus_arrhythmia(stretch, rng)
        for _ in range(rng.choice(3, p=[0.35, 0.45, 0.2])):
            _add_focus(stretch, rng)
        if rng.random() < 0.15:  # Blocked beats, or beats that the detector missed.
            missed = rng.random(len(stretch)) < rng.uniform(0, 0.3)
            stretch[missed] *= rng.uniform(1.5, 2.5) + rng.normal(0, 0.1, missed.sum())
    return np.maximum(changed, _SHORTEST)


def _add_sinus_arrhythmia(intervals: Floats, rng: np.random.Generator) -> None:
    """In place: a slow heart that follows uneven breaths, as a young or resting person's does."""
    from scipy.signal import lfilter

    intervals *= rng.uniform(0.8, 1.35) / np.median(intervals)
    # Resonances of a second-order autoregression, for the breaths and for Mayer waves.
    for period, depth in ((rng.uniform(2.6, 6), 0.11), (rng.uniform(8, 15), 0.06)):
        angle, radius = 2 * np.pi * np.median(intervals) / period, rng.uniform(0.55, 0.95)
        poles = [1, -2 * radius * np.cos(angle), radius**2]
        wave = lfilter([1], poles, rng.standard_normal(len(intervals) + 20))
        intervals *= np.exp(depth * rng.random() * wave[20:] / wave.std())


def _add_focus(intervals: Floats, rng: np.random.Generator) -> None:
    """In place: the beats of one ectopic focus, from rare single ones to bigeminy and runs."""
    count, between = len(intervals), np.exp(rng.uniform(0, np.log(20)))
    together = 1.0 if rng.random() < 0.6 else rng.uniform(1, 3)
    lengths = rng.geometric(1 / np.array([between, together]), (count, 2))
    if rng.random() < 0.4:  # Bigeminy, trigeminy and so on, now and then broken.
        lengths[rng.random(count) < rng.uniform(0.7, 1), 0] = rng.choice([1, 1, 2, 3])
    ectopic = np.repeat(np.arange(2 * count) % 2 == 1, lengths.ravel())[:count]
    after = np.append(False, ectopic[:-1]) & ~ectopic
    coupling = rng.uniform(0.5, 0.88) * np.exp(rng.normal(0, rng.uniform(0.01, 0.12), count))
    # A ventricular beat's pause makes up for all of its earliness, and an atrial one's for a part.
    compensation = 1.0 if rng.random() < 0.5 else rng.uniform(0, 0.8, count) * rng.random()
    intervals[ectopic] *= coupling[ectopic]
    pause = 1 + compensation * (1 - np.roll(coupling, 1))
    intervals[after] *= (pause * np.exp(rng.normal(0, rng.uniform(0, 0.15), count)))[after]
