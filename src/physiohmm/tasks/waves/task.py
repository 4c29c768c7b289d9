"""The task `waves`: ECG delineation, the onset and end of each P wave, QRS complex and T wave."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Generative, Hybrid, Pretrained, Trained
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import ecg_quality, standard_ecg
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Task, Untrained, register_task
from physiohmm.tasks.unusable import unusable_table
from physiohmm.tasks.waves.cycle import LABELS, PARTS
from physiohmm.tasks.waves.features import Leads
from physiohmm.tasks.waves.models.predictor import new_hmm, new_hybrid
from physiohmm.tasks.waves.scoring.boundaries import reference_labels, wave_metrics

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.reporting.page import Report


@register_task
class WavesTask(Task[Leads]):
    name = "waves"
    options = frozenset({"compare"})
    has_measures = True
    kinds = (Generative, Hybrid, Pretrained)
    recommended = Hybrid(members=2, hidden=48)
    unused = frozenset(
        {"amplitude", "features", "context", "supervised", "selection", "topology", "pretrained"}
    )
    most_values_per_step = 4_000  # A window of decoding has 41,000 steps.

    @property
    def labels(self) -> tuple[str, ...]:
        return LABELS

    def n_state_groups(self, model: Trained) -> int:
        return len(PARTS)

    def extract_features(self, recording: Recording) -> tuple[Leads, list[ChannelQuality]]:
        if not recording.ecg:
            raise InputError("marking waves needs a channel named under `ecg`")
        signals, qualities = [], []
        for lead in recording.ecg:
            signals.append(standard_ecg(lead))
            qualities.append(ecg_quality(lead, signals[-1]))
        return Leads(tuple(signals), beats_in(signals[0])), qualities

    def annotate(
        self, sample: Sample, annotation: Path, features: Leads
    ) -> tuple[Leads, Annotations]:
        from physiohmm.tasks.waves.annotations import read_wave_boundaries

        return features, read_wave_boundaries(annotation)

    def new_predictor(
        self,
        settings: Generative | Hybrid,
        examples: Sequence[Example[Leads]],
        rng: np.random.Generator,
    ) -> Untrained[Leads]:
        if isinstance(settings, Hybrid):
            return new_hybrid(settings, examples, rng)
        return new_hmm(settings, examples, rng)

    def references(self, outcome: Outcome) -> Integers:
        return reference_labels(outcome.prediction.annotations, outcome.reference)

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        return wave_metrics(outcomes, rng)

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        from physiohmm.tasks.waves.scoring.intervals import interval_tables

        return interval_tables(outcomes) | {"unusable": unusable_table(outcomes)}

    def summary(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        from physiohmm.tasks.waves.scoring.intervals import interval_summaries

        return interval_summaries(outcome)

    def export(self, stem: Path, outcome: Outcome) -> None:
        from physiohmm.tasks.waves.annotations import write_wave_boundaries

        write_wave_boundaries(f"{stem}.waves", outcome.prediction.annotations)

    def report(self) -> Report:
        from physiohmm.tasks.waves.report import WavesReport

        return WavesReport("ECG wave boundaries", "tick")
