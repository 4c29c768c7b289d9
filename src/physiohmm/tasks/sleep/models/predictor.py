"""From a night's features to its hypnogram, whatever the kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.io.records import Example
from physiohmm.models.estimator import ChainEstimator, Lattice
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.prediction import Prediction
from physiohmm.models.training_set import Mapped, TrainingSet, with_context
from physiohmm.quantization.projection import Projection
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.sleep.models.inputs import Inputs
from physiohmm.tasks.sleep.models.novelty import Novelty
from physiohmm.wording import counted

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

Nights = Sequence[Example[FeatureTable]]

SAMPLED_PATHS = 100


@stored
@dataclass(eq=False, repr=False)
class SleepPredictor(Predictor[FeatureTable, ChainEstimator[Any, Floats, Any, Any]]):
    """A sleep model.

    Attributes
    ----------
    epoch : float
    inputs : Inputs
    novelty : Novelty
    reach : int
        Each epoch comes with the mean of so many on either side.
    scaling : Projection or None
        Standardises the inputs for a classifier. An HMM has an encoder of its own.
    state_means : ndarray, shape (states, features), or None
        Each hidden state's mean of the features, relative to the night.
    """

    epoch: float
    inputs: Inputs
    novelty: Novelty
    reach: int = 0
    scaling: Projection | None = None
    state_means: Floats | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.inputs.names

    def sequence(self, features: FeatureTable, period: slice = slice(None)) -> Floats:
        """(epochs, inputs) for the estimator. The epochs of `period` set the night's own scale."""
        values = self.inputs(features, period)
        values = with_context(values, self.reach) if self.reach else values
        return values if self.scaling is None else self.scaling(values).astype(np.float32)

    def training_set(self, nights: Nights, names: tuple[str, ...]) -> TrainingSet[Floats]:
        """The nights as the estimator sees them."""
        sequences = Mapped(self.sequence, [night.features for night in nights])
        return TrainingSet(sequences, labels_of(nights), names, [night.subject for night in nights])

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        """`possible` (epochs, labels) is what a person's scoring leaves open, if there is any."""
        return self.estimator.lattice(self.sequence(features))

    def predict(
        self,
        features: FeatureTable,
        decoder: str,
        known: Integers | None = None,
        merged: tuple[Integers, tuple[str, ...]] | None = None,
        rng: np.random.Generator | int = 0,
    ) -> Prediction:
        """Stage a night.

        Parameters
        ----------
        features : FeatureTable
        decoder : {"viterbi", "posterior"}
        known : ndarray, shape (epochs,), optional
            A person's labels, which are kept, and -1 elsewhere.
        merged : tuple, optional
            The place of each of the model's stages among coarser ones, and their names.
        rng : Generator or int
            Draws the sampled paths.
        """
        lost, model_labels = self.inputs.lost_channels(features), self.estimator.labels
        missing = np.asarray(lost.any(axis=1))
        places, names = merged or (np.arange(len(model_labels)), model_labels)
        possible = None if known is None else (known[:, None] == places) | (known[:, None] < 0)
        unmerged = self.lattice(features, possible)
        lattice = replace(unmerged, state_labels=places[unmerged.state_labels])
        allowed = None
        if known is not None:
            # A stage without a state cannot bind the chain, but is kept all the same.
            wanted = (known[:, None] == lattice.state_labels) & (known[:, None] >= 0)
            allowed = wanted | ~wanted.any(axis=1, keepdims=True)
        posteriors, one_hot = lattice.state_posteriors(allowed), np.eye(len(names))
        probabilities = posteriors @ one_hot[lattice.state_labels]
        details = _sampled_paths(lattice, allowed, np.random.default_rng(rng))
        decoded = {
            "viterbi": lattice.viterbi(allowed),
            "posterior": probabilities.argmax(axis=1),
            "no_chain": (lattice.no_chain @ one_hot[places]).argmax(axis=1),
        }
        columns: dict[str, Array] = {"missing": missing, "lost_channels": lost.sum(axis=1)}
        if known is not None:
            columns["scored"] = scored = known >= 0
            probabilities[scored] = one_hot[known[scored]]
            for labels in (*decoded.values(), *details.values()):
                labels[..., scored] = known[scored]
        details["epochs_by_model_label"] = np.bincount(
            unmerged.state_labels, posteriors[~missing].sum(axis=0), len(model_labels)
        )
        details["novelty"] = np.array(self.novelty(self.inputs, features))
        durations = np.full(len(features.onsets), self.epoch)
        hypnogram = Annotations(features.onsets, durations, decoded[decoder], names)
        return Prediction(hypnogram, probabilities, decoded, columns, details)

    def summarize(self, examples: Nights) -> None:
        if not isinstance(self.estimator, HMMEstimator):
            return
        data = self.training_set(examples, self.estimator.labels)
        posteriors = self.estimator.state_posteriors(data)
        sums = [
            states.T @ np.nan_to_num(self.inputs.relative(night.features))
            for states, night in zip(posteriors, examples, strict=True)
        ]
        epochs = np.sum([states.sum(axis=0) for states in posteriors], axis=0) + 1e-9
        self.state_means = np.sum(sums, axis=0) / epochs[:, None]

    def score(self, examples: Nights, criterion: str) -> float:
        assert isinstance(self.estimator, HMMEstimator)
        return self.estimator.score(self.training_set(examples, self.estimator.labels), criterion)

    def describe_inputs(self) -> str:
        text = f"It saw {counted(len(self.inputs.names), 'feature')}, scaled within each night"
        if self.inputs.plain.any():
            text += f", and {self.inputs.plain.sum()} of them also as they are"
        return (
            f"{text}. Each epoch came with the mean of its neighbours."
            if self.reach
            else f"{text}."
        )

    def write_details(self, document: "Document", data: "ReportData", name: str) -> None:
        from physiohmm.tasks.sleep.report.models import write_model

        write_model(document, data, name, self)


def labels_of(nights: Nights) -> list[Integers]:
    """Each night's (epochs,) labels, -1 where it has none."""
    return [
        night.reference.labels if night.reference else np.full(len(night.features.onsets), -1)
        for night in nights
    ]


def _sampled_paths(
    lattice: Lattice, allowed: Booleans | None, rng: np.random.Generator
) -> dict[str, Array]:
    """Labels (paths, epochs) from the posterior; if it was learnt, also with nightly variation."""
    paths = {"paths": lattice.sample(SAMPLED_PATHS, rng, allowed)}
    if variation := lattice.variation:
        states = variation.sample(lattice.model, lattice.log_scores, SAMPLED_PATHS, rng, allowed)
        paths["varied_paths"] = lattice.state_labels[states]
    return {name: labels.astype(np.int8) for name, labels in paths.items()}
