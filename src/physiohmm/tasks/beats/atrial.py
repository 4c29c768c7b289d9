"""Features of the P wave: whether there is one, and whether it is that of the sinus beats."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.tasks.beats.series import filled_intervals, likeness, rms, windows
from physiohmm.tasks.beats.shapes import P

_REACH = 15  # beats on either side
_N_AVERAGED = 5


def atrial_features(shapes: Floats, before: Floats, after: Floats) -> dict[str, Floats]:
    """Each feature (beats,), from `shapes` (beats, samples) and the RR intervals on either side."""
    from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d

    interval = np.log(filled_intervals(before, after)[0])
    # Slopes, since the tail of the T wave before an early beat is smoother than a P wave.
    slopes = np.diff(gaussian_filter1d(shapes[:, P], 1.2))
    slopes -= slopes.mean(axis=1, keepdims=True)
    rows = windows(np.arange(len(shapes)), _REACH)

    def mean_of_least(key: Floats) -> Floats:
        chosen = np.argsort(key, axis=1, kind="stable")[:, :_N_AVERAGED]
        return np.asarray(slopes[np.take_along_axis(rows, chosen, axis=1)].mean(axis=1))

    # The slowest beats are sinus beats even where most are ectopic.
    slowest = mean_of_least(-interval[rows])
    alike = mean_of_least(np.abs(interval[rows] - interval[:, None]))
    nearby = uniform_filter1d(slopes, 9, axis=0)
    noise = median_filter(rms(slopes - alike), 15)
    # Fibrillation and pacing leave no wave at a fixed time before the QRS complex.
    coherence = np.log(rms(nearby) / uniform_filter1d(rms(slopes), 9))
    return {
        "P like slowest": likeness(slopes, slowest),
        "P/slowest": np.log(rms(slopes) / rms(slowest)),
        "P oddness to slowest": np.log(rms(slopes - slowest) / noise),
        "P of its rate like slowest": likeness(alike, slowest),
        "P of its rate/slowest": np.log(rms(alike) / rms(slowest)),
        "P of its rate's oddness": np.log(rms(alike - slowest) / noise),
        "slowest P/noise": np.log(rms(slowest) / noise),
        "P of its rate/noise": np.log(rms(alike) / noise),
        "P coherence": coherence,
        "P coherence nearby": median_filter(coherence, 31),
        "P height nearby": np.log(rms(nearby)),
    }
