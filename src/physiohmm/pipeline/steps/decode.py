"""Label recordings with one model."""

import logging
from collections.abc import Sequence

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import StudyModel
from physiohmm.pipeline.cohort import entries
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.base import Outcome

log = logging.getLogger(__name__)


def decode(job: Job, model: str, examples: Sequence[str], audit: str, output: str) -> None:
    stored = archive.load(model)
    if not isinstance(stored, StudyModel):
        raise InputError(f"{model}: not a study's model; use <results>/<model>/model.npz")
    study, outcomes = job.study, []
    if (stored.task, stored.epoch) != (study.task, study.epoch):
        raise InputError(
            f"{model}: was trained for {stored.task} with an epoch of {stored.epoch:g} s, "
            f"not for {study.task} with {study.epoch:g} s"
        )
    bound, skipped = binding(study), archive.load(audit).skipped
    wanted = [sample.recording for sample in job.samples if sample.recording not in skipped]
    for entry in entries(examples, wanted):
        # Labels reach the model only when a partly scored night is to be finished.
        known = entry.reference if study.complete else None
        try:
            prediction = bound.predict(stored, entry.features, job.design, known)
        except InputError as error:
            raise InputError(f"{entry.recording}, with the model {model}: {error}") from None
        if (
            entry.reference
            and study.task == "sleep"
            and prediction.marks.names != entry.reference.names
        ):
            raise InputError(f"{model}: its states have no stage names, so it takes no annotations")
        outcomes.append(Outcome(entry.recording, entry.subject, prediction, entry.reference))
        log.info("%s: %d labels", entry.recording, len(prediction.marks.labels))
    store(output, outcomes)
