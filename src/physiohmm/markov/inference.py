"""Forward-backward, Viterbi traceback and path sampling over a trellis of weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.lanes import LaneIndex, Lanes
from physiohmm.markov.semiring import SCALED, Semiring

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
    semiring: Semiring
    arcs: ArcsT
    nodes: Floats
    offsets: Floats | None


@dataclass(frozen=True)
class Forward(Generic[ArcsT]):
    """The result of a forward pass. `filtered` holds the forward variables (alpha), rescaled.

    `totals` (models, lanes) is what was divided out at each checkpoint, and `remainders`
    (models, sequences) at the last steps that lie between checkpoints.
    """

    trellis: Trellis[ArcsT]
    filtered: Floats
    totals: dict[int, Floats]
    remainders: Floats

    def log_totals(self) -> Floats:
        """(models, sequences) log-likelihoods, or the log-probabilities of the best paths."""
        lanes, semiring = self.trellis.lanes, self.trellis.semiring
        offsets = self.trellis.offsets
        if lanes.one_sequence_per_lane:
            total = semiring.logs(np.array(list(self.totals.values()))).sum(axis=0)
            return np.asarray(total if offsets is None else total + offsets.sum(axis=1))
        logs = lanes.scratch("logs", len(self.filtered))
        logs[...] = 0 if offsets is None else offsets
        for time, total in self.totals.items():
            logs[:, time] += semiring.logs(total)
        logs[:, *lanes.last_between_checkpoints] += semiring.logs(self.remainders)
        return lanes.sums(logs)

    def log_total(self) -> Floats:
        """(models,) the same for all sequences together, which takes less work."""
        lanes, semiring = self.trellis.lanes, self.trellis.semiring
        unpadded = (totals[:, : lanes.width_at(time)] for time, totals in self.totals.items())
        total = semiring.logs(np.hstack([*unpadded, self.remainders])).sum(axis=1)
        if (offsets := self.trellis.offsets) is not None:
            offsets[:, *lanes.padding] = 0
            total += offsets.sum(axis=(1, 2))
        return np.asarray(total)

    def smallest_total(self) -> float:
        totals = (*self.totals.values(), self.remainders)
        return float(min(total.min(initial=np.inf) for total in totals))

    def probabilities(self) -> Floats:
        """`filtered` as probabilities."""
        semiring = self.trellis.semiring
        totals = semiring.total(self.filtered, 1)[:, None]
        return semiring.probabilities(semiring.over(self.filtered, totals))


@dataclass(frozen=True)
class Smoothed(Generic[ArcsT]):
    """The result of forward-backward.

    `posteriors` are state probabilities. An arc's probability is `filtered` before it, times its
    weight, times `arriving` (emission times beta) after it. Both arrays are (models, states, depth,
    width), and zero on padding.
    """

    forward: Forward[ArcsT]
    posteriors: Floats
    arriving: Floats

    def transition_weights(self) -> Iterator[tuple[Floats, Floats]]:
        """The weights (times, models, states, lanes) around the arcs within sequences."""
        trellis = self.forward.trellis
        self.arriving[:, :, *trellis.lanes.first] = trellis.semiring.zero
        return trellis.lanes.neighbours(self.forward.filtered, self.arriving)


def forward(trellis: Trellis[ArcsT]) -> Forward[ArcsT]:
    """Run the forward pass. Raises FloatingPointError if the scaled semiring would underflow."""
    lanes, semiring, arcs, nodes = trellis.lanes, trellis.semiring, trellis.arcs, trellis.nodes
    filtered = lanes.scratch("filtered", *nodes.shape[:2])
    totals: dict[int, Floats] = {t: np.empty((len(nodes), lanes.width)) for t in lanes.checkpoints}
    numbers = np.arange(lanes.width)

    def step(previous: Floats, time: int, which: LaneIndex) -> Floats:
        weights = arcs.step_forward(previous, time, which)
        if (opening := lanes.opening(time, which)) is not None:
            weights[..., opening] = arcs.open(time, numbers[which][opening])
        # A slice of lanes is a view, so the product goes straight to its place.
        at = (..., time, which)
        weights = np.asarray(semiring.times(weights, nodes[at], out=filtered[at]))
        if time in totals:
            totals[time][:, which] = total = semiring.total(weights, 1)
            semiring.over(weights, semiring.divisor(total)[:, None], out=weights)
        if not isinstance(which, slice):
            filtered[at] = weights
        return weights

    lanes.scan(step, np.full((*nodes.shape[:2], 1), semiring.one), semiring.same)

    # A sequence that ends between checkpoints still holds a factor. It is taken out of its last
    # node too, so that the backward pass need not know.
    last = (..., *lanes.last_between_checkpoints)
    total = semiring.total(filtered[last], 1)
    for weights in (filtered, nodes):
        weights[last] = semiring.over(weights[last], semiring.divisor(total)[:, None])
    forward_pass = Forward(trellis, filtered, totals, total)
    if semiring is SCALED and forward_pass.smallest_total() < _SMALLEST_SCALED_TOTAL:
        raise FloatingPointError("some steps are too improbable for scaled arithmetic")
    return forward_pass


def backward(forward_pass: Forward[ArcsT], by_time: bool = False) -> Smoothed[ArcsT]:
    """Run the backward pass. `by_time` makes each time step's posteriors contiguous."""
    trellis = forward_pass.trellis
    lanes, semiring, arcs, nodes = trellis.lanes, trellis.semiring, trellis.arcs, trellis.nodes
    posteriors = lanes.scratch("posteriors", *nodes.shape[:2], by_time=by_time)
    arriving = lanes.scratch("arriving", *nodes.shape[:2])

    def store(target: Floats, future: Floats, past: Floats, time: int, which: LaneIndex) -> Floats:
        at = (..., time, which)
        if isinstance(which, slice):
            return np.asarray(semiring.times(future, past[at], out=target[at]))
        target[at] = product = semiring.times(future, past[at])
        return np.asarray(product)

    def step(future: Floats, time: int, which: LaneIndex) -> Floats:
        store(posteriors, future, forward_pass.filtered, time, which)
        if time in forward_pass.totals:
            totals = semiring.divisor(forward_pass.totals[time][:, None, which])
            semiring.over(future, totals, out=future)
        weights = arcs.step_backward(store(arriving, future, nodes, time, which), time, which)
        if (opening := lanes.opening(time, which)) is not None:
            weights[..., opening] = semiring.one
        return weights

    guess = np.full((*nodes.shape[:2], 1), semiring.one)
    with np.errstate(under="ignore"):  # Here it can only lose a posterior below 1e-300.
        lanes.scan(step, guess, semiring.same, backwards=True)
    posteriors[:, :, *lanes.padding] = arriving[:, :, *lanes.padding] = semiring.zero
    return Smoothed(forward_pass, semiring.probabilities(posteriors), arriving)


def best_paths(forward_pass: Forward[Arcs]) -> Integers:
    """The first model's Viterbi path (depth, width), after a forward pass in `BEST_PATH`."""
    n_states = forward_pass.filtered.shape[1]
    ranks = np.arange(n_states, dtype=np.min_scalar_type(n_states))[::-1, None, None]

    def best(weights: Floats, time: int, which: LaneIndex) -> Integers:
        if weights.shape[-1] < _ARGMAX_BELOW:
            return np.asarray(weights.argmax(axis=0))
        highest = weights == np.maximum.reduce(weights)
        return np.asarray(ranks[0] - np.maximum.reduce(highest * ranks))

    return np.asarray(_trace(forward_pass, 1, best)[0])


def sampled_paths(forward_pass: Forward[Arcs], n_paths: int, rng: np.random.Generator) -> Integers:
    """The first model's states (paths, depth, width), drawn from their joint posterior."""
    semiring, lanes = forward_pass.trellis.semiring, forward_pass.trellis.lanes
    draws = 1 - rng.random((n_paths, lanes.depth, lanes.width))

    def draw(weights: Floats, time: int, which: LaneIndex) -> Integers:
        if semiring is not SCALED:
            weights = np.exp(weights - semiring.divisor(weights.max(axis=0)))
        edges = weights.cumsum(axis=0)
        return np.asarray((edges < draws[:, time, which] * edges[-1]).sum(axis=0))

    with np.errstate(under="ignore"):
        return _trace(forward_pass, n_paths, draw)


def _trace(
    forward_pass: Forward[Arcs], n_paths: int, choose: Callable[[Floats, int, LaneIndex], Integers]
) -> Integers:
    lanes, semiring, arcs = (
        forward_pass.trellis.lanes,
        forward_pass.trellis.semiring,
        forward_pass.trellis.arcs,
    )
    filtered = forward_pass.filtered[0, :, None]
    paths = np.empty((n_paths, lanes.depth, lanes.width), np.intp)

    def step(onward: Array, time: int, which: LaneIndex) -> Array:
        states = choose(semiring.times(onward, filtered[:, :, time, which]), time, which)
        paths[:, time, which] = states
        onward = arcs.into(states, time, which)
        if (opening := lanes.opening(time, which)) is not None:
            onward[..., opening] = semiring.one
        return onward

    guess = np.full((len(filtered), n_paths, 1), semiring.one)
    lanes.scan(step, guess, np.equal, backwards=True)
    return paths
