"""Label paths that change as often as a scorer's, and miss by as much as the model does.

Each label follows from the one before it and from the calibrated probabilities around it, by a
multinomial logistic regression. A model tends to err the same way for a whole recording, so each
recording has random effects of its own. This is a generalised linear mixed model (GLMM).

Probabilities that are right over a cohort still pull each recording towards the average, which
would shrink the differences between groups. So the regression also sees how clearly the recording
as a whole shows each label, and the random effects are centred by what its labels look like.
"""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax
from physiohmm.models.estimator import Lattice

FEWEST_SUBJECTS = 8
"""Fewer held-out subjects than this do not show how far a model can miss."""
N_LABEL_COVARIATES = 4

_LEAST_PROBABILITY = 1e-6
_SURROUNDINGS = 21  # steps
_WHOLE = 480  # steps. A shorter recording says less about itself as a whole.
_STEPS_AT_ONCE = 512


@stored
@dataclass(frozen=True, eq=False)
class Traits:
    """Standardises numbers that describe a whole recording.

    Attributes
    ----------
    means, spreads : ndarray, shape (traits,)
    """

    means: Floats
    spreads: Floats

    def __call__(self, values: Floats, n_steps: int) -> Floats:
        """(traits,), with 0 for NaN. They fade for a short recording, or one unlike all others."""
        scores = np.clip(np.nan_to_num((values - self.means) / self.spreads), -3, 3)
        return np.asarray(scores * min(n_steps / _WHOLE, 1) / max((scores**2).mean() / 2, 1))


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
    label_weights : ndarray, shape (4, labels)
        Of the `label_covariates`.
    covariance : ndarray, shape (2 * labels, 2 * labels)
        Of a recording's random effects: on each doubtful label, and on staying in each label.
    n_subjects : int
        How many held-out subjects it was fitted to.
    clarity, looks : Traits
        Standardise the `clarity_of` a recording's labels, and their `looks_of`.
    effect_weights : ndarray, shape (looks, 2 * labels)
        Give the mean of a recording's random effects.
    """

    transitions: Floats
    weights: Floats
    label_weights: Floats
    covariance: Floats
    n_subjects: int
    clarity: Traits
    looks: Traits
    effect_weights: Floats

    @property
    def supports_intervals(self) -> bool:
        return self.n_subjects >= FEWEST_SUBJECTS

    def lattice(self, probabilities: Floats) -> Lattice:
        """The chain without random effects, for calibrated `probabilities` (time, labels)."""
        arcs = log_softmax(self.transitions + self._scores(probabilities)[:, None])
        return Lattice.of_arcs(probabilities[0], arcs, probabilities)

    def sample(
        self,
        probabilities: Floats,
        looks: Floats,
        n_paths: int,
        rng: np.random.Generator,
        possible: Booleans | None = None,
    ) -> Integers:
        """(paths, time) labels, each path with random effects of its own.

        `looks` is from `looks_of`, and `possible` (time, labels) limits the labels at each step.
        """
        n_steps, n_labels = probabilities.shape
        # Student's t, since the covariance is known only as well as the subjects show it.
        freedom = max(self.n_subjects, FEWEST_SUBJECTS) - 1
        effects = rng.standard_normal((n_paths, len(self.covariance)))
        effects = effects @ np.linalg.cholesky(self.covariance).T
        effects *= np.sqrt((freedom + 1) / rng.chisquare(freedom, (n_paths, 1)))
        # Too few subjects do not show the effects' spread, and a guess would distort the means.
        effects *= self.supports_intervals
        effects += self.looks(looks, n_steps) @ self.effect_weights
        offsets, stays = effects[:, :n_labels], effects[:, n_labels:]
        arcs = (self.transitions + stays[:, None] * np.eye(n_labels)).reshape(-1, n_labels)
        shared, doubt = self._scores(probabilities), _doubt(probabilities)
        if possible is not None:
            shared[~possible] = -np.inf
        paths, first_rows = np.empty((n_steps, n_paths), int), n_labels * np.arange(n_paths)
        labels = rng.choice(n_labels, n_paths, p=probabilities[0] / probabilities[0].sum())
        for first in range(0, n_steps, _STEPS_AT_ONCE):
            steps = slice(first, first + _STEPS_AT_ONCE)
            # The Gumbel-max trick, with each step's scores (paths, labels) as one row.
            scores = np.tile(doubt[steps], n_paths) * offsets.ravel()
            scores += np.tile(shared[steps], n_paths)
            scores -= np.log(rng.standard_exponential(scores.shape))
            for step_scores, step in zip(
                scores.reshape(-1, *offsets.shape), paths[steps], strict=True
            ):
                step_scores += arcs.take(first_rows + labels, axis=0)
                labels = step_scores.argmax(axis=1, out=step)
        return paths.T

    def _scores(self, probabilities: Floats) -> Floats:
        by_label = label_covariates(probabilities, self.clarity) * self.label_weights
        return np.asarray(nearby_logs(probabilities) @ self.weights + by_label.sum(axis=1))


def nearby_logs(probabilities: Floats) -> Floats:
    """(time, labels, 3) log-probabilities one step before, at, and after each step."""
    logs = np.pad(np.log(probabilities + _LEAST_PROBABILITY), ((1, 1), (0, 0)), mode="edge")
    return np.stack([logs[:-2], logs[1:-1], logs[2:]], axis=2)


def label_covariates(probabilities: Floats, clarity: Traits) -> Floats:
    """(time, 4, labels): those for which each label has weights of its own.

    They are the log of its probability in the surroundings, the doubt about it times each measure
    of its clarity, and the doubt itself.
    """
    reach = _SURROUNDINGS // 2
    sums = np.pad(probabilities, ((reach + 1, reach), (0, 0)), mode="edge").cumsum(
        axis=0, dtype=float
    )
    around = (sums[_SURROUNDINGS:] - sums[:-_SURROUNDINGS]) / _SURROUNDINGS
    doubt = _doubt(probabilities)
    certainty, flicker = clarity(clarity_of(probabilities), len(doubt)).reshape(2, -1) / 2
    columns = [np.log(around + _LEAST_PROBABILITY), doubt * certainty, doubt * flicker, doubt]
    return np.stack(columns, axis=1)


def clarity_of(probabilities: Floats) -> Floats:
    """(2 * labels,) logs of how sure each label is where it occurs, and of how much it flickers.

    Neither changes when a recording is longer, or holds more of another label.
    """
    totals, squares = probabilities.sum(axis=0), (probabilities**2).sum(axis=0)
    flicker = (abs(np.diff(probabilities, axis=0)).sum(axis=0) + 1) / (totals + 5)
    return np.asarray(np.log(np.r_[(squares + 0.1) / (totals - squares + 1), flicker]))


def looks_of(probabilities: Floats, inputs: Floats) -> Floats:
    """(labels * inputs,) the mean of `inputs` (time, inputs) in each label, or NaN if unknown."""
    weights = probabilities.T + 5 / len(inputs)  # A rare label looks like the whole recording.
    totals = weights @ ~np.isnan(inputs)
    return np.ravel(weights @ np.nan_to_num(inputs) / np.where(totals > 0, totals, np.nan))


def _doubt(probabilities: Floats) -> Floats:
    """From 0 to 1. Random effects scale with it, so that they do not overturn what is clear."""
    return np.asarray(abs(4 * probabilities * (1 - probabilities)) ** 0.25)
