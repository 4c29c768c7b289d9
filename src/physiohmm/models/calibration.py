"""Calibration of a model's probabilities, fitted to its predictions for held-out subjects.

A multinomial logistic regression weighs several opinions on each step, such as the posterior and
the classifier's own output. With one opinion it is temperature scaling with a bias for each label.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log, log_softmax
from physiohmm.models.estimator import Lattice
from physiohmm.models.training_set import with_context

_LEAST_PROBABILITY = 1e-4
_WEIGHT_SD, _BIAS_SD = 0.5, 0.1  # of the priors on a log weight and on a bias
# Successive steps err alike, so the priors are weighed against fewer steps than there are.
_STEPS_PER_TRIAL, _MOST_TRIALS_PER_SUBJECT = 20, 100
_MOST_STEPS = 40_000
_MOST_ITERATIONS, _MOST_HALVINGS, _TOLERANCE = 50, 20, 1e-7
_SMOOTHING = 3  # steps on either side


@dataclass(frozen=True, eq=False)
class Opinions:
    """What a model says of one sequence, before calibration.

    Attributes
    ----------
    log_scores : ndarray, shape (time, labels, opinions)
    lost : ndarray, shape (time, channels)
        True where the model had to do without a channel.
    """

    log_scores: Floats
    lost: Booleans

    @property
    def conditions(self) -> Floats:
        """(time, 1 + channels): a column of ones, and `lost`."""
        return np.column_stack([np.ones(len(self.lost)), self.lost])


@stored
@dataclass(frozen=True, eq=False)
class Calibration:
    """The first row of each array always holds, and each other is added while a channel is lost.

    Attributes
    ----------
    log_weights : ndarray, shape (1 + channels, opinions)
    biases : ndarray, shape (1 + channels, labels)
    """

    log_weights: Floats
    biases: Floats

    @classmethod
    def of(cls, opinions: Opinions, weights: Floats) -> Calibration:
        """With these `weights` (opinions,) whatever is lost, and no biases."""
        log_weights = np.zeros((opinions.conditions.shape[1], len(weights)))
        log_weights[0] = np.log(weights)
        return cls(log_weights, np.zeros((len(log_weights), opinions.log_scores.shape[1])))

    def __call__(self, opinions: Opinions) -> Floats:
        """(time, labels) probabilities."""
        return np.exp(self._log_probabilities(opinions.log_scores, opinions.conditions)[0])

    def _log_probabilities(self, log_scores: Floats, conditions: Floats) -> tuple[Floats, Floats]:
        weights = np.exp(conditions @ self.log_weights)
        logits = np.einsum("tlk,tk->tl", log_scores, weights) + conditions @ self.biases
        return log_softmax(logits), weights


def fit_calibration(
    opinions: Sequence[Opinions], labels: Sequence[Integers], n_subjects: int, usual: Calibration
) -> Calibration:
    """Maximise the probability of held-out `labels`, each (time,) with -1 for none.

    The fit is held near `usual`, the more so the fewer subjects there are. It is by Fisher
    scoring.
    """
    targets = np.concatenate([np.empty(0, int), *labels])
    rows = np.flatnonzero(targets >= 0)
    if not len(rows):
        return usual
    n_trials = min(len(rows) / _STEPS_PER_TRIAL, _MOST_TRIALS_PER_SUBJECT * n_subjects)
    rows = rows[:: 1 + len(rows) // _MOST_STEPS]
    log_scores = np.concatenate([sequence.log_scores for sequence in opinions])[rows]
    conditions = np.concatenate([sequence.conditions for sequence in opinions])[rows]
    n_labels, n_opinions = log_scores.shape[1:]
    right = np.eye(n_labels)[targets[rows]]
    centre = np.hstack([usual.log_weights, usual.biases])
    precision = np.repeat([_WEIGHT_SD**-2, _BIAS_SD**-2], [n_opinions, n_labels]) / n_trials

    alike = _equal_rows(conditions)

    def evaluated(parameters: Floats) -> tuple[float, Floats, Floats]:
        calibration = Calibration(*np.hsplit(parameters, [n_opinions]))
        logs, weights = calibration._log_probabilities(log_scores, conditions)
        penalty = (precision * (parameters - centre) ** 2).sum() / 2
        return penalty - (logs * right).sum() / len(rows), np.exp(logs), weights

    parameters, (loss, chances, weights) = centre, evaluated(centre)
    same = np.broadcast_to(np.eye(n_labels), (len(rows), n_labels, n_labels))
    for _ in range(_MOST_ITERATIONS):
        # How each label's log-probability moves with a row of the parameters.
        slopes = np.dstack([log_scores * weights[:, None], same])
        slopes -= chances[:, None] @ slopes
        gradient = conditions.T @ slopes[np.arange(len(rows)), targets[rows]] / len(rows)
        gradient -= precision * (parameters - centre)
        slopes *= np.sqrt(chances / len(rows))[..., None]
        information = np.diag(np.tile(precision, len(centre)))
        for some in alike:
            design, holds = slopes[some].reshape(-1, len(precision)), conditions[some[0]]
            information += np.kron(np.outer(holds, holds), design.T @ design)
        step = np.linalg.solve(information, gradient.ravel()).reshape(centre.shape)
        if (step * gradient).sum() < _TOLERANCE:
            break
        step /= max(abs(step).max(), 1)
        for _ in range(_MOST_HALVINGS):
            if (trial := evaluated(parameters + step))[0] <= loss:
                break
            step /= 2
        parameters, (loss, chances, weights) = parameters + step, trial
    return Calibration(*np.hsplit(parameters, [n_opinions]))


def _equal_rows(values: Floats) -> list[Integers]:
    """The places of each distinct row of (n, columns)."""
    order = np.lexsort(values.T)
    return np.split(order, 1 + np.flatnonzero(np.diff(values[order], axis=0).any(axis=1)))


def floored_log(probabilities: Floats) -> Floats:
    """The log of (time, labels) after normalising, with a floor so that no opinion is certain."""
    totals = probabilities.sum(axis=1, keepdims=True)
    return np.asarray(np.log(probabilities / totals + _LEAST_PROBABILITY))


def lattice_opinions(lattice: Lattice) -> list[Floats]:
    """Logs (time, labels) of the posterior, and of each classifier alone and smoothed."""
    alone = [floored_log(scores) for scores in (lattice.no_chain, *lattice.second_opinions)]
    return [floored_log(lattice.posteriors()), *alone_and_smoothed(alone)]


def alone_and_smoothed(log_scores: Sequence[Floats]) -> list[Floats]:
    """Each of the (time, labels) arrays, followed by its mean over the neighbouring steps."""
    return [
        half for scores in log_scores for half in np.hsplit(with_context(scores, _SMOOTHING), 2)
    ]


def penalised_path(probabilities: Floats, change_penalty: float) -> Integers:
    """(time,) the best path through the logs of (time, labels), where a change costs so much."""
    same = np.eye(probabilities.shape[1])
    arcs = log(probabilities)[:, None] + change_penalty * same
    return Lattice.of_arcs(same.mean(axis=0), arcs, probabilities).viterbi()
