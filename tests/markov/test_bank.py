import numpy as np
import pytest
from numpy.testing import assert_allclose

from markov.oracle import joint_probabilities, random_model
from physiohmm.markov import HMM, Bank, Categorical, ImpossibleSequenceError, starts


def word(first, second):
    table = np.full((2, 4), 0.01)
    table[[0, 1], [first, second]] = 0.97
    return HMM([1, 0], [[0.7, 0.3], [0, 1]], Categorical(table), final=[False, True])


@pytest.mark.parametrize(("by", "combine"), [("likelihood", np.sum), ("best_path", np.max)])
def test_probabilities_are_bayes_rule_over_enumerated_paths(by, combine):
    rng = np.random.default_rng(0)
    models = {kind: random_model(kind, "categorical", rng) for kind in ("plain", "mealy", "table")}
    sequence, priors = np.array([0, 3, 3, 1]), np.array([0.2, 0.5, 0.3])
    joint = priors * [combine(joint_probabilities(m, sequence)[1]) for m in models.values()]
    bank = Bank(models, priors)
    assert_allclose(bank.probabilities([sequence], by), [joint / joint.sum()])
    assert bank.classify([sequence], by) == [list(models)[joint.argmax()]]


@pytest.mark.parametrize(
    "kind", [lambda m: m, starts.mealy_from, lambda m: starts.duration_from(m, 4)]
)
def test_the_loop_cuts_a_sequence_and_tells_repeats_apart(kind):
    bank = Bank({"up": kind(word(0, 1)), "down": word(3, 2)})
    sequence = np.repeat([0, 1, 0, 1, 3, 2, 0, 1], [3, 4, 4, 3, 2, 5, 3, 3])
    expected = [(0, 7, "up"), (7, 14, "up"), (14, 21, "down"), (21, 27, "up")]
    assert bank.segment([sequence], switch=0.2) == [expected]


def test_a_sequence_that_no_class_can_produce():
    with pytest.raises(ImpossibleSequenceError, match="sequence 1"):
        Bank({"up": word(0, 1)}).classify([[0, 1], [0]])
