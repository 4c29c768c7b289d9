"""Reviewing a staged night, correcting it, and staging it again."""

import datetime
import shutil

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

import physiohmm
from cohorts import predictions, run, write_study
from physiohmm.cli.main import main
from physiohmm.datasets.synthetic_sleep import write_night
from physiohmm.errors import InputError
from physiohmm.io.correction_tables import Night
from physiohmm.io.corrections import read_corrections
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

EEG = "EEG C4-M1"
START = 23 * 3600 + 50 * 60


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """An hour from 23:50, whose header names a person. It is staged in `out` beside it."""
    path = tmp_path_factory.mktemp("night") / "night.edf"
    write_night(path, path.with_name("stages.edf"), seed=0, subject=1, night=1, hours=1)
    edfio.Edf(
        edfio.read_edf(path, lazy_load_data=False).signals,
        patient=edfio.Patient(name="Jane_Roe"),
        recording=edfio.Recording(startdate=datetime.date(2019, 3, 4)),
        starttime=datetime.time(23, 50),
    ).write(path)
    assert main(["stage", str(path), "--eeg", EEG, "--out", str(path.with_name("out"))]) == 0
    return path


@pytest.fixture
def out(night, tmp_path):
    return shutil.copytree(night.with_name("out"), tmp_path / "out")


def again(night, corrections, out):
    return main(["stage", str(night), "--eeg", EEG, f"--corrections={corrections}", f"--out={out}"])


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"reference": object})


def edit(path, column, stages):
    rows = table(path)
    rows.loc[list(stages), column] = list(stages.values())
    rows.to_csv(path, sep="\t", index=False)


def corrected(rows):
    return rows.label[rows.scored == 1].to_dict()


def test_review_items_have_epochs_and_clock_times_and_open_in_a_viewer(out):
    review, marks = table(out / "review.tsv"), mne.read_annotations(out / "review.edf")
    assert len(review) > 0
    assert (review.first_epoch == review.onset / 30 + 1).all()
    assert (review.last_epoch == (review.onset + review.duration) / 30).all()
    moments = pd.Timestamp("2019-03-04 23:50") + pd.to_timedelta(review.onset, "s")
    assert review.clock.tolist() == moments.dt.strftime("%H:%M:%S").tolist()
    assert sorted(zip(review.onset, review.duration, strict=True)) == list(
        zip(marks.onset, marks.duration, strict=True)
    )
    assert f"Review 1: {review.label[0]} or {review.alternative[0]}" in marks.description
    assert table(out / "hypnogram.tsv").clock[20] == "00:00:00"
    for name in ("review.edf", "hypnogram.edf"):
        assert edfio.read_edf(out / name).starttime == datetime.time(23, 50)
        assert not any(word in (out / name).read_bytes() for word in (b"Roe", b"2019", b"04.03"))


def test_the_loop_keeps_every_round_of_edits_and_spreads_them(night, out, capsys):
    file, before = out / "hypnogram.tsv", table(out / "hypnogram.tsv")
    assert again(night, file, out) == 1
    assert "holds no corrections" in capsys.readouterr().err

    edit(file, "reference", {60: "REM", 61: "rem"})
    edited = file.read_bytes()
    assert again(night, file, out) == 0
    assert (out / "kept/hypnogram.tsv").read_bytes() == edited
    assert corrected(table(file)) == {60: "REM", 61: "REM"}
    assert table(file).p_REM[62] > before.p_REM[62]

    edit(file, "label", {5: "N3", 61: "N3"})
    assert again(night, file, out) == 0
    assert corrected(table(file)) == {5: "N3", 60: "REM", 61: "N3"}
    assert table(file).reference.dropna().to_dict() == corrected(table(file))

    (sparse := out.with_name("few.csv")).write_text("epoch,stage\n6,N3\n")
    assert again(night, sparse, out) == 0
    assert "They correct 2 epochs that these corrections lack" in capsys.readouterr().out


def view_and_edit(path, stages, target=None, *, header=True):
    edf = edfio.read_edf(path)
    marks = [
        mark._replace(text=stages.get(epoch, mark.text))
        for epoch, mark in enumerate(edf.annotations)
    ]
    marks += edfio.read_edf(path.with_name("review.edf")).annotations
    recording = edf.recording if header else None
    edfio.Edf([], recording=recording, starttime=edf.starttime, annotations=marks).write(
        target or path
    )


def test_only_the_changes_to_our_edf_file_are_corrections(night, out, tmp_path):
    def staged(file):
        return corrected(physiohmm.stage(night, EEG, corrections=file).hypnogram)

    file = out / "hypnogram.edf"
    with pytest.raises(InputError, match="holds no corrections"):
        staged(file)
    view_and_edit(file, {0: "Sleep stage R"}, tmp_path / "elsewhere.edf")
    assert staged(tmp_path / "elsewhere.edf") == {0: "REM"}

    view_and_edit(file, {0: "Sleep stage R"}, header=False)
    assert again(night, file, out) == 0
    view_and_edit(file, {3: "N3"})
    edit(out / "hypnogram.tsv", "reference", {9: "W"})
    assert staged(file) == staged(out) == {0: "REM", 3: "N3", 9: "W"}


def test_a_scorers_own_edf_file_is_kept_whole(night, tmp_path):
    marks = [edfio.EdfAnnotation(0, 3000, "Sleep stage W"), edfio.EdfAnnotation(40, 5, "Arousal")]
    edfio.Edf([], starttime=datetime.time(23, 51), annotations=marks).write(tmp_path / "own.edf")
    staged = physiohmm.stage(night, EEG, corrections=tmp_path / "own.edf")
    assert corrected(staged.hypnogram) == dict.fromkeys(range(2, 102), "W")
    assert "corrections: events ignored, as they are no stage: 1" in staged.notes


def test_a_dataframe_and_a_study_give_the_same(night, out, tmp_path):
    edit(out / "hypnogram.tsv", "reference", {60: "REM"})
    edit(out / "hypnogram.tsv", "label", {5: "N3"})
    staged = physiohmm.stage(night, EEG, corrections=table(out / "hypnogram.tsv"))
    row = {"recording": "night", "signal": night, "eeg": EEG, "annotation": out / "hypnogram.tsv"}
    results = run(write_study(tmp_path, [row], models=None, complete=True))
    finished = predictions(results, "night", "default")
    assert corrected(finished) == {5: "N3", 60: "REM"}
    assert finished.label.tolist() == staged.hypnogram.label.tolist()

    exported = results / "default/predictions/night.edf"
    texts = "Sleep stage " + finished.label.replace("REM", "R")
    marks = pd.Series(mne.read_annotations(exported).description.tolist())
    assert marks[finished.missing == 0].tolist() == texts[finished.missing == 0].tolist()
    assert edfio.read_edf(exported).starttime == datetime.time(23, 50)
    assert table(results / "default/tables/review.tsv").clock.equals(staged.review.clock)
    assert len(mne.read_annotations(results / "default/review/night.edf")) == len(staged.review)


def test_read_hypnogram_never_hides_a_filled_reference(out):
    file = out / "hypnogram.tsv"
    labels = table(file).label.tolist()
    assert physiohmm.read_hypnogram(file).label.tolist() == labels
    edit(file, "reference", {0: "REM"})
    for source in (file, table(file)):
        with pytest.raises(InputError, match="`reference` differs from `label` in 1 of 120"):
            physiohmm.read_hypnogram(source)
        chosen = physiohmm.read_hypnogram(source, label_column="reference")
        assert chosen.label.dropna().tolist() == ["REM"]
    of_a_study = table(file)[["onset", "duration", "label"]].assign(reference="N1")
    with pytest.warns(UserWarning, match="`label` was read"):
        assert physiohmm.read_hypnogram(of_a_study).label.tolist() == labels


def read(tmp_path, text, start=START):
    (tmp_path / "c.csv").write_text(text)
    grid = Night("n", stage_set("aasm"), 30.0 * np.arange(120), 30.0, ClockTime(start))
    return read_corrections(tmp_path / "c.csv", grid, lambda: None)


@pytest.mark.parametrize(
    "text",
    [
        "onset,duration,stage\n570,60,N2\n1500,30,R\n",
        "onset,label\n570,N2\n610,N2\n1500,REM\n",
        "Epoch;Stage\n51;REM\n20;n2\n21;n2\n",
        "first_epoch,last_epoch,stage\n20,21,N2\n51,,REM\n",
        "clock,duration,stage\n23:59:30,60,N2\n0:15:00,,REM\n",
        "start,end,stage\n11:59:30 PM,12:00:30 AM,N2\n12:15:00 AM,12:15:30 AM,REM\n",
        "recording,epoch,stage\nn,20,N2\nother,30,W\nn,21,N2\nn,51,REM\n",
        "onset,duration,label,expected_errors,reference\n570,60,W,1,N2\n0,30,W,1,\n1500,30,W,1,R\n",
    ],
)
def test_forms_of_a_sparse_table(tmp_path, text):
    labels = read(tmp_path, text).labels
    assert {i: labels[i] for i in np.flatnonzero(labels >= 0)} == {19: 2, 20: 2, 50: 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch,stage\n3,N2\n9,Wkae\n", "line 3: 'Wkae' is none of the stages"),
        ("epoch,stage\n3,2\n", "line 2: '2' is none of the stages"),
        ("epoch,stage\n0,W\n", "count from 1"),
        ("epoch,stage\n3,W\n121,W\n", "line 3: lies outside the recording's 120 epochs"),
        ("clock,stage\n22:00:00,W\n", "lies outside"),
        ("epoch,stage\n,W\n", "says no time"),
        ("epoch,stage\n3,W\n3,N2\n", "overlap at 60 s"),
        ("epoch,stage\n", "holds no corrections"),
        ("recording,epoch,stage\nother,3,W\n", "has rows for other, but not 'n'"),
        ("onset,duration,label,expected_errors\n0,30,W,1\n", "is the list to review"),
        ("onset,label,reference,original_label\n0,N1,N2,W\n", "keep one"),
        ("onset,label,reference,clock,original_label\n0,W,N2,21:00:00,W\n", "another night"),
    ],
)
def test_a_slip_in_a_table_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"c.csv.*{cause}"):
        read(tmp_path, text)


def test_what_cannot_be_used_is_noted(tmp_path):
    notes = read(tmp_path, "onset,duration,stage\n0,30,W\n300,5,N2\n600,30,?\n").notes
    assert notes == (
        "stages too short to score an epoch: 1",
        "epochs marked '?' are left to the model",
    )
    with pytest.raises(InputError, match="has no start time"):
        read(tmp_path, "clock,stage\n00:01:00,W\n", start=0)


def test_many_nights_go_on_past_a_bad_one_and_are_corrected_together(night, tmp_path, capsys):
    for name in ("a/night.edf", "b/night.edf", "a/night-stages.edf"):
        (file := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(night.with_name("stages.edf") if "stages" in name else night, file)
    (tmp_path / "in/cut.edf").write_bytes(night.read_bytes()[:50_000])
    out = tmp_path / "in/staged"
    command = ["stage", str(tmp_path / "in"), "--eeg", EEG, "--out", str(out)]
    assert main([*command, "--cores", "2"]) == 1
    assert "cut could not be staged" in capsys.readouterr().err
    summary = table(out / "summary.tsv").set_index("recording")
    assert summary.index.tolist() == ["a-night", "b-night", "cut"]
    assert summary.error.notna().tolist() == [False, False, True]
    assert "the header says" in summary.error["cut"]
    alone = table(night.with_name("out") / "statistics.tsv").set_index("statistic")
    assert summary.total_sleep_time_low["b-night"] == alone.low["total_sleep_time"]

    assert main(command) == 1
    assert "exists already" in capsys.readouterr().err
    (tmp_path / "in/cut.edf").unlink()
    edit(out / "b-night/hypnogram.tsv", "reference", {60: "REM"})
    assert main([*command, "--cores", "1", "--corrections", str(out)]) == 0
    assert table(out / "summary.tsv").corrected.tolist() == [0, 1]
    assert corrected(table(out / "b-night/hypnogram.tsv")) == {60: "REM"}


def test_a_model_of_several_channels_and_its_own_epoch(night, tmp_path, capsys):
    features = physiohmm.sleep_features(night, epoch=20, eeg=EEG, emg="EMG chin")
    marks = mne.read_annotations(night.with_name("stages.edf"))
    labels = pd.DataFrame({"onset": marks.onset, "duration": marks.duration})
    model = physiohmm.SleepStager("mixture", epoch=20, restarts=1, max_iterations=2)
    model.fit(features, labels.assign(label=list(marks.description))).save(tmp_path / "m.npz")
    command = ["stage", str(night), f"--model={tmp_path / 'm.npz'}", f"--out={tmp_path}"]
    assert main([*command, "--eeg", EEG, "--emg", "EMG chin", "--ecg", "ECG II"]) == 0
    printed = capsys.readouterr().out
    assert "ECG II: not used" in printed
    assert "nan" not in printed
    assert table(tmp_path / "hypnogram.tsv").label.tolist() == list(model.predict(features).label)
    assert set(mne.read_annotations(tmp_path / "hypnogram.edf").duration) == {20}
    # A jump that training never saw is kept all the same.
    jump = pd.DataFrame({"epoch": [1, 2, 3, 4], "stage": ["N3", "REM", "N3", "W"]})
    staged = physiohmm.stage(features, model=model, corrections=jump).hypnogram
    assert staged.label[:4].tolist() == jump.stage.tolist()
    assert np.allclose(staged.filter(like="p_").sum(axis=1), 1)


def test_another_nights_hypnogram_is_refused(night, out, capsys):
    rows = table(out / "hypnogram.tsv")
    shuffled = rows.label.sample(frac=1, random_state=0).to_numpy()
    rows.assign(label=shuffled, original_label=shuffled).to_csv(
        out / "hypnogram.tsv", sep="\t", index=False
    )
    edit(out / "hypnogram.tsv", "reference", {5: "N2"})
    for source in (out, out / "hypnogram.tsv"):
        assert again(night, source, out) == 1
        assert "another night's" in capsys.readouterr().err


def test_stages_in_a_folders_review_table_are_not_passed_over(night, out, capsys):
    edit(out / "hypnogram.tsv", "reference", {5: "N2"})
    table(out / "review.tsv").assign(reference="N2").to_csv(
        out / "review.tsv", sep="\t", index=False
    )
    assert again(night, out, out) == 1
    assert "review.tsv: holds corrections" in capsys.readouterr().err


def test_a_mistyped_channel_leaves_nothing_in_the_way_of_the_retry(night, tmp_path):
    command = ["stage", str(night.parent), "--cores=1", f"--out={tmp_path / 'all'}", "--eeg"]
    assert (main([*command, "Cz"]), main([*command, EEG])) == (1, 0)
