"""What the Snakefile needs: the study, its stamps, and care of the results folder."""

import atexit
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from physiohmm.errors import InputError
from physiohmm.io.files import read_text
from physiohmm.io.ledger import KEPT
from physiohmm.pipeline.folder import ResultsFolder
from physiohmm.pipeline.launcher import STUDY_FILE, name_python_for_the_shell, root
from physiohmm.pipeline.stamps import Stamps
from physiohmm.pipeline.study import Study
from physiohmm.pipeline.study_file import read_settings
from physiohmm.pipeline.validation import study_from


def study_of(config: Mapping[str, Any], files: list[Path]) -> Study:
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
    return study_from(values, source)


class Run:
    """One Snakemake run of a study. It uses no `onstart`, which a module's user would not get.

    Parameters
    ----------
    config : mapping
    workflow : snakemake.workflow.Workflow
    """

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        name_python_for_the_shell()
        self._workflow, self._has_begun = workflow, False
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
            self._begin()
            return str(self._stamps[rule, name.format(**wildcards)].path)

        return path

    def all_stamps(self, wildcards: Any) -> list[str]:
        """An input function for every stamp, so that a dry run shows what a new one reruns."""
        self._begin()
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

    def given_model(self, model: str) -> list[str]:
        """The file of a model that is not trained in this study, or nothing."""
        from snakemake.io import ancient

        return [ancient(file)] if (file := self.study.given_model(model)) else []

    def _begin(self) -> None:
        """Input functions are the first code of ours to run once Snakemake is set to execute."""
        workflow = self._workflow
        executes = workflow.executor_plugin and not (workflow.dryrun or workflow.touch)
        if self._has_begun or not (executes and workflow.is_main_process):
            return
        self._has_begun = True
        try:
            self._folder.begin(self._stamps)
        except (InputError, OSError) as error:
            sys.exit(f"physiohmm: {error}")
        workflow.iocache.clear()
        atexit.register(self._end)

    def _end(self) -> None:
        """End with what the user has to mend, which Snakemake's own messages would bury."""
        faults, results = self._folder.end(), self.study.results
        if (kept := results / KEPT).is_dir():
            print(f"\nFiles that were edited, or were in the way, are in {kept}", file=sys.stderr)
        if faults:
            print(
                "\nphysiohmm stopped; finished work is kept.", *faults, sep="\n  ", file=sys.stderr
            )
        elif (report := results / "report.html").exists():
            print(f"\nThe report is {report}", file=sys.stderr)
