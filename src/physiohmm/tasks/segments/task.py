"""The task `segments`: classify labelled stretches of any one channel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.agreement import confusion
from physiohmm.evaluation.summary import study_scores
from physiohmm.models.designs import Autoregression, Generative, Trained
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Outcome, Task, Trainer
from physiohmm.tasks.segments.features import Trace, measure_trace
from physiohmm.tasks.segments.model import SegmentTrainer, labels_among


class SegmentsTask(Task[Trace]):
    recommended: Trained = Autoregression()
    kinds = frozenset({"discrete", "mixture", "autoregressive", "mealy", "duration"})
    unused = frozenset({"context", "supervised", "selection", "decoder"})

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)

    def measure_with_quality(self, recording: Recording) -> tuple[Trace, list[ChannelQuality]]:
        trace, quality = measure_trace(recording)
        return trace, [quality]

    def trainer(self, design: Trained) -> Trainer[Trace]:
        assert isinstance(design, Generative)
        return SegmentTrainer(design, self.labels)

    def references(self, outcome: Outcome) -> Integers:
        """A stretch that the reference lacks takes the label that covers over half of it."""
        marks, reference = outcome.prediction.marks, outcome.reference
        if reference is None:
            return np.full(len(marks.labels), -1)
        labels = labels_among(reference, self.labels)
        same = np.array_equal(marks.onsets, reference.onsets)
        if same and np.array_equal(marks.durations, reference.durations):
            return labels
        shares = np.zeros((len(marks.labels), len(self.labels)))
        for label in np.unique(labels[labels >= 0]):
            onsets = reference.onsets[labels == label]
            ends = onsets + reference.durations[labels == label]
            for sign, times in ((1, marks.onsets + marks.durations), (-1, marks.onsets)):
                shares[:, label] += sign * (_elapsed(onsets, times) - _elapsed(ends, times))
        return np.where(2 * shares.max(axis=1) > marks.durations, shares.argmax(axis=1), -1)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        scored = [outcome for outcome in outcomes if outcome.reference]
        counts = [
            confusion(
                self.references(own),
                labels_among(own.prediction.marks, self.labels),
                len(self.labels),
            )
            for own in scored
        ]
        names, subjects = [own.recording for own in scored], [own.subject for own in scored]
        return study_scores(np.array(counts), names, subjects, self.labels, rng)


def _elapsed(events: Floats, times: Floats) -> Floats:
    """(times,) the summed time since each earlier event."""
    events = np.sort(events)
    count = np.searchsorted(events, times)
    return np.asarray(count * times - np.append(0, np.cumsum(events))[count])
