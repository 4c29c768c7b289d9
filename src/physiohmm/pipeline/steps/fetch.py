"""Simulate or download a batch of a data set's recordings."""

from pathlib import Path

from physiohmm.pipeline.jobs import Job


def fetch(job: Job, done: str) -> None:
    for sample in job.samples:
        job.context["dataset"].provide(sample, job.context["folder"])
    Path(done).touch()
