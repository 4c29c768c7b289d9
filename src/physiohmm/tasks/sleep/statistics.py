"""Sleep statistics, by the AASM's definitions, for many hypnograms of a night at once."""

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.signals.marks import Marks
from physiohmm.tasks.sleep.stages import StageSet

Lights = tuple[float | None, float | None]


def in_bed(marks: Marks, lights: Lights) -> slice:
    """The epochs whose middle lies between lights-off and lights-on; by default, all."""
    off, on = lights
    middles = marks.onsets + marks.durations / 2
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
