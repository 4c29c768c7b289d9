"""The task `segments`: classify labelled stretches of any one channel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.recordings import read_recording
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.kinds import Autoregression
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Generative
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import ROLES, Recording
from physiohmm.tasks.base import Task, Untrained, register_task
from physiohmm.tasks.segments.features import Trace, extract_trace
from physiohmm.tasks.segments.model import new_segment_predictor
from physiohmm.tasks.settings import HYPNOGRAM_OPTIONS

if TYPE_CHECKING:
    from physiohmm.reporting.page import Report


@register_task
class SegmentsTask(Task[Trace]):
    name = "segments"
    roles = ROLES
    sources = ("signal", "segments", "annotation")
    options = HYPNOGRAM_OPTIONS - {"label_duration"}
    kinds = (Generative,)
    recommended = Autoregression()
    unused = frozenset({"features", "context", "supervised", "selection", "decoder"})

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        recording = super().read(sample, notes)
        if (path := sample.annotation or sample.segments) is None:
            return recording
        given = self._stretches(sample, path)
        return replace(recording, stretches=np.column_stack([given.onsets, given.durations]))

    def extract_features(self, recording: Recording) -> tuple[Trace, list[ChannelQuality]]:
        trace, quality = extract_trace(recording)
        return trace, [quality]

    def annotate(
        self, sample: Sample, annotation: Path, features: Trace
    ) -> tuple[Trace, Annotations]:
        return features, self._stretches(sample, annotation)

    def _stretches(self, sample: Sample, path: Path) -> Annotations:
        from physiohmm.tasks.segments.annotations import read_stretches

        assert sample.signal is not None
        header, settings = read_recording(sample.signal), self.settings
        return read_stretches(
            path,
            stages=self.stages if settings.stages and sample.annotation else None,
            epoch=settings.epoch,
            duration=header.duration,
            start=header.start,
            coding=settings.coding,
            column=settings.label_column if sample.annotation else None,
        )

    def new_predictor(
        self, settings: Generative, examples: Sequence[Example[Trace]], rng: np.random.Generator
    ) -> Untrained[Trace]:
        return new_segment_predictor(settings, examples, self.labels, rng)

    def references(self, outcome: Outcome) -> Integers:
        """A stretch that the reference lacks takes the label that covers over half of it."""
        predicted, reference = outcome.prediction.annotations, outcome.reference
        if reference is None:
            return np.full(len(predicted.labels), -1)
        labels = reference.relabelled(self.labels).labels
        same = np.array_equal(predicted.onsets, reference.onsets)
        if same and np.array_equal(predicted.durations, reference.durations):
            return labels
        shares = np.zeros((len(predicted.labels), len(self.labels)))
        for label in np.unique(labels[labels >= 0]):
            onsets = reference.onsets[labels == label]
            ends = onsets + reference.durations[labels == label]
            for sign, times in (
                (1, predicted.onsets + predicted.durations),
                (-1, predicted.onsets),
            ):
                shares[:, label] += sign * (_elapsed(onsets, times) - _elapsed(ends, times))
        return np.where(2 * shares.max(axis=1) > predicted.durations, shares.argmax(axis=1), -1)

    def export(self, stem: Path, outcome: Outcome) -> None:
        from physiohmm.tasks.segments.annotations import write_stretches

        write_stretches(f"{stem}.segments", outcome.prediction.annotations)

    def report(self) -> Report:
        from physiohmm.tasks.segments.report import SegmentsReport

        return SegmentsReport("classes of segments", "segment")


def _elapsed(events: Floats, times: Floats) -> Floats:
    """(times,) the summed time since each earlier event."""
    events = np.sort(events)
    count = np.searchsorted(events, times)
    return np.asarray(count * times - np.append(0, np.cumsum(events))[count])
