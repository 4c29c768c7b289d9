"""Fitting an HMM in one call: input checks, varied starts and Baum-Welch (EM)."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov import starts
from physiohmm.markov.emissions.categorical import MISSING
from physiohmm.markov.emissions.mixture import Covariance
from physiohmm.markov.emissions.scale import Scale
from physiohmm.markov.hmm import HMM
from physiohmm.markov.model import ImpossibleSequenceError
from physiohmm.markov.probability import normalised
from physiohmm.markov.topology import Topology, cyclic, ergodic, left_to_right
from physiohmm.markov.training import Run, baum_welch, best_run

_TOPOLOGIES = {"ergodic": ergodic, "left_to_right": left_to_right, "cyclic": cyclic}
_MAX_SYMBOLS = 100_000
_SYMBOL_DIMENSIONS = 8  # of the random vectors that stand for symbols in k-means
_TABLE_ASPECT = 10  # Nested lists with this many times more rows than columns may be one table.


def fit_hmm(
    sequences: Iterable[ArrayLike] | ArrayLike,
    n_states: int = 4,
    emissions: Literal["discrete", "categorical", "gaussian", "mixture"] = "gaussian",
    n_init: int = 8,
    seed: np.random.Generator | int | None = 0,
    *,
    n_components: int | None = None,
    covariance: Covariance | None = None,
    n_symbols: int | None = None,
    topology: Topology | Literal["ergodic", "left_to_right", "cyclic"] = "ergodic",
    pseudo_count: float = 0.01,
    floor: float = 1e-3,
    max_iterations: int = 500,
    tolerance: float = 1e-5,
) -> HMM:
    """Fit a hidden Markov model by Baum-Welch (EM) from several starts, and return the best.

    Parameters
    ----------
    sequences : list of array-like, or array-like
        Sequences of any lengths: (time, features) or (time,) numbers, or (time,) symbols from 0.
        A bare array or DataFrame is one sequence, unless it is (sequences, time, features).
        A step with NaN in any feature, or with the symbol -1, is missing.
    n_states : int
        The number of hidden states.
    emissions : {"gaussian", "mixture", "discrete", "categorical"}
        What a state emits: a Gaussian, a Gaussian mixture (GMM), or symbols (the last two).
    n_init : int
        The number of starts. More starts with the same seed add to the earlier ones.
    seed : int, Generator or None
        The same seed gives the same model.
    n_components : int, default 2
        Gaussians per state, for "mixture".
    covariance : {"diagonal", "full", "tied"}, default "diagonal"
        For "gaussian" and "mixture". A tied covariance is shared within each state.
    n_symbols : int, optional
        The size of the alphabet, for "discrete". By default the largest symbol plus 1; set it if
        later data may hold a larger one.
    topology : {"ergodic", "left_to_right", "cyclic"} or Topology
        The allowed transitions. A left-to-right sequence must end in the last state.
    pseudo_count : float
        Added to the count of each first state, allowed transition and symbol, so that what
        training never saw stays possible.
    floor : float
        The smallest variance, relative to the squared spread of the data.
    max_iterations : int
        The limit on EM iterations for each start.
    tolerance : float
        A start has converged when an iteration gains less log-likelihood than this per step.

    Returns
    -------
    HMM
        The model with the highest training log-likelihood plus log prior. States are sorted by
        their mean emission, as far as the topology allows.

    Warns
    -----
    RuntimeWarning
        If that model has not converged, or has a state that explains fewer than two steps.
    """
    _check_choice("emissions", emissions, ("gaussian", "mixture", "discrete", "categorical"))
    discrete = emissions in ("discrete", "categorical")
    for name, value, applies in (
        ("n_components", n_components, emissions == "mixture" or n_components == 1),
        ("covariance", covariance, not discrete),
        ("n_symbols", n_symbols, discrete),
    ):
        if value is not None and not applies:
            raise ValueError(f"{name} does not apply to emissions={emissions!r}")
    if n_components is None:
        n_components = 2 if emissions == "mixture" else 1
    _check_counts(
        n_states=n_states, n_init=n_init, n_components=n_components, max_iterations=max_iterations
    )
    covariance = covariance or "diagonal"
    _check_choice("covariance", covariance, ("diagonal", "full", "tied"))
    if not (0 <= pseudo_count < np.inf and 0 < floor < np.inf):
        raise ValueError("pseudo_count must be at least 0, and floor above 0")
    structure = _as_topology(topology, n_states)

    data = _as_sequences(sequences, discrete)
    if discrete:
        data, n_symbols = _as_symbols(data, n_symbols)
    _check_enough_data(data, n_states * n_components)

    def make_start(number: int, rng: np.random.Generator) -> HMM:
        if n_symbols is not None:
            return _discrete_start(data, n_symbols, structure, pseudo_count, number, rng)
        paths = _guess_paths(Scale.of(data).standardised(data), data, structure, number, rng)
        mixture = starts.mixture_from_paths(
            data, paths, n_states, rng, n_components, covariance, floor
        )
        return starts.hmm_from_paths(paths, structure, mixture, pseudo_count)

    generators = np.random.default_rng(seed).spawn(n_init)
    models = [make_start(number, rng) for number, rng in enumerate(generators)]
    try:
        run = best_run(baum_welch(models, data, max_iterations, tolerance))
    except ImpossibleSequenceError:
        raise ImpossibleSequenceError(
            "a sequence has no path through the topology; is it shorter than the chain of states?"
        ) from None
    _warn_about(run, tolerance)
    return _in_stable_order(run.model, structure)


# Checking the input.


def _check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")


def _as_topology(topology: Topology | str, n_states: int) -> Topology:
    if not isinstance(topology, Topology):
        _check_choice("topology", topology, list(_TOPOLOGIES))
        return _TOPOLOGIES[topology](n_states)
    if topology.n_states != n_states:
        raise ValueError(f"the topology has {topology.n_states} states, but n_states is {n_states}")
    return topology


def _as_sequences(given: Any, discrete: bool) -> list[Floats]:
    """The non-empty sequences, each as a float array (time, features)."""
    items = _split_input(given, discrete)
    if len({tuple(item.columns) for item in items if hasattr(item, "columns")}) > 1:
        raise ValueError("the tables must have the same columns, in the same order")
    arrays = [_as_floats(item, f"sequence {number}") for number, item in enumerate(items)]
    sequences = [array for array in arrays if array.size]
    if not sequences:
        raise ValueError("there is nothing to train on")
    widths = sorted({sequence.shape[1] for sequence in sequences})
    if discrete and widths != [1]:
        raise ValueError(
            "a discrete sequence has one symbol per step; if rows are sequences, pass list(array)"
        )
    if len(widths) > 1:
        raise ValueError(f"the sequences differ in their number of features: {widths}")
    n_steps = sum(map(len, sequences))
    if widths[0] > n_steps:
        raise ValueError(
            f"{n_steps} steps of {widths[0]} features: transpose to (time, features), "
            "or pass list(array) if rows are sequences"
        )
    return sequences


def _split_input(given: Any, discrete: bool) -> list[Any]:
    """Tell one sequence from a collection of sequences."""
    if isinstance(given, str | bytes | Mapping) or not np.iterable(given):
        raise ValueError(f"sequences must be a list of arrays, not {type(given).__name__}")
    if hasattr(given, "__array__"):
        array = np.asanyarray(given)
        if array.ndim > 1 or array.dtype != object:
            return list(array) if array.ndim == 3 else [given]
    items = list(given)
    if not any(np.iterable(item) and not isinstance(item, str) for item in items):
        return [given if hasattr(given, "__array__") else items]
    if not discrete and all(isinstance(item, list | tuple) for item in items):
        width = len(items[0])
        flat = all(len(item) == width and not any(map(np.iterable, item)) for item in items)
        if flat and 0 < _TABLE_ASPECT * width <= len(items):
            raise ValueError(
                f"{len(items)} lists of {width} numbers are ambiguous: pass np.array(rows) for "
                "one sequence, or a list of arrays for many"
            )
    return items


def _as_floats(item: Any, name: str) -> Floats:
    try:
        array = np.asarray(item)
        if array.dtype == object and hasattr(item, "isna"):  # pandas.NA is no float.
            array = np.where(item.isna(), np.nan, array)
        values = array.astype(float) if array.dtype.kind in "biufO" else None
    except TypeError, ValueError:
        values = None
    if values is None:
        raise ValueError(f"{name} must hold only numbers, in rows of equal length")
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must be (time,) or (time, features), not {values.shape}")
    if np.ma.is_masked(item):
        values[np.ma.getmaskarray(item)] = np.nan
    if np.isinf(values).any():
        raise ValueError(f"{name} holds infinity; use NaN for a missing value")
    return values[:, None] if values.ndim == 1 else values


def _as_symbols(sequences: list[Floats], n_symbols: int | None) -> tuple[list[Floats], int]:
    """The sequences with NaN for -1, and the size of their alphabet."""
    sequences = [np.where(sequence == MISSING, np.nan, sequence) for sequence in sequences]
    symbols = np.concatenate(sequences)
    symbols = symbols[~np.isnan(symbols)]
    if (symbols < 0).any() or (symbols % 1).any():
        raise ValueError("symbols must be whole numbers from 0, or -1 or NaN where missing")
    largest = int(symbols.max(initial=0))
    if n_symbols is None:
        if largest >= _MAX_SYMBOLS:
            raise ValueError(f"the largest symbol is {largest}; number the symbols from 0")
        return sequences, largest + 1
    _check_counts(n_symbols=n_symbols)
    if largest >= n_symbols:
        raise ValueError(f"n_symbols is {n_symbols}, but the data holds the symbol {largest}")
    return sequences, n_symbols


def _check_enough_data(sequences: list[Floats], n_needed: int) -> None:
    missing = np.isnan(np.concatenate(sequences))
    if missing.all():
        raise ValueError("every observation is missing")
    if missing.all(axis=0).any():
        raise ValueError(f"feature {missing.all(axis=0).argmax()} is NaN at every step; remove it")
    n_observed = int((~missing.any(axis=1)).sum())
    if n_observed < n_needed:
        raise ValueError(f"the model needs at least {n_needed} complete steps, not {n_observed}")
    if max(map(len, sequences)) == 1:
        raise ValueError("every sequence has one step; pass one array if they are one sequence")


# Starts. K-means from different seeds often ends in the same clusters, so the method varies too.


def _discrete_start(
    sequences: list[Floats],
    n_symbols: int,
    topology: Topology,
    pseudo_count: float,
    number: int,
    rng: np.random.Generator,
) -> HMM:
    """Random tables for every other start, and tables counted along guessed paths between."""
    if number % 2:
        model = starts.random_hmm(topology, n_symbols, rng)
        transitions = model.transitions
        if number % 8 != 1:  # The other starts assume that states last, which they need not.
            transitions = normalised(rng.uniform(0.1, 1, transitions.shape) ** 3 * topology.arcs)
        table = replace(model.emissions, prior=pseudo_count)  # type: ignore[type-var]
        return replace(model, transitions=transitions, emissions=table, pseudo_count=pseudo_count)
    symbols = np.nan_to_num(np.concatenate(sequences)[:, 0], nan=MISSING).astype(int)
    vectors = rng.standard_normal((n_symbols + 1, _SYMBOL_DIMENSIONS))
    vectors[MISSING] = np.nan
    # Single symbols say little about a state, so skip the first method, which clusters them.
    paths = _guess_paths(vectors[symbols], sequences, topology, number // 2 + 1, rng)
    table = starts.categorical_from_paths(
        sequences, paths, topology.n_states, n_symbols, pseudo_count
    )
    return starts.hmm_from_paths(paths, topology, table, pseudo_count)


def _guess_paths(
    values: Floats,
    sequences: list[Floats],
    topology: Topology,
    number: int,
    rng: np.random.Generator,
) -> list[Integers]:
    """Paths for start `number`, from the joined and standardised `values` (steps, features)."""
    n_states = topology.n_states
    if not np.tril(topology.arcs, -1).any() and number % 4 != 3:  # Left to right.
        if number == 0:
            return starts.equal_cuts(sequences, n_states)
        cuts = rng.dirichlet(np.full(n_states, 2.0)).cumsum()[:-1]
        return [np.searchsorted(cuts, np.arange(len(s)) / len(s)) for s in sequences]
    observed = ~np.isnan(values).any(axis=1)
    method = (_cluster_steps, _cluster_blocks, _random_windows, _random_centres)[number % 4]
    states = np.full(len(values), -1)
    states[observed] = method(values[observed], n_states, rng)
    states = _match_topology(states, topology)
    return np.split(states, np.cumsum([len(sequence) for sequence in sequences])[:-1])


def _cluster_steps(values: Floats, n_states: int, rng: np.random.Generator) -> Integers:
    """K-means of single steps, which finds states that differ in their means."""
    return starts.clustered([values], n_states, rng)[0]


def _cluster_blocks(values: Floats, n_states: int, rng: np.random.Generator) -> Integers:
    """K-means of the mean and SD of short blocks, which finds lasting states that overlap."""
    size = min(int(rng.integers(4, 17)), len(values) // n_states)
    blocks = values[: len(values) // size * size].reshape(-1, size, values.shape[1])
    summaries = np.hstack([blocks.mean(axis=1), np.log(blocks.std(axis=1) + 0.01)])
    states = np.repeat(_cluster_steps(summaries, n_states, rng), size)
    return np.pad(states, (0, len(values) - len(states)), constant_values=-1)


def _random_windows(values: Floats, n_states: int, rng: np.random.Generator) -> Integers:
    """One random window of time for each state, and -1 elsewhere."""
    size = min(int(rng.integers(10, 31)) + 2 * values.shape[1], len(values) // n_states)
    states = np.full(len(values), -1)
    for state, window in enumerate(rng.choice(len(values) // size, n_states, replace=False)):
        states[window * size : (window + 1) * size] = state
    return states


def _random_centres(values: Floats, n_states: int, rng: np.random.Generator) -> Integers:
    """The nearest of centres drawn as in k-means++, which finds rare, distant states."""
    states = np.zeros(len(values), np.intp)
    nearest = np.full(len(values), np.inf)
    for state in range(n_states):
        weights = nearest / nearest.sum() if state and nearest.any() else None
        distances = ((values - values[rng.choice(len(values), p=weights)]) ** 2).sum(axis=1)
        states[distances < nearest] = state
        nearest = np.minimum(nearest, distances)
    return states


def _match_topology(states: Integers, topology: Topology) -> Integers:
    """Renumber clusters by greedy swaps, so that more of their transitions are allowed."""
    if topology.arcs.all():
        return states
    n_states = topology.n_states
    counts = np.zeros((n_states + 1, n_states + 1))  # The last row and column count -1.
    np.add.at(counts, (states[:-1], states[1:]), 1)

    def n_allowed(order: Array) -> float:
        return float(counts[np.ix_(order, order)][topology.arcs].sum())

    order, improved = np.arange(n_states), True
    while improved:
        improved = False
        for first, second in combinations(range(n_states), 2):
            swapped = order.copy()
            swapped[[first, second]] = order[[second, first]]
            if n_allowed(swapped) > n_allowed(order):
                order, improved = swapped, True
    return np.append(order.argsort(), -1)[states]


# The result.


def _warn_about(run: Run[HMM], tolerance: float) -> None:
    if run.stop_reason == "capped" and tolerance > 0:
        message = "the best start has not converged; raise max_iterations"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if run.starved:
        message = (
            f"{len(run.starved)} of {run.model.n_states} states explain fewer than two steps; "
            "lower n_states, or replace outliers by NaN"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _in_stable_order(model: HMM, topology: Topology) -> HMM:
    """Sort the states, or else rotate the lowest to the front, if that keeps the topology."""
    by_emission = model.stable_order()
    for order in (by_emission, np.roll(np.arange(model.n_states), -by_emission[0])):
        if (
            np.array_equal(topology.arcs[np.ix_(order, order)], topology.arcs)
            and np.array_equal(topology.entries[order], topology.entries)
            and np.array_equal(topology.exits[order], topology.exits)
        ):
            return model.reordered(order)
    return model
