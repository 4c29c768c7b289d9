"""A study's settings. The docstrings here are the manual's text."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from physiohmm.io.limits import MAX_DAYS
from physiohmm.models.designs import AnyDesign, Checked


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value if isinstance(value, list | tuple) else [value]


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _lower_case(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
TaskName = Annotated[
    Literal["sleep", "hypnograms", "beats", "waves", "segments"], BeforeValidator(_lower_case)
]


class DatasetChoice(Checked):
    """Settings of `dataset`. A bare name will do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, BeforeValidator(_lower_case)]
    """`sleep-edf`, `slpdb`, `mitdb`, `ludb`, `qtdb`, `synthetic-sleep` or `synthetic-ecg`."""
    path: Path | None = None
    """A local copy, to use instead of downloading."""
    subjects: Names | None = None
    """Only these subjects."""
    cohort: Literal["cassette", "telemetry", "both"] | None = None
    """Which part of Sleep-EDF."""


class Study(Checked):
    """Settings of a study."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    task: TaskName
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
    models: dict[str, Annotated[AnyDesign, Field(discriminator="kind")]] | None = None
    """Models by name; by default the task's recommended one, named `default`."""
    stages: str | list[str] | dict[str, Names] | None = None
    """`aasm` (the default), `rk`, `wake-rem-light-deep`, `wake-rem-nrem`, `wake-sleep`, a list of
    your own names, or a mapping of each name to the labels that it covers."""
    epoch: float = Field(30.0, ge=0.5, le=600)
    """Seconds in an epoch."""
    eeg: Names = ()
    """EEG channels, for the rows that name none."""
    eog: Names = ()
    """EOG channels, likewise."""
    emg: Names = ()
    """EMG channels, likewise."""
    ecg: Names = ()
    """ECG channels, likewise."""
    units: dict[str, str] = Field(default_factory=dict)
    """The unit of each channel whose file does not give one, such as `{EEG: uV}`."""
    coding: str | dict[int, str] | None = None
    """What integer labels mean: a preset's name, or a mapping such as `{0: W, 1: REM}`."""
    label_column: str | None = None
    """The column of a hypnogram table that holds the stages, if several could."""
    label_duration: float | None = Field(None, gt=0, le=MAX_DAYS * 86_400)
    """Seconds for each line of a bare list of labels, if not one epoch."""
    trim_wake: float | None = Field(None, ge=0, le=MAX_DAYS * 1440)
    """Keep only this many minutes before the first and after the last scored sleep."""
    complete: bool = False
    """Finish partly scored nights: keep the scored epochs, learn from them, fill in the rest."""
    skip_bad: bool = False
    """Go on without recordings that cannot be read. The report lists them."""
    jobs_per_fold: int = Field(1, ge=1, strict=True)
    """Spread each fold's starts or networks over this many jobs. Results do not change."""

    @property
    def dataset_name(self) -> str | None:
        return self.dataset.name if self.dataset else None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.samples is None) == (self.dataset is None):
            raise ValueError("give either `samples` or `dataset`")
        if self.models == {}:
            raise ValueError("`models` is empty; name a model, or leave the setting out")
        unused = [name for name, tasks in _ONLY_FOR.items() if self.task not in tasks]
        if given := [name for name in unused if getattr(self, name) != _default(name)]:
            raise ValueError(f"`{given[0]}` has no meaning in a study of {self.task}")
        if self.complete and self.trim_wake is not None:
            raise ValueError(
                "`trim_wake` needs whole hypnograms, so it does not go with `complete`"
            )
        return self


_HYPNOGRAM_TASKS = ("sleep", "hypnograms")
_ONLY_FOR = {
    **dict.fromkeys(("complete", "trim_wake"), ("sleep",)),
    "label_duration": _HYPNOGRAM_TASKS,
    **dict.fromkeys(("eeg", "eog", "emg"), ("sleep", "segments")),
    **dict.fromkeys(("stages", "coding", "epoch", "label_column"), (*_HYPNOGRAM_TASKS, "segments")),
}


def _default(name: str) -> object:
    return Study.model_fields[name].default
