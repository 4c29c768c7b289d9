"""The classic classifier of beats: a left-to-right HMM for each class, and the likeliest wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.models.bank import BankEstimator, Segments
from physiohmm.models.prediction import Prediction
from physiohmm.models.training_set import TrainingSet
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.models.prediction import prediction_of
from physiohmm.tasks.beats.shapes import steps
from physiohmm.tasks.predictor import Predictor

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

DEFAULTS = {"states": 10, "topology": "left-to-right", "codewords": 64, "components": 2, "order": 2}
_BEATS_PER_CLASS = 1000


@stored
@dataclass(eq=False, repr=False)
class BeatBankPredictor(Predictor[Beats, BankEstimator]):
    """Each beat's shape is a segment."""

    def predict(self, features: Beats, decoder: str) -> Prediction:
        probabilities = self.estimator.predict_proba(steps(features.shapes))
        return prediction_of(features, probabilities.argmax(axis=1), probabilities)

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        from physiohmm.tasks.beats.report import write_bank

        write_bank(document, name, self.estimator)


def _shape_steps(beats: Beats, rows: Integers) -> Floats:
    return steps(beats.shapes[rows])


def shape_sample(
    data: TrainingSet[Beats],
    rng: np.random.Generator,
    observed: Callable[[Beats, Integers], Floats] = _shape_steps,
) -> TrainingSet[Segments]:
    """Some beats of each class, as the segments (beats, steps, features) that `observed` gives."""
    sample = balanced_sample(data.labels, rng)
    classes = [labels[rows] for labels, rows in zip(data.labels, sample, strict=True)]
    return TrainingSet(list(map(observed, data.sequences, sample, strict=True)), classes, LABELS)


def balanced_sample(
    labels: Sequence[Integers], rng: np.random.Generator, most: int = _BEATS_PER_CLASS
) -> list[Integers]:
    """Rows of each recording: `most` beats of a class in all, from the recordings in turn."""
    joined = np.concatenate(labels)
    owners = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    chosen = np.zeros(len(joined), bool)
    for label in range(len(LABELS)):
        rows = np.flatnonzero(joined == label)
        turns = [rng.permutation(n) + rng.random() for n in np.bincount(owners[rows], minlength=1)]
        chosen[rows[np.argsort(np.concatenate(turns))[:most]]] = True
    return [np.flatnonzero(chosen[owners == owner]) for owner in range(len(labels))]
