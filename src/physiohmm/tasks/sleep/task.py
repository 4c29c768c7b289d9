"""The sleep task: a stage for every epoch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.evaluation import agreement, summary
from physiohmm.models import designs
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Outcome, Task, Trainer
from physiohmm.tasks.sleep import summaries
from physiohmm.tasks.sleep.generative import GenerativeTrainer
from physiohmm.tasks.sleep.hybrid import HybridTrainer
from physiohmm.tasks.sleep.stages import StageSet


class SleepTask(Task[FeatureTable]):
    recommended = designs.Hybrid()
    kinds = frozenset(
        {"discrete", "mixture", "autoregressive", "mealy", "duration", "hybrid", "pretrained"}
    )
    unused: frozenset[str] = frozenset()

    def __init__(self, stages: StageSet, epoch: float) -> None:
        self.stages, self.labels, self.epoch = stages, stages.names, epoch

    def measure_with_quality(
        self, recording: Recording
    ) -> tuple[FeatureTable, list[ChannelQuality]]:
        from physiohmm.tasks.sleep.features.extract import features_and_quality

        return features_and_quality(recording, self.epoch)

    def n_state_groups(self, design: designs.Trained) -> int:
        is_free = isinstance(design, designs.Generative) and not design.supervised
        return 1 if is_free else len(self.labels)

    def trainer(self, design: designs.Trained) -> Trainer[FeatureTable]:
        if isinstance(design, designs.Hybrid):
            return HybridTrainer(design, self.labels, self.epoch)
        assert isinstance(design, designs.Generative)
        return GenerativeTrainer(design, self.labels, self.epoch)

    def references(self, outcome: Outcome) -> Integers:
        if outcome.reference is None:
            return np.full(len(outcome.prediction.marks.labels), -1)
        return outcome.reference.labels

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        subjects, references = [o.subject for o in outcomes], list(map(self.references, outcomes))
        pairs = list(zip(references, (outcome.prediction for outcome in outcomes), strict=True))

        def confusions(way: str | None) -> Integers:
            decoded = [p.alternatives[way] if way else p.marks.labels for _, p in pairs]
            both = zip(references, decoded, strict=True)
            return np.array([agreement.confusion(*own, len(self.labels)) for own in both])

        counts = confusions(None)
        ways = {way: confusions(way) for way in ("viterbi", "posterior", "no_chain")}
        bins = np.sum([agreement.calibration(own, p.probabilities) for own, p in pairs], axis=0)
        rows = [row for o in outcomes for row in summaries.statistics_rows(o, self.stages)]
        return {
            "labels": list(self.labels),
            **summary.pooled_scores(counts, subjects, self.labels, rng),
            **{
                way: summary.pooled_scores(c, subjects, self.labels, rng) for way, c in ways.items()
            },
            "chain_gain": summary.paired_difference(counts, ways["no_chain"], subjects, rng),
            "calibration_error": summary.number(agreement.calibration_error(bins)),
            "calibration": bins.tolist(),
            "unscored": sum(int((own < 0).sum()) for own in references),
            "sleep_statistics": summaries.statistics_agreement(rows),
            "recordings": {
                outcome.recording: {"subject": outcome.subject, **summary.scores(own, self.labels)}
                for outcome, own in zip(outcomes, counts, strict=True)
            },
        }

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        statistics, review = [], []
        for outcome in outcomes:
            names = outcome.prediction.marks.names
            free = StageSet(names, tuple(frozenset([name]) for name in names))
            stages = self.stages if names == self.labels else free
            statistics += summaries.statistics_rows(outcome, stages)
            review += summaries.review_rows(outcome)
        return {
            "sleep_statistics": summaries.as_columns(statistics),
            "review": summaries.as_columns(review),
            "nights": summaries.as_columns([summaries.night_row(o) for o in outcomes]),
        }
