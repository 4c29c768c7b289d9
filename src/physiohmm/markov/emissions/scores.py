"""Log-likelihoods that were computed elsewhere, such as by a network."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.emissions.base import Emissions


@dataclass(frozen=True, eq=False)
class Scores(Emissions):
    """Emissions whose log-likelihoods are given, as by the classifier of a hybrid HMM.

    A sequence is (time, size) log scores, or NaN where missing. In a `MealyHMM` it is (time, from,
    to). There is nothing to train.

    Parameters
    ----------
    size : int
        The number of states, or of transitions in a `MealyHMM`.
    """

    size: int

    @property
    def n_states(self) -> int:
        return self.size

    @property
    def n_parameters(self) -> int:
        return 0

    @property
    def shape(self) -> Hashable:
        return type(self), self.size

    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        scores = np.concatenate(sequences, dtype=float)
        if np.prod(scores.shape[1:]) != self.size or np.isposinf(scores).any():
            raise ValueError(f"each step needs {self.size} scores below infinity")
        scores = scores.reshape(len(scores), self.size)
        scores[np.isnan(scores).any(axis=1)] = 0
        return scores.T

    def log_likelihoods(self, rows: Array) -> Floats:
        return rows.copy()

    def statistics(self, rows: Array, weights: Floats) -> Floats:
        return np.empty(0)

    def updated(self, statistics: Floats) -> Self:
        return self

    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        raise TypeError("scores describe given observations, and cannot make new ones")

    def selected(self, states: Integers) -> Self:
        return replace(self, size=len(states))

    def sort_keys(self) -> Floats:
        return np.arange(self.size, dtype=float)

    def free_parameters(self) -> Floats:
        return np.empty(0)

    def with_free_parameters(self, vector: Floats) -> Self:
        return self

    def gradient(self, statistics: Floats) -> Floats:
        return np.empty(0)
