"""Screening an EEG, EOG or EMG channel before its features are measured."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans
from physiohmm.errors import InputError
from physiohmm.signals import artefacts
from physiohmm.signals.artefacts import EPOCH, EpochMeasures
from physiohmm.signals.epochs import runs
from physiohmm.signals.gain import find_gain_steps, shared_gain_steps
from physiohmm.signals.recording import Channel

_MAINS = {"eeg": 100.0, "eog": 100.0, "emg": 1000.0}  # times the power of 1 to 25 Hz
_MAINS_RISE = 50.0  # times the night's quiet level, in an epoch where mains is the larger part
_LEAST_FAST = 3e-5  # share of the variance above 4 Hz; deep sleep has a hundredth
_STEEPEST = 5.0  # log amplitude of delta over alpha; deep sleep has 3
_ECG_SPIKINESS = 8.0  # for most of a recording; an EEG with a strong cardiac artefact has 6
_ECG_EPOCH_SPIKINESS = 13.0
_FEWEST_EPOCHS = 4  # for telling what kind of signal a channel is


@dataclass(frozen=True)
class Screened:
    """A `channel` with NaN where it holds no physiological signal, and at one gain throughout.

    `gain_steps` holds each change in log amplitude that was undone, by its 30 s epoch.
    """

    channel: Channel
    notes: tuple[str, ...]
    gain_steps: Mapping[int, float]


def screen(channel: Channel, role: str, eeg_steps: Mapping[int, float]) -> Screened:
    """Blank noise, mains and drift, and undo steps in gain.

    Parameters
    ----------
    channel : Channel
    role : {"eeg", "eog", "emg"}
    eeg_steps : mapping
        The `gain_steps` of the recording's EEG, which an EOG or EMG may share.

    Raises
    ------
    InputError
        If the channel is another kind of signal than its role says.
    """
    starts = artefacts.epoch_starts(channel)
    if channel.rate < artefacts.SLOWEST_RATE or not len(starts):
        return Screened(channel, (), {})
    measures = artefacts.measure_epochs(channel, starts, skip_pops=role == "eeg")
    _check_kind(channel.name, role, measures)
    faults = _faults(measures, role)
    faulty = np.any(list(faults.values()), axis=0)
    levels = np.where(faulty[:, None], np.nan, measures.levels)
    steps = find_gain_steps(levels) if role == "eeg" else shared_gain_steps(levels, eeg_steps)
    if not (faulty.any() or steps):
        return Screened(channel, (), {})

    samples = channel.samples.astype(np.result_type(channel.samples, np.float32))
    grid = np.rint(np.arange(len(starts)) * EPOCH * channel.rate).astype(int)
    bounds = np.append(grid, len(samples))
    edges, log_gains = bounds[[0, *steps, -1]], np.cumsum([0.0, *steps.values()])
    log_gains -= log_gains[np.diff(edges).argmax()]  # The gain that holds longest is kept.
    for start, stop, log_gain in zip(edges, edges[1:], log_gains, strict=False):
        samples[start:stop] /= np.exp(log_gain)
    overhang = artefacts.noise_overhang(measures, faulty) * [-1, 1] * channel.rate
    # A step lies somewhere in the epochs on its two sides.
    around_steps = [bounds[[epoch - 1, epoch + 1]] for epoch in steps]
    for start, stop in [*(bounds[runs(faulty)] + overhang.astype(int)), *around_steps]:
        samples[start:stop] = np.nan
    notes = [
        f"{marked.sum() * EPOCH / 60:g} min of {name}"
        for name, marked in faults.items()
        if marked.any()
    ]
    notes += [
        f"gain changed {np.exp(step):.2g}-fold at {epoch * EPOCH} s, which was undone"
        for epoch, step in steps.items()
    ]
    return Screened(replace(channel, samples=samples), tuple(notes), steps)


def _faults(measures: EpochMeasures, role: str) -> dict[str, Booleans]:
    """Marks (epochs,) by the name of the fault. An epoch gets the first that fits."""
    mains = np.nan_to_num(measures.mains)
    power = mains * np.exp(2 * measures.levels).sum(axis=1)
    quiet = np.nanquantile(power, 0.1) if np.isfinite(power).any() else np.nan
    faults = {"mains": (mains > _MAINS[role]) | ((mains > 2) & (power > _MAINS_RISE * quiet))}
    # EMG is itself noise-like, and often carries an ECG artefact.
    if role != "emg":
        fall = measures.levels[:, 0] - measures.levels[:, 2]
        faults["drift"] = (measures.fast < _LEAST_FAST) | (fall > _STEEPEST)
        faults["heartbeats"] = measures.spikiness > _ECG_EPOCH_SPIKINESS
        faults["noise"] = artefacts.stationary_noise(measures)
    named = np.zeros(len(mains), bool)
    for marked in faults.values():
        marked &= ~named
        named |= marked
    return faults


def _check_kind(name: str, role: str, measures: EpochMeasures) -> None:
    known = ~np.isnan(measures.levels[:, 0])
    if known.sum() < _FEWEST_EPOCHS:
        return
    levels, spiky = measures.levels[known], measures.spikiness[known] > _ECG_SPIKINESS
    if spiky.mean() > (0.95 if role == "emg" else 0.7):
        raise InputError(f"{name!r} looks like an ECG, not an {role.upper()}; name another channel")
    if role != "emg" and (levels[:, -1] - levels[:, 0] > 0.8).mean() > 0.8:
        raise InputError(
            f"{name!r} looks like an EMG, not an {role.upper()}: its power rises with frequency; "
            "name another channel"
        )
