"""Baum-Welch (EM) and Viterbi training from many starts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.batches import Allowed, Sequences, lengths_of
from physiohmm.markov.expectation import expected_counts, training_batches
from physiohmm.markov.model import Counts, HiddenModel, ImpossibleSequenceError

StopReason = Literal["converged", "capped", "stalled", "impossible"]

# A state that explains fewer steps than this is reported as starved.
STARVED = 2.0
# Gains per step below this could be lost in the rounding of single precision.
_SMALL_GAIN = 1e-6


@dataclass(frozen=True, eq=False)
class Run[Model: HiddenModel]:
    """The result of training from one start.

    Attributes
    ----------
    model : HiddenModel
        The trained model. It is at least as good as the last entry of `history`.
    history : (iterations,)
        The objective that each iteration measured.
    stop_reason : {"converged", "capped", "stalled", "impossible"}
        "capped" by the iteration limit, "stalled" in a gradient search, or "impossible" if the
        start cannot produce the data.
    starved : tuple of int
        The states that explain fewer than two steps.
    """

    model: Model
    history: Floats
    stop_reason: StopReason
    starved: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Run({type(self.model).__name__}, objective={self.objective:.6g}, "
            f"iterations={len(self.history)}, stop_reason={self.stop_reason!r}, "
            f"starved={self.starved})"
        )

    @property
    def objective(self) -> float:
        """The last value of the training objective."""
        return float(self.history[-1])


def baum_welch[Model: HiddenModel](
    starts: Sequence[Model],
    sequences: Sequences,
    max_iterations: int = 100,
    tolerance: float = 1e-5,
    *,
    allowed: Allowed = None,
) -> list[Run[Model]]:
    """Maximise the log-likelihood plus log prior by Baum-Welch (EM), from each start.

    Starts of one shape are trained together. A `tolerance` of 0 runs every iteration.

    Parameters
    ----------
    starts : list of HiddenModel
        The initial models.
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    max_iterations : int
        The limit on iterations for each start.
    tolerance : float
        A run has converged when an iteration gains less than this per step of data.
    allowed : list of (time, states) bool arrays, optional
        The states that each step may take. None in the list leaves a sequence free.

    Returns
    -------
    list of Run
        One for each start, in order.
    """
    models = prepare_starts(starts, sequences, max_iterations, tolerance)
    shapes = defaultdict(list)
    for number, model in enumerate(models):
        shapes[model.shape].append(number)
    runs: dict[int, Run[Model]] = {}
    for numbers in shapes.values():
        group = [models[number] for number in numbers]
        batches = training_batches(group, sequences, allowed)
        group_runs = _run_em(
            group,
            partial(expected_counts, batches=batches),
            max_iterations,
            tolerance,
            count_steps(sequences),
        )
        runs.update(zip(numbers, group_runs, strict=True))
    return [runs[number] for number in range(len(models))]


def viterbi_training[Model: HiddenModel](
    starts: Sequence[Model],
    sequences: Sequences,
    max_iterations: int = 100,
    tolerance: float = 1e-5,
    *,
    allowed: Allowed = None,
) -> list[Run[Model]]:
    """Maximise the probability of the best paths by Viterbi training (hard EM).

    Parameters
    ----------
    starts : list of HiddenModel
        The initial models.
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    max_iterations : int
        The limit on iterations for each start.
    tolerance : float
        A run has converged when an iteration gains less than this per step of data.
    allowed : list of (time, states) bool arrays, optional
        The states that each step may take. None in the list leaves a sequence free.

    Returns
    -------
    list of Run
        One for each start, in order.
    """

    def e_step(models: Sequence[Model], low_precision: bool) -> tuple[Floats, list[Counts]]:
        (model,) = models
        try:
            path_masks = [
                np.eye(model.n_states, dtype=bool)[p] for p in model.viterbi(sequences, allowed)
            ]
            return expected_counts(models, list(model.batches(sequences, path_masks)))
        except ImpossibleSequenceError:
            return expected_counts(models, list(model.batches(sequences, allowed)))

    return [
        _run_em([model], e_step, max_iterations, tolerance, count_steps(sequences))[0]
        for model in prepare_starts(starts, sequences, max_iterations, tolerance)
    ]


def best_run[Model: HiddenModel](runs: Sequence[Run[Model]]) -> Run[Model]:
    """Choose the run with the highest training objective.

    Parameters
    ----------
    runs : list of Run
        Runs on the same data.

    Returns
    -------
    Run
        The earliest, if several tie.

    Raises
    ------
    ImpossibleSequenceError
        If no start can produce the training sequences.
    """
    best = max(runs, key=lambda run: run.objective)
    if best.stop_reason == "impossible":
        raise ImpossibleSequenceError("no start can produce the training sequences")
    return best


def prepare_starts[Model: HiddenModel](
    starts: Sequence[Model], sequences: Sequences, max_iterations: int, tolerance: float
) -> list[Model]:
    """Check a trainer's arguments, and give the emissions the scale of the data."""
    if max_iterations < 1 or not tolerance >= 0:
        raise ValueError("max_iterations must be at least 1, and tolerance at least 0")
    if not count_steps(sequences):
        raise ValueError("there is nothing to train on")
    return [replace(start, emissions=start.emissions.for_training(sequences)) for start in starts]


def count_steps(sequences: Sequences) -> int:
    return int(lengths_of(sequences).sum())


def starved_states(counts: Counts) -> tuple[int, ...]:
    return tuple(np.flatnonzero(counts.occupancy < STARVED).tolist())


def _run_em[Model: HiddenModel](
    models: list[Model],
    e_step: Callable[..., tuple[Floats, list[Counts]]],
    max_iterations: int,
    tolerance: float,
    n_steps: int,
) -> list[Run[Model]]:
    histories: list[list[float]] = [[] for _ in models]
    runs: dict[int, Run[Model]] = {}
    low_precision = True
    while active := [number for number in range(len(models)) if number not in runs]:
        likelihoods, all_counts = e_step(
            [models[number] for number in active], low_precision=low_precision
        )
        for number, likelihood, counts in zip(active, likelihoods, all_counts, strict=True):
            history = histories[number]
            history.append(float(likelihood) + models[number].log_prior())
            reason: StopReason | None = "capped" if len(history) == max_iterations else None
            if likelihood == -np.inf:
                reason = "impossible"
            else:
                models[number] = models[number].updated(counts)
                gain = abs(history[-1] - history[-2]) / n_steps if len(history) > 1 else np.inf
                if gain < tolerance:
                    reason = "converged"
                elif gain < _SMALL_GAIN:
                    low_precision = False
            if reason:
                starved = starved_states(counts)
                runs[number] = Run(models[number], np.array(history), reason, starved)
    return [runs[number] for number in range(len(models))]
