"""What every sleep trainer asks of its training nights."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Example

Nights = Sequence[Example[FeatureTable]]

_MOST_ROWS = 200_000


def labels_of(examples: Nights) -> list[Integers]:
    """Each night's (epochs,) labels, -1 where it has none."""
    return [
        e.reference.labels if e.reference else np.full(len(e.features.onsets), -1) for e in examples
    ]


def even_weights(examples: Nights) -> list[Floats]:
    """Each night's (epochs,) weights, so that one subject's long stage does not define it."""
    labels = labels_of(examples)
    size = max(int(own.max()) for own in labels) + 2
    counts: dict[str, Array] = defaultdict(lambda: np.zeros(size))
    for example, own in zip(examples, labels, strict=True):
        counts[example.subject] += np.bincount(own + 1, minlength=size)
    return [counts[e.subject][own + 1] ** -0.5 for e, own in zip(examples, labels, strict=True)]


def shrinkage_for(examples: Nights) -> float:
    """Few subjects give a covariance that does not carry over to the next."""
    return min(0.5, 3 / len({example.subject for example in examples}))


def thinning(examples: Nights) -> int:
    """Scalers and codebooks see every nth epoch, so that a large cohort costs no more."""
    return 1 + sum(len(example.features.onsets) for example in examples) // _MOST_ROWS
