"""Reading the recordings that earlier steps prepared."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Audit, Entry
from physiohmm.io.samples import Sample
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.base import Example, Outcome, Task


def entries(paths: Iterable[str], names: Iterable[str]) -> Iterator[Entry]:
    """The readable ones among these recordings."""
    wanted = set(names)
    for path in paths:
        yield from (e for e in archive.load(path) if e.recording in wanted and not e.fault)


def examples(paths: Iterable[str], names: Iterable[str], audit: Audit) -> list[Example[Any]]:
    """In order of name, however they were batched."""
    found = (e for e in entries(paths, names) if e.recording not in audit.skipped)
    return [
        Example(
            entry.recording, entry.subject, entry.features, renamed(entry.reference, audit.labels)
        )
        for entry in sorted(found, key=lambda entry: entry.recording)
    ]


def renamed(marks: Any, labels: Sequence[str]) -> Any:
    """The same marks as indices into `labels`, which hold all of their own."""
    if marks is None or marks.names == tuple(labels):
        return marks
    places = np.array([*map(labels.index, marks.names), -1])
    return replace(marks, labels=places[marks.labels], names=tuple(labels))


def training_fold(
    job: Job, paths: Iterable[str], audit: str
) -> tuple[Task[Any], list[Example[Any]], Audit]:
    found: Audit = archive.load(audit)
    training = examples(paths, job.fold.train, found)
    if not training:
        raise InputError(f"no usable training recording is left for {job.fold.name}")
    return binding(job.study).task(found.labels), training, found


def outcomes_of(
    paths: Iterable[str], audit: Audit, samples: Sequence[Sample]
) -> tuple[tuple[str, ...], list[Outcome]]:
    """The labels that the model or the references use, and the outcomes in those, by name."""
    outcomes: list[Outcome] = [outcome for path in paths for outcome in archive.load(path)]
    outcomes = [o for o in outcomes if o.recording not in audit.skipped]
    own = outcomes[0].prediction.marks.names if outcomes else ()
    labels = (
        own if set(audit.labels) <= set(own) else (*own, *(n for n in audit.labels if n not in own))
    )
    lights = {sample.recording: (sample.lights_off, sample.lights_on) for sample in samples}
    widened = []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.recording):
        prediction = outcome.prediction
        if labels != own:
            probabilities = np.pad(prediction.probabilities, ((0, 0), (0, len(labels) - len(own))))
            marks = renamed(prediction.marks, labels)
            prediction = replace(prediction, marks=marks, probabilities=probabilities)
        reference = renamed(outcome.reference, labels)
        name = outcome.recording
        widened.append(Outcome(name, outcome.subject, prediction, reference, lights[name]))
    return labels, widened
