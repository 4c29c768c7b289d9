"""Make one fold's model from its parts: the best start, or the networks with their chain."""

import logging
from collections.abc import Sequence

from physiohmm.io import archive
from physiohmm.io.records import Prepared, StudyModel, training_digests
from physiohmm.pipeline.cohort import entries, training_fold
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.tasks import binding

log = logging.getLogger(__name__)


def select(
    job: Job, examples: Sequence[str], audit: str, prepared: str, parts: Sequence[str], output: str
) -> None:
    task, training, _ = training_fold(job, examples, audit)
    fold: Prepared = archive.load(prepared)
    trained = {number: part for path in parts for number, part in archive.load(path).items()}
    trainer = task.trainer(type(job.design)(**fold.design))
    predictor = trainer.assemble(fold.shared, [trained[n] for n in sorted(trained)], training)
    for curve in predictor.curves:
        log.info(
            "%s after %d iterations: %s", curve.stop_reason, len(curve.history), curve.history[-1]
        )
    study, names = job.study, [example.recording for example in training]
    digests = (training_digests(entry, study.dataset_name) for entry in entries(examples, names))
    seen = sorted(set().union(*digests))
    design = trainer.resolved_design(fold.shared, training)
    settings = design.model_dump(mode="json", exclude={"decoder"})
    covers = [sorted(own) for own in binding(study).stages.covers] * (study.task == "sleep")
    model = StudyModel(
        study.task, study.epoch, task.labels, settings, fold.trials, seen, predictor, covers
    )
    store(output, model)
