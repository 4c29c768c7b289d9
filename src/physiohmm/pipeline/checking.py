"""`physiohmm check`: a study's audit, on the terminal and with nothing written to its results."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from physiohmm.errors import InputError
from physiohmm.pipeline.launcher import find_study
from physiohmm.pipeline.plan import Plan
from physiohmm.pipeline.resolution import resolve
from physiohmm.pipeline.steps import annotate, audit, features, fetch, load
from physiohmm.pipeline.study_file import read_settings


def check(study: Path) -> int:
    source = find_study(study)
    with tempfile.TemporaryDirectory() as scratch:
        resolved = resolve(read_settings(source) | {"results": scratch}, source)
        plan = Plan(resolved)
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
        found, faults = audit.inspect(plan.audit, plan.audit.inputs["examples"])
    for row in found.rows:
        print(*_described(row, found.skipped.get(row["recording"])), sep="\n  ")
    for note in found.notes:
        print(note)
    if faults:
        sys.stdout.flush()
        raise InputError("\n  ".join(["the study cannot run:", *faults]))
    print(f"{len(found.rows) - len(found.skipped)} of {len(found.rows)} recordings are ready.")
    return 0


def _described(row: dict[str, Any], fault: str | None) -> list[str]:
    lines = [f"{row['recording']} (subject {row['subject']})"]
    if "seconds" in row:
        lines[0] += f": {row['seconds'] / 60:.1f} min"
    if "unusable_share" in row:
        lines[0] += f", {row['unusable_share']:.1%} without usable signal"
    lines += [
        "{role} {name}: {rate:g} Hz, unit {unit}, {gap_seconds:g} s of gaps".format(**channel)
        for channel in row.get("channels", [])
    ]
    if "counts" in row:
        counts = ", ".join(f"{name} {count}" for name, count in row["counts"].items())
        lines += [f"{row['scored_share']:.1%} scored: {counts}", *row["notes"]]
    return [*lines, f"cannot be used: {fault}"] if fault else lines
