"""Label paths that change as often as a scorer's, and miss by as much as the model does.

Each label follows from the one before it and from the calibrated probabilities around it, by a
multinomial logistic regression. A model tends to err the same way for a whole recording, so each
recording has random effects of its own. This is a generalised linear mixed model (GLMM), fitted to
held-out recordings by Laplace's approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.models.classifiers.network import log_softmax
from physiohmm.models.estimator import Lattice

FEWEST_SUBJECTS = 8
"""Fewer held-out subjects than this do not show how far a model can miss."""

_USUAL_WEIGHTS = (-0.7, 1.7, -0.1)
_USUAL_STAYING = 2.0
_PRIOR_SD = 0.7  # of each parameter around its usual value, and usually of each random effect
_LEAST_PROBABILITY = 1e-6
_PRIOR_RECORDINGS = 8  # The usual spread of the random effects counts as so many.
_NEWTON_STEPS, _COVARIANCE_STEPS = 7, 5
_MATCHING_STEPS, _MATCHING_PATHS, _PSEUDO_COUNT = 3, 32, 5.0
_STEPS_AT_ONCE = 512


@stored
@dataclass(frozen=True, eq=False)
class PathModel:
    """The probability of each label, given the one before it.

    Attributes
    ----------
    transitions : ndarray, shape (from, to)
        Log odds.
    weights : ndarray, shape (3,)
        Of the label's log-probability one step before, at the step, and one step after.
    offsets : ndarray, shape (labels,)
        Added to each label's log odds, in proportion to the doubt about that label.
    covariance : ndarray, shape (2 * labels, 2 * labels)
        Of a recording's random effects: on the `offsets`, and on staying in each label.
    n_subjects : int
        How many held-out subjects it was fitted to.
    """

    transitions: Floats
    weights: Floats
    offsets: Floats
    covariance: Floats
    n_subjects: int

    @property
    def supports_intervals(self) -> bool:
        return self.n_subjects >= FEWEST_SUBJECTS

    def lattice(self, probabilities: Floats) -> Lattice:
        """The chain of an average recording, for calibrated `probabilities` (time, labels)."""
        scores = _nearby_logs(probabilities) @ self.weights + _doubt(probabilities) * self.offsets
        arcs = log_softmax(self.transitions + scores[:, None])
        return Lattice.of_arcs(probabilities[0], arcs, probabilities)

    def sample(
        self,
        probabilities: Floats,
        n_paths: int,
        rng: np.random.Generator,
        possible: Booleans | None = None,
    ) -> Integers:
        """(paths, time) labels, each path with random effects of its own.

        `possible` (time, labels) limits the labels at each step.
        """
        n_steps, n_labels = probabilities.shape
        # Student's t, since the covariance is known only as well as the subjects show it.
        freedom = max(self.n_subjects, FEWEST_SUBJECTS) - 1
        effects = rng.standard_normal((n_paths, len(self.covariance)))
        effects = effects @ np.linalg.cholesky(self.covariance).T
        effects *= np.sqrt((freedom + 1) / rng.chisquare(freedom, (n_paths, 1)))
        offsets, stays = self.offsets + effects[:, :n_labels], effects[:, n_labels:]
        arcs = self.transitions + stays[:, None] * np.eye(n_labels)
        shared, doubt = _nearby_logs(probabilities) @ self.weights, _doubt(probabilities)
        if possible is not None:
            shared[~possible] = -np.inf
        paths, each = np.empty((n_steps, n_paths), int), np.arange(n_paths)
        labels = rng.choice(n_labels, n_paths, p=probabilities[0] / probabilities[0].sum())
        for first in range(0, n_steps, _STEPS_AT_ONCE):
            steps = slice(first, first + _STEPS_AT_ONCE)
            scores = shared[steps, None] + doubt[steps, None] * offsets
            scores -= np.log(rng.standard_exponential(scores.shape))  # the Gumbel-max trick
            for time, step_scores in enumerate(scores, first):
                paths[time] = labels = (step_scores + arcs[each, labels]).argmax(axis=1)
        return paths.T


def fit_path_model(
    probabilities: Sequence[Floats],
    labels: Sequence[Integers],
    subjects: Sequence[str],
    n_labels: int,
) -> PathModel:
    """Fit to held-out recordings.

    Parameters
    ----------
    probabilities : sequence of ndarray, shape (time, labels)
    labels : sequence of ndarray, shape (time,)
        With -1 for none.
    subjects : sequence of str
    n_labels : int
    """
    usable = [n for n, known in enumerate(labels) if ((known[1:] >= 0) & (known[:-1] >= 0)).any()]
    n_subjects = len({subjects[n] for n in usable})
    usual = np.r_[_USUAL_STAYING * np.eye(n_labels).ravel(), _USUAL_WEIGHTS, np.zeros(n_labels)]
    precision, loadings = np.eye(len(usual)) / _PRIOR_SD**2, _loadings(n_labels)
    usual_covariance = np.eye(2 * n_labels) * _PRIOR_SD**2
    fixed, covariance = usual, usual_covariance
    effects = np.zeros((len(usable), len(covariance)))
    for _ in range(_NEWTON_STEPS if usable else 0):
        current = fixed + effects @ loadings.T
        expansions = [
            _gradient_and_curvature(parameters, probabilities[n], labels[n])
            for parameters, n in zip(current, usable, strict=True)
        ]
        gradients, curvatures = map(np.array, zip(*expansions, strict=True))
        # Each recording's log-likelihood is taken for a quadratic, which has this slope at 0.
        slopes = gradients + np.einsum("nij,nj->ni", curvatures, current)
        coupling = curvatures @ loadings
        for _ in range(_COVARIANCE_STEPS):
            uncertainty = np.linalg.inv(loadings.T @ coupling + np.linalg.inv(covariance))
            absorbed = coupling @ uncertainty
            best_fixed = np.linalg.solve(
                (curvatures - absorbed @ coupling.swapaxes(1, 2)).sum(axis=0) + precision,
                slopes.sum(axis=0)
                - np.einsum("nij,nj->i", absorbed, slopes @ loadings)
                + precision @ usual,
            )
            best_effects = np.einsum(
                "nij,nj->ni", uncertainty, slopes @ loadings - best_fixed @ coupling
            )
            moments = best_effects.T @ best_effects + uncertainty.sum(axis=0)
            covariance = (moments + _PRIOR_RECORDINGS * usual_covariance) / (
                len(usable) + _PRIOR_RECORDINGS
            )
        # A full Newton step can overshoot where a transition is rare.
        fixed = fixed + _shortened(best_fixed - fixed)
        effects = effects + _shortened(best_effects - effects)
    transitions, weights, offsets = np.split(fixed, [n_labels**2, -n_labels])
    model = PathModel(transitions.reshape(n_labels, -1), weights, offsets, covariance, n_subjects)
    return _with_matched_rates(model, [(probabilities[n], labels[n]) for n in usable])


def _with_matched_rates(
    model: PathModel, recordings: Sequence[tuple[Floats, Integers]]
) -> PathModel:
    """Shift the transitions until sampled paths make each as often as the labels do.

    The fit saw the true previous label, whereas a sampled path follows its own, and drifts.
    """
    n_labels, rng = len(model.transitions), np.random.default_rng(0)

    def log_rates(paths: Sequence[Integers]) -> Floats:
        counts = np.full(n_labels**2, _PSEUDO_COUNT)
        for some, (_, known) in zip(paths, recordings, strict=True):
            pairs = (n_labels * some[:, :-1] + some[:, 1:])[:, (known[:-1] >= 0) & (known[1:] >= 0)]
            counts += np.bincount(pairs.ravel(), minlength=n_labels**2) / len(some)
        return log_softmax(np.log(counts).reshape(n_labels, n_labels))

    wanted = log_rates([known[None] for _, known in recordings])
    for _ in range(_MATCHING_STEPS):
        reached = log_rates([model.sample(night, _MATCHING_PATHS, rng) for night, _ in recordings])
        model = replace(model, transitions=model.transitions + wanted - reached)
    return model


def _nearby_logs(probabilities: Floats) -> Floats:
    """(time, labels, 3) log-probabilities one step before, at, and after each step."""
    logs = np.pad(np.log(probabilities + _LEAST_PROBABILITY), ((1, 1), (0, 0)), mode="edge")
    return np.stack([logs[:-2], logs[1:-1], logs[2:]], axis=2)


def _doubt(probabilities: Floats) -> Floats:
    """From 0 to 1. Random effects scale with it, so that they do not overturn what is clear."""
    return np.asarray(abs(4 * probabilities * (1 - probabilities)) ** 0.25)


def _loadings(n_labels: int) -> Floats:
    """(parameters, effects): which parameter each random effect moves."""
    n_parameters = n_labels**2 + len(_USUAL_WEIGHTS) + n_labels
    return np.eye(n_parameters)[:, np.r_[-n_labels:0, 0 : n_labels**2 : n_labels + 1]]


def _gradient_and_curvature(
    parameters: Floats, probabilities: Floats, labels: Integers
) -> tuple[Floats, Floats]:
    """The gradient of one recording's log-likelihood, and minus its Hessian."""
    n_labels = probabilities.shape[1]
    steps = 1 + np.flatnonzero((labels[1:] >= 0) & (labels[:-1] >= 0))
    same = np.eye(n_labels)
    covariates = np.dstack([_nearby_logs(probabilities), _doubt(probabilities)[..., None] * same])
    gradient, curvature = np.zeros(len(parameters)), np.zeros((len(parameters),) * 2)
    for previous in range(n_labels):
        after = steps[labels[steps - 1] == previous]
        used = np.r_[previous * n_labels : (previous + 1) * n_labels, -covariates.shape[2] : 0]
        design = np.dstack([np.broadcast_to(same, (len(after), *same.shape)), covariates[after]])
        chances = np.exp(log_softmax(design @ parameters[used]))
        design -= np.einsum("tl,tlk->tk", chances, design)[:, None]
        gradient[used] += design[np.arange(len(after)), labels[after]].sum(axis=0)
        rows = (design * np.sqrt(chances)[..., None]).reshape(-1, len(used))
        curvature[np.ix_(used, used)] += rows.T @ rows
    return gradient, curvature


def _shortened(steps: Floats) -> Floats:
    return np.asarray(steps / np.maximum(abs(steps).max(axis=-1, keepdims=True), 1))
