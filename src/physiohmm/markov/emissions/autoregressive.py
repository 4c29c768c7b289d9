"""Vector autoregression in each state."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.emissions.base import Emissions
from physiohmm.markov.emissions.scale import Scale, check_positive_definite, floored
from physiohmm.markov.probability import frozen

_MIN_OCCUPANCY = 1e-8


@dataclass(frozen=True, eq=False)
class Autoregressive(Emissions):
    """Vector autoregressive (VAR) emissions, for a switching autoregression.

    x[t] = intercept + the sum over lags of coefficients[lag - 1] @ x[t - lag] + Gaussian noise. The
    first `order` steps of a sequence, and those after a NaN, count as missing.

    Parameters
    ----------
    intercepts : (states, features)
        The constant terms.
    coefficients : (states, order, features, features)
        The matrix of each lag.
    covariances : (states, features, features)
        The covariance of the noise.
    floor : float
        The smallest variance in training, relative to the squared spread of the data.
    scale : Scale, optional
        The centre and spread of the data. Training sets it if it is absent.
    """

    intercepts: Floats
    coefficients: Floats
    covariances: Floats
    _: KW_ONLY
    floor: float = 1e-6
    scale: Scale | None = None

    def __post_init__(self) -> None:
        for name, ndim in (("intercepts", 2), ("coefficients", 4), ("covariances", 3)):
            object.__setattr__(self, name, frozen(getattr(self, name), name, ndim))
        states, n = self.intercepts.shape
        shapes = self.coefficients.shape, self.covariances.shape
        if shapes != ((states, self.order, n, n), (states, n, n)) or self.floor <= 0:
            raise ValueError(
                f"these intercepts need coefficients ({states}, order, {n}, {n}), "
                f"covariances {(states, n, n)} and a positive floor"
            )
        check_positive_definite(self.covariances)

    def __repr__(self) -> str:
        n_states, n_features = self.intercepts.shape
        return f"Autoregressive({n_states=}, {n_features=}, order={self.order})"

    @property
    def n_states(self) -> int:
        return len(self.intercepts)

    @property
    def order(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def n_parameters(self) -> int:
        states, n = self.intercepts.shape
        return int(self.intercepts.size + self.coefficients.size + states * n * (n + 1) // 2)

    @property
    def shape(self) -> Hashable:
        return type(self), self.coefficients.shape, self._scale.key

    def for_training(self, sequences: Sequence[ArrayLike]) -> Self:
        scaled = self if self.scale else replace(self, scale=Scale.of(sequences))
        narrowest = float(np.linalg.eigvalsh(scaled._noise).min())
        return replace(scaled, floor=min(self.floor, max(narrowest, 1e-9)))

    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        """(1 + (order + 1) * features, steps): 1, the past and the present; zeros where missing."""
        values = self._scale.standardised(sequences).T
        lengths = np.array([np.shape(sequence)[0] for sequence in sequences])
        past = [np.roll(values, lag, axis=1) for lag in range(1, self.order + 1)]
        rows = np.vstack([np.ones(values.shape[1]), *past, values])
        position = np.arange(values.shape[1]) - np.repeat(lengths.cumsum() - lengths, lengths)
        rows[:, (position < self.order) | np.isnan(rows).any(axis=0)] = 0
        return rows

    def log_likelihoods(self, rows: Array) -> Floats:
        n = self.intercepts.shape[1]
        to_residuals = np.concatenate(
            [-self._regression, np.broadcast_to(np.eye(n), self._noise.shape)], axis=2
        )
        whitening = np.linalg.solve(np.linalg.cholesky(self._noise), to_residuals)
        volumes = np.linalg.slogdet(2 * np.pi * self._noise)[1]
        volumes += 2 * np.log(self._scale.spread).sum()
        residuals = (matrix @ rows for matrix in whitening)
        squares = np.stack([np.einsum("ft,ft->t", residual, residual) for residual in residuals])
        return np.asarray((squares + volumes[:, None] * rows[0]) / -2)

    def statistics(self, rows: Array, weights: Floats) -> Floats:
        """(states, terms, terms) weighted products of the rows."""
        weighted = ((rows * state_weights) @ rows.T for state_weights in weights)
        return np.stack(list(weighted))

    def updated(self, statistics: Floats) -> Self:
        regression, noise = self._regression.copy(), self._noise.copy()
        known = regression.shape[2]
        for state in np.flatnonzero(statistics[:, 0, 0] > _MIN_OCCUPANCY):
            moments = statistics[state] / statistics[state, 0, 0]
            past, cross = moments[:known, :known], moments[known:, :known]
            # Solving for the change leaves directions without data where they were.
            unit = np.sqrt(np.maximum(np.diag(past), 1e-12))
            inverse = np.linalg.pinv(past / np.outer(unit, unit), 1e-12, hermitian=True)
            regression[state] += (cross - regression[state] @ past) / unit @ inverse / unit
            to_residuals = np.hstack([-regression[state], np.eye(len(cross))])
            noise[state] = floored(to_residuals @ moments @ to_residuals.T, self.floor)
        spread = self._scale.spread
        fitted = self.with_free_parameters(regression.ravel())
        return replace(fitted, covariances=noise * np.outer(spread, spread))

    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        n = self.intercepts.shape[1]
        roots = np.linalg.cholesky(self.covariances)
        values = np.tile(self._scale.centre, (self.order + len(states), 1))
        oldest_first = self.coefficients[:, ::-1].swapaxes(1, 2).reshape(self.n_states, n, -1)
        for time, (state, noise) in enumerate(
            zip(states, rng.standard_normal((len(states), n)), strict=True)
        ):
            expected = oldest_first[state] @ values[time : time + self.order].ravel()
            values[time + self.order] = self.intercepts[state] + expected + roots[state] @ noise
        return values[self.order :]

    def selected(self, states: Integers) -> Self:
        return replace(
            self,
            intercepts=self.intercepts[states],
            coefficients=self.coefficients[states],
            covariances=self.covariances[states],
        )

    def sort_keys(self) -> Floats:
        """Order the states by the trace of their lag-1 coefficients."""
        return np.asarray(np.trace(self.coefficients[:, 0], axis1=1, axis2=2))

    def free_parameters(self) -> Floats:
        """The intercepts and coefficients. Covariances stay as they are."""
        return self._regression.ravel()

    def with_free_parameters(self, vector: Floats) -> Self:
        centre, spread = self._scale.centre, self._scale.spread
        regression = vector.reshape(self._regression.shape)
        lags = regression[..., 1:].reshape(*self.intercepts.shape, self.order, -1).swapaxes(1, 2)
        coefficients = lags * spread[:, None] / spread
        intercepts = regression[..., 0] * spread + centre - coefficients.sum(axis=1) @ centre
        return replace(self, intercepts=intercepts, coefficients=coefficients, scale=self._scale)

    def gradient(self, statistics: Floats) -> Floats:
        known = self._regression.shape[2]
        pull = statistics[:, known:, :known] - self._regression @ statistics[:, :known, :known]
        return np.linalg.solve(self._noise, pull).ravel()

    @cached_property
    def _scale(self) -> Scale:
        if self.scale:
            return self.scale
        # Without data, take the levels at which the states settle.
        leak = np.eye(self.intercepts.shape[1]) - self.coefficients.sum(axis=1)
        levels = (np.linalg.pinv(leak) @ self.intercepts[..., None])[..., 0]
        variances = np.diagonal(self.covariances, axis1=1, axis2=2).mean(axis=0)
        return Scale(levels.mean(axis=0), np.sqrt(100 * variances + levels.var(axis=0)))

    @cached_property
    def _noise(self) -> Floats:
        return self.covariances / np.outer(self._scale.spread, self._scale.spread)

    @cached_property
    def _regression(self) -> Floats:
        """(states, features, 1 + order * features) in standard units."""
        centre, spread = self._scale.centre, self._scale.spread
        constant = (self.intercepts + self.coefficients.sum(axis=1) @ centre - centre) / spread
        lags = (self.coefficients * spread / spread[:, None]).swapaxes(1, 2)
        return np.concatenate([constant[..., None], lags.reshape(*constant.shape, -1)], axis=2)
