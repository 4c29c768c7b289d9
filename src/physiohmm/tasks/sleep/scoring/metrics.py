"""Agreement of decoded hypnograms with the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.evaluation import agreement, summary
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
        for way in ("viterbi", "posterior", "no_chain")
    }
    probabilities = [prediction.probabilities for prediction in predictions]
    bins = np.sum(list(map(agreement.calibration, references, probabilities)), axis=0)
    return {
        "labels": list(labels),
        **summary.pooled_scores(counts, subjects, labels, rng),
        **{way: summary.pooled_scores(ways[way], subjects, labels, rng) for way in ways},
        "chain_gain": summary.paired_difference(counts, ways["no_chain"], subjects, rng),
        "calibration_error": summary.number(agreement.calibration_error(bins)),
        "calibration": bins.tolist(),
        "unscored": sum(int((reference < 0).sum()) for reference in references),
        "sleep_statistics": statistics_agreement(statistics_table(outcomes, stages)),
        "recordings": {
            outcome.recording: {"subject": outcome.subject, **summary.scores(night, labels)}
            for outcome, night in zip(outcomes, counts, strict=True)
        },
    }
