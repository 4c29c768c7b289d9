"""How far a whole sequence may depart from what a model expects of it.

A model's errors on one person are not independent from step to step: it tends to miss the same
label all night. So paths for intervals are drawn with a random offset on each label's score, and
one on staying, that hold for the whole sequence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import HiddenModel

_USUAL, _LARGEST = 0.2, 1.5
_FEWEST_SEQUENCES, _MOST_SEQUENCES = 10, 60
_ROUNDS, _DRAWS = 4, 6


@stored
@dataclass(frozen=True, eq=False)
class PathVariation:
    """Random offsets for whole sequences.

    Attributes
    ----------
    spread : ndarray, shape (labels + 1,)
        The standard deviation of each label's offset, and then of the one on staying.
    anchor : float
        The weight of the log posterior that is added to the scores. Conditional transitions hardly
        penalise staying in a wrong state, so without it a small offset could turn hours of clear
        wake into sleep.
    """

    spread: Floats
    anchor: float = 0.1

    def sample(
        self,
        model: HiddenModel,
        scores: Floats,
        n_paths: int,
        rng: np.random.Generator,
        allowed: Booleans | None = None,
    ) -> Integers:
        """(paths, time) states for arc scores (time, from, to), each with offsets of its own."""
        posteriors = model.posteriors([scores], [allowed])[0]
        anchored = scores + self.anchor * np.log(posteriors + 1e-9)[:, None]
        draws, stays = (
            self.spread * rng.normal(size=(n_paths, len(self.spread))),
            np.eye(model.n_states),
        )
        paths = []
        for some in np.array_split(draws, 1 + n_paths // 25):
            shifted = [anchored + (offsets[:-1] + offsets[-1] * stays) for offsets in some]
            paths += model.sample_paths(shifted, 1, rng, [allowed] * len(some))
        return np.vstack(paths)


def fit_variation(
    model: HiddenModel, scores: Sequence[Floats], labels: Sequence[Integers]
) -> PathVariation:
    """Fit to held-out arc scores and labels.

    The offsets are scaled until drawn paths miss the expected counts by as much as the labels do.
    """
    spread, rng = np.full(model.n_states + 1, _USUAL), np.random.default_rng(0)
    scored = [pair for pair in zip(scores, labels, strict=True) if (pair[1] >= 0).mean() > 0.95]
    if len(scored) < _FEWEST_SEQUENCES:
        return PathVariation(spread)
    scored = scored[:: 1 + len(scored) // _MOST_SEQUENCES]

    def counts(paths: Integers, known: Integers) -> Floats:
        paths = paths[:, known >= 0]
        flags = [*(paths == label for label in range(model.n_states)), np.diff(paths) == 0]
        return np.column_stack([flag.sum(axis=1, dtype=float) for flag in flags])

    expected = np.array(
        [counts(model.sample_paths([arcs], 20, rng)[0], known).mean(0) for arcs, known in scored]
    )
    missed = abs(np.vstack([counts(known[None], known) for _, known in scored]) - expected)
    for _ in range(_ROUNDS):
        variation = PathVariation(spread)
        drawn = [
            counts(variation.sample(model, arcs, _DRAWS, rng), known) for arcs, known in scored
        ]
        reached = abs(np.array(drawn) - expected[:, None]).mean(axis=(0, 1))
        spread = np.minimum(spread * (missed.mean(axis=0) + 0.1) / (reached + 0.1), _LARGEST)
    return PathVariation(spread)
