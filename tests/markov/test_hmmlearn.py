"""Large models against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, CategoricalHMM
from numpy.testing import assert_allclose, assert_array_equal

from markov.oracle import random_model
from physiohmm.markov import HMM, Categorical, baum_welch, topology


def discrete_pair(mask, stickiness, seed=0, **options):
    rng, n = np.random.default_rng(seed), len(mask)
    arcs = (rng.random((n, n)) + stickiness * np.eye(n)) * mask
    ours = HMM(
        rng.dirichlet(np.ones(n)),
        arcs / arcs.sum(axis=1, keepdims=True),
        Categorical(rng.dirichlet(np.full(12, 2), n)),
    )
    peer = CategoricalHMM(n, n_features=12, init_params="", tol=-np.inf, **options)
    peer.startprob_, peer.transmat_ = ours.initial, ours.transitions
    peer.emissionprob_ = ours.emissions.table
    return ours, peer


def path_score(model, sequence, path):
    moves = np.log(model.transitions[path[:-1], path[1:]]).sum()
    return (
        np.log(model.initial[path[0]]) + moves + np.log(model.emissions.table[path, sequence]).sum()
    )


@pytest.mark.parametrize("stickiness", [0, 20, 5000])
@pytest.mark.parametrize("shape", [topology.ergodic, topology.left_to_right, topology.cyclic])
def test_inference(shape, stickiness):
    ours, peer = discrete_pair(shape(7).arcs, stickiness)
    sequences = [ours.sample(n, n)[0] for n in (3000, 1, 700, 61, 1500)]
    answers = ours.log_likelihood(sequences), ours.posteriors(sequences), ours.viterbi(sequences)
    for sequence, likelihood, posteriors, path in zip(sequences, *answers, strict=True):
        assert_allclose(likelihood, peer.score(sequence[:, None]), rtol=1e-11)
        assert_allclose(posteriors, peer.predict_proba(sequence[:, None]), atol=1e-8)
        # Repeated symbols make paths tie, so they are compared by their probability.
        assert_allclose(path_score(ours, sequence, path), peer.decode(sequence[:, None])[0])


def test_a_million_steps():
    ours, peer = discrete_pair(np.ones((4, 4)), 10, implementation="scaling")
    sequence = ours.sample(1_000_000, 0)[0]
    likelihood, posteriors = peer.score_samples(sequence[:, None])
    assert_allclose(ours.log_likelihood([sequence]), likelihood, rtol=1e-11)
    assert abs(ours.posteriors([sequence])[0] - posteriors).max() < 1e-9
    best = path_score(ours, sequence, ours.viterbi([sequence])[0])
    assert_allclose(best, peer.decode(sequence[:, None])[0], rtol=1e-10)


def test_baum_welch_from_several_starts():
    pairs = [discrete_pair(np.ones((4, 4)), 3, seed, n_iter=8) for seed in range(3)]
    lengths = [900, 40, 333]
    sequences = [pairs[0][0].sample(n, n)[0] for n in lengths]
    runs = baum_welch([ours for ours, _ in pairs], sequences, max_iterations=8, tolerance=0.0)
    for run, (_, peer) in zip(runs, pairs, strict=True):
        peer.fit(np.concatenate(sequences)[:, None], lengths)
        assert_allclose(run.history, peer.monitor_.history, rtol=1e-11)
        assert_allclose(run.model.initial, peer.startprob_, atol=1e-10)
        assert_allclose(run.model.transitions, peer.transmat_, atol=1e-10)
        assert_allclose(run.model.emissions.table, peer.emissionprob_, atol=1e-10)


@pytest.mark.parametrize("covariance", ["diagonal", "full", "tied"])
def test_mixtures(covariance):
    rng = np.random.default_rng(0)
    ours = random_model("plain", covariance, rng, n=5)
    peer = GMMHMM(5, 2, covariance_type=covariance[:4])
    peer.startprob_, peer.transmat_ = ours.initial, ours.transitions
    peer.weights_, peer.means_ = ours.emissions.weights, ours.emissions.means
    peer.covars_ = ours.emissions.covariances
    sequence = ours.sample(4000, rng)[0]
    assert_allclose(ours.log_likelihood([sequence]), peer.score(sequence), rtol=1e-11)
    assert_allclose(ours.posteriors([sequence])[0], peer.predict_proba(sequence), atol=1e-9)
    assert_array_equal(ours.viterbi([sequence])[0], peer.predict(sequence))
