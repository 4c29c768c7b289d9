"""Joins each task to the files that it reads and writes. A new task is added here."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.records import Entry, StudyModel
from physiohmm.io.samples import Sample
from physiohmm.pipeline.settings import Study
from physiohmm.signals.marks import Marks
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Prediction, Task, recording_rng
from physiohmm.tasks.sleep.stages import StageSet, merge_map, stage_set
from physiohmm.tasks.sleep.staging import Stager

# Planning builds these too, so each imports its readers only when it reads.


class Binding(ABC):
    roles: tuple[str, ...] = ("ecg",)
    """The kinds of channel that are read."""
    sources: tuple[str, ...] = ("signal", "beats")
    """The sheet's columns that features are made from."""
    default_stages: str | None = None
    """The stages of a study that sets none, if the task has stages."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def stages(self) -> StageSet:
        return stage_set(self.study.stages or "aasm")

    @abstractmethod
    def task(self, labels: tuple[str, ...] = ()) -> Task[Any]:
        """`labels` are those found in the annotations, for a task that has none of its own."""

    def content(self, sample: Sample, notes: list[str]) -> Any:
        """What features are made from, without the channels; or the features themselves.

        What was left out in reading is added to `notes`.
        """
        from physiohmm.io.beats import read_beats
        from physiohmm.io.recordings import read_recording

        beats = read_beats(sample.beats) if sample.beats and "beats" in self.sources else None
        if sample.signal:
            return replace(read_recording(sample.signal), beats=beats)
        if beats is None:
            raise InputError(f"a row of this study needs a `{'` or `'.join(self.sources[:2])}`")
        # Without a signal, the last epoch is the one in which the last beat falls.
        return Recording(
            float(np.ceil(beats[-1] / self.study.epoch)) * self.study.epoch, beats=beats
        )

    @abstractmethod
    def annotated(self, sample: Sample, annotation: Path, features: Any) -> tuple[Any, Marks]:
        """The features that are kept, and the reference."""

    def predict(self, model: StudyModel, entry: Entry, decoder: str) -> Prediction:
        prediction: Prediction = model.predictor.predict(entry.features, decoder)
        return prediction

    def export(self, folder: Path, sample: Sample, marks: Marks) -> None:
        """Write predictions in the field's own format, beside the table."""
        from physiohmm.io.marks import write_wfdb_annotations

        write_wfdb_annotations(folder / f"{sample.recording}.{self.study.task}", marks)

    def _start(self, sample: Sample) -> Any:
        from physiohmm.io.recordings import recording_start

        return recording_start(sample.signal) if sample.signal else None

    def _hypnogram(self, sample: Sample, path: Path, features: FeatureTable | None) -> Marks:
        from physiohmm.io.hypnograms import read_hypnogram

        study, onsets = self.study, features.onsets if features else None
        found = read_hypnogram(
            path,
            self.stages,
            epoch=study.epoch,
            onsets=onsets,
            start=None if onsets is None else self._start(sample),
            coding=study.coding,
            column=study.label_column,
            line_duration=study.label_duration,
            table_rows=int((~features.missing).sum()) if features and sample.features else None,
        )
        durations = np.full(len(found.onsets), study.epoch)
        return Marks(found.onsets, durations, found.labels, self.stages.names, found.notes)


class Sleep(Binding):
    roles: tuple[str, ...] = ("eeg", "eog", "emg", "ecg")
    sources: tuple[str, ...] = ("signal", "features", "beats")
    default_stages = "aasm"

    def task(self, labels: tuple[str, ...] = ()) -> Task[FeatureTable]:
        from physiohmm.tasks.sleep.task import SleepTask

        return SleepTask(self.stages, self.study.epoch)

    def content(self, sample: Sample, notes: list[str]) -> Recording | FeatureTable:
        from physiohmm.io.features import read_features

        if sample.features and sample.beats:
            raise InputError("a row takes either `features` or `beats`, not both")
        if sample.features:
            table, left_out = read_features(sample.features, self.study.epoch)
            notes += left_out
            return table
        recording: Recording = super().content(sample, notes)
        return recording

    def annotated(
        self, sample: Sample, annotation: Path, features: FeatureTable
    ) -> tuple[FeatureTable, Marks]:
        from physiohmm.io.features import check_no_label_leak

        marks = self._hypnogram(sample, annotation, features)
        if sample.features:
            check_no_label_leak(sample.features, features, marks.labels)
        asleep = np.flatnonzero((marks.labels >= 0) & (marks.labels != self.stages.wake))
        if self.study.trim_wake is None or not asleep.size:
            return features, marks
        margin = round(self.study.trim_wake * 60 / self.study.epoch)
        kept = slice(max(asleep[0] - margin, 0), asleep[-1] + margin + 1)
        trimmed = replace(features, onsets=features.onsets[kept], values=features.values[kept])
        return trimmed, marks.cut(kept)

    def predict(self, model: StudyModel, entry: Entry, decoder: str) -> Prediction:
        """A model of finer stages serves a study of coarser ones."""
        stager: Stager = model.predictor
        own, merged = StageSet(model.labels, tuple(map(frozenset, model.covers))), None
        if own != self.stages and stager.labels == model.labels:
            merged = merge_map(own, self.stages), self.stages.names
        # Labels reach the model only when a partly scored night is to be finished.
        known = entry.reference.labels if self.study.complete and entry.reference else None
        return stager.predict(entry.features, decoder, known, merged, self._rng(entry))

    def _rng(self, entry: Entry) -> np.random.Generator:
        return recording_rng(self.study.seed, entry.recording, len(entry.features.onsets))

    def export(self, folder: Path, sample: Sample, marks: Marks) -> None:
        """The table is the hypnogram."""


class Hypnograms(Sleep):
    roles = ()
    sources = ("annotation",)

    def task(self, labels: tuple[str, ...] = ()) -> Any:
        from physiohmm.tasks.hypnograms.task import HypnogramsTask

        return HypnogramsTask(self.stages.names, self.stages.wake, self.stages.rem)

    def content(self, sample: Sample, notes: list[str]) -> Any:
        if sample.annotation is None:
            raise InputError("a row of this study needs an `annotation`")
        return self.task().sleep_period(self._hypnogram(sample, sample.annotation, None))

    def annotated(self, sample: Sample, annotation: Path, features: Any) -> tuple[Any, Marks]:
        return features, features

    def predict(self, model: StudyModel, entry: Entry, decoder: str) -> Prediction:
        if model.labels != self.stages.names:
            raise InputError(f"it was fitted to the stages {' '.join(model.labels)}")
        prediction: Prediction = model.predictor.predict(entry.features, decoder, self._rng(entry))
        return prediction


class Beats(Binding):
    def task(self, labels: tuple[str, ...] = ()) -> Task[Any]:
        from physiohmm.tasks.beats.task import BeatsTask

        return BeatsTask()

    def annotated(self, sample: Sample, annotation: Path, features: Any) -> tuple[Any, Marks]:
        from physiohmm.io.marks import read_beat_marks

        return features, read_beat_marks(annotation)


class Waves(Binding):
    sources = ("signal",)

    def task(self, labels: tuple[str, ...] = ()) -> Task[Any]:
        from physiohmm.tasks.waves.task import WavesTask

        return WavesTask()

    def annotated(self, sample: Sample, annotation: Path, features: Any) -> tuple[Any, Marks]:
        from physiohmm.io.marks import read_wave_marks

        return features, read_wave_marks(annotation)


class Segments(Binding):
    roles = ("eeg", "eog", "emg", "ecg")
    sources = ("signal", "segments", "annotation")

    def task(self, labels: tuple[str, ...] = ()) -> Task[Any]:
        from physiohmm.tasks.segments.task import SegmentsTask

        return SegmentsTask(labels)

    def content(self, sample: Sample, notes: list[str]) -> Recording:
        recording: Recording = super().content(sample, notes)
        if (path := sample.annotation or sample.segments) is None:
            return recording
        marks = self._stretches(sample, path, recording.duration)
        return replace(recording, stretches=np.column_stack([marks.onsets, marks.durations]))

    def annotated(self, sample: Sample, annotation: Path, features: Any) -> tuple[Any, Marks]:
        return features, self._stretches(sample, annotation, super().content(sample, []).duration)

    def _stretches(self, sample: Sample, path: Path, duration: float) -> Marks:
        from physiohmm.io.marks import read_stretches

        study = self.study
        return read_stretches(
            path,
            stages=self.stages if study.stages and sample.annotation else None,
            epoch=study.epoch,
            duration=duration,
            start=self._start(sample),
            coding=study.coding,
            column=study.label_column if sample.annotation else None,
        )


def binding(study: Study) -> Binding:
    kinds = {kind.__name__.lower(): kind for kind in (Sleep, Hypnograms, Beats, Waves, Segments)}
    return kinds[study.task](study)
