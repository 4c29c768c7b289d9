"""The built-in model: the command, the function and the study."""

import re
import subprocess
import sys
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import physiohmm
from cohorts import metrics, predictions, run, write_study
from faults import FAULTS
from physiohmm.cli.main import main
from physiohmm.datasets.synthetic_sleep import write_night
from physiohmm.errors import InputError
from physiohmm.tasks.sleep.scoring import tables

EEG = "EEG C4-M1"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    write_night(folder / "night.edf", folder / "stages.edf", seed=0, subject=1, night=1, hours=2)
    return folder / "night.edf"


def raw_of(path):
    return mne.io.read_raw_edf(path, preload=True, verbose="error")


def test_the_command_the_function_and_a_study_agree(night, tmp_path, capsys):
    command = ["stage", str(night), "--eeg", EEG, "--out", str(tmp_path / "out")]
    assert main(command) == 0
    assert "total_sleep_time" in capsys.readouterr().out
    labels = pd.read_csv(tmp_path / "out/hypnogram.tsv", sep="\t").label.tolist()
    assert len(mne.read_annotations(tmp_path / "out/hypnogram.edf")) == len(labels) == 240
    assert (tmp_path / "out/hypnogram.png").read_bytes().startswith(b"\x89PNG")
    assert list(physiohmm.stage(raw_of(night), EEG).hypnogram["label"]) == labels

    study = write_study(tmp_path, [{"recording": "n", "signal": night, "eeg": EEG}], models=None)
    results = run(study, report=True)
    assert metrics(results, "default")["kind"] == "pretrained"
    assert predictions(results, "n", "default").label.tolist() == labels

    assert main(command) == 1
    assert "exists already" in capsys.readouterr().err


def test_a_wrong_channel_is_one_line(night, tmp_path, capsys):
    assert main(["stage", str(night), "--eeg", "Cz", "--out", str(tmp_path / "out")]) == 1
    assert EEG in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_gain_polarity_and_bad_stretches(night):
    raw = raw_of(night)
    expected = physiohmm.stage(raw, EEG).hypnogram
    for gain in (0.5, 2, -1e3):
        scaled = raw.copy().apply_function(lambda samples, gain=gain: samples * gain)
        assert (physiohmm.stage(scaled, EEG).hypnogram["label"] == expected["label"]).all()
    raw.annotations.append(300, 60, "BAD_lead")
    missing = physiohmm.stage(raw, EEG).hypnogram["missing"]
    assert np.flatnonzero(missing & ~expected["missing"]).tolist() == [10, 11]


def as_raw(samples, rate=100):
    return mne.io.RawArray(samples[None], mne.create_info(["C3"], rate, "eeg"), verbose="error")


def as_edf(path, samples, rate=100):
    edfio.Edf([edfio.EdfSignal(samples, rate, label="C3", physical_dimension="uV")]).write(path)
    return str(path)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_night_of_noise_is_refused(fault):
    noise = FAULTS[fault](100 * 1800, 100, np.random.default_rng(0))
    with pytest.raises(InputError, match="usable signal"):
        physiohmm.stage(as_raw(noise * 1e-5), "C3")


@pytest.mark.parametrize(("channel", "kind"), [("ECG II", "an ECG"), ("EMG chin", "an EMG")])
def test_another_kind_of_signal_is_refused(night, channel, kind):
    with pytest.raises(InputError, match=f"looks like {kind}, not an EEG"):
        physiohmm.stage(raw_of(night), channel)


def test_a_slow_eeg_is_refused(night, tmp_path):
    slow = raw_of(night).resample(50, verbose="error")
    with pytest.raises(InputError, match=r"50 Hz.*at least 60 Hz"):
        physiohmm.stage(slow, EEG)
    signal = as_edf(tmp_path / "slow.edf", 1e6 * slow.get_data(EEG)[0], 50)
    with pytest.raises(InputError, match="at least 60 Hz"):
        run(write_study(tmp_path, [{"recording": "n", "signal": signal, "eeg": "C3"}], models=None))


def test_lights_past_the_end_are_refused(night):
    with pytest.raises(InputError, match="past the last epoch, which ends at 7200 s"):
        physiohmm.stage(raw_of(night), EEG, lights=(7200, None))


def test_missing_signal_is_printed_and_left_unscored(night, tmp_path, capsys):
    samples = 1e6 * raw_of(night).get_data(EEG)[0][:-200]
    samples[60_000:] = 0
    signal = as_edf(tmp_path / "flat.edf", samples)
    assert main(["stage", signal, "--eeg", "C3", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "total_sleep_time: n/a" in printed
    assert "missing signal: 109.5 min" in printed
    assert "The last 28 s" in printed
    assert "nan" not in printed
    hypnogram = pd.read_csv(tmp_path / "hypnogram.tsv", sep="\t")
    assert hypnogram.missing.tolist() == [0] * 20 + [1] * 219
    assert hypnogram.label.notna().all()
    assert hypnogram.clock.isna().all()
    exported = mne.read_annotations(tmp_path / "hypnogram.edf").description
    assert (exported == "Sleep stage ?").tolist() == [False] * 20 + [True] * 219


def test_a_mean_without_an_interval_is_printed(night, tmp_path, capsys, monkeypatch):
    def without_intervals(*given):
        return [row._replace(low=np.nan, high=np.nan) for row in tables.night_statistics(*given)]

    monkeypatch.setattr("physiohmm.cli.stage.night_statistics", without_intervals)
    assert main(["stage", str(night), "--eeg", EEG, "--out", str(tmp_path)]) == 0
    assert re.search(r"total_sleep_time: [\d.]+ \(no interval\)", capsys.readouterr().out)


def test_the_command_imports_no_slow_library(night, tmp_path):
    code = f"""
import sys
from physiohmm.cli.main import main
assert main(["stage", {str(night)!r}, "--eeg", {EEG!r}]) == 0
assert not (slow := {{"pandas", "scipy", "sklearn", "mne"}} & set(sys.modules)), slow
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_staging_into_the_current_folder_keeps_that_folder(night, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    assert main(["stage", str(night), "--eeg", EEG, "--out", "."]) == 0
    assert (tmp_path.stat().st_ino, len(list(Path().iterdir()))) == (inode, 6)


@pytest.fixture
def ucddb(real_data):
    folder = real_data / "ucddb"
    row = {"recording": "u", "signal": folder / "ucddb018.edf", "eeg": "EEG"}
    codes = np.minimum(np.loadtxt(folder / "ucddb018_stage.txt", int), 6)
    return row, np.array(["W", "REM", "N1", "N2", "N3", "N3", "?"])[codes]


def test_a_real_night_from_another_lab(ucddb):
    row, expert = ucddb
    staged = physiohmm.stage(raw_of(row["signal"]), "EEG")
    labels, scored = staged.hypnogram["label"], np.flatnonzero(expert != "?")
    assert cohen_kappa_score(expert[scored], labels[scored].astype(str)) >= 0.82
    assert not staged.unusual
    for gain in (0.5, 2):
        scaled = raw_of(row["signal"]).apply_function(lambda samples, gain=gain: samples * gain)
        assert (physiohmm.stage(scaled, "EEG").hypnogram["label"] == labels).all()


def test_finishing_a_real_night_with_every_tenth_epoch_scored(ucddb, tmp_path):
    row, expert = ucddb
    epochs = np.arange(len(expert))
    scored = pd.DataFrame({"onset": 30 * epochs, "duration": 30, "stage": expert})[::10]
    scored.to_csv(tmp_path / "partly.csv", index=False)
    study = write_study(tmp_path, [row | {"annotation": "partly.csv"}], models=None, complete=True)
    labels = predictions(run(study), "u", "default").label.to_numpy(str)
    others = epochs[(epochs % 10 > 0) & (expert != "?")]
    kappa = cohen_kappa_score(expert[others], labels[others])
    print(f"kappa on the other epochs: {kappa:.3f}")
    assert kappa >= 0.85
