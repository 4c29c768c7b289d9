"""Whatever happens to a file, a reader gives a result or an InputError."""

import os

import edfio
import numpy as np
import pandas as pd
import pybv
import pytest

from physiohmm.errors import InputError
from physiohmm.io.beats import read_beats
from physiohmm.io.features import read_features
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.recordings import list_channels, read_recording, recording_start, source_files
from physiohmm.io.samples import read_samples
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

ROUNDS = int(os.environ.get("PHYSIOHMM_FUZZ_ROUNDS", "100"))
PIECES = [b"-1", b"0", b"1e99", b"9e307", b"nan", b"inf", b"99999999", b"\0", b"\xff", b"\xc2\xb2"]
PIECES += [bytes([byte]) for byte in b'\n\r\t",;. /x:\x14\x15']


def signal(path):
    return recording_start(path), list_channels(path), read_recording(path, eeg=["C3"])


def hypnogram(path):
    stages = stage_set("aasm")
    return read_hypnogram(path, stages, epoch=30, onsets=None, start=ClockTime(0), coding="rk")


READERS = {
    "night.edf": signal,
    "r.hea": signal,
    "v.vhdr": signal,
    "nsrr.xml": hypnogram,
    "profusion.xml": hypnogram,
    "remlogic.txt": hypnogram,
    "features.xlsx": lambda path: read_features(path, 30),
    "stages.edf": hypnogram,
    "stages.csv": hypnogram,
    "stages.txt": hypnogram,
    "r.st": hypnogram,
    "r.atr": read_beats,
    "beats.txt": read_beats,
    "features.csv": lambda path: read_features(path, 30),
    "features.parquet": lambda path: read_features(path, 30),
    "samples.csv": read_samples,
}


@pytest.fixture
def folder(tmp_path, wfdb):
    folder = tmp_path
    stages = [edfio.EdfAnnotation(30 * i, 30, label) for i, label in enumerate(["W", "N1", "R"])]
    night = edfio.Edf([edfio.EdfSignal(np.arange(12.0), 4, label="C3")], annotations=stages)
    (folder / "night.edf").write_bytes(night.to_bytes().replace(b"EDF+C", b"EDF+D"))
    edfio.Edf([], annotations=stages).write(folder / "stages.edf")
    np.arange(8, dtype="<i2").tofile(folder / "r.dat")
    for extension, symbol in [("st", '"'), ("atr", "N")]:
        marks = np.array([1, 3000, 6000]), [symbol] * 3
        wfdb.wrann("r", extension, *marks, aux_note=["W", "2", "R"], fs=100, write_dir=folder)
    features = pd.DataFrame({"onset": [0, 30, 60], "a": [1.5, 2, 3]})
    features.to_csv(folder / "features.csv")
    features.to_parquet(folder / "features.parquet")
    features.to_excel(folder / "features.xlsx")
    pybv.write_brainvision(
        data=np.zeros((1, 8)), sfreq=4, ch_names=["C3"], fname_base="v", folder_out=folder
    )
    for name, text in {
        "nsrr.xml": "<PSGAnnotation><ScoredEvents><ScoredEvent><EventConcept>Wake|0</EventConcept>"
        "<Start>00000000</Start><Duration>00000060</Duration></ScoredEvent></ScoredEvents>"
        "</PSGAnnotation>",
        "profusion.xml": "<CMPStudyConfig><EpochLength>00000030</EpochLength><SleepStages>"
        "<SleepStage>0</SleepStage><SleepStage>5</SleepStage></SleepStages></CMPStudyConfig>",
        "remlogic.txt": "Time [hh:mm:ss]\tEvent\tDuration[s]\n"
        "23:59:30\tSLEEP-S0\t30\n00:00:00\tSLEEP-REM\t30\n00:00:07\tMCAP-A1\t4\n",
        "r.hea": "r 1 100 8 1:05:30 20/7/89\nr.dat 16 200(0)/mV 16 0 0 28 0 C3\n",
        "stages.csv": "onset,duration,stage\n0,30,W\n30,60,2\n40,3,Arousal\n",
        "stages.txt": "0\n1\n2\n5\n",
        "beats.txt": "0.5\n1.5\n2.25\n",
        "samples.csv": "recording,signal,eeg,lights_off\na,night.edf,C3,5\nb,r.hea,C3,\n",
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_a_result_or_our_error(folder, name):
    READERS[name](folder / name)
    random, sound, refused = np.random.default_rng(0), (folder / name).read_bytes(), 0
    path = folder / f"damaged-{name}"
    for _ in range(ROUNDS):
        content = bytearray(sound)
        for _ in range(random.integers(1, 4)):
            at, piece = random.integers(len(content) + 1), PIECES[random.integers(len(PIECES))]
            content[at : at + random.choice([len(piece)] * 6 + [0, 5, len(sound)])] = piece
        path.write_bytes(content)
        assert source_files(path)[0] == path
        try:
            READERS[name](path)
        except InputError as error:
            refused += name in str(error)
    assert refused > 0
