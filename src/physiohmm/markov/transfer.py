"""The exact weights at the ends of all lanes, from each lane's transfer matrix.

A transfer matrix holds the weight of all paths through a lane, for each pair of a state before it
and a last state. The matrices are multiplied in pairs, then pairs of pairs, and so on (a parallel
prefix scan). That needs no forgetting, but takes as many times the work as there are states.
"""

from typing import NamedTuple

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.lanes import ALL
from physiohmm.markov.semiring import Semiring
from physiohmm.markov.trellis import Trellis

_DOUBLING_CELLS = 5000
_FEW = 128


class LaneStarts(NamedTuple):
    """The weights (models, states, lanes) that each lane is handed, with a total of one."""

    forwards: Floats
    backwards: Floats


def lane_starts(trellis: Trellis[Arcs]) -> LaneStarts:
    """Work out where the forward and the backward recursion enter each lane."""
    starts = trellis.semiring.rescaled(_entering(_lane_matrices(trellis), trellis.semiring))
    return LaneStarts(*np.ascontiguousarray(starts[0].transpose(1, 2, 0, 3)))


def _entering(matrices: Floats, semiring: Semiring) -> Floats:
    """(1, states, 2, models, lanes): what enters matrices (from, to, models, lanes) either way."""
    n_states, _, n_models, width = matrices.shape
    if width == 1 or n_states * matrices.size <= _DOUBLING_CELLS:
        return _entering_by_doubling(matrices, semiring)
    # An odd lane at the end stays single, and is handed what its pair would be.
    n_pairs, firsts, seconds = width // 2, slice(0, width - 1, 2), slice(1, None, 2)
    halves = np.empty((n_states, n_states, 2, n_models, n_pairs))
    halves[:, :, 0], halves[:, :, 1] = matrices[..., firsts], matrices[..., seconds].swapaxes(0, 1)
    pairs = _products(halves[:, :, 0], halves[:, :, 1].swapaxes(0, 1), semiring)
    if width % 2:
        pairs = np.concatenate([pairs, matrices[..., -1:]], axis=-1)
    outer = _entering(pairs, semiring)
    inner = _products(outer[..., :n_pairs], halves, semiring)
    starts = np.empty((1, n_states, 2, n_models, width))
    starts[..., ::2], starts[..., seconds] = outer, outer[..., :n_pairs]
    starts[:, :, 0, :, seconds], starts[:, :, 1, :, firsts] = inner[:, :, 0], inner[:, :, 1]
    return starts


def _entering_by_doubling(matrices: Floats, semiring: Semiring) -> Floats:
    """The same with more arithmetic but fewer calls, which suits a few small matrices."""
    n_states, _, n_models, width = matrices.shape
    products = np.full((n_states, n_states, 2, n_models, width), semiring.zero)
    products[0, ..., 0] = semiring.one
    products[:, :, 0, :, 1:] = matrices[..., :-1]
    products[:, :, 1, :, 1:] = matrices.swapaxes(0, 1)[..., :0:-1]
    for doublings in range((width - 1).bit_length()):
        span = 2**doublings
        products[..., span:] = _products(products[..., :-span], products[..., span:], semiring)
    products[0, :, 1] = products[0, :, 1, :, ::-1]
    return products[:1]


def _products(first: Floats, second: Floats, semiring: Semiring) -> Floats:
    """The products of matrices (from, to, ..., lanes), each up to a factor."""
    products = semiring.chained(first, second)
    # Logarithms stay precise without rescaling, as long as only a few more products follow.
    return semiring.rescaled(products) if semiring.scaled or first.shape[-1] > _FEW else products


def _lane_matrices(trellis: Trellis[Arcs]) -> Floats:
    """The transfer matrices (from, to, models, lanes), each up to a factor."""
    lanes, semiring, arcs = trellis.lanes, trellis.semiring, trellis.arcs
    n_models, n_states = trellis.nodes.shape[:2]
    weights: Floats = np.empty((n_states, n_models, n_states, lanes.width))
    weights[...] = semiring.weights(np.eye(n_states))[:, None, :, None]
    for chunk in lanes.chunks:
        for time in chunk:
            before, weights = weights, arcs.step_forward(weights, time, ALL)
            if (opening := lanes.opening(time, ALL)) is not None:
                ended = semiring.total(before[..., opening], 2)[:, :, None]
                weights[..., opening] = semiring.times(ended, arcs.open(time, ALL, opening))
            semiring.times(weights, trellis.nodes[:, :, time], weights)
        totals = semiring.total(weights, 2)
        scale = semiring.divisor(semiring.total(totals, 0))
        semiring.over(weights, scale[:, None], weights)
        if trellis.floor is not None:
            jumps = semiring.times(semiring.over(totals, scale), trellis.floor)
            semiring.plus(weights, jumps[:, :, None], out=weights)
    return weights.transpose(0, 2, 1, 3)
