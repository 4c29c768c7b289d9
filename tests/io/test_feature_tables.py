import numpy as np
import pandas as pd
import pytest

from physiohmm.errors import InputError
from physiohmm.io.features import check_no_label_leak, read_features
from physiohmm.signals.table import FeatureTable


@pytest.mark.parametrize("form", ["parquet", "csv", "european"])
def test_rows_go_on_the_grid_and_labels_stay_out(tmp_path, form):
    frame = pd.DataFrame(
        {
            "Onset": [630, 600, 690],
            "duration": 30,
            "z_score": [2.5, 1.5, -np.inf],
            "alpha": [2, np.nan, 4],
            "empty": np.nan,
            "remark": ["", "loose lead", ""],
            **{name: [0, 1, 4] for name in ["Stage", "y", "label_2", "epoch", "subject"]},
        },
        index=[7, 3, 9],
    )
    path = tmp_path / "table"
    if form == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, **({"sep": ";", "decimal": ","} if form == "european" else {}))
    table, _ = read_features(path, 30)
    assert table.names == ("alpha", "empty", "z_score")
    assert list(table.onsets) == [600, 630, 660, 690]
    expected = [[np.nan, 2, np.nan, 4], [np.nan] * 4, [1.5, 2.5, np.nan, np.nan]]
    np.testing.assert_array_equal(table.values.T, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,a\n0,1", "`onset`"),
        ("onset,a\n", "no rows"),
        ("onset,stage\n0,1", "no column of numbers"),
        ("onset,a\n0,1\n20,1", "whole number"),
        ("onset,a\n0,1\n60,1\n120,1", "60 s apart"),
        ("onset,a\n0,1\n0,2", "two rows"),
        ("onset,a\n0,1\n,2", "blank"),
        ("onset,a\n0,oops\n30,2", "line 2"),
        ("onset,a,b\n0,1,2\n30,2", "line 3"),
        ("onset;a;b\n0;1.234,5;2", "line 2"),
        ("onset,duration,a\n0,20,1\n30,20,1", "lasts 20 s"),
        ("onset,a\n0,1\n3e9,1", "limit"),
    ],
)
def test_faulty_tables(text_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_features(text_file(text), 30)


def test_labels_under_any_name_are_found():
    labels = np.arange(100) % 5
    counts = np.random.default_rng(0).integers(3, size=100)
    onsets = 30.0 * np.arange(100)
    check_no_label_leak("f", FeatureTable(onsets, np.c_[counts, onsets], ("a", "b")), labels)
    with pytest.raises(InputError, match="'b'"):
        check_no_label_leak("f", FeatureTable(onsets, np.c_[counts, -labels], ("a", "b")), labels)


def test_every_column_is_a_feature_or_is_listed(text_file):
    text = "onset,offset,x,y,t,N,remark\n0,1.5,0.2,1,3,4,ok\n30,0.7,0.4,0,3,4,\n60,1.1,0.1,2,3,4,\n"
    table, notes = read_features(text_file(text), 30)
    assert table.names == ("offset", "x")
    assert [note.split("'")[1] for note in notes] == ["y", "t", "n", "remark"]
    table, notes = read_features(text_file("onset,offset,a\n0,30,1\n30,60,2\n60,90,3"), 30)
    assert (table.names, len(notes)) == (("a",), 1)


def test_one_stages_indicator_is_found_and_a_rare_flag_is_not():
    labels, onsets = np.arange(300) // 10 % 5, 30.0 * np.arange(300)
    lights, rare = np.arange(300) < 10, np.arange(300) % 97 == 0
    check_no_label_leak("f", FeatureTable(onsets, 1.0 * np.c_[lights, rare], ("a", "b")), labels)
    with pytest.raises(InputError, match="'a'"):
        check_no_label_leak("f", FeatureTable(onsets, 1.0 * np.c_[labels == 4], ("a",)), labels)


@pytest.mark.parametrize("disguise", ["soft", "blank"])
def test_an_indicator_in_disguise_is_found(disguise):
    labels, rng = np.arange(300) // 10 % 5, np.random.default_rng(0)
    soft = 0.9 * (labels == 2) + rng.normal(0.02, 0.001, 300)
    column = soft if disguise == "soft" else np.where(labels == 2, 1, np.nan)
    honest = 6 * (labels == 2) + rng.normal(size=300)
    table = FeatureTable(30.0 * np.arange(300), np.c_[honest, column], ("a", "b"))
    with pytest.raises(InputError, match="remove 'b',"):
        check_no_label_leak("f", table, labels)


def test_a_frozen_channel_is_missing_and_rare_events_are_not(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["c3_a", "c3_b", "c3_c"])
    frame.loc[50:119] = 0.0
    events = (rng.random(200) < 0.2) * rng.random(200)
    frame = frame.assign(eog_a=events, eog_b=2 * events, eog_c=events**2, age=50, sex=1, bmi=22.5)
    frame.assign(onset=30 * frame.index).to_csv(tmp_path / "t.csv", index=False)
    table, _ = read_features(tmp_path / "t.csv", 30)
    blank = dict(zip(table.names, np.isnan(table.values).sum(axis=0), strict=True))
    assert {name: count for name, count in blank.items() if count} == {f"c3_{x}": 70 for x in "abc"}
