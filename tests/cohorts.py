"""Small synthetic cohorts, and a way to run a study without starting a process for each job."""

import json
import runpy
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

from physiohmm.markov import MarkovChain
from physiohmm.pipeline import jobs, launcher
from physiohmm.pipeline.workflow import plan_of
from physiohmm.signals.marks import Marks
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Example

STAGES = ("W", "N1", "N2", "N3", "REM")
CHAIN = MarkovChain(np.full(5, 0.2), np.full((5, 5), 0.025) + 0.875 * np.eye(5))
MEANS = np.random.default_rng(0).normal(size=(5, 6)) * 1.3


def night(seed, length=150):
    rng = np.random.default_rng([1, seed])
    stages = CHAIN.sample(length, rng)
    return MEANS[stages] + rng.normal(size=(length, 6)) + rng.normal(size=6) / 5, stages


def example(seed, length=150):
    values, stages = night(seed, length)
    onsets = 30.0 * np.arange(length)
    marks = Marks(onsets, np.full(length, 30.0), stages, STAGES)
    return Example(f"n{seed}", f"s{seed}", FeatureTable(onsets, values, tuple("abcdef")), marks)


def write_night(folder, seed, epoch=30, names=STAGES):
    values, stages = night(seed)
    onsets = epoch * np.arange(len(stages))
    features, annotation = f"features{seed}.csv", f"stages{seed}.tsv"
    table = pd.DataFrame(values, columns=list("abcdef")).assign(onset=onsets)
    table.to_csv(folder / features, index=False)
    labels = pd.DataFrame(
        {"onset": onsets, "duration": epoch, "stage": np.resize(names, 5)[stages]}
    )
    labels.to_csv(folder / annotation, sep="\t", index=False)
    return {
        "recording": f"n{seed}",
        "subject": f"s{seed}",
        "features": features,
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
    return plan_of({launcher.STUDY_FILE: study}, [])


def run(study, report=False):
    """Run each job's own script in this process. Returns the folder of results."""
    planned = plan(study)
    results = planned.results
    for job in planned.jobs.values():
        output = [job.output]
        if job.step == "evaluate":
            (name,) = job.protocols
            files = {
                "metrics": "metrics.json",
                "model": "model.npz",
            }
            output = {key: str(results / name / file) for key, file in files.items()}
        elif job.step == "report":
            files = {
                "page": "report.html",
                "provenance": "provenance.json",
            }
            output = {key: str(results / file) for key, file in files.items()}
        Path(job.output).parent.mkdir(parents=True, exist_ok=True)
        if (job.step != "report" or report) and not Path(job.output).exists():
            _script(job, output)
    return results


def _script(job, output):
    snakemake = SimpleNamespace(
        input=SimpleNamespace(**job.inputs),
        output=SimpleNamespace(**output) if isinstance(output, dict) else output,
        log=[None],
        params=SimpleNamespace(job=job),
    )
    script = {"select": "select_model"}.get(job.step, job.step)
    with patch.object(jobs, "logged", nullcontext):
        runpy.run_path(launcher.root() / f"workflow/scripts/{script}.py", {"snakemake": snakemake})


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
