"""Checking and estimating tables of probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Booleans, Floats

# Training leaves this much on whatever was possible, so that an event unseen in training is
# equally surprising in every state instead of impossible.
FLOOR = 1e-15
# The most by which a posterior or an expected count may err because of the trellis's floor.
NEGLIGIBLE = 1e-15


def frozen(values: ArrayLike, name: str, ndim: int) -> Floats:
    """A read-only copy of a finite, non-empty parameter array."""
    array = np.array(values, dtype=float)
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{name} must be a non-empty array with {ndim} axes, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    array.flags.writeable = False
    return array


def distributions(values: ArrayLike, name: str, ndim: int) -> Floats:
    """A read-only copy of an array whose last axis holds probabilities."""
    array = frozen(values, name, ndim)
    if (array < 0).any() or (abs(array.sum(axis=-1) - 1) > 1e-6).any():
        raise ValueError(f"{name} must be non-negative and sum to 1 along its last axis")
    return array


def normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def log(values: Floats) -> Floats:
    """The logarithm, with minus infinity for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_softmax(scores: Floats) -> Floats:
    """Normalise log-probabilities along the last axis."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def reestimated(current: Floats, counts: Floats, prior: Floats | float = 0.0) -> Floats:
    """The MAP estimate of distributions from counts, all of one shape (..., outcomes).

    Zeros of `current` stay zero, and a row without counts stays as it is.
    """
    possible = current > 0
    counts = (counts + prior) * possible
    estimate = normalised(np.where(visited(counts), counts, current))
    return normalised(np.maximum(estimate, FLOOR * possible))


def visited(counts: Floats) -> Booleans:
    """(..., 1): whether a row of expected counts (..., outcomes) is well above their error."""
    return np.asarray(counts.sum(axis=-1, keepdims=True) > 1000 * NEGLIGIBLE)


def log_prior(current: Floats, prior: Floats | float) -> float:
    """The log density, up to a constant, of the Dirichlet prior that adds `prior` to each count."""
    return float((prior * np.log(np.where(current > 0, current, 1.0))).sum())


def from_logits(logits: Floats, possible: Booleans) -> Floats:
    """Distributions shaped like `possible`, from one logit for each of its True entries."""
    full = np.full(possible.shape, -np.inf)
    full[possible] = logits
    weights = np.exp(full - full.max(axis=-1, keepdims=True))
    return normalised(np.maximum(weights, FLOOR**2 * possible))


def to_logits(current: Floats) -> Floats:
    return np.log(current[current > 0])


def logit_gradient(current: Floats, counts: Floats) -> Floats:
    """The gradient of sum(counts * log(current)) with respect to `to_logits(current)`."""
    return np.asarray((counts - current * counts.sum(axis=-1, keepdims=True))[current > 0])
