from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from physiohmm.markov import MarkovChain, MealyHMM, Scores, allowed_by_labels
from physiohmm.models.classifiers.discriminant import fit_discriminant
from physiohmm.models.classifiers.network import (
    TrainingConfig,
    chained_gradient,
    fit_network,
    log_softmax,
    loss_gradient,
)
from physiohmm.models.conditional_chain import ClassifierScores, ConditionalChain
from physiohmm.models.hybrid import HeldOut
from physiohmm.models.variation import PathVariation, fit_variation

CHAIN = MarkovChain([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]])


@pytest.mark.parametrize("objective", [loss_gradient, chained_gradient])
def test_the_networks_gradient_equals_finite_differences(objective):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(2, 9, 3)), rng.integers(-1, 2, (2, 9))
    network, _ = fit_network(inputs, targets, 2, TrainingConfig(4, 3, (1, 4), channels=3), rng)
    network = replace(network, layers=[rng.normal(size=own.shape) / 2 for own in network.layers])
    outputs, trace = network.run(inputs)
    gradients = network.gradients(trace, objective(outputs, targets, 2)[1])
    for weights, gradient in zip(network.layers, gradients, strict=True):

        def loss(flat, weights=weights):
            kept, weights[...] = weights.copy(), flat.reshape(weights.shape)
            value = -objective(network.run(inputs)[0], targets, 2)[0]
            weights[...] = kept
            return value

        numeric = approx_fprime(weights.ravel().copy(), loss, 1e-7)
        np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-5)


def test_the_network_sees_neighbours_but_not_the_distance_to_an_end():
    rng = np.random.default_rng(0)
    nights = [rng.normal(size=(120, 1)) for _ in range(30)]
    config = TrainingConfig(16, 250, drift=0, channels=8)
    labels = [(np.roll(night[:, 0], 2) > 0).astype(int) for night in nights]
    network, history = fit_network(nights[1:], labels[1:], 2, config, rng)
    assert (network(nights[0])[0].argmax(axis=1) == labels[0]).mean() > 0.85
    assert history[-1] > history[0]

    edges = [(np.minimum(np.arange(120), np.arange(120)[::-1]) < 20).astype(int)] * 30
    network, _ = fit_network([np.zeros((120, 1))] * 30, edges, 2, config, rng)
    assert np.ptp(network(np.zeros((120, 1)))[0], axis=0).max() < 1e-5


def test_the_discriminant_equals_scikit_learn():
    rng = np.random.default_rng(0)
    labels = np.arange(3000) % 3
    values = rng.normal(size=(3, 4))[labels] / 2 + rng.normal(size=(3000, 4))
    ours = np.exp(fit_discriminant(values, np.eye(3)[labels], 0.0)(values))
    theirs = LinearDiscriminantAnalysis().fit(values, labels).predict_proba(values)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def random_scores(rng, labels, skill):
    def said(*shape):
        return log_softmax(rng.normal(size=shape))

    linear = log_softmax(skill * (np.eye(2)[labels] * skill + rng.normal(size=(len(labels), 2))))
    return ClassifierScores(said(len(labels), 2, 2), said(len(labels), 2), linear)


def test_the_chains_gradient_equals_finite_differences():
    rng, labels = np.random.default_rng(0), np.array([0, 0, 1, -1, 1, 1, 0])
    said, allowed = random_scores(rng, labels, 1), allowed_by_labels([labels], [0, 1])
    said.single[4] = said.paired[4] = said.linear[4] = np.nan

    def objective(vector):
        chain = ConditionalChain(CHAIN, 0.7, vector[:2], vector[2])
        return chain.label_likelihood([said], allowed)

    vector = rng.normal(size=3)
    numeric = approx_fprime(vector, lambda own: objective(own)[0], 1e-7)
    np.testing.assert_allclose(objective(vector)[1], numeric, atol=1e-5)


def test_the_chain_is_fitted_only_given_enough_subjects():
    rng = np.random.default_rng(0)
    labels = [CHAIN.sample(400, rng) for _ in range(10)]
    blind = np.full((400, 2, 2), np.log(0.5))
    said = [replace(random_scores(rng, own, 1.2), paired=blind) for own in labels]
    untrained = replace(ConditionalChain.of(2), counted=CHAIN)
    chain, curve = untrained.with_fitted_weights(HeldOut(said, labels, n_groups=1000))
    np.testing.assert_allclose(np.exp(chain.transitions(said[0])[0]), CHAIN.transitions, atol=0.1)
    assert (chain.linear_weight, curve.stop_reason) == (pytest.approx(1, abs=0.12), "converged")
    assert (
        abs(untrained.with_fitted_weights(HeldOut(said, labels, n_groups=4))[0].stickiness).max()
        < 0.01
    )


def test_the_variation_between_sequences_is_recovered():
    rng = np.random.default_rng(0)
    model = MealyHMM([1 / 3] * 3, np.full((3, 3), 1 / 3), Scores(9))
    scores = [rng.normal(size=(600, 1, 3)) + 2 * np.eye(3) for _ in range(60)]
    truth = np.array([0.4, 0.1, 0.1, 0.1])
    labels = [PathVariation(truth).sample(model, own, 1, rng)[0] for own in scores]
    assert fit_variation(model, scores, labels).spread == pytest.approx(truth, abs=0.15)
