"""The exact weights at the ends of all lanes, from each lane's transfer matrix.

A transfer matrix holds the weight of all paths through a lane, for each pair of a state before it
and a last state. The matrices are multiplied in pairs, then pairs of pairs, and so on (a parallel
prefix scan). That needs no forgetting, but takes as many times the work as there are states.
"""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.lanes import ALL
from physiohmm.markov.semiring import Semiring
from physiohmm.markov.trellis import Trellis


def lane_matrices(trellis: Trellis[Arcs]) -> Floats:
    """The transfer matrices (from, to, models, lanes), each up to a factor."""
    lanes, semiring, arcs = trellis.lanes, trellis.semiring, trellis.arcs
    n_models, n_states = trellis.nodes.shape[:2]
    weights = np.empty((n_states, n_models, n_states, lanes.width))
    weights[...] = semiring.weights(np.eye(n_states))[:, None, :, None]
    for chunk in lanes.chunks:
        for time in chunk:
            before, weights = weights, arcs.step_forward(weights, time, ALL)
            if (opening := lanes.opening(time, ALL)) is not None:
                ended = semiring.total(before[..., opening], 2)[:, :, None]
                weights[..., opening] = semiring.times(ended, arcs.open(time, opening))
            semiring.times(weights, trellis.nodes[:, :, time], out=weights)
        totals = semiring.total(weights, 2)
        scale = semiring.divisor(semiring.total(totals, 0))
        semiring.over(weights, scale[:, None], out=weights)
        if trellis.floor is not None:
            jumps = semiring.times(semiring.over(totals, scale), trellis.floor)
            semiring.plus(weights, jumps[:, :, None], out=weights)
    return weights.transpose(0, 2, 1, 3)


def lane_starts(matrices: Floats, semiring: Semiring, backwards: bool = False) -> Floats:
    """The weights (models, states, lanes) that each lane is handed, with a total of one."""
    if backwards:
        matrices = matrices.swapaxes(0, 1)[..., ::-1]
    starts = _entering(matrices, semiring)[0].swapaxes(0, 1)
    return np.ascontiguousarray(starts[..., ::-1] if backwards else starts)


def _entering(matrices: Floats, semiring: Semiring) -> Floats:
    """(1, states, models, lanes): a row of ones times all the matrices before each lane."""
    starts = np.full((1, *matrices.shape[1:]), semiring.one)
    if (width := matrices.shape[-1]) > 1:
        first = np.ascontiguousarray(matrices[..., ::2])
        second = np.ascontiguousarray(matrices[..., 1::2])
        pairs = first.copy()
        pairs[..., : width // 2] = _product(first[..., : width // 2], second, semiring)
        starts[..., ::2] = even = _entering(pairs, semiring)
        starts[..., 1::2] = _product(even[..., : width // 2], first[..., : width // 2], semiring)
    return starts


def _product(first: Floats, second: Floats, semiring: Semiring) -> Floats:
    """The rescaled products of matrices (from, to, models, lanes)."""
    product = semiring.total(semiring.times(first[:, :, None], second), 1)
    scale = semiring.total(product.reshape(-1, *product.shape[2:]), 0)
    return np.asarray(semiring.over(product, semiring.divisor(scale), out=product))
