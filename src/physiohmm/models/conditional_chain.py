"""A linear-chain conditional random field (CRF), whose arcs are scored by classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import MarkovChain, MealyHMM, Scores, allowed_by_labels
from physiohmm.models.classifiers.network import log_softmax
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.estimator import Lattice
from physiohmm.models.hybrid import Chain, HeldOut
from physiohmm.models.training_set import count_labelled
from physiohmm.models.transitions import NamedChain
from physiohmm.models.variation import PathVariation, fit_variation

_EVEN_WEIGHT = 20  # With so many subjects, the networks and the counted chain weigh the same.
_FEW_SUBJECTS = 30
_USUAL_LINEAR_WEIGHT = 0.3
_MOST_STEPS = 150_000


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
    variation : PathVariation or None
    """

    counted: MarkovChain
    network_weight: float
    stickiness: Floats
    linear_weight: float
    variation: PathVariation | None = None

    @classmethod
    def of(cls, n_labels: int) -> "ConditionalChain":
        """An untrained chain."""
        return cls(_counted([], n_labels), 0.0, np.zeros(n_labels), 0.0)

    @property
    def model(self) -> MealyHMM:
        """The model that observes `arc_scores`. Its even transitions add the same to every path."""
        n = self.counted.n_states
        return MealyHMM(self.counted.stationary(), np.full((n, n), 1 / n), Scores(n * n))

    def transitions(self, scores: ClassifierScores) -> Floats:
        """(time, from, to) log-probabilities."""
        counted = (1 - self.network_weight) * np.log(self.counted.transitions)
        return log_softmax(
            self.network_weight * scores.paired + (counted + np.diag(self.stickiness))
        )

    def arc_scores(self, scores: ClassifierScores) -> Floats:
        """(time, from, to). Missing steps use the transitions counted in the training labels."""
        arcs = self.transitions(scores) + self.linear_weight * scores.linear[:, None]
        return np.where(np.isnan(arcs), np.log(self.counted.transitions), arcs)

    def lattice(self, scores: ClassifierScores) -> Lattice:
        model, states = self.model, np.arange(self.counted.n_states)
        no_chain = np.where(np.isnan(scores.single), model.initial, np.exp(scores.single))
        return Lattice(model, self.arc_scores(scores), states, no_chain, self.variation)

    def fitted(
        self, labels: Sequence[Integers], held_out: HeldOut[ClassifierScores] | None
    ) -> tuple["ConditionalChain", list[TrainingCurve]]:
        assert held_out is not None
        counted = _counted(labels, self.counted.n_states)
        chain, curve = replace(self, counted=counted).with_fitted_weights(held_out)
        arcs = list(map(chain.arc_scores, held_out.scores))
        return replace(chain, variation=fit_variation(chain.model, arcs, held_out.labels)), [curve]

    def with_fitted_weights(
        self, held_out: HeldOut[ClassifierScores]
    ) -> tuple["ConditionalChain", TrainingCurve]:
        """Maximise the probability of the held-out labels.

        With few subjects the networks get less weight, and the fit is held near its usual values.
        A stage that is common in the few left out is for that reason rare in training, so a free
        fit would learn to contradict the signal.
        """
        from scipy.optimize import minimize

        stride, n = 1 + sum(map(len, held_out.labels)) // _MOST_STEPS, self.counted.n_states
        scores, labels = held_out.scores[::stride], held_out.labels[::stride]
        allowed, n_labelled = allowed_by_labels(labels, range(n)), max(1, count_labelled(labels))
        weight = 1 / (1 + (_EVEN_WEIGHT / held_out.n_groups) ** 4)
        usual = np.append(np.zeros(n), _USUAL_LINEAR_WEIGHT * (1 - weight))
        penalty = (_FEW_SUBJECTS / held_out.n_groups) ** 4 * np.append(np.full(n, 0.02), 1)
        history: list[float] = []

        def chain_at(vector: Floats) -> "ConditionalChain":
            return replace(
                self, network_weight=weight, stickiness=vector[:-1], linear_weight=float(vector[-1])
            )

        def loss(vector: Floats) -> tuple[float, Floats]:
            value, gradient = chain_at(vector).label_likelihood(scores, allowed)
            pull = penalty * (vector - usual)
            value = value / n_labelled - float(pull @ (vector - usual)) / 2
            history.append(max([value, *history[-1:]]))
            return -value, pull - gradient / n_labelled

        options = {"maxiter": 40, "ftol": 1e-6}
        optimum = minimize(loss, usual, jac=True, method="L-BFGS-B", options=options)
        reason = {0: "converged", 1: "capped"}.get(optimum.status, "stalled")
        return chain_at(optimum.x), TrainingCurve(np.array(history), reason, True, group="chain")

    def label_likelihood(
        self, scores: Sequence[ClassifierScores], allowed: Sequence[Booleans]
    ) -> tuple[float, Floats]:
        """The labels' log-probability, and its gradient for `stickiness` and `linear_weight`."""
        model, arcs = self.model, list(map(self.arc_scores, scores))
        value = (model.log_likelihood(arcs, allowed) - model.log_likelihood(arcs)).sum()
        labelled, free = model.arc_posteriors(arcs, allowed), model.arc_posteriors(arcs)
        gradient = np.zeros(model.n_states + 1)
        for sequence, wanted, expected in zip(scores, labelled, free, strict=True):
            seen = ~np.isnan(sequence.single[:, 0])
            excess, chances = (wanted - expected)[seen], np.exp(self.transitions(sequence)[seen])
            by_arc = excess - chances * excess.sum(axis=2, keepdims=True)
            gradient[:-1] += np.einsum("tii->i", by_arc)
            gradient[-1] += np.einsum("tij,tj->", excess, sequence.linear[seen])
        return float(value), gradient

    def named(self, labels: Sequence[str]) -> NamedChain:
        return NamedChain(labels, self.counted.stationary(), self.counted.transitions)

    def describe(self) -> str:
        return " to score the arcs of a chain, whose weights were fitted on held-out training data"


def _counted(labels: Sequence[Integers], n_labels: int) -> MarkovChain:
    """A prior for staying covers the case that no two labelled steps are neighbours."""
    pairs = [np.array([label, label]) for label in range(n_labels)] * 5 * n_labels
    return MarkovChain.fit([*labels, *pairs], n_labels, pseudo_count=0.5)
