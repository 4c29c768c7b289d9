"""Make one fold's model from its parts, which are starts or networks, and calibrate it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from physiohmm.io import archive
from physiohmm.io.records import Audit
from physiohmm.pipeline.cohort import entries, training_examples
from physiohmm.pipeline.familiarity import training_digests
from physiohmm.pipeline.folds import ALL, Fold
from physiohmm.pipeline.jobs import reused
from physiohmm.pipeline.settings import StudySettings
from physiohmm.tasks import training
from physiohmm.tasks.trained import TrainedModel

log = logging.getLogger(__name__)


def select(
    settings: StudySettings,
    fold: Fold,
    prepared: str,
    parts: Sequence[str],
    examples: Sequence[str],
    audit: str,
    stamp: str,
    output: str,
) -> None:
    def combined() -> TrainedModel:
        findings: Audit = archive.load(audit)
        read = list(entries(examples, set(fold.train) - findings.skipped.keys()))
        recordings = training_examples(read, fold, findings)
        by_number = {number: part for path in parts for number, part in archive.load(path).items()}
        task = settings.new_task(findings.labels)
        seeds, is_kept = training.Seeds(settings.seed, fold.name), fold.name == ALL
        model = training.combine(
            task, archive.load(prepared), by_number, recordings, seeds, is_kept=is_kept
        )
        if not is_kept:
            return model
        digests = (training_digests(facts, settings.dataset_name) for facts, _ in read)
        return replace(model, trained_on=sorted(set().union(*digests)))

    model = reused(output, stamp, [prepared, *parts, *examples, audit], combined)
    for curve in model.predictor.estimator.curves:
        log.info(
            "%s after %d iterations: %s", curve.stop_reason, len(curve.history), curve.history[-1]
        )
    model.save(output)
