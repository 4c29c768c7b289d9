"""Chains whose transitions depend on covariates, against enumeration and scikit-learn."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from physiohmm.markov import CovariateChain, MarkovChain

OFF_DIAGONAL = 1 - np.eye(3)
RNG = np.random.default_rng(0)
TRUTH = CovariateChain(
    [0.2, 0.5, 0.3],
    (RNG.normal(size=(3, 3)) / 2 - 1) * OFF_DIAGONAL,
    RNG.normal(size=(3, 3, 2)) * OFF_DIAGONAL[..., None] * [0.7, 0.01],
)


def covariates(length, rng):
    """On very different scales."""
    return rng.normal(size=(length, 2)) * [1, 70]


def enumerated(table):
    """The probability of every path, by the definition."""
    chances = {}
    for path in product(range(3), repeat=len(table)):
        chances[path] = TRUTH.initial[path[0]]
        for before, after, row in zip(path, path[1:], table[1:], strict=False):
            scores = TRUTH.intercepts[before] + TRUTH.coefficients[before] @ row
            chances[path] *= softmax(scores)[after]
    return chances


def test_the_likelihood_sums_out_every_pattern_of_unknown_states():
    table = covariates(4, np.random.default_rng(1))
    chances, patterns = enumerated(table), list(product(range(-1, 3), repeat=4))
    expected = [
        sum(
            p
            for path, p in chances.items()
            if all(s in (-1, t) for s, t in zip(seen, path, strict=True))
        )
        for seen in patterns
    ]
    assert_allclose(np.exp(TRUTH.log_probability(patterns, [table] * len(patterns))), expected)


def test_samples_follow_the_enumerated_distribution():
    rng = np.random.default_rng(1)
    table = covariates(3, rng)
    codes = [TRUTH.sample(table, rng) @ [9, 3, 1] for _ in range(8000)]
    shares = np.bincount(codes, minlength=27) / len(codes)
    assert_allclose(shares, list(enumerated(table).values()), atol=0.015)


def test_fitting_recovers_the_chain_and_agrees_with_scikit_learn():
    rng = np.random.default_rng(2)
    tables = [covariates(4000, rng) for _ in range(10)]
    paths = [TRUTH.sample(table, rng) for table in tables]
    fitted = CovariateChain.fit(paths, tables, 3)
    assert_allclose(fitted.intercepts, TRUTH.intercepts, atol=0.1)
    assert_allclose(fitted.coefficients * [1, 70], TRUTH.coefficients * [1, 70], atol=0.1)
    rows = np.concatenate(
        [table[1:][path[:-1] == 1] for path, table in zip(paths, tables, strict=True)]
    )
    after = np.concatenate([path[1:][path[:-1] == 1] for path in paths])
    peer = LogisticRegression(alpha=1e-9, tol=1e-8).fit(rows / [1, 70], after)
    assert_allclose(fitted.transitions(rows)[:, 1], peer.predict_proba(rows / [1, 70]), atol=1e-3)


def test_a_constant_covariate_gives_the_counted_chain_and_an_unseen_state_stays_finite():
    path = MarkovChain([1, 0], [[0.9, 0.1], [0.3, 0.7]]).sample(5000, 0)
    fitted = CovariateChain.fit([path], [np.full(5000, 3.0)], 3).transitions(3.0)
    assert_allclose(fitted[:2], MarkovChain.fit([path], 3).transitions[:2], atol=1e-3)
    assert_allclose(fitted[2], 1 / 3)


def test_each_sequence_s_offsets_are_recovered():
    rng = np.random.default_rng(3)
    offsets, tables = rng.normal(size=(30, 3, 3)) * 0.7 * OFF_DIAGONAL, [covariates(1500, rng)] * 30
    chains = [
        CovariateChain(TRUTH.initial, TRUTH.intercepts + o, TRUTH.coefficients) for o in offsets
    ]
    paths = [chain.sample(tables[0], rng) for chain in chains]
    fitted, found = CovariateChain.fit_with_offsets(paths, tables, 3, offset_sd=0.7)
    assert abs(fitted.intercepts + found - TRUTH.intercepts - offsets).mean() < 0.12
    assert_allclose(fitted.coefficients * [1, 70], TRUTH.coefficients * [1, 70], atol=0.12)


@pytest.mark.parametrize(
    ("path", "table", "message"),
    [
        ([0, 1], np.zeros((3, 2)), "a row of covariates for each step"),
        ([0, 3], np.zeros((2, 2)), "states 0 to 2"),
        ([0, 1], np.full((2, 2), np.nan), "finite"),
        ([0, 1], np.zeros(2), "has 2 covariates, not 1"),
    ],
)
def test_bad_input(path, table, message):
    with pytest.raises(ValueError, match=message):
        TRUTH.log_probability([path], [table])
