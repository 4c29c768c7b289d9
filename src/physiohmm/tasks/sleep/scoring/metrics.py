"""Agreement of decoded hypnograms with the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.evaluation import agreement, summary
from physiohmm.evaluation.scorers import against_scorers
from physiohmm.io.consensus import Consensus
from physiohmm.io.stages import StageSet
from physiohmm.models.prediction import Outcome
from physiohmm.tasks.sleep.scoring.tables import statistics_agreement, statistics_table


def sleep_metrics(
    outcomes: Sequence[Outcome],
    references: Sequence[Integers],
    stages: StageSet,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """What metrics.json holds, given each night's reference labels (epochs,)."""
    subjects, labels = [outcome.subject for outcome in outcomes], stages.names
    predictions = [outcome.prediction for outcome in outcomes]

    def confusions(decoded: Sequence[Integers]) -> Integers:
        pairs = zip(references, decoded, strict=True)
        return np.array([agreement.confusion(*pair, len(labels)) for pair in pairs])

    counts = confusions([prediction.annotations.labels for prediction in predictions])
    ways = {
        way: confusions([prediction.alternatives[way] for prediction in predictions])
        for way in predictions[0].alternatives
    }
    probabilities = [prediction.probabilities for prediction in predictions]
    bins = np.sum(list(map(agreement.calibration, references, probabilities, strict=True)), axis=0)
    has_probabilities = any(((night > 0) & (night < 1)).any() for night in probabilities)
    scored_by_several = [
        (outcome.subject, outcome.reference.scorings, outcome.prediction.annotations.labels)
        for outcome in outcomes
        if isinstance(outcome.reference, Consensus)
    ]
    return {
        "labels": list(labels),
        **summary.pooled_scores(counts, subjects, labels, rng),
        **{way: summary.pooled_scores(ways[way], subjects, labels, rng) for way in ways},
        "chain_gain": summary.paired_difference(counts, ways["no_chain"], subjects, rng)
        if ways
        else None,
        "calibration_error": summary.number(agreement.calibration_error(bins))
        if has_probabilities
        else None,
        "calibration": bins.tolist(),
        "unscored": sum(int((reference < 0).sum()) for reference in references),
        "sleep_statistics": statistics_agreement(statistics_table(outcomes, stages)),
        "scorers": against_scorers(scored_by_several, len(labels), rng),
        "recordings": {
            outcome.recording: {"subject": outcome.subject, **summary.scores(night, labels)}
            for outcome, night in zip(outcomes, counts, strict=True)
        },
    }
