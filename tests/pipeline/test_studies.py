"""Whole studies on synthetic features, through the rules' own scripts."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import cohen_kappa_score

from cohorts import STAGES, metrics, plan, predictions, published, run, write_night, write_study
from physiohmm.datasets import synthetic_sleep
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.pipeline.launcher import root
from physiohmm.pipeline.study_file import read_settings

HYBRID = {"kind": "hybrid", "members": 2, "hidden": 16, "passes": 60}
DISCRETE = {"kind": "discrete", "restarts": 1}


def read_table(results, name):
    return pd.read_csv(results / "m/tables" / f"{name}.tsv", sep="\t")


def test_predictions_and_metrics_agree(tmp_path, rows):
    rows[3]["annotation"] = ""
    results = run(write_study(tmp_path, rows), report=True)
    tables = [predictions(results, f"n{n}") for n in range(4)]
    chances = [f"p_{stage}" for stage in STAGES]
    assert list(tables[0]) == [
        "onset",
        "duration",
        "label",
        "reference",
        *chances,
        "missing",
        "lost_channels",
        "state",
    ]
    assert set(tables[3].reference) == {"n/a"}
    scored, found = pd.concat(tables[:3]), metrics(results)
    np.testing.assert_allclose(scored[chances].sum(axis=1), 1, atol=1e-6)
    assert found["kappa"] == pytest.approx(cohen_kappa_score(scored.reference, scored.label))
    assert found["intervals"]["kappa"] is None  # Three subjects are too few.
    assert found["no_chain"]["kappa"] < found["kappa"]
    assert sorted(found["recordings"]) == ["n0", "n1", "n2"]
    assert set(read_table(results, "sleep_statistics").recording) == {"n0", "n1", "n2", "n3"}
    assert "n1" in (results / "report.html").read_text("utf-8")


@pytest.mark.parametrize("design", [DISCRETE, HYBRID], ids=lambda design: design["kind"])
@pytest.mark.parametrize("change", ["shuffled", "removed"])
def test_a_test_rows_labels_change_nothing(tmp_path, rows, design, change):
    for row, split in zip(rows, ["train"] * 3 + ["test"], strict=True):
        row["split"] = split
    before = predictions(run(write_study(tmp_path, rows, "before", models={"m": design})), "n3")
    rows[3]["annotation"] = write_night(tmp_path, 9)["annotation"] if change == "shuffled" else ""
    results = run(write_study(tmp_path, rows, "after", models={"m": design}))
    after = predictions(results, "n3")
    assert before.drop(columns="reference").equals(after.drop(columns="reference"))
    assert not before.reference.equals(after.reference)
    assert not (results / "m/predictions/n0.tsv").exists()


def test_no_fold_trains_on_a_subject_that_it_tests(tmp_path, rows):
    rows += [write_night(tmp_path, seed) | {"subject": "s0"} for seed in (5, 6)]
    subjects = {row["recording"]: row["subject"] for row in rows}
    *folds, _ = plan(write_study(tmp_path, rows, folds=99)).protocols["m"].folds
    assert len(folds) == 4
    assert sorted(name for fold in folds for name in fold.test) == sorted(subjects)
    for fold in folds:
        assert not {subjects[n] for n in fold.train} & {subjects[n] for n in fold.test}


def test_results_follow_the_seed_and_not_the_spread_or_the_sheets_order(tmp_path, rows):
    models = {
        "m": {"kind": "discrete", "restarts": 6, "states": 2, "max_iterations": 3},
        "h": HYBRID,
    }
    first = published(run(write_study(tmp_path, rows, "a", models=models)))
    second = published(run(write_study(tmp_path, rows[::-1], "b", models=models, jobs_per_fold=2)))
    other = published(run(write_study(tmp_path, rows, "c", models={"m": models["m"]}, seed=1)))
    assert first == second
    assert first["m/predictions/n0.tsv"] != other["m/predictions/n0.tsv"]
    starts = metrics(tmp_path / "results/a")["folds"]["fold1"]["starts"]
    assert [start["stop_reason"] for start in starts] == ["capped"] * 6
    assert max(starts, key=lambda start: start["history"][-1])["chosen"]


def test_leaks_are_refused_and_harmless_copies_noted(tmp_path, rows):
    split = [row | {"split": "train"} for row in rows[:3]]
    with pytest.raises(InputError, match="both train and test: s0"):
        plan(write_study(tmp_path, [*split, rows[3] | {"split": "test", "subject": "s0"}]))
    shutil.copy(tmp_path / rows[0]["features"], tmp_path / "copy.csv")
    copy = rows[0] | {"recording": "copy", "subject": "other", "features": "copy.csv"}
    with pytest.raises(InputError, match="copy and n0 have the same content"):
        run(write_study(tmp_path, [*rows, copy], folds=5))
    study = write_study(tmp_path, [*rows, copy | {"subject": "s0"}], folds=5)
    assert "leaks nothing" in archive.load(run(study) / "work/audit/training.npz").notes[0]


def test_bad_files_are_listed_together_or_skipped_on_request(tmp_path, rows):
    rows += [write_night(tmp_path, seed) for seed in (4, 5, 6)]
    (tmp_path / "features4.csv").write_text("nonsense")
    (tmp_path / "stages5.tsv").write_text("1\n2\n3\n")
    pd.read_csv(tmp_path / "features6.csv").drop(columns="a").to_csv(
        tmp_path / "features6.csv", index=False
    )
    with pytest.raises(
        InputError, match=r"(?s)features4\.csv.*stages5\.tsv.*n6: its features differ"
    ):
        run(write_study(tmp_path, rows))
    assert not (tmp_path / "results/study/m").exists()
    found = metrics(run(write_study(tmp_path, rows, skip_bad=True)))
    assert (found["skipped"], found["n_recordings"]) == (["n4", "n5", "n6"], 4)


def test_names_stay_as_typed(tmp_path, rows):
    names = ["001", "NA", "night 1.v2 {x}", "=Müller"]
    results = run(
        write_study(tmp_path, [r | {"recording": n} for r, n in zip(rows, names, strict=True)])
    )
    assert sorted(p.name for p in (results / "m/predictions").iterdir()) == sorted(
        f"{n}.{suffix}" for n in names for suffix in ("tsv", "edf")
    )
    assert "\n'=Müller\t" in (results / "m/tables/nights.tsv").read_text("utf-8")


def test_an_epoch_without_signal_is_marked_and_labelled(tmp_path, rows):
    path = tmp_path / rows[0]["features"]
    pd.read_csv(path).drop(index=range(40, 45)).to_csv(path, index=False)
    results = run(write_study(tmp_path, rows, models={"m": DISCRETE, "h": HYBRID}))
    for model in "mh":
        table = predictions(results, "n0", model)
        assert np.flatnonzero(table.missing).tolist() == list(range(40, 45))
        assert len(table) == 150
        assert set(table.label) <= set(STAGES)


def test_free_states_without_any_labels(tmp_path, rows):
    rows = [row | {"annotation": ""} for row in rows]
    results = run(write_study(tmp_path, rows, models={"m": DISCRETE | {"states": 3}}), report=True)
    assert set(predictions(results, "n0").label) == {"state1", "state2", "state3"}
    assert "kappa" not in metrics(results)


@pytest.mark.parametrize("selection", ["kappa", "likelihood", "aic", "bic"])
def test_a_list_is_chosen_among_inside_the_fold(tmp_path, selection):
    rows = [write_night(tmp_path, seed) for seed in range(6)]  # One night overfits five states.
    design = {
        "kind": "mixture",
        "supervised": False,
        "states": [1, 5],
        "restarts": 1,
        "selection": selection,
    }
    for fold in metrics(run(write_study(tmp_path, rows, models={"m": design})))["folds"].values():
        assert [trial["states"] for trial in fold["trials"]] == [1, 5]
        assert fold["settings"]["states"] == 5


def test_a_saved_model(tmp_path, rows):
    unscored = rows[3] | {"annotation": ""}
    earlier = run(write_study(tmp_path, [*rows[:3], unscored], "earlier"))
    saved = {"m": {"kind": "saved", "path": str(earlier / "m/model.npz")}}
    later = run(write_study(tmp_path, [rows[0], unscored], "later", models=saved), report=True)
    assert predictions(later, "n3").equals(predictions(earlier, "n3"))
    assert metrics(later)["seen_in_training"] == ["n0"]

    coarse = run(write_study(tmp_path, [unscored], "coarse", models=saved, stages="wake-sleep"))
    np.testing.assert_allclose(predictions(coarse, "n3").p_W, predictions(later, "n3").p_W)
    with pytest.raises(InputError, match="does not fit"):
        run(write_study(tmp_path, [unscored], "finer", models=saved, stages="rk"))
    with pytest.raises(InputError, match="epoch of 30 s"):
        run(
            write_study(
                tmp_path, [write_night(tmp_path, 8, epoch=4)], "quick", models=saved, epoch=4
            )
        )
    path = tmp_path / unscored["features"]
    pd.read_csv(path).rename(columns={"b": "z"}).to_csv(path, index=False)
    with pytest.raises(InputError, match="lacks, such as b"):
        run(write_study(tmp_path, [unscored], "other", models=saved))


@pytest.mark.parametrize("design", [DISCRETE, HYBRID], ids=lambda design: design["kind"])
def test_completing_a_night_keeps_its_labels_and_reports_no_score(tmp_path, rows, design):
    path = tmp_path / rows[0]["annotation"]
    whole = pd.read_csv(path, sep="\t")
    whole[::3].to_csv(path, sep="\t", index=False)
    results = run(write_study(tmp_path, rows[:1], complete=True, models={"m": design}), report=True)
    table = predictions(results, "n0")
    assert table.label[::3].tolist() == whole.stage[::3].tolist()
    assert np.flatnonzero(table.scored).tolist() == list(range(0, 150, 3))
    assert (table.label == whole.stage).mean() > 0.9
    assert "kappa" not in metrics(results)


def test_rodent_epochs_and_own_stages(tmp_path):
    names = ["Wake", "NREM", "REM"]
    rows = [write_night(tmp_path, seed, epoch=4, names=names) for seed in range(4)]
    results = run(write_study(tmp_path, rows, epoch=4, stages=names, models={"m": HYBRID}))
    assert set(predictions(results, "n0").duration) == {4}
    assert metrics(results)["labels"] == names
    assert metrics(results)["kappa"] > 0.5


def test_trimming_wake_and_lights(tmp_path, rows):
    for row in rows:
        labels = pd.read_csv(tmp_path / row["annotation"], sep="\t")
        labels.loc[:39, "stage"], labels.loc[[40, 149], "stage"] = "W", "N2"
        labels.to_csv(tmp_path / row["annotation"], sep="\t", index=False)
    rows[0] |= {"lights_off": 1050, "lights_on": 4050}
    results = run(write_study(tmp_path, rows, trim_wake=5))
    assert predictions(results, "n0").onset[0] == 30 * 30
    table = read_table(results, "sleep_statistics").set_index(["recording", "statistic"]).reference
    assert (table["n0", "time_in_bed"], table["n0", "sleep_latency"]) == (50, 2.5)


def test_a_study_of_hypnograms(tmp_path, rows):
    rows = [{key: row[key] for key in ("recording", "annotation")} for row in rows]
    results = run(write_study(tmp_path, rows, task="hypnograms", models=None), report=True)
    found, table = metrics(results, "default"), predictions(results, "n0", "default")
    assert "W" not in (table.reference.iloc[0], table.reference.iloc[-1])
    np.testing.assert_allclose(np.diag(found["transitions"]), 0.9, atol=0.08)
    assert found["chain"]["held_out_log_likelihood"] == pytest.approx(-0.46, abs=0.12)


@pytest.mark.parametrize("task", ["beats", "waves", "segments"])
def test_the_ecg_demos(tmp_path, task):
    study = read_settings(root() / f"config/demo-{task}.yaml") | {"results": str(tmp_path / "out")}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    results = run(tmp_path / "study.yaml", report=True)
    for model in plan(tmp_path / "study.yaml").models:
        found, table = metrics(results, model), predictions(results, "subject9", model)
        assert list(table)[:4] == ["onset", "duration", "label", "reference"]
        assert {f"p_{label}" for label in found["labels"] if label != "none"} <= set(table)
        assert found["kappa"] > 0.3
        assert (results / model / f"predictions/subject9.{task}").is_file()
    assert "The data are synthetic" in (results / "report.html").read_text("utf-8")


def test_two_channels_of_one_file_are_one_recording(tmp_path):
    files = tmp_path / "night.edf", tmp_path / "stages.edf"
    synthetic_sleep.write_night(*files, seed=0, subject=1, night=1, hours=0.2)
    row = {"signal": files[0], "annotation": files[1]}
    rows = [
        row | {"recording": "a", "eeg": "EEG C4-M1"},
        row | {"recording": "b", "eeg": "EOG E1-M2"},
    ]
    with pytest.raises(InputError, match="a and b have the same content"):
        run(write_study(tmp_path, rows))


def test_an_absent_file_can_be_skipped(tmp_path, rows):
    (tmp_path / rows[0]["features"]).unlink()
    assert metrics(run(write_study(tmp_path, rows, skip_bad=True)))["skipped"] == ["n0"]


def test_a_saved_models_stages_are_matched_by_meaning(tmp_path, rows):
    stages = {"Awake": "W", "A": ["N1", "N2"], "B": ["N3", "REM"]}
    path = run(write_study(tmp_path, rows, "earlier", stages=stages)) / "m/model.npz"
    saved = {"m": {"kind": "saved", "path": str(path)}}
    assert (
        metrics(run(write_study(tmp_path, rows, models=saved, stages="wake-sleep")))["kappa"] > 0.6
    )
    with pytest.raises(InputError, match="'B' does not fit"):
        run(write_study(tmp_path, rows, models=saved, stages=stages | {"A": "NREM", "B": "REM"}))
    with pytest.raises(InputError, match="among this study's own results"):
        plan(write_study(tmp_path, rows, "earlier", models=saved))


def test_completing_a_night_of_which_only_the_start_is_scored(tmp_path, rows):
    path = tmp_path / rows[0]["annotation"]
    pd.read_csv(path, sep="\t")[:7].to_csv(path, sep="\t", index=False)
    results = run(write_study(tmp_path, rows[:1], complete=True, models={"m": HYBRID}))
    assert predictions(results, "n0").scored.sum() == 7
