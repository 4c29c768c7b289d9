"""A study with everything filled in: its rows, its models and its folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from physiohmm.datasets import public
from physiohmm.datasets.base import Dataset
from physiohmm.datasets.demos import SYNTHETIC
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.codings import code_table
from physiohmm.io.records import StudyModel
from physiohmm.io.samples import Sample, read_samples
from physiohmm.models import designs
from physiohmm.pipeline.protocol import Protocol, applied, protocol_of
from physiohmm.pipeline.settings import DatasetChoice, Study
from physiohmm.pipeline.study_file import DESIGNS, checked, suggestion
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.sleep import builtin
from physiohmm.tasks.sleep.stages import stage_set

RESERVED = ("work", "logs", "data", "outdated", "kept", "figures", "tables", "report")

_FEW_SUBJECTS = 10


@dataclass(frozen=True)
class Resolved:
    """`source` is the study file, and `data` the folder into which a data set is fetched."""

    study: Study
    source: Path | None
    results: Path
    samples: list[Sample]
    models: dict[str, designs.AnyDesign]
    protocols: dict[str, Protocol]
    dataset: Dataset | None
    data: Path | None


def resolve(values: Mapping[str, Any], source: Path | None) -> Resolved:
    """Check everything that can be checked without reading a recording."""
    where = source or "the study"
    study, dataset, data = checked(values, where), None, None
    results = (study.results or Path("results", source.stem if source else "study")).expanduser()
    if re.search(r"[{}]", str(results)):
        raise InputError(f"{where}: Snakemake cannot write to a folder with braces in its name")
    if study.dataset:
        dataset = _dataset(study.dataset, study.task)
        if study.task == "sleep":
            study = checked({**dataset.defaults, **values}, where)
        data = _data_folder(study, dataset, results)
        samples = dataset.samples(data, study.task)
        data = None if study.dataset and study.dataset.path else data
    else:
        assert study.samples is not None
        samples = read_samples(study.samples.expanduser(), must_exist=not study.skip_bad)
    try:
        code_table(study.coding)
        stage_set(study.stages or "aasm")
        _check_channels_are_read(study, samples)
        samples = sorted((_with_channels(s, study) for s in samples), key=lambda s: s.recording)
        models = study.models or {"default": _recommended(study, samples)}
        _check_models(study, models, samples, results)
        models = {name: _with_saved_decoder(study, design) for name, design in models.items()}
        trained = any(isinstance(design, designs.Trained) for design in models.values())
        own = protocol_of(study, samples) if trained or study.complete else applied(samples)
        _check_selection(models, own, samples)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    given = replace(applied(samples), name="complete") if study.complete else applied(samples)
    protocols = {n: own if isinstance(d, designs.Trained) else given for n, d in models.items()}
    return Resolved(study, source, results, samples, models, protocols, dataset, data)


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


def _data_folder(study: Study, dataset: Dataset, results: Path) -> Path:
    assert study.dataset is not None
    if dataset.synthetic:
        return results.absolute() / "data"
    if study.dataset.path is None:
        return public.cache_folder(study.dataset.name)
    if not (folder := study.dataset.path.expanduser()).is_dir():
        raise InputError(f"{folder}: no such folder")
    return folder.absolute()


def _check_channels_are_read(study: Study, samples: list[Sample]) -> None:
    named = [role for role in binding(study).roles if getattr(study, role)]
    if named and not any(sample.signal for sample in samples) and any(s.features for s in samples):
        raise InputError(
            f"`{named[0]}` would be ignored, since the rows have `features` and no `signal`; a "
            "model uses all the columns of a feature table"
        )


def _with_saved_decoder(study: Study, design: Any) -> Any:
    """A saved model, checked against the study, with its own decoder unless another is set."""
    if design.kind != "saved":
        return design
    stored = archive.load(path := design.path.expanduser())
    if not isinstance(stored, StudyModel):
        raise InputError(f"{path}: not a study's model; use <results>/<model>/model.npz")
    if (stored.task, stored.epoch) != (study.task, study.epoch):
        raise InputError(
            f"{path}: was trained for {stored.task} with an epoch of {stored.epoch:g} s, "
            f"not for {study.task} with {study.epoch:g} s"
        )
    if "decoder" in design.model_fields_set:
        return design
    # A model that records no decoder had its kind's default.
    decoder = stored.design.get("decoder") or DESIGNS[stored.design["kind"]]().decoder
    return design.model_copy(update={"decoder": decoder})


def _check_selection(models: Mapping[str, Any], protocol: Protocol, samples: list[Sample]) -> None:
    subjects = {sample.recording: sample.subject for sample in samples}
    fewest = min(len({subjects[name] for name in fold.train}) for fold in protocol.folds)
    for name, design in models.items():
        if len(design.candidates()) == 1 or design.selection in ("aic", "bic"):
            continue
        if design.selection == "kappa" and not any(sample.annotation for sample in samples):
            raise InputError(
                f"models.{name}: without annotations, a list of values cannot be chosen among by "
                "kappa; set `selection` to likelihood, aic or bic"
            )
        if fewest < 2:
            raise InputError(
                f"models.{name}: choosing among listed values needs two training subjects or more"
            )


def _with_channels(sample: Sample, study: Study) -> Sample:
    roles = binding(study).roles if sample.signal else ()
    channels: dict[str, Any] = {
        role: (getattr(sample, role) or getattr(study, role)) if role in roles else ()
        for role in ("eeg", "eog", "emg", "ecg")
    }
    if roles and not any(channels.values()) and not (sample.beats and study.task == "sleep"):
        raise InputError(
            f"no channel is named for {sample.recording!r}: give `{'`, `'.join(roles)}` in the "
            "sheet or the study"
        )
    return replace(sample, **channels)


def _recommended(study: Study, samples: list[Sample]) -> Any:
    """The built-in model where there are no labels, or too few to beat it."""
    scored = {sample.subject for sample in samples if sample.annotation}
    if study.task == "sleep":
        finishing = study.complete and len(scored) < _FEW_SUBJECTS
        if not scored or (finishing and not _builtin_fault(study, samples)):
            return designs.Pretrained()
    return binding(study).task().recommended


def _builtin_fault(study: Study, samples: list[Sample]) -> str | None:
    if lacking := [sample.recording for sample in samples if not sample.eeg]:
        return f"the built-in model needs a `signal` with an `eeg` channel; {lacking[0]!r} has none"
    return builtin.fault(binding(study).stages, study.epoch)


def _check_models(
    study: Study, models: Mapping[str, Any], samples: list[Sample], results: Path
) -> None:
    task = binding(study).task()
    if len({name.casefold() for name in models}) < len(models):
        raise InputError("two models' names differ only in case")
    for name, design in models.items():
        if not re.fullmatch(r"[^\W_][\w+-]{0,59}", name) or name.casefold() in RESERVED:
            raise InputError(
                f"a model cannot be named {name!r}: use letters, digits, - and _, and none of "
                f"{', '.join(RESERVED)}"
            )
        if design.kind not in (kinds := task.kinds | {"saved"}):
            raise InputError(
                f"models.{name}: {study.task} takes the kinds {', '.join(sorted(kinds))}"
            )
        if unused := sorted(design.model_fields_set & task.unused):
            raise InputError(f"models.{name}: `{unused[0]}` has no meaning for {study.task}")
        if design.kind == "pretrained" and (fault := _builtin_fault(study, samples)):
            raise InputError(f"models.{name}: {fault}")
        if design.kind == "saved" and not design.path.expanduser().is_file():
            raise InputError(f"models.{name}: {design.path} does not exist")
        if design.kind == "saved" and design.path.expanduser().resolve().is_relative_to(
            results.resolve()
        ):
            raise InputError(
                f"models.{name}: {design.path} lies among this study's own results, which a run "
                "replaces; copy it elsewhere, or choose another folder for `results`"
            )
        if isinstance(design, designs.Trained):
            width = design.values_per_step(task.n_state_groups(design))
            if width > task.most_values_per_step:
                raise InputError(
                    f"models.{name}: {width:,} values for each step is past the limit of "
                    f"{task.most_values_per_step:,}; lower `states` or `longest`"
                )
        free = study.task == "sleep" and isinstance(design, designs.Generative)
        learns = isinstance(design, designs.Trained) and not free
        if learns and not any(sample.annotation for sample in samples):
            raise InputError(f"models.{name}: a `{design.kind}` model needs annotated recordings")
