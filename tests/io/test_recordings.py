import datetime

import edfio
import numpy as np
import pytest

from physiohmm.errors import InputError
from physiohmm.io.recordings import list_channels, read_recording, recording_start, source_files
from physiohmm.signals.clock import ClockTime

WAVE = 80 * np.sin(np.arange(400) / 7)


def signal(label="C3", values=WAVE, rate=100, unit="uV"):
    return edfio.EdfSignal(values, rate, label=label, physical_dimension=unit)


@pytest.fixture
def edf(tmp_path):
    """Writes an EDF file, and then replaces bytes in it."""

    def write(signals=None, edits=(), name="night.edf", **options):
        content = edfio.Edf(signals or [signal()], **options).to_bytes()
        for old, new in edits:
            assert old in content
            content = content.replace(old, new.ljust(len(old)))
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


def c3(path, **options):
    return read_recording(path, eeg=["C3"], **options).eeg[0]


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        *[(unit, 1) for unit in (b"uV", b"UV", b"uv", b"\xb5V", b"\xc2\xb5V", b"\xce\xbcV")],
        *[(b"mV", 1e3), (b"mv", 1e3), (b"V", 1e6)],
    ],
)
def test_units_become_microvolts(edf, unit, scale):
    channel = c3(edf([signal(values=WAVE / scale, unit="unit")], [(b"unit", unit)]))
    assert channel.calibrated
    assert channel.samples.dtype == np.float32
    np.testing.assert_allclose(channel.samples, WAVE, atol=0.01)


@pytest.mark.parametrize("unit", ["", "counts"])
def test_an_unknown_unit_can_be_declared(edf, unit):
    path = edf([signal(unit=unit)])
    assert not c3(path).calibrated
    assert c3(path, units={"c3": "mV"}).calibrated
    np.testing.assert_allclose(c3(path, units={"c3": "mV"}).samples, WAVE * 1e3, atol=5)
    with pytest.raises(InputError, match="units"):
        c3(path, units={"C3": "ohm"})


def test_channels_keep_their_rates(edf):
    path = edf([signal("EMG", WAVE[:4], 1), signal(), signal("ECG", np.arange(1024.0), 256)])
    recording = read_recording(path, eeg=["C3"], emg=["EMG"], ecg=["ECG"])
    assert recording.duration == 4
    assert [c.rate for c in recording.eeg + recording.emg + recording.ecg] == [100, 1, 256]
    np.testing.assert_array_equal(recording.eeg[0].samples, c3(edf(name="alone.REC")).samples)


def test_channel_names_match_whole(edf):
    path = edf([signal("C3-M2", -WAVE), signal(" c3"), signal("O1"), signal("O1")])
    np.testing.assert_allclose(c3(path).samples, WAVE, atol=0.01)
    for name, cause in [("C4", "no channel"), ("O1", "several")]:
        with pytest.raises(InputError, match=f"{cause}.*'C3-M2'"):
            read_recording(path, eeg=[name])


@pytest.mark.parametrize("flag", [b"EDF+D", b"EDF+C"])
def test_a_gap_keeps_its_time(edf, flag):
    edits = [(b"EDF+C", flag), (b"+2\x14\x14\0\0", b"+62\x14\x14\0")]
    edits += [(b"+3\x14\x14\0\0", b"+63\x14\x14\0"), (b"note", b"n\xf6te")]
    path = edf(edits=edits, annotations=[edfio.EdfAnnotation(0, None, "note")])
    assert read_recording(path).duration == 64
    expected = np.concatenate([WAVE[:200], np.full(6000, np.nan), WAVE[200:]])
    np.testing.assert_allclose(c3(path).samples, expected, atol=0.01)


def test_a_cut_file_is_refused_with_both_lengths(edf):
    path = edf()
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"\(4 s\).*\(3 s\)"):
        c3(path)


def test_header_claims(edf):
    counts = b"4       1       1   "
    assert len(c3(edf(edits=[(counts, b"-1      1       1")])).samples) == 400
    with pytest.raises(InputError, match="limit"):
        c3(edf(edits=[(counts, b"4       999999991")]))


def test_a_hypnogram_is_no_signal(tmp_path, text_file):
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "W")]).write(tmp_path / "h.edf")
    for path in (tmp_path / "h.edf", text_file("W\nN1\n")):
        with pytest.raises(InputError, match="hypnogram"):
            c3(path)


def test_bdf(tmp_path):
    written = edfio.BdfSignal(WAVE, 100, label="C3", physical_dimension="uV")
    edfio.Bdf([written]).write(tmp_path / "a.bdf")
    np.testing.assert_allclose(c3(tmp_path / "a.bdf").samples, WAVE, atol=1e-4)


def test_start(edf):
    date, time = datetime.date(2020, 3, 4), datetime.time(23, 59, 0, 250_000)
    dated = edf(starttime=time, recording=edfio.Recording(startdate=date), annotations=[])
    assert recording_start(dated) == ClockTime(86_340.25, date)
    assert "2020" not in repr(recording_start(dated))
    assert recording_start(edf(starttime=datetime.time(0, 1))) == ClockTime(60)


@pytest.fixture
def record(tmp_path):
    """Two frames a second, of one sample of I and two of II, in a folder that looks like a glob."""
    folder = tmp_path / "copy [1]"
    folder.mkdir()
    np.array([[1, 10, 20], [-32768, 30, 40]], "<i2").tofile(folder / "r.dat")

    def write(frames=2, gain="2/mV", checksum=100):
        (folder / "r.hea").write_text(
            f"r 2 2 {frames} 1:05:30 20/7/89\nr.dat 16 1 16 0 1 -32767 0 I\n"
            f"r.dat 16x2 {gain} 16 0 10 {checksum} 0 lead II\n",
            encoding="utf-8",
        )
        return folder / "r.hea"

    return write


def test_wfdb_frames_invalid_samples_and_short_year(record):
    first, second = read_recording(record(), ecg=["i", "lead II"]).ecg
    np.testing.assert_array_equal(first.samples, [1000, np.nan])
    assert (list(second.samples), second.rate) == ([5000, 10_000, 15_000, 20_000], 4)
    assert recording_start(record()) == ClockTime(3930, datetime.date(1989, 7, 20))


def test_wfdb_gains(record):
    assert read_recording(record(gain="2/µV"), ecg=["lead II"]).ecg[0].samples[0] == 5
    assert not read_recording(record(gain="0"), ecg=["lead II"]).ecg[0].calibrated


@pytest.mark.parametrize(
    ("fault", "cause"), [({"checksum": 7}, "checksum"), ({"frames": 3}, "says 3 .* holds 2")]
)
def test_damaged_wfdb(record, fault, cause):
    with pytest.raises(InputError, match=cause):
        read_recording(record(**fault), ecg=["lead II"])


def test_a_derivation_is_not_the_channel_with_a_hyphen(edf):
    path = edf([signal("C4"), signal("M1", WAVE / 4000, unit="mV"), signal("C4-M1", -WAVE)])
    derived, stored = read_recording(path, eeg=["c4\xa0MINUS M1", "C4-M1"]).eeg
    np.testing.assert_allclose(derived.samples, 0.75 * WAVE, atol=0.01)
    np.testing.assert_allclose(stored.samples, -WAVE, atol=0.01)
    assert derived.name == "c4\xa0MINUS M1"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("C4-M1", "write 'C4 minus M1'"), ("C4 minus slow", "one rate"), ("C4 minus M1", "`units`")],
)
def test_faulty_derivations(edf, name, cause):
    path = edf([signal("C4"), signal("M1", unit=""), signal("slow", WAVE[:4], rate=1)])
    with pytest.raises(InputError, match=cause):
        read_recording(path, eeg=[name])


def test_listing_channels(edf, record):
    path = edf([signal(), signal("Temp", WAVE[:4], rate=1, unit="")])
    assert list_channels(path) == (4, (("C3", 100, "uV"), ("Temp", 1, "")))
    for frames in (2, 0):
        assert list_channels(record(frames)) == (1, (("I", 2, "mV"), ("lead II", 4, "mV")))


def test_source_files(record, tmp_path):
    header = record()
    marks = header.with_suffix(".atr")
    marks.write_bytes(b"\x05\x04\0\0")
    assert source_files(header) == [header, header.with_suffix(".dat")]
    assert source_files(marks) == [marks, header]
    for path in (tmp_path, tmp_path / "absent.hea"):
        assert source_files(path) == [path]
