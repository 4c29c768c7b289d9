"""What a task supplies, so that one set of rules can run them all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.evaluation.agreement import confusion
from physiohmm.evaluation.summary import study_scores
from physiohmm.io.consensus import Consensus
from physiohmm.io.recordings import read_recording
from physiohmm.io.records import Example, Facts
from physiohmm.io.samples import Lights, Sample
from physiohmm.io.stages import StageSet, hidden_state_set, stage_set
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.settings import Given, ModelSettings, Pretrained, Saved, Stager, Trained
from physiohmm.models.training_set import TrainingSet
from physiohmm.registry import Registry
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import Staging
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.measures.night import Night
    from physiohmm.reporting.page import Report

type Untrained[Features] = tuple[Predictor[Features, Any], TrainingSet[Any]]
"""A predictor whose estimator is still to be trained, and what it is to learn from."""


class Task[Features](ABC):
    """One kind of labelling: its inputs, features, models, scores and report.

    Parameters
    ----------
    settings : TaskSettings, optional
    labels : tuple of str, optional
        Those found in the annotations, for a task that has none of its own.

    Attributes
    ----------
    name : str
        What a study calls it.
    roles, sources : tuple of str
        The roles of the channels, and the sheet's columns of files, that features are made from.
    options : frozenset of str
        The fields of `TaskSettings` that it reads, besides `units`.
    kinds : tuple of type
        It takes every kind of model that derives from one of these.
    recommended : Trained
        The model of a study that names none.
    unused : frozenset of str
        The settings of a model that mean nothing here.
    most_values_per_step : int
        The widest trellis that one of its usual sequences can hold in memory.
    has_feature_tables : bool
        Whether its features are a `FeatureTable`, which a study then writes as Parquet.
    has_measures : bool
        Whether it has a `summary` or a `night`, which a study then tabulates and compares.
    """

    name: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("ecg",)
    sources: ClassVar[tuple[str, ...]] = ("signal",)
    options: ClassVar[frozenset[str]] = frozenset()
    kinds: ClassVar[tuple[type[ModelSettings], ...]]
    recommended: ClassVar[Trained]
    unused: ClassVar[frozenset[str]] = frozenset()
    most_values_per_step: ClassVar[int] = 50_000
    has_feature_tables: ClassVar[bool] = False
    has_measures: ClassVar[bool] = False

    def __init__(self, settings: TaskSettings | None = None, labels: Sequence[str] = ()) -> None:
        self.settings, self._annotated_labels = settings or TaskSettings(), tuple(labels)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the labels. By default they are those that the annotations use."""
        return self._annotated_labels

    @cached_property
    def stages(self) -> StageSet:
        """The study's sleep stages, for a task with the option `stages`."""
        return stage_set(self.settings.stages or "aasm")

    def stages_named(self, names: tuple[str, ...]) -> StageSet:
        """The study's stages, unless `names` are those of hidden states."""
        return self.stages if names == self.stages.names else hidden_state_set(names)

    @property
    def tests_models(self) -> bool:
        """Whether models label recordings at all. If not, the study only measures them."""
        return True

    # Checking a study

    def study_fault(self) -> str | None:
        """What the settings lack, or how they contradict each other, if so."""
        return None

    def default_model(self, samples: Sequence[Sample]) -> ModelSettings:
        """The model for these rows, if the study names none."""
        is_annotated = any(sample.annotation for sample in samples)
        return Pretrained() if Pretrained in self.kinds and not is_annotated else self.recommended

    @classmethod
    def default_settings(cls, settings: Mapping[str, Any]) -> dict[str, object]:
        """Defaults for a study's settings that follow from its others, which are still as typed."""
        return {}

    @property
    def builtin_file(self) -> Path:
        """The file of the built-in model, if `Pretrained` is among the `kinds`."""
        return Path(__file__).parent / self.name / "models" / "builtin.npz"

    def given_file(self, model: Given) -> Path:
        """The file of a model that is trained already."""
        return model.model_path if isinstance(model, Saved) else self.builtin_file

    def model_fault(self, model: ModelSettings, samples: Sequence[Sample]) -> str | None:
        """Why a model of a kind that the task takes cannot serve these rows, if so."""
        if isinstance(model, Trained) and not any(sample.annotation for sample in samples):
            return f"a `{model.kind}` model needs annotated recordings"
        return None

    def settled(self, model: ModelSettings, samples: Sequence[Sample]) -> ModelSettings:
        """The model, with any open setting that the rows as a whole decide."""
        return model

    def recording_fault(self, model: ModelSettings, facts: Facts) -> str | None:
        """Why a recording that is otherwise sound does not suit a model, if so."""
        return model.recording_fault(facts)

    def needs_channels(self, sample: Sample) -> bool:
        """Whether a row with a signal has to name a channel."""
        return bool(self.roles)

    def n_state_groups(self, model: Trained) -> int:
        """How many times over one model holds its `states`."""
        return 1

    def sheet_fault(self, sample: Sample, facts: Facts) -> str | None:
        """What a row says that its recording contradicts, if anything."""
        return None

    # Reading and features

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        """What features are made from, but for the channels. `notes` gets what was left out."""
        from physiohmm.io.beats import read_beats

        beats = read_beats(sample.beats) if sample.beats and "beats" in self.sources else None
        if sample.signal:
            return Recording(read_recording(sample.signal).duration, beats=beats)
        if beats is None:
            raise InputError(f"a row of this study needs a `{'` or `'.join(self.sources[:2])}`")
        return Recording.of_beats(beats, self.settings.epoch)

    @abstractmethod
    def extract_features(self, recording: Recording) -> tuple[Features, list[ChannelQuality]]:
        """The features, and how much of each channel was usable for them.

        They never depend on labels or on other recordings.
        """

    def feature_versions(self, feature_names: Sequence[str]) -> dict[str, int]:
        """The version of each feature set behind a model. Raise it when features change meaning."""
        return {self.name: 1}

    def feature_plugins(self) -> list[Path]:
        """The plug-in files whose code its features depend on."""
        return []

    @abstractmethod
    def annotate(
        self, sample: Sample, annotation: Path, features: Features
    ) -> tuple[Features, Annotations]:
        """The features that are kept, and the reference that the file `annotation` holds."""

    def read_hypnogram(self, path: Path, **alignment: Any) -> Annotations:
        """The stages in a file, by the study's settings. `alignment` holds at least `onsets`."""
        from physiohmm.io.hypnograms import read_hypnogram

        return read_hypnogram(
            path,
            self.stages,
            epoch=self.settings.epoch,
            coding=self.settings.coding,
            column=self.settings.label_column,
            line_duration=self.settings.label_duration,
            partial=self.settings.complete,
            **alignment,
        )

    def read_reference(self, sample: Sample, annotation: Path, **alignment: Any) -> Annotations:
        """The stages in `annotation`, or the majority of the row's scorers if it has any."""
        if not sample.scorers:
            return self.read_hypnogram(annotation, **alignment)
        files = sample.scorers.items()
        return Consensus.of({name: self.read_hypnogram(file, **alignment) for name, file in files})

    # Models

    @abstractmethod
    def new_predictor(
        self, settings: Any, examples: Sequence[Example[Features]], rng: np.random.Generator
    ) -> Untrained[Features]:
        """Set up a model for these training recordings. `settings` is of one of the `kinds`.

        Their references are indices into the task's `labels`, whatever each file's own were.
        """

    def predict(
        self, model: TrainedModel, example: Example[Features], decoder: str, seed: int
    ) -> Prediction:
        """Label one recording with a model of this study, or of an earlier one."""
        return model.predictor.predict(example.features, decoder)

    def assemble(
        self,
        settings: Any,
        parts: Mapping[str, TrainedModel],
        examples: Sequence[Example[Features]],
    ) -> Predictor[Features, Any]:
        """The model of an `Assembled` kind, from its parts and any training recordings.

        Each part's `held_out` has its evidence for those of the recordings that were new to it.
        """
        raise NotImplementedError

    def run_stager(self, stager: Stager, sample: Sample, features: Features) -> Staging:
        """Another program's stages for one recording, on the epochs of its features."""
        raise NotImplementedError

    # Results

    def references(self, outcome: Outcome) -> Integers:
        """(n,) the reference label of each predicted row, or -1. By default the rows are alike."""
        if outcome.reference is None:
            return np.full(len(outcome.prediction.annotations.labels), -1)
        return outcome.reference.labels

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        """What metrics.json holds for outcomes that have references; None where undefined."""
        counts = [
            confusion(
                self.references(outcome),
                outcome.prediction.annotations.relabelled(self.labels).labels,
                len(self.labels),
            )
            for outcome in outcomes
        ]
        names = [outcome.recording for outcome in outcomes]
        subjects = [outcome.subject for outcome in outcomes]
        return study_scores(np.array(counts), names, subjects, self.labels, rng)

    @staticmethod
    def main_scores(metrics: Mapping[str, Any]) -> dict[str, float | None]:
        """The scores that sum a model up. Models are ranked by the first, the highest winning."""
        low, high = metrics["intervals"]["kappa"] or (None, None)
        return {
            "kappa": metrics["kappa"],
            "kappa_low": low,
            "kappa_high": high,
            "accuracy": metrics["accuracy"],
            "macro_f1": metrics["macro_f1"],
        }

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        """Further tables for the whole study, by name."""
        return {}

    def summary(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        """One recording's measures by name, for the source `model` and for any `reference`.

        `analysed_minutes` is among them, and what is unknown is NaN.
        """
        return {}

    def night(self, epochs: Annotations, paths: Integers, lights: Lights) -> Night | None:
        """The time in bed, if the labels are stages of sleep. `paths` is (paths, epochs)."""
        return None

    def summary_by_stage(self, features: Features, night: Night) -> dict[str, float]:
        """What the signals measure in each stage of a `night` that has one path."""
        return {}

    def export(self, stem: Path, outcome: Outcome) -> None:  # noqa: B027
        """Write predictions in the field's own format too, as `stem` with a suffix."""

    def report(self) -> Report:
        """The report's sections. By default: scores, models, methods and inputs."""
        from physiohmm.reporting.page import Report

        return Report(self.name)


TASKS = Registry[type[Task[Any]]]("task")


def register_task[TaskClass: type[Task[Any]]](cls: TaskClass) -> TaskClass:
    """Make a task available under its `name`."""
    TASKS.add(cls.name, cls, cls.__module__)
    return cls


def recording_rng(seed: int, recording: str, length: int) -> np.random.Generator:
    """Draws for one recording of `length` steps, which differ from every other recording's."""
    return np.random.default_rng([seed, length, *sha256(recording.encode()).digest()])
