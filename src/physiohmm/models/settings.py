"""The settings that kinds of model share. The docstrings here are the manual's text.

A setting left at None is filled in by the task, from the amount of training data.
"""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from physiohmm.io.archive import KINDS

if TYPE_CHECKING:
    import numpy as np

    from physiohmm.io.records import Facts
    from physiohmm.markov import HiddenModel
    from physiohmm.models.initialization import TrainingProblem

Size = Annotated[int, Field(ge=1, le=64, strict=True)]
Sizes = Size | Annotated[list[Size], Field(min_length=1, max_length=20)]
CodebookSize = Annotated[int, Field(ge=2, le=4096, strict=True)]
CodebookSizes = CodebookSize | Annotated[list[CodebookSize], Field(min_length=1, max_length=20)]
CHOICES = ("states", "codewords", "components", "order")
STARTS_TOGETHER = 4


def count(most: int, least: int = 1) -> object:
    """The constraint on a setting that counts something."""
    return Field(ge=least, le=most, strict=True)


def _listed(value: object) -> object:
    if value == []:
        raise ValueError("is empty; name some, or leave it out to use all")
    return [value] if isinstance(value, str) else value


class Checked(BaseModel):
    """Immutable settings that refuse unknown names."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )


class ModelSettings(Checked):
    """Settings of every kind."""

    kind: str
    decoder: Literal["viterbi", "posterior"] = "viterbi"
    """The most probable path, or each step's most probable label."""

    @property
    def n_parts(self) -> int:
        """The pieces of training that do not depend on each other."""
        return 1

    @property
    def needs(self) -> set[str]:
        """Names for what `recording_fault` asks of a recording."""
        return set()

    @property
    def origin(self) -> str | None:
        """Where the model comes from, for the report, unless the study makes it."""
        return None

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the study's models that it is made of."""
        return ()

    def recording_fault(self, facts: Facts) -> str | None:
        """Why a recording that is otherwise sound does not suit this model, if so."""
        return None

    def filled(self, defaults: Mapping[str, object]) -> Self:
        """With `defaults` for those settings that this kind has and that were left at None."""
        unset = {name for name, value in self if value is None}
        return self.model_copy(update={name: defaults[name] for name in unset & defaults.keys()})

    def candidates(self) -> list[Self]:
        """Settings for each combination of the values in lists."""
        lists = {name: value for name, value in self if name in CHOICES and isinstance(value, list)}
        combinations = product(*lists.values())
        return [self.model_copy(update=dict(zip(lists, c, strict=True))) for c in combinations]


def register_kind[Kind: type[ModelSettings]](cls: Kind) -> Kind:
    """Make a settings class available under the default of its field `kind`."""
    settings: type[ModelSettings] = cls
    KINDS.add(settings.model_fields["kind"].default, cls, cls.__module__)
    return cls


def chosen(value: int | list[int] | None) -> int:
    """A size, once its list has been chosen among and its default filled in."""
    if not isinstance(value, int):
        raise TypeError(f"a size must be settled before training, and is {value}")
    return value


class Trained(ModelSettings):
    """Settings of every kind that is trained in the study."""

    amplitude: Literal["relative", "absolute"] = "relative"
    """Sleep: `absolute` also uses amplitudes in microvolts, and needs calibrated channels."""
    context: bool | None = None
    """Sleep and events: show the model each epoch's neighbours too. By default only `hybrid` does,
    and not for AF."""
    features: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    """Sleep and events: use only these channels or features, such as `[eeg1, "*_log_delta"]`."""
    training_subjects: Annotated[int, count(1_000_000)] | None = None
    """Train on only so many subjects of each fold, which `seed` chooses."""
    seed: Annotated[int, count(2**63, 0)] | None = None
    """Sets this model's starts and its choice of subjects, but not the folds. By default the
    study's."""

    @property
    def needs(self) -> set[str]:
        return {"amplitude"} if self.amplitude == "absolute" else set()

    def recording_fault(self, facts: Facts) -> str | None:
        faults = [channel.amplitude_fault for channel in facts.quality if channel.amplitude_fault]
        if faults and self.amplitude == "absolute":
            return f"{faults[-1]}, since a model has `amplitude: absolute`"
        return None

    def values_per_step(self, n_groups: int) -> int:
        """The width of its largest trellis, if a model holds `states` states `n_groups` times."""
        return n_groups


class Generative(Trained):
    """Settings of `discrete`, `mixture`, `autoregressive`, `mealy` and `duration`."""

    states: Sizes | None = None
    """Hidden states for each label, or in all if not `supervised`."""
    supervised: bool = True
    """Sleep: if false, states are free, and are named afterwards from the training labels."""
    topology: (
        Literal["ergodic", "left-to-right", "left-to-right-skip", "cyclic"]
        | list[list[bool]]
        | None
    ) = None
    """Which states may follow which, among those that `states` counts; or a mask of 0 and 1."""
    restarts: Annotated[int, count(1024)] = 4
    """Seeded starts. The one with the highest training objective wins."""
    training: Literal["baum-welch", "viterbi", "conditional"] = "baum-welch"
    """`conditional` follows Baum-Welch with gradient training of the labels' probability."""
    max_iterations: Annotated[int, count(100_000)] = 40
    """A start that gets this far is reported as capped."""
    tolerance: float = Field(2e-4, ge=0)
    """A start has converged when an iteration gains less log-likelihood than this per step."""
    selection: Literal["kappa", "likelihood", "aic", "bic"] = "kappa"
    """How a list of values is chosen among, inside each training fold."""
    scaling: bool = True
    """Standardise the features."""
    projection: bool | None = None
    """Project the features on their linear discriminants. Sleep does so when `supervised`."""
    evidence_weight: float | None = Field(None, gt=0, le=100)
    """In decoding, the weight of the emissions against the chain."""

    @property
    def n_parts(self) -> int:
        return -(-self.restarts // STARTS_TOGETHER)

    def values_per_step(self, n_groups: int) -> int:
        states = len(self.topology) if isinstance(self.topology, list) else self.states or 2
        return n_groups * (max(states) if isinstance(states, list) else states)

    def defaults(self, problem: TrainingProblem) -> dict[str, object]:
        """Values for this kind's own settings, where neither the user nor the task has set any."""
        return {}

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        """One random start for training. Every setting has its value by then."""
        raise NotImplementedError

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        """A clause for the report's methods, given a phrase for what was `observed`."""
        return f"each with {self.kind} emissions over {observed}"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.supervised and self.training == "conditional":
            raise ValueError("conditional training needs `supervised: true`")
        if isinstance(self.topology, list):
            size = len(self.topology)
            if not size or not all(len(row) == size and any(row) for row in self.topology):
                raise ValueError("a topology mask must be square, with a 1 in every row")
            if self.states not in (None, size):
                raise ValueError(f"this topology mask has {size} states; leave `states` out")
        if self.selection != "kappa" and isinstance(getattr(self, "codewords", None), list):
            raise ValueError("likelihoods of different codebooks do not compare; select by kappa")
        return self


class Quantized(Generative):
    """Settings of `discrete`, `mealy` and `duration`, which observe codewords."""

    codewords: CodebookSizes | None = None
    """The size of the codebook."""
    quantizer: Literal["kmeans", "lvq"] = "kmeans"
    """`lvq` goes on to move the k-means codewords so that they separate the labels."""

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        return f"each emitting {observed}"


@register_kind
class Hybrid(Trained):
    """Classifiers score the states and arcs of a chain."""

    kind: Literal["hybrid"] = "hybrid"
    decoder: Literal["viterbi", "posterior"] = "posterior"
    """The most probable path, or each step's most probable label."""
    members: Annotated[int, count(32, 2)] = 4
    """Networks, or for beats sets of trees, to average; two or more."""
    hidden: Annotated[int, count(2048)] = 128
    """Units in a network's first hidden layer."""
    passes: Annotated[int, count(1000)] | None = None
    """Passes over the training data; for beats, rounds of boosting."""
    pretrained: bool | None = None
    """Sleep: start from the built-in model. By default it does so wherever it can."""

    @property
    def n_parts(self) -> int:
        return self.members


class Assembled(ModelSettings):
    """A kind that is put together from other models, or from another program's output."""


class Stager(Assembled):
    """A kind that stands for another program's stages."""

    @property
    def key(self) -> str:
        """Names the program's output, in a file's name too. Equal keys mean equal output."""
        raise NotImplementedError

    @property
    def columns(self) -> tuple[str, ...]:
        """The sheet's columns of files that it reads."""
        return ("signal",)

    @property
    def version(self) -> str:
        """That of the program, if we run it."""
        return ""

    @property
    def origin(self) -> str:
        return "another program's"


class Given(ModelSettings):
    """A kind whose model is trained already."""


@register_kind
class Pretrained(Given):
    """The task's built-in model. It is the default for a study without annotations."""

    kind: Literal["pretrained"] = "pretrained"

    @property
    def origin(self) -> str:
        return "the built-in one"

    @property
    def needs(self) -> set[str]:
        return {"pretrained"}


@register_kind
class Saved(Given):
    """A model from an earlier study. Unless `decoder` is set, it decodes as it did there."""

    kind: Literal["saved"] = "saved"
    path: Path
    """That study's `<results>/<model>/model.npz`."""

    @property
    def model_path(self) -> Path:
        return self.path.expanduser()

    @property
    def origin(self) -> str:
        return "from an earlier study"
