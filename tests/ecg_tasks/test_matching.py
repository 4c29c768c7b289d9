import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.evaluation.matching import match, within

TIMES = st.lists(st.integers(0, 60), unique=True, max_size=20).map(lambda x: np.array(x) / 10)


def test_the_closest_pair_comes_first_and_the_tolerance_is_inclusive():
    assert match(np.array([0.9, 1.05, 2.15, 3.16]), np.array([3, 2, 1.0])).tolist() == [
        -1,
        2,
        1,
        -1,
    ]


@given(TIMES, TIMES)
def test_pairs_are_close_single_and_leave_no_close_pair_over(predicted, reference):
    partners = match(predicted, reference)
    paired = partners[partners >= 0]
    assert len(set(paired)) == len(paired)
    assert (abs(predicted[partners >= 0] - reference[paired]) < 0.15).all()
    assert (abs(predicted[partners < 0, None] - np.delete(reference, paired)) > 0.15).all()


@given(TIMES, TIMES)
def test_within_agrees_with_a_plain_search(times, starts):
    spans = np.column_stack([starts, starts + starts % 0.7])
    assert within(times, spans).tolist() == [any(a <= t <= b for a, b in spans) for t in times]
