"""A study's settings. The docstrings here are the manual's text."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    create_model,
    model_validator,
)

from physiohmm.io.archive import KINDS
from physiohmm.models.settings import Checked, ModelSettings, Stager, Trained
from physiohmm.pipeline.startup import job_settings
from physiohmm.signals.recording import ROLES
from physiohmm.tasks.base import TASKS, Task
from physiohmm.tasks.settings import Names, TaskSettings, listed_names
from physiohmm.wording import suggestion


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _lower_case(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value


def _known_task(name: str) -> str:
    if TASKS.get(name) is None:
        raise ValueError(f"unknown task. {suggestion(name, TASKS.names())}")
    return name


def model_settings(values: Any) -> ModelSettings:
    """One model's settings, as the class that is registered for their `kind`."""
    if isinstance(values, ModelSettings):
        return values
    if not isinstance(values, dict) or not isinstance(values.get("kind"), str):
        kinds = ", ".join(KINDS.names())
        raise ValueError(f"needs a `kind`, as in {{kind: discrete}}; one of {kinds}")
    if (kind := KINDS.get(values["kind"])) is None:
        raise ValueError(f"unknown kind. {suggestion(values['kind'], KINDS.names())}")
    settings: ModelSettings = kind.model_validate(values)
    return settings


if TYPE_CHECKING:
    ChannelSettings = TaskSettings
else:
    ChannelSettings = create_model(
        "ChannelSettings",
        __base__=TaskSettings,
        __doc__="Channels.",
        **{
            role: (
                Names,
                Field((), description=f"{role.upper()} channels, for rows that name none."),
            )
            for role in ROLES
        },
    )


class DatasetChoice(Checked):
    """Settings of `dataset`. A bare name will do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, BeforeValidator(_lower_case)]
    """`sleep-edf`, `slpdb`, `mitdb`, `ludb`, `qtdb`, `afdb`, `apnea-ecg`, `synthetic-sleep`,
    `synthetic-ecg` or `synthetic-rhythm`."""
    path: Path | None = None
    """A local copy, to use instead of downloading."""
    subjects: Names | None = None
    """Only these subjects."""
    cohort: Literal["cassette", "telemetry", "both"] | None = None
    """Which part of Sleep-EDF."""


class StudySettings(ChannelSettings):
    """Settings of a study."""

    task: Annotated[str, BeforeValidator(_lower_case), AfterValidator(_known_task)]
    """What is to be labelled."""
    samples: Path | None = None
    """The sample sheet. Like every path here, it is relative to the folder where you run."""
    dataset: Annotated[DatasetChoice | None, BeforeValidator(_named)] = None
    """A data set by name, instead of `samples`."""
    results: Path | None = None
    """The folder for results; by default `results/<name of the study file>`."""
    seed: int = Field(0, ge=0, strict=True)
    """Sets the folds, the starts and the bootstrap."""
    folds: int = Field(10, ge=2, strict=True)
    """Cross-validation folds, by subject. As many as there are subjects leaves one out."""
    folds_by: str | None = None
    """A column of the sheet, such as `site`. Each of its values is a fold, instead of `folds`."""
    models: (
        dict[str, Annotated[SerializeAsAny[ModelSettings], BeforeValidator(model_settings)]] | None
    ) = None
    """Models by name; by default the task's recommended one, named `default`."""
    plugins: Names = ()
    """Python files with [your own](extending.md) features, emission families and classifiers."""
    skip_bad: bool = False
    """Go on without recordings that cannot be read. The report lists them."""
    jobs_per_fold: int = Field(1, ge=1, strict=True)
    """Spread each fold's starts or networks over this many jobs. Results do not change."""

    @property
    def dataset_name(self) -> str | None:
        return self.dataset.name if self.dataset else None

    def new_task(self, labels: tuple[str, ...] = ()) -> Task[Any]:
        """The study's task. `labels` are those found in the annotations."""
        return TASKS[self.task](self, labels)

    def model(self, name: str) -> ModelSettings:
        """The settings of one of the `models`."""
        return (self.models or {})[name]

    def stagers(self) -> list[Stager]:
        return [model for model in (self.models or {}).values() if isinstance(model, Stager)]

    def seed_of(self, name: str) -> int:
        """The seed with which one of the `models` is trained."""
        model = self.model(name)
        return model.seed if isinstance(model, Trained) and model.seed is not None else self.seed

    def __reduce__(self) -> tuple[Any, ...]:
        # Snakemake hands these to each job, where a plug-in's classes do not exist yet.
        values = self.model_dump(exclude_unset=True)
        for name, model in (self.models or {}).items():
            values["models"][name]["kind"] = model.kind
        return job_settings, (values,)

    @model_validator(mode="before")
    @classmethod
    def _with_plugins_and_defaults(cls, values: Any) -> Any:
        if files := values.get("plugins"):
            from physiohmm.plugins import load_plugins

            load_plugins(*map(str, listed_names(files)))
        task = TASKS.get(str(_lower_case(values.get("task"))))
        return task.default_settings(values) | values if task else values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.samples is None) == (self.dataset is None):
            raise ValueError("give either `samples` or `dataset`")
        if self.models == {}:
            raise ValueError("`models` is empty; name a model, or leave the setting out")
        task, fields = TASKS[self.task], ChannelSettings.model_fields
        unused = [name for name in fields if name not in {"units", *task.options, *task.roles}]
        if given := [name for name in unused if getattr(self, name) != fields[name].default]:
            raise ValueError(f"`{given[0]}` has no meaning in a study of {self.task}")
        if self.complete and self.trim_wake is not None:
            raise ValueError(
                "`trim_wake` needs whole hypnograms, so it does not go with `complete`"
            )
        return self
