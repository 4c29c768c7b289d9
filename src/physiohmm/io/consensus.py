"""One reference from several scorers' hypnograms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.evaluation.scorers import majority
from physiohmm.io.archive import stored
from physiohmm.signals.annotations import Annotations


@stored
@dataclass(frozen=True, repr=False)
class Consensus(Annotations):
    """The majority's stages. `scorings` holds each scorer's own (epochs,), by name."""

    scorings: dict[str, Integers] = field(default_factory=dict)

    @classmethod
    def of(cls, hypnograms: Mapping[str, Annotations]) -> Consensus:
        """From hypnograms on the same epochs."""
        first = next(iter(hypnograms.values()))
        scorings = {name: hypnogram.labels for name, hypnogram in hypnograms.items()}
        labels = majority(np.array(list(scorings.values())))
        notes = tuple(f"{name}: {note}" for name, own in hypnograms.items() for note in own.notes)
        return cls(first.onsets, first.durations, labels, first.names, notes, scorings)

    def cut(self, kept: slice) -> Self:
        scorings = {name: labels[kept] for name, labels in self.scorings.items()}
        return replace(super().cut(kept), scorings=scorings)
