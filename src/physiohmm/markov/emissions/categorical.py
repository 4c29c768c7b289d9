"""Emissions from a finite alphabet."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov import probability
from physiohmm.markov.emissions.base import Emissions, Evidence
from physiohmm.markov.lanes import Lanes, time_first
from physiohmm.markov.semiring import SINGLE, Semiring

MISSING = -1  # The symbol of a step that was not observed.


@dataclass(frozen=True, eq=False)
class Categorical(Emissions):
    """Discrete emissions. A sequence is (time,) symbols from 0, with -1 or NaN where missing.

    Parameters
    ----------
    table : (states, symbols)
        P(symbol | state). Rows sum to 1.
    prior : float or (states, symbols)
        Dirichlet pseudo-counts that training adds to the counts.
    """

    table: Floats
    prior: Floats | float = 0.0

    fits_single_precision = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", probability.distributions(self.table, "table", 2))
        if np.shape(self.prior) not in ((), self.table.shape) or np.min(self.prior) < 0:
            raise ValueError("prior must be a non-negative number, or such an array like table")

    def __repr__(self) -> str:
        return f"Categorical(n_states={self.n_states}, n_symbols={self.n_symbols})"

    @property
    def n_states(self) -> int:
        return len(self.table)

    @property
    def n_symbols(self) -> int:
        return int(self.table.shape[1])

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(self.table)) - self.n_states

    @property
    def shape(self) -> Hashable:
        return type(self), self.table.shape

    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        """(steps,) symbols plus 1, so that 0 is the missing one."""
        symbols = np.concatenate(sequences)
        if symbols.shape[1:] not in ((), (1,)) or symbols.dtype.kind not in "biuf":
            raise ValueError("each sequence must be a (time,) array of whole numbers")
        if symbols.dtype.kind == "f":
            symbols = np.where(np.isnan(symbols), MISSING, symbols)
            if (symbols != symbols.round()).any():
                raise ValueError("symbols must be whole numbers")
        if symbols.size and (symbols.min() < MISSING or symbols.max() >= self.n_symbols):
            raise ValueError(f"symbols must be 0 to {self.n_symbols - 1}, or -1 where missing")
        rows = symbols.ravel().astype(np.intp, copy=False)
        rows += 1
        return rows

    def log_likelihoods(self, rows: Array) -> Floats:
        return probability.log(self._with_missing)[:, rows]

    def statistics(self, rows: Array, weights: Floats) -> Floats:
        counts = np.zeros((len(weights), self.n_symbols + 1))
        for total, state_weights in zip(counts, weights, strict=True):
            # With operands of one type, this is twice as quick as bincount.
            np.add.at(total, rows, state_weights.astype(float, copy=False))
        return counts[:, 1:]

    def updated(self, statistics: Floats) -> Self:
        return replace(self, table=probability.reestimated(self.table, statistics, self.prior))

    def log_prior(self) -> float:
        return probability.log_prior(self.table, self.prior)

    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        symbols = np.empty(len(states), np.intp)
        for state, row in enumerate(probability.normalised(self.table)):
            here = states == state
            symbols[here] = rng.choice(self.n_symbols, here.sum(), p=row)
        return symbols

    def selected(self, states: Integers) -> Self:
        prior = self.prior[states] if isinstance(self.prior, np.ndarray) else self.prior
        return replace(self, table=self.table[states], prior=prior)

    def sort_keys(self) -> Floats:
        return self.table @ np.arange(self.n_symbols, dtype=float)

    def free_parameters(self) -> Floats:
        return probability.to_logits(self.table)

    def with_free_parameters(self, vector: Floats) -> Self:
        return replace(self, table=probability.from_logits(vector, self.table > 0))

    def gradient(self, statistics: Floats) -> Floats:
        return probability.logit_gradient(self.table, statistics)

    @classmethod
    def evidence(
        cls, group: Sequence[Self], rows: Array, lanes: Lanes, low_precision: bool = False
    ) -> Evidence[Self]:
        return _Lookup(group, rows, lanes, low_precision)  # type: ignore[return-value]

    @cached_property
    def _with_missing(self) -> Floats:
        return np.concatenate([np.ones((self.n_states, 1)), self.table], axis=1)


class _Lookup(Evidence[Categorical]):
    """Looks likelihoods up, with no exponential or logarithm per step."""

    def weights(self, semiring: Semiring) -> tuple[Floats, Floats | None]:
        tables = np.array([emissions._with_missing for emissions in self.group])
        symbols, offsets = self.lanes.fold(self.rows), None
        if semiring is SINGLE:  # Its range is small, so the factors must be near 1.
            typical = np.maximum(tables.mean(axis=(0, 1)), probability.FLOOR)
            tables, offsets = tables / typical, np.log(typical).take(symbols)[None]
        tables = semiring.weights(tables)
        nodes = self.lanes.scratch("nodes", *tables.shape[:2], dtype=semiring.dtype)
        for step_nodes, step_symbols in zip(time_first(nodes), symbols, strict=True):
            tables.take(step_symbols, axis=2, out=step_nodes, mode="clip")
        return nodes, offsets
