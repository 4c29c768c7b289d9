"""A model's Markov chain with named states, to be read or drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import DurationHMM, HiddenModel, MarkovChain

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class NamedChain:
    """`shares` (states,) of the time, and `transitions` (from, to) for one step."""

    names: Sequence[str]
    shares: Floats
    transitions: Floats

    def merged(self, owners: Integers, names: Sequence[str]) -> NamedChain:
        """The chain between groups of states, where `owners` (states,) indexes `names`."""
        members = np.eye(len(names))[owners]
        flows = members.T @ (self.shares[:, None] * self.transitions) @ members
        totals = flows.sum(axis=1, keepdims=True)
        return NamedChain(names, self.shares @ members, flows / np.where(totals > 0, totals, 1))

    def to_data_frame(self) -> pd.DataFrame:
        """The transitions, without the states that are never visited."""
        import pandas as pd

        visited = np.flatnonzero(self.transitions.any(axis=1))
        rows, columns = (pd.Index(self.names, name=side)[visited] for side in ("from", "to"))
        return pd.DataFrame(self.transitions[np.ix_(visited, visited)], rows, columns)


def step_transitions(model: HiddenModel) -> Floats:
    """(from, to). A model with explicit stays gives the chain that has its mean stays."""
    if not isinstance(model, DurationHMM):
        return model.transitions
    leaving = 1 / model.stays.means()
    return np.asarray(np.diag(1 - leaving) + leaving[:, None] * model.transitions)


def stationary_chain(names: Sequence[str], model: HiddenModel) -> NamedChain:
    """The model's chain, with the shares of time that it tends to."""
    transitions = step_transitions(model)
    return NamedChain(names, MarkovChain(model.initial, transitions).stationary(), transitions)


def state_names(owners: Integers, labels: Sequence[str]) -> list[str]:
    """A name for each state, whose label `owners` (states,) gives. Several are numbered."""
    return [
        f"{labels[owner]}.{(owners[: state + 1] == owner).sum()}"
        if (owners == owner).sum() > 1
        else labels[owner]
        for state, owner in enumerate(owners)
    ]
