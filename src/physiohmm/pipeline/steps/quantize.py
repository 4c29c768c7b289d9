"""Fit one fold's scalers, projection and codebook, after choosing among any listed settings."""

import logging
from collections.abc import Sequence

from physiohmm.io.records import Prepared
from physiohmm.pipeline.cohort import training_fold
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.selection import choose

log = logging.getLogger(__name__)


def quantize(job: Job, examples: Sequence[str], audit: str, output: str) -> None:
    task, training, _ = training_fold(job, examples, audit)
    design, trials = choose(job, task, training)
    log.info("%d training recordings; candidates: %s", len(training), trials or "one")
    shared = task.trainer(design).prepare(training, job.rng("prepare"))
    store(output, Prepared(design.model_dump(mode="json", exclude={"decoder"}), trials, shared))
