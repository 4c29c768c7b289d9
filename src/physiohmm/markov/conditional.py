"""Discriminative training by conditional maximum likelihood (MMI), the objective of a CRF."""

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
    Run,
    StopReason,
    count_steps,
    prepare_starts,
    starved_states,
)


def conditional_training[Model: HiddenModel](
    starts: Sequence[Model],
    sequences: Sequences,
    max_iterations: int = 100,
    tolerance: float = 1e-5,
    *,
    allowed: Allowed,
    penalty: float = 1.0,
) -> list[Run[Model]]:
    """Maximise log P(labels | observations) by L-BFGS, as for a CRF, from each start.

    Covariances and durations are kept as they are.

    Parameters
    ----------
    starts : list of HiddenModel
        The initial models, best trained by Baum-Welch first.
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    max_iterations : int
        The limit on iterations for each start.
    tolerance : float
        A run has converged when an iteration gains less than this per step of data.
    allowed : list of (time, states) bool arrays
        The labels, as `allowed_by_labels` gives them.
    penalty : float
        The objective loses penalty / 2 times the squared distance from the start.

    Returns
    -------
    list of Run
        One for each start, in order.
    """
    if allowed is None:
        raise ValueError("conditional training needs labels")
    min_gain = tolerance * count_steps(sequences)
    return [
        _run_lbfgs(
            model, list(model.batches(sequences, allowed)), max_iterations, min_gain, penalty
        )
        for model in prepare_starts(starts, sequences, max_iterations, tolerance)
    ]


def conditional_objective(model: HiddenModel, labelled: Sequence[Batch]) -> tuple[float, Floats]:
    """The log-probability of the labels, and its gradient with respect to `free_parameters`."""
    (clamped_likelihood,), (clamped_counts,) = expected_counts([model], labelled)
    (free_likelihood,), (free_counts,) = expected_counts(
        [model], [replace(b, allowed=None) for b in labelled]
    )
    excess = Counts(*map(np.subtract, clamped_counts, free_counts, strict=True))
    gradients = [
        logit_gradient(model.initial, excess.initial),
        logit_gradient(model.transitions, excess.transitions),
        model.emissions.gradient(excess.emissions),
    ]
    return float(clamped_likelihood - free_likelihood), np.concatenate(gradients)


def free_parameters(model: HiddenModel) -> Floats:
    chain = [to_logits(model.initial), to_logits(model.transitions)]
    return np.concatenate([*chain, model.emissions.free_parameters()])


def with_free_parameters[Model: HiddenModel](model: Model, vector: Floats) -> Model:
    entries, arcs = model.initial > 0, model.transitions > 0
    initial, transitions, emissions = np.split(vector, np.cumsum([entries.sum(), arcs.sum()]))
    return replace(
        model,
        initial=from_logits(initial, entries),
        transitions=from_logits(transitions, arcs),
        emissions=model.emissions.with_free_parameters(emissions),
    )


def _run_lbfgs[Model: HiddenModel](
    start: Model, labelled: list[Batch], max_iterations: int, min_gain: float, penalty: float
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
        if history[-1] - history[-2] < min_gain:
            raise StopIteration

    options = {"maxiter": max_iterations, "ftol": 0, "gtol": 1e-9}
    optimum = minimize(loss, origin, jac=True, method="L-BFGS-B", callback=record, options=options)
    reason: StopReason = "capped" if optimum.nit >= max_iterations else "stalled"
    if optimum.success or (len(history) > 1 and history[-1] - history[-2] < min_gain):
        reason = "converged"
    model = with_free_parameters(start, optimum.x)
    return Run(model, np.array(history), reason, starved_states(counts))
