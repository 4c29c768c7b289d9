"""The hidden Markov model whose transitions emit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import inference
from physiohmm.markov.arcs import StepArcs
from physiohmm.markov.arithmetic import Arithmetic
from physiohmm.markov.batches import Allowed, Batch, Sequences
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.inference import Smoothed, Trellis
from physiohmm.markov.model import Counts, HiddenModel


@dataclass(frozen=True, eq=False, repr=False)
class MealyHMM(HiddenModel):
    """The move from i to j emits through row i * states + j of `emissions`, of any family.

    A step's state is the one that its observation leads to, and `initial` is the distribution of
    the state before the first observation.
    """

    def arc_posteriors(self, sequences: Sequences, allowed: Allowed = None) -> list[Floats]:
        """The probability of each step's move, (time, from, to) for each sequence."""
        return self._answer(sequences, allowed, lambda swept: _taken(inference.backward(swept))[0])

    def flattened(self) -> tuple[MarkovChain, Integers]:
        n = self.n_states
        onward = np.einsum("ij,jk->ijk", np.eye(n), self.transitions).reshape(n, n * n)
        first = (self.initial[:, None] * self.transitions).ravel()
        return MarkovChain(first, np.tile(onward, (n, 1))), np.arange(n * n)

    @classmethod
    def counts(cls, smoothed: Smoothed[StepArcs], evidence: Evidence[Any]) -> Counts:
        taken = _taken(smoothed)
        transitions = taken.sum(axis=(3, 4))
        return Counts(
            initial=taken[..., *smoothed.forward.trellis.lanes.first].sum(axis=(2, 3)),
            transitions=transitions,
            occupancy=transitions.sum(axis=1),
            emissions=evidence.statistics(taken.reshape(len(taken), -1, *taken.shape[3:])),
            stays=np.empty((len(taken), 0)),
        )

    @classmethod
    def _trellis(
        cls, group: Sequence[Self], batch: Batch, evidence: Evidence[Any], arithmetic: Arithmetic
    ) -> Trellis[StepArcs]:
        lanes = batch.lanes
        transitions = np.stack([model.transitions for model in group])
        emitted, offsets = evidence.weights(arithmetic)
        weights = emitted.reshape(*transitions.shape, lanes.depth, lanes.width)
        weights[..., *lanes.padding] = arithmetic.one
        arithmetic.times(weights, arithmetic.weights(transitions)[..., None, None], out=weights)
        arcs = StepArcs(np.stack([model.initial for model in group]), weights, arithmetic)
        nodes = np.full(weights[:, 0].shape, arithmetic.one)
        nodes = cls._limited(group, batch, nodes, arithmetic)
        return Trellis(lanes, arithmetic, arcs, nodes, offsets)

    @property
    def _n_emitters(self) -> int:
        return self.n_states**2

    def _emitters_of(self, states: Integers) -> Integers:
        return (states[:, None] * self.n_states + states).ravel()


def _taken(smoothed: Smoothed[StepArcs]) -> Floats:
    trellis = smoothed.forward.trellis
    return trellis.arcs.posteriors(trellis.lanes, smoothed.forward.filtered, smoothed.arriving)
