import warnings

import numpy as np
import pytest

from physiohmm.errors import InputError
from physiohmm.io.physionet import import_wfdb
from physiohmm.io.stages import stage_set
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.beats.annotations import read_beat_classes, write_beat_classes
from physiohmm.tasks.segments.annotations import read_stretches, write_stretches
from physiohmm.tasks.waves.annotations import read_wave_boundaries, write_wave_boundaries


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "marks.csv").write_text(text)
        return tmp_path / "marks.csv"

    return write


@pytest.fixture
def annotation(tmp_path):
    """A WFDB file with a mark every 0.1 s from 0.1 s."""

    def write(symbols):
        samples = 10 * np.arange(1, len(symbols) + 1)
        with warnings.catch_warnings(action="ignore"):
            import_wfdb().wrann("r", "ann", samples, list(symbols), fs=100, write_dir=str(tmp_path))
        return tmp_path / "r.ann"

    return write


def read_by_wfdb(record):
    with warnings.catch_warnings(action="ignore"):
        return import_wfdb().rdann(str(record), "ann")


def rows(marks):
    names = [*marks.names, None]
    columns = marks.onsets.round(6), marks.durations.round(6), [names[i] for i in marks.labels]
    return list(zip(*columns, strict=True))


def stretches(path, stages=None):
    return read_stretches(path, stages=stages, epoch=30, duration=90, start=None)


def test_beat_symbols_become_aami_classes_and_flutter_a_span(annotation):
    assert rows(read_beat_classes(annotation("+La[!!]E~F/"))) == [
        (0.2, 0, "N"),
        (0.3, 0, "S"),
        (0.4, 0.3, None),
        (0.8, 0, "V"),
        (1.0, 0, "F"),
        (1.1, 0, "Q"),
    ]


def test_beats_from_a_table(table):
    marks = read_beat_classes(table("Onset;Label\n2,5;v\n1,5;A\n"))
    assert rows(marks) == [(1.5, 0, "S"), (2.5, 0, "V")]


def test_partly_bracketed_waves(annotation):
    marks = read_wave_boundaries(annotation("(p)(N)t)u)N(tt)"))
    assert rows(marks) == [
        (0.1, 0.2, "P"),
        (0.4, 0.2, "QRS"),
        (0.7, 0.1, "T"),
        (1.1, 0, "QRS"),
        (1.2, 0.3, "T"),
    ]
    assert marks.marked.tolist() == [[1, 1], [1, 1], [0, 1], [0, 0], [1, 1]]


def test_waves_from_a_table(table):
    marks = read_wave_boundaries(table("start,end,label\n1.2,1.4,T wave\n1,1.1,qrs\n1.5,1.6,U\n"))
    assert rows(marks) == [(1, 0.1, "QRS"), (1.2, 0.2, "T")]
    assert marks.notes == ("other marks ignored: 1",)


def test_stretches_keep_their_own_labels(table):
    text = "onset,duration,label\n80,20,R\n5,2,L\n7,0,blink\n9,1,n/a\n95,1,L\n"
    assert rows(stretches(table(text))) == [(5, 2, "L"), (9, 1, None), (80, 10, "R")]


@pytest.mark.parametrize("text", ["onset,duration\n5,2\n", "start,end\n5,7\n"])
def test_stretches_need_no_labels(text, table):
    assert rows(stretches(table(text))) == [(5, 2, None)]


def test_a_hypnogram_is_cut_into_epochs(table):
    path = table("onset,duration,label\n0,60,Sleep stage 4\n60,30,Sleep stage W\n10,3,arousal\n")
    assert rows(stretches(path)) == [(0, 30, "N3"), (30, 30, "N3"), (60, 30, "W")]
    assert rows(stretches(path, stage_set("rk")))[0] == (0, 30, "S4")


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_beat_classes, "onset,label\n1,PVC?\n", "no beat class"),
        (read_beat_classes, "onset,label\n1,N\n1,V\n", "two classes"),
        (read_beat_classes, "N\nV\n", "`onset` and `label`"),
        (read_wave_boundaries, "onset,duration,label\n100,50,P\n", "not samples"),
        (read_wave_boundaries, "onset,duration,label\n1,0.2,P\n1.1,0.1,QRS\n", "overlap at 1.1 s"),
        (read_wave_boundaries, "onset,label\n1,P\n", "no onset or end"),
        (stretches, "onset,label\n1,a\n", "has a duration"),
        (stretches, "onset,duration,label\n1000,5,a\n", "recording's 90 s"),
        (stretches, "onset,duration,label\n1,5,Apnea\n9,5,apnea\n", "one label"),
    ],
)
def test_bad_marks_are_refused(read, text, cause, table):
    with pytest.raises(InputError, match=rf"marks\.csv.*{cause}"):
        read(table(text))


@pytest.mark.parametrize(
    ("read", "durations", "names", "symbols"),
    [
        (read_beat_classes, [0, 0, 0], ("N", "S", "V", "F", "Q"), "NSV"),
        (read_wave_boundaries, [0.1, 0.08, 0.2], ("P", "QRS", "T"), "(p)(N)(t)"),
    ],
)
def test_what_we_write_is_read_by_wfdb_and_by_us(read, durations, names, symbols, tmp_path):
    marks = Annotations(
        np.array([0, 0.1, 80_000.123]), np.array(durations, float), np.arange(3), names
    )
    writers = {read_beat_classes: write_beat_classes, read_wave_boundaries: write_wave_boundaries}
    writers.get(read, write_stretches)(tmp_path / "night 1.v2.ann", marks)
    assert rows(read(tmp_path / "night 1.v2.ann")) == rows(marks)
    theirs = read_by_wfdb(tmp_path / "night 1.v2")
    assert ("".join(theirs.symbol), theirs.fs) == (symbols, 1000)


def test_no_marks_still_make_a_file(tmp_path):
    empty = Annotations(np.empty(0), np.empty(0), np.empty(0, int), ("P", "QRS", "T"))
    write_wave_boundaries(tmp_path / "r.ann", empty)
    assert set(read_by_wfdb(tmp_path / "r").symbol) <= {'"'}


def test_public_annotations(real_data):
    beats = read_beat_classes(real_data / "mitdb" / "208.atr")
    assert np.bincount(beats.labels).tolist() == [1586, 2, 992, 373, 2]
    assert (~read_wave_boundaries(real_data / "ludb" / "95.ii").marked).sum(axis=0).tolist() == [
        4,
        0,
    ]
