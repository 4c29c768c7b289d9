"""A user's scikit-learn classifier as the classifier of a hybrid model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError, plugin_faults
from physiohmm.io.archive import KINDS, stored
from physiohmm.markov.topology import ergodic
from physiohmm.models.classifiers.skops_state import SkopsState, restored, state_of
from physiohmm.models.hybrid import Classifier, ClassifierFit, CountedChain, HybridEstimator
from physiohmm.models.settings import Trained
from physiohmm.models.training_set import TrainingSet

Rows = tuple[Floats, Integers]


class ScikitLearn(Trained):
    """Settings of a plug-in's scikit-learn classifier."""

    template: ClassVar[Any]
    decoder: Literal["viterbi", "posterior"] = "posterior"
    """The most probable path, or each step's most probable label."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to the classifier's `set_params`, such as `{n_estimators: 500}`."""
    evidence_weight: float = Field(0.5, gt=0, le=100)
    """In decoding, the weight of the classifier's scores against the chain."""

    def new_classifier(self) -> Any:
        """An unfitted copy of the registered classifier, with the `parameters`."""
        from sklearn.base import clone

        return clone(self.template).set_params(**self.parameters)

    def estimator(self, n_labels: int) -> HybridEstimator[ScikitLearn, Floats, Floats]:
        """The classifier in front of a chain with one state for each label."""
        chain = CountedChain.of(ergodic(n_labels), n_labels, self.evidence_weight)
        return HybridEstimator(self, ScikitLearnClassifier(self.kind), chain)

    @model_validator(mode="after")
    def _known_parameters(self) -> Self:
        if unknown := sorted(self.parameters.keys() - self.template.get_params().keys()):
            raise ValueError(f"{type(self.template).__name__} has no parameter `{unknown[0]}`")
        return self


@stored
@dataclass(eq=False, repr=False)
class ScikitLearnClassifier(Classifier[ScikitLearn, Floats, Floats, Rows, SkopsState]):
    """Scores are scaled likelihoods: each label's probability over its share in training.

    Sequences are standardised arrays of shape (time, features), with rows of NaN where missing.

    Attributes
    ----------
    kind : str
        The name under which the classifier is registered.
    floor : float
        Added to each probability, so that no single step can rule a label out.
    shares : ndarray, shape (labels,)
    state : SkopsState
        The fitted classifier.
    """

    kind: str
    floor: float = 1e-4
    shares: Floats = field(init=False)
    state: SkopsState = field(init=False)

    def prepare(
        self, settings: ScikitLearn, data: TrainingSet[Floats], rng: np.random.Generator
    ) -> Rows:
        values, labels = np.concatenate(list(data.sequences)), np.concatenate(data.labels)
        usable = (labels >= 0) & ~np.isnan(values).any(axis=1)
        if not usable.any():
            raise InputError("no label of the training recordings lies on usable signal")
        self.shares = np.bincount(labels[usable], minlength=len(data.names)) / usable.sum()
        return values[usable], labels[usable]

    def train_member(
        self, settings: ScikitLearn, prepared: Rows, member: int, rng: np.random.Generator
    ) -> SkopsState:
        classifier = settings.new_classifier()
        for name, value in classifier.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                classifier.set_params(**{name: int(rng.integers(2**31))})
        with plugin_faults(f"the classifier {self.kind!r}"):
            return state_of(classifier.fit(*prepared), settings.template)

    def combine(
        self, settings: ScikitLearn, prepared: Rows, members: Sequence[SkopsState]
    ) -> ClassifierFit:
        (self.state,) = members
        return ClassifierFit([], {"context": False})

    @cached_property
    def fitted(self) -> Any:
        """The scikit-learn object."""
        return restored(self.state, KINDS[self.kind].template)

    def log_scores(self, sequence: Floats) -> Floats:
        known, seen = ~np.isnan(sequence).any(axis=1), self.shares > 0
        scores = np.full((len(sequence), len(seen)), np.nan)
        if known.any():
            classifier = self.fitted
            with plugin_faults(f"the classifier {self.kind!r}"):
                probabilities = np.asarray(classifier.predict_proba(sequence[known]), float)
                is_whole = probabilities.shape == (known.sum(), seen.sum())
                if not (
                    is_whole
                    and probabilities.min() >= 0
                    and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
                ):
                    raise InputError(
                        "predict_proba must give a probability for each label, with a sum of 1"
                    )
            scores[known] = -np.inf
            scores[np.ix_(known, seen)] = np.log((probabilities + self.floor) / self.shares[seen])
        return scores

    def describe(self, settings: ScikitLearn) -> str:
        classifier = " ".join(repr(settings.new_classifier()).split())
        return f"used the scikit-learn classifier {classifier}"
