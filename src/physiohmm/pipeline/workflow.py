"""What the Snakefile needs: a study's plan, and each rule's inputs, parameters and resources."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from physiohmm.errors import InputError
from physiohmm.io.files import read_text
from physiohmm.pipeline.folder import ResultsFolder
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.launcher import STUDY_FILE, name_python_for_the_shell, root
from physiohmm.pipeline.plan import Plan
from physiohmm.pipeline.resolution import resolve
from physiohmm.pipeline.study_file import read_settings

# Megabytes and minutes: a base, and what each megabyte of input adds.
_NEEDS = {
    "fetch": ((1000, 0), (120, 0)),
    "load": ((800, 2), (10, 0.02)),
    "features": ((1200, 1), (10, 0.05)),
    "quantize": ((1500, 3), (30, 0.2)),
    "train": ((1500, 5), (60, 1)),
    "select": ((1500, 4), (20, 0.1)),
    "decode": ((1200, 1), (20, 0.1)),
}
_OTHER_NEEDS = ((1000, 4), (15, 0.05))


def plan_of(config: Mapping[str, Any], files: list[Path]) -> Plan:
    """The study in `config`, which came from `files`; without one, the demo."""
    values = dict(config)
    source = Path(files[-1]) if files else None
    if STUDY_FILE in values:
        source = Path(str(values.pop(STUDY_FILE)))
        values = read_settings(source) | values
    elif not files and not values.keys() & {"task", "samples", "dataset"}:
        source, values = None, read_settings(root() / "config" / "config.yaml") | values
    else:
        for file in files:
            # Our stricter reading replaces Snakemake's, except where something overrode the file.
            ours, theirs = read_settings(Path(file)), yaml.safe_load(read_text(Path(file)))
            values |= {
                name: ours[name]
                for name in ours
                if values.get(name) == theirs.get(name) and name in values
            }
    return Plan(resolve(values, source))


class Rules:
    """Each method makes a function of the wildcards, for one directive of a step's rule."""

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        name_python_for_the_shell()
        try:
            self.plan = plan_of(config, list(workflow.overwrite_configfiles))
            self.folder = ResultsFolder(self.plan)
            if workflow.is_main_process:
                self.folder.check()
                self.folder.prepare()
        except InputError as error:
            sys.exit(f"physiohmm: {error}")
        self.results = str(self.plan.results)

    def inputs(self, step: str) -> Callable[[Any], dict[str, Any]]:
        def of(wildcards: Any) -> dict[str, Any]:
            job = self.plan.job(step, wildcards)
            return job.inputs | ({"marker": job.output} if job.output in self.plan.markers else {})

        return of

    def job(self, step: str) -> Callable[[Any], Job]:
        return lambda wildcards: self.plan.job(step, wildcards)

    def memory(self, step: str) -> Callable[..., int]:
        return _scaled(*_NEEDS.get(step, _OTHER_NEEDS)[0])

    def minutes(self, step: str) -> Callable[..., int]:
        return _scaled(*_NEEDS.get(step, _OTHER_NEEDS)[1])


def _scaled(base: float, per_megabyte: float) -> Callable[..., int]:
    def need(wildcards: Any, input: Any, attempt: int) -> int:
        files = (file for path in map(Path, input) for file in (path, *path.glob("*")))
        megabytes = sum(file.stat().st_size for file in files if file.is_file()) / 1e6
        return int((base + per_megabyte * megabytes) * attempt)

    return need
