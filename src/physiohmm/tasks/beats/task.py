"""The task `beats`: give each heartbeat its AAMI class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.models.designs import Generative, Hybrid, Trained
from physiohmm.signals.ecg import ecg_quality, standard_ecg
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Outcome, Task, Trainer
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats, measure_beats
from physiohmm.tasks.beats.hybrid import HybridTrainer
from physiohmm.tasks.beats.scoring import beat_metrics, reference_labels
from physiohmm.tasks.beats.textbook import BankTrainer
from physiohmm.tasks.unusable import unusable_table


class BeatsTask(Task[Beats]):
    labels = LABELS
    recommended: Trained = Hybrid()
    kinds = frozenset({"discrete", "mixture", "autoregressive", "mealy", "duration", "hybrid"})
    unused = frozenset({"amplitude", "context", "supervised", "selection", "hidden"})

    def measure_with_quality(self, recording: Recording) -> tuple[Beats, list[ChannelQuality]]:
        if not recording.ecg:
            raise InputError("classifying beats needs a channel named under `ecg`")
        ecg = standard_ecg(lead := recording.ecg[0])
        quality = ecg_quality(lead, ecg)
        return measure_beats(ecg, recording.beats), [quality]

    def trainer(self, design: Trained) -> Trainer[Beats]:
        if isinstance(design, Hybrid):
            return HybridTrainer(design)
        assert isinstance(design, Generative)
        return BankTrainer(design)

    def references(self, outcome: Outcome) -> Integers:
        return reference_labels(outcome.prediction.marks.onsets, outcome.reference)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        return beat_metrics(outcomes, rng)

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        return {"unusable": unusable_table(outcomes)}
