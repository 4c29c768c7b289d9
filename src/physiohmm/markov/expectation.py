"""Expected counts of many models over many batches, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov import inference
from physiohmm.markov.batches import Batch
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.model import Counts, HiddenModel

_MOST_CELLS = 5_000_000
_ROUGH_FROM = 20_000  # steps: enough for speed to matter, and for rounding errors to average out


def expected_counts(
    models: Sequence[HiddenModel], batches: Sequence[Batch], rough: bool = False
) -> tuple[Floats, list[Counts]]:
    """The log-likelihoods (models,) and counts of models that have one shape."""
    kind = type(models[0])

    def count(swept: inference.Forward[Any], evidence: Evidence[Any]) -> tuple[Floats, Counts]:
        smoothed = inference.backward(swept, evidence.reads_by_time)
        return swept.log_total(), kind.counts(smoothed, evidence)

    likelihoods = np.zeros(len(models))
    totals: dict[int, Counts] = {}
    for batch, numbers in _shares(models, batches):
        logs, counts = kind.sweep(
            [models[number] for number in numbers],
            batch,
            count,
            rough and batch.lanes.n_steps >= _ROUGH_FROM,
        )
        likelihoods[numbers] += logs
        for number, *own in zip(numbers, *counts, strict=True):
            totals[number] = Counts(
                *(map(np.add, totals[number], own) if number in totals else own)
            )
    return likelihoods, [totals[number] for number in range(len(models))]


def _shares(
    models: Sequence[HiddenModel], batches: Sequence[Batch]
) -> Iterator[tuple[Batch, list[int]]]:
    """Each batch, with as many models at a time as memory allows."""
    cells = max(models[0].cells_per_step, models[0].emissions.cells_per_step // 4)
    for batch in batches:
        together = max(1, _MOST_CELLS // (cells * batch.rows.shape[-1]))
        for numbers in np.array_split(np.arange(len(models)), -(-len(models) // together)):
            yield batch, numbers.tolist()
