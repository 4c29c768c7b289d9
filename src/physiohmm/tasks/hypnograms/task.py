"""The task `hypnograms`: scored nights are measured, compared, and simulated by Markov models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.io.events import Events
from physiohmm.io.records import Example, Facts
from physiohmm.io.samples import Lights, Sample
from physiohmm.measures.lights import lights_fault
from physiohmm.models.kinds import Duration
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.training_set import TrainingSet
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.epochs import sleep_period
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Task, Untrained, recording_rng, register_task
from physiohmm.tasks.hypnograms.models.estimator import HypnogramPredictor, SemiMarkovEstimator
from physiohmm.tasks.hypnograms.models.history import HistoryCovariates
from physiohmm.tasks.hypnograms.scoring import forms_in, hypnogram_metrics
from physiohmm.tasks.settings import HYPNOGRAM_OPTIONS
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.measures.night import Night
    from physiohmm.reporting.page import Report


@register_task
class HypnogramsTask(Task[Annotations]):
    name = "hypnograms"
    roles = ()
    sources = ("annotation",)
    options = HYPNOGRAM_OPTIONS | {"compare", "simulate", "trim_wake"}
    kinds = (Duration,)
    recommended = Duration(law="table")
    has_measures = True
    unused = frozenset(Duration.model_fields) - {
        "kind",
        "law",
        "longest",
        "training_subjects",
        "seed",
    }

    @property
    def labels(self) -> tuple[str, ...]:
        return self.stages.names

    @property
    def tests_models(self) -> bool:
        simulate = self.settings.simulate
        return self.settings.compare is None if simulate is None else simulate

    def sheet_fault(self, sample: Sample, facts: Facts) -> str | None:
        return lights_fault(sample.lights(facts.start), 0, facts.seconds or 0, self.settings.epoch)

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        from physiohmm.io.annotations import read_annotations

        if sample.annotation is None:
            raise InputError("a row of this study needs an `annotation`")
        events = read_annotations(sample.annotation, self.settings.label_column)
        # With epochs that are too long, as for mice, every count would be wrong.
        is_default = "epoch" not in self.settings.model_fields_set
        whole = self.read_hypnogram(
            sample.annotation, onsets=None, events=events, keep_bouts=is_default
        )
        if sample.scorers:  # The others are laid on the first one's epochs.
            clock = events.start if isinstance(events, Events) else None
            whole = self.read_reference(sample, sample.annotation, onsets=whole.onsets, start=clock)
        if self.tests_models and len(self.sleep_period(whole).labels) < 2:
            raise InputError("the hypnogram holds no period of sleep; set `simulate: false`")
        # Only the time of day is kept, since a date identifies a patient.
        start = (
            ClockTime(events.start.seconds) if isinstance(events, Events) and events.start else None
        )
        return Recording(whole.onsets[-1] + self.settings.epoch, hypnogram=whole, start=start)

    def sleep_period(self, hypnogram: Annotations) -> Annotations:
        """From the first epoch of sleep to the last."""
        return hypnogram.cut(sleep_period(hypnogram.labels, self.stages.wake) or slice(0))

    def extract_features(self, recording: Recording) -> tuple[Annotations, list[ChannelQuality]]:
        if recording.hypnogram is None:
            raise InputError("a model of hypnograms reads annotations, not signals")
        return recording.hypnogram, []

    def annotate(
        self, sample: Sample, annotation: Path, features: Annotations
    ) -> tuple[Annotations, Annotations]:
        """The models see the sleep period, and the measures the whole night."""
        period = self.sleep_period(features)
        return period if len(period.labels) else features, features

    def references(self, outcome: Outcome) -> Integers:
        assert outcome.reference is not None
        return self.sleep_period(outcome.reference).labels

    def night(self, epochs: Annotations, paths: Integers, lights: Lights) -> Night:
        """Where lights are not given, the night reaches as far as its scoring, or `trim_wake`.

        Wake that a long gap parts from the sleep period is not counted as in bed.
        """
        from physiohmm.measures.night import Night
        from physiohmm.measures.statistics import long_gaps

        epoch, minutes = self.settings.epoch, self.settings.trim_wake
        first, last = epochs.onsets[epochs.labels >= 0][[0, -1]]
        if len(asleep := self.sleep_period(epochs).onsets):
            reach = np.inf if minutes is None else 60 * minutes
            gaps = epochs.onsets[long_gaps(epochs.labels < 0, epoch)]
            first = np.max([first, asleep[0] - reach, *(gaps[gaps < asleep[0]] + epoch)])
            last = np.min([last, asleep[-1] + reach, *(gaps[gaps > asleep[-1]] - epoch)])
        off, on = lights
        bed = first if off is None else off, last + epoch if on is None else on
        return Night.of(epochs, paths, self.stages, bed)

    def new_predictor(
        self, settings: Duration, examples: Sequence[Example[Annotations]], rng: np.random.Generator
    ) -> Untrained[Annotations]:
        nights = [example.features.labels for example in examples]
        data = TrainingSet(nights, nights, self.labels)
        covariates = HistoryCovariates.suiting(nights, self.stages) if self.tests_models else None
        return HypnogramPredictor(SemiMarkovEstimator(settings, covariates)), data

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
            for form in ("duration", "chain", "time_varying")
            if form in metrics
        }

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        """One simulated night from each model for each real one."""
        import pandas as pd

        nights = []
        for outcome in outcomes:
            epochs, details = outcome.prediction.annotations, outcome.prediction.details
            forms = forms_in(details)
            simulated = {form: epochs.named(details[f"{form}_nights"][0]) for form in forms}
            times = {"recording": outcome.recording, "onset": epochs.onsets}
            nights.append(pd.DataFrame(times | simulated))
        return {"simulated": pd.concat(nights, ignore_index=True)}

    def report(self) -> Report:
        from physiohmm.tasks.hypnograms.report import HypnogramsReport

        return HypnogramsReport("hypnograms", score="Log-likelihood per epoch")
