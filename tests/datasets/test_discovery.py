from pathlib import Path

import edfio
import numpy as np
import pytest
import yaml

from physiohmm.datasets.discovery import write_starter
from physiohmm.datasets.montage import propose_channels
from physiohmm.datasets.naming import pair, recording_names, subject_names
from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents
from physiohmm.io.recordings import read_recording
from physiohmm.io.samples import read_samples


def paths(text):
    return [Path("/study", name) for name in text.split()]


def write_edf(path, labels=("C4", "M1", "E1-M2"), stages=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    edfio.Edf(
        [edfio.EdfSignal(np.arange(100.0), 100, label=n, physical_dimension="uV") for n in labels],
        patient=edfio.Patient(code="SECRET", name="SECRET"),
        annotations=[edfio.EdfAnnotation(30 * i, 30, stage) for i, stage in enumerate(stages)],
    ).write(path)


@pytest.mark.parametrize(
    ("recordings", "hypnograms"),
    [
        ("SC4001E0-PSG.edf SC4002E0-PSG.edf", "SC4001EC-Hypnogram.edf SC4002EH-Hypnogram.edf"),
        ("n1.edf n10.EDF", "N1_stages.csv n10.edf.xml"),
        ("edfs/shhs1/shhs1-200001.edf", "annotations-events-nsrr/shhs1/shhs1-200001-nsrr.xml"),
        ("sub-1/eeg/sub-1_task-Sleep_eeg.vhdr", "sub-1/eeg/sub-1_task-Sleep_events.tsv"),
        ("a/night.edf b/night.edf", "a/hypnogram.txt b/hypnogram.txt"),
        ("lab/a/n.edf lab/b/n.edf", "final/a/n.txt final/b/n.txt"),
        ("s1/s1.edf s2/s2.edf", "hypnograms/s1.txt hypnograms/s2.txt"),
    ],
)
def test_pairing(recordings, hypnograms):
    recordings, hypnograms = paths(recordings), paths(hypnograms)
    expected = {file: [own] for file, own in zip(recordings, hypnograms, strict=True)}
    assert pair(recordings, hypnograms[::-1]) == expected


@pytest.mark.parametrize(
    ("recordings", "hypnograms"),
    [
        ("n1.edf", "n10.txt"),
        ("n1.edf n1.bdf", "n1.txt"),
        ("n1.edf n2.edf", "hypnogram.txt"),
        ("a/n.edf b/n.edf", "c/n.txt"),
    ],
)
def test_nothing_is_paired_by_guess(recordings, hypnograms):
    assert pair(paths(recordings), paths(hypnograms)) == {}


@pytest.mark.parametrize(
    "names",
    [
        "SC4001E0-PSG.edf SC4002E0-PSG.edf SC4011E0-PSG.edf",
        "SC4001.parquet SC4002.parquet SC4011.parquet",
        "slp01a-0128-PSG.edf slp01b-0047-PSG.edf slp03-0128-PSG.edf",
        "sub-x_ses-1_eeg.edf sub-x_ses-2_eeg.edf sub-y_ses-1_eeg.edf",
        "shhs1-200001.edf shhs2-200001.edf shhs1-200002.edf",
        "mros-visit1-aa0001.edf mros-visit2-aa0001.edf mros-visit1-aa0002.edf",
        "rat_night1.edf Rat_Night2.edf mouse_night1.edf",
        "rat/2020-01-01.edf rat/2020-01-02.edf mouse/2020-01-03.edf",
        "night1/07.edf night2/07.edf night1/08.edf",
        "P01/a.edf P01/b.edf P02/c.edf",
        "07_1.edf 07_2.edf 08_1.edf",
        "rat.edf rat.bdf mouse.edf",
        "pre_07.edf post_07.edf pre_08.edf",
    ],
)
def test_the_first_two_are_one_person(names):
    recordings = recording_names(paths(names))
    first, second, third = subject_names(paths(names), recordings)
    assert first == second != third
    assert len({name.casefold() for name in recordings}) == 3


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("EEG Pz-Oz|EEG Fpz-Cz|EOG horizontal", {"eeg": "EEG Fpz-Cz", "eog": "EOG horizontal"}),
        ("EOG E1-Fpz|F3-M2|EMG Leg|Chin", {"eeg": "F3-M2", "eog": "EOG E1-Fpz", "emg": "Chin"}),
        ("EEG C3-REF|EEG A1-REF|EEG A2-REF", {"eeg": "EEG C3-REF|EEG A2-REF"}),
        ("C4A1|A1|ECG II", {"eeg": "C4A1", "ecg": "ECG II"}),
        ("V5|MLII", {"ecg": "MLII"}),
        ("i|ii|avr", {"ecg": "ii"}),
        ("ECG1|ECG2", {"ecg": "ECG1"}),
        ("MCL1|Resp", {"ecg": "MCL1"}),
        ("SpO2|Position", {}),
    ],
)
def test_channels(names, expected):
    channels = tuple(ChannelInfo(name, 100, "uV") for name in names.split("|"))
    proposed = propose_channels(Contents(30, channels))
    assert {kind: "|".join(c.name for c in own) for kind, own in proposed.items()} == expected


def test_a_folder_becomes_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("s1_night1", "s1_night2", "=s2", "s3"):
        write_edf(tmp_path / f"{name}.edf")
    write_edf(tmp_path / "s4.edf", ["=C4", "LOC"], stages=["W", "N1"])
    write_edf(tmp_path / "results/model/s3.edf", [], stages=["W", "N1"])
    for name, text in {
        "results/model/metrics.json": "{}",
        "s1_night1.txt": "0\n1\n",
        "s1_night2.csv": "onset,duration,stage\n0,-30,W\n",
        "=s2.txt": "W\nN1\n",
        "=s2.csv": "W\nN2\n",
        "s9.txt": "W\nN1\n",
        "notes.txt": "Nothing to see\n",
        "cut.edf": "0       ",
    }.items():
        Path(name).write_text(text)
    printed = "\n".join(write_starter(Path(), Path()))
    assert yaml.safe_load(Path("study.yaml").read_text()) == {
        "task": "sleep",
        "samples": "samples.tsv",
    }
    samples = read_samples("samples.tsv")
    assert [
        (s.subject, s.annotation and s.annotation.name, *s.channels["eeg"]) for s in samples
    ] == [
        ("s2", None, "C4 minus M1"),
        ("s1", "s1_night1.txt", "C4 minus M1"),
        ("s1", None, "C4 minus M1"),
        ("s3", None, "C4 minus M1"),
        ("s4", "s4.edf", "#1"),
    ]
    for sample in samples:
        assert read_recording(sample.signal, **sample.channels).eog
    for expected in ("Choose a hypnogram for =s2", "s9.txt", "cut.edf", "negative", "`coding`"):
        assert expected in printed
    sheet = Path("samples.tsv").read_text()
    assert "SECRET" not in sheet + printed
    assert not any(cell.startswith("=") for cell in sheet.split())


@pytest.mark.parametrize(("stages", "task"), [((), "beats"), (("W", "N1"), "sleep")])
def test_ecgs_are_a_study_of_sleep_only_with_hypnograms(tmp_path, stages, task):
    write_edf(tmp_path / "a.edf", ["V5"], stages)
    write_edf(tmp_path / "b.edf", ["Resp"])
    printed = "\n".join(write_starter(tmp_path, tmp_path))
    assert yaml.safe_load((tmp_path / "study.yaml").read_text())["task"] == task
    assert ("no ECG lead was recognised: b" in printed) == (task == "beats")
    assert read_samples(tmp_path / "samples.tsv")[0].channels == {"ecg": ("V5",)}


@pytest.mark.parametrize("name", ["samples.tsv", "study.yaml"])
def test_nothing_is_overwritten(tmp_path, name):
    write_edf(tmp_path / "data/a.edf")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_starter(tmp_path / "data", tmp_path)
    assert [file.read_text() for file in tmp_path.glob("*.*")] == ["mine"]


def test_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="no recording"):
        write_starter(tmp_path, tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["slpdb-eeg", "sleep-edf-features"])
def test_real_folders_give_their_own_sheets(real_data, tmp_path, name):
    def rows(sheet):
        return {
            (s.recording, s.subject, s.annotation, s.channels.get("eeg"))
            for s in read_samples(sheet)
        }

    write_starter(real_data / name, tmp_path)
    assert rows(tmp_path / "samples.tsv") == rows(real_data / name / "samples.tsv")
