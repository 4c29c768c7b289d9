"""The E-step of Baum-Welch for many models over many batches, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov import inference
from physiohmm.markov.batches import MAX_STEPS, Allowed, Batch, Sequences, lengths_of
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.model import Counts, HiddenModel

_MAX_CELLS = 10_000_000
_LOW_PRECISION_FROM = (
    20_000  # steps: enough for speed to matter, and for rounding errors to average out
)


def training_batches(
    models: Sequence[HiddenModel], sequences: Sequences, allowed: Allowed
) -> list[Batch]:
    """The batches on which models of one shape are trained together."""
    together = _most_together(models[0], min(int(lengths_of(sequences).sum()), MAX_STEPS))
    workload = models[0].workload.times(min(len(models), together))
    return list(models[0].batches(sequences, allowed, workload))


def expected_counts(
    models: Sequence[HiddenModel], batches: Sequence[Batch], low_precision: bool = False
) -> tuple[Floats, list[Counts]]:
    """The log-likelihoods (models,) and counts of models that have one shape."""
    kind = type(models[0])

    def count(
        forward_pass: inference.Forward[Any], evidence: Evidence[Any]
    ) -> tuple[Floats, Counts]:
        smoothed = inference.smooth(forward_pass, evidence.reads_by_time)
        return forward_pass.log_totals().sum(axis=1), kind.counts(smoothed, evidence)

    likelihoods = np.zeros(len(models))
    totals: dict[int, Counts] = {}
    for batch, numbers in _model_groups(models, batches):
        logs, counts = kind.run_forward(
            [models[number] for number in numbers],
            batch,
            count,
            low_precision and batch.lanes.n_steps >= _LOW_PRECISION_FROM,
        )
        likelihoods[numbers] += logs
        for number, *model_counts in zip(numbers, *counts, strict=True):
            if number in totals:
                model_counts = list(map(np.add, totals[number], model_counts, strict=True))
            totals[number] = Counts(*model_counts)
    return likelihoods, [totals[number] for number in range(len(models))]


def _model_groups(
    models: Sequence[HiddenModel], batches: Sequence[Batch]
) -> Iterator[tuple[Batch, list[int]]]:
    """Each batch, with as many models at a time as memory allows."""
    for batch in batches:
        n_groups = -(-len(models) // _most_together(models[0], batch.lanes.n_steps))
        for group in range(n_groups):
            yield batch, list(range(group, len(models), n_groups))


def _most_together(model: HiddenModel, n_steps: int) -> int:
    cells = max(model.cells_per_step, model.emissions.cells_per_step // 2)
    return max(1, _MAX_CELLS // (cells * max(n_steps, 1)))
