"""The textbook classifier: a left-to-right HMM for each class, and the likeliest wins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.models import banks
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Generative
from physiohmm.signals.ecg import RATE
from physiohmm.signals.marks import Marks
from physiohmm.tasks.base import Example, Prediction, Trainer
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.scoring import reference_labels
from physiohmm.tasks.beats.shapes import LAGS, steps

DEFAULTS = {"states": 10, "topology": "left-to-right", "codewords": 64, "components": 2, "order": 2}
_BEATS_PER_CLASS = 1000


@dataclass(frozen=True, eq=False)
class BeatBank:
    bank: banks.ClassBank
    evidence_weight: float

    @property
    def curves(self) -> Sequence[Curve]:
        return self.bank.curves

    def predict(self, features: Beats, decoder: str) -> Prediction:
        scores = self.bank.log_likelihoods(steps(features.shapes))
        # With no signal all models tie, and rounding should not choose among them.
        scores[features.missing] = np.where(np.isinf(scores[features.missing]), -np.inf, 0)
        probabilities = banks.shares(self.evidence_weight * scores)
        return prediction_of(features, probabilities.argmax(axis=1), probabilities)


class BankTrainer(Trainer[Beats]):
    def __init__(self, design: Generative) -> None:
        self.design = design.filled(DEFAULTS)

    def prepare(
        self, examples: Sequence[Example[Beats]], rng: np.random.Generator
    ) -> banks.BankData:
        sequences, classes = [], []
        labels = [training_labels(example) for example in examples]
        for example, own, rows in zip(examples, labels, varied_sample(labels, rng), strict=True):
            sequences += list(self.observations(example.features, rows))
            classes.append(own[rows])
        return banks.prepare_bank(self.design, sequences, np.concatenate(classes), LABELS, rng)

    def observations(self, beats: Beats, rows: Integers) -> Floats:
        return steps(beats.shapes[rows])

    def train(
        self,
        prepared: banks.BankData,
        examples: Sequence[Example[Beats]],
        part: int,
        rng: np.random.Generator,
    ) -> banks.Runs:
        return banks.train_bank(self.design, prepared, part, rng)

    def assemble(
        self,
        prepared: banks.BankData,
        parts: Sequence[banks.Runs],
        examples: Sequence[Example[Beats]],
    ) -> BeatBank:
        return BeatBank(banks.assemble_bank(prepared, parts), self.design.evidence_weight or 1.0)

    def resolved_design(
        self, prepared: banks.BankData, examples: Sequence[Example[Beats]]
    ) -> Generative:
        return banks.resolved_bank_design(self.design, prepared)


def training_labels(example: Example[Beats]) -> Integers:
    """(beats,) classes, or -1 for a beat without a reference or without signal."""
    beats = example.features
    return np.where(beats.missing, -1, reference_labels(beats.times, example.reference))


def varied_sample(
    labels: Sequence[Integers], rng: np.random.Generator, most: int = _BEATS_PER_CLASS
) -> list[Integers]:
    """Rows of each recording: `most` beats of a class in all, from the recordings in turn."""
    joined = np.concatenate(labels)
    owners = np.repeat(np.arange(len(labels)), [len(own) for own in labels])
    chosen = np.zeros(len(joined), bool)
    for label in range(len(LABELS)):
        rows = np.flatnonzero(joined == label)
        turns = [rng.permutation(n) + rng.random() for n in np.bincount(owners[rows], minlength=1)]
        chosen[rows[np.argsort(np.concatenate(turns))[:most]]] = True
    return [np.flatnonzero(chosen[owners == owner]) for owner in range(len(labels))]


def prediction_of(
    beats: Beats, labels: Integers, probabilities: Floats, **alternatives: Integers
) -> Prediction:
    typical = np.full((len(LABELS), len(LAGS)), np.nan, np.float32)
    for label in np.unique(labels[~beats.missing]):
        typical[label] = np.median(beats.shapes[(labels == label) & ~beats.missing], axis=0)
    details: dict[str, Array] = {
        **beats.strip,
        "typical": typical,
        "typical_times": LAGS / RATE,
        "detected": np.array(beats.detected),
        "unusable": beats.unusable,
    }
    marks = Marks(beats.times, np.zeros(len(labels)), labels, LABELS)
    return Prediction(marks, probabilities, alternatives, {"missing": beats.missing}, details)
