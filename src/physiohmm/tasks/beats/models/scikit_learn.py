"""A user's classifier over each beat's shape and timing."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.hybrid import (
    HybridEstimator,
)
from physiohmm.models.prediction import Prediction
from physiohmm.models.training_set import TrainingSet
from physiohmm.quantization.projection import Projection, fit_scaling
from physiohmm.tasks.base import Untrained
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.models.prediction import decoded_beats
from physiohmm.tasks.predictor import Predictor


@stored
@dataclass(eq=False, repr=False)
class BeatContextPredictor(Predictor[Beats, HybridEstimator[ScikitLearn, Floats, Floats]]):
    """The classifier sees the columns of each beat's `context` that `scaling` standardises."""

    scaling: Projection

    @classmethod
    def untrained(cls, settings: ScikitLearn, data: TrainingSet[Beats]) -> Untrained[Beats]:
        contexts = [beats.context for beats in data.sequences if not beats.missing.all()]
        predictor = cls(settings.estimator(len(LABELS)), fit_scaling(np.concatenate(contexts)))
        return predictor, TrainingSet(
            list(map(predictor._sequence, data.sequences)), data.labels, LABELS
        )

    def predict(self, features: Beats, decoder: str) -> Prediction:
        return decoded_beats(features, self.estimator.lattice(self._sequence(features)), decoder)

    def _sequence(self, beats: Beats) -> Floats:
        if beats.missing.all():  # Then its context has no columns.
            return np.full((len(beats.times), len(self.scaling.centre)), np.nan)
        return self.scaling(beats.context[:, : len(self.scaling.centre)])
