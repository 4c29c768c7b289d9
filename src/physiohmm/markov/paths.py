"""Viterbi traceback and backward sampling, after a forward pass."""

from collections.abc import Callable

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.inference import Forward
from physiohmm.markov.lanes import ALL, LaneIndex
from physiohmm.markov.scan import Scan
from physiohmm.markov.semiring import SCALED

_ARGMAX_BELOW = 160  # lanes; NumPy's argmax visits them one by one


def best_paths(forward: Forward[Arcs]) -> Integers:
    """The first model's Viterbi path (depth, width), after a forward pass in `BEST_PATH`.

    Raises FloatingPointError if the path takes a jump of the floor.
    """
    lanes, floor, n_states = forward.trellis.lanes, forward.trellis.floor, forward.filtered.shape[1]
    ranks = np.arange(n_states, dtype=np.min_scalar_type(n_states))[::-1, None, None]

    def best(weights: Floats, time: int, which: LaneIndex) -> Array:
        if weights.shape[-1] < _ARGMAX_BELOW:
            return np.asarray(weights.argmax(axis=0))
        highest = weights == np.maximum.reduce(weights)
        rank = np.maximum.reduce(highest.view(np.uint8) * ranks)
        return np.asarray(np.subtract(n_states - 1, rank, dtype=np.intp))

    jumped = np.zeros((len(lanes.chunks), lanes.width), bool)

    def take_jumps(states: Array, chunk: int, which: LaneIndex) -> Array:
        weights = forward.filtered[0, :, lanes.checkpoints[chunk]][:, which]
        jumped[chunk, which] = here = weights[states[0], np.arange(states.shape[1])] <= floor
        return np.where(here, weights.argmax(axis=0), states) if here.any() else states

    (path,) = _trace(forward, 1, best, None if floor is None else take_jumps)
    if jumped.any():
        raise FloatingPointError("the floor changes the best path")
    return np.asarray(path)


def sampled_paths(forward: Forward[Arcs], n_paths: int, rng: np.random.Generator) -> Integers:
    """The first model's states (paths, depth, width), drawn from their joint posterior."""
    semiring, lanes = forward.trellis.semiring, forward.trellis.lanes
    uniform = 1 - rng.random((lanes.depth, n_paths, lanes.width))
    draws = [*uniform, np.roll(uniform[-1], 1, axis=-1)]  # Time -1 ends the lane before.

    def draw(weights: Floats, time: int, which: LaneIndex) -> Integers:
        if semiring is not SCALED:
            weights = np.exp(weights - semiring.divisor(weights.max(axis=0)))
        edges = weights.cumsum(axis=0)
        return np.asarray((edges < draws[time][:, which] * edges[-1]).sum(axis=0))

    with np.errstate(under="ignore"):
        return _trace(forward, n_paths, draw)


def _trace(
    forward: Forward[Arcs],
    n_paths: int,
    choose: Callable[[Floats, int, LaneIndex], Array],
    at_checkpoint: Callable[[Array, int, LaneIndex], Array] | None = None,
) -> Integers:
    """Follow paths backwards. `choose` turns weights (states, paths, lanes) into states."""
    lanes, semiring, arcs = forward.trellis.lanes, forward.trellis.semiring, forward.trellis.arcs
    filtered = forward.filtered[0].swapaxes(0, 1)[:, :, None]
    last = filtered[-1]
    before_first = np.concatenate([last[..., -1:], last[..., :-1]], axis=-1)
    paths = np.empty((n_paths, lanes.depth, lanes.width), np.intp)

    def run(states: Array, chunk: int, which: LaneIndex) -> Array:
        if at_checkpoint is not None:
            states = at_checkpoint(states, chunk, which)
        for time in reversed(lanes.chunks[chunk]):
            paths[:, time, which] = states
            weights = arcs.into(states, time, which)
            if (opening := lanes.opening(time, which)) is not None:
                weights[..., opening] = semiring.one
            past = filtered[time - 1] if time else before_first
            states = choose(semiring.times(weights, past[..., which], weights), time - 1, which)
        return states

    def exact_starts() -> Array:
        future = forward.exact_starts().backwards[0, :, None]
        return choose(semiring.times(last, future), lanes.depth - 1, ALL)

    scan = Scan(lanes, run, np.equal, backwards=True)
    scan.solve(choose(last, lanes.depth - 1, ALL), exact_starts, forward.has_exact_starts)
    return paths
