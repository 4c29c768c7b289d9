"""Every form of reference gives the steps that were worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.errors import InputError
from physiohmm.evaluation.spans import covered, merged
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.tasks.events.annotations import read_episodes, write_episodes

MINUTES = 60.0 * np.arange(6)


def labels_in(tmp_path, text, events=None, **options):
    (path := tmp_path / "events.csv").write_text(text)
    return read_episodes(path, events or {"apnea": ()}, MINUTES, 60, **options).labels.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "onset,duration,label\n60,120,apnea\n300,60,apnea\n",
        "My events\n\nStart;End;Event\n300;360;APNOEA\n60;180;Apnea\n0;200;snore\n",
        "onset,duration,label\n70,25,A\n90,60,A\n200,29,A\n330,500,A\n",
        "onset,label\n0,N\n60,A\n120,A\n180,N\n240,N\n300,A\n",
        "onset,label\n0,N\n61,A\n175,N\n310,A\n",
        "N\nA\nA\nN\nN\nA\n",
        "Apnea\nN\nA\nA\nN\nN\nA\n",
        "start,stop,type\n0,60,no apnea\n60,180,apnea\n180,240,Hypopnea\n300,360,apnea\n",
    ],
)
def test_tables_and_lists(tmp_path, text):
    assert labels_in(tmp_path, text) == [0, 1, 1, 0, 0, 1]


def test_a_table_without_rows_has_no_events(tmp_path):
    assert labels_in(tmp_path, "onset,duration,label\n") == [0] * 6


def test_several_events_and_unscored_time(tmp_path):
    text = "onset,duration,label\n0,20,OA\n30,20,CA\n60,60,?\n120,35,H\n155,25,OA\n"
    events = {"apnea": ["OA", "CA"], "H": []}
    assert labels_in(tmp_path, text, events) == [1, -1, 2, 0, 0, 0]


def test_evenly_spaced_changes_last_until_the_next(tmp_path):
    (path := tmp_path / "e.csv").write_text("onset,label\n0,N\n600,A-Fib\n1200,N\n")
    reference = read_episodes(path, {"AF": ()}, 600.0 * np.arange(6), 600)
    assert reference.labels.tolist() == [0, 1, 0, 0, 0, 0]


def test_a_list_in_other_steps(tmp_path):
    text = "\n".join("NNNAAANNNNNN")
    assert labels_in(tmp_path, text, line_duration=30) == [0, 1, 1, 0, 0, 0]
    with pytest.raises(InputError, match=r"events\.csv: its 12 labels of 60 s .* `label_duration`"):
        labels_in(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("onset,label\n10,apnea\n95,apnea\n300,apnea\n", "need a `duration`"),
        ("onset,duration,label\n60000,20000,apnea\n", "give times in seconds"),
        ("onset,label\n60,apnea\n120,apnea\n180,apnea\n", "need a `duration`"),
        ("onset,duration,label\n1,2,apnea\n5,1,apnea\n", "look like minutes"),
        ("time,label\n0,N\n1,A\n2,A\n3,N\n4,N\n5,A\n", "look like minutes"),
        ("onset,duration,label\n60,60,Obstructive Apnea\n", "is 'Obstructive Apnea' apnea"),
        ("onset,duration,label\n60,60,apena\n", "is 'apena' apnea"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        labels_in(tmp_path, text)


def test_wfdb_rhythm_marks(tmp_path):
    marks = [(65, "+", "(N"), (66, "N", ""), (110, "+", "(AFIB"), (200, "+", "(AFL")]
    write_wfdb_annotations(tmp_path / "r.atr", [*marks, (295, "+", "(AFIB")])
    reference = read_episodes(tmp_path / "r.atr", {"AF": ()}, MINUTES, 60)
    assert reference.labels.tolist() == [-1, 0, 1, 0, 0, 1]
    assert reference.episodes["AF"].tolist() == [[110, 200], [295, 360]]
    assert reference.notes == ("counted as none: AFL and N",)

    write_episodes(tmp_path / "r.events", reference, reference.labels < 0)
    again = read_episodes(tmp_path / "r.events", {"AFIB": ()}, MINUTES, 60)
    assert again.labels.tolist() == reference.labels.tolist()


def test_wfdb_marks_for_each_minute_or_epoch(tmp_path):
    write_wfdb_annotations(tmp_path / "r.apn", zip(MINUTES, "NAANN", [""] * 5, strict=False))
    assert read_episodes(tmp_path / "r.apn", {"apnea": ()}, MINUTES, 60).labels.tolist() == [
        *(0, 1, 1, 0, 0, -1)
    ]
    notes = ["W", "1", "2 OA", "2", "2 A", "2 LA", *["R H X"] * 6]
    write_wfdb_annotations(tmp_path / "r.st", [(30 * i, '"', n) for i, n in enumerate(notes)])
    reference = read_episodes(tmp_path / "r.st", {"apnea": ["OA", "X"]}, MINUTES, 60)
    assert reference.labels.tolist() == [0, 1, 0, 1, 1, 1]


def test_beats_are_no_reference(tmp_path):
    write_wfdb_annotations(tmp_path / "r.qrs", [(time, "N", "") for time in range(300)])
    with pytest.raises(InputError, match=r"r\.qrs: holds no changes of rhythm"):
        read_episodes(tmp_path / "r.qrs", {"AF": ()}, MINUTES, 60)


def test_episodes_that_no_step_shows_are_noted(tmp_path):
    (path := tmp_path / "e.csv").write_text("onset,duration,label\n5,12,A\n70,40,A\n200,15,A\n")
    (note,) = read_episodes(path, {"apnea": ()}, MINUTES, 60).notes
    assert note == "episodes too short to fill half of a step of 60 s: 2"


SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 9)), max_size=8)


@given(SPANS, SPANS)
def test_overlaps_equal_counted_seconds(first, second):
    spans, windows = (np.reshape(s, (-1, 2)).cumsum(axis=1).astype(float) for s in (first, second))
    seconds = {time for start, length in first for time in range(start, start + length)}
    counted = [len(seconds & set(range(start, start + length))) for start, length in second]
    assert covered(merged(spans), windows).tolist() == pytest.approx(counted)
    assert len(merged(spans)) == sum(time - 1 not in seconds for time in seconds)
