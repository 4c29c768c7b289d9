"""The ECG's quality index marks noise, and keeps arrhythmia."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import sawtooth

from faults import FAULTS, ruined
from physiohmm.errors import InputError
from physiohmm.io.recordings import read_recording
from physiohmm.signals.ecg import standard_ecg, unusable_spans
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.signals.recording import Channel, Recording
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.sleep.features.extract import extract_features
from physiohmm.tasks.waves.task import WavesTask


def heart(intervals, rate=250, width=0.012):
    """A synthetic lead, and its beats."""
    beats = np.cumsum(intervals)
    samples = np.random.default_rng(0).normal(0, 0.01, round((beats[-1] + 0.5) * rate))
    lags = np.arange(-round(5 * width * rate), round(5 * width * rate))
    for beat in beats:
        samples[round(beat * rate) + lags] += np.exp(-0.5 * (lags / rate / width) ** 2)
    return Channel("II", samples, rate), beats


LEAD, BEATS = heart(0.8 + 0.04 * np.sin(np.arange(450)))


def with_fault(lead, fault, start=120, stop=240):
    samples = ruined(lead.samples, lead.rate, fault, start, stop, np.random.default_rng(0))
    return replace(lead, samples=samples)


@pytest.mark.parametrize("fault", FAULTS)
def test_no_beat_is_found_in_a_fault_and_few_are_lost_beside_it(fault):
    found = detect_beats(with_fault(LEAD, fault))
    assert not ((found > 120) & (found < 240)).any()
    assert np.abs(found[:, None] - BEATS[abs(BEATS - 180) > 66]).min(axis=0).max() < 0.01


def test_beats_waves_and_heart_features_share_the_index():
    recording = Recording(360, ecg=[with_fault(LEAD, "motion")], beats=BEATS)
    beats, (quality,) = BeatsTask().extract_features(recording)
    assert beats.missing[abs(BEATS - 180) < 60].all()
    assert quality.usable_share == pytest.approx(2 / 3, abs=0.03)
    assert unusable_spans(WavesTask().extract_features(recording)[0].signals[0]) == pytest.approx(
        beats.unusable
    )
    missing = extract_features(replace(recording, beats=None), 30).missing
    assert np.flatnonzero(missing).tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    "intervals",
    [
        np.random.default_rng(0).uniform(0.3, 1.4, 200),
        np.full(400, 0.27),
        np.full(60, 2.4),
        [*[0.8] * 90, 9, *[0.8] * 90],
    ],
    ids=["fibrillation", "tachycardia", "block", "pause"],
)
def test_odd_rhythms_are_kept(intervals):
    assert np.isfinite(standard_ecg(heart(intervals)[0])).all()


@pytest.mark.parametrize("hertz", [2.7, 3.5, 5])
@pytest.mark.parametrize("wave", [np.sin, lambda phase: sawtooth(phase, 0.8)])
def test_ventricular_tachycardia_and_flutter_are_kept(hertz, wave):
    samples = LEAD.samples.copy()
    samples[30_000:45_000] = wave(2 * np.pi * hertz * np.arange(15_000) / 250)
    assert np.isfinite(standard_ecg(replace(LEAD, samples=samples))).all()


@pytest.mark.parametrize("record", ["107", "201", "203", "207", "217", "223", "232"])
def test_real_pacing_fibrillation_flutter_runs_and_pauses_are_kept(real_data, record):
    (lead,) = read_recording(real_data / f"mitdb/{record}.hea", ecg=["MLII"]).ecg
    assert np.isnan(standard_ecg(lead)).mean() < 0.005


@pytest.mark.parametrize("fault", ["hiss", "motion"])
def test_ten_minutes_of_noise_in_a_real_record(real_data, fault):
    (lead,) = read_recording(real_data / "mitdb/103.hea", ecg=["MLII"]).ecg
    assert not (abs(detect_beats(with_fault(lead, fault, 600, 1200)) - 900) < 300).any()


def test_the_sway_of_walking_is_no_flutter():
    samples, noise = LEAD.samples.copy(), np.random.default_rng(0).normal(0, 0.2, 30_000)
    samples[30_000:60_000] = np.sin(2 * np.pi * 2 * np.arange(30_000) / 250) + noise
    assert np.isnan(standard_ecg(replace(LEAD, samples=samples))[30_000:60_000]).all()


def test_a_channel_without_a_heartbeat_is_refused():
    noise = Channel("II", FAULTS["pink"](60_000, 250, np.random.default_rng(0)), 250)
    with pytest.raises(InputError, match="does not look like an ECG"):
        BeatsTask().extract_features(Recording(240, ecg=[noise]))


@pytest.mark.parametrize("bpm", [320, 450, 600])
def test_a_rodents_heart_is_refused_by_its_rate(bpm):
    lead, beats = heart(np.full(600, 60 / bpm), rate=1000, width=0.003)
    with pytest.raises(InputError, match=f"heart rate in 'II' is about {bpm} beats"):
        detect_beats(lead)
    with pytest.raises(InputError, match=f"heart rate in the beat times is about {bpm} beats"):
        extract_features(Recording(60, beats=beats), 10)
