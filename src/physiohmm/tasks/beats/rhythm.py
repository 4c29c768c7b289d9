"""Features of the rhythm around a beat: its runs, its pauses and how regular it is.

Inside a long ectopic run no beat is early beside its neighbours, and in atrial fibrillation many
are early without being ectopic. Both show only over tens of beats.
"""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.medians import row_medians
from physiohmm.tasks.beats.series import filled_intervals, shifted, windows

_REACH = 15  # beats on either side
_SAME = 0.04  # the log ratio within which two intervals count as equal
_ABRUPT = 0.22  # the log ratio of successive intervals that starts or ends a run


def rhythm_features(before: Floats, after: Floats) -> dict[str, Floats]:
    """Each feature (beats,) under its name, from the RR intervals (beats,) on either side."""
    interval, following = map(np.log, filled_intervals(before, after))
    around = windows(interval, _REACH)
    earlier, later = around[:, _REACH - 5 : _REACH], around[:, _REACH + 2 : _REACH + 7]
    ordered = np.sort(around, axis=1)
    features = {
        "interval": interval,
        "before/earlier": interval - row_medians(earlier),
        "before/later": interval - row_medians(later),
        "before/longest earlier": interval - earlier.max(axis=1),
        "before/shortest earlier": interval - earlier.min(axis=1),
        "before/long": interval - ordered[:, -3],
        "before/short": interval - ordered[:, 2],
        "compensation": np.logaddexp(interval, following) - np.log(2) - ordered[:, _REACH],
        # Ectopy gives two clusters of intervals, and fibrillation one broad one.
        "widest gap": np.diff(ordered[:, 2:-2], axis=1).max(axis=1),
        "spread": ordered[:, -8] - ordered[:, 7],
    }
    return features | _regularity(interval, around) | _runs(interval)


def _regularity(interval: Floats, around: Floats) -> dict[str, Floats]:
    """How often an interval recurs, as in sample entropy. In bigeminy it does so at lag 2."""
    from scipy.ndimage import median_filter, uniform_filter1d

    is_same = np.abs(around - interval[:, None]) < _SAME
    recurrence, of_pairs = is_same.mean(axis=1), (is_same & shifted(is_same, 1)).mean(axis=1)
    unrest = [median_filter(np.abs(interval - shifted(interval, lag)), 15) for lag in (1, 2, 3)]
    return {
        "recurrence": recurrence,
        "recurrence nearby": uniform_filter1d(recurrence, 21),
        "recurrence of pairs": uniform_filter1d(of_pairs, 21),
        "unrest at best lag": np.min(unrest, axis=0),
        "unrest earlier": shifted(unrest[0], 8),
        "unrest later": shifted(unrest[0], -9),
    }


def _runs(interval: Floats) -> dict[str, Floats]:
    """The abrupt changes of rate on either side. Sinus rhythm speeds up and slows gradually."""
    jump = interval - shifted(interval, 1)
    is_start = np.abs(jump) > _ABRUPT
    run = np.cumsum(is_start)
    jumps = np.concatenate([[0], jump[is_start], [0]])
    lengths = np.bincount(run)
    means = np.bincount(run, interval) / lengths
    return {
        "run's onset": jumps[run],
        "run's offset": jumps[run + 1],
        "run's length": np.log(lengths[run]),
        "run/slow": means[run] - np.quantile(interval, 0.9),
    }
