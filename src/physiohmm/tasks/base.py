"""What a task supplies, so that one set of rules can run them all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Trained
from physiohmm.signals.marks import Marks
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording

Features = TypeVar("Features")
FeaturesIn = TypeVar("FeaturesIn", contravariant=True)


@dataclass(frozen=True)
class Example(Generic[Features]):
    """One recording's features, and its reference labels if it has any."""

    recording: str
    subject: str
    features: Features
    reference: Marks | None = None


@dataclass(frozen=True)
class Prediction:
    """A model's `marks`, and their `probabilities` (marks, labels).

    `alternatives` holds the labels (marks,) that other ways of decoding give, such as `no_chain`.
    `columns` (marks,) join the table of predictions, and `details` is the task's own.
    """

    marks: Marks
    probabilities: Floats
    alternatives: dict[str, Integers] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)
    details: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """A prediction beside its reference. `lights` are off and on, in seconds, where given."""

    recording: str
    subject: str
    prediction: Prediction
    reference: Marks | None
    lights: tuple[float | None, float | None] = (None, None)

    def table(self, references: Integers) -> dict[str, Array]:
        """The columns of the table of predictions, given each mark's reference label or -1."""
        prediction, marks = self.prediction, self.prediction.marks
        names = np.array([*marks.names, None], dtype=object)
        chances = zip(marks.names, prediction.probabilities.round(8).T, strict=True)
        return {
            "onset": marks.onsets,
            "duration": marks.durations,
            "label": names[marks.labels],
            "reference": names[references],
            **{f"p_{name}": column for name, column in chances},
            **prediction.columns,
        }


class Predictor(Protocol[FeaturesIn]):
    """A trained model: a dataclass of arrays, plain values and other such dataclasses."""

    @property
    def curves(self) -> Sequence[Curve]:
        """How each start's training went."""

    def predict(self, features: FeaturesIn, decoder: str) -> Prediction:
        """Label one recording. Raises InputError if its features are not those of training."""


def recording_rng(seed: int, recording: str, length: int) -> np.random.Generator:
    """Draws for one recording of `length` steps, which differ from every other recording's."""
    return np.random.default_rng([seed, length, *sha256(recording.encode()).digest()])


class Trainer(ABC, Generic[Features]):
    """Trains one design on one fold's examples, in three steps that may run as separate jobs.

    What one step hands to the next is stored, so it is made of dataclasses and arrays.
    """

    @abstractmethod
    def prepare(self, examples: Sequence[Example[Features]], rng: np.random.Generator) -> Any:
        """What all parts share, such as scalers and codebooks."""

    @abstractmethod
    def train(
        self,
        prepared: Any,
        examples: Sequence[Example[Features]],
        part: int,
        rng: np.random.Generator,
    ) -> Any:
        """One of the design's `n_parts` independent pieces of training."""

    @abstractmethod
    def assemble(
        self, prepared: Any, parts: Sequence[Any], examples: Sequence[Example[Features]]
    ) -> Predictor[Features]:
        """Pick among the parts, or combine them."""

    @abstractmethod
    def resolved_design(self, prepared: Any, examples: Sequence[Example[Features]]) -> Trained:
        """The design with the value that each setting left at None has taken."""

    def fit_score(
        self, predictor: Any, examples: Sequence[Example[Features]], criterion: str
    ) -> float:
        """The likelihood, or minus the AIC or BIC, for tasks that use the setting `selection`."""
        raise NotImplementedError


class Task(ABC, Generic[Features]):
    """A task's features, labels, trainers and scores."""

    labels: tuple[str, ...]
    recommended: Trained
    kinds: frozenset[str]
    unused: frozenset[str]
    """The settings of a design that mean nothing here."""

    most_values_per_step = 50_000
    """The widest trellis that one of the task's usual sequences can hold in memory."""

    def measure(self, recording: Recording) -> Features:
        """One recording's features. They never depend on labels or on other recordings."""
        return self.measure_with_quality(recording)[0]

    @abstractmethod
    def measure_with_quality(self, recording: Recording) -> tuple[Features, list[ChannelQuality]]:
        """The features, and how much of each channel was usable for them."""

    def n_state_groups(self, design: Trained) -> int:
        """How many times over one model holds the design's `states`."""
        return 1

    @abstractmethod
    def trainer(self, design: Trained) -> Trainer[Features]:
        """`design` holds no lists."""

    @abstractmethod
    def references(self, outcome: Outcome) -> Integers:
        """(marks,) the reference label of each predicted mark, or -1."""

    @abstractmethod
    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        """Scores of outcomes that have references, as plain values; None where undefined."""

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        """Further tables for the whole study, each a mapping of column names to values."""
        return {}
