"""Intervals from resampling subjects, whose recordings are not independent."""

from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Array, Floats

RESAMPLES = 1000


def resampled_totals(counts: Array, subjects: Sequence[str], rng: np.random.Generator) -> Floats:
    """Sum `counts` (recordings, ...) over subjects drawn with replacement: (resamples, ...).

    One subject says nothing of the spread between subjects, so then there are no resamples.
    """
    names, owners = np.unique(subjects, return_inverse=True)
    totals = np.zeros((len(names), *counts.shape[1:]))
    np.add.at(totals, owners, counts)
    evenly = np.full(len(names), 1 / len(names))
    draws = rng.multinomial(len(names), evenly, RESAMPLES if len(names) > 1 else 0)
    return np.tensordot(draws, totals, 1)


def interval(values: Floats) -> list[float] | None:
    """The central 95% of (resamples,), or None if most are undefined."""
    defined = values[~np.isnan(values)]
    if 2 * len(defined) <= len(values):
        return None
    return [float(end) for end in np.quantile(defined, [0.025, 0.975])]
