"""The estimator in which a classifier scores each step, and a Markov chain links the steps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import HMM, Scores, starts
from physiohmm.markov.topology import Topology
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.estimator import ChainEstimator, Lattice
from physiohmm.models.settings import ModelSettings
from physiohmm.models.training_set import TrainingSet
from physiohmm.models.transitions import NamedChain, stationary_chain


@dataclass(frozen=True)
class ClassifierFit:
    """How a classifier's training went, and the `defaults` that its open settings took."""

    curves: list[TrainingCurve]
    defaults: dict[str, object] = field(default_factory=dict)


class Classifier[Settings: ModelSettings, Input, Output, Prepared, Member](ABC):
    """Sequences in, log-scores out. It is trained in the three steps of an `Estimator`."""

    @abstractmethod
    def prepare(
        self, settings: Settings, data: TrainingSet[Input], rng: np.random.Generator
    ) -> Prepared:
        """What the members train on."""

    @abstractmethod
    def train_member(
        self, settings: Settings, prepared: Prepared, member: int, rng: np.random.Generator
    ) -> Member:
        """One of the ensemble's `settings.n_parts` members."""

    @abstractmethod
    def combine(
        self, settings: Settings, prepared: Prepared, members: Sequence[Member]
    ) -> ClassifierFit:
        """Keep the members, and finish training."""

    def held_out(
        self, settings: Settings, prepared: Prepared, members: Sequence[Member]
    ) -> list[tuple[Self, set[str]]]:
        """Any members as classifiers of their own, each with the groups that it never saw."""
        return []

    @abstractmethod
    def log_scores(self, sequence: Input) -> Output:
        """Usually an array of shape (time, labels), with NaN where the step is missing."""

    @abstractmethod
    def describe(self, settings: Settings) -> str:
        """A clause without its subject, as in "averaged four networks"."""


class Chain[Output](ABC):
    """Turns a classifier's scores into a distribution over paths."""

    @abstractmethod
    def fitted(self, labels: Sequence[Integers]) -> Self:
        """The chain for these training labels, each (time,)."""

    @abstractmethod
    def lattice(self, scores: Output) -> Lattice:
        """One sequence's scores, ready for decoding."""

    @abstractmethod
    def named(self, labels: Sequence[str]) -> NamedChain:
        """The transitions between labels, as estimated from the training labels."""

    @abstractmethod
    def describe(self) -> str:
        """What follows the classifier's clause."""

    @property
    def evidence_weight(self) -> float:
        return 1.0


@stored
@dataclass(frozen=True, eq=False)
class CountedChain(Chain[Floats]):
    """An HMM whose transitions are counted in the training labels, and whose emissions are scores.

    The labels share its states equally and in order, and training labels are indices of states.

    Attributes
    ----------
    hmm : HMM
    n_labels : int
    weight : float
        Of the scores against the chain.
    """

    hmm: HMM
    n_labels: int
    weight: float

    @classmethod
    def of(cls, topology: Topology, n_labels: int, weight: float) -> CountedChain:
        """An untrained chain, in which all of the topology's transitions are equally likely."""
        unlabelled = [np.full(1, -1)]
        hmm = starts.hmm_from_paths(unlabelled, topology, Scores(topology.n_states))
        return cls(hmm, n_labels, weight)

    @property
    def state_labels(self) -> Integers:
        return np.arange(self.n_labels).repeat(self.hmm.n_states // self.n_labels)

    @property
    def evidence_weight(self) -> float:
        return self.weight

    def fitted(self, labels: Sequence[Integers]) -> Self:
        hmm = self.hmm
        exits = np.ones(hmm.n_states, bool) if hmm.final is None else hmm.final
        topology = Topology(hmm.initial > 0, hmm.transitions > 0, exits)
        return replace(self, hmm=starts.hmm_from_paths(labels, topology, hmm.emissions))

    def lattice(self, scores: Floats) -> Lattice:
        owners = self.state_labels
        shares = self.hmm.flattened()[0].stationary().reshape(self.n_labels, -1).sum(axis=1)
        no_chain = np.exp(np.nan_to_num(scores)) * shares
        return Lattice(self.hmm, self.weight * scores[:, owners], owners, no_chain)

    def named(self, labels: Sequence[str]) -> NamedChain:
        states = stationary_chain([labels[owner] for owner in self.state_labels], self.hmm)
        return states.merged(self.state_labels, labels)

    def describe(self) -> str:
        return f" to score a chain of {self.hmm.n_states} states"


@stored
@dataclass(eq=False, repr=False)
class HybridEstimator[Settings: ModelSettings, Input, Output](
    ChainEstimator[Settings, Input, tuple[Any, Sequence[Integers]], Any],
):
    """A classifier with a chain. What the classifier prepares and trains is its own affair.

    Attributes
    ----------
    classifier : Classifier
    chain : Chain
    """

    classifier: Classifier[Settings, Input, Output, Any, Any]
    chain: Chain[Output]

    def prepare(
        self, data: TrainingSet[Input], rng: np.random.Generator
    ) -> tuple[Any, Sequence[Integers]]:
        self.labels = data.names
        return self.classifier.prepare(self.settings, data, rng), data.labels

    def train_part(
        self, prepared: tuple[Any, Sequence[Integers]], part: int, rng: np.random.Generator
    ) -> Any:
        return self.classifier.train_member(self.settings, prepared[0], part, rng)

    def combine(self, prepared: tuple[Any, Sequence[Integers]], parts: Sequence[Any]) -> None:
        fit = self.classifier.combine(self.settings, prepared[0], parts)
        self.chain = self.chain.fitted(prepared[1])
        self.settings, self.curves = self.settings.filled(fit.defaults), fit.curves

    def held_out(
        self, prepared: tuple[Any, Sequence[Integers]], parts: Sequence[Any]
    ) -> list[tuple[Self, set[str]]]:
        models = []
        for classifier, groups in self.classifier.held_out(self.settings, prepared[0], parts):
            model = copy(self)
            model.classifier = classifier
            models.append((model, groups))
        return models

    def lattice(self, sequence: Input) -> Lattice:
        return self.chain.lattice(self.classifier.log_scores(sequence))

    def label_chain(self) -> NamedChain:
        return self.chain.named(self.labels)

    @property
    def evidence_weight(self) -> float:
        return self.chain.evidence_weight

    def describe(self) -> str:
        return f"{self.classifier.describe(self.settings)}{self.chain.describe()}."
