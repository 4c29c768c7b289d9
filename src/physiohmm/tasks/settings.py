"""The settings of a study that a task reads. The docstrings here are the manual's text."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from physiohmm.io.limits import MAX_DAYS
from physiohmm.io.samples import channel_names
from physiohmm.models.settings import Checked, Stager


def listed_names(value: Any) -> Any:
    """A list as it is, text split at its commas, or a single value as a list."""
    if isinstance(value, str):
        return channel_names(value)
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(listed_names)]
HYPNOGRAM_OPTIONS = frozenset(
    {"stages", "coding", "epoch", "label_column", "label_duration", "scorers"}
)


def _by_column(value: Any) -> Any:
    return {"by": value} if isinstance(value, str) else value


def _by_event(value: Any) -> Any:
    if value is None or isinstance(value, dict):
        return value
    return {str(name): () for name in listed_names(value)}


def _as_word(value: Any) -> Any:
    """YAML reads a bare `no` as a truth value."""
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else value


class Compare(Checked):
    """Settings of `compare`. A bare column will do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    by: str
    """A column of the sheet, which holds groups or numbers."""
    baseline: Annotated[str | None, BeforeValidator(_as_word)] = None
    """The group that the others are compared with. Give it to treat numbers as groups."""
    adjust: Names = ()
    """Columns whose effects are taken out, such as `[age, sex]`."""


class TaskSettings(Checked):
    """Settings for reading recordings and labels, and for what is made of them."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    stages: str | list[str] | dict[str, Names] | None = None
    """`aasm` (the default), `rk`, `wake-rem-light-deep`, `wake-rem-nrem`, `wake-sleep`, a list of
    your own names, or a mapping of each name to the labels that it covers."""
    epoch: float = Field(30.0, ge=0.5, le=600)
    """Seconds in an epoch. For `events`, the default is 10 for AF and 60 for apnea."""
    units: dict[str, str] = Field(default_factory=dict)
    """The unit of each channel whose file does not give one, such as `{EEG: uV}`."""
    coding: str | dict[int, str] | None = None
    """What integer labels mean: a preset's name, or a mapping such as `{0: W, 1: REM}`."""
    label_column: str | None = None
    """The column of a hypnogram table that holds the stages, if several could."""
    label_duration: float | None = Field(None, gt=0, le=MAX_DAYS * 86_400)
    """Seconds for each line of a bare list of labels, if not one epoch."""
    trim_wake: float | None = Field(None, ge=0, le=MAX_DAYS * 1440)
    """Keep only this many minutes before the first and after the last scored sleep. For
    `hypnograms`, this holds only where lights-off or lights-on is not given."""
    complete: bool = False
    """Finish partly scored nights: keep the scored epochs, learn from them, fill in the rest."""
    scorers: Names = ()
    """Columns of the sheet that name [several scorers' files](experiments.md#several-scorers).
    Their majority is the reference."""
    events: Annotated[dict[str, Names] | None, BeforeValidator(_by_event)] = None
    """`events`: [the labels to find](events.md#references), such as `[AFIB]`, or a mapping of each
    name to the labels that it covers. All other time is labelled `none`."""
    compare: Annotated[Compare | None, BeforeValidator(_by_column)] = None
    """[Relate every measure](measures.md#comparing-groups) to a column of the sheet."""
    simulate: bool | None = None
    """`hypnograms`: test the models on simulated nights. By default, unless `compare` is set."""

    def stagers(self) -> list[Stager]:
        """Those of a study's models that are other programs."""
        return []
