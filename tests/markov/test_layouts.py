"""Long inputs give the same answers by every route as step by step in logarithms."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from markov.oracle import KINDS, random_model
from physiohmm.markov import HMM, Categorical, Scores, batches, baum_welch, starts, topology
from physiohmm.markov.planning import Plan
from physiohmm.markov.probability import log

PLANS = [Plan(5, 0), Plan(40, 0), Plan(7, 2), Plan(33, serial_after=2), Plan(100)]
SHAPES = {
    "ergodic": topology.ergodic,
    "left to right": topology.left_to_right,
    "cyclic": topology.cyclic,
    "unconnected": lambda n_states: topology.from_mask(np.eye(n_states)),
}


def textbook(model, scores):
    """The log-likelihood, the best path's log-probability, the filter and the posteriors."""
    moves, ends = log(model.transitions), log(model.final.astype(float))
    alpha, beta = np.zeros((2, *scores.shape))
    beta[-1] = ends
    alpha[0] = best = log(model.initial) + scores[0]
    for time in range(1, len(scores)):
        alpha[time] = np.logaddexp.reduce(alpha[time - 1, :, None] + moves) + scores[time]
        best = (best[:, None] + moves).max(axis=0) + scores[time]
        beta[-time - 1] = np.logaddexp.reduce(moves + scores[-time] + beta[-time], axis=1)
    total = logsumexp(alpha[-1] + ends)
    filtered = np.exp(alpha - logsumexp(alpha, axis=1, keepdims=True))
    return total, (best + ends).max(), filtered, np.exp(alpha + beta - total)


def path_log_probability(model, scores, path):
    moves = model.transitions[path[:-1], path[1:]]
    chances = np.r_[model.initial[path[0]], moves, model.final[path[-1]]]
    return log(chances).sum() + scores[np.arange(len(path)), path].sum()


@settings(max_examples=60, deadline=None)
@given(
    st.sampled_from(list(SHAPES)),
    st.sampled_from([2, 3, 7, 20, 50]),
    st.sampled_from([0.05, 1, 8, 300]),
    st.sampled_from([None, *PLANS]),
    st.integers(0),
)
def test_any_chain_and_evidence_equal_the_textbook(shape, n_states, strength, plan, seed):
    """The evidence ignores the chain, so that jumps of the floor often would change the result."""
    rng, mask = np.random.default_rng(seed), SHAPES[shape](n_states)
    moves = mask.arcs * (rng.random(mask.arcs.shape) + 5 * np.eye(n_states))
    initial, moves = mask.entries / mask.entries.sum(), moves / moves.sum(axis=1, keepdims=True)
    model = HMM(initial, moves, Scores(n_states), final=mask.exits)
    lengths = rng.integers(n_states, 300, 3)
    sequences = [strength * rng.normal(size=(n, n_states)).repeat(9, axis=0)[:n] for n in lengths]
    with pytest.MonkeyPatch.context() as patch:
        if plan and (n_states < 50 or plan.depth > 10):
            patch.setattr(batches, "make_plan", lambda *_: plan)
        answers = zip(
            sequences,
            model.log_likelihood(sequences),
            model.best_path_log_probability(sequences),
            model.viterbi(sequences),
            model.filtered(sequences),
            model.posteriors(sequences),
            model.sample_paths(sequences, 1, rng),
            strict=True,
        )
    for scores, likelihood, best, path, filtered, posteriors, (drawn,) in answers:
        expected = textbook(model, scores)
        assert_allclose([likelihood, best], expected[:2], rtol=1e-11, atol=1e-8)
        assert_allclose(path_log_probability(model, scores, path), best, rtol=1e-11, atol=1e-8)
        assert_allclose(filtered, expected[2], atol=1e-7)
        assert_allclose(posteriors, expected[3], atol=1e-7)
        assert np.isfinite(path_log_probability(model, scores, drawn))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_in_hundreds_of_lanes(kind, monkeypatch):
    rng = np.random.default_rng(0)
    model = random_model(kind, "diagonal", rng)
    sequences = [model.sample(length, rng)[0] for length in (1500, 700)]
    answers = []
    for plan in (Plan(2200), Plan(5, 0), Plan(6)):
        monkeypatch.setattr(batches, "make_plan", lambda *_, plan=plan: plan)
        (run,) = baum_welch([model], sequences, 1)
        parts = *model.viterbi(sequences), *model.posteriors(sequences), run.model.transitions
        answers.append(np.concatenate([run.history, *map(np.ravel, parts)]))
    assert_allclose(answers[1:], answers[:1] * 2, atol=1e-8)


def test_states_that_cannot_be_reached_get_exactly_zero():
    rng = np.random.default_rng(0)
    model = starts.random_hmm(topology.left_to_right(40), 4, rng)
    (posteriors,) = model.posteriors([rng.integers(0, 4, 100)])
    assert not np.triu(posteriors, 1).any()
    assert posteriors[-1].tolist() == pytest.approx([0] * 39 + [1], rel=1e-12, abs=0)


def test_training_leaves_a_state_that_cannot_be_reached_as_it_is():
    table = [[0.5, 0.5], [0.9, 0.1]]
    start = HMM([1, 0], [[1, 0], [0.5, 0.5]], Categorical(table))
    (run,) = baum_welch([start], [np.arange(5000) % 2], 2)
    assert_allclose(run.model.emissions.table, table)
    assert_allclose(run.model.transitions, start.transitions)


@pytest.mark.parametrize("surprise", [False, True])
def test_starts_trained_together_in_single_precision_equal_those_trained_alone(surprise):
    rng = np.random.default_rng(0)
    models = [starts.random_hmm(topology.ergodic(3), 300, rng) for _ in range(3)]
    symbols = models[0].sample(25_000, rng)[0]
    symbols[100:200] = -1
    if surprise:  # One model finds a stretch far less likely than single precision can hold.
        symbols[5000:5100] = 0
        table = models[1].emissions.table * np.r_[1e-12, np.ones(299)]
        models[1] = replace(models[1], emissions=Categorical(table / table.sum(axis=1)[:, None]))
    for start, together in zip(models, baum_welch(models, [symbols], 4, 0.0), strict=True):
        (alone,) = baum_welch([start], [symbols], 4, 0.0)
        assert_allclose(together.history, alone.history, rtol=1e-7)
        assert_allclose(together.model.transitions, alone.model.transitions, atol=1e-6)
        assert_allclose(together.model.emissions.table, alone.model.emissions.table, atol=1e-6)


def test_training_to_a_fine_tolerance_ends_in_double_precision():
    rng = np.random.default_rng(0)
    truth = HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], Categorical([[0.9, 0.1, 0], [0.1, 0.2, 0.7]]))
    symbols = truth.sample(25_000, rng)[0]
    for run in baum_welch([truth, truth.reordered(np.array([1, 0]))], [symbols], 40, 0.0):
        assert np.diff(run.history[-20:]).min() > -1e-8
        assert_allclose(run.objective, run.model.log_likelihood([symbols])[0], rtol=1e-11)


def test_results_outlive_later_calls_and_other_threads():
    rng = np.random.default_rng(0)
    model = starts.random_hmm(topology.ergodic(4), 4, rng)
    sequences = list(rng.integers(0, 4, (12, 3000)))
    expected = [model.posteriors([symbols])[0].copy() for symbols in sequences]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda symbols: model.posteriors([symbols])[0], sequences))
    assert_array_equal(results, expected)


def test_emissions_may_run_another_model():
    rng = np.random.default_rng(0)
    model, other = (starts.random_hmm(topology.ergodic(2), 3, rng) for _ in range(2))
    sequences = [rng.integers(0, 3, 500)]

    class Nesting(Categorical):
        def statistics(self, rows, weights):
            other.posteriors(sequences)
            return super().statistics(rows, weights)

    nesting = replace(model, emissions=Nesting(model.emissions.table))
    plain, nested = (baum_welch([start], sequences, 2)[0].history for start in (model, nesting))
    assert_array_equal(nested, plain)
