import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.signals.recording import Channel, Recording
from physiohmm.tasks.sleep.features.extract import extract_features


def beats_with_swing(hertz, seconds=600, depth=0.05):
    beats = [0.0]
    while beats[-1] < seconds:
        beats.append(beats[-1] + 0.8 * (1 + depth * np.sin(2 * np.pi * hertz * beats[-1])))
    return np.array(beats)


def middle_epoch(beats, epoch=30):
    table = extract_features(Recording(600, beats=beats), epoch)
    return dict(zip(table.names, table.values[len(table.onsets) // 2], strict=True))


def test_alternating_intervals_by_hand():
    row = middle_epoch(np.cumsum(np.tile([0.95, 1.05], 300)))
    assert np.exp(row["heart_interval_90s"]) == pytest.approx(np.sqrt(0.95 * 1.05), rel=1e-3)
    assert np.exp(row["heart_rmssd_90s"]) == pytest.approx(np.log(1.05 / 0.95) + 0.001)


@pytest.mark.parametrize("epoch", [4, 30, 60])
@pytest.mark.parametrize("hertz", [0.18, 0.25, 0.4])
def test_breathing_rate_is_recovered(hertz, epoch):
    row = middle_epoch(beats_with_swing(hertz), epoch)
    for window in (30, 90, 270):
        assert row[f"heart_breath_rate_{window}s"] == pytest.approx(hertz, abs=0.015)


def test_a_slow_swing_has_its_own_spread_and_band():
    row = middle_epoch(beats_with_swing(0.07))
    assert np.exp(row["heart_sdnn_270s"]) == pytest.approx(0.05 / np.sqrt(2) + 0.001, rel=0.02)
    assert np.exp(row["heart_low_share_270s"]) > 0.99


def test_steady_breathing_is_more_regular_than_a_random_pulse():
    steady = middle_epoch(beats_with_swing(0.25))
    random = middle_epoch(np.cumsum(np.random.default_rng(0).normal(0.8, 0.03, 750)))
    assert steady["heart_breath_regularity_90s"] > random["heart_breath_regularity_90s"] + 1
    assert steady["heart_breath_entropy_90s"] < random["heart_breath_entropy_90s"] - 0.2


def test_a_gap_is_missing_and_leaves_its_neighbours_alone():
    beats = np.arange(0, 600, 0.8)  # a paced heart, with no variability at all
    table = extract_features(Recording(600, beats=beats[(beats < 125) | (beats > 215)]), 30)
    assert np.flatnonzero(table.missing).tolist() == [4, 5, 6]
    assert np.isfinite(table.values[~table.missing]).all()
    for name, value in [("heart_interval_270s", 0.8), ("heart_sdnn_270s", 0.001)]:
        column = table.values[~table.missing, table.names.index(name)]
        assert np.exp(column) == pytest.approx(value)


def test_position_in_the_night_changes_nothing():
    beats = beats_with_swing(0.23) + 0.01
    early = extract_features(Recording(600, beats=beats), 30)
    late = extract_features(Recording(9900, beats=beats + 9000), 30)
    np.testing.assert_allclose(late.values[300:320], early.values, atol=1e-6)


def test_given_beats_are_preferred_to_the_ecg_and_join_the_eeg():
    beats = beats_with_swing(0.25)
    lead = (Channel("lead", np.random.default_rng(0).normal(size=60000), 100),)
    both = extract_features(Recording(600, eeg=lead, ecg=lead, beats=beats), 30)
    alone = extract_features(Recording(600, beats=beats), 30)
    assert both.names[0] == "eeg1_log_delta"
    np.testing.assert_array_equal(both.values[:, -len(alone.names) :], alone.values)


@given(st.lists(st.floats(0, 3), max_size=60), st.floats(0, 90), st.sampled_from([1, 4, 30]))
def test_any_beats_give_the_same_columns(intervals, duration, epoch):
    table = extract_features(Recording(duration, beats=np.cumsum(intervals)), epoch)
    assert table.names == tuple(middle_epoch(np.arange(600.0)))
    assert np.isfinite(table.values[~table.missing]).all()
