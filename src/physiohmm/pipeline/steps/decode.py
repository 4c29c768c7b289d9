"""Label recordings with one model."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import StudyModel, was_trained_on
from physiohmm.pipeline.cohort import entries
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.base import Outcome

log = logging.getLogger(__name__)


def decode(job: Job, model: str, examples: Sequence[str], audit: str, output: str) -> None:
    stored: StudyModel = archive.load(model)
    study, outcomes, trained_on = job.study, [], set(stored.trained_on)
    bound, skipped = binding(study), archive.load(audit).skipped
    wanted = [sample.recording for sample in job.samples if sample.recording not in skipped]
    for entry in entries(examples, wanted):
        try:
            prediction = bound.predict(stored, entry, job.design.decoder)
        except InputError as error:
            raise InputError(f"{entry.recording}, with the model {model}: {error}") from None
        if (
            entry.reference
            and study.task == "sleep"
            and prediction.marks.names != entry.reference.names
        ):
            raise InputError(f"{model}: its states have no stage names, so it takes no annotations")
        seen = was_trained_on(trained_on, entry, study.dataset_name)
        prediction = replace(prediction, details=prediction.details | {"seen": np.array(seen)})
        outcomes.append(Outcome(entry.recording, entry.subject, prediction, entry.reference))
        log.info("%s: %d labels", entry.recording, len(prediction.marks.labels))
    store(output, outcomes)
