"""The hidden Markov model whose states emit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.markov.arcs import FixedArcs
from physiohmm.markov.arithmetic import Arithmetic
from physiohmm.markov.batches import Batch
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.inference import Smoothed, Trellis
from physiohmm.markov.model import Counts, HiddenModel


@dataclass(frozen=True, eq=False, repr=False)
class HMM(HiddenModel):
    """Each step's state emits that step's observation; see `HiddenModel` for the arguments."""

    def flattened(self) -> tuple[MarkovChain, Integers]:
        return MarkovChain(self.initial, self.transitions), np.arange(self.n_states)

    @classmethod
    def counts(cls, smoothed: Smoothed[FixedArcs], evidence: Evidence[Any]) -> Counts:
        trellis, posteriors = smoothed.forward.trellis, smoothed.posteriors
        initial = posteriors[:, :, *trellis.lanes.first].sum(axis=2)
        transitions = np.sum([trellis.arcs.counts(*pair) for pair in smoothed.crossings()], axis=0)
        return Counts(
            initial,
            transitions,
            occupancy=initial + transitions.sum(axis=1),
            emissions=evidence.statistics(posteriors),
            stays=np.empty((len(posteriors), 0)),
        )

    @classmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], arithmetic: Arithmetic
    ) -> Trellis[FixedArcs]:
        initial = np.stack([model.initial for model in group])
        transitions = np.stack([model.transitions for model in group])
        nodes, offsets = evidence.weights(arithmetic)
        nodes = cls._limited(group, batch, nodes, arithmetic)
        arcs = FixedArcs(initial, transitions, arithmetic)
        return Trellis(batch.lanes, arithmetic, arcs, nodes, offsets)

    @property
    def _survives_underflow(self) -> bool:
        return bool(self.transitions.min() > 1e-40)
