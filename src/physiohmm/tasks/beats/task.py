"""The task `beats`: give each heartbeat its AAMI class."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.bank import BankEstimator
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.hybrid import (
    HybridEstimator,
)
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Generative, Hybrid, Pretrained
from physiohmm.models.training_set import TrainingSet, count_labelled
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import ecg_quality, standard_ecg
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Task, Untrained, register_task
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats, extract_beats
from physiohmm.tasks.beats.models.bank import DEFAULTS, BeatBankPredictor, shape_sample
from physiohmm.tasks.beats.models.hybrid import AffinityChain, BeatHybridPredictor, BeatTrees
from physiohmm.tasks.beats.models.scikit_learn import BeatContextPredictor
from physiohmm.tasks.beats.scoring import beat_metrics, reference_labels
from physiohmm.tasks.unusable import unusable_table

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.reporting.page import Report


@register_task
class BeatsTask(Task[Beats]):
    name = "beats"
    sources = ("signal", "beats")
    options = frozenset({"compare"})
    has_measures = True
    kinds = (Generative, Hybrid, ScikitLearn, Pretrained)
    recommended = Hybrid()
    unused = frozenset(
        {"amplitude", "features", "context", "supervised", "selection", "hidden", "pretrained"}
    )

    @property
    def labels(self) -> tuple[str, ...]:
        return LABELS

    def extract_features(self, recording: Recording) -> tuple[Beats, list[ChannelQuality]]:
        if not recording.ecg:
            raise InputError("classifying beats needs a channel named under `ecg`")
        ecg = standard_ecg(lead := recording.ecg[0])
        quality = ecg_quality(lead, ecg)
        return extract_beats(ecg, recording.beats), [quality]

    def annotate(
        self, sample: Sample, annotation: Path, features: Beats
    ) -> tuple[Beats, Annotations]:
        from physiohmm.tasks.beats.annotations import read_beat_classes

        return features, read_beat_classes(annotation)

    def new_predictor(
        self,
        settings: Generative | Hybrid | ScikitLearn,
        examples: Sequence[Example[Beats]],
        rng: np.random.Generator,
    ) -> Untrained[Beats]:
        recorded = [example.features for example in examples]
        labels = [
            np.where(beats.missing, -1, reference_labels(beats.times, example.reference))
            for beats, example in zip(recorded, examples, strict=True)
        ]
        if not count_labelled(labels):
            raise InputError("no label of the training recordings lies on usable signal")
        data = TrainingSet(recorded, labels, LABELS)
        if isinstance(settings, Hybrid):
            chain = AffinityChain(np.ones((len(LABELS), len(LABELS))))
            return BeatHybridPredictor(HybridEstimator(settings, BeatTrees(), chain)), data
        if isinstance(settings, ScikitLearn):
            return BeatContextPredictor.untrained(settings, data)
        return BeatBankPredictor(BankEstimator(settings.filled(DEFAULTS))), shape_sample(data, rng)

    def references(self, outcome: Outcome) -> Integers:
        return reference_labels(outcome.prediction.annotations.onsets, outcome.reference)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        return beat_metrics(outcomes, rng)

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        return {"unusable": unusable_table(outcomes)}

    def summary(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        """Both sources rest on the usable signal, so that they can be set side by side."""
        from physiohmm.measures.heart import heart_summary
        from physiohmm.measures.heartbeats import Heartbeats
        from physiohmm.measures.night import by_source

        unusable = outcome.prediction.details["unusable"]
        return {
            source: heart_summary(Heartbeats.of(marks, unusable))
            for source, marks in by_source(outcome).items()
        }

    def export(self, stem: Path, outcome: Outcome) -> None:
        from physiohmm.tasks.beats.annotations import write_beat_classes

        write_beat_classes(f"{stem}.beats", outcome.prediction.annotations)

    def report(self) -> Report:
        from physiohmm.tasks.beats.report import BeatsReport

        return BeatsReport("heartbeat classes", "beat")
