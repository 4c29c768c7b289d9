"""Train some of one fold's starts or networks."""

import logging
from collections.abc import Sequence

from physiohmm.io import archive
from physiohmm.io.records import Prepared
from physiohmm.pipeline.cohort import training_fold
from physiohmm.pipeline.jobs import Job, store

log = logging.getLogger(__name__)


def train(job: Job, examples: Sequence[str], audit: str, prepared: str, output: str) -> None:
    task, training, _ = training_fold(job, examples, audit)
    fold: Prepared = archive.load(prepared)
    trainer, parts = task.trainer(type(job.design)(**fold.design)), {}
    for part in job.parts:
        parts[part] = trainer.train(fold.shared, training, part, job.rng("train", part))
        log.info("trained part %d of %d", part + 1, job.design.n_parts)
    store(output, parts)
