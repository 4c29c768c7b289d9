import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from physiohmm.evaluation import agreement, summary
from physiohmm.evaluation.splits import subject_folds


@given(st.integers(0), st.integers(2, 6))
def test_scores_equal_scikit_learn(seed, n_labels):
    rng = np.random.default_rng(seed)
    reference = np.append(np.arange(n_labels), rng.integers(-1, n_labels, 200))
    predicted = np.where(rng.random(len(reference)) < 0.6, abs(reference), 0)
    counts = agreement.confusion(reference, predicted, n_labels)
    scored = reference[reference >= 0], predicted[reference >= 0]
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(*scored))
    assert agreement.kappa(counts) == pytest.approx(metrics.cohen_kappa_score(*scored))
    assert agreement.accuracy(counts) == pytest.approx(metrics.accuracy_score(*scored))
    assert agreement.f1(counts) == pytest.approx(metrics.f1_score(*scored, average=None))


def test_undefined_scores_are_none_and_the_matrix_stays_whole():
    nap = summary.scores(np.diag([7, 0, 0]), ["W", "NREM", "REM"])
    assert (nap["kappa"], nap["accuracy"], nap["macro_f1"]) == (None, 1, 1)
    assert nap["f1"] == {"W": 1, "NREM": None, "REM": None}
    assert np.shape(nap["confusion"]) == (3, 3)


def test_calibration_error_worked_by_hand():
    # Four epochs at 0.95 with three right, and one at 0.65 that is right.
    chances = np.array([[0.95, 0.05]] * 4 + [[0.35, 0.65], [0.5, 0.5]])
    bins = agreement.calibration(np.array([0, 0, 0, 1, 1, -1]), chances)
    assert agreement.calibration_error(bins) == pytest.approx((4 * 0.2 + 0.35) / 5)


def test_intervals_resample_subjects_not_recordings():
    counts = np.array([[[50, 0], [0, 50]]] * 20 + [[[25, 25], [25, 25]]] * 20)

    def interval(subjects):
        pooled = summary.pooled_scores(counts, subjects, "ab", np.random.default_rng(0))
        return pooled["intervals"]["kappa"]

    # The mean of 8 such draws is 0 or 1 in under 1% of the resamples, and 1/8 or less in 3.5%.
    assert interval([str(n // 5) for n in range(40)]) == [0.125, 0.875]
    # The mean of 40 draws of 0 or 1 has an SD of 0.079.
    assert interval([str(n) for n in range(40)]) == pytest.approx([0.345, 0.655], abs=0.03)
    for too_few in (1, 2, 4):
        assert interval([str(n % too_few) for n in range(40)]) is None


def test_a_paired_difference_cancels_what_subjects_share():
    first = np.array([[[n, 10], [10, n]] for n in (10, 30, 90, 270, 810)])
    same = summary.paired_difference(first, first, list("abcde"), np.random.default_rng(0))
    assert same == {"difference": 0, "interval": [0, 0]}


@given(st.sets(st.text(max_size=4), min_size=1, max_size=30), st.integers(2, 12), st.integers(0, 9))
def test_folds_share_out_the_subjects_evenly(subjects, n_folds, seed):
    folds = subject_folds(sorted(subjects) * 2, n_folds, seed)
    assert sorted(name for fold in folds for name in fold) == sorted(subjects)
    assert len(folds) == min(n_folds, len(subjects))
    assert np.ptp([len(fold) for fold in folds]) <= 1
    assert folds == subject_folds(sorted(subjects, reverse=True), n_folds, seed)
