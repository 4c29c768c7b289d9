"""How far a whole sequence may depart from a chain's opinion of it.

A model's errors on one person are not independent from step to step: it tends to miss the same
label all night. So paths for intervals are drawn with a random offset on each label's score, and
one on staying, that hold for the whole sequence.
"""

from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov import HiddenModel

_USUAL, _LARGEST = 0.2, 1.5
_FEWEST_SEQUENCES, _MOST_SEQUENCES = 10, 60
_ROUNDS, _DRAWS = 4, 6
# A chain of conditionals hardly minds staying in a state that it should never have entered, so a
# small offset could turn hours of clear wake into sleep. This much of the posterior forbids that.
_ANCHOR = 0.1


def fit_variation(
    model: HiddenModel, scores: Sequence[Floats], labels: Sequence[Integers]
) -> Floats:
    """(labels + 1,) standard deviations of the offsets, from held-out arc scores and labels.

    They are scaled until drawn paths miss the model's expected counts by as much as the labels do.
    """
    variation, rng = np.full(model.n_states + 1, _USUAL), np.random.default_rng(0)
    scored = [pair for pair in zip(scores, labels, strict=True) if (pair[1] >= 0).mean() > 0.95]
    if len(scored) < _FEWEST_SEQUENCES:
        return variation
    scored = scored[:: 1 + len(scored) // _MOST_SEQUENCES]

    def counts(paths: Integers, known: Integers) -> Floats:
        paths = paths[:, known >= 0]
        flags = [*(paths == label for label in range(model.n_states)), np.diff(paths) == 0]
        return np.column_stack([flag.sum(axis=1, dtype=float) for flag in flags])

    expected = np.array(
        [counts(model.sample_paths([own], 20, rng)[0], known).mean(axis=0) for own, known in scored]
    )
    missed = abs(np.vstack([counts(known[None], known) for _, known in scored]) - expected)
    for _ in range(_ROUNDS):
        drawn = [counts(varied_paths(model, own, variation, _DRAWS, rng), y) for own, y in scored]
        spread = abs(np.array(drawn) - expected[:, None]).mean(axis=(0, 1))
        variation = np.minimum(variation * (missed.mean(axis=0) + 0.1) / (spread + 0.1), _LARGEST)
    return variation


def varied_paths(
    model: HiddenModel,
    scores: Floats,
    variation: Floats,
    n_paths: int,
    rng: np.random.Generator,
    allowed: Booleans | None = None,
) -> Integers:
    """(paths, time) states for arc scores (time, from, to), each path with offsets of its own."""
    posteriors = model.posteriors([scores], [allowed])[0]
    anchored = scores + _ANCHOR * np.log(posteriors + 1e-9)[:, None]
    draws = variation * rng.normal(size=(n_paths, len(variation)))
    paths = []
    for some in np.array_split(draws, 1 + n_paths // 25):
        shifted = [anchored + (own[:-1] + own[-1] * np.eye(model.n_states)) for own in some]
        paths += model.sample_paths(shifted, 1, rng, [allowed] * len(some))
    return np.vstack(paths)
