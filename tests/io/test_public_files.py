"""Real files, against independent readers."""

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

from physiohmm.errors import InputError
from physiohmm.io.beats import read_beats
from physiohmm.io.edf import EdfFile
from physiohmm.io.features import read_features
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.recordings import list_channels, read_recording, recording_start
from physiohmm.io.samples import read_samples
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

RK = stage_set("rk")
SCALES = {"V": 1e6, "mV": 1e3}


@pytest.mark.parametrize("pattern", ["formats/*/*.[eb]df", "slpdb-eeg/*PSG.edf", "ucddb/*.edf"])
def test_edf_equals_edfio(real_data, pattern):
    paths = sorted(real_data.glob(pattern))
    assert paths
    for path in paths:
        peer = (edfio.read_bdf if path.suffix == ".bdf" else edfio.read_edf)(path)
        contents = list_channels(path)
        assert contents.names == list(peer.labels)
        assert contents.duration == pytest.approx(peer.duration)
        for signal in peer.signals:
            if peer.labels.count(signal.label) > 1:
                continue
            [ours] = read_recording(path, eeg=[signal.label]).eeg
            expected = signal.data * SCALES.get(signal.physical_dimension, 1)
            np.testing.assert_allclose(ours.samples, expected, rtol=1e-6, atol=1e-6)
            assert ours.rate == pytest.approx(signal.sampling_frequency)
        if peer.annotations:
            events = EdfFile(path).events()
            assert sorted(events.labels) == sorted(a.text for a in peer.annotations)
            np.testing.assert_allclose(sorted(events.onsets), [a.onset for a in peer.annotations])


@pytest.mark.parametrize("pattern", ["formats/wfdb/*.hea", "mitdb/11[24].hea", "ludb/1?.hea"])
def test_wfdb_equals_the_wfdb_package(real_data, wfdb, pattern):
    paths = sorted(real_data.glob(pattern))
    assert paths
    for path in paths:
        peer = wfdb.rdrecord(path.with_suffix(""), smooth_frames=False)
        ours = read_recording(path, ecg=peer.sig_name).ecg
        for channel, values, unit in zip(ours, peer.e_p_signal, peer.units, strict=True):
            np.testing.assert_allclose(channel.samples, values * SCALES.get(unit, 1), rtol=1e-6)


def test_two_digit_year(real_data):
    assert recording_start(real_data / "formats/slpdb-header/slp32.hea").date.year == 1989


def test_sleep_edf_equals_mne_and_pandas(real_data):
    names = [f"Sleep stage {stage}" for stage in "W1234R"]
    for sample in read_samples(real_data / "sleep-edf-features/samples.tsv"):
        (table, _), frame = read_features(sample.features, 30), pd.read_parquet(sample.features)
        np.testing.assert_array_equal(table.values, frame[list(table.names)])
        if sample.annotation.suffix == ".edf":
            peer = mne.read_annotations(sample.annotation)
            events = zip(peer.onset, peer.duration, peer.description, strict=True)
        else:
            events = pd.read_csv(sample.annotation, sep="\t").to_numpy()
        expected = np.full(len(frame), -1)
        for onset, duration, text in events:
            if text in names:
                inside = (table.onsets >= onset) & (table.onsets < onset + duration)
                expected[inside] = names.index(text)
        ours = read_hypnogram(sample.annotation, RK, epoch=30, onsets=table.onsets)
        np.testing.assert_array_equal(ours.labels, expected)


def test_slpdb_notes_equal_the_wfdb_package(real_data, wfdb):
    for sample in read_samples(real_data / "slpdb-beats/samples.tsv"):
        peer = wfdb.rdann(str(sample.annotation.with_suffix("")), "st")
        ours = read_hypnogram(sample.annotation, RK, epoch=30, onsets=None)
        assert list(ours.labels) == ["W1234R".find(note[0]) for note in peer.aux_note]
        np.testing.assert_allclose(ours.onsets, peer.sample / peer.fs, atol=0.005)


def test_mitdb_has_the_published_number_of_beats(real_data):
    samples = read_samples(real_data / "mitdb/samples.tsv")
    assert sum(len(read_beats(s.beats)) for s in samples if s.split == "test") == 49_712


def test_integer_codes(real_data):
    path = real_data / "ucddb/ucddb018_stage.txt"
    ours = read_hypnogram(path, RK, epoch=30, onsets=30.0 * np.arange(822), coding="ucddb")
    np.testing.assert_array_equal(ours.labels == RK.rem, np.loadtxt(path) == 1)
    path, aasm = next(real_data.glob("formats/bids/*.tsv")), stage_set("aasm")
    ours = read_hypnogram(path, aasm, epoch=30, onsets=None, coding="boas", column="stage_hum")
    np.testing.assert_array_equal(ours.labels, pd.read_csv(path, sep="\t").stage_hum.replace(8, -1))


@pytest.mark.parametrize("name", ["nfle1.txt", "nfle5.txt"])
def test_remlogic_equals_pandas(real_data, name):
    path = real_data / "formats/remlogic" / name
    frame = pd.read_csv(path, sep="\t", skiprows=21)
    frame = frame[frame["Event"].str.startswith("SLEEP-")]
    clock = pd.to_timedelta(frame["Time [hh:mm:ss]"]).dt.total_seconds().to_numpy()
    epochs = ((clock - clock[0]) % 86_400 / 30).astype(int) + 4
    expected = np.full(epochs[-1] + 1, -1)
    # Not the column that we read, so the two check each other.
    codes = {"W": 0, "S1": 1, "S2": 2, "S3": 3, "S4": 4, "R": 5, "REM": 5}
    expected[epochs] = frame["Sleep Stage"].map(codes).fillna(-1)
    onsets, start = 30.0 * np.arange(len(expected)), ClockTime(clock[0] - 120)
    ours = read_hypnogram(path, RK, epoch=30, onsets=onsets, start=start)
    np.testing.assert_array_equal(ours.labels, expected)


def test_two_channels_of_one_name_are_refused_by_name_and_read_by_place(real_data):
    path = real_data / "formats/mne/duplicate_channel_labels.edf"
    peer = edfio.read_edf(path)
    twice = next(label for label in peer.labels if peer.labels.count(label) > 1)
    with pytest.raises(InputError, match="several channels"):
        read_recording(path, eeg=[twice])
    for place, signal in enumerate(peer.signals, start=1):
        [ours] = read_recording(path, eeg=[f"#{place}"]).eeg
        np.testing.assert_allclose(ours.samples, signal.data, rtol=1e-6, atol=1e-6)


def test_a_header_without_its_signal_file_is_refused(real_data):
    with pytest.raises(InputError, match=r"slp32\.dat' is absent"):
        read_recording(real_data / "formats/slpdb-header/slp32.hea", ecg=["ECG"])
