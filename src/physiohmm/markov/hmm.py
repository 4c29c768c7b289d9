"""The standard hidden Markov model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.markov.arcs import FixedArcs
from physiohmm.markov.batches import Batch
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.inference import Smoothed
from physiohmm.markov.model import Counts, HiddenModel
from physiohmm.markov.semiring import Semiring
from physiohmm.markov.trellis import Trellis


@dataclass(frozen=True, eq=False, repr=False)
class HMM(HiddenModel):
    """A hidden Markov model in which each step's state emits that step's observation.

    See `HiddenModel` for its methods, and `fit_hmm` for training one.

    Parameters
    ----------
    initial : (states,)
        The probabilities of the first state.
    transitions : (states, states)
        Row i holds the probabilities of the state after i.
    emissions : Emissions
        The distribution of the observations in each state.
    final : (states,) bool, optional
        The states in which a sequence may end; by default all.
    pseudo_count : float
        Added in training to the count of each possible first state and transition.
    """

    def flattened(self) -> tuple[MarkovChain, Integers]:
        return MarkovChain(self.initial, self.transitions), np.arange(self.n_states)

    @classmethod
    def counts(cls, smoothed: Smoothed[FixedArcs], evidence: Evidence[Any]) -> Counts:
        trellis, posteriors = smoothed.forward.trellis, smoothed.posteriors
        initial = posteriors[:, :, *trellis.lanes.first].sum(axis=2, dtype=float)
        transitions = np.add(*starmap(trellis.arcs.counts, smoothed.transition_weights()))
        return Counts(
            initial,
            transitions,
            occupancy=initial + transitions.sum(axis=1),
            emissions=evidence.statistics(posteriors),
            stays=np.empty((len(posteriors), 0)),
        )

    @classmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], semiring: Semiring
    ) -> Trellis[FixedArcs]:
        initial = np.array([model.initial for model in group])
        transitions = np.array([model.transitions for model in group])
        nodes, offsets = evidence.weights(semiring)
        nodes = cls._apply_masks(group, batch, nodes, semiring)
        arcs = FixedArcs(initial, transitions, semiring)
        return Trellis(batch.lanes, semiring, arcs, nodes, offsets)

    @property
    def _survives_underflow(self) -> bool:
        return bool(self.transitions.min() > 1e-20)
