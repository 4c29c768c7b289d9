"""A linear-chain conditional random field (CRF), whose arcs are scored by classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import MarkovChain
from physiohmm.markov.probability import log_softmax
from physiohmm.models.estimator import Lattice
from physiohmm.models.hybrid import Chain
from physiohmm.models.training_set import count_labelled
from physiohmm.models.transitions import NamedChain

_EVEN_WEIGHT = (
    5000  # With so many labelled steps, the networks and the counted chain weigh the same.
)
_MOST_LINEAR_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class ClassifierScores:
    """Log-probabilities of one sequence's labels, with NaN at missing steps.

    Attributes
    ----------
    paired : ndarray, shape (time, previous, labels)
        The networks', given the previous label.
    single : ndarray, shape (time, labels)
        The networks', alone.
    linear : ndarray, shape (time, labels)
        The linear discriminant's.
    """

    paired: Floats
    single: Floats
    linear: Floats


@stored
@dataclass(frozen=True, eq=False)
class ConditionalChain(Chain[ClassifierScores]):
    """Each step's transitions blend the networks' with those counted in the training labels.

    Attributes
    ----------
    counted : MarkovChain
    network_weight : float
        The networks' share in the blend, from 0 to 1.
    stickiness : ndarray, shape (labels,)
        Added to the log odds of staying.
    linear_weight : float
        The weight of the discriminant's scores.
    """

    counted: MarkovChain
    network_weight: float
    stickiness: Floats
    linear_weight: float

    @classmethod
    def of(cls, n_labels: int, network_weight: float = 0.0) -> ConditionalChain:
        """An untrained chain."""
        return cls(_counted([], n_labels), network_weight, np.zeros(n_labels), 0.0)

    def fitted(self, labels: Sequence[Integers]) -> Self:
        """The networks get more weight as the labels grow, and the discriminant less."""
        earned = 1 / (1 + (_EVEN_WEIGHT / max(count_labelled(labels), 1)) ** 2)
        weight = max(earned, self.network_weight)  # Pretrained networks bring theirs along.
        return replace(
            self,
            counted=_counted(labels, self.counted.n_states),
            network_weight=weight,
            linear_weight=_MOST_LINEAR_WEIGHT * (1 - weight),
        )

    def lattice(self, scores: ClassifierScores) -> Lattice:
        """Missing steps use the transitions counted in the training labels."""
        counted, shares = np.log(self.counted.transitions), self.counted.stationary()
        blend = self.network_weight * scores.paired + (1 - self.network_weight) * counted
        arcs = log_softmax(blend + np.diag(self.stickiness))
        arcs += self.linear_weight * scores.linear[:, None]
        single, linear = (
            np.where(np.isnan(logs), shares, np.exp(logs))
            for logs in (scores.single, scores.linear)
        )
        return Lattice.of_arcs(shares, np.where(np.isnan(arcs), counted, arcs), single, linear)

    def named(self, labels: Sequence[str]) -> NamedChain:
        return NamedChain(labels, self.counted.stationary(), self.counted.transitions)

    def describe(self) -> str:
        return " to score the arcs of a chain"


def _counted(labels: Sequence[Integers], n_labels: int) -> MarkovChain:
    """A prior for staying covers the case that no two labelled steps are neighbours."""
    pairs = [np.array([label, label]) for label in range(n_labels)] * 5 * n_labels
    return MarkovChain.fit([*labels, *pairs], n_labels, pseudo_count=0.5)
