"""`physiohmm check`: a study's audit, on the terminal and with nothing written to its results."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from physiohmm.errors import InputError
from physiohmm.io.records import Audit
from physiohmm.models.designs import Trained
from physiohmm.pipeline.cohort import training_fold
from physiohmm.pipeline.folder import ResultsFolder
from physiohmm.pipeline.jobs import store
from physiohmm.pipeline.launcher import find_study
from physiohmm.pipeline.plan import Plan
from physiohmm.pipeline.protocol import ALL
from physiohmm.pipeline.resolution import resolve
from physiohmm.pipeline.steps import annotate, audit, decode, features, fetch, load
from physiohmm.pipeline.study_file import read_settings


def check(study: Path) -> int:
    source = find_study(study)
    settings = read_settings(source)
    ResultsFolder(Plan(resolve(settings, source))).check()
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(resolve(settings | {"results": scratch}, source))
        _read(plan)
        found, faults = audit.inspect(plan.audit, plan.audit.inputs["examples"])
        for row in found.rows:
            print(*_described(row, found.skipped.get(row["recording"])), sep="\n  ")
        for note in found.notes:
            print(note)
        sys.stdout.flush()
        faults = faults or list(_model_faults(plan, found))
    if faults:
        raise InputError("\n  ".join(["the study cannot run:", *faults]))
    print(f"{len(found.rows) - len(found.skipped)} of {len(found.rows)} recordings are ready.")
    return 0


def _read(plan: Plan) -> None:
    wanted = ("fetch", "load", "features", "annotate")
    jobs = [job for job in plan.jobs.values() if job.step in wanted]
    for job in tqdm(jobs, "Reading", unit="job", leave=False, disable=None):
        Path(job.output).parent.mkdir(parents=True, exist_ok=True)
        match job.step:
            case "fetch":
                fetch.fetch(job, job.output)
            case "load":
                load.load(job, job.output)
            case "features":
                features.features(job, job.inputs["loaded"], job.output)
                shutil.rmtree(job.inputs["loaded"])
            case "annotate":
                annotate.annotate(job, job.inputs["features"], job.output)


def _model_faults(plan: Plan, found: Audit) -> Iterator[str]:
    """Apply each given model, and take each of the others through the first step of training."""
    store(plan.audit.output, found)
    for job in plan.jobs.values():
        try:
            if job.step == "decode" and not isinstance(job.design, Trained):
                decode.decode(job, **job.inputs, output=job.output)
            elif job.step == "quantize" and not set(job.fold.train) - found.skipped.keys():
                raise InputError(f"no usable training recording is left for {job.fold.name}")
            elif job.step == "quantize" and job.fold.name == ALL:
                task, training, _ = training_fold(job, job.inputs["examples"], plan.audit.output)
                task.trainer(job.design.candidates()[0]).prepare(training, job.rng("prepare"))
        except InputError as error:
            yield f"models.{job.name.partition('.')[0]}: {error}"


def _described(row: dict[str, Any], fault: str | None) -> list[str]:
    lines = [f"{row['recording']} (subject {row['subject']})"]
    if "seconds" in row:
        lines[0] += f": {row['seconds'] / 60:.1f} min"
    if "unusable_share" in row:
        lines[0] += f", {row['unusable_share']:.1%} without usable signal"
    usable = {
        quality["name"]: "; ".join([f"{quality['usable_share']:.1%} usable", *quality["notes"]])
        for quality in row.get("quality", [])
    }
    for channel in row.get("channels", []):
        lines.append(
            "{role} {name}: {rate:g} Hz, unit {unit}, {gap_seconds:g} s of gaps".format(**channel)
        )
        if channel["name"] in usable:
            lines[-1] += f", {usable.pop(channel['name'])}"
    lines += [f"{name}: {text}" for name, text in usable.items()]
    if "counts" in row:
        counts = ", ".join(f"{name} {count}" for name, count in row["counts"].items())
        lines.append(f"{row['scored_share']:.1%} scored: {counts}")
    lines += [*row.get("notes", []), *row.get("left_out", [])]
    return [*lines, f"cannot be used: {fault}"] if fault else lines
