"""From settings to a study, checking everything that needs no recording to be read."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from physiohmm.datasets import public
from physiohmm.datasets.base import Dataset
from physiohmm.datasets.demos import SYNTHETIC
from physiohmm.errors import InputError, naming
from physiohmm.io.codings import code_table
from physiohmm.io.samples import FILE_COLUMNS, Sample, read_samples
from physiohmm.io.stages import stage_set
from physiohmm.measures.grouping import Grouping, grouping_of
from physiohmm.models.settings import Assembled, Saved
from physiohmm.pipeline.batches import batches_of
from physiohmm.pipeline.model_checks import (
    check_stagers,
    checked_models,
    open_saved,
    protocols_of,
    stagers_read,
    with_parts_named,
)
from physiohmm.pipeline.settings import DatasetChoice, StudySettings
from physiohmm.pipeline.study import Study
from physiohmm.pipeline.study_file import checked
from physiohmm.pipeline.sweeps import expanded
from physiohmm.wording import suggestion


def study_from(values: Mapping[str, Any], source: Path | None) -> Study:
    """The study that these settings describe. `source` is their file. Raises InputError."""
    where = source or "the study"
    settings, dataset, folder = checked(values, where), None, None
    task = settings.new_task()
    results = (settings.results or Path("results", source.stem if source else "study")).expanduser()
    if re.search(r"[{}]", str(results)):
        raise InputError(f"{where}: Snakemake cannot write to a folder with braces in its name")
    if choice := settings.dataset:
        if settings.scorers:
            raise InputError(f"{where}: `scorers` names columns of a sheet, so it needs `samples`")
        dataset = _dataset(choice, task.name)
        if defaults := {name: v for name, v in dataset.defaults.items() if name in task.options}:
            settings = checked({**defaults, **values}, where)
    variants = expanded(values)[1]
    with naming(where):
        given = with_parts_named(settings.models or {}, variants)
        saved = {
            name: open_saved(name, m, settings, results)
            for name, m in given.items()
            if isinstance(m, Saved)
        }
    stagers_of = {name: stagers_read(name, given, saved) for name in given}
    if choice and dataset:
        folder = _data_folder(choice, dataset, results)
        samples = dataset.samples(folder, task.name, signals="signal" in task.sources)
        folder = None if choice.path else folder
    else:
        assert settings.samples is not None
        columns = [c for stagers in stagers_of.values() for s in stagers for c in s.columns]
        samples = read_samples(
            settings.samples.expanduser(),
            must_exist=not settings.skip_bad,
            scorers=settings.scorers,
            stagers=[column for column in dict.fromkeys(columns) if column not in FILE_COLUMNS],
        )
    try:
        code_table(settings.coding)
        stage_set(settings.stages or "aasm")
        samples = sorted(_with_channels(samples, settings), key=lambda sample: sample.recording)
        models = checked_models(
            settings,
            given or {"default": settings.new_task().default_model(samples)},
            saved,
            samples,
        )
        stagers = {name: stagers_of.get(name, ()) for name in models}
        check_stagers(settings, stagers, samples)
        protocol, protocols = protocols_of(settings, models, samples)
        grouping = _grouping(settings, samples)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    batches = batches_of(samples, dataset.recordings_per_job if dataset else None)
    settings = settings.model_copy(update={"models": models})
    needs_data = any(
        not isinstance(model, Assembled)
        and (name not in saved or saved[name].predictor.feature_names)
        for name, model in models.items()
    )
    return Study(
        settings,
        source,
        results,
        samples,
        batches,
        protocol,
        protocols,
        variants,
        stagers,
        needs_data,
        dataset,
        folder,
        grouping,
    )


def _grouping(settings: StudySettings, samples: list[Sample]) -> Grouping | None:
    if (compare := settings.compare) is None:
        return None
    with naming("compare"):
        return grouping_of(samples, compare.by, compare.baseline, compare.adjust)


def _dataset(choice: DatasetChoice, task: str) -> Dataset:
    if choice.name not in (names := [*public.NAMES, *SYNTHETIC]):
        raise InputError(f"unknown data set {choice.name!r}. {suggestion(choice.name, names)}")
    if choice.name in SYNTHETIC and (choice.subjects or choice.cohort or choice.path):
        raise InputError(f"the data set {choice.name} takes no settings")
    dataset = SYNTHETIC.get(choice.name) or public.public_dataset(
        choice.name, subjects=choice.subjects, cohort=choice.cohort
    )
    if task not in dataset.tasks:
        raise InputError(
            f"the data set {choice.name} suits {' and '.join(dataset.tasks)}, not {task}"
        )
    return dataset


def _data_folder(choice: DatasetChoice, dataset: Dataset, results: Path) -> Path:
    if dataset.synthetic:
        return results.absolute() / "data"
    if choice.path is None:
        return public.cache_folder(choice.name)
    if not (folder := choice.path.expanduser()).is_dir():
        raise InputError(f"{folder}: no such folder")
    return folder.absolute()


def _with_channels(samples: list[Sample], settings: StudySettings) -> list[Sample]:
    """Each row with the channels that the task reads: its own, or else the study's."""
    task, rows = settings.new_task(), []
    named = [role for role in task.roles if getattr(settings, role)]
    if named and not any(sample.signal for sample in samples) and any(s.features for s in samples):
        raise InputError(
            f"`{named[0]}` would be ignored, since the rows have `features` and no `signal`; a "
            "model uses all the columns of a feature table"
        )
    for sample in samples:
        channels = {
            role: names
            for role in (task.roles if sample.signal else ())
            if (names := sample.channels.get(role) or getattr(settings, role))
        }
        if sample.signal and not channels and task.needs_channels(sample):
            raise InputError(
                f"no channel is named for {sample.recording!r}: give `{'`, `'.join(task.roles)}` "
                "in the sheet or the study"
            )
        rows.append(replace(sample, channels=channels))
    return rows
