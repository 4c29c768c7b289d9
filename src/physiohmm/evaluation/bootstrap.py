"""Bootstrap confidence intervals over subjects, whose recordings are not independent."""

from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Array, Floats

RESAMPLES = 1000
FEWEST_SUBJECTS = 5


def resampled_totals(counts: Array, subjects: Sequence[str], rng: np.random.Generator) -> Floats:
    """Sum `counts` (recordings, ...) over subjects drawn with replacement: (resamples, ...).

    There are none below `FEWEST_SUBJECTS`. No resample reaches beyond the best and the worst
    subject, and the range of fewer than five misses even their population's median too often.
    """
    names, subject_indices = np.unique(subjects, return_inverse=True)
    totals = np.zeros((len(names), *counts.shape[1:]))
    np.add.at(totals, subject_indices, counts)
    uniform = np.full(len(names), 1 / len(names))
    draws = rng.multinomial(len(names), uniform, RESAMPLES if len(names) >= FEWEST_SUBJECTS else 0)
    return np.tensordot(draws, totals, 1)


def interval(values: Floats) -> list[float] | None:
    """The 95% percentile interval of (resamples,), or None if most are undefined."""
    defined = values[~np.isnan(values)]
    if 2 * len(defined) <= len(values):
        return None
    return [float(end) for end in np.quantile(defined, [0.025, 0.975])]
