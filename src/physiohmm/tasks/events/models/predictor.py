"""From a recording's features to its episodes, whatever the kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.io.records import Example, labels_of
from physiohmm.markov.probability import log_softmax
from physiohmm.models.calibration import (
    Calibration,
    Opinions,
    fit_calibration,
    lattice_opinions,
    penalised_path,
)
from physiohmm.models.estimator import ChainEstimator
from physiohmm.models.path_model import PathModel
from physiohmm.models.prediction import Prediction
from physiohmm.models.training_set import Mapped, TrainingSet, with_context
from physiohmm.quantization.projection import Projection
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.table import FeatureTable, column_quantiles
from physiohmm.tasks.events.models.signs import Sign
from physiohmm.tasks.predictor import Predictor
from physiohmm.wording import counted

Recordings = Sequence[Example[FeatureTable]]

_SAMPLED_PATHS = 200
_NO_LOOKS = np.full(1, np.nan)


@stored
@dataclass(eq=False, repr=False)
class EventPredictor(Predictor[FeatureTable, ChainEstimator[Any, Floats, Any, Any]]):
    """A model of events, whose first label is `none`.

    Attributes
    ----------
    epoch : float
    names : tuple of str
        The features that it reads.
    required : tuple of str
        Those of them without which a step is missing, since training hardly saw it lack them.
    fewest_steps : int
        If above 0, it also sees each feature's distance from the recording's median, and
        labels no recording with fewer usable steps than this.
    reach : int
        Each step comes with the mean of so many on either side.
    signs : tuple of Sign
        Applied after calibration, wherever an ECG shows them.
    change_penalty : float
        What a change of label costs on the Viterbi path through the calibrated log-probabilities.
    scaling : Projection or None
        Standardises the inputs for a classifier. An HMM has an encoder of its own.
    calibration : Calibration or None
    path_model : PathModel or None
        Draws the paths behind the burden's interval.
    """

    epoch: float
    names: tuple[str, ...]
    required: tuple[str, ...]
    fewest_steps: int
    reach: int
    signs: tuple[Sign, ...]
    change_penalty: float = 1.0
    scaling: Projection | None = None
    calibration: Calibration | None = None
    path_model: PathModel | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.names

    def sequence(self, features: FeatureTable) -> Floats:
        """(steps, inputs) for the estimator, with rows of NaN where nothing can be said."""
        if lacking := [name for name in self.names if name not in features.names]:
            raise InputError(f"the model needs the feature {lacking[0]!r}, which is not there")
        values = features.values_of(self.names)
        values[np.isnan(features.values_of(self.required)).any(axis=1)] = np.nan
        if (~np.isnan(values).all(axis=1)).sum() < self.fewest_steps:
            values = np.full_like(values, np.nan)
        if self.fewest_steps:
            values = np.hstack([values, values - column_quantiles(values, [50])])
        values = with_context(values, self.reach) if self.reach else values
        return (self.scaling(values) if self.scaling else values).astype(np.float32)

    def training_set(self, recordings: Recordings, labels: tuple[str, ...]) -> TrainingSet[Floats]:
        """The recordings as the estimator sees them."""
        sequences = Mapped(self.sequence, [recording.features for recording in recordings])
        subjects = [recording.subject for recording in recordings]
        return TrainingSet(sequences, labels_of(recordings), labels, subjects)

    def predict(
        self, features: FeatureTable, decoder: str, rng: np.random.Generator | int = 0
    ) -> Prediction:
        """A step without usable signal is `missing`, and never part of an episode."""
        assert self.calibration is not None
        assert self.path_model is not None
        opinions, missing = self._opinions(features)
        probabilities = self._calibrated(opinions, missing)
        for sign in self.signs:
            if sign.feature in features.names:
                probabilities = sign(probabilities, features)
        decoded = {
            "viterbi": penalised_path(probabilities, self.change_penalty),
            "posterior": probabilities.argmax(axis=1),
            "no_chain": opinions.log_scores[:, :, 1].argmax(axis=1),
        }
        decoded = {way: np.where(missing, 0, labels) for way, labels in decoded.items()}
        details = {}
        if missing.all():
            minutes = max(self.fewest_steps, 1) * self.epoch / 60
            note = (
                f"nothing was labelled, as the model needs {minutes:.3g} min with all its features"
            )
            details["notes"] = np.array([note])
        if self.path_model.supports_intervals and not missing.all():
            rng = np.random.default_rng(rng)
            paths = self.path_model.sample(probabilities, _NO_LOOKS, _SAMPLED_PATHS, rng)
            shares = [
                (paths == label)[:, ~missing].mean(1) for label in range(len(probabilities.T))
            ]
            details["sampled_shares"] = np.column_stack(shares)
        durations = np.full(len(missing), self.epoch)
        steps = Annotations(features.onsets, durations, decoded[decoder], self.estimator.labels)
        return Prediction(steps, probabilities, decoded, {"missing": missing}, details)

    def _opinions(self, features: FeatureTable) -> tuple[Opinions, Booleans]:
        """And which steps (steps,) are missing."""
        sequence = self.sequence(features)
        scores = np.dstack(lattice_opinions(self.estimator.lattice(sequence)))
        missing = np.asarray(np.isnan(sequence).all(axis=1))
        return Opinions(scores, np.empty((len(scores), 0), bool)), missing

    def _calibrated(self, opinions: Opinions, missing: Booleans) -> Floats:
        """(steps, labels). Missing steps keep the chain's guess, which is the first opinion."""
        assert self.calibration is not None
        guess = np.exp(log_softmax(opinions.log_scores[:, :, 0]))
        return np.where(missing[:, None], guess, self.calibration(opinions))

    @property
    def needs_calibration(self) -> bool:
        return True

    def calibrate(
        self, examples: Recordings, held_out: Sequence[tuple[Self, Recordings]]
    ) -> dict[str, Floats]:
        from physiohmm.models.path_fitting import ScoredRecording, fit_path_model

        tested = [(model, example) for model, some in held_out for example in some]
        subjects = [example.subject for _, example in tested]
        scored = [model._opinions(example.features) for model, example in tested]
        references = labels_of([example for _, example in tested])
        labels = [np.where(m, -1, known) for (_, m), known in zip(scored, references, strict=True)]
        first, _ = self._opinions(examples[0].features)
        usual = Calibration.of(first, np.r_[0.4, np.full(first.log_scores.shape[2] - 1, 0.1)])
        self.calibration = fit_calibration([o for o, _ in scored], labels, len({*subjects}), usual)
        recordings = [
            ScoredRecording(self._calibrated(*opinions), _NO_LOOKS, known, subject)
            for opinions, known, subject in zip(scored, labels, subjects, strict=True)
        ]
        self.path_model = fit_path_model(recordings, len(self.estimator.labels), len(_NO_LOOKS))
        return {}

    def describe_inputs(self) -> str:
        text = f"It saw {counted(len(self.names), 'feature')}"
        sentences = [
            f"{text}, also relative to each recording." if self.fewest_steps else f"{text}."
        ]
        if self.reach:
            sentences.append("Each step came with the mean of its neighbours.")
        if self.signs:
            sentences.append(
                "Where an ECG showed recurring P waves, or a regular rhythm beneath ventricular "
                "ectopy, the odds of AF were lowered."
            )
        if self.path_model and self.path_model.n_subjects:
            sentences.append(
                "Its probabilities and sampled paths were calibrated on out-of-fold predictions "
                f"for {counted(self.path_model.n_subjects, 'training subject')}."
            )
        return " ".join(sentences)
