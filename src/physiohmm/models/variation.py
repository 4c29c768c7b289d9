"""How far a whole sequence may depart from a chain's opinion of it.

A model's errors on one person are not independent from step to step: it tends to miss the same
label all night. So paths for intervals are drawn with a random offset on each label's score, and
one on staying, that hold for the whole sequence.
"""

from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import HiddenModel

_USUAL, _LARGEST = 0.3, 1.5
_FEWEST_SEQUENCES, _MOST_SEQUENCES, _PATHS = 10, 100, 60


def fit_variation(
    model: HiddenModel, scores: Sequence[Floats], labels: Sequence[Integers]
) -> Floats:
    """(labels + 1,) standard deviations of the offsets, from held-out arc scores and labels.

    An offset moves its count by about the count's variance, which gives each sequence's own.
    """
    scored = [pair for pair in zip(scores, labels, strict=True) if (pair[1] >= 0).mean() > 0.95]
    if len(scored) < _FEWEST_SEQUENCES:
        return np.full(model.n_states + 1, _USUAL)
    offsets = []
    for own, known in scored[:: 1 + len(scored) // _MOST_SEQUENCES]:
        paths = np.vstack([known, model.sample_paths([own], _PATHS, 0)[0]])[:, known >= 0]
        flags = [*(paths == label for label in range(model.n_states)), np.diff(paths) == 0]
        counts = np.column_stack([flag.sum(axis=1) for flag in flags])
        offsets.append((counts[0] - counts[1:].mean(axis=0)) / (counts[1:].var(axis=0) + 1))
    # The 90th percentile of a normal variable's size is 1.645 standard deviations.
    return np.asarray(np.minimum(np.quantile(np.abs(offsets), 0.9, axis=0) / 1.645, _LARGEST))


def varied(scores: Floats, variation: Floats, rng: np.random.Generator) -> Floats:
    """Arc scores (time, from, to) with one draw of the offsets."""
    offsets = variation * rng.normal(size=len(variation))
    return np.asarray(scores + (offsets[:-1] + offsets[-1] * np.eye(len(offsets) - 1)))
