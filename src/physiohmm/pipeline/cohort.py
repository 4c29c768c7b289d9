"""Reading the recordings that earlier steps prepared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Audit, Example, Facts
from physiohmm.io.samples import Lights, Sample
from physiohmm.models.prediction import Outcome
from physiohmm.pipeline.folds import Fold
from physiohmm.signals.table import Staging

Entry = tuple[Facts, Example[Any]]
"""A recording in a batch's file. One with a fault has no features."""


def entries(
    paths: Iterable[str], recordings: Iterable[str], stagings: Iterable[str] = ()
) -> Iterator[Entry]:
    """The readable ones among these recordings, a batch at a time.

    `stagings` are files of the rule `stager`, whose stages are laid beside the features.
    """
    wanted, staged = set(recordings), defaultdict[str, dict[str, Staging]](dict)
    for path in stagings:
        for recording, (key, staging) in archive.load(path, wanted).items():
            staged[recording][key] = staging
    for path in paths:
        for facts, example in archive.load(path, wanted).values():
            if own := staged.get(example.recording):
                example = replace(example, features=replace(example.features, stagings=own))
            if not facts.fault:
                yield facts, example


def training_examples(read: Iterable[Entry], fold: Fold, audit: Audit) -> list[Example[Any]]:
    """In order of name, however they were batched, and with the cohort's labels."""
    wanted = set(fold.train) - audit.skipped.keys()
    examples = [
        replace(example, reference=example.reference and example.reference.relabelled(audit.labels))
        for _, example in read
        if example.recording in wanted
    ]
    if not examples:
        raise InputError(f"no usable training recording is left for {fold.name}")
    return sorted(examples, key=lambda example: example.recording)


def lights_of(samples: Sequence[Sample], audit: Audit) -> dict[str, Lights]:
    """By recording."""
    starts = {facts.recording: facts.start for facts in audit.recordings}
    return {sample.recording: sample.lights(starts.get(sample.recording)) for sample in samples}


def outcomes_of(
    paths: Iterable[str], audit: Audit, samples: Sequence[Sample], *, sampled: bool = True
) -> tuple[tuple[str, ...], list[Outcome]]:
    """The labels that the model or the references use, and the outcomes in those, by name.

    Unless `sampled`, they lack any sampled paths, which are most of their size.
    """
    outcomes: list[Outcome] = []
    for outcome in (outcome for path in paths for outcome in archive.load(path)):
        if not sampled:
            outcome.prediction.details.pop("paths", None)
        if outcome.recording not in audit.skipped:
            outcomes.append(outcome)
    predicted = outcomes[0].prediction.annotations.names if outcomes else ()
    labels = tuple(dict.fromkeys([*predicted, *audit.labels]))
    lights, widened = lights_of(samples, audit), []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.recording):
        prediction, name = outcome.prediction, outcome.recording
        if added := len(labels) - len(predicted):
            prediction = replace(
                prediction,
                annotations=prediction.annotations.relabelled(labels),
                probabilities=np.pad(prediction.probabilities, ((0, 0), (0, added))),
            )
        reference = outcome.reference and outcome.reference.relabelled(labels)
        widened.append(Outcome(name, outcome.subject, prediction, reference, lights[name]))
    return labels, widened
