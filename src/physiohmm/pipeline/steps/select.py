"""Make one fold's model from its parts: the best start, or the networks with their chain."""

import logging
from collections.abc import Sequence

from physiohmm.io import archive
from physiohmm.io.records import Prepared, StudyModel, identities
from physiohmm.pipeline.cohort import training_fold
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.tasks import binding

log = logging.getLogger(__name__)


def select(
    job: Job, examples: Sequence[str], audit: str, prepared: str, parts: Sequence[str], output: str
) -> None:
    task, training, found = training_fold(job, examples, audit)
    fold: Prepared = archive.load(prepared)
    trained = {number: part for path in parts for number, part in archive.load(path).items()}
    trainer = task.trainer(type(job.design)(**fold.design))
    predictor = trainer.assemble(fold.shared, [trained[n] for n in sorted(trained)], training)
    for curve in predictor.curves:
        log.info(
            "%s after %d iterations: %s", curve.stop_reason, len(curve.history), curve.history[-1]
        )
    names = {example.recording for example in training}
    rows = [row for row in found.rows if row["recording"] in names]
    seen = sorted(set().union(*map(identities, rows)))
    study = job.study
    covers = [sorted(own) for own in binding(study).stages.covers] * (study.task == "sleep")
    model = StudyModel(
        study.task, study.epoch, task.labels, fold.design, fold.trials, seen, predictor, covers
    )
    store(output, model)
