"""What can be chosen about each kind of model. The docstrings here are the manual's text.

A setting left at None is filled in by the task, from the amount of training data.
"""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Size = Annotated[int, Field(ge=1, le=64, strict=True)]
Sizes = Size | Annotated[list[Size], Field(min_length=1, max_length=20)]
CodebookSize = Annotated[int, Field(ge=2, le=4096, strict=True)]
CodebookSizes = CodebookSize | Annotated[list[CodebookSize], Field(min_length=1, max_length=20)]
CHOICES = ("states", "codewords", "components", "order")
STARTS_TOGETHER = 4


def _count(most: int, least: int = 1) -> object:
    return Field(ge=least, le=most, strict=True)


class Checked(BaseModel):
    """Immutable settings that refuse unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )


class Design(Checked):
    """Settings of every kind."""

    decoder: Literal["viterbi", "posterior"] = "viterbi"
    """The most probable path, or each step's most probable label."""

    @property
    def n_parts(self) -> int:
        """The pieces of training that do not depend on each other."""
        return 1

    @property
    def needs(self) -> set[str]:
        """What a recording must offer this model: `amplitude`, or what the `builtin` one reads."""
        return set()

    def filled(self, defaults: Mapping[str, object]) -> Self:
        """With `defaults` for those settings that this kind has and that were left at None."""
        unset = {name for name, value in self if value is None}
        return self.model_copy(update={name: defaults[name] for name in unset & defaults.keys()})

    def candidates(self) -> list[Self]:
        """One design for each combination of the values in lists."""
        lists = {name: value for name, value in self if name in CHOICES and isinstance(value, list)}
        combinations = product(*lists.values())
        return [self.model_copy(update=dict(zip(lists, c, strict=True))) for c in combinations]


class Trained(Design):
    """Settings of every kind that is trained in the study."""

    amplitude: Literal["relative", "absolute"] = "relative"
    """Sleep: `absolute` also uses amplitudes in microvolts, and needs calibrated channels."""
    context: bool | None = None
    """Sleep: show the model each epoch's neighbours too. By default only `hybrid` does."""

    @property
    def needs(self) -> set[str]:
        return {"amplitude"} if self.amplitude == "absolute" else set()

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
    restarts: Annotated[int, _count(1024)] = 4
    """Seeded starts. The one with the highest training objective wins."""
    training: Literal["baum-welch", "viterbi", "conditional"] = "baum-welch"
    """`conditional` follows Baum-Welch with gradient training of the labels' probability."""
    max_iterations: Annotated[int, _count(100_000)] = 40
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


class Discrete(Quantized):
    """States emit codewords."""

    kind: Literal["discrete"] = "discrete"


class Mealy(Quantized):
    """Transitions emit codewords."""

    kind: Literal["mealy"] = "mealy"

    def values_per_step(self, n_groups: int) -> int:
        return super().values_per_step(n_groups) ** 2


class Duration(Quantized):
    """States emit codewords, and their stays have explicit lengths."""

    kind: Literal["duration"] = "duration"
    law: Literal["table", "lognormal", "negative-binomial"] = "negative-binomial"
    """The law of a stay's length."""
    longest: Annotated[int, _count(2000)] | None = None
    """The steps for which the law is followed. After that a stay ends at a constant rate."""

    def values_per_step(self, n_groups: int) -> int:
        return super().values_per_step(n_groups) * 2 * (self.longest or 30)


class Mixture(Generative):
    """States emit from Gaussian mixtures."""

    kind: Literal["mixture"] = "mixture"
    components: Sizes | None = None
    """Gaussians in each state."""
    covariance: Literal["diagonal", "full", "tied"] | None = None
    """`tied` shares one full matrix within each state."""
    start: Literal["kmeans", "discrete", "cuts"] | None = None
    """Start from k-means, from a trained discrete HMM's paths, or from equal cuts."""


class Autoregression(Generative):
    """Each state predicts an observation from those before it."""

    kind: Literal["autoregressive"] = "autoregressive"
    order: Sizes | None = None
    """How many earlier steps are used."""


class Hybrid(Trained):
    """Classifiers score the states and arcs of a chain."""

    kind: Literal["hybrid"] = "hybrid"
    decoder: Literal["viterbi", "posterior"] = "posterior"
    """The most probable path, or each step's most probable label."""
    members: Annotated[int, _count(32, 2)] = 4
    """Networks, or for beats sets of trees, to average."""
    hidden: Annotated[int, _count(2048)] = 128
    """Units in a network's first hidden layer."""
    passes: Annotated[int, _count(1000)] | None = None
    """Passes over the training data; for beats, rounds of boosting."""

    @property
    def n_parts(self) -> int:
        return self.members


class Pretrained(Design):
    """The built-in model for one EEG channel of any gain."""

    kind: Literal["pretrained"] = "pretrained"
    decoder: Literal["viterbi", "posterior"] = "posterior"
    """The most probable path, or each step's most probable label."""

    @property
    def needs(self) -> set[str]:
        return {"builtin"}


class Saved(Design):
    """A model from an earlier study. Unless `decoder` is set, it decodes as it did there."""

    kind: Literal["saved"] = "saved"
    path: Path
    """That study's `<results>/<model>/model.npz`."""


AnyDesign = Discrete | Mealy | Duration | Mixture | Autoregression | Hybrid | Pretrained | Saved
