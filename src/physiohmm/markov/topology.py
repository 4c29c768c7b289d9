"""Which states may start, follow each other and end a sequence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Booleans


@dataclass(frozen=True, eq=False)
class Topology:
    """Masks: `entries` (states,), `arcs` (from, to) and `exits` (states,)."""

    entries: Booleans
    arcs: Booleans
    exits: Booleans

    @property
    def n_states(self) -> int:
        return len(self.entries)


def from_mask(
    arcs: ArrayLike, entries: ArrayLike | None = None, exits: ArrayLike | None = None
) -> Topology:
    """Your own (from, to) mask. By default any state may start or end a sequence."""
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
    """Any state may follow any other."""
    return from_mask(np.ones((n_states, n_states)))


def left_to_right(n_states: int, skips: int = 0) -> Topology:
    """From the first state to the last, jumping over at most `skips` states at a time."""
    states = np.arange(n_states)
    ahead = states - states[:, None]
    return from_mask((ahead >= 0) & (ahead <= 1 + skips), states == 0, states == n_states - 1)


def cyclic(n_states: int, skips: int = 0) -> Topology:
    """A ring that may be entered and left anywhere."""
    states = np.arange(n_states)
    return from_mask((states - states[:, None]) % n_states <= 1 + skips)
