"""Train the built-in model on band-power tables of the Sleep-EDF cassette nights.

python -m physiohmm.pipeline.builtin_recipe samples.tsv [model.npz]
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from physiohmm.io.records import Example
from physiohmm.io.samples import Sample, read_samples
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.familiarity import digest
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.task import SleepTask
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.training import trained_model

SETTINGS = Hybrid(members=3, passes=14)
LEADS = ("fpz_cz", "pz_oz")


def single_leads(samples: Sequence[Sample]) -> list[Example[FeatureTable]]:
    """Each night twice, once as seen from each EEG lead."""
    task, examples = SleepTask(), []
    for sample in samples:
        table, _ = task.extract_features(task.read(sample, []))
        assert sample.annotation is not None
        _, reference = task.annotate(sample, sample.annotation, table)
        for lead in LEADS:
            names = [n.replace("eeg1", lead).replace("share", "rel") for n in builtin.FEATURES]
            values = table.values_of(names)
            features = FeatureTable(table.onsets, values, builtin.FEATURES)
            examples.append(
                Example(f"{sample.recording} {lead}", sample.subject, features, reference)
            )
    return examples


def train(examples: Sequence[Example[FeatureTable]]) -> TrainedModel:
    task, rng = SleepTask(), np.random.default_rng(0)
    predictor, data = task.new_predictor(SETTINGS, examples, rng)
    predictor.estimator.fit(data, rng)
    model = trained_model(task, builtin.AdaptiveSleepPredictor(**vars(predictor)), [])
    return replace(model, trained_on=sorted({digest(example.subject) for example in examples}))


if __name__ == "__main__":
    train(single_leads(read_samples(sys.argv[1]))).save([*sys.argv, str(builtin.PATH)][2])
