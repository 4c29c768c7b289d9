"""Gradient training of the probability of the labels given the observations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.batches import Allowed, Batch, Sequences
from physiohmm.markov.expectation import expected_counts
from physiohmm.markov.model import Counts, HiddenModel
from physiohmm.markov.probability import from_logits, logit_gradient, to_logits
from physiohmm.markov.training import (
    Model,
    Run,
    StopReason,
    count_steps,
    prepared,
    starved_states,
)


def conditional_training(
    starts: Sequence[Model],
    sequences: Sequences,
    max_iterations: int = 100,
    tolerance: float = 1e-5,
    *,
    allowed: Allowed,
    penalty: float = 1.0,
) -> list[Run[Model]]:
    """Raise log P(the path stays within `allowed` | observations) by L-BFGS, from each start.

    The objective loses `penalty` / 2 times the squared distance from the start, so begin from a
    model that Baum-Welch has trained. Covariances and stay lengths are kept as they are.
    """
    if allowed is None:
        raise ValueError("conditional training needs labels")
    least_gain = tolerance * count_steps(sequences)
    return [
        _ascend(model, list(model.batches(sequences, allowed)), max_iterations, least_gain, penalty)
        for model in prepared(starts, sequences, max_iterations, tolerance)
    ]


def conditional_objective(model: HiddenModel, labelled: Sequence[Batch]) -> tuple[float, Floats]:
    """The log-probability of the labels, and its gradient with respect to `free_parameters`."""
    (within,), (wanted,) = expected_counts([model], labelled)
    (overall,), (expected,) = expected_counts([model], [replace(b, allowed=None) for b in labelled])
    excess = Counts(*map(np.subtract, wanted, expected))
    gradients = [
        logit_gradient(model.initial, excess.initial),
        logit_gradient(model.transitions, excess.transitions),
        model.emissions.gradient(excess.emissions),
    ]
    return float(within - overall), np.concatenate(gradients)


def free_parameters(model: HiddenModel) -> Floats:
    chain = [to_logits(model.initial), to_logits(model.transitions)]
    return np.concatenate([*chain, model.emissions.free_parameters()])


def with_free_parameters(model: Model, vector: Floats) -> Model:
    entries, arcs = model.initial > 0, model.transitions > 0
    initial, transitions, emissions = np.split(vector, np.cumsum([entries.sum(), arcs.sum()]))
    return replace(
        model,
        initial=from_logits(initial, entries),
        transitions=from_logits(transitions, arcs),
        emissions=model.emissions.with_free_parameters(emissions),
    )


def _ascend(
    start: Model, labelled: list[Batch], max_iterations: int, least_gain: float, penalty: float
) -> Run[Model]:
    from scipy.optimize import minimize

    (likelihood,), (counts,) = expected_counts([start], labelled)
    if likelihood == -np.inf:
        return Run(start, np.array([-np.inf]), "impossible")
    origin = free_parameters(start)
    history = [conditional_objective(start, labelled)[0]]

    def loss(vector: Floats) -> tuple[float, Floats]:
        value, gradient = conditional_objective(with_free_parameters(start, vector), labelled)
        moved = vector - origin
        return penalty * float(moved @ moved) / 2 - value, penalty * moved - gradient

    def record(intermediate_result: Any) -> None:
        history.append(-float(intermediate_result.fun))
        if history[-1] - history[-2] < least_gain:
            raise StopIteration

    options = {"maxiter": max_iterations, "ftol": 0, "gtol": 1e-9}
    found = minimize(loss, origin, jac=True, method="L-BFGS-B", callback=record, options=options)
    reason: StopReason = "capped" if found.nit >= max_iterations else "stalled"
    if found.success or (len(history) > 1 and history[-1] - history[-2] < least_gain):
        reason = "converged"
    model = with_free_parameters(start, found.x)
    return Run(model, np.array(history), reason, starved_states(counts))
