"""The interface of every trainable model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import HiddenModel, ImpossibleSequenceError, MealyHMM, Scores
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.settings import ModelSettings
from physiohmm.models.training_set import TrainingSet
from physiohmm.models.transitions import NamedChain


@dataclass(eq=False, repr=False)
class Estimator[Settings: ModelSettings, Input, Prepared, Part](ABC):
    """Learns to label the steps of sequences.

    `fit` chains `prepare`, `train_part` and `combine`, which a study runs as separate jobs. The
    fields are the stored state, so they hold only arrays, plain values and stored types.

    Attributes
    ----------
    settings : ModelSettings
        Training gives a value to each setting that was left open.
    labels : tuple of str
        The names of the labels that it predicts.
    curves : list of TrainingCurve
        How each start's or member's training went.
    """

    settings: Settings
    labels: tuple[str, ...] = field(init=False)
    curves: list[TrainingCurve] = field(init=False)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} | {self.settings.kind}>"

    def fit(self, data: TrainingSet[Input], rng: np.random.Generator) -> Self:
        """Train on `data` in this process, and return the estimator."""
        prepared, parts = self.prepare(data, rng), range(self.settings.n_parts)
        self.combine(prepared, [self.train_part(prepared, part, rng) for part in parts])
        return self

    @abstractmethod
    def prepare(self, data: TrainingSet[Input], rng: np.random.Generator) -> Prepared:
        """Fit what all parts share, such as a codebook, and return what they train on."""

    @abstractmethod
    def train_part(self, prepared: Prepared, part: int, rng: np.random.Generator) -> Part:
        """Train a group of starts, or one member of an ensemble. The estimator does not change."""

    @abstractmethod
    def combine(self, prepared: Prepared, parts: Sequence[Part]) -> None:
        """Finish training: keep the best start, or join the members."""

    def held_out(self, prepared: Prepared, parts: Sequence[Part]) -> list[tuple[Self, set[str]]]:
        """After `combine`: any parts as models of their own, with the groups that each left out."""
        return []

    def other_starts(self, parts: Sequence[Part]) -> list[Self]:
        """After `combine`: some of any starts that lost, as models of their own."""
        return []

    @abstractmethod
    def predict_proba(self, sequence: Input) -> Floats:
        """Each step's probability of each label, shape (time, labels)."""

    def predict(self, sequence: Input) -> Integers:
        """Each step's label, shape (time,)."""
        return np.asarray(self.predict_proba(sequence).argmax(axis=1))

    def sample_paths(self, sequence: Input, n_paths: int, rng: np.random.Generator) -> Integers:
        """Labels drawn from the model, shape (paths, time). By default steps are independent."""
        edges = self.predict_proba(sequence).cumsum(axis=1)[:, :-1]
        return np.asarray((rng.random((n_paths, len(edges), 1)) >= edges).sum(axis=2))

    @abstractmethod
    def label_chain(self) -> NamedChain:
        """The transitions between labels; or between states, where no chain links the labels."""

    @abstractmethod
    def describe(self) -> str:
        """Sentences for a methods section. The first lacks its subject, as in "was an HMM"."""

    @property
    def evidence_weight(self) -> float:
        """In decoding, the weight of the log-likelihoods against the chain."""
        return 1.0

    def describe_decoding(self, decoder: str) -> str:
        """A phrase for how labels are chosen."""
        return "the Viterbi path" if decoder == "viterbi" else "each step's most probable label"


@dataclass(frozen=True, eq=False)
class Lattice:
    """One sequence, scored and ready for decoding.

    Attributes
    ----------
    model : HiddenModel
        It observes `log_scores`.
    log_scores : ndarray, shape (time, states) or (time, from, to)
    state_labels : ndarray, shape (states,)
        Each state's label.
    no_chain : ndarray, shape (time, labels)
        In proportion to each label's probability without the chain.
    second_opinions : tuple of ndarray, shape (time, labels)
        Like `no_chain`, from any further classifiers.
    """

    model: HiddenModel
    log_scores: Floats
    state_labels: Integers
    no_chain: Floats
    second_opinions: tuple[Floats, ...] = ()

    @classmethod
    def of_arcs(
        cls, initial: Floats, arcs: Floats, no_chain: Floats, *second_opinions: Floats
    ) -> Self:
        """With a state for each label, and log-scores `arcs` (time, from, to)."""
        n = len(initial)
        # Even transitions add the same to every path.
        model = MealyHMM(initial, np.full((n, n), 1 / n), Scores(n * n))
        return cls(model, arcs, np.arange(n), no_chain, second_opinions)

    def allowed_states(self, possible: Booleans | None) -> Booleans | None:
        """(time, states) for `possible` (time, labels). A label without a state binds nothing."""
        if possible is None:
            return None
        wanted = possible[:, self.state_labels]
        return np.asarray(wanted | ~wanted.any(axis=1, keepdims=True))

    def state_posteriors(self, allowed: Booleans | None = None) -> Floats:
        """(time, states) by forward-backward. `allowed` (time, states) limits the paths."""
        try:
            return self.model.posteriors([self.log_scores], [allowed])[0]
        except ImpossibleSequenceError:
            raise InputError("the model's topology leaves no path through this recording") from None

    def posteriors(self, allowed: Booleans | None = None) -> Floats:
        """(time, labels) probabilities."""
        return np.asarray(
            self.state_posteriors(allowed) @ np.eye(self.no_chain.shape[1])[self.state_labels]
        )

    def viterbi(self, allowed: Booleans | None = None) -> Integers:
        """(time,) the labels along the most probable path."""
        if allowed is None:
            return self.state_labels[self.best_states]
        return self.state_labels[self.model.viterbi([self.log_scores], [allowed])[0]]

    @cached_property
    def best_states(self) -> Integers:
        """(time,) the Viterbi path."""
        return self.model.viterbi([self.log_scores])[0]

    def states_within(self, possible: Booleans) -> Integers:
        """(time,) the Viterbi path; off the `possible` labels, their likeliest state."""
        allowed, best = self.allowed_states(possible), self.best_states
        assert allowed is not None
        if (is_allowed := allowed[np.arange(len(best)), best]).all():
            return best
        return np.where(is_allowed, best, (self.state_posteriors() + allowed).argmax(axis=1))

    def sample(
        self, n_paths: int, rng: np.random.Generator, allowed: Booleans | None = None
    ) -> Integers:
        """(paths, time) labels along paths drawn from the posterior."""
        (states,) = self.model.sample_paths([self.log_scores], n_paths, rng, [allowed])
        return self.state_labels[states]


class ChainEstimator[Settings: ModelSettings, Input, Prepared, Part](
    Estimator[Settings, Input, Prepared, Part]
):
    """An estimator whose labels follow a Markov chain."""

    @abstractmethod
    def lattice(self, sequence: Input) -> Lattice:
        """Score one sequence."""

    def predict_proba(self, sequence: Input) -> Floats:
        return self.lattice(sequence).posteriors()

    def predict(self, sequence: Input) -> Integers:
        if self.settings.decoder == "viterbi":
            return self.lattice(sequence).viterbi()
        return super().predict(sequence)

    def sample_paths(self, sequence: Input, n_paths: int, rng: np.random.Generator) -> Integers:
        return self.lattice(sequence).sample(n_paths, rng)


class AssembledEstimator[Settings: ModelSettings, Input](Estimator[Settings, Input, None, None]):
    """An estimator that is put together from finished parts, and so has no steps of training."""

    def prepare(self, data: TrainingSet[Input], rng: np.random.Generator) -> None:
        raise TypeError(f"a {self.settings.kind} model is not trained in parts")

    def train_part(self, prepared: None, part: int, rng: np.random.Generator) -> None:
        raise TypeError(f"a {self.settings.kind} model is not trained in parts")

    def combine(self, prepared: None, parts: Sequence[None]) -> None:
        raise TypeError(f"a {self.settings.kind} model is not trained in parts")
