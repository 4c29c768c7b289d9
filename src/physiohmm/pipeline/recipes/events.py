"""Train the built-in model of AF on afdb, or that of apnea on Apnea-ECG's learning set.

python -m physiohmm.pipeline.recipes.events AF|apnea samples.tsv [model.npz]
"""

import sys
from collections.abc import Sequence

from physiohmm.io.samples import Sample, read_samples
from physiohmm.pipeline.recipes.common import read_examples, train_builtin
from physiohmm.tasks.events.known import KNOWN, KnownEvent
from physiohmm.tasks.events.models.builtin import builtin_file
from physiohmm.tasks.events.task import EventsTask
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.trained import TrainedModel


def task_for(event: KnownEvent) -> EventsTask:
    return EventsTask(TaskSettings(events={event.name: ()}, epoch=event.epoch))


def train(event: KnownEvent, samples: Sequence[Sample]) -> TrainedModel:
    """The default model of a study, trained on all rows but those of the split `test`."""
    task = task_for(event)
    examples = read_examples(task, [sample for sample in samples if sample.split != "test"])
    return train_builtin(task, task.recommended, examples)


if __name__ == "__main__":
    event = KNOWN[sys.argv[1]]
    train(event, read_samples(sys.argv[2])).save([*sys.argv, str(builtin_file(event))][3])
