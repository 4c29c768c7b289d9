"""Write one model's predictions, tables and scores."""

import json
import logging
import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.io.exports import write_columns
from physiohmm.io.records import Audit, StudyModel, identities
from physiohmm.pipeline.cohort import outcomes_of
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.base import Outcome, Task

METRICS_VERSION = 1

log = logging.getLogger(__name__)


def evaluate(
    job: Job,
    decoded: Sequence[str],
    models: Sequence[str],
    audit: str,
    *,
    metrics: str,
    predictions: str,
    tables: str,
    model: str,
) -> None:
    found: Audit = archive.load(audit)
    samples = {sample.recording: sample for sample in job.samples}
    labels, outcomes = outcomes_of(decoded, found, job.samples)
    bound = binding(job.study)
    task = bound.task(labels)
    with replacing(predictions) as folder:
        folder.mkdir()
        for outcome in outcomes:
            write_columns(
                folder / f"{outcome.recording}.tsv", outcome.table(task.references(outcome))
            )
            bound.export(folder, samples[outcome.recording], outcome.prediction.marks)
    with replacing(tables) as folder:
        folder.mkdir()
        for name, columns in (task.tables(outcomes) if outcomes else {}).items():
            write_columns(folder / f"{name}.tsv", columns)
    with replacing(model) as draft:
        shutil.copyfile(models[-1], draft)
    scores = _metrics(job, task, outcomes, models, found)
    log.info("%d recordings; kappa %s", len(outcomes), scores.get("kappa"))
    with replacing(metrics) as draft:
        text = json.dumps(scores, indent=1, allow_nan=False, ensure_ascii=False)
        draft.write_text(text + "\n", encoding="utf-8")


def _metrics(
    job: Job, task: Task[Any], outcomes: Sequence[Outcome], models: Sequence[str], audit: Audit
) -> dict[str, Any]:
    ((name, protocol),) = job.protocols.items()
    # Epochs that were filled in around a person's own are no test of anything.
    tested = [o for o in outcomes if o.reference is not None and protocol.name != "complete"]
    folds, familiar = {}, []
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
            seen = set(stored.trained_on)
            rows = (row for row in audit.rows if identities(row) & seen)
            familiar = [row["recording"] for row in rows]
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
        "seen_in_training": familiar,
        "skipped": sorted(audit.skipped),
        "folds": folds,
    }
