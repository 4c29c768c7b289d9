"""Stamp files, which tell Snakemake of changes that it cannot see by itself.

Snakemake compares the times of files. It does not look at the package's code, and it remembers
settings only in `.snakemake/`. So a job also takes a stamp as an input, named by a key of its
settings, its code, its input files' content and the stamps before it. A new name is a new file,
which makes the job run again.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from physiohmm.io.archive import KINDS
from physiohmm.models.settings import Given, ModelSettings, Stager, Trained
from physiohmm.pipeline.batches import Batch
from physiohmm.pipeline.fingerprints import checksum, code_key, key, step_modules, versions
from physiohmm.pipeline.folds import Fold
from physiohmm.pipeline.sources import are_unchanged, status
from physiohmm.pipeline.study import Study
from physiohmm.plugins import plugin_files
from physiohmm.tasks.base import TASKS
from physiohmm.tasks.settings import HYPNOGRAM_OPTIONS


@dataclass(frozen=True)
class Stamp:
    """`direct_key` covers the job's own settings and code, and the file's name all it follows."""

    path: Path
    direct_key: str


class Stamps(dict[tuple[str, str], Stamp]):
    """A study's stamps, by rule and job name. Some rules share an earlier one's.

    Parameters
    ----------
    study : Study
    check_files : bool
        False in a job on a cluster, for which the main process has checked the input files.
    libraries : dict, optional
        The versions that the jobs use, if those are not this process's.
    """

    def __init__(
        self, study: Study, check_files: bool = True, libraries: dict[str, str] | None = None
    ) -> None:
        self._libraries = libraries or versions()
        self._study, self._check_files = study, check_files
        self._task, self._work = study.settings.new_task(), study.results / "work"
        self._code: dict[str, str] = {}
        for batch in study.batches.values():
            self._add_batch(batch)
        for name, scope in study.audits.items():
            needs = [sorted(study.models[model].needs) for model in scope.models]
            lights = [(row.recording, row.lights_off, row.lights_on) for row in scope.samples]
            settings = [study.settings.skip_bad, scope.training, scope.tests, needs, lights]
            settings.append(scope.needs_data)
            self._add("audit", name, settings, self._examples(scope.batches))
        for stager, batch in product(study.all_stagers.values(), study.batches.values()):
            self._add_stager(stager, batch)
        for name in study.parts_first:
            self._add_model(name, study.models[name])
        extras = [row.extra for row in study.samples]
        described = study.settings.model_dump(), extras, study.name, study.variants
        results = [job for job in self if job[0] in ("evaluate", "measure")]
        self._add("report", "report", described, results)

    def write(self) -> None:
        """Create the stamps that are new, and remove those that they replace."""
        for stamp in self.values():
            for other in stamp.path.parent.glob("*.stamp"):
                if other != stamp.path:
                    other.unlink()
            if not (stamp.path.is_file() and stamp.path.stat().st_size):
                stamp.path.parent.mkdir(parents=True, exist_ok=True)
                # With the time in it, Snakemake never takes it for an earlier one of that name.
                stamp.path.write_text(f"{stamp.direct_key} {time.time_ns()}\n")

    def _add(
        self,
        rule: str,
        name: str,
        settings: object,
        after: Iterable[tuple[str, str]],
        files: str = "",
    ) -> None:
        if rule not in self._code:
            code = code_key(step_modules(rule, self._task.name))
            self._code[rule] = key(
                code, self._libraries, _plugin_key([TASKS.plugins.get(self._task.name)])
            )
        direct = key(self._code[rule], self._task.name, settings)
        whole = key(direct, [self[earlier].path.name for earlier in after])
        file = ".".join(filter(None, [whole, files, "stamp"]))
        self[rule, name] = Stamp(self._work / "stamps" / rule / name / file, direct)

    def _add_batch(self, batch: Batch) -> None:
        settings, task, name = self._study.settings, self._task, batch.name
        fetched = [("fetch", name)] if self._study.fetch_folder else []
        if fetched:
            self._add("fetch", name, [settings.dataset_name, batch.recordings], [])
        labelling = (
            settings.model_dump(include={*HYPNOGRAM_OPTIONS, "trim_wake", "events"}),
            task.tests_models,
        )
        has_epoch = "epoch" in settings.model_fields_set
        rows = [
            (row.recording, row.channels, [len(row.paths([column])) for column in task.sources])
            for row in batch.samples
        ]
        reading = [rows, settings.units, settings.epoch, _plugin_key(task.feature_plugins())]
        reads_labels = "annotation" in task.sources or not all(r.has_data for r in batch.samples)
        readers = [stager.key for stager in settings.stagers()]
        reading.append([labelling, readers, has_epoch] if reads_labels else None)
        self._add("load", name, reading, fetched, self._files_key("load", batch, task.sources))
        subjects = [
            (row.subject, row.annotation is None, list(row.scorers)) for row in batch.samples
        ]
        files = self._files_key("annotate", batch, ["annotation"])
        self._add("annotate", name, [subjects, labelling], [("load", name)], files)

    def _files_key(self, rule: str, batch: Batch, columns: Sequence[str], job: str = "") -> str:
        """That of the present stamp while the files hold what the job read; else a new one."""
        job = job or batch.name
        stamps = sorted((self._work / "stamps" / rule / job).glob("*.*.stamp"))
        present = stamps[0].name.split(".")[1] if stamps else None
        if present and not self._check_files:
            return present
        files, record = batch.files(columns), self._work / rule / f"{job}.json"
        if present and are_unchanged(record, files, may_be_absent=bool(self._study.fetch_folder)):
            return present
        return key({name: status(path) for name, path in files.items()})

    def _add_stager(self, stager: Stager, batch: Batch) -> None:
        name = f"{stager.key}/{batch.name}"
        given = [bool(row.paths(stager.columns)) for row in batch.samples]
        settings = self._study.settings.model_dump(include={"stages", "coding", "skip_bad"})
        files = self._files_key("stager", batch, stager.columns, name)
        self._add("stager", name, [stager.version, settings, given], [("load", batch.name)], files)

    def _add_making(self, name: str, model: ModelSettings, fold: Fold) -> None:
        """The stamp of the jobs that train a fold's model, or that assemble it."""
        study, settings, job = self._study, self._study.settings, f"{name}/{fold.name}"
        batches = study.training_batches(name, fold.name)
        making: list[object] = [model.model_dump(exclude={"decoder"}), fold.train, fold.name]
        making += [settings.dataset_name, settings.epoch, settings.stages, settings.events]
        after = [*self._examples(batches), ("audit", study.audit_for(name))]
        if isinstance(model, Trained):
            plugins = [KINDS.plugins.get(model.kind), *self._task.feature_plugins()]
            making += [settings.seed_of(name), _plugin_key(plugins)]
            if len(model.candidates()) > 1:  # Then it decodes and scores inside the fold.
                making += [model.decoder, code_key(step_modules("evaluate", settings.task))]
            self._add("quantize", job, making, after)
            return
        making += [self._given(part) for part in model.parts]
        making += [stager.version for stager in study.stagers[name]]
        after += [made for part in model.parts for made in self._made(part, fold.name)]
        after += [("stager", staging) for staging in study.stagings(name, batches)]
        self._add("assemble", job, making, after)

    def _made(self, name: str, fold: str) -> list[tuple[str, str]]:
        """The stamp behind a fold's model, unless it is given."""
        job = self._study.maker(name, fold)
        return [(job[0] if job[0] == "assemble" else "quantize", job[1])] if job else []

    def _given(self, name: str) -> object:
        if not isinstance(model := self._study.models[name], Given):
            return None
        return checksum(self._task.given_file(model)), _plugin_key(KINDS.plugins.values())

    def _add_model(self, name: str, model: ModelSettings) -> None:
        study, settings, given = self._study, self._study.settings, self._given(name)
        for fold in study.protocols[name].folds:
            trained = self._made(name, fold.name)
            if trained and trained[0] not in self:
                self._add_making(name, model, fold)
            audit = "audit", study.audit_for(name, fold.name)
            for part, test in study.test_sets(name, fold.name).items():
                decoding = model.decoder, settings.complete, settings.seed, given, test.recordings
                after = [*trained, *self._examples(test.batches), audit]
                after += [("stager", staging) for staging in study.stagings(name, test.batches)]
                self._add("decode", f"{name}/{fold.name}/{part}", decoding, after)
        lights = [(row.lights_off, row.lights_on, row.lights_off_clock) for row in study.samples]
        values = [fold.value for fold in study.protocols[name].folds]
        after = [("decode", decoding) for decoding in study.decodings(name)]
        after += [("audit", study.audit_for()), *trained]
        self._add("evaluate", name, [settings.seed, model.decoder, given, lights, values], after)
        if name in study.measured_models:
            sheet = [(row.split, row.extra) for row in study.samples]
            self._add(
                "measure", name, [settings.seed, settings.compare, given, lights, sheet], after
            )

    @staticmethod
    def _examples(batches: Iterable[str]) -> list[tuple[str, str]]:
        return [("annotate", batch) for batch in batches]


def _plugin_key(plugins: Iterable[Path | None]) -> list[str]:
    return [checksum(file) for path in plugins if path for file in plugin_files(path)]
