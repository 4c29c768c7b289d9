"""Duration (sojourn time) distributions for the states of an HSMM."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Floats, Integers
from physiohmm.markov.probability import FLOOR, distributions, frozen, log, visited

Law = Literal["lognormal", "negative-binomial"]


class Stays(ABC):
    """Stay lengths as `hazards` (states, longest): the chance that a stay ends with its nth step.

    The last column holds for all later steps too, so a stay may outlast the table.
    """

    hazards: Floats

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def updated(self, counts: Floats) -> Self:
        """The M-step, from `counts` (2, states, slots) of stays that went on and that ended."""

    @abstractmethod
    def selected(self, states: Integers) -> Self: ...

    def means(self) -> Floats:
        """(states,) mean steps in a stay."""
        return np.asarray(_time_at_age(self.hazards).sum(axis=-1))

    def probabilities(self, longest: int) -> Floats:
        """(states, longest) chances that a stay lasts exactly 1, 2, ... steps."""
        hazards = self.hazards[:, np.minimum(np.arange(longest), self.hazards.shape[1] - 1)]
        return _survival(hazards) * hazards


@dataclass(frozen=True, eq=False)
class StayTable(Stays):
    """Non-parametric durations, with a free hazard for each step of a stay.

    Parameters
    ----------
    hazards : (states, longest)
        The probability that a stay ends with its nth step, given that it got there. The last column
        holds for all later steps too.
    smoothing : float
        Training adds this many stays with the state's mean hazard to each column.
    """

    hazards: Floats
    smoothing: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "hazards", frozen(self.hazards, "hazards", 2))
        if self.hazards.min() < 0 or self.hazards.max() > 1 or not self.hazards[:, -1].all():
            raise ValueError("hazards must lie between 0 and 1, and the last must be above 0")

    def __repr__(self) -> str:
        n_states, longest = self.hazards.shape
        return f"StayTable({n_states=}, {longest=})"

    @classmethod
    def from_probabilities(cls, table: ArrayLike) -> Self:
        """Build a table from the probability of each duration.

        Parameters
        ----------
        table : (states, longest)
            The probabilities of lasting exactly 1, 2, ... steps. Rows sum to 1.

        Returns
        -------
        StayTable
            No stay lasts longer than the table.
        """
        chances = distributions(table, "the table of stays", 2)
        at_least = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
        return cls(np.divide(chances, at_least, out=np.ones_like(chances), where=at_least > 0))

    @classmethod
    def geometric(cls, means: ArrayLike, longest: int) -> Self:
        """Build the geometric durations of a plain Markov chain.

        Parameters
        ----------
        means : (states,)
            Mean durations of at least 1 step.
        longest : int
            The number of columns.

        Returns
        -------
        StayTable
            With a constant hazard for each state.
        """
        hazards = np.clip(1 / np.asarray(means, dtype=float), FLOOR, 1 - 1e-6)
        return cls(np.repeat(hazards[:, None], longest, axis=1))

    @property
    def n_parameters(self) -> int:
        return int(((self.hazards > 0) & (self.hazards < 1)).sum())

    def updated(self, counts: Floats) -> Self:
        # The closed form ignores the censored first stays, so it is kept only where it does not
        # lower the likelihood of all stays.
        went_on, ended = counts[..., -self.hazards.shape[1] :]
        at_risk = went_on + ended
        overall = (ended.sum(axis=1) + 0.5) / (at_risk.sum(axis=1) + 1)
        weight = self.smoothing + FLOOR
        estimate = (ended + weight * overall[:, None]) / (at_risk + weight)
        free = (self.hazards > 0) & (self.hazards < 1) & visited(at_risk)
        estimate = np.where(free, np.clip(estimate, FLOOR, 1 - FLOOR), self.hazards)
        better = _log_likelihood(estimate, counts) >= _log_likelihood(self.hazards, counts)
        return replace(self, hazards=np.where(better[:, None], estimate, self.hazards))

    def selected(self, states: Integers) -> Self:
        return replace(self, hazards=self.hazards[states])


@dataclass(frozen=True, eq=False)
class StayLaw(Stays):
    """Parametric durations: lognormal (rounded up) or negative binomial.

    Parameters
    ----------
    law : {"lognormal", "negative-binomial"}
        The family.
    size : (states,)
        The lognormal's median, or the negative binomial's mean of the steps after the first.
    spread : (states,)
        The lognormal's log SD, or the negative binomial's dispersion.
    longest : int
        The number of steps after which a stay ends at a constant rate.
    """

    law: Law
    size: Floats
    spread: Floats
    longest: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", frozen(self.size, "size", 1))
        object.__setattr__(self, "spread", frozen(self.spread, "spread", 1))
        if self.law not in ("lognormal", "negative-binomial"):
            raise ValueError("law must be lognormal or negative-binomial")
        if self.size.shape != self.spread.shape or min(*self.size, *self.spread, self.longest) <= 0:
            raise ValueError("size and spread need a positive value per state, as does longest")
        hazards = [self._hazards(*pair) for pair in zip(self.size, self.spread, strict=True)]
        object.__setattr__(self, "hazards", np.array(hazards))

    def __repr__(self) -> str:
        return f"StayLaw(law={self.law!r}, n_states={len(self.size)}, longest={self.longest})"

    def _hazards(self, size: float, spread: float) -> Floats:
        from scipy.special import betainc, log_ndtr

        steps = np.arange(1, self.longest + 1)
        if self.law == "lognormal":
            outlasts = log_ndtr(-np.log(steps / size) / spread)
        else:
            beyond = betainc(steps, 1 / spread, size * spread / (1 + size * spread))
            outlasts = np.log(np.maximum(beyond, 1e-300))
        hazards = np.where(outlasts > -600, -np.expm1(np.diff(outlasts, prepend=0.0)), 1.0)
        return np.asarray(np.clip(hazards, 1e-9, 1 - 1e-9))

    @property
    def n_parameters(self) -> int:
        return 2 * len(self.size)

    def updated(self, counts: Floats) -> Self:
        from scipy.optimize import minimize

        def loss(logs: Floats, state_counts: Floats) -> float:
            return -float(_log_likelihood(self._hazards(*np.exp(logs)), state_counts)) / (
                1 + float(state_counts.sum())
            )

        fitted = np.log(np.column_stack([self.size, self.spread]))
        for state, logs in enumerate(fitted):
            state_counts = counts[:, state]
            optimum = minimize(
                loss, logs, (state_counts,), method="L-BFGS-B", bounds=[(-7, 14), (-4, 4)]
            )
            if optimum.fun < loss(logs, state_counts):
                fitted[state] = optimum.x
        return replace(self, size=np.exp(fitted[:, 0]), spread=np.exp(fitted[:, 1]))

    def selected(self, states: Integers) -> Self:
        return replace(self, size=self.size[states], spread=self.spread[states])


def slot_hazards(hazards: Floats) -> Floats:
    """(..., longest) to (..., 2 * longest - 1): the hazards of a first stay, then of any other.

    A sequence begins at a random moment of its first stay, so that what is left of it lasts n
    steps with probability P(stay >= n) / mean. From `longest` steps on, the two hazards agree.
    """
    time = _time_at_age(hazards)
    left = time[..., ::-1].cumsum(axis=-1)[..., ::-1]
    first = np.divide(time, left, out=np.ones_like(time), where=left > 0)
    return np.concatenate([first[..., :-1], hazards], axis=-1)


def _survival(hazards: Floats) -> Floats:
    """The chance that a stay reaches each age."""
    went_on = np.cumprod(1 - hazards[..., :-1], axis=-1)
    return np.concatenate([np.ones_like(hazards[..., :1]), went_on], axis=-1)


def _time_at_age(hazards: Floats) -> Floats:
    """The mean steps that a stay spends at each age; the last takes in all later ages."""
    with np.errstate(under="ignore"):
        time = _survival(hazards)
    time[..., -1] /= hazards[..., -1]
    return time


def _log_likelihood(hazards: Floats, counts: Floats) -> Floats:
    slots = slot_hazards(hazards)
    logs = np.where(counts > 0, log(np.stack([1 - slots, slots])), 0.0)
    return np.asarray((counts * logs).sum(axis=(0, -1)))
