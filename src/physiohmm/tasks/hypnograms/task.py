"""The task `hypnograms`: a plain chain and an explicit-duration model, tested on unseen nights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.kinds import Duration
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.training_set import TrainingSet
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Task, Untrained, recording_rng, register_task
from physiohmm.tasks.hypnograms.models.estimator import HypnogramPredictor, SemiMarkovEstimator
from physiohmm.tasks.hypnograms.scoring import FORMS, hypnogram_metrics
from physiohmm.tasks.settings import HYPNOGRAM_OPTIONS
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.reporting.page import Report


@register_task
class HypnogramsTask(Task[Annotations]):
    name = "hypnograms"
    roles = ()
    sources = ("annotation",)
    options = HYPNOGRAM_OPTIONS
    kinds = (Duration,)
    recommended = Duration(law="table")
    unused = frozenset(Duration.model_fields) - {"kind", "law", "longest"}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.stages.names

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        """The hypnogram from its first epoch of sleep to its last."""
        if sample.annotation is None:
            raise InputError("a row of this study needs an `annotation`")
        whole = self.read_hypnogram(sample.annotation, onsets=None)
        asleep = np.flatnonzero((whole.labels >= 0) & (whole.labels != self.stages.wake))
        if len(asleep) < 2:
            raise InputError("the hypnogram holds no period of sleep")
        period = whole.cut(slice(asleep[0], asleep[-1] + 1))
        return Recording(float(period.durations.sum()), hypnogram=period)

    def extract_features(self, recording: Recording) -> tuple[Annotations, list[ChannelQuality]]:
        if recording.hypnogram is None:
            raise InputError("a model of hypnograms reads annotations, not signals")
        return recording.hypnogram, []

    def annotate(
        self, sample: Sample, annotation: Path, features: Annotations
    ) -> tuple[Annotations, Annotations]:
        return features, features

    def new_predictor(
        self, settings: Duration, examples: Sequence[Example[Annotations]], rng: np.random.Generator
    ) -> Untrained[Annotations]:
        nights = [example.features.labels for example in examples]
        data = TrainingSet(nights, nights, self.labels)
        return HypnogramPredictor(SemiMarkovEstimator(settings)), data

    def predict(
        self, model: TrainedModel, example: Example[Annotations], decoder: str, seed: int
    ) -> Prediction:
        if model.labels != self.labels:
            raise InputError(f"it was fitted to the stages {' '.join(model.labels)}")
        assert isinstance(model.predictor, HypnogramPredictor)
        rng = recording_rng(seed, example.recording, len(example.features.onsets))
        return model.predictor.predict(example.features, decoder, rng)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        return hypnogram_metrics(outcomes, list(map(self.references, outcomes)), self.stages, rng)

    @staticmethod
    def main_scores(metrics: Mapping[str, Any]) -> dict[str, float | None]:
        return {
            f"log_likelihood_{form}": metrics[form]["held_out_log_likelihood"]
            for form in reversed(FORMS)
        }

    def tables(self, outcomes: Sequence[Outcome]) -> "dict[str, pd.DataFrame]":
        """One simulated night from each model for each real one."""
        import pandas as pd

        nights = []
        for outcome in outcomes:
            epochs, details = outcome.prediction.annotations, outcome.prediction.details
            simulated = {form: epochs.named(details[f"{form}_nights"][0]) for form in FORMS}
            times = {"recording": outcome.recording, "onset": epochs.onsets}
            nights.append(pd.DataFrame(times | simulated))
        return {"simulated": pd.concat(nights, ignore_index=True)}

    def report(self) -> "Report":
        from physiohmm.tasks.hypnograms.report import HypnogramsReport

        return HypnogramsReport("models of hypnograms")
