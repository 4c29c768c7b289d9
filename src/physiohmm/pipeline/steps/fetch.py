"""Simulate or download a batch of a data set's recordings."""

from pathlib import Path

from physiohmm.datasets.base import Dataset
from physiohmm.pipeline.batches import Batch


def fetch(dataset: Dataset, batch: Batch, folder: Path | str, done: str) -> None:
    for sample in batch.samples:
        dataset.provide(sample, Path(folder))
    Path(done).touch()
