"""What an estimator learns from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.io.archive import stored

_MOST_ROWS = 200_000


@stored
@dataclass(frozen=True, eq=False)
class TrainingSet[Input]:
    """Sequences with a label for each step.

    Attributes
    ----------
    sequences : sequence
        Usually arrays of shape (time, features).
    labels : sequence of ndarray, shape (time,)
        Indices into `names`, or -1 for a step without a label.
    names : tuple of str
    groups : sequence of str, or None
        Each sequence's subject.
    trusted : sequence of ndarray, shape (time,), or None
        False where a label was only guessed.
    augmented : TrainingSet or None
        Altered copies of the sequences, which an estimator may learn from too.
    """

    sequences: Sequence[Input]
    labels: Sequence[Integers]
    names: tuple[str, ...]
    groups: Sequence[str] | None = None
    trusted: Sequence[Array] | None = None
    augmented: TrainingSet[Input] | None = None

    @property
    def n_labelled(self) -> int:
        return count_labelled(self.labels)

    @property
    def n_groups(self) -> int:
        return len(set(self.groups or range(len(self.labels))))

    @property
    def present_labels(self) -> Integers:
        return np.setdiff1d(np.concatenate(self.labels), [-1])

    @property
    def shrinkage(self) -> float:
        """For a covariance. That of few subjects does not carry over to the next."""
        return 0.01 if self.groups is None else min(0.5, 3 / self.n_groups)

    @property
    def stride(self) -> int:
        """Scalers and codebooks see every nth step, so that a large cohort costs no more."""
        return 1 + sum(map(len, self.labels)) // _MOST_ROWS

    def with_augmented(
        self, convert: Callable[[Input], Input] = lambda sequence: sequence
    ) -> TrainingSet[Input]:
        """One set in memory, of the sequences and their altered copies, each after `convert`."""
        sets = [self, *([self.augmented] if self.augmented else [])]
        return TrainingSet(
            [convert(sequence) for part in sets for sequence in part.sequences],
            [labels for part in sets for labels in part.labels],
            self.names,
            [group for part in sets for group in part.groups or ()] or None,
        )

    def sample(self, arrays: Sequence[Array]) -> Array:
        """Every `stride`-th row of one array for each sequence, joined."""
        stride = self.stride
        return np.concatenate([array[::stride].copy() for array in arrays])

    def sample_weights(self) -> Floats | None:
        """Weights for the rows of `sample`, so that one subject's long stage does not define it."""
        if self.groups is None:
            return None
        size = len(self.names) + 1
        counts: dict[str, Array] = defaultdict(lambda: np.zeros(size))
        pairs = list(zip(self.groups, self.labels, strict=True))
        for group, labels in pairs:
            counts[group] += np.bincount(labels + 1, minlength=size)
        return self.sample([counts[group][labels + 1] ** -0.5 for group, labels in pairs])


@dataclass(frozen=True)
class Mapped[Item](Sequence[Item]):
    """`function` of each item, computed on every access so that a cohort is never held twice."""

    function: Callable[[Any], Item]
    items: Sequence[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Item]:
        return map(self.function, self.items)

    def __getitem__(self, index: Any) -> Any:
        selected = self.items[index]
        return (
            Mapped(self.function, selected) if isinstance(index, slice) else self.function(selected)
        )


def count_labelled(labels: Sequence[Integers]) -> int:
    """How many steps have a label."""
    return sum(int((sequence >= 0).sum()) for sequence in labels)


def with_context(inputs: Floats, reach: int) -> Floats:
    """(time, 2 * inputs): each row, and a triangular mean of the known rows within `reach`.

    The ends are mirrored, so that nothing shows how near they are. A missing row stays missing.
    """
    known = ~np.isnan(inputs)
    totals = _triangular_sums(np.where(known, inputs, 0), reach)
    if known.all():
        return np.hstack([inputs, totals / (reach + 1) ** 2])
    weights = _triangular_sums(known, reach)
    weights[(weights == 0) | ~known.any(axis=1, keepdims=True)] = np.nan
    return np.hstack([inputs, totals / weights])


def _triangular_sums(values: Array, reach: int) -> Floats:
    """Two running sums in a row weigh the neighbours as a triangle."""
    sums = np.pad(values.astype(float), ((reach, reach), (0, 0)), mode="symmetric")
    for _ in range(2):
        rows, sums = sums, sums[reach:].copy()
        for shift in range(reach):
            sums += rows[shift : shift + len(sums)]
    return sums
