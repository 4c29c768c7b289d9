"""Which states may start, follow each other and end a sequence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Booleans


@dataclass(frozen=True, eq=False)
class Topology:
    """The structure of a Markov chain, as boolean masks.

    Attributes
    ----------
    entries : (states,) bool
        The states in which a sequence may start.
    arcs : (from, to) bool
        The allowed transitions.
    exits : (states,) bool
        The states in which a sequence may end.
    """

    entries: Booleans
    arcs: Booleans
    exits: Booleans

    @property
    def n_states(self) -> int:
        return len(self.entries)


def from_mask(
    arcs: ArrayLike, entries: ArrayLike | None = None, exits: ArrayLike | None = None
) -> Topology:
    """Build a topology from a mask of allowed transitions.

    Parameters
    ----------
    arcs : (from, to) bool
        Every state needs a successor.
    entries, exits : (states,) bool, optional
        The states that may start and end a sequence; by default all.

    Returns
    -------
    Topology
        The checked masks.
    """
    mask = np.array(arcs, dtype=bool)
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1] or not mask.size:
        raise ValueError(f"the mask must be square, not {mask.shape}")
    if not mask.any(axis=1).all():
        raise ValueError(f"state {mask.any(axis=1).argmin()} has no successor")
    first, last = (
        np.ones(len(mask), bool) if given is None else np.array(given, dtype=bool)
        for given in (entries, exits)
    )
    if not all(ends.shape == (len(mask),) and ends.any() for ends in (first, last)):
        raise ValueError("entries and exits need one flag per state, and at least one set")
    return Topology(first, mask, last)


def ergodic(n_states: int) -> Topology:
    """Build a fully connected topology.

    Parameters
    ----------
    n_states : int
        The number of states.

    Returns
    -------
    Topology
        Any state may start, end, or follow any other.
    """
    return from_mask(np.ones((n_states, n_states)))


def left_to_right(n_states: int, skips: int = 0) -> Topology:
    """Build a left-to-right (Bakis) topology.

    Parameters
    ----------
    n_states : int
        The number of states.
    skips : int
        The most states that one transition may jump over.

    Returns
    -------
    Topology
        A sequence starts in the first state and ends in the last.
    """
    states = np.arange(n_states)
    ahead = states - states[:, None]
    return from_mask((ahead >= 0) & (ahead <= 1 + skips), states == 0, states == n_states - 1)


def cyclic(n_states: int, skips: int = 0) -> Topology:
    """Build a ring, in which the first state follows the last.

    Parameters
    ----------
    n_states : int
        The number of states.
    skips : int
        The most states that one transition may jump over.

    Returns
    -------
    Topology
        A sequence may start and end anywhere.
    """
    states = np.arange(n_states)
    return from_mask((states - states[:, None]) % n_states <= 1 + skips)


def connectedness(arcs: Booleans) -> Literal["directly", "closely", "distantly"]:
    """Whether every state leads to every other in one step, within 16 steps, or not."""
    if arcs.all():
        return "directly"
    reached = arcs + np.eye(len(arcs))
    for _ in range(4):
        reached = np.minimum(reached @ reached, 1)
    return "closely" if reached.all() else "distantly"
