"""Running a task the way the pipeline does, with everything stored between the steps."""

import io

import numpy as np

from physiohmm.io import archive
from physiohmm.tasks.base import Outcome


def stored(value):
    file = io.BytesIO()
    archive.save(file, value)
    return archive.load(file)


def as_bytes(value):
    file = io.BytesIO()
    archive.save(file, value)
    return file.getvalue()


def fit(task, design, examples, seed=0):
    trainer = task.trainer(design)
    prepared = stored(trainer.prepare(examples, np.random.default_rng([seed, 0])))
    parts = [
        stored(trainer.train(prepared, examples, part, np.random.default_rng([seed, 1, part])))
        for part in range(design.n_parts)
    ]
    return stored(trainer.assemble(prepared, parts, examples))


def outcome_of(model, example, decoder="viterbi"):
    prediction = stored(model.predict(example.features, decoder))
    return Outcome(example.recording, example.subject, prediction, example.reference)
