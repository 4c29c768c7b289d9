"""Trained models in Python: fitting, applying, saving and opening them."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from physiohmm.api.frames import (
    Stages,
    Table,
    as_feature_table,
    as_hypnogram,
    as_recording,
    clock_of,
    extracted,
    is_frame,
    sleep_task,
)
from physiohmm.errors import InputError
from physiohmm.io.features import check_no_label_leak
from physiohmm.io.records import Example, Facts
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Generative, ModelSettings, Trained
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.recording import Recording
from physiohmm.signals.sketches import table_sketch
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks import training
from physiohmm.tasks.base import TASKS, Task
from physiohmm.tasks.predictor import AnyEstimator
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.sleep.models.builtin import scoring_fault
from physiohmm.tasks.sleep.models.stager_kinds import Fused, Yasa
from physiohmm.tasks.sleep.models.yasa_stager import run_yasa
from physiohmm.tasks.sleep.task import SleepTask
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained model of any task, as `load_model` gives it."""

    def __init__(self, trained: TrainedModel | None) -> None:
        self._trained = trained

    @property
    def trained(self) -> TrainedModel:
        """All that its file holds."""
        if self._trained is None:
            raise InputError("this model is not fitted yet; call `fit` first")
        return self._trained

    @property
    def task(self) -> str:
        """The name of its task."""
        return self.trained.task

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it was trained for."""
        return self.trained.labels

    @property
    def settings(self) -> dict[str, Any]:
        """Its settings, with the values that training gave to open ones."""
        return self.trained.settings.model_dump(mode="json")

    @property
    def estimator(self) -> AnyEstimator:
        """The fitted estimator. A generative sleep model's has the `markov` model as `hmm`."""
        estimator: AnyEstimator = self.trained.predictor.estimator
        return estimator

    @property
    def transition_matrix(self) -> pd.DataFrame:
        """The probability of each label in the next step (columns), given the present one (rows).

        A label's hidden states are merged by their shares of the time. A bank of HMMs has no
        transitions between labels, so it gives those between the states of each class.
        """
        return self.estimator.label_chain().to_data_frame()

    def describe(self) -> str:
        """A few sentences for a methods section."""
        inputs = self.trained.predictor.describe_inputs()
        return f"The model {self.estimator.describe()} {inputs}".strip()

    def predict(
        self, recording: Any, /, *, decoder: str | None = None, **channels: Any
    ) -> pd.DataFrame:
        """Label one recording.

        Parameters
        ----------
        recording : Recording, path or mne.io.Raw
            For a model of hypnograms, what `read_hypnogram` gives.
        decoder : {"viterbi", "posterior"}, optional
            By default the model's own.
        **channels
            For a path or an MNE object, the arguments of `read_recording`, such as ``ecg="II"``.

        Returns
        -------
        DataFrame
            A row for each epoch, beat, wave or segment: `onset`, `duration`, `label`, a column
            `p_<label>` for each label, and `missing`.
        """
        return self.prediction(self._features(recording, channels), decoder).to_data_frame()

    def prediction(
        self,
        features: Any,
        decoder: str | None,
        name: str = "",
        seed: int = 0,
        known: Annotations | None = None,
    ) -> Prediction:
        """What `predict` tabulates, from the task's features. `name` and `seed` set its draws.

        A sleep model keeps the `known` labels, and stages the other epochs in their light.
        """
        if decoder not in (None, "posterior", "viterbi"):
            raise InputError(f"the decoder is posterior or viterbi, not {decoder!r}")
        model, task = self.trained, self._task()
        model.check_feature_versions(task.feature_versions(model.predictor.feature_names))
        if known:
            task = sleep_task(**self._task_settings(), complete=True)
        return task.predict(
            model, Example(name, name, features, known), decoder or model.settings.decoder, seed
        )

    def save(self, path: Path | str) -> None:
        """Write the model as a file for `load_model`, or for a study's `kind: saved`."""
        self.trained.save(Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<Model | {self.task}, {self.trained.settings.kind} | {' '.join(self.labels)}>"

    def _task_settings(self) -> dict[str, Any]:
        model = self.trained
        stages = dict(zip(model.labels, model.covers, strict=True)) if model.covers else None
        return {"stages": stages, "epoch": model.epoch}

    def _task(self) -> Task[Any]:
        return TASKS[self.task](TaskSettings(**self._task_settings()), self.labels)

    def _features(self, source: Any, channels: dict[str, Any]) -> Any:
        task = self._task()
        if "signal" in task.sources:
            return task.extract_features(as_recording(source, channels))[0]
        return as_hypnogram(source, sleep_task(**self._task_settings()), onsets=None)


class SleepStager(Model):
    """A model of sleep stages, which is trained as a study trains its own.

    Parameters
    ----------
    kind : str
        `hybrid`, `discrete`, `mixture`, `autoregressive`, `mealy`, `duration`, or a plug-in's.
    stages : str, list or mapping
        As in a study's settings.
    epoch : float
        Seconds in an epoch.
    seed : int
    **settings
        Those of a study's model of that kind, such as ``restarts=8``.
    """

    def __init__(
        self,
        kind: str = "hybrid",
        *,
        stages: Stages = "aasm",
        epoch: float = 30.0,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        from physiohmm.pipeline.model_checks import settings_fault
        from physiohmm.pipeline.study_file import checked_model

        super().__init__(None)
        self.sleep_task, requested = (
            sleep_task(stages=stages, epoch=epoch),
            checked_model({"kind": kind, **settings}),
        )
        if fault := settings_fault(self.sleep_task, requested):
            raise InputError(fault)
        if not isinstance(requested, Trained):
            raise InputError(f"a {kind} model is not trained here; use `stage` or `load_model`")
        if requested.training_subjects:
            raise InputError("`training_subjects` is for a study; give `fit` fewer nights instead")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError("the seed must be a whole number, 0 or more")
        self._requested: ModelSettings = requested
        self._seed = int(seed)

    @classmethod
    def of(cls, trained: TrainedModel) -> Self:
        """The stager for a stored sleep model."""
        stager = cls.__new__(cls)
        stager._trained, stager._requested, stager._seed = trained, trained.settings, 0
        stager.sleep_task = sleep_task(**stager._task_settings())
        return stager

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings if self._trained else self._requested.model_dump(mode="json")

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features that it reads."""
        return self.trained.predictor.feature_names

    def fit(
        self,
        features: Sequence[Table] | Table,
        labels: Sequence[Any] | Table | None = None,
        groups: Sequence[object] | None = None,
    ) -> Self:
        """Train on some nights.

        Parameters
        ----------
        features : list of DataFrame or path
            For each night, a column `onset` in seconds and a column for each feature.
        labels : list of DataFrame or path, optional
            For each night, `onset`, `duration` and `label`, as `read_hypnogram` gives them. They
            are matched to the features by time. Without labels, a generative kind finds states.
            None stands for a night without any.
        groups : list, optional
            Each night's subject. Give it whenever a person has several nights, so that the
            choices made inside training are tested on other people.

        Returns
        -------
        SleepStager
            The model itself.
        """
        from physiohmm.pipeline.familiarity import training_digests
        from physiohmm.pipeline.model_checks import selection_fault

        examples = self._examples(features, labels, groups)
        settings, has_labels = self._requested, any(night.reference for night in examples)
        if not isinstance(settings, Trained):
            raise InputError(f"a {settings.kind} model is made by a study, and not by `fit`")
        if not has_labels and not isinstance(settings, Generative):
            raise InputError(f"a `{settings.kind}` model needs labels")
        if fault := selection_fault(
            settings, len({night.subject for night in examples}), has_labels
        ):
            raise InputError(fault)
        model = training.fit(self.sleep_task, settings, examples, training.Seeds(self._seed))
        # By these, a study that is given the model knows the nights again.
        known = (
            Facts("", night.subject, sketch=table_sketch(night.features.values))
            for night in examples
        )
        digests = set().union(*(training_digests(facts, None) for facts in known)) - {""}
        self._trained = replace(model, trained_on=sorted(digests)).with_decoder(settings.decoder)
        return self

    def predict(
        self, features: Any, /, *, decoder: str | None = None, **channels: Any
    ) -> pd.DataFrame:
        """Stage one night.

        Parameters
        ----------
        features : DataFrame, Recording, path or mne.io.Raw
            Features like those of training, or a recording to extract them from.
        decoder : {"viterbi", "posterior"}, optional
            By default the model's own.
        **channels
            For a recording's path or an MNE object, the arguments of `read_recording`.

        Returns
        -------
        DataFrame
            A row for each epoch: `onset`, `duration`, `label`, a column `p_<label>` for each
            stage, `missing` and `lost_channels`.
        """
        return super().predict(features, decoder=decoder, **channels)

    def __repr__(self) -> str:
        if self._trained is None:
            return f"<SleepStager | {self._requested.kind}, not fitted>"
        kind, labels = self._trained.settings.kind, " ".join(self.estimator.labels)
        return f"<SleepStager | {kind} | {labels} | {len(self.feature_names)} features>"

    def _task(self) -> SleepTask:
        return self.sleep_task

    def _features(self, source: Any, channels: dict[str, Any]) -> FeatureTable:
        if is_frame(source) or (isinstance(source, str | PathLike) and not channels):
            table = as_feature_table(source, self.sleep_task.settings.epoch)  # type: ignore[arg-type]
            return self.with_stagings(table, Recording(0))
        recording = as_recording(source, channels)
        return self.with_stagings(extracted(self.sleep_task, recording)[0], recording)

    def with_stagings(self, features: FeatureTable, recording: Recording) -> FeatureTable:
        """The features, with the stages of any other programs that the model reads."""
        stagings = {}
        for stager in self.trained.predictor.stagers:
            if not isinstance(stager, Yasa):
                raise InputError(
                    f"this model reads the files of a sheet's column {stager.columns[0]!r}, so "
                    "apply it in a study, as `kind: saved`"
                )
            stagings[stager.key] = run_yasa(recording, features.onsets, self.sleep_task.stages)
        return replace(features, stagings=stagings)

    def fused_with_yasa(self) -> SleepStager:
        """A model that averages this one's log-probabilities with YASA's."""
        task = self.sleep_task
        if fault := scoring_fault(task.stages, task.settings.epoch, "YASA"):
            raise InputError(fault)
        yasa = training.trained_model(task, task.assemble(Yasa(), {}, []), [])
        parts = {"model": self.trained, "yasa": yasa}
        fused = task.assemble(
            Fused(of=list(parts), decoder=self.trained.settings.decoder), parts, []
        )
        model = training.trained_model(task, fused, [])
        return SleepStager.of(replace(model, feature_versions=self.trained.feature_versions))

    def _examples(
        self, features: Any, labels: Any, groups: Sequence[object] | None
    ) -> list[Example[FeatureTable]]:
        if is_frame(features) or isinstance(features, str | PathLike):
            features, labels = [features], [labels]
        features = list(features)
        if is_frame(labels) or isinstance(labels, str | PathLike):
            raise InputError("`labels` must be a list, with an entry for each night in `features`")
        labels = [None] * len(features) if labels is None else list(labels)
        subjects = (
            [f"night {n + 1}" for n in range(len(features))]
            if groups is None
            else list(map(str, groups))
        )
        if not features or not len(features) == len(labels) == len(subjects):
            raise InputError(
                f"give labels and a group for each night: there are {len(features)} nights of "
                f"features, {len(labels)} of labels and {len(subjects)} groups"
            )
        examples: list[Example[FeatureTable]] = []
        for number, (frame, scored, subject) in enumerate(
            zip(features, labels, subjects, strict=True)
        ):
            name, reference = f"features[{number}]", None
            table = as_feature_table(frame, self.sleep_task.settings.epoch, name)
            if scored is not None:
                rows = int((~table.missing).sum())
                reference = as_hypnogram(
                    scored,
                    self.sleep_task,
                    f"labels[{number}]",
                    onsets=table.onsets,
                    table_rows=rows,
                    **clock_of(frame),
                )
                check_no_label_leak(name, table, reference.labels)
            if examples and (odd := sorted(set(table.names) ^ set(examples[0].features.names))):
                raise InputError(f"{name} and features[0] differ in {', '.join(odd[:3])}")
            examples.append(Example(name, subject, table, reference))
        return examples
