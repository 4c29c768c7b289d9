import datetime

import edfio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.errors import InputError
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.scoring import Stretches
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

AASM = stage_set("aasm")
HEADER = "onset,duration,stage\n"
DAY = datetime.date(2020, 3, 4)


def read(path, epochs=None, epoch=30, **options):
    onsets = None if epochs is None else epoch * np.arange(epochs, dtype=float)
    return read_hypnogram(path, AASM, epoch=epoch, onsets=onsets, **options)


def spelt(hypnogram):
    return "".join("W123R?"[label] for label in hypnogram.labels)


@pytest.fixture
def edf(tmp_path):
    def write(time, date=None, events=((0, 30, "Sleep stage W"), (30, 30, "N2")), signals=()):
        edfio.Edf(
            signals,
            starttime=time,
            recording=edfio.Recording(startdate=date),
            annotations=[edfio.EdfAnnotation(*event) for event in events],
        ).write(tmp_path / "h.edf")
        return tmp_path / "h.edf"

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER + "0,60,W\n90,30,R", "WW?R?"),
        (HEADER + "60,900,N2\n0,60,W\n0,30,Wake", "WW222"),
        (HEADER + "0,59.99,W\n59.99,60.01,N1", "WW11?"),
        (HEADER + "0,45,N2\n45,60,W", "22W??"),
        (HEADER + "0,150,N2\n40,3,Movement\n50,,Awake\n60,30,Apnea\n9,0,7", "22222"),
        ("Night 1\n\nStage;Start (s);End (s)\nW;0;29,5\nR;29,5;60", "WR???"),
        ("onset,stage\n0,W\n30,W\n60,N1\n120,R", "WW1?R"),
        ("onset\tduration\tlabel\treference\tp_W\n30\t30\tN1\tW\t0.1", "?1???"),
        ("onset,duration,trial_type,value\n0,30,SLEEP-S3,7", "3????"),
        (HEADER + "".join(f"{s},1,{'W' if s < 40 else 'R'}\n" for s in range(70)), "WR???"),
        ("# export\nStage\nW\n?\nn2\n\n", "W?2??"),
        ("Epoch,Stage\n1,W\n2,\n3,R", "W?R??"),
        ("onset,stage\n0,W\n30,\n60,\n90,R\n95,Movement", "W??R?"),
        ("W\n" * 6, "WWWWW"),
        ("onset,stage\n0,W\n60,S3\n90,S4\n120,End", "WW33?"),
        ("onset,stage\n0,W\n30,?\n90,R\n95,Arousal\n150,end", "W??RR"),
        ("onset,stage\n0,W\n30,W\n60,W\n120,R\n150,end", "WWW?R"),
    ],
)
def test_tables_and_lists(text_file, text, expected):
    assert spelt(read(text_file(text), 5)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "0,90,W\n60,30,N1", "W and N1 overlap at 60 s"),
        (HEADER + "0,30,W\n30,30,N22\n60,30,N2", "'N22' at 30 s"),
        (HEADER + "0,30,W\n30,,N2\n60,30,N2", "30 s has no duration"),
        (HEADER + "0,30,W\n30,30,NREM", "too coarse"),
        (HEADER + "0,30,4", "coding"),
        (HEADER + "9000,30,W", "score none"),
        (HEADER + "0,30,Arousal", "none of its 1 labels"),
        (HEADER + "0,-30,W", "negative"),
        (HEADER + ",30,W", "line 2"),
        (HEADER + "0,1e9,W", "limit"),
        ("onset;duration;stage\n1,230;30;W", "decimals or thousands"),
        ("onset,stage\n0,W\n300,N1\n330,N2", "add a `duration`"),
        ("onset,stage\n0,W\n30,S3\n60,S4\n300,W", "add a `duration`"),
        ("onset,duration,stage_a,stage_b\n0,30,W,W", "may each hold"),
        ("Epoch,Stage\n1,W\n3,R", "numbered"),
        ("0\n4\n", "coding"),
        ("W\n\nN1\n", "line 2"),
        ("stage\n\nW\n", "line 2"),
        ("W\nN22\n", "entry 2"),
        ("0,30,W\n", "no header"),
        ("[\nW,\nN1\n]\n", "line 1: is '.' an epoch"),
        ("stage\n-----\nW\n", "line 2: is '-----' an epoch"),
        ("time,stage\n" + "".join(f"{n / 2},{'WR'[n // 4 % 2]}\n" for n in range(20)), "minutes"),
        (HEADER + "".join(f"{n},1,{'WR'[n // 4 % 2]}\n" for n in range(20)), "epoch numbers"),
        (HEADER + "0,4,W\n120,2,R\n180,5,W\n330,1,R", "durations look like epochs"),
        (HEADER + "0,30000,W\n30000,30000,R\n60000,30000,W", "milliseconds"),
        ("W\n" * 30, "epochs of 20 s"),
        ("W\n" * 600, "epochs of 1 s"),
    ],
)
def test_faulty_files(text_file, text, cause):
    with pytest.raises(InputError, match=f"file.txt.*{cause}"):
        read(text_file(text), 20)


def test_notes_count_what_was_left_out(text_file):
    notes = read(text_file(HEADER + "30,300,W\n40,5,Arousal"), 4).notes
    assert [note.rpartition(": ")[2] for note in notes] == ["1", "7", "1"]


def test_codings(text_file):
    path = text_file("0\n1\n4.0\n")
    assert spelt(read(path, coding="aasm")) == "W1R"
    assert spelt(read(path, coding="ucddb")) == "WR3"
    assert spelt(read(path, coding={0: "REM", 1: "?", 4: "W"})) == "R?W"
    with pytest.raises(InputError, match="code 4"):
        read(path, coding="isruc")


@pytest.mark.parametrize(("codes", "other"), [("01", "yasa2"), ("024", "yasa3"), ("0234", "yasa4")])
def test_yasas_coarser_codes_are_not_taken_for_five_stages(text_file, codes, other):
    path = text_file("\n".join(codes))
    with pytest.raises(InputError, match=f"set `coding` to {other} or yasa5"):
        read(path, coding="yasa")
    assert spelt(read(path, coding="yasa5")) == codes.replace("0", "W").replace("4", "R")
    coarse = read_hypnogram(path, stage_set("wake-sleep"), epoch=30, onsets=None, coding="yasa")
    assert coarse.labels.tolist() == [0] + [1] * (len(codes) - 1)


def test_a_list_beside_a_feature_table_that_starts_late(text_file):
    def beside(text, onsets, rows):
        return spelt(
            read_hypnogram(text_file(text), AASM, epoch=30, onsets=onsets, table_rows=rows)
        )

    late = 600 + 30.0 * np.arange(4)
    assert beside("W\nN1\nN2\nR\n", late, 4) == "W12R"
    assert beside("W\n" * 21 + "N1\nN2\nR\n", late, 4) == "W12R"
    with pytest.raises(InputError, match="starts at 600 s"):
        beside("W\nN1\nN2\n", late, 4)
    with pytest.raises(InputError, match="skips some epochs"):
        beside("W\nN1\nN2\n", late - 600, 3)


def test_a_list_with_a_line_each_second(text_file):
    assert spelt(read(text_file("W\n" * 40 + "R\n" * 50), 3, line_duration=1)) == "WRR"


def test_the_files_own_extent(text_file):
    hypnogram = read(text_file(HEADER + "10,4,W\n18,8,R"), epoch=4)
    assert (list(hypnogram.onsets), spelt(hypnogram)) == ([10, 14, 18, 22], "W?RR")


@pytest.mark.parametrize(
    ("start", "time", "date"),
    [
        (ClockTime(79_200, DAY), datetime.time(22, 2), DAY),
        (ClockTime(86_340, DAY), datetime.time(0, 1), DAY + datetime.timedelta(1)),
        (ClockTime(86_340, DAY), datetime.time(0, 1), None),
        (ClockTime(86_280), datetime.time(0, 0), None),
    ],
)
def test_a_file_that_starts_two_minutes_late(edf, start, time, date):
    assert spelt(read(edf(time, date), 6, start=start)) == "????W2"


def test_a_blank_start_time_shifts_nothing(edf):
    path, start = edf(datetime.time(0, 0)), ClockTime(86_280, DAY)
    assert spelt(read(path, 2, start=start)) == "W2"
    with pytest.raises(InputError, match="may be a blank"):
        read(path, 20, start=start)


def test_annotations_inside_a_recording_with_text_that_is_not_utf8(edf):
    events = [(0, None, "W"), (30, None, "R"), (31, None, "Geraet")]
    path = edf(datetime.time(22, 0, 0, 500_000), None, events, [edfio.EdfSignal(np.ones(60), 1)])
    path.write_bytes(path.read_bytes().replace(b"Geraet", b"Ger\xe4te"))
    assert spelt(read(path, 2, start=ClockTime(79_200.5))) == "WR"


def test_wfdb_notes(tmp_path, wfdb):
    notes, samples = ["W", "4 LA LA", "MT", "R", "R H"], np.array([1, 7500, 15_000, 22_500, 30_000])
    wfdb.wrann("r", "st", samples, ['"'] * 5, aux_note=notes, fs=250, write_dir=tmp_path)
    hypnogram = read(tmp_path / "r.st")
    assert (hypnogram.onsets[0], spelt(hypnogram)) == (0, "W3?RR")


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(-1, 2)), min_size=1), st.integers(0, 2))
def test_epochs_take_the_commonest_stage_of_their_seconds(runs, first):
    lengths, stages = np.array([(5, first), *runs]).T
    ends = np.cumsum(lengths).astype(float)
    seconds = np.pad(np.repeat(stages, lengths), (0, -lengths.sum() % 30), constant_values=-1)
    labels = Stretches(ends - lengths, ends, stages).epoch_labels(np.arange(0, ends[-1], 30), 30)
    for label, window in zip(labels, seconds.reshape(-1, 30), strict=True):
        counts = np.bincount(window + 1, minlength=4)[1:]
        assert (
            (label == -1) if counts.sum() <= 15 else (label >= 0 and counts[label] == max(counts))
        )
