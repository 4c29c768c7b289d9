from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime

from markov.oracle import FAMILIES, KINDS, joint_probabilities, random_model, with_gap
from physiohmm.markov import (
    HMM,
    Autoregressive,
    Categorical,
    DurationHMM,
    GaussianMixture,
    MealyHMM,
    StayLaw,
    StayTable,
    aic,
    allowed_by_labels,
    baum_welch,
    best_run,
    bic,
    conditional,
    conditional_training,
    expectation,
    held_out_likelihood,
    inference,
    starts,
    topology,
    viterbi_training,
)

STICKY = np.array([[0.9, 0.1], [0.2, 0.8]])
TABLE = np.array([[0.7, 0.2, 0.1, 0.0], [0.0, 0.1, 0.2, 0.7]])


def draw(model, lengths, seed=0):
    rng = np.random.default_rng(seed)
    return map(list, zip(*(model.sample(length, rng) for length in lengths), strict=True))


def trained(candidates, sequences):
    return best_run(baum_welch(candidates, sequences, 200, 1e-6)).model.in_stable_order()


@pytest.mark.parametrize("train", [baum_welch, viterbi_training])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_objective_never_falls_and_forbidden_stays_forbidden(kind, family, train):
    rng = np.random.default_rng(0)
    sequences, paths = draw(random_model(kind, family, rng), [150, 40, 90])
    sequences[0] = with_gap(sequences[0], slice(20, 30))
    start = replace(random_model(kind, family, rng), pseudo_count=0.5)
    allowed = allowed_by_labels(
        [np.where(np.arange(len(p)) % 9 == 4, p, -1) for p in paths], range(3)
    )
    (run,) = train([start], sequences, 6, 0.0, allowed=allowed)
    gains = np.diff(run.history)
    assert gains.min() > -1e-7
    assert gains.sum() > 1
    assert_array_equal(run.model.transitions > 0, start.transitions > 0)
    assert (len(run.history), run.stop_reason) == (6, "capped")


@pytest.mark.parametrize("kind", KINDS)
def test_training_in_logarithms_gives_the_same(kind, monkeypatch):
    rng = np.random.default_rng(0)
    candidates = [random_model(kind, "diagonal", rng) for _ in range(2)]
    sequences, _ = draw(candidates[0], [100, 33])
    alone = [baum_welch([start], sequences, 3, 0.0)[0] for start in candidates]
    monkeypatch.setattr(inference, "_SMALLEST_SCALED_TOTAL", np.inf)
    for one, other in zip(alone, baum_welch(candidates, sequences, 3, 0.0), strict=True):
        assert_allclose(one.history, other.history, rtol=1e-6)


def test_recovers_a_discrete_model_in_one_order_from_any_seed():
    sequences, _ = draw(HMM([0.5, 0.5], STICKY, Categorical(TABLE)), [9000, 15_000, 6000])
    for seed in range(3):
        rng = np.random.default_rng(seed)
        found = trained(
            [starts.random_hmm(topology.ergodic(2), 4, rng) for _ in range(3)], sequences
        )
        assert_allclose(found.transitions, STICKY, atol=0.02)
        assert_allclose(found.emissions.table, TABLE, atol=0.03)


@pytest.mark.parametrize("covariance", ["diagonal", "full", "tied"])
def test_recovers_a_mixture(covariance):
    means = np.array([[[-6.0, -4], [-6, -8]], [[6, 8], [6, 4]]])
    matrix = np.array([[1, 0.2], [0.2, 0.3]])
    spread = {
        "diagonal": np.tile([1, 0.3], (2, 2, 1)),
        "full": np.tile(matrix, (2, 2, 1, 1)),
        "tied": np.tile(matrix, (2, 1, 1)),
    }[covariance]
    true = GaussianMixture([[0.3, 0.7], [0.4, 0.6]], means, spread, covariance)
    sequences, _ = draw(HMM([0.5, 0.5], STICKY, true), [9000, 7000])
    rng, candidates = np.random.default_rng(0), []
    for _ in range(6):
        paths = starts.clustered(sequences, 2, rng)
        mixture = starts.mixture_from_paths(sequences, paths, 2, rng, 2, covariance)
        candidates.append(starts.hmm_from_paths(paths, topology.ergodic(2), mixture))
    found = trained(candidates, sequences)
    order = found.emissions.weights.argsort(axis=1)
    assert_allclose(found.transitions, STICKY, atol=0.03)
    assert_allclose(np.sort(found.emissions.weights), true.weights, atol=0.03)
    assert_allclose(found.emissions.means[[[0], [1]], order], means, atol=0.1)
    assert_allclose(found.emissions.covariances, spread, atol=0.12)


def test_recovers_an_autoregression():
    lags = np.array([[[[-0.6, 0.2], [0, -0.3]]], [[[0.8, 0], [-0.3, 0.6]]]])
    true = Autoregressive([[1, 0], [0, 2]], lags, [[[1, 0.3], [0.3, 1]], [[0.2, 0], [0, 0.5]]])
    sequences, _ = draw(HMM([0.5, 0.5], STICKY, true), [4000, 3000])
    paths = starts.clustered(sequences, 2, np.random.default_rng(0))
    emissions = starts.autoregression_from_paths(sequences, paths, 2)
    found = trained([starts.hmm_from_paths(paths, topology.ergodic(2), emissions)], sequences)
    assert_allclose(found.transitions, STICKY, atol=0.03)
    for name in ("intercepts", "coefficients", "covariances"):
        assert_allclose(getattr(found.emissions, name), getattr(true, name), atol=0.1)


def test_recovers_a_mealy_model():
    table = np.full((4, 4), 0.02) + 0.92 * np.eye(4)
    sequences, _ = draw(MealyHMM([0.5, 0.5], STICKY, Categorical(table)), [8000, 8000])
    moore = HMM(
        [0.5, 0.5], np.full((2, 2), 0.5), Categorical([[0.4, 0.1, 0.4, 0.1], [0.1, 0.4, 0.1, 0.4]])
    )
    found = trained([starts.mealy_from(moore)], sequences)
    assert_allclose(found.transitions, STICKY, atol=0.02)
    assert_allclose(found.emissions.table, table, atol=0.04)


@pytest.mark.parametrize("law", [None, "lognormal", "negative-binomial"])
def test_recovers_stay_lengths_from_short_cuts(law):
    # Most stays are cut off by an end, so counting them as whole would shorten them.
    stays = StayTable.from_probabilities([[0, 0.1, 0.2, 0.4, 0.3, 0], [0.5, 0, 0, 0, 0, 0.5]])
    if law:
        stays = StayLaw(law, [6, 3], [0.3, 0.6], 20)
    true = DurationHMM([0.5, 0.5], 1 - np.eye(2), Categorical([[0.98, 0.02], [0.02, 0.98]]), stays)
    sequences, _ = draw(true, [16] * 700)
    chain = HMM([0.5, 0.5], STICKY, Categorical([[0.8, 0.2], [0.2, 0.8]]))
    found = trained([starts.duration_from(chain, stays.hazards.shape[1], law)], sequences)
    assert_allclose(found.stays.probabilities(12), stays.probabilities(12), atol=0.05)
    assert_allclose(found.stays.means(), stays.means(), rtol=0.06)


def test_a_left_to_right_model_from_equal_cuts_and_from_a_discrete_model():
    rng, shape = np.random.default_rng(0), topology.left_to_right(3)
    levels = np.array([0.0, 5, -3])
    steps = [np.repeat(levels, rng.integers(3, 15, 3)) for _ in range(40)]
    sequences = [level + rng.normal(size=len(level)) / 2 for level in steps]
    codes = [np.digitize(sequence, [-1.5, 2.5]) for sequence in sequences]
    discrete = best_run(baum_welch([starts.random_hmm(shape, 3, rng) for _ in range(8)], codes))
    for paths in (starts.equal_cuts(sequences, 3), discrete.model.viterbi(codes)):
        start = starts.hmm_from_paths(
            paths, shape, starts.mixture_from_paths(sequences, paths, 3, rng)
        )
        (run,) = baum_welch([start], sequences)
        assert run.stop_reason == "converged"
        assert_allclose(run.model.emissions.means.ravel(), levels, atol=0.1)


def test_full_labels_reduce_training_to_counting():
    start = starts.random_hmm(topology.ergodic(2), 2, np.random.default_rng(0))
    allowed = allowed_by_labels([[0, 0, 0, 1, 1, 0]], [0, 1])
    (run,) = baum_welch([start], [[0, 0, 1, 1, -1, 0]], allowed=allowed)
    assert_allclose(run.model.transitions, [[2 / 3, 1 / 3], [1 / 2, 1 / 2]])
    assert_allclose(run.model.emissions.table, [[3 / 4, 1 / 4], [0, 1]], atol=1e-12)


def test_viterbi_training_counts_along_the_best_path():
    start = HMM([0.5, 0.5], STICKY, Categorical([[0.7, 0.3], [0.3, 0.7]]))
    sequence = np.array([0, 0, 1, 0, 0, 1, 1, 1, 1, 1])
    assert start.viterbi([sequence])[0].tolist() == [0] * 5 + [1] * 5
    (run,) = viterbi_training([start], [sequence], 1)
    assert_allclose(run.model.emissions.table, [[0.8, 0.2], [0, 1]], atol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["plain", "sparse", "mealy", "table"])
def test_conditional_objective_and_gradient(kind, family):
    model = random_model(kind, family, np.random.default_rng(0), n=2)
    sequence, allowed = model.sample(5, 0)[0], allowed_by_labels([[0, -1, 0, 1, 1]], [0, 1])
    batches = list(model.batches([sequence], allowed))
    value, gradient = conditional.conditional_objective(model, batches)
    within, overall = (joint_probabilities(model, sequence, m)[1].sum() for m in (allowed[0], None))
    assert_allclose(value, np.log(within / overall))

    def objective(vector):
        moved = conditional.with_free_parameters(model, vector)
        return (moved.log_likelihood([sequence], allowed) - moved.log_likelihood([sequence]))[0]

    numeric = approx_fprime(conditional.free_parameters(model), objective, 1e-7)
    assert_allclose(gradient, numeric, atol=1e-4, rtol=1e-4)


def test_conditional_training_mends_a_model_that_is_wrong_for_the_data():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    cause = labels + rng.normal(size=1500)
    # Four near copies of a weak feature drown a good one, if taken as independent.
    copies = cause[:, None] + rng.normal(size=(1500, 4)) / 10
    values = np.column_stack([copies, 2 * labels + rng.normal(size=1500)])
    emissions = starts.mixture_from_paths([values], [labels], 2, rng)
    start = starts.hmm_from_paths([labels], topology.ergodic(2), emissions)
    allowed = allowed_by_labels([labels], [0, 1])
    (run,) = conditional_training([start], [values], allowed=allowed)
    before, after = ((m.viterbi([values])[0] == labels).mean() for m in (start, run.model))
    assert after > before + 0.03
    assert run.stop_reason == "converged"
    assert np.diff(run.history).min() >= 0
    assert (
        conditional_training([start], [values], 2, 0.0, allowed=allowed)[0].stop_reason == "capped"
    )


def test_criteria_worked_by_hand():
    coin, tosses = HMM([1], [[1]], Categorical([[0.25, 0.75]])), [[0, 1, -1], [1]]
    likelihood = np.log(0.25 * 0.75 * 0.75)
    assert aic(coin, tosses) == pytest.approx(2 - 2 * likelihood)
    assert bic(coin, tosses) == pytest.approx(np.log(3) - 2 * likelihood)
    assert held_out_likelihood(coin, tosses) == pytest.approx(likelihood / 3)


@pytest.mark.parametrize(
    ("kind", "family", "count"),
    [
        ("plain", "categorical", 2 + 6 + 9),
        ("sparse", "diagonal", 2 + 2 + 3 + 12 + 12),
        ("plain", "full", 2 + 6 + 3 + 12 + 18),
        ("plain", "tied", 2 + 6 + 3 + 12 + 9),
        ("plain", "autoregressive", 2 + 6 + 6 + 24 + 9),
        ("mealy", "categorical", 2 + 6 + 27),
        ("lognormal", "categorical", 2 + 3 + 9 + 6),
    ],
)
def test_parameter_counts(kind, family, count):
    assert random_model(kind, family, np.random.default_rng(0)).n_parameters == count


@pytest.mark.parametrize("covariance", ["diagonal", "full", "tied"])
@pytest.mark.parametrize("kind", ["plain", "sparse"])
def test_single_precision_on_large_data_changes_next_to_nothing(kind, covariance, monkeypatch):
    rng = np.random.default_rng(0)
    sequences, _ = draw(random_model("plain", covariance, rng), [250] * 100)
    sequences[0] = with_gap(sequences[0], slice(20, 30))
    start = random_model(kind, covariance, rng)
    (rough,) = baum_welch([start], sequences, 4, 0.0)
    monkeypatch.setattr(expectation, "_LOW_PRECISION_FROM", np.inf)
    (exact,) = baum_welch([start], sequences, 4, 0.0)
    assert (rough.history != exact.history).any()
    assert_allclose(rough.history, exact.history, rtol=1e-6)
    assert_allclose(rough.model.emissions.covariances, exact.model.emissions.covariances, atol=1e-4)
