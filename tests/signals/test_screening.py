"""Simulated faults in synthetic and in real EEG."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faults import FAULTS, ruined
from physiohmm.datasets.synthetic_sleep import write_night
from physiohmm.io.recordings import read_recording
from physiohmm.io.samples import read_samples
from physiohmm.signals.artefacts import epoch_starts, measure_epochs
from physiohmm.signals.recording import Channel
from physiohmm.signals.screening import screen
from physiohmm.signals.segmentation import faulty_windows
from physiohmm.tasks.sleep.features.bands import band_features
from physiohmm.tasks.sleep.features.extract import extract_features, features_and_quality


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    write_night(folder / "night.edf", folder / "stages.edf", seed=0, subject=1, night=1, hours=2)
    names = {"eeg": ["EEG C4-M1"], "eog": ["EOG E1-M2"], "emg": ["EMG chin"]}
    return read_recording(folder / "night.edf", **names)


@pytest.fixture(scope="module", params=["synthetic", "real"])
def eeg(request):
    if request.param == "synthetic":
        return request.getfixturevalue("synthetic").eeg[0]
    folder = request.getfixturevalue("real_data") / "ucddb"
    return read_recording(folder / "ucddb018.edf", eeg=["EEG"]).eeg[0]


def stepped(channel, factor, seconds):
    after = np.arange(len(channel.samples)) >= seconds * channel.rate
    return replace(channel, samples=channel.samples * np.where(after, factor, 1))


@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(0, 3)), min_size=1, max_size=7))
def test_the_two_state_path_is_the_best_of_all(windows):
    evidence, costs = np.array(windows).T

    def score(path):
        return evidence @ path - costs @ np.abs(np.diff(path, prepend=0))

    best = max(map(score, product([0, 1], repeat=len(evidence))))
    assert score(faulty_windows(evidence, costs).astype(int)) == pytest.approx(best)


@pytest.mark.parametrize("rate", [64, 100, 173.61, 500])
def test_the_fluctuation_of_noise_is_about_standard_normal(rate):
    noise = Channel("x", FAULTS["pink"](round(rate * 6000), rate, np.random.default_rng(0)), rate)
    scores = measure_epochs(noise, epoch_starts(noise)).fluctuation
    assert (scores.mean(), scores.std()) == pytest.approx((0.3, 0.9), abs=0.3)


def test_a_clean_night_is_left_alone(eeg):
    screened = screen(eeg, "eeg", {})
    assert np.isnan(screened.channel.samples).mean() < 0.005
    assert not screened.gain_steps


def test_clean_excerpts_of_patients_are_left_alone(real_data):
    rows = read_samples(real_data / "slpdb-eeg/samples.tsv")
    channels = [read_recording(row.signal, eeg=row.channels.get("eeg", ())).eeg[0] for row in rows]
    marked = [np.isnan(screen(channel, "eeg", {}).channel.samples) for channel in channels]
    assert np.concatenate(marked).mean() < 0.02


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_marked_and_its_surroundings_are_not(eeg, fault):
    samples = ruined(eeg.samples, eeg.rate, fault, 3010, 4220, np.random.default_rng(1))
    before, after = (band_features(c, 30).missing for c in (eeg, replace(eeg, samples=samples)))
    assert after[100:141].mean() >= 0.95
    assert np.flatnonzero(np.delete(after != before, range(99, 142))).tolist() == []


def test_mains_over_an_intact_eeg_is_tolerated_until_it_dominates(synthetic):
    eeg = synthetic.eeg[0].samples[210_000:420_000]
    hum = 30 * np.sin(2 * np.pi * 60 * np.arange(len(eeg)) / 100)
    assert screen(Channel("C3", eeg + hum, 100), "eeg", {}).notes == ()
    hum[90_000:120_000] *= 20
    assert screen(Channel("C3", eeg + hum, 100), "eeg", {}).notes == ("5 min of mains",)


def test_a_tone_that_goes_on_is_no_eeg():
    tone = np.sin(2 * np.pi * 10 * np.arange(60_000) / 100) + 0.01 * np.sin(np.arange(60_000) ** 2)
    assert band_features(Channel("C3", tone, 100), 30).missing.all()


@pytest.mark.parametrize("factor", [0.1, 0.3, 3, 10])
def test_a_step_in_gain_is_undone(eeg, factor):
    screened = screen(stepped(eeg, factor, 3010), "eeg", {})
    assert np.exp(list(screened.gain_steps.values())) == pytest.approx([factor], rel=0.2)
    shifts = band_features(stepped(eeg, factor, 3010), 30).values - band_features(eeg, 30).values
    assert np.nanmax(shifts[:, 0]) - np.nanmin(shifts[:, 0]) < 0.4  # It was 2.2 or more.


def test_an_eog_and_an_emg_follow_the_eegs_step_only_if_they_share_it(synthetic):
    changed = {role: [stepped(getattr(synthetic, role)[0], 5, 3010)] for role in ("eeg", "eog")}
    _, qualities = features_and_quality(replace(synthetic, **changed), 30)
    assert ["gain" in "".join(quality.notes) for quality in qualities] == [True, True, False]


def test_short_epochs_are_screened_too(synthetic):
    (eeg,) = synthetic.eeg
    samples = ruined(eeg.samples, eeg.rate, "pink", 3000, 3600, np.random.default_rng(0))
    recording = replace(synthetic, eeg=[replace(eeg, samples=samples)], eog=(), emg=())
    assert extract_features(recording, 4).missing[750:900].all()
