"""What the Snakefile needs: the study, its stamps, and care of the results folder."""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, ClassVar

import yaml

from physiohmm.errors import InputError
from physiohmm.io.files import read_text
from physiohmm.io.ledger import KEPT
from physiohmm.pipeline.fingerprints import LIBRARIES
from physiohmm.pipeline.folder import ResultsFolder
from physiohmm.pipeline.launcher import STUDY_FILE, name_python_for_the_shell, root
from physiohmm.pipeline.stamps import Stamps
from physiohmm.pipeline.study import Study
from physiohmm.pipeline.study_file import read_settings
from physiohmm.pipeline.validation import study_from

# With any of these, `config` is a study in itself, and not changes to the demo.
STUDY_SETTINGS = frozenset({"task", "samples", "dataset"})
STOPPED = "physiohmm stopped; finished work is kept."


def study_of(config: Mapping[str, Any], files: list[Path]) -> Study:
    """The study in `config`, which came from `files`; without one, the demo."""
    values = dict(config)
    source = Path(files[-1]) if files else None
    if STUDY_FILE in values:
        source = Path(str(values.pop(STUDY_FILE)))
        values = read_settings(source) | values
    elif not files and not values.keys() & STUDY_SETTINGS:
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
    return study_from(values, source)


def conda_versions(workflow: Any, *, may_create: bool) -> dict[str, str]:
    """The libraries' versions in the jobs' conda environment; empty ones if it is not there."""
    from snakemake.deployment.conda import Env
    from snakemake.exceptions import WorkflowError

    environment = Env(
        workflow,
        env_file=str(root() / "workflow" / "environment.yaml"),
        cleanup=workflow.deployment_settings.conda_cleanup_pkgs,
    )
    try:
        prefix = Path(environment.create() if may_create else environment.address)
    except WorkflowError as error:
        raise InputError(f"conda could not make the jobs' environment.\n{error}") from None
    folders = [str(path) for path in prefix.glob("lib/python*/site-packages")]
    return {
        name: next((library.version for library in distributions(name=name, path=folders)), "")
        for name in LIBRARIES
    }


class Run:
    """One Snakemake run of a study. It uses no `onstart`, which a module's user would not get.

    Parameters
    ----------
    config : mapping
    workflow : snakemake.workflow.Workflow
    """

    active: ClassVar[Run | None] = None  # The run that has begun in this process, until it ends.

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        name_python_for_the_shell()
        self._workflow, self._is_prepared = workflow, False
        # As a module, we must not take the parent's --configfile for our study.
        is_main = workflow.modifier.is_main_snakefile()
        try:
            self.study = study_of(config, list(workflow.overwrite_configfiles) if is_main else [])
            self._folder = ResultsFolder(self.study)
            if workflow.is_main_process:
                self._folder.check()
                self._folder.prepare()
            self._stamps = Stamps(self.study, check_files=workflow.is_main_process)
        except (InputError, OSError) as error:
            sys.exit(f"physiohmm: {error}")

    def stamp(self, rule: str, name: str) -> Callable[[Any], str]:
        """An input function for the stamp of a job, whose `name` may hold wildcards."""

        def path(wildcards: Any) -> str:
            self._prepare()
            return str(self._stamps[rule, name.format(**wildcards)].path)

        return path

    def all_stamps(self, wildcards: Any) -> list[str]:
        """An input function for every stamp, so that a dry run shows what a new one reruns."""
        self._prepare()
        return [str(stamp.path) for stamp in self._stamps.values()]

    def files(self, batch: str, columns: Sequence[str] | None = None) -> list[str]:
        """The user's files that a batch names in these columns; by default, those for features."""
        if self.study.fetch_folder:
            return [f"{self.study.results}/work/fetch/{batch}.done"]
        columns = columns or self.study.settings.new_task().sources
        near, files = Path.cwd().parent, self.study.batches[batch].files(columns).values()
        # A relative path stays the same when a study moves with its data.
        paths = {
            os.path.relpath(file) if file.is_relative_to(near) else str(file) for file in files
        }
        # Snakemake would take braces for wildcards. The job's stamp covers such a file too.
        return sorted(path for path in paths if not {"{", "}"} & set(path))

    def model_file(self, model: str, fold: str) -> str:
        """The file of a fold's model. The date of a given one counts for nothing."""
        from snakemake.io import ancient

        file = self.study.model_file(model, fold)
        return ancient(file) if self.study.given_model(model) else file

    def stagings(self, model: str, batches: Iterable[str]) -> list[str]:
        """The files of other programs' stages that a model reads for these batches."""
        jobs = self.study.stagings(model, batches)
        return [f"{self.study.results}/work/stager/{job}.npz" for job in jobs]

    def running_jobs(self) -> list[tuple[str, dict[str, str]]]:
        """The rule and wildcards of each job that is running, or waiting in a cluster's queue."""
        units = list(self._workflow.scheduler.running)
        jobs = (job for unit in units for job in (unit.jobs if unit.is_group() else [unit]))
        rules = [rule.name for rule in self._workflow.rules]
        ordered = sorted(jobs, key=lambda job: (rules.index(job.rule.name), job.jobid))
        return [(job.rule.name, job.wildcards_dict) for job in ordered]

    def report(self) -> Path | None:
        """The report, if it is there and this run's targets include it."""
        report = self.study.results / "report.html"
        is_target = any(str(report) in job.output for job in self._workflow.dag.jobs)
        return report if is_target and report.exists() else None

    def end(self) -> list[str]:
        """Release the results folder. Returns the faults that jobs met in the user's input."""
        atexit.unregister(self._end_at_exit)
        Run.active = None
        faults = self._folder.end()
        if (kept := self.study.results / KEPT).is_dir():
            print(f"Files that were edited, or were in the way, are in {kept}", file=sys.stderr)
        return faults

    def _prepare(self) -> None:
        """Input functions are the first code of ours to run once Snakemake is set to execute."""
        if self._is_prepared:
            return
        self._is_prepared, workflow = True, self._workflow
        executes = workflow.executor_plugin and not (workflow.dryrun or workflow.touch)
        begins = bool(executes and workflow.is_main_process)
        methods = workflow.deployment_settings.deployment_method
        try:
            if any(method.name == "CONDA" for method in methods):
                self._stamp_for_conda(may_create=begins)
            if begins:
                self._folder.begin(self._stamps)
        except (InputError, OSError) as error:
            sys.exit(f"physiohmm: {error}")
        if begins:
            workflow.iocache.clear()
            Run.active = self
            atexit.register(self._end_at_exit)

    def _stamp_for_conda(self, *, may_create: bool) -> None:
        """Key the stamps by the jobs' libraries, so that no result mixes two sets of versions."""
        libraries = conda_versions(self._workflow, may_create=may_create)
        self._stamps = Stamps(self.study, self._workflow.is_main_process, libraries)

    def _end_at_exit(self) -> None:
        """Under plain `snakemake`, end with what the user has to mend, which it would bury."""
        if faults := self.end():
            print(f"\n{STOPPED}", *faults, sep="\n  ", file=sys.stderr)
        elif (report := self.study.results / "report.html").exists():
            print(f"\nThe report is {report}", file=sys.stderr)
