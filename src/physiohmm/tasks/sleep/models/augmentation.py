"""Altered copies of training nights, from which networks learn to do with less."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from physiohmm.arrays import Booleans
from physiohmm.io.records import Example
from physiohmm.models.training_set import Mapped
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.models.inputs import Inputs
from physiohmm.tasks.sleep.models.predictor import Nights

_SHARE_ALTERED = 0.5
_SHORTEST, _LONGEST = 40, 600  # epochs in a piece


def pieces(night: Example[FeatureTable], length: int) -> Iterator[Example[FeatureTable]]:
    """The night in pieces of about so many epochs, each a recording of its own."""
    n_epochs = len(night.features.onsets)
    edges = np.linspace(0, n_epochs, max(round(n_epochs / length), 1) + 1).astype(int)
    for piece in map(slice, edges[:-1], edges[1:], strict=True):
        reference = night.reference and night.reference.cut(piece)
        yield replace(night, features=night.features.cut(piece), reference=reference)


def random_length(rng: np.random.Generator, shortest: int = _SHORTEST) -> int:
    """Epochs in a piece, spread evenly on a log scale."""
    return int(np.exp(rng.uniform(np.log(shortest), np.log(_LONGEST))))


def shortened_or_with_lost_channels(
    nights: Nights, inputs: Inputs, rng: np.random.Generator
) -> Nights:
    """Copies of about half of the epochs, in pieces. Most lack one channel, and some more."""

    def altered(plan: tuple[Example[FeatureTable], Booleans]) -> Example[FeatureTable]:
        piece, lost = plan
        return replace(piece, features=inputs.without(piece.features, lost))

    n_channels, plans = len(inputs.channels), []
    for night in nights:
        length = random_length(rng) if rng.random() < 0.5 or n_channels == 1 else _LONGEST
        for piece in pieces(night, length):
            if rng.random() < _SHARE_ALTERED:
                drawn = rng.choice([0, 1, 1, 1, 1, int(rng.integers(n_channels))])
                n_lost = min(int(drawn), n_channels - 1)
                plans.append((piece, rng.permutation(n_channels) < n_lost))
    return Mapped(altered, plans)
