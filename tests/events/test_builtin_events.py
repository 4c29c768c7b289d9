"""The features and the built-in models, on synthetic rhythms and on real ones."""

from pathlib import Path

import numpy as np
import pytest

import physiohmm
from physiohmm.datasets.synthetic_rhythm import simulate_rhythm
from physiohmm.evaluation.matching import within
from physiohmm.io.beats import read_beats
from physiohmm.signals.ecg import RATE, standard_ecg
from physiohmm.signals.heartbeats import beats_in
from physiohmm.tasks.events.annotations import read_episodes
from physiohmm.tasks.events.episodes import burdens
from physiohmm.tasks.events.features.extract import heart_table
from physiohmm.tasks.events.models.builtin import find_events


def chaotic(seconds, seed=0):
    beats = np.cumsum(0.25 + 0.45 * np.random.default_rng(seed).lognormal(0, 0.35, 3 * seconds))
    return beats[beats < seconds]


def af_burden(beats, seconds, ecg=None):
    return burdens(find_events("AF", beats, seconds, ecg))["AF_burden"]


def test_rhythm_features_see_the_intervals_that_hrv_cleans_away():
    table = heart_table(np.cumsum([0.5, 1.0] * 100), np.array([70.0]), 10)
    lag1, lag2 = np.exp(table.values_of(["rr_change1_q50_33", "rr_change2_q50_33"])[0]) - 0.004
    assert (lag1, lag2) == pytest.approx((np.log(2), 0), abs=1e-5)


def test_a_cycle_of_the_heart_rate_is_found_at_its_frequency():
    beats = [0.0]
    while beats[-1] < 900:
        beats.append(beats[-1] + 0.9 + 0.1 * np.sin(2 * np.pi * beats[-1] / 40))
    table = heart_table(np.array(beats), np.array([420.0]), 60)
    rate, share = table.values_of(["hrv_cycle_rate_360s", "hrv_share_20mhz_360s"])[0]
    assert (rate, np.exp(share)) == pytest.approx((1 / 40, 1), rel=0.05)


def test_episodes_of_fibrillation_are_found():
    beats, episodes = simulate_rhythm(np.random.default_rng(0), 3600)
    steps = find_events("AF", beats, 3600).annotations
    assert (steps.labels == within(steps.onsets + 5, episodes)).mean() > 0.95


@pytest.mark.parametrize(
    "pattern", [[1.0], [0.55, 1.25], [0.9, 0.55, 1.25], [0.8, 0.85, 1.0, 1.15, 1.05, 0.9], [0.4]]
)
def test_patterned_rhythms_are_not_fibrillation(pattern):
    intervals = np.resize(pattern, 600) * np.random.default_rng(0).normal(1, 0.012, 600)
    assert af_burden(intervals.cumsum(), intervals.sum()) == 0


def test_lost_signal_has_no_episode():
    beats = chaotic(600)
    prediction = find_events("AF", beats[(beats < 200) | (beats > 400)], 600)
    is_lost = (prediction.annotations.onsets >= 200) & (prediction.annotations.onsets < 400)
    assert np.array_equal(prediction.columns["missing"], is_lost)
    assert np.array_equal(prediction.annotations.labels, ~is_lost)


@pytest.mark.parametrize(("name", "seconds"), [("AF", 0), ("AF", 5), ("AF", 10), ("apnea", 1200)])
def test_too_short_a_recording_is_not_judged(name, seconds):
    assert burdens(find_events(name, chaotic(seconds), seconds))["analysed_minutes"] == 0


def test_apnea_is_not_judged_in_lasting_fibrillation():
    assert find_events("apnea", chaotic(5000), 5000).columns["missing"].all()


def test_half_a_minute_is_enough_for_fibrillation():
    assert af_burden(chaotic(30), 30) == 100


def test_recurring_p_waves_speak_against_fibrillation():
    beats, times = 1.3 * chaotic(230), np.arange(300 * RATE) / RATE
    lags = times - beats[np.minimum(beats.searchsorted(times - 0.05), len(beats) - 1)]
    ecg = np.exp(-((lags / 0.015) ** 2)) + np.random.default_rng(0).normal(0, 0.004, len(times))
    assert af_burden(beats, 300, ecg) == 100
    assert af_burden(beats, 300, ecg + 0.12 * np.exp(-(((lags + 0.17) / 0.025) ** 2))) == 0


def test_a_regular_rhythm_shows_beneath_ventricular_beats():
    rng, times = np.random.default_rng(0), np.arange(300 * RATE) / RATE
    beats, is_wide = 0.8 * np.arange(1, 374), rng.random(373) < 0.3
    beats[is_wide] -= rng.uniform(0.1, 0.35, is_wide.sum())
    nearest = np.abs(times[:, None] - beats).argmin(axis=1)
    lags = times - beats[nearest]
    ecg = np.where(is_wide[nearest], -np.exp(-((lags / 0.05) ** 2)), np.exp(-((lags / 0.015) ** 2)))
    table = heart_table(beats, np.array([100.0, 200.0]), 10, ecg)
    # No change at all is left but for the resolution, though the raw intervals change much.
    assert np.exp(-table.values_of(["underlying_regularity"])) == pytest.approx(0.004, abs=1e-5)
    assert (np.exp(table.values_of(["rr_change1_q80_33"])) > 0.3).all()


def test_the_built_in_models_stay_small():
    files = Path(physiohmm.__file__).parent.glob("tasks/*/models/builtin*.npz")
    sizes = [file.stat().st_size for file in files]
    assert len(sizes) == 5
    assert sum(sizes) < 10_000_000


@pytest.mark.parametrize(("record", "least", "most"), [("208", 0, 10), ("210", 95, 100)])
def test_real_ectopy_and_fibrillation(real_data, record, least, most):
    recording = physiohmm.read_recording(real_data / f"mitdb/{record}.hea", ecg="MLII")
    ecg = standard_ecg(recording.ecg[0])
    assert least <= af_burden(beats_in(ecg), recording.duration, ecg) <= most


def test_real_apnea(real_data):
    right = []
    for night in (real_data / f"apnea-ecg/x0{number}" for number in range(1, 6)):
        beats = read_beats(f"{night}.qrs")
        steps = find_events("apnea", beats, beats[-1]).annotations
        reference = read_episodes(Path(f"{night}_apnea.tsv"), {"apnea": ()}, steps.onsets, 60)
        right += (steps.labels == reference.labels).tolist()
    assert np.mean(right) > 0.85
