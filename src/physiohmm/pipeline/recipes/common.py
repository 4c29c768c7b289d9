"""What the recipes share: reading recordings as a study does, and training in this process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.settings import Trained
from physiohmm.pipeline.batches import Batch
from physiohmm.pipeline.familiarity import content_digests
from physiohmm.pipeline.settings import StudySettings
from physiohmm.pipeline.steps.annotate import annotate
from physiohmm.pipeline.steps.features import features
from physiohmm.pipeline.steps.load import load
from physiohmm.tasks import training
from physiohmm.tasks.base import Task
from physiohmm.tasks.trained import TrainedModel


@dataclass(frozen=True)
class KnownExample(Example[Any]):
    """With the `digests` by which a study recognises the recording as one of a model's own."""

    digests: frozenset[str] = frozenset()


def read_examples(task: Task[Any], samples: Sequence[Sample]) -> list[KnownExample]:
    """Each row's features and reference. Raises InputError if any cannot be read."""
    typed = task.settings.model_dump(exclude_unset=True) | {"task": task.name, "samples": Path()}
    settings, examples = StudySettings.model_validate(typed), []
    for sample in samples:
        with TemporaryDirectory() as work:
            batch = Batch(sample.recording, (sample,))
            load(settings, batch, f"{work}/load", f"{work}/load.json")
            features(settings, batch, f"{work}/load", f"{work}/features.npz", work)
            annotate(settings, batch, f"{work}/features.npz", f"{work}/all.npz", f"{work}/all.json")
            ((facts, example),) = archive.load(f"{work}/all.npz").values()
        if facts.fault:
            raise InputError(facts.fault)
        examples.append(KnownExample(**vars(example), digests=frozenset(content_digests(facts))))
    return examples


def train_builtin(
    task: Task[Any], settings: Trained, examples: Sequence[KnownExample], seed: int = 0
) -> TrainedModel:
    """The model that a study would keep. It knows its recordings by content, and not by name."""
    model = training.fit(task, settings, examples, training.Seeds(seed))
    digests = sorted(frozenset().union(*(example.digests for example in examples)))
    return replace(model.with_decoder(settings.decoder), trained_on=digests)
