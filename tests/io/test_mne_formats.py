"""FIF, BrainVision and EEGLAB, each written by another library than ours."""

import datetime

import mne
import numpy as np
import pybv
import pytest
from scipy.io import savemat

from physiohmm.datasets.survey import Inventory, holds_own_stages
from physiohmm.errors import InputError
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.recordings import list_channels, read_recording, recording_start, source_files
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

MICROVOLTS = np.random.default_rng(0).normal(0, 30, (2, 900))
START = datetime.datetime(2020, 3, 4, 22, 0, 30, tzinfo=datetime.UTC)
STAGES = [(0, 30, "W"), (30, 30, "N2"), (60, 30, "REM")]


def raw(marks=STAGES, values=MICROVOLTS * 1e-6):
    info = mne.create_info(["C3", "C4"], 10, "eeg")
    recording = mne.io.RawArray(values, info, verbose="error").set_meas_date(START)
    return recording.set_annotations(mne.Annotations(*zip(*marks, strict=True)))


def saved(recording, path, **options):
    if ".fif" in path.suffixes:
        recording.save(path, verbose="error", **options)
    else:
        recording.export(path, verbose="error")
    return path


def c4(path, **options):
    return read_recording(path, eeg=["C4"], **options).eeg[0]


def stages(path):
    return list(read_hypnogram(path, stage_set("aasm"), epoch=30, onsets=None).labels)


def replace(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def brainvision(tmp_path):
    pybv.write_brainvision(
        data=MICROVOLTS * 1e-6,
        sfreq=10,
        ch_names=["C3", "C4"],
        fname_base="n",
        folder_out=tmp_path,
        meas_date=START,
    )
    return tmp_path / "n.vhdr"


@pytest.fixture
def eeglab(tmp_path):
    """With its samples in a file of their own."""

    def write(data="n.fdt"):
        MICROVOLTS.T.astype("<f4").tofile(tmp_path / data)
        labels = np.array([("C3",), ("C4",)], dtype=[("labels", "O")])
        fields = {"nbchan": 2, "pnts": 900, "trials": 1, "srate": 10.0, "event": []}
        savemat(tmp_path / "n.set", {"EEG": {**fields, "data": data, "chanlocs": labels}})
        return tmp_path / "n.set"

    return write


@pytest.mark.parametrize("name", ["n.fif", "n.fif.gz", "n.vhdr", "n.set"])
def test_signals_and_stages(tmp_path, name):
    path = saved(raw(), tmp_path / name)
    channel, contents = c4(path), list_channels(path)
    np.testing.assert_allclose(channel.samples, MICROVOLTS[1], atol=1e-4)
    assert (channel.rate, channel.calibrated) == (10, True)
    assert (contents.duration, contents.names) == (90, ["C3", "C4"])
    assert stages(path) == [0, 2, 4]


def test_a_cropped_fif_counts_from_its_new_start(tmp_path):
    path = saved(raw().crop(30), tmp_path / "n.fif")
    assert recording_start(path) == ClockTime(22 * 3600 + 60, START.date())
    hypnogram = read_hypnogram(path, stage_set("aasm"), epoch=30, onsets=np.array([0.0, 30.0]))
    assert list(hypnogram.labels) == [2, 4]


def test_microvolts_that_a_fif_calls_volts(tmp_path):
    path = saved(raw(values=MICROVOLTS), tmp_path / "n.fif")
    assert not c4(path).calibrated
    np.testing.assert_allclose(c4(path, units={"C4": "uV"}).samples, MICROVOLTS[1], atol=1e-4)


def test_a_fif_in_several_parts(tmp_path):
    long = raw(values=np.zeros((2, 40_000)))
    path = saved(long, tmp_path / "n.fif", split_size=1_200_000, buffer_size_sec=100)
    assert set(source_files(path)) == set(tmp_path.iterdir()) != {path}
    assert len(c4(path).samples) == 40_000


def test_skipped_acquisition_is_missing(tmp_path):
    path = saved(raw([(10, 2, "BAD_ACQ_SKIP")]), tmp_path / "n.fif")
    assert list(np.flatnonzero(np.isnan(c4(path).samples))) == list(range(100, 120))


@pytest.mark.parametrize(("name", "mark"), [("n.fif", "BAD boundary"), ("n.set", "boundary")])
def test_a_join_is_marked_and_ends_the_clock(tmp_path, name, mark):
    path = saved(raw([(40, 0, mark)]), tmp_path / name)
    assert list(np.flatnonzero(np.isnan(c4(path).samples))) == [400]
    assert recording_start(path) is None


def test_a_pause_in_brainvision(brainvision):
    assert recording_start(brainvision) == ClockTime(22 * 3600 + 30, START.date())
    with brainvision.with_suffix(".vmrk").open("a") as markers:
        markers.write("Mk2=New Segment,,401,1,0,20200304221000000000\n")
    assert list(np.flatnonzero(np.isnan(c4(brainvision).samples))) == [400]
    assert recording_start(brainvision) is None


@pytest.mark.parametrize(("unit", "scale"), [("UV", 1), ("μV", 1), ("", 1), ("mv", 1e3), ("C", 1)])
def test_brainvision_units(brainvision, unit, scale):
    replace(brainvision, "C4,,0.1,\N{MICRO SIGN}V", f"C4,,0.1,{unit}")
    np.testing.assert_allclose(c4(brainvision).samples, scale * MICROVOLTS[1], rtol=1e-5)
    assert c4(brainvision).calibrated == (unit != "C")


def test_source_files(brainvision, eeglab):
    assert [file.name for file in source_files(brainvision)] == ["n.vhdr", "n.eeg", "n.vmrk"]
    assert [file.name for file in source_files(eeglab())] == ["n.set", "n.fdt"]
    np.testing.assert_allclose(c4(eeglab()).samples, MICROVOLTS[1], atol=1e-4)


def test_a_header_that_names_another_nights_data(brainvision, eeglab, tmp_path):
    for suffix in (".vhdr", ".eeg"):
        (tmp_path / f"m{suffix}").write_bytes(brainvision.with_suffix(suffix).read_bytes())
    with pytest.raises(InputError, match="another data file"):
        c4(tmp_path / "m.vhdr")
    with pytest.raises(InputError, match="another name"):
        c4(eeglab("other.fdt"))


def test_cut_data_files(brainvision, eeglab, tmp_path):
    replace(brainvision, "NumberOfChannels", "DataPoints=900\nNumberOfChannels")
    for header, data in [(brainvision, tmp_path / "n.eeg"), (eeglab(), tmp_path / "n.fdt")]:
        data.write_bytes(data.read_bytes()[:4800])
        with pytest.raises(InputError, match=r"\(90 s\).*\(60 s\)"):
            list_channels(header)


@pytest.mark.parametrize("name", ["n.fif", "n.fif.gz", "n.set"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    path = saved(raw(), tmp_path / name)
    content = path.read_bytes()
    # 96 bytes are one buffer of the FIF file, so its cuts fall between buffers.
    for lost in [*range(56 + 96, 2000, 96 * 4), *range(100, len(content), len(content) // 8)]:
        path.write_bytes(content[:-lost])
        with pytest.raises(InputError, match=name):
            c4(path)


@pytest.mark.parametrize("codes", [("S  1", "S  2", "S  3"), ("S1", "S2", "S3")])
def test_triggers_are_no_stages(brainvision, codes):
    with brainvision.with_suffix(".vmrk").open("a", encoding="utf-8") as markers:
        for number, code in enumerate(codes):
            markers.write(f"Mk{number + 2}=Stimulus,{code},{300 * number + 1},1,0\n")
    with pytest.raises(InputError, match="none of its"):
        stages(brainvision)
    assert not holds_own_stages(brainvision, Inventory())
    assert stage_set("aasm").index("S  1") is None


def test_a_unit_that_contradicts_the_header_is_refused(brainvision):
    assert c4(brainvision, units={"C4": "uV"}).calibrated
    with pytest.raises(InputError, match="`units` gives 'C4' in mV, but the header says"):
        c4(brainvision, units={"C4": "mV"})
