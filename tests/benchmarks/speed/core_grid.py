"""The core beside hmmlearn's `scaling` mode, over states, topologies, operations and sizes."""

import logging
from itertools import product
from statistics import geometric_mean

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from numpy.testing import assert_allclose
from timing import print_heading, print_row, time_call

from physiohmm.markov import HMM, Categorical, baum_welch

SYMBOLS, ITERATIONS, STAY = 32, 3, 0.9
STATES = (2, 5, 10, 20, 50, 200)
TOPOLOGIES = ("left to right", "sticky", "cyclic")
SIZES = ((1, 50_000), (100, 1000))
OPERATIONS = ("Likelihood", "Viterbi", "Posteriors", "Baum-Welch")


def random_model(n_states, topology, rng, stay=STAY, concentration=1.0):
    initial = np.full(n_states, 1 / n_states)
    moves = np.roll(np.eye(n_states), 1, axis=1)
    if topology == "sticky":
        moves = rng.dirichlet(np.ones(n_states), n_states)
    elif topology == "left to right":
        initial, moves[-1] = np.eye(n_states)[[0, -1]]
    table = rng.dirichlet(np.full(SYMBOLS, concentration), n_states)
    return HMM(initial, stay * np.eye(n_states) + (1 - stay) * moves, Categorical(table))


def sampled(model, count, length, rng):
    return [model.sample(length, rng)[0] for _ in range(count)]


def peer_of(model, iterations=1):
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    peer = CategoricalHMM(
        model.n_states,
        n_features=model.emissions.n_symbols,
        n_iter=iterations,
        tol=-np.inf,
        init_params="",
        implementation="scaling",
    )
    peer.startprob_, peer.transmat_ = model.initial.copy(), model.transitions.copy()
    peer.emissionprob_ = model.emissions.table.copy()
    return peer


def joined(sequences):
    values = np.concatenate(sequences)
    return values.reshape(len(values), -1), [len(sequence) for sequence in sequences]


def path_log_probability(model, sequences, paths):
    total = 0.0
    for symbols, path in zip(sequences, paths, strict=True):
        moves, emitted = (
            model.transitions[path[:-1], path[1:]],
            model.emissions.table[path, symbols],
        )
        total += np.log(np.r_[model.initial[path[0]], moves, emitted]).sum()
    return total


def operations(model, sequences):
    """For each operation: our call, the peer's, and a check that their results are equal."""
    data, peer = joined(sequences), peer_of(model)
    return {
        "Likelihood": (
            lambda: model.log_likelihood(sequences),
            lambda: peer.score(*data),
            lambda ours, theirs: assert_allclose(ours.sum(), theirs, rtol=1e-10),
        ),
        "Viterbi": (
            lambda: model.viterbi(sequences),
            lambda: peer.decode(*data)[0],
            # Equally probable paths may differ, so their probabilities are compared.
            lambda ours, theirs: assert_allclose(
                path_log_probability(model, sequences, ours), theirs, rtol=1e-10
            ),
        ),
        "Posteriors": (
            lambda: model.posteriors(sequences),
            lambda: peer.predict_proba(*data),
            lambda ours, theirs: assert_allclose(np.concatenate(ours), theirs, atol=1e-8),
        ),
        "Baum-Welch": (
            lambda: baum_welch([model], sequences, ITERATIONS, 0.0)[0].history,
            lambda: list(peer_of(model, ITERATIONS).fit(*data).monitor_.history),
            lambda ours, theirs: assert_allclose(ours, theirs, rtol=1e-8),
        ),
    }


def compare(model, sequences, operation):
    """Our seconds, and how many times as long the peer takes. They take turns, against drift."""
    ours, theirs, check = operations(model, sequences)[operation]
    turns = []
    while len(turns) < 5 and sum(map(sum, turns)) < 0.5:
        (result, seconds), (expected, peer_seconds) = time_call(ours, 0.05), time_call(theirs, 0.05)
        turns.append((seconds, peer_seconds))
    check(result, expected)
    seconds, peer_seconds = np.median(turns, axis=0)
    return seconds, peer_seconds / seconds


def speed_ratios(model, sequences):
    return [compare(model, sequences, operation)[1] for operation in OPERATIONS]


def time_cases(cases):
    """Print a row for each (states, topology, size), and return the ratios (cases, operations)."""
    print_heading("States", "Topology", "Sequences x steps", *OPERATIONS)
    ratios = []
    for number, (n_states, topology, (count, length)) in enumerate(cases):
        rng = np.random.default_rng(number)
        model = random_model(n_states, topology, rng)
        ratios.append(speed_ratios(model, sampled(model, count, length, rng)))
        print_row(n_states, topology, f"{count:,} x {length:,}", *ratios[-1])
    return np.array(ratios)


def grid(setup):
    ratios = time_cases(product(STATES, TOPOLOGIES, SIZES))
    print()
    print_heading("States", *OPERATIONS, "Lowest")
    for n_states, rows in zip(STATES, np.split(ratios, len(STATES)), strict=True):
        print_row(n_states, *map(geometric_mean, rows.T), rows.min())
    print(f"\nGeometric mean {geometric_mean(ratios.ravel()):.2f}, lowest {ratios.min():.2f}")


def short(setup):
    time_cases(product((2, 5, 20), TOPOLOGIES, [(1, 1000)]))


def awkward(setup):
    """Other sizes, and models of 10 states that are slow to forget their start."""
    time_cases(product((5, 18), ("sticky", "cyclic"), [(2000, 30), (1, 200_000)]))
    print()
    print_heading("10 states, 50,000 steps", *OPERATIONS)
    rng = np.random.default_rng(0)
    for topology in TOPOLOGIES:
        alike = random_model(10, topology, rng, concentration=10)
        print_row(
            f"{topology}, similar emissions", *speed_ratios(alike, sampled(alike, 1, 50_000, rng))
        )
    slow = random_model(10, "left to right", rng, stay=1 - 10 / 50_000)
    print_row("left to right, long stays", *speed_ratios(slow, sampled(slow, 1, 50_000, rng)))
