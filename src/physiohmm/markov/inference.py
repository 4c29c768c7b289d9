"""Forward, backward and traceback over a table of weights. Nothing here sees an observation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.arithmetic import SCALED, Arithmetic
from physiohmm.markov.lanes import Lanes, Which

ArcsT = TypeVar("ArcsT", bound=Arcs, covariant=True)

# Below this total, what underflowed at a step may not be negligible beside what was kept.
_SMALLEST_SCALED_TOTAL = 1e-200
_ARGMAX_BELOW = 300  # lanes; NumPy's argmax visits them one by one


@dataclass(frozen=True)
class Trellis(Generic[ArcsT]):
    """Every path through a batch of sequences, for several models at once.

    `nodes` (models, states, depth, width) weighs each state at each step. `offsets`
    (models, depth, width) is the logarithm of any factor that was taken out of a step.
    """

    lanes: Lanes
    arithmetic: Arithmetic
    arcs: ArcsT
    nodes: Floats
    offsets: Floats | None


@dataclass(frozen=True)
class Forward(Generic[ArcsT]):
    """`filtered` weighs each state given the past, up to a factor.

    `totals` (models, lanes) is what was divided out at each checkpoint, and `remainders`
    (models, sequences) at the last steps that lie between checkpoints.
    """

    trellis: Trellis[ArcsT]
    filtered: Floats
    totals: dict[int, Floats]
    remainders: Floats

    def log_totals(self) -> Floats:
        """(models, sequences) log-likelihoods, or the log-probabilities of the best paths."""
        lanes, arithmetic = self.trellis.lanes, self.trellis.arithmetic
        offsets = self.trellis.offsets
        if lanes.one_each:
            total = arithmetic.logs(np.array(list(self.totals.values()))).sum(axis=0)
            return np.asarray(total if offsets is None else total + offsets.sum(axis=1))
        logs = lanes.scratch("logs", len(self.filtered))
        logs[...] = 0 if offsets is None else offsets
        for time, total in self.totals.items():
            logs[:, time] += arithmetic.logs(total)
        logs[:, *lanes.last_between_checkpoints] += arithmetic.logs(self.remainders)
        return lanes.sums(logs)

    def log_total(self) -> Floats:
        """(models,) the same for all sequences together, which takes less work."""
        lanes, arithmetic = self.trellis.lanes, self.trellis.arithmetic
        unpadded = (own[:, : lanes.width_at(time)] for time, own in self.totals.items())
        total = arithmetic.logs(np.hstack([*unpadded, self.remainders])).sum(axis=1)
        if (offsets := self.trellis.offsets) is not None:
            offsets[:, *lanes.padding] = 0
            total += offsets.sum(axis=(1, 2))
        return np.asarray(total)

    def smallest_total(self) -> float:
        totals = (*self.totals.values(), self.remainders)
        return float(min(own.min(initial=np.inf) for own in totals))

    def probabilities(self) -> Floats:
        """`filtered` as probabilities."""
        arithmetic = self.trellis.arithmetic
        totals = arithmetic.total(self.filtered, 1)[:, None]
        return arithmetic.probabilities(arithmetic.over(self.filtered, totals))


@dataclass(frozen=True)
class Smoothed(Generic[ArcsT]):
    """`posteriors` are probabilities. An arc's probability is `filtered` before it, times its own
    weight, times `arriving` after it. Both are (models, states, depth, width), and zero on padding.
    """

    forward: Forward[ArcsT]
    posteriors: Floats
    arriving: Floats

    def crossings(self) -> Iterator[tuple[Floats, Floats]]:
        """The weights (times, models, states, lanes) around the arcs within sequences."""
        trellis = self.forward.trellis
        self.arriving[:, :, *trellis.lanes.first] = trellis.arithmetic.zero
        return trellis.lanes.neighbours(self.forward.filtered, self.arriving)


def forward(trellis: Trellis[ArcsT]) -> Forward[ArcsT]:
    """Raises FloatingPointError if scaled arithmetic cannot be trusted with these weights."""
    lanes, arithmetic, arcs, nodes = trellis.lanes, trellis.arithmetic, trellis.arcs, trellis.nodes
    filtered = lanes.scratch("filtered", *nodes.shape[:2])
    totals: dict[int, Floats] = {t: np.empty((len(nodes), lanes.width)) for t in lanes.checkpoints}
    numbers = np.arange(lanes.width)

    def step(previous: Floats, time: int, which: Which) -> Floats:
        weights = arcs.advance(previous, time, which)
        if (opening := lanes.opening(time, which)) is not None:
            weights[..., opening] = arcs.open(time, numbers[which][opening])
        # A slice of lanes is a view, so the product goes straight to its place.
        at = (..., time, which)
        weights = np.asarray(arithmetic.times(weights, nodes[at], out=filtered[at]))
        if time in totals:
            totals[time][:, which] = total = arithmetic.total(weights, 1)
            arithmetic.over(weights, arithmetic.divisor(total)[:, None], out=weights)
        if not isinstance(which, slice):
            filtered[at] = weights
        return weights

    lanes.relay(step, np.full((*nodes.shape[:2], 1), arithmetic.one), arithmetic.same)

    # A sequence that ends between checkpoints still holds a factor. It is taken out of its last
    # node too, so that the backward pass need not know.
    last = (..., *lanes.last_between_checkpoints)
    total = arithmetic.total(filtered[last], 1)
    for weights in (filtered, nodes):
        weights[last] = arithmetic.over(weights[last], arithmetic.divisor(total)[:, None])
    swept = Forward(trellis, filtered, totals, total)
    if arithmetic is SCALED and swept.smallest_total() < _SMALLEST_SCALED_TOTAL:
        raise FloatingPointError("some steps are too improbable for scaled arithmetic")
    return swept


def backward(swept: Forward[ArcsT], by_time: bool = False) -> Smoothed[ArcsT]:
    """`by_time` lays the posteriors out for a reader that takes one time step after another."""
    trellis = swept.trellis
    lanes, arithmetic, arcs, nodes = trellis.lanes, trellis.arithmetic, trellis.arcs, trellis.nodes
    posteriors = lanes.scratch("posteriors", *nodes.shape[:2], by_time=by_time)
    arriving = lanes.scratch("arriving", *nodes.shape[:2])

    def store(target: Floats, future: Floats, past: Floats, time: int, which: Which) -> Floats:
        at = (..., time, which)
        if isinstance(which, slice):
            return np.asarray(arithmetic.times(future, past[at], out=target[at]))
        target[at] = product = arithmetic.times(future, past[at])
        return np.asarray(product)

    def step(future: Floats, time: int, which: Which) -> Floats:
        store(posteriors, future, swept.filtered, time, which)
        if time in swept.totals:
            totals = arithmetic.divisor(swept.totals[time][:, None, which])
            arithmetic.over(future, totals, out=future)
        weights = arcs.retreat(store(arriving, future, nodes, time, which), time, which)
        if (opening := lanes.opening(time, which)) is not None:
            weights[..., opening] = arithmetic.one
        return weights

    guess = np.full((*nodes.shape[:2], 1), arithmetic.one)
    with np.errstate(under="ignore"):  # Here it can only lose a posterior below 1e-300.
        lanes.relay(step, guess, arithmetic.same, backwards=True)
    posteriors[:, :, *lanes.padding] = arriving[:, :, *lanes.padding] = arithmetic.zero
    return Smoothed(swept, arithmetic.probabilities(posteriors), arriving)


def best_paths(swept: Forward[Arcs]) -> Integers:
    """The first model's states (depth, width), after a forward pass in best-path arithmetic."""
    n_states = swept.filtered.shape[1]
    ranks = np.arange(n_states, dtype=np.min_scalar_type(n_states))[::-1, None, None]

    def best(weights: Floats, time: int, which: Which) -> Integers:
        if weights.shape[-1] < _ARGMAX_BELOW:
            return np.asarray(weights.argmax(axis=0))
        highest = weights == np.maximum.reduce(weights)
        return np.asarray(ranks[0] - np.maximum.reduce(highest * ranks))

    return np.asarray(_trace(swept, 1, best)[0])


def sampled_paths(swept: Forward[Arcs], n_paths: int, rng: np.random.Generator) -> Integers:
    """The first model's states (paths, depth, width), drawn from their joint posterior."""
    arithmetic, lanes = swept.trellis.arithmetic, swept.trellis.lanes
    draws = 1 - rng.random((n_paths, lanes.depth, lanes.width))

    def draw(weights: Floats, time: int, which: Which) -> Integers:
        if arithmetic is not SCALED:
            weights = np.exp(weights - arithmetic.divisor(weights.max(axis=0)))
        edges = weights.cumsum(axis=0)
        return np.asarray((edges < draws[:, time, which] * edges[-1]).sum(axis=0))

    with np.errstate(under="ignore"):
        return _trace(swept, n_paths, draw)


def _trace(
    swept: Forward[Arcs], n_paths: int, choose: Callable[[Floats, int, Which], Integers]
) -> Integers:
    lanes, arithmetic, arcs = swept.trellis.lanes, swept.trellis.arithmetic, swept.trellis.arcs
    filtered = swept.filtered[0, :, None]
    paths = np.empty((n_paths, lanes.depth, lanes.width), np.intp)

    def step(onward: Array, time: int, which: Which) -> Array:
        states = choose(arithmetic.times(onward, filtered[:, :, time, which]), time, which)
        paths[:, time, which] = states
        onward = arcs.into(states, time, which)
        if (opening := lanes.opening(time, which)) is not None:
            onward[..., opening] = arithmetic.one
        return onward

    guess = np.full((len(filtered), n_paths, 1), arithmetic.one)
    lanes.relay(step, guess, np.equal, backwards=True)
    return paths
