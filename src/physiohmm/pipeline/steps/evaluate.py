"""Write one model's predictions, tables and scores."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.io.exports import write_table
from physiohmm.io.ledger import Ledger
from physiohmm.io.records import Audit
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Trained
from physiohmm.pipeline.cohort import outcomes_of
from physiohmm.pipeline.familiarity import digest
from physiohmm.pipeline.folds import Fold
from physiohmm.pipeline.study import Study
from physiohmm.tasks import training
from physiohmm.tasks.base import Task
from physiohmm.tasks.trained import TrainedModel

log = logging.getLogger(__name__)

METRICS_VERSION = 1


def evaluate(
    study: Study, name: str, decoded: Sequence[str], models: Sequence[str], audit: str
) -> None:
    """`models` has a file for each fold. The model's `metrics.json` is written last."""
    findings: Audit = archive.load(audit)
    labels, outcomes = outcomes_of(decoded, findings, study.samples)
    task = study.settings.new_task(labels)
    with Ledger(study.results, name).publishing(last="metrics.json") as draft:
        predictions, tables = draft / name / "predictions", draft / name / "tables"
        predictions.mkdir(parents=True)
        tables.mkdir()
        for outcome in outcomes:
            _write_predictions(predictions / f"{outcome.recording}.tsv", task, outcome)
            task.export(predictions / outcome.recording, outcome)
        for title, table in (task.tables(outcomes) if outcomes else {}).items():
            write_table(tables / f"{title}.tsv", table)
        kept = TrainedModel.load(models[-1]).with_decoder(study.models[name].decoder)
        kept.save(draft / name / "model.npz")
        scores = _metrics(study, name, task, outcomes, kept, findings)
        labelled = {outcome.recording for outcome in outcomes}
        scores["folds"] = {
            fold.name: _fold_record(fold, TrainedModel.load(path), findings, labelled)
            for fold, path in zip(study.protocols[name].folds, models, strict=True)
        }
        log.info("%d recordings; kappa %s", len(outcomes), scores.get("kappa"))
        text = json.dumps(scores, indent=1, allow_nan=False, ensure_ascii=False)
        (draft / name / "metrics.json").write_text(text + "\n", encoding="utf-8")


def prediction_table(study: Study, recording: str, decoded: str, audit: str, output: str) -> None:
    """Write one recording's predictions again, for a user who asks for them as a target."""
    findings: Audit = archive.load(audit)
    if recording in findings.skipped:
        raise InputError(f"{recording} was skipped: {findings.skipped[recording]}")
    labels, outcomes = outcomes_of([decoded], findings, study.samples)
    if not (outcome := next((o for o in outcomes if o.recording == recording), None)):
        raise InputError(f"the model has no stages for {recording}")
    with replacing(output) as draft:
        _write_predictions(draft, study.settings.new_task(labels), outcome)


def _write_predictions(path: Path, task: Task[Any], outcome: Outcome) -> None:
    write_table(path, outcome.prediction.to_columns(task.references(outcome)))


def _metrics(
    study: Study,
    name: str,
    task: Task[Any],
    outcomes: Sequence[Outcome],
    model: TrainedModel,
    audit: Audit,
) -> dict[str, Any]:
    settings, protocol = study.models[name], study.protocols[name].name
    # Epochs that were filled in around a person's own are no test of anything.
    tested = [o for o in outcomes if o.reference is not None and protocol != "complete"]
    familiar, namesakes = set[str](), set[str]()
    if not isinstance(settings, Trained) and protocol != "complete":
        familiar, namesakes = _known_subjects(model, outcomes)
        # The kept model of a cross-validation knows every name, and labelled none of those.
        namesakes = namesakes if protocol == "applied" else set()
    wanted = [recording for fold in study.protocols[name].folds for recording in fold.test]
    has_none = [(o.prediction.annotations.labels < 0, o) for o in tested]
    rng = training.Seeds(study.settings.seed, "").rng("bootstrap")
    return {
        "format_version": METRICS_VERSION,
        "task": task.name,
        "model": name,
        "kind": settings.kind,
        "decoder": settings.decoder,
        "protocol": protocol,
        "synthetic": bool(study.dataset and study.dataset.synthetic),
        "n_recordings": len(tested),
        "n_subjects": len({outcome.subject for outcome in tested}),
        **(task.metrics(tested, rng) if tested else {}),
        "missing": sum(
            int(np.sum(~none & o.prediction.columns.get("missing", False))) for none, o in has_none
        ),
        "without_label": sum(
            int((none & (task.references(o) >= 0)).sum()) for none, o in has_none if none.any()
        ),
        "seen_in_training": [o.recording for o in outcomes if o.subject in familiar],
        "same_subject_name": [o.recording for o in outcomes if o.subject in namesakes],
        "skipped": sorted(audit.skipped),
        "not_labelled": sorted(
            set(wanted) - audit.skipped.keys() - {o.recording for o in outcomes}
        ),
        "notes": Counter(str(n) for o in outcomes for n in o.prediction.details.get("notes", ())),
    }


def _known_subjects(model: TrainedModel, outcomes: Sequence[Outcome]) -> tuple[set[str], set[str]]:
    """The subjects that a given model was trained on, and those that share only a name with one."""
    trained_on = set(model.trained_on)
    namesakes = {outcome.subject for outcome in outcomes if digest(outcome.subject) in trained_on}
    seen = {outcome.subject for outcome in outcomes if outcome.prediction.details["seen"]}
    return seen, namesakes - seen


def _fold_record(
    fold: Fold, model: TrainedModel, audit: Audit, labelled: set[str]
) -> dict[str, Any]:
    return {
        **({} if fold.value is None else {"value": fold.value}),
        "train": len(set(fold.train) - set(audit.skipped)),
        "test": [name for name in fold.test if name in labelled],
        "settings": model.settings.model_dump(mode="json", exclude={"decoder"}),
        "trials": model.trials,
        "starts": [
            {
                "group": curve.group,
                "stop_reason": curve.stop_reason,
                "chosen": curve.chosen,
                "starved_states": list(curve.starved),
                "history": [float(v) if np.isfinite(v) else None for v in curve.history],
            }
            for curve in model.predictor.estimator.curves
        ],
    }
