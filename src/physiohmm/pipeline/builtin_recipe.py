"""Train the built-in model on band-power tables of the Sleep-EDF cassette nights.

python -m physiohmm.pipeline.builtin_recipe samples.tsv [model.npz]
"""

import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from physiohmm.io.records import StudyModel, digest
from physiohmm.io.samples import Sample, read_samples
from physiohmm.models.designs import Hybrid
from physiohmm.pipeline.jobs import store
from physiohmm.pipeline.settings import Study
from physiohmm.pipeline.tasks import Sleep
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Example
from physiohmm.tasks.sleep import builtin
from physiohmm.tasks.sleep.hybrid import HybridTrainer
from physiohmm.tasks.sleep.stages import stage_set

DESIGN = Hybrid(members=3, passes=14)
LEADS = ("fpz_cz", "pz_oz")


def single_leads(samples: Sequence[Sample]) -> list[Example[FeatureTable]]:
    """Each night twice, once as seen from each EEG lead."""
    reader, examples = Sleep(Study(task="sleep", samples=Path())), []
    for sample in samples:
        table = reader.content(sample, [])
        assert isinstance(table, FeatureTable)
        assert sample.annotation is not None
        _, reference = reader.annotated(sample, sample.annotation, table)
        for lead in LEADS:
            names = [n.replace("eeg1", lead).replace("share", "rel") for n in builtin.FEATURES]
            values = table.values[:, [table.names.index(name) for name in names]]
            features = FeatureTable(table.onsets, values, builtin.FEATURES)
            examples.append(
                Example(f"{sample.recording} {lead}", sample.subject, features, reference)
            )
    return examples


def train(examples: Sequence[Example[FeatureTable]]) -> StudyModel:
    assert examples[0].reference is not None
    labels, rng = examples[0].reference.names, np.random.default_rng(0)
    trainer = HybridTrainer(DESIGN, labels, builtin.EPOCH)
    shared = trainer.prepare(examples, rng)
    parts = [trainer.train(shared, examples, part, rng) for part in range(DESIGN.n_parts)]
    subjects = sorted({digest(example.subject) for example in examples})
    hybrid = trainer.assemble(shared, parts, examples)
    stager = builtin.BuiltinStager(**{f.name: getattr(hybrid, f.name) for f in fields(hybrid)})
    covers = [sorted(own) for own in stage_set("aasm").covers]
    return StudyModel(
        "sleep", builtin.EPOCH, labels, DESIGN.model_dump(), [], subjects, stager, covers
    )


if __name__ == "__main__":
    store([*sys.argv, str(builtin.PATH)][2], train(single_leads(read_samples(sys.argv[1]))))
