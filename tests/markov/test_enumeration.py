"""Every kind and family against the enumeration of all paths."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from markov.oracle import FAMILIES, KINDS, joint_probabilities, random_model, with_gap
from physiohmm.markov import HMM, HiddenModel, Scores, batches, inference
from physiohmm.markov.planning import Plan

PLANS = {
    "one lane": Plan(20),
    "guessed starts": Plan(2, serial_after=1),
    "transfer matrices": Plan(2, transfer_after=0),
}


@pytest.fixture(params=product(PLANS, ["scaled", "logarithms"]), ids=", ".join)
def layout(request, monkeypatch):
    """Tiny sequences take the routes that long and improbable ones do."""
    plan, arithmetic = request.param
    monkeypatch.setattr(batches, "make_plan", lambda *_: PLANS[plan])
    if arithmetic == "logarithms":
        monkeypatch.setattr(inference, "_SMALLEST_SCALED_TOTAL", np.inf)


def check_against_enumeration(model, sequences, allowed):
    answers = zip(
        sequences,
        allowed,
        model.log_likelihood(sequences, allowed),
        model.best_path_log_probability(sequences, allowed),
        model.viterbi(sequences, allowed),
        model.posteriors(sequences, allowed),
        strict=True,
    )
    for sequence, mask, likelihood, best, path, posteriors in answers:
        paths, joint = joint_probabilities(model, sequence, mask)
        assert_allclose(likelihood, np.log(joint.sum()), atol=1e-9)
        assert_allclose(best, np.log(joint.max()), atol=1e-9)
        assert_allclose(joint[(paths == path).all(axis=1)], joint.max())
        expected = np.tensordot(joint / joint.sum(), np.eye(model.n_states)[paths], 1)
        assert_allclose(posteriors, expected, atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("layout")
def test_answers_equal_enumeration(kind, family):
    rng = np.random.default_rng(1)
    model = random_model(kind, family, rng)
    sequences = [model.sample(length, rng)[0] for length in (6, 1, 3, 5)]
    sequences[3] = with_gap(sequences[3], 1)
    mask = np.ones((6, 3), bool)
    mask[2] = [False, True, False]
    check_against_enumeration(model, sequences, [mask, None, None, None])


@settings(max_examples=40)
@given(st.sampled_from(KINDS), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0))
def test_any_lengths_equal_enumeration(kind, lengths, seed):
    rng = np.random.default_rng(seed)
    model = random_model(kind, "categorical", rng)
    sequences = [rng.integers(-1, 4, length) for length in lengths]
    check_against_enumeration(model, sequences, [None] * len(lengths))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("layout")
def test_sampled_paths_follow_the_joint_posterior(kind):
    rng = np.random.default_rng(2)
    model = random_model(kind, "categorical", rng)
    sequences = [np.array([0, 3, 1, 2]), np.array([2, -1, 1])]
    for sequence, drawn in zip(sequences, model.sample_paths(sequences, 20_000, rng), strict=True):
        paths, joint = joint_probabilities(model, sequence)
        shares = (drawn[:, None] == paths).all(axis=2).mean(axis=0)
        assert_allclose(shares, joint / joint.sum(), atol=0.012)
        assert not shares[joint == 0].any()


@pytest.mark.parametrize("kind", KINDS[:1] + KINDS[2:])
def test_sampling_follows_the_model(kind):
    rng = np.random.default_rng(3)
    model = random_model(kind, "categorical", rng, n=2)
    drawn = [model.sample(3, rng) for _ in range(1500)]
    paths, prior = joint_probabilities(model, np.full(3, -1))
    shares = (np.array([path for _, path in drawn])[:, None] == paths).all(axis=2).mean(axis=0)
    assert_allclose(shares, prior, atol=0.04)


@pytest.mark.usefixtures("layout")
def test_arc_posteriors_equal_enumeration():
    model = random_model("mealy", "categorical", np.random.default_rng(4))
    sequence = np.array([1, 0, 3, 2, 2])
    paths, joint = joint_probabilities(model, sequence)
    (taken,) = model.arc_posteriors([sequence])
    for time in range(1, 5):
        expected = np.bincount(paths[:, time - 1] * 3 + paths[:, time], joint / joint.sum())
        assert_allclose(taken[time].ravel(), expected)
    assert_allclose(taken[0].sum(), 1)


def test_filtering_is_the_last_posterior_of_each_prefix():
    model = random_model("table", "categorical", np.random.default_rng(5))
    sequence = np.array([1, 0, 3, 2, 2])
    prefixes = model.posteriors([sequence[:n] for n in range(1, 6)])
    assert_allclose(model.filtered([sequence])[0], [p[-1] for p in prefixes])


@pytest.mark.parametrize("kind", KINDS)
def test_reordering_states_only_renames_them(kind):
    rng = np.random.default_rng(6)
    model: HiddenModel = random_model(kind, "full", rng)
    sequences, order = [model.sample(20, rng)[0]], np.array([2, 0, 1])
    renamed = model.reordered(order).posteriors(sequences)[0]
    assert_allclose(renamed, model.posteriors(sequences)[0][:, order], atol=1e-12)


def test_a_path_that_underflows_both_ways_is_not_lost():
    # State 1 trails by e^1000 at each end, so scaled sweeps lose it from either side. It wins.
    scores = np.zeros((5000, 2))
    scores[:1000, 1] = scores[-1000:, 1] = scores[1000:-1000, 0] = -1
    model = HMM([0.5, 0.5], np.eye(2), Scores(2))
    assert_allclose(model.log_likelihood([scores]), np.log(0.5) - 2000)
    assert_allclose(model.posteriors([scores])[0][:, 1], 1)
    assert model.viterbi([scores])[0].all()
