"""Write one model's predictions, tables and scores."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.io import archive
from physiohmm.io.exports import write_columns
from physiohmm.io.ledger import Ledger
from physiohmm.io.records import Audit, StudyModel, digest
from physiohmm.pipeline.cohort import outcomes_of
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.base import Outcome, Task

METRICS_VERSION = 1

log = logging.getLogger(__name__)


def evaluate(
    job: Job, decoded: Sequence[str], models: Sequence[str], audit: str, metrics: str
) -> None:
    """`metrics` is the file that is written last. The model's other results go beside it."""
    found: Audit = archive.load(audit)
    samples = {sample.recording: sample for sample in job.samples}
    labels, outcomes = outcomes_of(decoded, found, job.samples)
    bound = binding(job.study)
    task, name = bound.task(labels), Path(metrics).parent.name
    with Ledger(Path(metrics).parents[1], name).publishing(last="metrics.json") as draft:
        predictions, tables = draft / name / "predictions", draft / name / "tables"
        predictions.mkdir(parents=True)
        tables.mkdir()
        for outcome in outcomes:
            table = outcome.table(task.references(outcome))
            write_columns(predictions / f"{outcome.recording}.tsv", table)
            bound.export(predictions, samples[outcome.recording], outcome.prediction.marks)
        for title, columns in (task.tables(outcomes) if outcomes else {}).items():
            write_columns(tables / f"{title}.tsv", columns)
        final: StudyModel = archive.load(models[-1])
        design = final.design | {"decoder": job.design.decoder}
        archive.save(draft / name / "model.npz", replace(final, design=design))
        scores = _metrics(job, task, outcomes, models, found)
        log.info("%d recordings; kappa %s", len(outcomes), scores.get("kappa"))
        text = json.dumps(scores, indent=1, allow_nan=False, ensure_ascii=False)
        (draft / name / "metrics.json").write_text(text + "\n", encoding="utf-8")


def _familiar(
    job: Job, model: StudyModel, outcomes: Sequence[Outcome]
) -> tuple[list[str], list[str]]:
    """Recordings whose subject a given model was trained on, and those that share only a name."""
    trained_on = set(model.trained_on)
    namesakes = {o.subject for o in outcomes if digest(o.subject) in trained_on}
    seen = {o.subject for o in outcomes if o.prediction.details["seen"]}
    if job.design.kind == "pretrained":  # Its subjects bear Sleep-EDF's names, such as SC400.
        seen |= namesakes
    return (
        [o.recording for o in outcomes if o.subject in seen],
        [o.recording for o in outcomes if o.subject in namesakes - seen],
    )


def _metrics(
    job: Job, task: Task[Any], outcomes: Sequence[Outcome], models: Sequence[str], audit: Audit
) -> dict[str, Any]:
    ((name, protocol),) = job.protocols.items()
    # Epochs that were filled in around a person's own are no test of anything.
    tested = [o for o in outcomes if o.reference is not None and protocol.name != "complete"]
    folds, familiar, namesakes = {}, list[str](), list[str]()
    for fold, path in zip(protocol.folds, models, strict=True):
        stored: StudyModel = archive.load(path)
        folds[fold.name] = {
            "train": len(set(fold.train) - set(audit.skipped)),
            "test": [name for name in fold.test if name not in audit.skipped],
            "settings": stored.design,
            "trials": stored.trials,
            "starts": [
                {
                    "group": curve.group,
                    "stop_reason": curve.stop_reason,
                    "chosen": curve.chosen,
                    "starved_states": list(curve.starved),
                    "history": [float(v) if np.isfinite(v) else None for v in curve.history],
                }
                for curve in stored.predictor.curves
            ],
        }
        if protocol.name == "applied":
            familiar, namesakes = _familiar(job, stored, outcomes)
    return {
        "format_version": METRICS_VERSION,
        "task": job.study.task,
        "model": name,
        "kind": job.design.kind,
        "decoder": job.design.decoder,
        "protocol": protocol.name,
        "synthetic": job.context["synthetic"],
        "n_recordings": len(tested),
        "n_subjects": len({outcome.subject for outcome in tested}),
        **(task.metrics(tested, job.rng("bootstrap")) if tested else {}),
        "missing": sum(int(o.prediction.columns["missing"].sum()) for o in tested),
        "seen_in_training": familiar,
        "same_subject_name": namesakes,
        "skipped": sorted(audit.skipped),
        "folds": folds,
    }
