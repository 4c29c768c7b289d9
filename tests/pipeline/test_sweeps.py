"""Sweeps, subsets of features and subjects, and folds by a column."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import physiohmm
from cohorts import metrics, plan, predictions, run, write_night, write_study
from physiohmm.errors import InputError
from physiohmm.evaluation.jackknife import PooledScore, contrast, holm
from physiohmm.io.features import matching_features
from physiohmm.pipeline.launcher import root
from physiohmm.pipeline.stamps import Stamps
from physiohmm.pipeline.study_file import read_settings
from reporting.reading import Page

QUICK = {"kind": "discrete", "restarts": 1, "max_iterations": 2}


def sweep(folder, rows, grid, model=QUICK, **settings):
    return write_study(folder, rows, models={"vq": model | {"sweep": grid}}, **settings)


@pytest.fixture
def six(tmp_path):
    return [write_night(tmp_path, seed) | {"site": "AAbBcc"[seed]} for seed in range(6)]


def test_a_swept_model_equals_that_model_alone_and_the_table_has_them_all(tmp_path, six):
    grid = {"codewords": [4, 8], "features": [["a", "B"], "?"], "decoder": ["viterbi", "posterior"]}
    results = run(study := sweep(tmp_path, six, grid), report=True)
    assert sum(rule == "fit" for rule, _ in plan(study).jobs()) == 4 * 3
    table = physiohmm.load_results(results).tables["models"]
    assert len(table) == 8
    assert table.kappa.is_monotonic_decreasing
    (row,) = table.query(
        "codewords == 8 and features == 'a, B' and decoder == 'posterior'"
    ).itertuples()
    alone = QUICK | {"codewords": 8, "features": ["a", "b"], "decoder": "posterior"}
    single = run(write_study(tmp_path, six, "alone", models={"m": alone}))
    assert predictions(single, "n0").equals(predictions(results, "n0", row.model))
    assert physiohmm.load_model(single / "m/model.npz").feature_names == ("a", "b")
    first = metrics(results, next(iter(plan(study).models)))["kappa"]
    assert row.difference == pytest.approx(row.kappa - first)
    assert table.difference.isna().sum() == 1
    assert (table.p_adjusted >= table.p).sum() == 7
    assert "The best 4 of the 8 models are described" in Page(results).text
    drawn = {path.stem for path in results.glob("figures/*")}
    assert {"sweep-vq", "sweep-vq-pairs"} <= drawn
    assert sum(name.endswith("-codebook") for name in drawn) == 4


def test_a_further_value_runs_only_its_own_models(tmp_path, rows):
    before = Stamps(plan(sweep(tmp_path, rows, {"training_subjects": [2], "states": [1, 2]})))
    after = Stamps(plan(sweep(tmp_path, rows, {"training_subjects": [1, 2], "states": [1, 2]})))
    assert [job for job in before if before[job] != after[job]] == [("report", "report")]
    assert all("training_subjects_1" in name for _, name in after.keys() - before.keys())


def test_subsets_of_subjects_are_nested_seeded_and_tested_alike(tmp_path, six):
    study = plan(sweep(tmp_path, six, {"training_subjects": [1, 2, 4], "seed": [0, 1]}, folds=3))
    chosen = {}
    for name, variant in study.variants.items():
        folds = study.protocols[name].folds
        assert [fold.test for fold in folds] == [fold.test for fold in study.protocol.folds]
        assert {len(fold.train) for fold in folds} == {variant.values["training_subjects"]}
        chosen[variant.values["training_subjects"], variant.values["seed"]] = [
            set(f.train) for f in folds
        ]
    for seed in (0, 1):
        assert all(a < b < c for a, b, c in zip(*(chosen[n, seed] for n in (1, 2, 4)), strict=True))
    assert chosen[2, 0] != chosen[2, 1]


def test_a_seed_changes_the_model_and_test_labels_change_nothing(tmp_path, rows):
    study = sweep(tmp_path, rows, {"seed": [0, 1]}, QUICK | {"training_subjects": 2})
    before = [
        predictions(run(study), "n0", "vq-seed_0"),
        predictions(plan(study).results, "n0", "vq-seed_1"),
    ]
    assert not before[0].equals(before[1])
    path = tmp_path / rows[0]["annotation"]
    path.write_text(path.read_text().replace("N2", "W"))
    after = predictions(run(study), "n0", "vq-seed_1")
    assert not after.reference.equals(before[1].reference)
    assert after.drop(columns="reference").equals(before[1].drop(columns="reference"))


@pytest.mark.parametrize(
    ("task", "model", "grid"),
    [
        ("hypnograms", {"kind": "duration"}, {"longest": [1, 9]}),
        ("segments", QUICK, {"states": [1, 2]}),
    ],
)
def test_sweeps_of_other_tasks(tmp_path, rows, task, model, grid):
    data = {"samples": None, "dataset": "synthetic-ecg"} if task == "segments" else {}
    results = run(sweep(tmp_path, rows, grid, model, task=task, **data), report=True)
    table = physiohmm.load_results(results).tables["models"].set_index(*grid).sort_index()
    scores = table.get("kappa", table.get("log_likelihood_duration"))
    assert table.difference.iloc[1] == pytest.approx(scores.iloc[1] - scores.iloc[0], abs=1e-8)
    assert (results / "figures/sweep-vq.svg").is_file()


def test_the_demo_s_ablation(tmp_path):
    channel = read_settings(root() / "config/demo-sweep.yaml")["models"]["channel"]
    settings = {"samples": None, "dataset": "synthetic-sleep"}
    study = plan(write_study(tmp_path, [], **settings, models={"channel": channel}))
    names = [f"{channel}_log_delta" for channel in ("eeg1", "eeg10", "eog1", "emg1")]
    chosen = [matching_features(names, model.features) for model in study.models.values()]
    assert chosen == [["eeg1_log_delta"], ["emg1_log_delta"]]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (
            {"seed": list(range(30)), "states": list(range(1, 21))},
            "600 models, which is past the limit",
        ),
        ({"states": 2}, "vq.sweep.states: give a list"),
        ({"states": [2, 2]}, "2 is listed twice"),
        ({"stats": [1, 2]}, r"^[^\n]*models.vq.stats: unknown setting. Did you mean `states`\?$"),
        ({"states": [1, 0]}, "models.vq.states: should be greater than or equal to 1"),
        ({"training_subjects": [1, 3]}, "is 3, but a fold has only 2"),
    ],
)
def test_a_wrong_sweep_is_refused(tmp_path, rows, grid, message):
    with pytest.raises(InputError, match=message):
        plan(sweep(tmp_path, rows, grid))


def test_any_values_give_distinct_names(tmp_path, rows):
    grid = {
        "features": ["a*", "*a", "../a", "é" * 80],
        "evidence_weight": [0.5, 5],
        "kind": ["mixture"],
    }
    names = list(plan(sweep(tmp_path, rows, grid)).models)
    assert len({name.casefold() for name in names}) == 8


def test_a_pattern_that_matches_nothing_lists_the_features(tmp_path, rows):
    with pytest.raises(InputError, match=r"'emg\*' matches none of a, b, c, d, e, f"):
        run(write_study(tmp_path, rows, models={"m": QUICK | {"features": ["a", "emg*"]}}))


def test_a_feature_that_is_left_out_changes_nothing(tmp_path, rows):
    study = write_study(tmp_path, rows, models={"m": QUICK | {"features": "[a-d]"}})
    before = predictions(run(study), "n0")
    for row in rows:
        table = pd.read_csv(tmp_path / row["features"])
        table.assign(e=table.e[::-1].to_numpy()).to_csv(tmp_path / row["features"], index=False)
    after = predictions(run(study), "n0")
    pd.testing.assert_frame_equal(before, after, atol=1e-6)


def test_folds_by_site_keep_a_subject_of_two_sites_apart(tmp_path, six):
    six[2]["subject"] = "s0"
    study = plan(write_study(tmp_path, six, folds_by="Site", folds=None))
    assert [(f.value, f.test, f.train) for f in study.protocol.folds[:2]] == [
        ("A", ("n0", "n1"), ("n3", "n4", "n5")),
        ("B", ("n2", "n3"), ("n1", "n4", "n5")),
    ]
    six[0]["site"] = ""
    with pytest.raises(InputError, match="folds_by: 'site' is empty for n0"):
        plan(write_study(tmp_path, six, folds_by="site"))


def test_the_jackknife_of_a_mean_is_the_paired_t_test():
    values = np.random.default_rng(0).normal(size=(2, 9))
    subjects = {f"n{n}": f"s{n}" for n in range(9)}
    scores = [
        PooledScore(
            dict(zip(subjects, np.c_[own, np.ones(9)], strict=True)),
            subjects,
            lambda s: s[:, 0] / s[:, 1],
        )
        for own in values
    ]
    found, peer = contrast(scores, [1, -1]), stats.ttest_rel(*values)
    assert [found.p, *found.interval(5)] == pytest.approx(
        [peer.pvalue, *peer.confidence_interval(0.99)]
    )
    np.testing.assert_allclose(
        holm(np.array([0.03, np.nan, 0.01, 0.04])), [0.06, np.nan, 0.03, 0.06]
    )
