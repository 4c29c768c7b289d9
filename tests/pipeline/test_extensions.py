"""The manual's extensions, written outside the package, and faults in plug-ins."""

import json
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import physiohmm
from cohorts import metrics, plan, predictions, published, run, write_study
from commands import BIN, RUN, call
from manual import ROOT, write_files
from physiohmm.datasets import synthetic_sleep
from physiohmm.errors import InputError
from physiohmm.io.archive import KINDS
from physiohmm.pipeline.stamps import Stamps

EEG = "EEG C4-M1"
QUICK = {"kind": "discrete", "restarts": 1}
FOREST = {"kind": "forest", "parameters": {"n_estimators": 10}}


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(ROOT / "docs/extending.md", tmp_path)
    (tmp_path / "Snakefile").rename(tmp_path / "mine.smk")


@pytest.fixture
def nights(tmp_path):
    """Two short synthetic recordings, to train and to test."""
    rows = []
    for subject, split in enumerate(["train", "test"], 1):
        files = tmp_path / f"{subject}.edf", tmp_path / f"{subject}-stages.edf"
        synthetic_sleep.write_night(*files, seed=0, subject=subject, night=1, hours=0.5)
        names = {"recording": f"n{subject}", "signal": files[0], "annotation": files[1]}
        rows.append(names | {"eeg": EEG, "split": split})
    return rows


def times(results):
    return {path: path.stat().st_mtime_ns for path in results.glob("logs/**/*.log")}


def rerun_rules(results, command):
    before = times(results)
    call(command, Path())
    changed = (path for path, time in times(results).items() if before.get(path) != time)
    return {"/".join(path.relative_to(results / "logs").parts[:-1][:2]) for path in changed}


def test_a_feature_and_a_classifier_run_twice_and_rerun_after_an_edit(tmp_path, nights):
    plugins, models = ["my_features.py", "my_forest.py"], {"m": QUICK, "forest": FOREST}
    command = [*RUN, write_study(tmp_path, nights, plugins=plugins, models=models)]
    call(command, tmp_path)
    results = tmp_path / "results/study"
    samples = physiohmm.read_recording("1.edf", eeg=EEG).eeg[0].samples.reshape(60, -1)
    column = pd.read_parquet(results / "features/n1.parquet").eeg1_line_length
    expected = 100 * np.abs(np.diff(samples.astype(float))).mean(axis=1)
    assert np.isclose(column, expected).mean() > 0.9  # But for epochs without usable signal.
    assert "eeg1_line_length" in physiohmm.load_model(results / "m/model.npz").feature_names
    assert "RandomForestClassifier(min_samples_leaf=5, n_estimators=10)" in (
        results / "report.html"
    ).read_text("utf-8")
    assert set(json.loads((results / "provenance.json").read_text())["plugins"]) == set(plugins)
    assert not rerun_rules(results, command)

    with Path("my_forest.py").open("a") as file:
        file.write("# An edit.\n")
    trained = {f"{rule}/forest" for rule in ("quantize", "train", "select", "decode")}
    assert rerun_rules(results, command) == trained | {"evaluate", "measure", "report"}

    Path("my_features.py").write_text(Path("my_features.py").read_text().replace("* rate", "* 2"))
    stale = {rule for (rule, _), s in Stamps(plan(command[-1])).items() if not s.path.exists()}
    assert {"load", "quantize"} < stale
    call([*command, results / "features/n1.parquet"], tmp_path)
    edited = pd.read_parquet(results / "features/n1.parquet").eeg1_line_length
    np.testing.assert_allclose(edited, column / 50)


def test_a_rule_of_a_parent_workflow_runs_twice_and_follows_the_features(tmp_path, rows):
    rows = [row | {"split": "test" if row is rows[0] else "train"} for row in rows]
    write_study(tmp_path, rows, results=None)
    Path("parent.yaml").write_text("anything: 1")
    command = [BIN / "snakemake", "-s", "mine.smk", "--cores", "2", "--configfile", "parent.yaml"]
    call(command, tmp_path)
    assert metrics(tmp_path / "results/study")["n_recordings"] == 1
    assert "Nothing to be done" in call(command, tmp_path)

    table = pd.read_csv(rows[0]["features"])
    table.assign(a=table.a + 100).to_csv(rows[0]["features"], index=False)
    call(command, tmp_path)
    medians = pd.read_csv("medians/n0.tsv", sep="\t", header=None, index_col=0)[1]
    assert medians["a"] == pytest.approx(table.a.median() + 100)
    assert not (tmp_path / "results/study/kept").exists()


def test_plug_in_models_learn_and_give_the_same_bytes(tmp_path, rows):
    settings = {"plugins": ["my_forest.py", "my_emissions.py"]}
    settings["models"] = {
        "forest": FOREST,
        "wide": {"kind": "spherical", "states": 2, "restarts": 2},
    }
    results = run(write_study(tmp_path, rows, **settings), report=True)
    assert published(run(write_study(tmp_path, rows, "again", **settings))) == published(results)
    for name in settings["models"]:
        assert metrics(results, name)["kappa"] > max(
            0.7, metrics(results, name)["no_chain"]["kappa"]
        )
    for start in metrics(results, "wide")["folds"]["all"]["starts"]:
        assert (np.diff(start["history"]) > -1e-9).all()
    assert "each with spherical emissions" in (results / "report.html").read_text("utf-8")


def test_a_family_of_one_feature_equals_the_built_in_gaussian(tmp_path, rows):
    physiohmm.load_plugins("my_emissions.py")
    features = [pd.read_csv(row["features"])[["onset", "a"]] for row in rows]
    labels, settings = [row["annotation"] for row in rows], {"stages": "wake-sleep", "restarts": 1}
    ours, theirs = (
        physiohmm.SleepStager(kind, **settings).fit(features, labels).predict(features[0]).p_W
        for kind in ("mixture", "spherical")
    )
    np.testing.assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize("task", ["beats", "waves", "segments"])
def test_plug_in_kinds_serve_the_ecg_tasks(tmp_path, task):
    models = {"wide": {"kind": "spherical", "restarts": 1, "max_iterations": 2}}
    models |= {"forest": FOREST} if task == "beats" else {}
    settings = {"task": task, "samples": None, "dataset": "synthetic-ecg", "models": models}
    plugins = ["my_forest.py", "my_emissions.py"]
    results = run(write_study(tmp_path, [], plugins=plugins, **settings), report=True)
    assert all(metrics(results, name)["kappa"] > 0.2 for name in models)


CLASSIFIERS = [
    "linear_model.LogisticRegression()",
    "ensemble.HistGradientBoostingClassifier(max_iter=5)",
    "neighbors.KNeighborsClassifier()",
    "pipeline.make_pipeline(decomposition.PCA(5), neural_network.MLPClassifier(tol=1e-2))",
    "calibration.CalibratedClassifierCV(svm.SVC(), cv=2)",
]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_other_classifiers_survive_storage(tmp_path, rows, classifier):
    imports = ", ".join(re.findall(r"(\w+)\.", classifier))
    code = f"physiohmm.register_classifier('mine', {classifier})"
    Path("mine.py").write_text(f"import physiohmm\nfrom sklearn import {imports}\n{code}")
    physiohmm.load_plugins("mine.py")
    files = [[row[column] for row in rows[1:]] for column in ("features", "annotation")]
    for name in ("a.npz", "b.npz"):
        physiohmm.SleepStager("mine").fit(*files).save(name)
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()
    predicted = physiohmm.load_model("a.npz").predict(rows[0]["features"]).label
    assert (predicted == physiohmm.read_hypnogram(rows[0]["annotation"]).label).mean() > 0.7


@pytest.mark.parametrize("loader", [b"TreeNode", b"LossNode"])
def test_opening_a_model_imports_nothing_that_it_names(tmp_path, rows, monkeypatch, loader):
    study = write_study(tmp_path, rows, plugins=["my_forest.py"], models={"m": FOREST})
    path = run(study) / "m/model.npz"
    Path("named.py").write_text("class Tree: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with zipfile.ZipFile(path) as original, zipfile.ZipFile("changed.npz", "w") as changed:
        for name in original.namelist():
            changed.writestr(
                name,
                original.read(name)
                .replace(b"sklearn.tree._tree", b"named")
                .replace(b"TreeNode", loader),
            )
    with pytest.raises(InputError, match=r"'named\.Tree', which is no part of the registered"):
        physiohmm.load_model("changed.npz").predict(rows[0]["features"])
    assert "named" not in sys.modules

    del KINDS.entries["forest"]
    with pytest.raises(InputError, match=r"'forest' is not registered.*`plugins`"):
        physiohmm.load_model(path)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", r"bad\.py \(bad\.py, line 2\): ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("physiohmm.register_feature('x')(lambda epochs, rate: epochs)", "one number for each"),
        ("physiohmm.register_feature('x')(lambda epochs, rate: {}[1])", r"'x' \(bad\.py, line 2"),
        ("physiohmm.register_feature('kurtosis')(lambda e, rate: e[:, 0])", "exists already"),
        ("physiohmm.register_feature('x', 'ekg')", "role of a feature is one of"),
        ("physiohmm.register_feature(len)", "first give a name"),
        ("physiohmm.register_classifier('x', 3)", "no classifier with `predict_proba`"),
        (
            "physiohmm.register_emissions('mealy', statistics=0, estimate=0, log_density=0)",
            "built-in",
        ),
    ],
)
def test_a_fault_in_a_plug_in_is_one_line_and_is_never_skipped(tmp_path, nights, code, message):
    Path("bad.py").write_text(f"import physiohmm\n{code}")
    with pytest.raises(InputError, match=message) as fault:
        run(write_study(tmp_path, nights, plugins=["bad.py"], skip_bad=True))
    assert "\n" not in str(fault.value)


HELPED = """
import physiohmm
@physiohmm.register_feature("level")
def level(epochs, rate):
    import lab_constants
    return {"Scaled": epochs[:, 0] * 0 + lab_constants.SCALE}
"""


@pytest.mark.parametrize("edited", ["lab_constants.py", "scale.txt"])
def test_what_a_plug_in_imports_or_names_is_part_of_it(tmp_path, nights, edited, monkeypatch):
    monkeypatch.delitem(sys.modules, "lab_constants", raising=False)
    Path("scale.txt").write_text("5")
    Path("lab_constants.py").write_text(
        "import pathlib\nSCALE = int(pathlib.Path('scale.txt').read_text())"
    )
    Path("first.py").write_text("import lab_constants")
    Path("second.py").write_text(HELPED)
    study = write_study(tmp_path, nights, plugins=["first.py", "second.py"])
    before = Stamps(plan(study))["load", "n1"]
    assert physiohmm.sleep_features("1.edf", eeg=EEG).eeg1_level_scaled.max() == 5
    Path(edited).write_text("66" if edited == "scale.txt" else "SCALE = 66")
    assert Stamps(plan(study))["load", "n1"] != before
    assert physiohmm.sleep_features("1.edf", eeg=EEG).eeg1_level_scaled.max() == 66


@pytest.mark.parametrize("result", ["p * np.nan", "np.log(p)", "p[:, :1]"])
def test_a_classifier_must_give_probabilities(rows, result):
    Path("mine.py").write_text(
        "import numpy as np, physiohmm\nfrom sklearn.naive_bayes import GaussianNB\n"
        "class Mine(GaussianNB):\n    def predict_proba(self, values):\n"
        f"        p = np.full((len(values), 5), 0.2)\n        return {result}\n"
        "physiohmm.register_classifier('mine', Mine())"
    )
    physiohmm.load_plugins("mine.py")
    with pytest.raises(InputError, match="must give a probability for each label"):
        physiohmm.SleepStager("mine").fit(rows[0]["features"], rows[0]["annotation"])


def test_a_model_refuses_another_version_of_its_feature_and_ignores_gain(nights):
    physiohmm.load_plugins("my_features.py")
    features = physiohmm.sleep_features("1.edf", eeg=EEG)
    model = physiohmm.SleepStager("mixture", restarts=1).fit(features, "1-stages.edf")
    louder = features.assign(eeg1_line_length=features.eeg1_line_length * 1000)
    assert (model.predict(louder).label == model.predict(features).label).mean() > 0.95
    physiohmm.register_feature("line_length", version=2)(lambda epochs, rate: epochs[:, 0])
    with pytest.raises(InputError, match="version 1 of the features 'line_length'"):
        model.predict(features)


def test_a_row_with_a_signal_and_features(tmp_path, nights):
    for row in nights:
        rows = np.arange(2, 60)
        row["features"] = f"{row['recording']}.csv"
        values = np.random.default_rng(int(row["recording"][1])).normal(size=58)
        pd.DataFrame({"onset": 30 * rows, "movement": values}).to_csv(row["features"], index=False)
    results = run(write_study(tmp_path, nights), report=True)
    table = pd.read_parquet(results / "features/n2.parquet")
    assert "eeg1_log_delta" in table
    np.testing.assert_allclose(table.movement, [np.nan, np.nan, *values])
    assert predictions(results, "n2").lost_channels[:2].all()

    pd.DataFrame({"onset": 30 * rows + 10, "movement": values}).to_csv("n2.csv", index=False)
    with pytest.raises(InputError, match="starts at 70 s, which is not a whole number"):
        run(write_study(tmp_path, nights))
