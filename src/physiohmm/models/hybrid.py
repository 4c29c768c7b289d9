"""A chain whose arcs are scored by classifiers, and fitted to the probability of the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov import MarkovChain, MealyHMM, Scores, allowed_by_labels
from physiohmm.models.curves import Curve
from physiohmm.models.network import log_softmax

_EVEN_TRUST = 20  # With so many subjects, the networks and the counted chain weigh the same.
_FEW_SUBJECTS = 30
_USUAL_LINEAR = 0.3
_MOST_STEPS = 150_000


@dataclass(frozen=True, eq=False)
class Opinions:
    """What the classifiers say of one sequence, as log-probabilities with NaN where missing.

    `paired` (time, previous, labels) and `single` (time, labels) are the network's, and `linear`
    (time, labels) is the linear discriminant's.
    """

    paired: Floats
    single: Floats
    linear: Floats


@dataclass(frozen=True, eq=False)
class ScoredChain:
    """Each step's transitions blend the networks', by `trust`, with the `counted` ones.

    `stickiness` (labels,) is added to the log odds of staying, and `linear` weighs the
    discriminant's opinion of each step.
    """

    counted: MarkovChain
    trust: float
    stickiness: Floats
    linear: float

    @property
    def model(self) -> MealyHMM:
        """The model that reads `scores`. Its even transitions add the same to every path."""
        n = self.counted.n_states
        return MealyHMM(self.counted.stationary(), np.full((n, n), 1 / n), Scores(n * n))

    def transitions(self, opinions: Opinions) -> Floats:
        """(time, from, to) log-probabilities."""
        fixed = (1 - self.trust) * np.log(self.counted.transitions) + np.diag(self.stickiness)
        return log_softmax(self.trust * opinions.paired + fixed)

    def scores(self, opinions: Opinions) -> Floats:
        """(time, from, to). Where the signal is missing, the counted chain speaks alone."""
        scores = self.transitions(opinions) + self.linear * opinions.linear[:, None]
        return np.where(np.isnan(scores), np.log(self.counted.transitions), scores)


def fit_chain(
    counted: MarkovChain, opinions: Sequence[Opinions], labels: Sequence[Integers], n_subjects: int
) -> tuple[ScoredChain, Curve]:
    """Fit to opinions on sequences whose `labels` the classifiers were not trained on.

    What carries over to a new subject is learnt from subjects, not steps: the fewer there are, the
    less the networks are trusted, and the less is fitted. Among a few, a stage that is common in
    those left out is for that very reason rare in training, and a free fit would learn to
    contradict the signal.
    """
    from scipy.optimize import minimize

    every = 1 + sum(map(len, labels)) // _MOST_STEPS
    opinions, labels, n = opinions[::every], labels[::every], counted.n_states
    allowed = allowed_by_labels(labels, range(n))
    n_labelled = max(1, sum(int((own >= 0).sum()) for own in labels))
    trust = 1 / (1 + (_EVEN_TRUST / n_subjects) ** 4)
    usual = np.append(np.zeros(n), _USUAL_LINEAR * (1 - trust))
    penalty = (_FEW_SUBJECTS / n_subjects) ** 4 * np.append(np.full(n, 0.02), 1)
    history: list[float] = []

    def chain_at(vector: Floats) -> ScoredChain:
        return ScoredChain(counted, trust, vector[:-1], float(vector[-1]))

    def loss(vector: Floats) -> tuple[float, Floats]:
        value, gradient = label_likelihood(chain_at(vector), opinions, allowed)
        pull = penalty * (vector - usual)
        value = value / n_labelled - float(pull @ (vector - usual)) / 2
        history.append(max([value, *history[-1:]]))
        return -value, pull - gradient / n_labelled

    options = {"maxiter": 40, "ftol": 1e-6}
    found = minimize(loss, usual, jac=True, method="L-BFGS-B", options=options)
    reason = {0: "converged", 1: "capped"}.get(found.status, "stalled")
    return chain_at(found.x), Curve(np.array(history), reason, chosen=True, group="chain")


def label_likelihood(
    chain: ScoredChain, opinions: Sequence[Opinions], allowed: Sequence[Booleans]
) -> tuple[float, Floats]:
    """The log-probability of the labels, and its gradient for `stickiness` and then `linear`."""
    model, scores = chain.model, [chain.scores(own) for own in opinions]
    value = (model.log_likelihood(scores, allowed) - model.log_likelihood(scores)).sum()
    wanted, expected = model.arc_posteriors(scores, allowed), model.arc_posteriors(scores)
    gradient = np.zeros(model.n_states + 1)
    for own, first, second in zip(opinions, wanted, expected, strict=True):
        seen = ~np.isnan(own.single[:, 0])
        excess, chances = (first - second)[seen], np.exp(chain.transitions(own)[seen])
        gradient[:-1] += np.einsum("tii->i", excess - chances * excess.sum(axis=2, keepdims=True))
        gradient[-1] += np.einsum("tij,tj->", excess, own.linear[seen])
    return float(value), gradient
