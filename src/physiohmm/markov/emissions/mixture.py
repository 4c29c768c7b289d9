"""Gaussian and Gaussian-mixture (GMM) emissions.

A Gaussian's log density is linear in the terms [1, x, x * x], and its sufficient statistics are
their weighted sums. So each is one matrix product, for all components of all models together.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov import probability
from physiohmm.markov.emissions.base import Emissions, Evidence
from physiohmm.markov.emissions.components import ComponentEvidence
from physiohmm.markov.emissions.scale import Scale, check_positive_definite, floored
from physiohmm.markov.lanes import Lanes
from physiohmm.markov.semiring import LOG

Covariance = Literal["diagonal", "full", "tied"]

_CHUNK = 2048
_LOG_ZERO = -1e30  # Finite, since a matrix product cannot take infinity.
_MIN_OCCUPANCY = 1e-8


@dataclass(frozen=True, eq=False)
class GaussianMixture(Emissions):
    """Gaussian-mixture (GMM) emissions; with one component, a Gaussian for each state.

    A sequence is (time, features), or (time,) for one feature. A step with any NaN is missing.

    Parameters
    ----------
    weights : (states, components)
        The mixture weights. Rows sum to 1.
    means : (states, components, features)
        The component means.
    covariances : array
        (states, components, features) if diagonal, (states, components, features, features) if
        full, and (states, features, features) if tied.
    covariance : {"diagonal", "full", "tied"}
        A tied covariance is shared within each state.
    floor : float
        The smallest variance in training, relative to the squared spread of the data.
    scale : Scale, optional
        The centre and spread of the data. Training sets it if it is absent.
    """

    weights: Floats
    means: Floats
    covariances: Floats
    covariance: Covariance = "diagonal"
    _: KW_ONLY
    floor: float = 1e-3
    scale: Scale | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", probability.distributions(self.weights, "weights", 2))
        object.__setattr__(self, "means", probability.frozen(self.means, "means", 3))
        states, _, n = shape = self.means.shape
        shapes = {"diagonal": shape, "full": (*shape, n), "tied": (states, n, n)}
        if self.covariance not in shapes or self.floor <= 0:
            raise ValueError("covariance must be diagonal, full or tied, and floor positive")
        wanted = shapes[self.covariance]
        if self.weights.shape != shape[:2] or np.shape(self.covariances) != wanted:
            raise ValueError(f"these means need weights {shape[:2]} and covariances {wanted}")
        covariances = probability.frozen(self.covariances, "covariances", len(wanted))
        object.__setattr__(self, "covariances", covariances)
        check_positive_definite(self.matrices)

    def __repr__(self) -> str:
        n_states, n_components, n_features = self.means.shape
        sizes = f"{n_states=}, {n_components=}, {n_features=}"
        return f"GaussianMixture({sizes}, covariance={self.covariance!r})"

    @property
    def n_states(self) -> int:
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        states, components, _ = self.means.shape
        matrices = states if self.covariance == "tied" else states * components
        weights = int(np.count_nonzero(self.weights)) - states
        return int(weights + self.means.size + matrices * len(self._pairs[0]))

    @property
    def shape(self) -> Hashable:
        return type(self), self.means.shape, self.covariance, self._scale.key

    @property
    def cells_per_step(self) -> int:
        return self.weights.size

    @cached_property
    def matrices(self) -> Floats:
        """Every component's covariance matrix, (states, components, features, features)."""
        n = self.means.shape[2]
        if self.covariance == "diagonal":
            return self.covariances[..., None] * np.eye(n)
        tied = self.covariance == "tied"
        return np.broadcast_to(
            self.covariances[:, None] if tied else self.covariances, (*self.means.shape, n)
        )

    def for_training(self, sequences: Sequence[ArrayLike]) -> Self:
        scaled = self if self.scale else replace(self, scale=Scale.of(sequences))
        # A start below the floor would lose likelihood in its first update.
        narrowest = float(np.linalg.eigvalsh(scaled._standard[1]).min())
        return replace(scaled, floor=min(self.floor, max(narrowest, 1e-9)))

    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        """(1 + features, steps): 1 and the standardised values, or all zeros where missing."""
        values = self._scale.standardised(sequences)
        rows = np.vstack([np.ones(len(values)), values.T])
        rows[:, np.isnan(values).any(axis=1)] = 0
        return rows

    def log_likelihoods(self, rows: Array) -> Floats:
        logs = (LOG.total(self.factors @ self.terms(chunk), 0) for chunk in _chunks(rows))
        return np.asarray(np.hstack(list(logs)) * rows[0])

    def statistics(self, rows: Array, weights: Floats) -> Floats:
        """(states, components, terms)."""
        totals = np.zeros(self.factors.shape)
        for chunk, chunk_weights in zip(_chunks(rows), _chunks(weights), strict=True):
            terms = self.terms(chunk)
            logs = self.factors @ terms
            totals += np.exp(logs - LOG.total(logs, 0)) * chunk_weights @ terms.T
        return totals.swapaxes(0, 1)

    def updated(self, statistics: Floats) -> Self:
        old_means, old_matrices = self._standard
        n = old_means.shape[2]
        counts = statistics[..., 0]
        occupied = counts > _MIN_OCCUPANCY
        moments = statistics / np.where(occupied, counts, 1)[..., None]
        means = np.where(occupied[..., None], moments[..., 1 : 1 + n], old_means)
        rows, columns = self._pairs
        matrices = np.zeros(old_matrices.shape)
        centred = moments[..., 1 + n :] - means[..., rows] * means[..., columns]
        matrices[..., rows, columns] = matrices[..., columns, rows] = centred
        matrices = np.where(occupied[..., None, None], matrices, old_matrices)
        weights = probability.reestimated(self.weights, counts)

        spread = self._scale.spread
        if self.covariance == "diagonal":
            covariances = np.maximum(matrices[..., rows, columns], self.floor) * spread**2
        else:
            if self.covariance == "tied":
                matrices = np.einsum("sc,scij->sij", weights, matrices)
            covariances = floored(matrices, self.floor) * np.outer(spread, spread)
        means = means * spread + self._scale.centre
        return replace(self, weights=weights, means=means, covariances=covariances)

    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        edges = probability.normalised(self.weights).cumsum(axis=1)[states, :-1]
        components = (edges <= rng.random((len(states), 1))).sum(axis=1)
        values = rng.standard_normal((len(states), self.means.shape[2]))
        for pair in np.ndindex(self.weights.shape):
            here = (states == pair[0]) & (components == pair[1])
            values[here] = values[here] @ np.linalg.cholesky(self.matrices[pair]).T
        return np.asarray(values + self.means[states, components])

    def selected(self, states: Integers) -> Self:
        return replace(
            self,
            weights=self.weights[states],
            means=self.means[states],
            covariances=self.covariances[states],
        )

    def sort_keys(self) -> Floats:
        # Unequal factors, so that mirrored states such as (1, -1) and (-1, 1) do not tie.
        factors = 1 / np.sqrt(1 + 2 * np.arange(self.means.shape[2]))
        return np.asarray((self.weights * (self._standard[0] @ factors)).sum(axis=1))

    def free_parameters(self) -> Floats:
        """The means and weights. Covariances stay as they are."""
        return np.concatenate([self._standard[0].ravel(), probability.to_logits(self.weights)])

    def with_free_parameters(self, vector: Floats) -> Self:
        means, logits = np.split(vector, [self.means.size])
        means = means.reshape(self.means.shape) * self._scale.spread + self._scale.centre
        return replace(self, means=means, weights=probability.from_logits(logits, self.weights > 0))

    def gradient(self, statistics: Floats) -> Floats:
        means, matrices = self._standard
        pull = statistics[..., 1 : 1 + means.shape[2]] - statistics[..., :1] * means
        of_weights = probability.logit_gradient(self.weights, statistics[..., 0])
        return np.concatenate([np.linalg.solve(matrices, pull[..., None]).ravel(), of_weights])

    @classmethod
    def evidence(
        cls, group: Sequence[Self], rows: Array, lanes: Lanes, low_precision: bool = False
    ) -> Evidence[Self]:
        return ComponentEvidence(group, rows, lanes, low_precision)  # type: ignore[return-value]

    def terms(self, rows: Floats, out: Floats | None = None) -> Floats:
        """(terms, steps): the rows, then the products of their features."""
        known = len(rows)
        terms = np.empty((known + len(self._pairs[0]), rows.shape[1])) if out is None else out
        terms[:known] = rows
        values = terms[1:known]
        if self.covariance == "diagonal":
            np.square(values, out=terms[known:])
            return terms
        for feature, feature_values in enumerate(values):
            np.multiply(
                feature_values, values[feature:], out=terms[known : known + len(values) - feature]
            )
            known += len(values) - feature
        return terms

    @cached_property
    def _scale(self) -> Scale:
        if self.scale:
            return self.scale
        variances = np.diagonal(self.matrices, axis1=2, axis2=3).mean(axis=(0, 1))
        return Scale(self.means.mean(axis=(0, 1)), np.sqrt(variances + self.means.var(axis=(0, 1))))

    @cached_property
    def _standard(self) -> tuple[Floats, Floats]:
        centre, spread = self._scale.centre, self._scale.spread
        return (self.means - centre) / spread, self.matrices / np.outer(spread, spread)

    @cached_property
    def _pairs(self) -> tuple[Integers, ...]:
        """The features whose products are terms."""
        n = self.means.shape[2]
        return np.diag_indices(n) if self.covariance == "diagonal" else np.triu_indices(n)

    @cached_property
    def factors(self) -> Floats:
        """(components, states, terms): what each term adds to the log of weight times density."""
        means, matrices = self._standard
        precisions = np.linalg.inv(matrices)
        linear = (precisions @ means[..., None])[..., 0]
        volume = np.linalg.slogdet(2 * np.pi * matrices)[1] + 2 * np.log(self._scale.spread).sum()
        constant = np.maximum(probability.log(self.weights), _LOG_ZERO)
        constant = constant - (volume + (linear * means).sum(axis=2)) / 2
        rows, columns = self._pairs
        quadratic = -precisions[..., rows, columns] * np.where(rows == columns, 0.5, 1)
        factors = np.concatenate([constant[..., None], linear, quadratic], axis=2)
        return np.asarray(factors.swapaxes(0, 1))


def _chunks(values: Floats) -> list[Floats]:
    return np.array_split(values, 1 + values.shape[1] // _CHUNK, axis=1)
