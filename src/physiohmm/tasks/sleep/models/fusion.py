"""A sleep model that joins the evidence of others.

It is an ordinary sleep model whose features are its parts' probabilities, with a channel for each
part. So it is calibrated, decoded, sampled and corrected in the usual way, and does without a part
as it would without a channel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.io.records import Example, labels_of
from physiohmm.markov.probability import log_softmax
from physiohmm.markov.topology import ergodic
from physiohmm.models.calibration import Calibration, Opinions, alone_and_smoothed, floored_log
from physiohmm.models.estimator import AssembledEstimator, ChainEstimator, Lattice
from physiohmm.models.hybrid import CountedChain
from physiohmm.models.path_fitting import fit_path_model
from physiohmm.models.path_model import PathModel
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Stager
from physiohmm.models.training_set import with_context
from physiohmm.models.transitions import NamedChain
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.sleep.models.inputs import Inputs
from physiohmm.tasks.sleep.models.novelty import Novelty
from physiohmm.tasks.sleep.models.predictor import (
    CHANGE_PENALTY,
    Nights,
    SleepPredictor,
)
from physiohmm.tasks.sleep.models.stager_kinds import Fused
from physiohmm.wording import counted, listed

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

_AGREEMENT_POWER = 3.0
_USUAL_STAY = 20  # epochs
_CHAIN_WEIGHT = 0.5
_FURTHER_WEIGHT = 0.1  # Usually that of the chain's posterior, and of the neighbouring epochs.


@stored
@dataclass(frozen=True, eq=False)
class Part:
    """One of the fused models, and the place (its labels,) of each of its stages among ours."""

    name: str
    predictor: Predictor[FeatureTable, Any]
    places: Integers


@stored
@dataclass(eq=False, repr=False)
class FusionEstimator(AssembledEstimator[Fused, Floats], ChainEstimator[Fused, Floats, None, None]):
    """A sequence is (epochs, parts * labels) probabilities, with NaN where a part has none.

    Attributes
    ----------
    chain : CountedChain
    agreement_power : float
        A part weighs in by this power of its agreement with the others, in the `reach` epochs on
        either side. A stager that has lost its way in one stretch then counts for little there.
    reach : int
    bare_accuracy : float
        The probability that a label without probabilities is taken to have.
    """

    chain: CountedChain
    agreement_power: float
    reach: int = 20
    bare_accuracy: float = 0.8

    def lattice(self, sequence: Floats) -> Lattice:
        """Its `second_opinions` are the parts'. One that is absent follows the others."""
        n_labels = len(self.labels)
        said = sequence.reshape(len(sequence), -1, n_labels).swapaxes(0, 1)
        softened = np.where(
            said == 1, self.bare_accuracy, (1 - self.bare_accuracy) / (n_labels - 1)
        )
        is_bare = np.isin(np.nan_to_num(said), (0, 1)).all(axis=(1, 2), keepdims=True)
        logs = np.array(list(map(floored_log, np.where(is_bare & ~np.isnan(said), softened, said))))
        logs, is_given = logs * self._reliability(said)[..., None], ~np.isnan(logs)
        mean = log_softmax(np.nansum(logs, axis=0) / np.maximum(is_given.sum(axis=0), 1))
        scores = mean - np.log(self.label_chain().shares)
        lattice = self.chain.lattice(np.where(is_given.any(axis=0), scores, np.nan))
        opinions = np.exp(np.where(is_given, logs, mean))
        return replace(lattice, no_chain=np.exp(mean), second_opinions=tuple(opinions))

    def _reliability(self, said: Floats) -> Floats:
        """(parts, epochs) weights with a mean of 1, from `said` (parts, epochs, labels)."""
        agreement = (said * (np.nansum(said, axis=0) - said)).sum(axis=2)
        nearby = with_context(agreement.T, self.reach)[:, len(said) :].T
        weights = np.where(
            np.isnan(agreement), 0, (np.maximum(nearby, 0) + 0.01) ** self.agreement_power
        )
        return np.asarray(
            weights * (weights > 0).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        )

    def label_chain(self) -> NamedChain:
        return self.chain.named(self.labels)

    def describe(self) -> str:
        return f"joined the evidence of {listed((f'“{n}”' for n in self.settings.of), 12)}."


@stored
@dataclass(eq=False, repr=False)
class FusedPredictor(SleepPredictor):
    """A fused model. `n_subjects` were behind its weights; with none, it averages its `parts`.

    `sequence`, `lattice`, `opinions`, `probabilities` and calibration take a night's `stacked`
    features, and the other methods its own.
    """

    parts: list[Part] = field(default_factory=list)
    n_subjects: int = 0

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for part in self.parts for n in part.predictor.feature_names))

    @property
    def stagers(self) -> tuple[Stager, ...]:
        return tuple(stager for part in self.parts for stager in part.predictor.stagers)

    def can_label(self, features: FeatureTable) -> bool:
        return any(part.predictor.can_label(features) for part in self.parts)

    def knows(self, example: Example[FeatureTable]) -> bool:
        return any(part.predictor.knows(example) for part in self.parts)

    def novelty_of(self, features: FeatureTable) -> float:
        ours = (part.predictor for part in self.parts if isinstance(part.predictor, SleepPredictor))
        return float(np.fmax.reduce([np.nan, *(model.novelty_of(features) for model in ours)]))

    def stacked(self, features: FeatureTable, evidence: Sequence[Floats] = ()) -> FeatureTable:
        """The parts' `evidence` for a night as its features. By default they are asked for it."""
        evidence = evidence or [part.predictor.evidence(features) for part in self.parts]
        same = np.eye(len(self.estimator.labels))
        values = np.hstack(
            [e @ same[part.places] for e, part in zip(evidence, self.parts, strict=True)]
        )
        if features.names:  # Another program gives a stage even to noise.
            values[features.missing] = np.nan
        return FeatureTable(features.onsets, values, self.inputs.names)

    def sequence(self, features: FeatureTable, period: slice = slice(None)) -> Floats:
        return features.values

    def opinions(self, features: FeatureTable, lattice: Lattice) -> Opinions:
        """The posterior under the chain, and each part alone and smoothed."""
        parts = alone_and_smoothed([np.log(said) for said in lattice.second_opinions])
        scores = np.dstack([floored_log(lattice.posteriors()), *parts])
        return Opinions(scores, self.inputs.lost_channels(features))

    def usual_calibration(self, features: FeatureTable, n_labelled: int) -> Calibration:
        """Without labels, the plain mean of the parts' log-probabilities."""
        further, n_parts = _FURTHER_WEIGHT if n_labelled else 1e-12, len(self.parts)
        weights = np.r_[further, np.tile([1 - 2 * further, further], n_parts) / n_parts]
        return Calibration.of(self.opinions(features, self.lattice(features)), weights)

    def evidence(self, features: FeatureTable) -> Floats:
        return super().evidence(self.stacked(features))

    def predict(self, features: FeatureTable, *arguments: Any, **options: Any) -> Prediction:
        prediction = super().predict(self.stacked(features), *arguments, **options)
        notes = [note for staging in features.stagings.values() for note in staging.notes]
        details = {"novelty": np.array(self.novelty_of(features)), "notes": np.array(notes, str)}
        prediction = replace(prediction, details=prediction.details | details)
        # Like the programs that it joins, it then has no label where they have none.
        return prediction if self.feature_names else _without_guesses(prediction)

    def describe_inputs(self) -> str:
        if not self.n_subjects:
            return "With no labels to learn weights from, it averaged their log-probabilities."
        return (
            "A multinomial logistic regression weighed their log-probabilities, each scaled by how "
            "far it agreed with the others nearby. It was fitted to their predictions for "
            f"{counted(self.n_subjects, 'training subject')} that they had not learnt from."
        )

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        assert self.calibration is not None
        weights = np.exp(self.calibration.log_weights[0, 1:]).reshape(-1, 2)
        rows = [
            {"Part": part.name, "Weight": alone, "Of the neighbouring epochs": smoothed}
            for part, (alone, smoothed) in zip(self.parts, weights, strict=True)
        ]
        caption = f"The weight of each part's log-probabilities. {self.describe_inputs()}"
        document.table(f"{name} weights", rows, caption, digits=2)


def fuse(
    settings: Fused,
    parts: Sequence[Part],
    held_out: Sequence[Mapping[str, Floats]],
    nights: Nights,
    labels: tuple[str, ...],
    epoch: float,
) -> FusedPredictor:
    """Learn from those `nights` for which every part has evidence in its entry of `held_out`."""
    n_labels = len(labels)
    names = tuple(f"ch{part}_{label}" for part in range(len(parts)) for label in range(n_labels))
    ones, unknown = np.ones(len(names)), np.full(3 * len(names), np.nan)
    inputs = Inputs(names, (), ones > 0, np.inf * ones, ones, ones, needs_every_channel=False)
    stays = [np.full(_USUAL_STAY, label) for label in range(n_labels)]
    chain = CountedChain.of(ergodic(n_labels), n_labels, _CHAIN_WEIGHT)
    estimator = FusionEstimator(
        settings, chain.fitted([*labels_of(nights), *stays]), _AGREEMENT_POWER
    )
    estimator.labels, estimator.curves = labels, []
    model = FusedPredictor(
        estimator, epoch, inputs, Novelty(unknown, unknown, np.nan), parts=list(parts)
    )
    model.change_penalty = CHANGE_PENALTY

    stacked = [
        replace(
            night, features=model.stacked(night.features, [e[night.recording] for e in held_out])
        )
        for night in nights
        if all(night.recording in evidence for evidence in held_out)
    ]
    if not (stacked and model.calibrate(stacked, [(model, stacked)])):
        estimator.agreement_power = 0.0
        even = FeatureTable(np.zeros(1), ones[None] / n_labels, names)
        model.calibration = model.usual_calibration(even, 0)
        model.path_model = _borrowed_path_model(parts, n_labels, n_labels * inputs(even).shape[1])
    else:
        assert model.path_model is not None
        model.n_subjects = model.path_model.n_subjects
    return model


def _without_guesses(prediction: Prediction) -> Prediction:
    guessed = prediction.columns["missing"] & ~prediction.columns.get("scored", np.False_)
    epochs = prediction.annotations
    return replace(
        prediction,
        annotations=replace(epochs, labels=np.where(guessed, -1, epochs.labels)),
        probabilities=np.where(guessed[:, None], np.nan, prediction.probabilities),
        alternatives={way: np.where(guessed, -1, s) for way, s in prediction.alternatives.items()},
    )


def _borrowed_path_model(parts: Sequence[Part], n_labels: int, n_looks: int) -> PathModel:
    """That of the first part that has one for these stages, but for what rests on its inputs."""
    usual = fit_path_model([], n_labels, n_looks)
    for part in parts:
        theirs = part.predictor.path_model if isinstance(part.predictor, SleepPredictor) else None
        if theirs and np.array_equal(part.places, np.arange(n_labels)):
            return replace(theirs, looks=usual.looks, effect_weights=usual.effect_weights)
    return usual
