"""Random tiny models, and their answers worked out path by path without the package's inference."""

from itertools import groupby, product

import numpy as np
from scipy.stats import multivariate_normal

from physiohmm.markov import (
    HMM,
    Autoregressive,
    Categorical,
    DurationHMM,
    GaussianMixture,
    MealyHMM,
    StayLaw,
    StayTable,
)

FAMILIES = ["categorical", "diagonal", "full", "tied", "autoregressive"]
KINDS = ["plain", "sparse", "mealy", "table", "lognormal", "negative-binomial"]


def covariances(rng, *shape):
    roots = rng.normal(size=(*shape, 2, 2)) / 2
    return roots @ roots.swapaxes(-1, -2) + 0.3 * np.eye(2)


def random_emissions(family, n, rng):
    if family == "categorical":
        return Categorical(rng.dirichlet(np.ones(4), n))
    if family == "autoregressive":
        lags = rng.uniform(-0.25, 0.25, (n, 2, 2, 2))
        return Autoregressive(rng.normal(size=(n, 2)), lags, covariances(rng, n))
    spread = {
        "diagonal": rng.uniform(0.3, 2, (n, 2, 2)),
        "full": covariances(rng, n, 2),
        "tied": covariances(rng, n),
    }[family]
    return GaussianMixture(rng.dirichlet([3, 3], n), rng.normal(size=(n, 2, 2)), spread, family)


def random_model(kind, family, rng, n=3):
    initial, transitions = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(n), n)
    emissions = random_emissions(family, n * n if kind == "mealy" else n, rng)
    if kind == "plain":
        return HMM(initial, transitions, emissions)
    if kind == "mealy":
        return MealyHMM(initial, transitions, emissions)
    kept = np.eye(n) + np.eye(n, k=1) if kind == "sparse" else 1 - np.eye(n)
    transitions = transitions * kept / (transitions * kept).sum(axis=1, keepdims=True)
    if kind == "sparse":
        return HMM(initial, transitions, emissions, final=np.arange(n) > 0)
    if kind == "table":
        stays = StayTable(rng.uniform(0.2, 0.8, (n, rng.integers(1, 5))))
    else:
        stays = StayLaw(kind, rng.uniform(1, 3, n), rng.uniform(0.5, 1, n), 3)
    return DurationHMM(initial, transitions, emissions, stays)


def density(emissions, row, sequence, time):
    now = sequence[time]
    if isinstance(emissions, Categorical):
        return 1.0 if now < 0 else emissions.table[row, now]
    if isinstance(emissions, Autoregressive):
        lags = range(1, emissions.order + 1)
        if time < emissions.order or np.isnan(sequence[time - emissions.order : time + 1]).any():
            return 1.0
        mean = sum(emissions.coefficients[row, lag - 1] @ sequence[time - lag] for lag in lags)
        mean = mean + emissions.intercepts[row]
        return multivariate_normal.pdf(now, mean, emissions.covariances[row])
    if np.isnan(now).any():
        return 1.0
    own = emissions.covariances[row]
    spreads = [own] * len(emissions.weights[row]) if emissions.covariance == "tied" else own
    parts = zip(emissions.weights[row], emissions.means[row], spreads, strict=True)
    return sum(weight * multivariate_normal.pdf(now, mean, cov) for weight, mean, cov in parts)


def stay_chances(model, far=300):
    """(states, far) chances of each whole stay's length, and of what is left of a first stay."""
    whole = np.zeros((model.n_states, far))
    for state, hazards in enumerate(model.stays.hazards):
        alive = 1.0
        for age in range(far):
            whole[state, age] = alive * hazards[min(age, len(hazards) - 1)]
            alive -= whole[state, age]
    at_least = whole[:, ::-1].cumsum(axis=1)[:, ::-1]
    return whole, at_least / at_least.sum(axis=1, keepdims=True)


def joint_probabilities(model, sequence, allowed=None):
    """Every path (paths, time), and its joint probability with the sequence."""
    n, times = model.n_states, range(len(sequence))
    rows = range(model.emissions.n_states)
    emits = np.array([[density(model.emissions, r, sequence, t) for r in rows] for t in times])
    paths = np.array(list(product(range(n), repeat=len(sequence))))
    moves = model.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    if isinstance(model, MealyHMM):
        arcs = emits.reshape(-1, n, n)
        joint = (model.initial @ (model.transitions * arcs[0]))[paths[:, 0]] * moves
        joint *= arcs[np.arange(1, len(sequence)), paths[:, :-1], paths[:, 1:]].prod(axis=1)
    else:
        if isinstance(model, DurationHMM):
            chances = stay_chances(model)
            moves = [_probability_of_stays(model, path, *chances) for path in paths]
        joint = model.initial[paths[:, 0]] * moves * emits[times, paths].prod(axis=1)
    if model.final is not None:
        joint *= model.final[paths[:, -1]]
    if allowed is not None:
        joint *= allowed[times, paths].all(axis=1)
    return paths, joint


def _probability_of_stays(model, path, whole, first):
    stays = [(state, len(list(run))) for state, run in groupby(path)]
    probability = 1.0
    for number, (state, length) in enumerate(stays):
        chances = whole[state] if number else first[state]
        if number == len(stays) - 1:
            return probability * chances[length - 1 :].sum()
        probability *= chances[length - 1] * model.transitions[state, stays[number + 1][0]]
    raise AssertionError("a path has at least one stay")


def with_gap(sequence, where):
    sequence = sequence.copy()
    sequence[where] = -1 if sequence.dtype.kind == "i" else np.nan
    return sequence
