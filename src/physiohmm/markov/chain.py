"""Markov chains whose states are seen."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov.probability import distributions, log, normalised
from physiohmm.markov.topology import Topology, ergodic


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """`initial` is (states,), and row i of `transitions` (states, states) is what follows i.

    In a sequence of states, -1 marks a step whose state is not known.
    """

    initial: Floats
    transitions: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "initial", distributions(self.initial, "initial", 1))
        object.__setattr__(self, "transitions", distributions(self.transitions, "transitions", 2))
        if self.transitions.shape != (self.n_states, self.n_states):
            raise ValueError(f"transitions must be {self.n_states} x {self.n_states}, like initial")

    def __repr__(self) -> str:
        return f"MarkovChain(n_states={self.n_states})"

    @property
    def n_states(self) -> int:
        return len(self.initial)

    @classmethod
    def fit(
        cls, sequences: Sequence[ArrayLike], states: int | Topology, pseudo_count: float = 0.0
    ) -> Self:
        """Count first states and transitions, but none across an unknown step.

        Steps that the topology forbids are not counted. A state that is never left gets every
        allowed successor with equal probability.
        """
        topology = states if isinstance(states, Topology) else ergodic(states)
        n = topology.n_states
        first, pairs = np.zeros(n), np.zeros(n * n)
        for sequence in sequences:
            path = _states(sequence, n)
            first[path[:1][path[:1] >= 0]] += 1
            known = (path[:-1] >= 0) & (path[1:] >= 0)
            pairs += np.bincount((path[:-1] * n + path[1:])[known], minlength=n * n)
        return cls(
            _shares(first + pseudo_count, topology.entries),
            _shares(pairs.reshape(n, n) + pseudo_count, topology.arcs),
        )

    def log_probability(self, sequences: Sequence[ArrayLike]) -> Floats:
        """(sequences,) log-probabilities, with unknown steps summed out."""
        return np.array([self._log_probability(_states(s, self.n_states)) for s in sequences])

    def _log_probability(self, path: Integers) -> float:
        times = np.flatnonzero(path >= 0)
        if not times.size:
            return 0.0
        states, gaps = path[times], np.diff(times)
        total = log(self.distribution(int(times[0])))[states[0]]
        for gap in np.unique(gaps):
            across = np.linalg.matrix_power(self.transitions, gap)
            total += log(across[states[:-1], states[1:]][gaps == gap]).sum()
        return float(total)

    def distribution(self, steps: int) -> Floats:
        """(states,) probabilities after `steps` transitions."""
        if steps < 0:
            raise ValueError("steps must not be negative")
        return np.asarray(self.initial @ np.linalg.matrix_power(self.transitions, steps))

    def stationary(self) -> Floats:
        """(states,) long-run share of time. With several closed classes it depends on `initial`."""
        reaches = self._reaches()
        recurrent = _recurrent(reaches)
        arrivals = self.initial + self._visits_within(~recurrent) @ self.transitions
        shares = np.zeros(self.n_states)
        for members in np.unique(reaches[recurrent], axis=0):
            inside = self.transitions[np.ix_(members, members)]
            size = len(inside)
            balance = np.linalg.solve((np.eye(size) - inside + 1).T, np.ones(size))
            shares[members] = arrivals[members].sum() * balance
        return shares

    def dwell_times(self) -> Floats:
        """(states,) mean steps in one stay; infinite for an absorbing state."""
        with np.errstate(divide="ignore"):
            return 1 / (1 - np.diag(self.transitions))

    def time_to_absorption(self) -> Floats:
        """(states,) mean steps until an absorbing state; infinite where that may never happen."""
        absorbing = np.count_nonzero(self.transitions, axis=1) == 1
        absorbing &= np.diag(self.transitions) > 0
        reaches = self._reaches()
        trapped = ~reaches[:, absorbing].any(axis=1)
        passing = ~absorbing & ~reaches[:, trapped].any(axis=1)
        times = np.where(absorbing, 0.0, np.inf)
        times[passing] = self._fundamental(passing).sum(axis=1)
        return times

    def expected_total(
        self, values: ArrayLike, steps: int | None = None, discount_rate: float = 0.0
    ) -> float:
        """The expected sum of a cost or utility `values` (states,) over the first `steps` steps.

        Step 0 counts in full, and step t is divided by (1 + discount_rate) ** t. Without `steps`
        the sum runs for ever.
        """
        per_step = np.asarray(values, dtype=float)
        if per_step.shape != self.initial.shape or discount_rate < 0:
            raise ValueError("give one value per state, and a discount rate of at least 0")
        discounted = self.transitions / (1 + discount_rate)
        if steps is not None:
            total, shares = 0.0, self.initial
            for _ in range(steps):
                total, shares = total + float(shares @ per_step), shares @ discounted
            return total
        if discount_rate > 0:
            lifetime = np.linalg.solve(np.eye(self.n_states) - discounted, per_step)
            return float(self.initial @ lifetime)
        reaches = self._reaches()
        recurrent = _recurrent(reaches)
        if per_step[recurrent & reaches[self.initial > 0].any(axis=0)].any():
            raise ValueError("the total grows without end: give steps or a discount rate")
        return float(self._visits_within(~recurrent) @ per_step)

    def sample(self, length: int, rng: np.random.Generator | int | None = None) -> Integers:
        """(length,) states."""
        edges = np.cumsum(np.vstack([self.transitions, self.initial]), axis=1)
        rows = (edges / edges[:, -1:]).tolist()
        state, path = -1, []
        for draw in np.random.default_rng(rng).random(length).tolist():
            state = bisect_right(rows[state], draw)
            path.append(state)
        return np.array(path, dtype=np.intp)

    def _reaches(self) -> Booleans:
        """(states, states) True where some path leads from the row to the column."""
        reaches = (self.transitions > 0) | np.eye(self.n_states, dtype=bool)
        for _ in range(self.n_states.bit_length()):
            reaches = reaches @ reaches
        return reaches

    def _fundamental(self, transient: Booleans) -> Floats:
        inside = self.transitions[np.ix_(transient, transient)]
        return np.linalg.inv(np.eye(len(inside)) - inside)

    def _visits_within(self, transient: Booleans) -> Floats:
        visits = np.zeros(self.n_states)
        visits[transient] = self.initial[transient] @ self._fundamental(transient)
        return visits


def _states(sequence: ArrayLike, n_states: int) -> Integers:
    path = np.asarray(sequence)
    if path.ndim != 1 or not np.isin(path, np.arange(-1, n_states)).all():
        raise ValueError(f"each sequence must list states 0 to {n_states - 1}, or -1 for unknown")
    return path.astype(np.intp)


def _recurrent(reaches: Booleans) -> Booleans:
    """(states,) True where every state that can be reached leads back."""
    return np.asarray((reaches <= reaches.T).all(axis=1))


def _shares(counts: Floats, allowed: Booleans) -> Floats:
    counts = counts * allowed
    return normalised(np.where(counts.any(axis=-1, keepdims=True), counts, allowed))
