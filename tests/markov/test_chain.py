import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from physiohmm.markov import MarkovChain, StayLaw, topology

# Controlled diabetes, renal failure, death.
YEARLY = MarkovChain([1, 0, 0], [[0.85, 0.10, 0.05], [0, 0.70, 0.30], [0, 0, 1]])


def test_ten_thousand_patients():
    cohort = [10_000 * YEARLY.distribution(year) for year in (1, 2, 3)]
    assert_allclose(cohort, [[8500, 1000, 500], [7225, 1550, 1225], [6141.25, 1807.5, 2051.25]])
    # Renal failure after n years is 0.1 * (0.85^n - 0.7^n) / 0.15.
    assert_allclose(10_000 * YEARLY.distribution(10), [1968.74, 1124.18, 6907.08], atol=0.01)


def test_times():
    assert_allclose(YEARLY.dwell_times(), [20 / 3, 10 / 3, np.inf])
    assert_allclose(YEARLY.time_to_absorption(), [20 / 3 + 2 / 3 * 10 / 3, 10 / 3, 0])


def test_absorption_that_may_never_come():
    chain = MarkovChain([1, 0, 0, 0], [[0, 0.5, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]])
    assert chain.time_to_absorption().tolist() == [np.inf, 0, np.inf, np.inf]
    assert_allclose(chain.stationary(), [0, 0.5, 0.25, 0.25])


def test_costs():
    costs = [1000, 30_000, 0]
    assert YEARLY.expected_total(costs, 2) == pytest.approx(1000 + 850 + 3000)
    assert YEARLY.expected_total(costs, 2, 0.1) == pytest.approx(1000 + 3850 / 1.1)
    assert YEARLY.expected_total(costs) == pytest.approx(1000 * 20 / 3 + 30_000 * 20 / 9)
    far = YEARLY.expected_total(costs, 500, 0.03)
    assert YEARLY.expected_total(costs, discount_rate=0.03) == pytest.approx(far)
    with pytest.raises(ValueError, match="without end"):
        YEARLY.expected_total([1, 1, 1])


def test_probability_of_a_sequence():
    logs = YEARLY.log_probability([[0, 0, 1, 2], [0, -1, 1], [-1, 2], [0, 1, 0], []])
    assert_allclose(np.exp(logs), [0.85 * 0.1 * 0.3, 0.155, 0.05, 0, 1])


def test_fitting_counts_nothing_across_a_gap_or_between_sequences():
    chain = MarkovChain.fit([[0, 0, 1, -1, 0, 1], [1, 1]], 3)
    assert_allclose(chain.initial, [0.5, 0.5, 0])
    assert_allclose(chain.transitions, [[1 / 3, 2 / 3, 0], [0, 1, 0], [1 / 3] * 3])


@given(st.integers(1, 5), st.integers(0))
def test_a_long_sample_shows_the_chain(n, seed):
    rng = np.random.default_rng(seed)
    chain = MarkovChain(rng.dirichlet(np.ones(n)), rng.dirichlet(np.full(n, 5), n))
    path = chain.sample(20_000, rng)
    assert_allclose(MarkovChain.fit([path], n).transitions, chain.transitions, atol=0.05)
    assert_allclose(chain.stationary(), chain.distribution(500))
    assert_allclose(np.bincount(path) / len(path), chain.stationary(), atol=0.02)


def test_topologies():
    assert_array_equal(topology.left_to_right(3).arcs, [[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    assert_array_equal(topology.left_to_right(4, skips=1).arcs[0], [1, 1, 1, 0])
    assert_array_equal(topology.cyclic(3).arcs, [[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    with pytest.raises(ValueError, match="state 1 has no successor"):
        topology.from_mask([[1, 1], [0, 0]])


def test_stay_laws_equal_scipy():
    steps = np.arange(1, 31)
    rounded_up = np.diff(stats.lognorm.cdf(steps, 0.7, scale=5), prepend=0)
    assert_allclose(StayLaw("lognormal", [5], [0.7], 30).probabilities(30)[0], rounded_up)
    shifted = stats.nbinom.pmf(steps - 1, 2, 2 / (2 + 5))
    assert_allclose(StayLaw("negative-binomial", [5], [0.5], 30).probabilities(30)[0], shifted)
