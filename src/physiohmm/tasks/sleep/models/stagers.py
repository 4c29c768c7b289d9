"""Another program's stages as a model, which is scored like ours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.io.stages import StageSet
from physiohmm.models.estimator import AssembledEstimator
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Stager
from physiohmm.models.transitions import NamedChain
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.table import FeatureTable, Staging
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.sleep.models.stager_kinds import External

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document


@stored
@dataclass(eq=False, repr=False)
class StagerEstimator(AssembledEstimator[Stager, Staging]):
    """Passes a stager's output on. `version` is the program's, if we ran it."""

    version: str = ""

    def predict_proba(self, sequence: Staging) -> Floats:
        """A bare label has the probability 1. An epoch without a label has NaN."""
        n_labels = len(self.labels)
        certain = np.vstack([np.eye(n_labels), np.full(n_labels, np.nan)])[sequence.labels]
        if sequence.probabilities is None:
            return certain
        return np.where(np.isnan(sequence.probabilities), certain, sequence.probabilities)

    def label_chain(self) -> NamedChain:
        raise InputError("another program's stages have no chain; fuse them to give them one")

    def describe(self) -> str:
        if isinstance(self.settings, External):
            return f"was read from the files that the column “{self.settings.column}” names."
        return (
            f"was YASA {self.version} (Vallat and Walker, eLife 10:e70092, 2021), on the first "
            "EEG and any first EOG and EMG, without age or sex."
        )

    def describe_decoding(self, decoder: str) -> str:
        return "that program's own, and epochs without one were not scored"


@stored
@dataclass(eq=False, repr=False)
class StagerPredictor(Predictor[FeatureTable, StagerEstimator]):
    """Gives the stages that come with a night's features."""

    epoch: float

    @classmethod
    def of(cls, stager: Stager, stages: StageSet, epoch: float) -> StagerPredictor:
        estimator = StagerEstimator(stager, stager.version)
        estimator.labels, estimator.curves = stages.names, []
        return cls(estimator, epoch)

    @property
    def stagers(self) -> tuple[Stager, ...]:
        return (self.estimator.settings,)

    def can_label(self, features: FeatureTable) -> bool:
        return self.estimator.settings.key in features.stagings

    def evidence(self, features: FeatureTable) -> Floats:
        if not self.can_label(features):
            return np.full((len(features.onsets), len(self.estimator.labels)), np.nan)
        return self.estimator.predict_proba(self._staging(features))

    def predict(self, features: FeatureTable, decoder: str) -> Prediction:
        staging, durations = self._staging(features), np.full(len(features.onsets), self.epoch)
        labels: Integers = staging.labels
        epochs = Annotations(features.onsets, durations, labels, self.estimator.labels)
        details = {"paths": labels[None].astype(np.int8), "has_intervals": np.array(False)}
        return Prediction(
            epochs,
            self.estimator.predict_proba(staging),
            columns={"missing": labels < 0, "lost_channels": np.zeros(len(labels), int)},
            details=details | {"novelty": np.array(np.nan), "notes": np.array(staging.notes, str)},
        )

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        document.text(f"This model {self.estimator.describe()}")

    def _staging(self, features: FeatureTable) -> Staging:
        return features.stagings[self.estimator.settings.key].on(features.onsets)
