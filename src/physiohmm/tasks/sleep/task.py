"""The task `sleep`: a stage for every epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError, naming
from physiohmm.io.recordings import read_recording, recording_start
from physiohmm.io.records import Example, Facts
from physiohmm.io.samples import Lights, Sample
from physiohmm.io.stages import StageSet, merge_map
from physiohmm.measures.lights import lights_fault
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.settings import Generative, Hybrid, ModelSettings, Pretrained, Stager, Trained
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import sleep_period
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import ROLES, Recording
from physiohmm.signals.table import FeatureTable, Staging
from physiohmm.tasks.base import Untrained, recording_rng, register_task
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.settings import HYPNOGRAM_OPTIONS
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.models.defaults import new_sleep_predictor
from physiohmm.tasks.sleep.models.fusion import Part, fuse
from physiohmm.tasks.sleep.models.predictor import Nights, SleepPredictor
from physiohmm.tasks.sleep.models.stager_kinds import External, Fused, Yasa, stager_fault
from physiohmm.tasks.sleep.models.stagers import StagerPredictor
from physiohmm.tasks.tabular import TabularTask
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.measures.night import Night
    from physiohmm.reporting.page import Report

_FEW_SUBJECTS = 10


@register_task
class SleepTask(TabularTask):
    name = "sleep"
    roles = ROLES
    sources = ("signal", "features", "beats", "extent")
    options = HYPNOGRAM_OPTIONS | {"compare", "complete", "trim_wake"}
    kinds = (Generative, Hybrid, ScikitLearn, Pretrained, External, Yasa, Fused)
    recommended = Hybrid()
    has_measures = True

    @property
    def labels(self) -> tuple[str, ...]:
        return self.stages.names

    def default_model(self, samples: Sequence[Sample]) -> ModelSettings:
        """The built-in model where there are no labels, or too few to beat it."""
        scored, pretrained = {s.subject for s in samples if s.annotation}, Pretrained()
        finishing = self.settings.complete and len(scored) < _FEW_SUBJECTS
        if finishing and not self.model_fault(pretrained, samples):
            return pretrained
        return super().default_model(samples)

    def model_fault(self, model: ModelSettings, samples: Sequence[Sample]) -> str | None:
        if isinstance(model, Pretrained):
            return builtin.study_fault(samples, self.stages, self.settings.epoch)
        if isinstance(model, Stager):
            return stager_fault(model, samples, self.stages, self.settings.epoch)
        # Without labels, a generative model has free states.
        return None if isinstance(model, Generative) else super().model_fault(model, samples)

    def settled(self, model: ModelSettings, samples: Sequence[Sample]) -> ModelSettings:
        """No fold starts from the built-in model if that was trained on a scored subject here."""
        if not (isinstance(model, Hybrid) and model.pretrained is None):
            return model
        scored = {sample.subject for sample in samples if sample.annotation and sample.signal}
        is_known = scored and not scored.isdisjoint(builtin.predictor().subjects)
        return model.filled({"pretrained": False}) if is_known else model

    def recording_fault(self, model: ModelSettings, facts: Facts) -> str | None:
        if isinstance(model, Pretrained) and facts.channels:
            return builtin.rate_fault(facts.channels[0].name, facts.channels[0].rate)
        return super().recording_fault(model, facts)

    def n_state_groups(self, model: Trained) -> int:
        return 1 if isinstance(model, Generative) and not model.supervised else len(self.labels)

    def sheet_fault(self, sample: Sample, facts: Facts) -> str | None:
        assert facts.span is not None
        return lights_fault((sample.lights_off, sample.lights_on), *facts.span, self.settings.epoch)

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        if sample.has_data:
            return super().read(sample, notes)
        from physiohmm.tasks.sleep.external import bare_epochs

        scored = [self.read_hypnogram(path, onsets=None) for path in sample.paths(["annotation"])]
        return bare_epochs(sample, scored, self.settings, self.stages)

    def measure_features(self, recording: Recording) -> tuple[FeatureTable, list[ChannelQuality]]:
        from physiohmm.signals.spectrogram import spectrogram
        from physiohmm.tasks.sleep.features.extract import features_and_quality

        epoch = self.settings.epoch
        table, qualities = features_and_quality(recording, epoch)
        if recording.eeg:
            table = replace(table, spectrogram=spectrogram(recording.eeg[0], table.onsets, epoch))
        return table, qualities

    def feature_versions(self, feature_names: Sequence[str]) -> dict[str, int]:
        from physiohmm.tasks.sleep.features.sets import FEATURE_SETS

        sets = FEATURE_SETS.entries.values()
        return {entry.name: entry.version for entry in sets if any(map(entry.owns, feature_names))}

    def feature_plugins(self) -> list[Path]:
        from physiohmm.tasks.sleep.features.sets import FEATURE_SETS

        return list(FEATURE_SETS.plugins.values())

    def annotate(
        self, sample: Sample, annotation: Path, features: FeatureTable
    ) -> tuple[FeatureTable, Annotations]:
        from physiohmm.io.features import check_no_label_leak

        hypnogram = self.read_reference(sample, annotation, **self._alignment(sample, features))
        if sample.features:
            check_no_label_leak(sample.features, features, hypnogram.labels)
        if self.settings.trim_wake is None:
            return features, hypnogram
        margin = round(self.settings.trim_wake * 60 / self.settings.epoch)
        kept = sleep_period(hypnogram.labels, self.stages.wake, margin) or slice(None)
        return features.cut(kept), hypnogram.cut(kept)

    @staticmethod
    def _alignment(sample: Sample, features: FeatureTable) -> dict[str, Any]:
        """What `read_hypnogram` needs to lay a file on the row's epochs."""
        is_table = sample.features and not (sample.channels or sample.beats)
        return {
            "onsets": features.onsets,
            "start": recording_start(sample.signal) if sample.signal else None,
            "table_rows": int((~features.missing).sum()) if is_table else None,
        }

    def new_predictor(
        self,
        settings: Generative | Hybrid | ScikitLearn,
        examples: Nights,
        rng: np.random.Generator,
    ) -> Untrained[FeatureTable]:
        return new_sleep_predictor(settings, examples, self.stages, self.settings.epoch, rng)

    def predict(
        self, model: TrainedModel, example: Example[FeatureTable], decoder: str, seed: int
    ) -> Prediction:
        """A model of finer stages serves a study of coarser ones."""
        predictor = model.predictor
        if not isinstance(predictor, SleepPredictor):
            return super().predict(model, example, decoder, seed)
        learnt, merged = _stages_of(model), None
        if predictor.estimator.labels != model.labels:
            if example.reference:
                raise InputError("its states have no stage names, so it takes no annotations")
        elif learnt != self.stages:
            merged = merge_map(learnt, self.stages), self.stages.names
        # Labels reach the model only when a partly scored night is to be finished.
        known = example.reference.labels if self.settings.complete and example.reference else None
        rng = recording_rng(seed, example.recording, len(example.features.onsets))
        return predictor.predict(example.features, decoder, known, merged, rng)

    def assemble(
        self, settings: Stager | Fused, parts: Mapping[str, TrainedModel], examples: Nights
    ) -> Predictor[FeatureTable, Any]:
        if isinstance(settings, Stager):
            return StagerPredictor.of(settings, self.stages, self.settings.epoch)
        for name, model in parts.items():
            if model.predictor.estimator.labels != model.labels:
                raise InputError(
                    f"the states of {name!r} have no stage names, so it cannot be fused"
                )
        merged = [
            Part(n, m.predictor, merge_map(_stages_of(m), self.stages)) for n, m in parts.items()
        ]
        held_out = [model.held_out for model in parts.values()]
        return fuse(settings, merged, held_out, examples, self.labels, self.settings.epoch)

    def run_stager(self, stager: Stager, sample: Sample, features: FeatureTable) -> Staging:
        from physiohmm.tasks.sleep import external
        from physiohmm.tasks.sleep.models import yasa_stager

        (path,) = sample.paths(stager.columns)
        if isinstance(stager, External):
            alignment = self._alignment(sample, features)
            return external.read_staging(path, stager, self.settings, self.stages, **alignment)
        named = {
            role: names[0] for role, names in sample.channels.items() if role in yasa_stager.ROLES
        }
        recording = read_recording(path, **named, units=self.settings.units)
        with naming(path):
            return yasa_stager.run_yasa(recording, features.onsets, self.stages)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        from physiohmm.tasks.sleep.scoring.metrics import sleep_metrics

        return sleep_metrics(outcomes, list(map(self.references, outcomes)), self.stages, rng)

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        from physiohmm.tasks.sleep.scoring import tables
        from physiohmm.tasks.sleep.scoring.review import review_table

        stages = self.stages_named(outcomes[0].prediction.annotations.names)
        return {
            "sleep_statistics": tables.statistics_table(outcomes, stages),
            "review": review_table(outcomes),
            "nights": tables.nights_table(outcomes),
        }

    def export(self, stem: Path, outcome: Outcome) -> None:
        from physiohmm.tasks.sleep.scoring.exports import export_hypnogram, export_review

        # A folder of their own, since any suffix could be part of another recording's name.
        reviews = stem.parent.with_name("review")
        reviews.mkdir(exist_ok=True)
        export_hypnogram(Path(f"{stem}.edf"), outcome.prediction)
        export_review(reviews / f"{stem.name}.edf", outcome)

    def night(self, epochs: Annotations, paths: Integers, lights: Lights) -> Night:
        from physiohmm.measures.night import Night

        stages = self.stages_named(epochs.names)
        is_trimmed = self.settings.trim_wake is not None and stages.wake is not None
        return Night.of(epochs, paths, stages, lights, stages.wake if is_trimmed else None)

    def summary_by_stage(self, features: FeatureTable, night: Night) -> dict[str, float]:
        from physiohmm.measures.heart import hrv_by_stage
        from physiohmm.measures.heartbeats import Heartbeats

        if features.beats is None:
            return {}
        end = features.onsets[-1] + night.epoch
        return hrv_by_stage(Heartbeats(features.beats, None, end, features.unusable_ecg), night)

    def report(self) -> Report:
        from physiohmm.tasks.sleep.report.page import SleepReport

        return SleepReport("sleep staging")


def _stages_of(model: TrainedModel) -> StageSet:
    return StageSet(model.labels, tuple(map(frozenset, model.covers)))
