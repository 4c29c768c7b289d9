"""Sleep statistics, by the AASM's definitions, for many hypnograms of a night at once."""

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.io.stages import StageSet
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import runs

Lights = tuple[float | None, float | None]

LONGEST_BRIDGED = 60.0  # seconds without signal or label that hide no more than a movement does
MOST_UNSCORED = 0.05  # of the time in bed; beyond it, a night's totals are unknown


def long_gaps(unknown: Booleans, epoch: float) -> Booleans:
    """(epochs,) the runs of `unknown` (epochs,) that last more than `LONGEST_BRIDGED`."""
    gaps = np.zeros(len(unknown), bool)
    for start, stop in runs(unknown):
        gaps[start:stop] = (stop - start) * epoch > LONGEST_BRIDGED
    return gaps


def knowable_statistics(paths: Integers, stages: StageSet, epoch: float) -> dict[str, Floats]:
    """As `sleep_statistics`, with NaN for what the unscored epochs, the same in all paths, hide."""
    statistics, unscored = sleep_statistics(paths, stages, epoch), paths[0] < 0
    if unscored.sum() > MOST_UNSCORED * len(unscored) or not len(unscored):
        for name in statistics.keys() - {"time_in_bed", "sleep_latency", "rem_latency"}:
            statistics[name][:] = np.nan
    first_gap = _first(long_gaps(unscored, epoch)[None])[0] * epoch / 60
    onset = statistics.get("sleep_latency", np.full(len(paths), np.nan))
    ends = {"sleep_latency": onset, "rem_latency": onset + statistics.get("rem_latency", 0)}
    for name in () if np.isnan(first_gap) else ends.keys() & statistics.keys():
        # Leaving out only the paths that reach the gap would make the latency look short.
        if (ends[name] < first_gap).mean() < 0.95:
            statistics[name] = np.full(len(paths), np.nan)
    return statistics


def lights_fault(lights: Lights, start: float, end: float, epoch: float) -> str | None:
    """Why `lights` leave no epoch in bed, in a recording from `start` to `end` seconds, if so."""
    off, on = lights
    if off is not None and off > end - epoch / 2:
        return f"lights-off at {off:g} s lies past the last epoch, which ends at {end:g} s"
    if on is not None and on <= max(start, off or 0) + epoch / 2:
        return f"lights-on at {on:g} s leaves no epoch in bed; lights are given in seconds"
    return None


def in_bed(hypnogram: Annotations, lights: Lights) -> slice:
    """The epochs whose middle lies between lights-off and lights-on; by default, all."""
    off, on = lights
    middles = hypnogram.onsets + hypnogram.durations / 2
    bounds = np.searchsorted(middles, [off or -np.inf, np.inf if on is None else on])
    return slice(int(bounds[0]), int(bounds[1]))


def sleep_statistics(paths: Integers, stages: StageSet, epoch: float) -> dict[str, Floats]:
    """(paths,) of each statistic of `paths` (paths, epochs), from lights-off to lights-on.

    Times are minutes, and NaN is undefined. An unscored epoch (-1) is neither wake nor sleep, and
    no change is counted across it.
    """
    minutes = epoch / 60
    before, after = paths[:, :-1], paths[:, 1:]
    changes = (before != after) & (before >= 0) & (after >= 0)
    begins = np.diff(paths, axis=1, prepend=-1) != 0
    statistics = {"time_in_bed": np.full(len(paths), paths.shape[1] * minutes)}
    if stages.wake is not None:
        awake = paths == stages.wake
        asleep = (paths >= 0) & ~awake
        fallen_asleep = np.logical_or.accumulate(asleep, axis=1)
        sleeps_again = np.logical_or.accumulate(asleep[:, ::-1], axis=1)[:, ::-1]
        onset = _first(asleep)
        statistics |= {
            "total_sleep_time": asleep.sum(axis=1) * minutes,
            "sleep_efficiency": 100 * ratio(asleep.sum(axis=1), np.array(paths.shape[1])),
            "sleep_latency": onset * minutes,
            "wake_after_sleep_onset": np.where(
                np.isnan(onset), np.nan, (awake & fallen_asleep).sum(axis=1) * minutes
            ),
            "awakenings": (asleep[:, :-1] & (awake & sleeps_again)[:, 1:]).sum(axis=1),
        }
        if stages.rem is not None:
            statistics["rem_latency"] = (_first(paths == stages.rem) - onset) * minutes
    statistics["stage_changes"] = changes.sum(axis=1)
    for stage, name in enumerate(stages.names):
        inside = paths == stage
        statistics[f"minutes_{name}"] = total = inside.sum(axis=1) * minutes
        statistics[f"mean_bout_{name}"] = ratio(total, (inside & begins).sum(axis=1))
    return {name: values.astype(float) for name, values in statistics.items()}


def _first(flags: Array) -> Floats:
    before = (~np.logical_or.accumulate(flags, axis=1)).sum(axis=1)
    return np.where(before < flags.shape[1], before, np.nan)
