"""The task `waves`: mark the onset and the end of each P wave, QRS complex and T wave."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.models.designs import Generative, Hybrid, Trained
from physiohmm.signals.ecg import ecg_quality, standard_ecg
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Outcome, Task, Trainer
from physiohmm.tasks.unusable import unusable_table
from physiohmm.tasks.waves.cycle import LABELS, PARTS
from physiohmm.tasks.waves.features import Leads
from physiohmm.tasks.waves.generative import CycleTrainer
from physiohmm.tasks.waves.hybrid import HybridTrainer
from physiohmm.tasks.waves.intervals import interval_tables
from physiohmm.tasks.waves.scoring import reference_labels, wave_metrics


class WavesTask(Task[Leads]):
    labels = LABELS
    recommended: Trained = Hybrid(members=2)  # The networks take most of the marking time.
    kinds = frozenset({"discrete", "mixture", "autoregressive", "mealy", "duration", "hybrid"})
    unused = frozenset({"amplitude", "context", "supervised", "selection", "topology"})
    most_values_per_step = 4_000  # A window of decoding has 41,000 steps.

    def measure_with_quality(self, recording: Recording) -> tuple[Leads, list[ChannelQuality]]:
        if not recording.ecg:
            raise InputError("marking waves needs a channel named under `ecg`")
        signals, qualities = [], []
        for lead in recording.ecg:
            signals.append(standard_ecg(lead))
            qualities.append(ecg_quality(lead, signals[-1]))
        return Leads(tuple(signals), beats_in(signals[0])), qualities

    def n_state_groups(self, design: Trained) -> int:
        return len(PARTS)

    def trainer(self, design: Trained) -> Trainer[Leads]:
        if isinstance(design, Hybrid):
            return HybridTrainer(design)
        assert isinstance(design, Generative)
        return CycleTrainer(design)

    def references(self, outcome: Outcome) -> Integers:
        return reference_labels(outcome.prediction.marks, outcome.reference)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        return wave_metrics(outcomes, rng)

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        return interval_tables(outcomes) | {"unusable": unusable_table(outcomes)}
