"""The interface between a family of emissions and inference."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.lanes import Lanes
from physiohmm.markov.semiring import LOG, SCALED, Semiring


class Emissions(ABC):
    """The immutable base class of emission distributions, P(observation | state).

    Encoded observations, `rows`, have the steps on their last axis and in any order. A missing
    observation has log-likelihood 0 in every state and adds nothing to the statistics.
    """

    # Whether `Evidence.weights` takes the semiring `SINGLE`, with its small range.
    fits_single_precision = False

    @property
    @abstractmethod
    def n_states(self) -> int: ...

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    @abstractmethod
    def shape(self) -> Hashable:
        """Equal for emissions that encode alike and have statistics of one size."""

    @abstractmethod
    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        """Check the sequences, and join them into rows (..., steps)."""

    @abstractmethod
    def log_likelihoods(self, rows: Array) -> Floats:
        """A new array (states, steps)."""

    @abstractmethod
    def statistics(self, rows: Array, weights: Floats) -> Floats:
        """Sufficient statistics, linear in `weights` (states, steps)."""

    @abstractmethod
    def updated(self, statistics: Floats) -> Self:
        """The M-step: the emissions that maximise the likelihood, given the statistics."""

    @abstractmethod
    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        """Observations (time, ...) along a path (time,)."""

    @abstractmethod
    def selected(self, states: Integers) -> Self:
        """The emissions of these states, in this order."""

    @abstractmethod
    def sort_keys(self) -> Floats:
        """(states,) numbers by which states are put in a stable order."""

    @abstractmethod
    def free_parameters(self) -> Floats:
        """The unconstrained vector that gradient training moves."""

    @abstractmethod
    def with_free_parameters(self, vector: Floats) -> Self: ...

    @abstractmethod
    def gradient(self, statistics: Floats) -> Floats:
        """The gradient of the weighted log-likelihood with respect to the free parameters."""

    @property
    def cells_per_step(self) -> int:
        return self.n_states

    def log_prior(self) -> float:
        return 0.0

    def for_training(self, sequences: Sequence[ArrayLike]) -> Self:
        """The same distributions, with the scale and variance floor set from the data."""
        return self

    def score(self, sequence: ArrayLike) -> Floats:
        """The log-likelihoods (time, states) of one sequence."""
        return self.log_likelihoods(self.encode([sequence])).T

    @classmethod
    def evidence(
        cls, group: Sequence[Self], rows: Array, lanes: Lanes, low_precision: bool = False
    ) -> Evidence[Self]:
        return Evidence(group, rows, lanes, low_precision)


class Evidence[Family: Emissions]:
    """The emission likelihoods and statistics of several models of one shape, on one batch.

    This works for any family. One that can share work between the models, or between the
    likelihoods and the statistics, returns a subclass from `Emissions.evidence`. In training,
    `low_precision` allows a random relative error of about 1e-5 in a step's likelihood.
    """

    reads_by_time = False

    def __init__(
        self, group: Sequence[Family], rows: Array, lanes: Lanes, low_precision: bool
    ) -> None:
        self.group = group
        self.rows = rows
        self.lanes = lanes
        self.low_precision = low_precision

    def weights(self, semiring: Semiring) -> tuple[Floats, Floats | None]:
        """Likelihoods (models, states, depth, width), and any log factor taken out of each step.

        Scaled likelihoods are near or below 1.
        """
        nodes = self.lanes.scratch("nodes", len(self.group), self.group[0].n_states)
        for model_nodes, emissions in zip(nodes, self.group, strict=True):
            model_nodes[...] = self.lanes.fold(emissions.log_likelihoods(self.rows))
        if semiring is not SCALED:
            return nodes, None
        offsets = LOG.divisor(nodes.max(axis=1))
        nodes -= offsets[:, None]
        return np.exp(nodes, out=nodes), offsets

    def statistics(self, posteriors: Floats) -> Floats:
        """(models, ...) statistics under posteriors (models, states, depth, width)."""
        weights = (gamma.reshape(len(gamma), -1) for gamma in posteriors)
        pairs = zip(self.group, weights, strict=True)
        return np.stack(
            [emissions.statistics(self.rows, model_weights) for emissions, model_weights in pairs]
        )
