"""`fit_hmm` against known generating models and hmmlearn, and the models' reprs."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from numpy.testing import assert_allclose, assert_array_equal

from physiohmm import markov
from physiohmm.markov import HMM, Categorical, GaussianMixture, fit_hmm, fitting, starts, topology

STICKY = np.array([[0.9, 0.07, 0.03], [0.05, 0.9, 0.05], [0.04, 0.06, 0.9]])
EVEN = np.full(3, 1 / 3)


def gaussians(means, variances=1.0):
    means = np.reshape(means, (len(means), 1, -1)).astype(float)
    spread = np.broadcast_to(np.reshape(variances, (-1, 1, 1)), means.shape)
    return GaussianMixture(np.ones((len(means), 1)), means, spread)


def draw(model, lengths=(1500, 400, 1100)):
    return [model.sample(length, seed)[0] for seed, length in enumerate(lengths)]


def total(model, sequences):
    return model.log_likelihood(sequences).sum()


GAUSSIAN = HMM(EVEN, STICKY, gaussians([[-3, 0], [0, 2], [4, 1]]))
DISCRETE = HMM(
    EVEN,
    STICKY,
    Categorical([[0.7, 0.2, 0.05, 0.05], [0.05, 0.15, 0.7, 0.1], [0.05, 0.1, 0.05, 0.8]]),
)
SHORT = GAUSSIAN.sample(200, 0)[0]


def test_gaussian_states_are_recovered_in_one_order_from_any_seed():
    for seed in range(3):
        model = fit_hmm(draw(GAUSSIAN), 3, seed=seed)
        assert_allclose(model.emissions.means, GAUSSIAN.emissions.means, atol=0.15)
        assert_allclose(model.transitions, STICKY, atol=0.04)


@pytest.mark.parametrize("name", ["discrete", "categorical"])
def test_discrete_states_are_recovered(name):
    model = fit_hmm(draw(DISCRETE), 3, name)
    assert_allclose(model.emissions.table, DISCRETE.emissions.table, atol=0.06)
    assert_allclose(model.transitions, STICKY, atol=0.05)


def test_discrete_states_that_change_at_almost_every_step():
    truth = HMM(EVEN, np.roll(STICKY, 1, axis=1), DISCRETE.emissions)
    assert_allclose(fit_hmm(draw(truth), 3, "discrete").transitions, truth.transitions, atol=0.05)


def test_interleaved_mixtures_are_recovered():
    means = np.array([[-6.0, 2.0], [-2.0, 6.0]])[..., None]
    mixture = GaussianMixture(np.full((2, 2), 0.5), means, np.full((2, 2, 1), 0.5))
    model = fit_hmm(draw(HMM([0.5, 0.5], [[0.97, 0.03], [0.03, 0.97]], mixture)), 2, "mixture")
    assert_allclose(np.sort(model.emissions.means, axis=1), means, atol=0.15)


def test_states_that_differ_only_in_variance():
    truth = HMM(EVEN, 0.96 * np.eye(3) + 0.04 / 3, gaussians([0, 0, 0], [0.1, 1, 10]))
    model = fit_hmm(draw(truth), 3)
    assert_allclose(np.sort(model.emissions.covariances.ravel()), [0.1, 1, 10], rtol=0.2)


@pytest.mark.parametrize("discrete", [False, True])
def test_as_likely_as_hmmlearn_started_from_the_truth(discrete):
    truth = DISCRETE if discrete else GAUSSIAN
    sequences = draw(truth)
    if discrete:
        peer = CategoricalHMM(3, init_params="", n_iter=100, tol=1e-3)
        peer.emissionprob_ = truth.emissions.table
        model = fit_hmm(sequences, 3, "discrete")
    else:
        peer = GaussianHMM(3, "full", init_params="", n_iter=100, tol=1e-3)
        peer.means_, peer.covars_ = truth.emissions.means[:, 0], truth.emissions.matrices[:, 0]
        model = fit_hmm(sequences, 3, covariance="full")
    peer.startprob_, peer.transmat_ = truth.initial, truth.transitions
    joined = np.concatenate(sequences).reshape(3000, -1), list(map(len, sequences))
    assert total(model, sequences) == pytest.approx(peer.fit(*joined).score(*joined), abs=0.5)


@pytest.mark.parametrize("truth", [GAUSSIAN, DISCRETE])
def test_starts_differ_and_follow_the_seed(truth, monkeypatch):
    seen = []

    def spy(models, *arguments):
        seen.append([total(model, arguments[0]) for model in models])
        return markov.baum_welch(models, *arguments)

    monkeypatch.setattr(fitting, "baum_welch", spy)
    emissions = "discrete" if truth is DISCRETE else "gaussian"
    for n_init, seed in [(8, 0), (4, 0), (4, 1)]:
        fit_hmm(draw(truth, [500]), 3, emissions, n_init, seed)
    assert len(np.unique(np.round(seen[0]))) >= 6
    assert seen[0][:4] == seen[1] != seen[2]


def test_left_to_right_keeps_the_order_of_time():
    rng = np.random.default_rng(0)
    levels = [np.repeat([0.0, 4.0, -2.0], rng.integers(5, 20, 3)) for _ in range(30)]
    shapes = [level + rng.normal(size=len(level)) / 2 for level in levels]
    model = fit_hmm(shapes, 3, topology="left_to_right")
    assert_allclose(model.emissions.means.ravel(), [0, 4, -2], atol=0.1)
    assert_array_equal(model.transitions > 0, topology.left_to_right(3).arcs)


def test_a_cycle_begins_at_its_lowest_state():
    ring = 0.9 * np.eye(5) + 0.1 * np.roll(np.eye(5), 1, axis=1)
    truth = HMM(np.full(5, 0.2), ring, gaussians([8, 0, 12, 4, 16]))
    model = fit_hmm(draw(truth), 5, topology=topology.cyclic(5))
    assert_allclose(model.emissions.means.ravel(), [0, 12, 4, 16, 8], atol=0.2)
    assert_array_equal(model.transitions > 0, ring > 0)


def test_every_form_of_one_sequence_gives_the_same_model():
    table = SHORT.copy()
    table[20:25] = np.nan
    frame, column = pd.DataFrame(table, columns=["a", "b"]), table[:, 0]
    masked = np.ma.array(np.nan_to_num(table), mask=np.isnan(table))
    tables = [table, [table.tolist()], frame, [frame], frame.convert_dtypes(), table[None], masked]
    columns = [column, column.tolist(), [column.tolist()], frame["a"], iter([column, []])]
    for reference, forms in [([table], tables), ([column[:, None]], columns)]:
        expected = fit_hmm(reference, 2, n_init=1).emissions.means
        for form in forms:
            assert_allclose(fit_hmm(form, 2, n_init=1).emissions.means, expected)


def test_missing_and_unseen_symbols():
    (symbols,) = draw(DISCRETE, [600])
    symbols[50:60] = -1
    model = fit_hmm(symbols, 3, "discrete", n_symbols=6)
    with_nan = fit_hmm(np.where(symbols < 0, np.nan, symbols), 3, "discrete", n_symbols=6)
    assert_array_equal(model.emissions.table, with_nan.emissions.table)
    assert model.viterbi([[0, 0, 5, 0, 0]])[0].tolist() == [0] * 5
    assert total(model, [[0, 0, 5, 0, 0]]) > -25


def test_a_starved_state_warns_and_stays_usable():
    values = np.append(np.random.default_rng(0).normal(size=200), 500)
    with pytest.warns(RuntimeWarning, match="1 of 2 states explain fewer"):
        model = fit_hmm(values, 2)
    assert np.isfinite(total(model, [[500, 0, 500, 500]]))


@pytest.mark.filterwarnings("ignore:.*states explain fewer")
@pytest.mark.parametrize("emissions", ["gaussian", "mixture", "discrete"])
@pytest.mark.parametrize("values", [[1] * 30, [0, 1, 2, 3, 0, 1, 2, 3]])
@pytest.mark.parametrize("n_states", [1, 4])
def test_constant_or_tiny_data(values, emissions, n_states):
    assert np.isfinite(total(fit_hmm(values, n_states, emissions), [values]))


def test_stopping_early_warns():
    with pytest.warns(RuntimeWarning, match="not converged"):
        fit_hmm(SHORT, 3, max_iterations=1)


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ([], {}, "nothing to train on"),
        ("night.csv", {}, "not str"),
        ({"a": SHORT}, {}, "not dict"),
        (["W", "N1"], {"emissions": "discrete"}, "only numbers"),
        (pd.DataFrame({"a": [1, 2], "stage": ["W", "R"]}), {}, "only numbers"),
        ([pd.DataFrame(SHORT), pd.DataFrame(SHORT)[[1, 0]]], {}, "same columns"),
        (SHORT.tolist(), {}, "ambiguous"),
        (SHORT.T, {}, "transpose"),
        ([SHORT, SHORT[:, 0]], {}, "number of features"),
        ([SHORT[None]], {}, r"must be \(time,\)"),
        ([1, 2, np.inf], {}, "infinity"),
        ([np.nan] * 9, {}, "every observation is missing"),
        (SHORT * [1, np.nan], {}, "feature 1 is NaN"),
        ([1, 2, 3], {}, "at least 4 complete steps"),
        (list(SHORT[:, :1]), {}, "one step"),
        ([SHORT, SHORT[:2]], {"topology": "left_to_right"}, "no path through the topology"),
        (np.ones((5, 50)), {"emissions": "discrete"}, r"list\(array\)"),
        ([0.5, 1, 2], {"emissions": "discrete"}, "whole numbers"),
        ([0, 10**9], {"emissions": "discrete"}, "number the symbols from 0"),
        ([0, 1, 5], {"emissions": "discrete", "n_symbols": 5}, "holds the symbol 5"),
        (SHORT, {"emissions": "poisson"}, "emissions must be one of"),
        (SHORT, {"covariance": "spherical"}, "covariance must be one of"),
        (SHORT, {"n_components": 3}, "does not apply"),
        (SHORT, {"n_states": 2.5}, "n_states must be a whole number"),
        (SHORT, {"n_init": 0}, "n_init must be"),
        (SHORT, {"topology": topology.cyclic(3)}, "n_states is 4"),
    ],
)
def test_bad_input(sequences, options, message):
    with pytest.raises(ValueError, match=message):
        fit_hmm(sequences, **options)


def test_reprs_are_one_short_line():
    assert repr(DISCRETE) == "HMM(n_states=3, emissions=Categorical(n_states=3, n_symbols=4))"
    objects = [
        GAUSSIAN,
        starts.mealy_from(DISCRETE),
        starts.duration_from(DISCRETE, 5),
        starts.duration_from(DISCRETE, 5, "lognormal").stays,
        starts.autoregression_from_paths([SHORT], starts.equal_cuts([SHORT], 2), 2),
        markov.Scores(3),
        markov.MarkovChain(EVEN, STICKY),
        markov.baum_welch([GAUSSIAN], [SHORT])[0],
        markov.Bank({f"class {number}": DISCRETE for number in range(50)}),
    ]
    for thing in objects:
        assert repr(thing).startswith(f"{type(thing).__name__}(")
        assert "\n" not in repr(thing)
        assert len(repr(thing)) < 130
