"""All paths through a batch of sequences, and the steps that carry weights along them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.lanes import LaneIndex, Lanes
from physiohmm.markov.semiring import Semiring


@dataclass(frozen=True)
class Trellis[ArcsT: Arcs]:
    """Every path through a batch of sequences, for several models at once.

    `nodes` (models, states, depth, width) weighs each state at each step. `offsets`
    (models, depth, width) is the logarithm of any factor that was taken out of a step.

    With a `floor`, a path may also jump from any state to any other at a checkpoint, with that
    weight. No state then falls further behind than the floor, so underflow loses nothing and even
    a left-to-right chain forgets its start. A result stands only if the jumps add nothing to it.
    """

    lanes: Lanes
    semiring: Semiring
    arcs: ArcsT
    nodes: Floats
    offsets: Floats | None
    floor: float | None = None

    def with_floor(self, probability: float | None) -> Self:
        if probability is None:
            return self
        return replace(self, floor=float(self.semiring.weights(np.array(probability))))

    def scratch(self, name: str, by_time: bool = True) -> Floats:
        """Reused memory for a weight on every node."""
        lead = self.nodes.shape[:2]
        return self.lanes.scratch(name, *lead, dtype=self.semiring.dtype, by_time=by_time)

    def same(self, new: Floats, old: Floats) -> Booleans:
        """Whether weights differ by no more than rounding and one jump."""
        return self.semiring.same(new, old, self.floor)

    def carry_forward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """The weights (models, states, lanes) that arrive at `time` from the step before."""
        weights = self.arcs.step_forward(weights, time, which)
        if (opening := self.lanes.opening(time, which)) is not None:
            weights[..., opening] = self.arcs.open(time, which, opening)
        return weights

    def carry_backward(self, weights: Floats, time: int, which: LaneIndex) -> Floats:
        """The weights (models, states, lanes) that `time` hands to the step before."""
        weights = self.arcs.step_backward(weights, time, which)
        if (opening := self.lanes.opening(time, which)) is not None:
            weights[..., opening] = self.semiring.one
        return weights
