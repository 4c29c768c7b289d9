"""Choosing among the values that a design lists, inside one training fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.evaluation.splits import subject_folds
from physiohmm.models.designs import CHOICES, Generative, Trained
from physiohmm.pipeline.jobs import Job
from physiohmm.tasks.base import Example, Outcome, Task

Examples = Sequence[Example[Any]]

_INNER_FOLDS = 3
_ENOUGH_FOR_ONE_FOLD = 30  # subjects


def choose(job: Job, task: Task[Any], examples: Examples) -> tuple[Trained, list[dict[str, Any]]]:
    """The best candidate, and each one's score from a single start; higher is better."""
    candidates: list[Trained] = job.design.candidates()
    if len(candidates) == 1:
        return candidates[0], []
    design: Generative = job.design
    criterion = design.selection
    splits = [(examples, examples)] if criterion in ("aic", "bic") else _splits(job, examples)
    scores = [_score(job, task, candidate, criterion, splits) for candidate in candidates]
    trials = [
        {**candidate.model_dump(include=set(CHOICES), exclude_none=True), "score": score}
        for candidate, score in zip(candidates, scores, strict=True)
    ]
    return candidates[int(np.argmax([-np.inf if s is None else s for s in scores]))], trials


def _splits(job: Job, examples: Examples) -> list[tuple[Examples, Examples]]:
    subjects = {example.subject for example in examples}
    if len(subjects) < 2:
        raise InputError("choosing among a list of values needs two training subjects or more")
    folds = subject_folds(subjects, _INNER_FOLDS, job.study.seed + 1)
    return [
        ([e for e in examples if e.subject not in fold], [e for e in examples if e.subject in fold])
        for fold in (folds[:1] if len(subjects) >= _ENOUGH_FOR_ONE_FOLD else folds)
    ]


def _score(
    job: Job,
    task: Task[Any],
    design: Trained,
    criterion: str,
    splits: Sequence[tuple[Examples, Examples]],
) -> float | None:
    trainer = task.trainer(design.model_copy(update={"restarts": 1}))
    outcomes, fits = [], []
    for train, test in splits:
        rng = job.rng("selection")
        shared = trainer.prepare(train, rng)
        model = trainer.assemble(shared, [trainer.train(shared, train, 0, rng)], train)
        if criterion != "kappa":
            fits.append(trainer.fit_score(model, test, criterion))
            continue
        for example in test:
            prediction = model.predict(example.features, design.decoder)
            outcomes.append(
                Outcome(example.recording, example.subject, prediction, example.reference)
            )
    score: float | None = float(np.mean(fits)) if fits else task.metrics(outcomes, rng)["kappa"]
    return score
