"""A chain whose arcs are scored by classifiers, and fitted to the probability of the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov import MarkovChain, MealyHMM, Scores, allowed_by_labels
from physiohmm.models.curves import Curve

# Where the search starts, and what it is pulled back to when subjects are few.
_USUAL_WEIGHTS = np.array([0.3, 0.0, 0.25, 0.7])
_FEW_SUBJECTS = 30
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
    """An arc scores `weights` (4,) times the three opinions and the counted chain, plus `bias`."""

    counted: MarkovChain
    weights: Floats
    bias: Floats

    @property
    def model(self) -> MealyHMM:
        """The model that reads `scores`. Its even transitions add the same to every path."""
        n = self.counted.n_states
        return MealyHMM(self.counted.stationary(), np.full((n, n), 1 / n), Scores(n * n))

    def scores(self, opinions: Opinions) -> Floats:
        """(time, from, to). Where the signal is missing, the counted chain speaks alone."""
        counted = np.log(self.counted.transitions)
        paired, single, linear, chain = self.weights
        nodes = single * opinions.single + linear * opinions.linear
        scores = paired * opinions.paired + nodes[:, None] + (chain * counted + self.bias)
        return np.where(np.isnan(scores), counted, scores)


def fit_chain(
    counted: MarkovChain, opinions: Sequence[Opinions], labels: Sequence[Integers], n_subjects: int
) -> tuple[ScoredChain, Curve]:
    """Fit to opinions on sequences whose `labels` the classifiers were not trained on.

    What carries over to a new subject is learnt from subjects, not steps: the fewer there are, the
    nearer the chain stays to the usual one. Among a few, a stage that is common in those left out
    is for that very reason rare in training, and a free fit would learn to contradict the signal.
    """
    from scipy.optimize import minimize

    every = 1 + sum(map(len, labels)) // _MOST_STEPS
    opinions, labels, n = opinions[::every], labels[::every], counted.n_states
    allowed = allowed_by_labels(labels, range(n))
    n_labelled = max(1, sum(int((own >= 0).sum()) for own in labels))
    usual = np.concatenate([_USUAL_WEIGHTS, np.zeros(n * n)])
    penalty = n_labelled * (_FEW_SUBJECTS / n_subjects) ** 4
    history: list[float] = []

    def chain_at(vector: Floats) -> ScoredChain:
        return ScoredChain(counted, vector[:4], vector[4:].reshape(n, n))

    def loss(vector: Floats) -> tuple[float, Floats]:
        value, gradient = label_likelihood(chain_at(vector), opinions, allowed)
        pull = penalty * (vector - usual)
        value -= float(pull @ (vector - usual)) / 2
        history.append(max([value / n_labelled, *history[-1:]]))
        return -value / n_labelled, (pull - gradient) / n_labelled

    options = {"maxiter": 40, "ftol": 2e-5}
    found = minimize(loss, usual, jac=True, method="L-BFGS-B", options=options)
    reason = {0: "converged", 1: "capped"}.get(found.status, "stalled")
    return chain_at(found.x), Curve(np.array(history), reason, chosen=True, group="chain")


def label_likelihood(
    chain: ScoredChain, opinions: Sequence[Opinions], allowed: Sequence[Booleans]
) -> tuple[float, Floats]:
    """The log-probability of the labels, and its gradient for the weights and then the bias."""
    model, scores = chain.model, [chain.scores(own) for own in opinions]
    value = (model.log_likelihood(scores, allowed) - model.log_likelihood(scores)).sum()
    wanted, expected = model.arc_posteriors(scores, allowed), model.arc_posteriors(scores)
    of_opinions, of_bias = np.zeros(3), np.zeros(chain.bias.shape)
    for own, first, second in zip(opinions, wanted, expected, strict=True):
        seen = ~np.isnan(own.single[:, 0])
        excess = (first - second)[seen]
        arrivals = np.einsum("tij->tj", excess)
        pairs = (excess, own.paired), (arrivals, own.single), (arrivals, own.linear)
        of_opinions += [np.vdot(counts, opinion[seen]) for counts, opinion in pairs]
        of_bias += excess.sum(axis=0)
    of_counted = np.vdot(of_bias, np.log(chain.counted.transitions))
    return float(value), np.concatenate([of_opinions, [of_counted], of_bias.ravel()])
