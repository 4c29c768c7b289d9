"""Small synthetic cohorts, and a way to run a study without starting a process for each job."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from physiohmm.io import archive
from physiohmm.io.records import Example
from physiohmm.markov import MarkovChain
from physiohmm.pipeline import launcher
from physiohmm.pipeline.stamps import Stamps
from physiohmm.pipeline.steps import (
    annotate,
    assemble,
    audit,
    decode,
    evaluate,
    features,
    fetch,
    load,
    measure,
    quantize,
    select,
    stager,
    train,
)
from physiohmm.pipeline.steps import fit as fit_step
from physiohmm.pipeline.steps.report import report as write_report
from physiohmm.pipeline.workflow import study_of
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks import training

STAGES = ("W", "N1", "N2", "N3", "REM")
DEMO_DATA = {
    **dict.fromkeys(["sleep", "hypnograms"], "synthetic-sleep"),
    **dict.fromkeys(["beats", "waves", "segments"], "synthetic-ecg"),
    "events": "synthetic-rhythm",
}
CHAIN = MarkovChain(np.full(5, 0.2), np.full((5, 5), 0.025) + 0.875 * np.eye(5))
MEANS = np.random.default_rng(0).normal(size=(5, 6)) * 1.3


def night(seed, length=150):
    rng = np.random.default_rng([1, seed])
    stages = CHAIN.sample(length, rng)
    return MEANS[stages] + rng.normal(size=(length, 6)) + rng.normal(size=6) / 5, stages


def example(seed, length=150):
    values, stages = night(seed, length)
    onsets = 30.0 * np.arange(length)
    marks = Annotations(onsets, np.full(length, 30.0), stages, STAGES)
    return Example(f"n{seed}", f"s{seed}", FeatureTable(onsets, values, tuple("abcdef")), marks)


def write_night(folder, seed, epoch=30, names=STAGES):
    values, stages = night(seed)
    onsets = epoch * np.arange(len(stages))
    table_file, annotation = f"features{seed}.csv", f"stages{seed}.tsv"
    table = pd.DataFrame(values, columns=list("abcdef")).assign(onset=onsets)
    table.to_csv(folder / table_file, index=False)
    labels = pd.DataFrame(
        {"onset": onsets, "duration": epoch, "stage": np.resize(names, 5)[stages]}
    )
    labels.to_csv(folder / annotation, sep="\t", index=False)
    return {
        "recording": f"n{seed}",
        "subject": f"s{seed}",
        "features": table_file,
        "annotation": annotation,
    }


def write_study(folder, rows, name="study", **settings):
    pd.DataFrame(rows).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    study = {
        "task": "sleep",
        "samples": str(folder / f"{name}.tsv"),
        "results": str(folder / "results" / name),
        "folds": 2,
        "models": {"m": {"kind": "discrete", "restarts": 1}},
    } | settings
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump({k: v for k, v in study.items() if v is not None}), "utf-8")
    return path


def plan(study):
    return study_of({launcher.STUDY_FILE: study}, [])


def run(file, report=False):
    """Run each job's step in this process, on its rule's files. Returns the results folder."""
    study = plan(file)
    stamps = Stamps(study)
    stamps.write()
    for rule, name in study.jobs():
        if rule != "report" or report:
            run_job(study, stamps, rule, name)
    return study.results


def run_job(study, stamps, rule, name):
    def work(rule, name, ending=".npz"):
        return str(study.results / "work" / rule / f"{name}{ending}")

    def examples(batches):
        return [work("annotate", batch) for batch in batches]

    settings, output, record = study.settings, work(rule, name), work(rule, name, ".json")
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    batch, loaded = study.batches.get(name), work("load", name, "")
    model, fold, part = [*name.split("/"), None, None][:3]

    def stagings(batches):
        return [work("stager", job) for job in study.stagings(model, batches)]

    if rule in ("quantize", "train", "select", "fit", "assemble"):
        stamp = str(
            stamps["assemble" if rule == "assemble" else "quantize", f"{model}/{fold}"].path
        )
        prepared, audited = (
            work("quantize", f"{model}/{fold}"),
            work("audit", study.audit_for(model)),
        )
        trained_on, rows = examples(study.training_batches(model, fold)), study.fold(model, fold)
    match rule:
        case "fetch":
            fetch.fetch(study.dataset, batch, study.fetch_folder, work(rule, name, ".done"))
        case "load":
            load.load(settings, batch, loaded, record)
        case "features":
            features.features(settings, batch, loaded, output, study.results)
            shutil.rmtree(loaded)
        case "annotate":
            annotate.annotate(settings, batch, work("features", name), output, record)
        case "audit":
            audit.audit(settings, study.audits[name], examples(study.audits[name].batches), output)
        case "quantize":
            quantize.quantize(settings, model, rows, trained_on, audited, stamp, output)
        case "train":
            train.train(settings, model, fold, study.shares(model)[part], prepared, stamp, output)
        case "select":
            parts = [work("train", f"{name}/{share}") for share in study.shares(model)]
            select.select(
                settings, model, rows, prepared, parts, trained_on, audited, stamp, output
            )
        case "fit":
            fit_step.fit(settings, model, rows, trained_on, audited, stamp, output)
        case "stager":
            extracted, program = work("features", fold), study.all_stagers[model]
            stager.stager(settings, program, study.batches[fold], extracted, output, record)
        case "assemble":
            parts = [study.model_file(part, fold) for part in study.models[model].parts]
            staged = stagings(study.training_batches(model, fold))
            assemble.assemble(settings, model, rows, parts, trained_on, staged, audited, output)
        case "decode":
            test, audited = (
                study.test_sets(model, fold)[part],
                work("audit", study.audit_for(model, fold)),
            )
            files = examples(test.batches), stagings(test.batches)
            decode.decode(
                settings, model, test, study.model_file(model, fold), *files, audited, output
            )
        case "evaluate":
            files = [study.model_file(name, fold) for fold in study.folds(name)]
            decoded = [work("decode", job) for job in study.decodings(name)]
            evaluate.evaluate(study, name, decoded, files, work("audit", study.audit_for()))
        case "measure":
            kept = study.model_file(name, "all")
            decoded = [work("decode", job) for job in study.decodings(name)]
            audited = work("audit", study.audit_for())
            measure.measure(study, name, examples(study.batches), decoded, kept, audited)
        case "report":
            decoded = [
                work("decode", job) for name in study.models for job in study.decodings(name)
            ]
            write_report(study, decoded, examples(study.batches), work("audit", study.audit_for()))


def fit(task, settings, examples, seeds=None):
    """A task's trained predictor, with everything stored between the steps as in a study."""
    seeds = seeds or training.Seeds()
    prepared = as_bytes(training.prepare(task, settings, examples, seeds, []))
    parts = stored(
        training.train_parts(archive.load(io.BytesIO(prepared)), range(settings.n_parts), seeds)
    )
    return stored(
        training.combine(task, archive.load(io.BytesIO(prepared)), parts, examples, seeds)
    ).predictor


def as_bytes(value):
    file = io.BytesIO()
    archive.save(file, value)
    return file.getvalue()


def stored(value):
    return archive.load(io.BytesIO(as_bytes(value)))


def metrics(results, model="m"):
    return json.loads((results / model / "metrics.json").read_text("utf-8"))


def predictions(results, recording, model="m"):
    path = results / model / "predictions" / f"{recording}.tsv"
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def published(results):
    """The bytes of every model's predictions, tables, scores and stored model."""
    folders = [path.parent for path in results.glob("*/metrics.json")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    kept = (
        path
        for path in files
        if not any(p.startswith(".") for p in path.relative_to(results).parts)
    )
    return {str(path.relative_to(results)): path.read_bytes() for path in kept}
