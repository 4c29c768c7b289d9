from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from physiohmm.models.classifiers.discriminant import fit_discriminant
from physiohmm.models.classifiers.network_training import (
    Backpropagation,
    TrainingConfig,
    _orthogonalised,
    chained_gradient,
    fit_frame_network,
    fit_network,
    frame_gradient,
    loss_gradient,
)


@pytest.mark.parametrize("objective", [loss_gradient, chained_gradient])
def test_the_networks_gradient_equals_finite_differences(objective):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(2, 9, 3)), rng.integers(-1, 2, (2, 9))
    network, _ = fit_network(inputs, targets, 2, TrainingConfig(4, 3, (1, 4), channels=3), rng)
    network = replace(network, layers=[rng.normal(size=own.shape) / 2 for own in network.layers])
    passes = Backpropagation(network, targets.shape, 0, rng)
    gradients = passes.gradients(objective(passes.outputs(inputs), targets, 2)[1])
    for weights, gradient in zip(network.layers, gradients, strict=True):

        def loss(flat, weights=weights):
            kept, weights[...] = weights.copy(), flat.reshape(weights.shape)
            value = -objective(np.stack([network.run(crop) for crop in inputs]), targets, 2)[0]
            weights[...] = kept
            return value

        numeric = approx_fprime(weights.ravel().copy(), loss, 1e-7)
        np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-5)


def test_the_frame_loss_and_its_gradient_equal_their_definitions():
    rng = np.random.default_rng(0)
    outputs, targets = rng.normal(size=(2, 5, 12)), rng.integers(-1, 3, (2, 5, 4))

    def loss(flat):
        logs = log_softmax(flat.reshape(2, 5, 4, 3), axis=3)
        return -np.take_along_axis(logs, targets[..., None], 3)[targets >= 0].mean()

    likelihood, gradient = frame_gradient(outputs, targets)
    assert likelihood == pytest.approx(-loss(outputs))
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(outputs.ravel(), loss), atol=1e-6)


def test_a_frame_network_labels_each_place_of_a_frame():
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(2, 300, 3))
    labels = (frames > 0).astype(int)
    config = TrainingConfig(16, 60, (1,), rate=0.03, drift=0, channels=8)
    network, _ = fit_frame_network(frames[:1], labels[:1], 2, config, rng)
    logits = network.run(frames[1]).reshape(300, 3, 2)
    assert (logits.argmax(axis=2) == labels[1]).mean() > 0.9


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


def test_an_orthogonalised_step_keeps_its_directions_and_evens_out_their_sizes():
    matrix = np.random.default_rng(0).normal(size=(30, 8)) * np.geomspace(1, 20, 8)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ _orthogonalised(matrix) @ right.T
    np.testing.assert_allclose(inner, np.eye(8), atol=0.35)
    np.testing.assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-9)


def test_an_adapted_network_ignores_new_inputs_and_merges_labels():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(2, 30, 3)), rng.integers(3, size=(2, 30))
    network, _ = fit_network(inputs, targets, 3, TrainingConfig(4, 5, (1,), channels=3), rng)
    wider = np.hstack([rng.normal(size=(30, 2)), inputs[0]])
    same = network.adapted(5, np.arange(3), 3)(wider)
    for adapted, original in zip(same, network(inputs[0]), strict=True):
        np.testing.assert_allclose(adapted, original, atol=1e-5)
    single, merged = network(inputs[0])[0], network.adapted(5, np.array([0, 1, 1]), 2)(wider)[0]
    odds = single[:, 1:].mean(axis=1) - single[:, 0]
    np.testing.assert_allclose(merged[:, 1] - merged[:, 0], odds, atol=1e-5)
