"""The features and the augmentation of beats, on rhythms and shapes whose truth is known."""

import numpy as np
import pytest

from physiohmm.models.training_set import TrainingSet
from physiohmm.tasks.beats.atrial import atrial_features
from physiohmm.tasks.beats.classes import LABELS, F, N, Q, S, V
from physiohmm.tasks.beats.context import _median_of_eight, _nearest
from physiohmm.tasks.beats.contour import contour_features
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.models import atrial_rhythms, ventricular_rhythms
from physiohmm.tasks.beats.models.augmentation import augmented
from physiohmm.tasks.beats.models.excerpt import TIMES, Excerpt
from physiohmm.tasks.beats.rhythm import rhythm_features

P_PEAK = np.abs(TIMES + 0.16).argmin()


def bump(centre, width):
    return np.exp(-0.5 * ((TIMES - centre) / width) ** 2)


def shapes_of(p_heights, qrs_width=0.012):
    return np.outer(p_heights, bump(-0.16, 0.02)) + bump(0, qrs_width) + 0.3 * bump(0.25, 0.04)


def sides(intervals):
    return intervals, np.append(intervals[1:], np.nan)


def sinus_rhythm(count=300):
    return Excerpt(shapes_of(np.full(count, 0.15)), np.full(count, 0.8), np.full(count, N))


def test_a_beat_deep_inside_a_run_knows_how_the_run_began_and_ended():
    features = rhythm_features(*sides(np.repeat([1.0, 0.5, 0.8], [100, 60, 100])))
    middle = {name: values[130] for name, values in features.items()}
    assert middle["before/earlier"] == 0
    expected = {"run's onset": 0.5, "run's offset": 1.6, "run's length": 60, "run/slow": 0.5}
    assert {name: np.exp(middle[name]) for name in expected} == pytest.approx(expected)


def test_bigeminy_is_regular_and_fibrillation_is_not():
    bigeminy = rhythm_features(*sides(np.tile([0.5, 1.1], 50)))
    fibrillation = rhythm_features(*sides(np.random.default_rng(0).uniform(0.5, 1.1, 100)))
    assert bigeminy["unrest at best lag"][50] == 0
    assert bigeminy["widest gap"][50] == pytest.approx(np.log(1.1 / 0.5))
    assert bigeminy["recurrence"][50] == pytest.approx(15 / 31)
    assert fibrillation["unrest at best lag"][50] > 0.1
    assert fibrillation["recurrence nearby"][50] < 0.2


def test_the_slow_beats_set_the_sinus_p_wave_though_most_beats_are_ectopic():
    is_sinus = np.arange(100) % 4 == 0
    shapes, intervals = shapes_of(np.where(is_sinus, 0.15, -0.15)), np.where(is_sinus, 1.8, 0.7)
    likeness = atrial_features(shapes, *sides(intervals))["P like slowest"]
    np.testing.assert_allclose(likeness, np.where(is_sinus, 1, -1), atol=0.02)


def test_the_contour_measures_width_whatever_the_gain_and_polarity():
    shapes = np.vstack([shapes_of([0], width) for width in (0.012, 0.03)])
    features, inverted = contour_features(shapes), contour_features(-3 * shapes)
    # A Gaussian has made 10% and 90% of its rise and fall where it is a fifth of its height.
    expected = 2 * np.sqrt(2 * np.log(5)) * np.array([0.012, 0.03])
    np.testing.assert_allclose(0.008 * features["QRS duration"], expected, atol=0.008)
    for name, values in features.items():
        np.testing.assert_allclose(inverted[name], values, atol=0.02, err_msg=name)


@pytest.mark.parametrize(
    "rhythm",
    [atrial_rhythms.atrial_ectopy, atrial_rhythms.atrial_tachycardia, atrial_rhythms.sick_sinus],
)
def test_simulated_atrial_beats_are_early_and_differ_only_before_the_qrs(rhythm):
    excerpt, original = sinus_rhythm(), sinus_rhythm()
    rhythm(excerpt, np.random.default_rng(0))
    ectopic = excerpt.labels == S
    assert np.median(excerpt.intervals[ectopic]) < 0.9 * np.median(excerpt.intervals[~ectopic])
    changed = np.abs(excerpt.shapes - original.shapes) > 1e-9
    np.testing.assert_array_equal(changed.any(axis=1), ectopic)
    assert not changed[:, TIMES > -0.05].any()


def test_a_wide_beat_keeps_its_p_wave_in_bundle_branch_block_and_not_in_pacing():
    donor, blocked, paced = shapes_of(np.zeros(10), 0.03), sinus_rhythm(), sinus_rhythm()
    ventricular_rhythms.bundle_branch_block(blocked, donor, np.random.default_rng(0))
    ventricular_rhythms.pacing_with_spikes(paced, donor, np.random.default_rng(1))
    assert (blocked.labels == N).all()
    assert np.ptp(blocked.shapes[:, : P_PEAK + 4].mean(axis=0)) > 0.05
    assert np.ptp(paced.shapes[paced.labels == Q, : P_PEAK + 4].mean(axis=0)) < 0.03
    assert np.std(np.log(paced.intervals[paced.labels == Q])) < 0.04


@pytest.mark.parametrize("others", [[], [V], [V, F, Q]])
def test_augmentation_invents_only_atrial_beats_and_leaves_the_recordings_alone(others):
    excerpt = sinus_rhythm(1500)
    for number, label in enumerate(others):
        excerpt.labels[200 * number :][:200] = label
    shapes, intervals = excerpt.shapes.copy(), excerpt.intervals.copy()
    missing, nothing = np.zeros(len(excerpt), bool), np.empty((0, 2))
    beats = Beats(
        intervals.cumsum(), intervals, False, missing, shapes, shapes, nothing, nothing, {}
    )
    data = TrainingSet([beats], [excerpt.labels], LABELS)
    copies = list(augmented(data, np.random.default_rng(0)))
    assert set(np.concatenate([copy.labels for copy in copies])) == {N, S, *others}
    assert all(np.isfinite(copy.shapes).all() and (copy.intervals[1:] > 0).all() for copy in copies)
    np.testing.assert_array_equal(shapes, excerpt.shapes)
    np.testing.assert_array_equal(intervals, excerpt.intervals)


@pytest.mark.parametrize("count", [1, 12, 49, 701])
def test_the_nearest_waves_are_those_of_a_full_search(count):
    waves = np.random.default_rng(0).normal(size=(count, 3))
    distances = ((waves[:, None] - waves) ** 2).sum(axis=2)
    nearest, share_alike = _nearest(waves)
    np.testing.assert_array_equal(np.sort(nearest), np.sort(distances.argsort()[:, :12]))
    alike = distances < 0.2 * (waves**2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(share_alike, alike.mean(axis=1))


def test_the_median_of_eight():
    values = np.random.default_rng(0).normal(size=(8, 500))
    np.testing.assert_allclose(_median_of_eight(values), np.median(values, axis=0))
