"""Data and models that break textbook implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from physiohmm.markov import (
    HMM,
    Categorical,
    GaussianMixture,
    ImpossibleSequenceError,
    baum_welch,
    best_run,
    conditional_training,
    starts,
    topology,
    viterbi_training,
)

KINDS = {
    "plain": lambda model: model,
    "mealy": starts.mealy_from,
    "duration": lambda model: starts.duration_from(model, 5),
}
CONTINUOUS = ["diagonal", "full", "tied", "autoregressive"]
every_kind = pytest.mark.parametrize("kind", KINDS)
every_continuous_family = pytest.mark.parametrize("family", CONTINUOUS)
TRUTH = np.repeat([0, 1, 0, 1], 60)


def two_levels():
    return 8 * TRUTH[:, None] + np.random.default_rng(0).normal(size=(240, 3))


def fit(kind, family, values, n_states=2, seed=0):
    rng = np.random.default_rng(seed)
    paths = starts.clustered([values], n_states, rng)
    if family == "autoregressive":
        emissions = starts.autoregression_from_paths([values], paths, n_states)
    else:
        emissions = starts.mixture_from_paths([values], paths, n_states, rng, 2, family)
    start = KINDS[kind](starts.hmm_from_paths(paths, topology.ergodic(n_states), emissions))
    (run,) = baum_welch([start], [values], 8, 0.0)
    assert np.isfinite(run.objective)
    assert np.diff(run.history).min() > -1e-6 * (1 + abs(run.objective))
    return run


def states(run, values):
    return run.model.in_stable_order().viterbi([values])[0]


@every_kind
def test_a_symbol_never_seen_in_training_says_nothing(kind):
    start = KINDS[kind](
        HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Categorical([[0.6, 0.2, 0.2], [0.2, 0.6, 0.2]]))
    )
    model = baum_welch([start], [TRUTH, 1 - TRUTH])[0].model
    novel = np.array([1, 1, 1, 2, 1, 1, 0, 0, 2, 0, 0])
    assert np.isfinite(model.log_likelihood([novel])).all()
    assert model.viterbi([novel])[0].tolist() == [1] * 6 + [0] * 5


@every_kind
def test_an_impossible_sequence_is_named(kind):
    model = KINDS[kind](
        HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Categorical([[1, 0, 0], [0, 1, 0]]))
    )
    sequences = [np.zeros(300, int), np.r_[np.zeros(150, int), 2, np.zeros(400, int)], [1]]
    assert np.isneginf(model.log_likelihood(sequences)).tolist() == [False, True, False]
    for decode in (model.viterbi, model.posteriors, lambda s: model.sample_paths(s, 1)):
        with pytest.raises(ImpossibleSequenceError, match=r"sequence 1: .* step 150"):
            decode(sequences)


@pytest.mark.parametrize("train", [baum_welch, viterbi_training, conditional_training])
def test_an_impossible_start_does_not_stop_the_others(train):
    good = starts.random_hmm(topology.ergodic(2), 2, np.random.default_rng(0))
    bad = HMM(good.initial, good.transitions, Categorical([[1, 0], [1, 0]]))
    runs = train([bad, good], [TRUTH], allowed=[np.eye(2, dtype=bool)[TRUTH]])
    assert [run.stop_reason for run in runs] == ["impossible", "converged"]
    assert best_run(runs) is runs[1]
    with pytest.raises(ImpossibleSequenceError):
        best_run(runs[:1])


@every_kind
@every_continuous_family
@pytest.mark.parametrize("change", [lambda x: x * 1e-6, lambda x: x + 1e6], ids=["tiny", "far"])
def test_units_do_not_change_the_states(kind, family, change):
    plain, changed = two_levels(), change(two_levels())
    expected = states(fit(kind, family, plain), plain)
    assert_array_equal(states(fit(kind, family, changed), changed), expected)
    assert max((expected == TRUTH).mean(), (expected != TRUTH).mean()) > 0.98


@every_kind
@every_continuous_family
@pytest.mark.parametrize("fault", ["outlier", "identical", "shares", "constant"])
def test_degenerate_features_leave_the_states_found(kind, family, fault):
    values = two_levels()
    if fault == "outlier":
        values[100, 0] = 1e12
    elif fault == "identical":
        values[:50] = values[120:170] = values[0]
    elif fault == "shares":
        values = np.exp(values * [0.3, 0.1, 0])
        values /= values.sum(axis=1, keepdims=True)
    else:
        values[:, 1] = 7
    run = fit(kind, family, values)
    found = states(run, values)
    if fault == "outlier" and family in ("tied", "autoregressive"):
        # With one covariance per state, the likeliest model gives the outlier a state.
        assert_allclose(run.model.posteriors([values])[0].sum(axis=1), 1)
    else:
        assert max((found == TRUTH).mean(), (found != TRUTH).mean()) > 0.85


@every_kind
@every_continuous_family
def test_more_states_than_distinct_values(kind, family):
    run = fit(kind, family, TRUTH[:, None] * 1.0, n_states=4)
    assert run.starved


@every_kind
@every_continuous_family
def test_two_seeds_give_one_order(kind, family):
    values = two_levels()
    first, second = (states(fit(kind, family, values, seed=seed), values) for seed in (0, 1))
    assert (first == second).mean() > 0.98


def test_a_starved_discrete_state_is_reported():
    start = HMM([0.5, 0.5], np.full((2, 2), 0.5), Categorical([[0.5, 0.5, 0], [0, 0, 1]]))
    (run,) = baum_welch([start], [TRUTH])
    assert run.starved == (1,)
    assert_allclose(run.model.emissions.table[1], [0, 0, 1])


def test_evidence_far_beyond_the_range_of_floats():
    emissions = GaussianMixture([[1], [1]], [[[0]], [[100]]], [[[1]], [[1]]])
    model = HMM([1, 0], [[0.5, 0.5], [0, 1]], emissions)
    expected = -5000 - np.log(2 * np.pi) + np.log(0.5)
    assert_allclose(model.log_likelihood([[100.0, 100.0]]), expected)


@every_kind
def test_empty_input(kind):
    model = KINDS[kind](starts.random_hmm(topology.ergodic(2), 2, np.random.default_rng(0)))
    assert model.viterbi([]) == []
    assert model.log_likelihood([[]]).tolist() == [0]
    assert [p.shape for p in model.posteriors([[], [1, 0], []])] == [(0, 2), (2, 2), (0, 2)]
    assert model.log_likelihood([[], [1, 0], []])[1] == pytest.approx(
        model.log_likelihood([[1, 0]])[0]
    )


@pytest.mark.parametrize(
    ("sequences", "message"),
    [([[0, 2]], "0 to 1"), ([[-2]], "0 to 1"), ([[0.5]], "whole"), ([0, 1], "list of arrays")],
)
def test_bad_symbols_are_refused(sequences, message):
    with pytest.raises(ValueError, match=message):
        HMM([1], [[1]], Categorical([[0.5, 0.5]])).log_likelihood(sequences)


def test_parameters_are_checked_and_cannot_be_changed():
    with pytest.raises(ValueError, match="sum to 1"):
        HMM([0.5, 0.6], np.eye(2), Categorical(np.eye(2)))
    with pytest.raises(ValueError, match="3 rows"):
        HMM([0.5, 0.5], np.eye(2), Categorical(np.eye(3)))
    with pytest.raises(ValueError, match="positive definite"):
        GaussianMixture([[1]], [[[0, 0]]], [[[[1, 2], [2, 1]]]], "full")
    with pytest.raises(ValueError, match="read-only"):
        HMM([1], [[1]], Categorical([[1]])).transitions[0, 0] = 2


def test_explicit_durations_keep_a_left_to_right_model_in_order():
    chain = HMM([1, 0], [[0.9, 0.1], [0, 1]], Categorical([[0.8, 0.2], [0.2, 0.8]]))
    start = starts.duration_from(chain, 4)
    assert_allclose(start.log_likelihood([TRUTH]), chain.log_likelihood([TRUTH]))
    (run,) = baum_welch([start], [TRUTH], 5, 0.0)
    assert np.diff(run.history).min() >= 0
    assert np.diff(run.model.viterbi([TRUTH])[0]).min() == 0
