"""Observations checked, encoded and laid out in lanes, in pieces of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Booleans, Integers
from physiohmm.markov.emissions.base import Emissions
from physiohmm.markov.lanes import Lanes
from physiohmm.markov.planning import Workload, make_plan
from physiohmm.markov.workspace import Workspace

Sequences = Sequence[ArrayLike]
Allowed = Sequence[ArrayLike | None] | None

MAX_STEPS = 200_000
_MAX_CELLS = 12_000_000


@dataclass(frozen=True)
class Batch:
    """`rows` is (..., depth * width), and `allowed` (states, depth, width) or None for all."""

    first_sequence: int
    lanes: Lanes
    rows: Array
    allowed: Booleans | None


def batches(
    emissions: Emissions,
    sequences: Sequences,
    allowed: Allowed,
    n_states: int,
    cells_per_step: int,
    workload: Workload,
) -> Iterator[Batch]:
    """Consecutive whole sequences; only a single long sequence makes a batch exceed the bounds."""
    lengths = lengths_of(sequences)
    if allowed is not None and len(allowed) != len(lengths):
        raise ValueError("allowed needs one mask, or None, for each sequence")
    if not lengths.size:
        return
    ends = lengths.cumsum()
    total = int(ends[-1])
    n_batches = -(-total // min(MAX_STEPS, _MAX_CELLS // cells_per_step + 1))
    inner = (int(ends.searchsorted(total * n / n_batches)) + 1 for n in range(1, n_batches))
    cuts = sorted({0, *inner, len(lengths)})
    workspace = Workspace()
    for start, stop in pairwise(cuts):
        lanes = Lanes(lengths[start:stop], make_plan(lengths[start:stop], workload), workspace)
        masks = None if allowed is None else _masks(allowed[start:stop], lanes, n_states)
        yield Batch(start, lanes, lanes.arrange(emissions.encode(sequences[start:stop])), masks)


def lengths_of(sequences: Sequences) -> Integers:
    try:
        return np.fromiter(map(len, sequences), np.intp)  # type: ignore[arg-type]
    except TypeError:
        raise ValueError("sequences must be a list of arrays: wrap a single one in [ ]") from None


def _masks(allowed: Sequence[ArrayLike | None], lanes: Lanes, n_states: int) -> Booleans:
    masks = []
    for given, length in zip(allowed, lanes.lengths.tolist(), strict=True):
        mask = np.ones((length, n_states), bool) if given is None else np.asarray(given)
        if mask.shape != (length, n_states) or mask.dtype != bool:
            raise ValueError(f"a mask in allowed must be boolean, of shape {(length, n_states)}")
        masks.append(mask)
    return lanes.fold(lanes.arrange(np.concatenate(masks).T))


def allowed_by_labels(labels: Sequences, state_labels: Integers | Sequence[int]) -> list[Booleans]:
    """Turn labels into the `allowed` masks of supervised or semi-supervised training.

    Parameters
    ----------
    labels : list of (time,) int arrays
        The label of each step; -1 leaves the step free.
    state_labels : (states,) int
        The label that each state belongs to.

    Returns
    -------
    list of (time, states) bool arrays
        True where the state belongs to the step's label.
    """
    columns = (np.asarray(sequence)[:, None] for sequence in labels)
    return [(column == np.asarray(state_labels)) | (column < 0) for column in columns]
