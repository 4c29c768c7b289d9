"""Checking a study's models against its task and its rows, and giving each its folds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from physiohmm.errors import InputError, naming
from physiohmm.io.archive import KINDS
from physiohmm.io.samples import Sample
from physiohmm.models.settings import Generative, ModelSettings, Saved, Stager, Trained
from physiohmm.pipeline.folds import Protocol, applied, described, protocol_of, with_fewer_subjects
from physiohmm.pipeline.settings import StudySettings
from physiohmm.pipeline.sweeps import Variant
from physiohmm.tasks.base import Task
from physiohmm.tasks.trained import TrainedModel
from physiohmm.wording import suggestion

RESERVED = ("work", "logs", "data", "outdated", "kept", "features", "figures", "tables", "report")

_MOST_PARTS = 32

Models = Mapping[str, ModelSettings]


def with_parts_named(models: Models, variants: Mapping[str, Variant]) -> dict[str, ModelSettings]:
    """Check each fused model's parts, and put a sweep's models in the place of its name."""
    checked = dict(models)
    for name, model in models.items():
        parts: list[str] = []
        for typed in model.parts:
            parts += [n for n, variant in variants.items() if variant.sweep == typed] or [typed]
        for part in parts:
            if part not in models:
                known = suggestion(part, [other for other in models if other != name])
                raise InputError(f"models.{name}: the study has no model {part!r}. {known}")
            if models[part].parts:
                raise InputError(f"models.{name}: {part!r} is fused itself; list its parts instead")
        if len(set(parts)) < len(parts) or len(parts) > _MOST_PARTS:
            raise InputError(f"models.{name}: list each part once, and {_MOST_PARTS} at most")
        if parts:
            checked[name] = model.model_copy(update={"of": parts})
    return checked


def open_saved(name: str, model: Saved, settings: StudySettings, results: Path) -> TrainedModel:
    """A saved model, if it suits the study."""
    if not (path := model.model_path).is_file():
        raise InputError(f"models.{name}: {model.path} does not exist")
    if path.resolve().is_relative_to(results.resolve()):
        raise InputError(
            f"models.{name}: {model.path} lies among this study's own results, which a run "
            "replaces; copy it elsewhere, or choose another folder for `results`"
        )
    trained = TrainedModel.load(path)
    if (trained.task, trained.epoch) != (settings.task, settings.epoch):
        raise InputError(
            f"{path}: was trained for {trained.task} with an epoch of {trained.epoch:g} s, "
            f"not for {settings.task} with {settings.epoch:g} s"
        )
    if trained.predictor.stagers and trained.labels != settings.new_task().labels:
        raise InputError(
            f"{path}: reads other stagers as {' '.join(trained.labels)}; set `stages` so"
        )
    return trained


def stagers_read(
    name: str, models: Models, saved: Mapping[str, TrainedModel]
) -> tuple[Stager, ...]:
    """The other programs whose stages a model needs."""
    if isinstance(model := models[name], Stager):
        return (model,)
    if name in saved:
        return saved[name].predictor.stagers
    return tuple(stager for part in model.parts for stager in stagers_read(part, models, saved))


def checked_models(
    settings: StudySettings,
    models: Models,
    saved: Mapping[str, TrainedModel],
    samples: Sequence[Sample],
) -> dict[str, ModelSettings]:
    """With what the rows decide filled in. A saved model keeps its decoder, unless one is set."""
    task, checked = settings.new_task(), {}
    if fault := task.study_fault():
        raise InputError(fault)
    if len({name.casefold() for name in models}) < len(models):
        raise InputError("two models' names differ only in case")
    for name, model in models.items():
        if not re.fullmatch(r"[^\W_][\w+-]{0,59}", name) or name.casefold() in RESERVED:
            raise InputError(
                f"a model cannot be named {name!r}: use letters, digits, - and _, and none of "
                f"{', '.join(RESERVED)}"
            )
        if fault := settings_fault(task, model) or task.model_fault(model, samples):
            raise InputError(f"models.{name}: {fault}")
        if name in saved and "decoder" not in model.model_fields_set:
            model = model.model_copy(update={"decoder": saved[name].settings.decoder})
        checked[name] = task.settled(model, samples)
    return checked


def check_stagers(
    settings: StudySettings, stagers: Mapping[str, Sequence[Stager]], samples: Sequence[Sample]
) -> None:
    """Raise InputError unless every other program that a model reads can be had."""
    task = settings.new_task()
    for name, stager in [(model, one) for model, some in stagers.items() for one in some]:
        with naming(f"models.{name}"):
            if fault := task.model_fault(stager, samples):
                raise InputError(fault)
            if settings.complete and isinstance(settings.model(name), Stager):
                raise InputError(
                    "another program cannot finish a night; fuse it, with `kind: fused`"
                )
            _ = stager.version  # It raises if the program is not installed.


def settings_fault(task: Task[Any], model: ModelSettings) -> str | None:
    """Why a task cannot use a model with these settings on any data, if so."""
    if not isinstance(model, (*task.kinds, Saved)):
        kinds = [name for name in KINDS.names() if issubclass(KINDS[name], (*task.kinds, Saved))]
        return f"{task.name} takes the kinds {', '.join(kinds)}"
    if unused := sorted(model.model_fields_set & task.unused):
        return f"`{unused[0]}` has no meaning for {task.name}"
    width = model.values_per_step(task.n_state_groups(model)) if isinstance(model, Trained) else 0
    if width > task.most_values_per_step:
        return (
            f"{width:,} values for each step is past the limit of "
            f"{task.most_values_per_step:,}; lower `states` or `longest`"
        )
    return None


def protocols_of(
    settings: StudySettings, models: Models, samples: Sequence[Sample]
) -> tuple[Protocol, dict[str, Protocol]]:
    """That of a model which is trained on all that it may be, and each model's own."""
    task, scored = settings.new_task(), {s.subject for s in samples if s.annotation}
    # A fused model learns from the labels if it can be tested on other subjects.
    learners = {
        name
        for name, model in models.items()
        if isinstance(model, Trained) or (model.parts and len(scored) > 1)
    }
    full = given = applied(samples)
    if not task.tests_models:
        full, given = described(samples), described(())
    elif learners or settings.complete:
        full = protocol_of(settings, samples)
        given = replace(given, name="complete") if settings.complete else given
    subjects, protocols = {sample.recording: sample.subject for sample in samples}, {}
    for name, model in models.items():
        follows_parts = not learners.isdisjoint(model.parts)
        protocol = full if name in learners or follows_parts else given
        with naming(f"models.{name}"):
            if isinstance(model, Trained) and (count := model.training_subjects):
                protocol = with_fewer_subjects(protocol, samples, count, settings.seed_of(name))
            fewest = min(len({subjects[row] for row in fold.train}) for fold in protocol.folds)
            if fault := selection_fault(model, fewest, bool(scored)):
                raise InputError(fault)
        protocols[name] = protocol
    return full, protocols


def selection_fault(model: ModelSettings, n_subjects: int, has_labels: bool) -> str | None:
    """Why a model's listed sizes cannot be chosen among with so many training subjects, if so."""
    if not isinstance(model, Generative) or model.selection in ("aic", "bic"):
        return None
    if len(model.candidates()) == 1:
        return None
    if model.selection == "kappa" and not has_labels:
        return (
            "without annotations, a list of values cannot be chosen among by kappa; set "
            "`selection` to likelihood, aic or bic"
        )
    return (
        "choosing among listed values needs two training subjects or more"
        if n_subjects < 2
        else None
    )
