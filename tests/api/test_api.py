"""The Python API, beside the study that runs the same code."""

import inspect
import json
import pydoc
import shutil
import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest

import physiohmm
from cohorts import STAGES, metrics, predictions, run, write_night, write_study
from physiohmm import InputError, SleepStager
from physiohmm.cli.main import main
from physiohmm.datasets import synthetic_sleep

EEG = "EEG C4-M1"
QUICK = {"kind": "discrete", "restarts": 1}


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("signals"), []
    for subject in range(1, 4):
        files = folder / f"n{subject}.edf", folder / f"stages{subject}.edf"
        synthetic_sleep.write_night(*files, seed=0, subject=subject, night=1, hours=1)
        names = {"recording": f"n{subject}", "subject": f"s{subject}", "eeg": EEG}
        split = "test" if subject == 3 else "train"
        rows.append(names | {"signal": files[0], "annotation": files[1], "split": split})
    return rows


@pytest.fixture
def rows(tmp_path):
    return [write_night(tmp_path, seed) for seed in range(4)]


@pytest.fixture
def frames(tmp_path, rows):
    features = [pd.read_csv(tmp_path / row["features"]) for row in rows]
    return features, [physiohmm.read_hypnogram(tmp_path / row["annotation"]) for row in rows]


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "mixture", "restarts": 5, "states": [1, 2], "max_iterations": 3},
        {"kind": "hybrid", "members": 2, "hidden": 8, "passes": 5},
    ],
    ids=lambda settings: settings["kind"],
)
def test_fitting_gives_the_model_of_a_study(tmp_path, signals, settings):
    results = run(write_study(tmp_path, signals, models={"m": settings}, seed=3))
    recordings = [physiohmm.read_recording(row["signal"], eeg=EEG) for row in signals]
    features = list(map(physiohmm.sleep_features, recordings))
    labels = list(
        map(
            physiohmm.read_hypnogram,
            [row["annotation"] for row in signals],
            recordings,
            strict=True,
        )
    )
    pd.testing.assert_frame_equal(features[0], pd.read_parquet(results / "features/n1.parquet"))
    model = SleepStager(**settings, seed=3).fit(features[:2], labels[:2], groups=["s1", "s2"])
    expected = predictions(results, "n3").drop(columns="reference")
    for stager in (model, physiohmm.load_model(results / "m/model.npz")):
        predicted = stager.predict(features[2]).astype({"missing": int})
        pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, atol=1e-7)
    night = physiohmm.stage(signals[2]["signal"], eeg=EEG, model=model, seed=3)
    written = physiohmm.load_results(results).tables["m/sleep_statistics"]
    np.testing.assert_allclose(night.statistics["mean"], written["mean"])


def test_mne_objects_give_what_their_files_do(signals):
    path, stages = signals[0]["signal"], signals[0]["annotation"]
    raw = mne.io.read_raw_edf(path, include=[EEG], verbose="error")
    from_file = physiohmm.sleep_features(path, eeg=EEG)
    pd.testing.assert_frame_equal(physiohmm.sleep_features(raw, eeg=EEG), from_file, atol=1e-3)
    labels = physiohmm.read_hypnogram(stages, path)
    assert physiohmm.read_hypnogram(mne.read_annotations(stages), raw).equals(labels)

    raw.crop(300)
    night = physiohmm.stage(raw, EEG)
    raw.set_annotations(night.to_annotations())
    scored = physiohmm.read_hypnogram(raw.annotations, raw)
    has_signal = ~night.hypnogram.missing
    assert scored.label[has_signal].tolist() == night.hypnogram.label[has_signal].tolist()
    assert physiohmm.read_hypnogram(stages, raw).label.tolist() == labels.label[10:].tolist()
    assert [axes.get_ylabel() for axes in night.plot().axes] == ["EEG (Hz)", "Model", "Probability"]


def test_labels_are_matched_by_time_and_columns_by_name(frames):
    features, labels = frames
    expected = SleepStager(**QUICK).fit(features, labels).predict(features[0])
    shuffled = [table.sample(frac=1, random_state=0).iloc[:, ::-1] for table in features]
    spelt = [table[::-1].replace({"W": "Wake", "REM": "Sleep stage R"}) for table in labels]
    assert SleepStager(**QUICK).fit(shuffled, spelt).predict(shuffled[0]).equals(expected)
    as_lists = [table.label.tolist() for table in labels]
    assert SleepStager(**QUICK).fit(features, as_lists).predict(features[0]).equals(expected)


def test_the_transition_matrix_is_that_of_the_labels(frames):
    features, labels = frames
    pairs = pd.concat(pd.DataFrame({"a": t.label, "b": t.label.shift(-1)}) for t in labels)
    counted = pd.crosstab(pairs.a, pairs.b, normalize="index").loc[list(STAGES), list(STAGES)]
    matrix = SleepStager(**QUICK, states=2).fit(features, labels).transition_matrix
    assert list(matrix.index) == list(matrix.columns) == list(STAGES)
    np.testing.assert_allclose(matrix, counted, atol=0.02)


def test_an_estimators_paths_follow_its_probabilities(frames):
    model = SleepStager(**QUICK, codewords=3).fit(*frames)
    sequence = np.random.default_rng(0).normal(size=(20, 12))
    paths = model.estimator.sample_paths(sequence, 4000, np.random.default_rng(0))
    shares = (paths[..., None] == np.arange(5)).mean(axis=0)
    np.testing.assert_allclose(shares, model.estimator.predict_proba(sequence), atol=0.04)
    distinct, counts = np.unique(paths, axis=0, return_counts=True)
    assert (distinct[counts.argmax()] == model.estimator.predict(sequence)).mean() > 0.8


def test_a_saved_model_serves_a_study_which_knows_its_nights(tmp_path, rows, frames):
    features, labels = frames
    model = SleepStager(**QUICK, decoder="posterior").fit(features[:2], labels[:2])
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        np.testing.assert_array_equal(file["hmm/transitions"], model.estimator.hmm.transitions)
        manifest = json.loads(file["index.json"])
    assert (manifest["version"], manifest["kind"], manifest["decoder"]) == (
        2,
        "discrete",
        "posterior",
    )
    assert manifest["features"]["names"] == list("abcdef")
    saved = {"m": {"kind": "saved", "path": str(tmp_path / "model.npz")}}
    results = run(write_study(tmp_path, rows, models=saved), report=True)
    assert metrics(results)["seen_in_training"] == ["n0", "n1"]
    assert predictions(results, "n3").label.tolist() == model.predict(features[3]).label.tolist()


@pytest.mark.parametrize("task", ["beats", "waves", "segments", "hypnograms"])
def test_a_model_of_any_task_opens_and_predicts(tmp_path, task):
    is_ecg = task != "hypnograms"
    model = (
        {"kind": "discrete", "restarts": 1, "max_iterations": 2} if is_ecg else {"kind": "duration"}
    )
    dataset = "synthetic-ecg" if is_ecg else "synthetic-sleep"
    results = run(
        write_study(tmp_path, [], task=task, samples=None, dataset=dataset, models={"m": model})
    )
    model = physiohmm.load_results(results).model("m")
    if is_ecg:
        predicted = model.predict(results / "data/subject9/subject9.hea", ecg="II")
    else:
        predicted = model.predict(
            physiohmm.read_hypnogram(results / "data/subject1-night1/hypnogram.edf")
        )
    assert set(predicted.label) <= set(model.labels)
    if task in ("beats", "waves"):
        assert predicted.label.tolist() == predictions(results, "subject9").label.tolist()
    np.testing.assert_allclose(model.transition_matrix.sum(axis=1), 1)
    assert repr(model).startswith(f"<Model | {task}, " if is_ecg else "<SleepSimulator | W ")


def test_results_keep_names_as_typed(tmp_path, rows):
    names = ["001", "1e3", "=Müller", "NA"]
    named = [row | {"recording": name} for row, name in zip(rows, names, strict=True)]
    folder = run(write_study(tmp_path, named), report=True)
    (folder / "m/predictions/notes.tsv").write_text("mine")
    results = physiohmm.load_results(folder)
    assert results.scores.set_index("model").kappa["m"] == metrics(folder)["kappa"]
    assert results.predictions.recording.unique().tolist() == names == list(results.features)
    assert results.tables["m/nights"].recording.tolist() == names
    agrees = results.predictions.label == results.predictions.reference
    assert agrees.mean() == pytest.approx(results.tables["models"].accuracy[0])
    shutil.rmtree(folder / "m")
    with pytest.raises(InputError, match="holds no results"):
        physiohmm.load_results(folder)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda x, y: SleepStager("descrete"), "Did you mean `discrete`"),
        (lambda x, y: SleepStager("mixture", restart=2), "restart: .*`restarts`"),
        (lambda x, y: SleepStager("pretrained"), "not trained here"),
        (lambda x, y: SleepStager(epoch=0), "epoch: should be greater"),
        (lambda x, y: SleepStager().predict(x[0]), "not fitted"),
        (lambda x, y: SleepStager().fit(x), "needs labels"),
        (lambda x, y: SleepStager().fit(x, y[:3]), "4 nights of features, 3 of labels"),
        (lambda x, y: SleepStager().fit([x[0], x[1].drop(columns="b")], y[:2]), "differ in b"),
        (
            lambda x, y: SleepStager().fit(x[0].drop(columns="onset"), y[0]),
            "needs a column `onset`",
        ),
        (lambda x, y: SleepStager().fit(x[0].to_numpy(), y[0]), "must be a"),
        (lambda x, y: SleepStager().fit(x[0], y[0].assign(label=np.arange(150) % 5)), "coding"),
        (lambda x, y: SleepStager(epoch=15).fit(x, y), "`epoch` is 15 s"),
        (
            lambda x, y: SleepStager().fit(x[0].assign(z=y[0].label.factorize()[0]), y[0]),
            "given away",
        ),
        (
            lambda x, y: SleepStager("mixture", states=[1, 2]).fit(x, y, "aaaa"),
            "two training subjects",
        ),
        (lambda x, y: physiohmm.read_recording(x[0], eeg="C3"), "a path or an mne.io.Raw"),
        (lambda x, y: physiohmm.read_recording("x.edf", egg="C3"), "no role of a channel"),
    ],
)
def test_a_wrong_argument_is_named(frames, action, message):
    with pytest.raises(InputError, match=message):
        action(*frames)


def test_a_column_that_is_left_out_is_named(frames):
    features, labels = frames
    with pytest.warns(UserWarning, match="'stage' is left out"):
        model = SleepStager(**QUICK).fit(features[0].assign(stage=labels[0].label), labels[0])
    assert repr(model) == "<SleepStager | discrete | W N1 N2 N3 REM | 6 features>"


def test_every_public_signature_can_be_inspected():
    public = [getattr(physiohmm, name) for name in physiohmm.__all__]
    methods = [m for cls in public if inspect.isclass(cls) for m in vars(cls).values()]
    functions = [*filter(inspect.isfunction, [*public, *methods])]
    named = [inspect.signature(f) for f in functions if not f.__name__.startswith("_")]
    assert len(named) > 20


def test_the_package_lists_its_names_and_imports_none_of_them(capsys):
    page = pydoc.render_doc(physiohmm, renderer=pydoc.plaintext)
    for name in set(dir(physiohmm)) - {"__version__"}:
        assert getattr(physiohmm, name).__doc__
        assert name in page
    code = "import sys, physiohmm; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"physiohmm {physiohmm.__version__}\n"


@pytest.mark.parametrize("has_date", [True, False])
def test_labels_of_a_cropped_raw_are_aligned_or_refused(signals, has_date):
    path, stages = signals[0]["signal"], signals[0]["annotation"]
    expected = physiohmm.read_hypnogram(stages, path).label[20:].tolist()
    raw = mne.io.read_raw_edf(path, include=[EEG], verbose="error")
    raw = raw if has_date else raw.set_meas_date(None)
    raw.set_annotations(mne.read_annotations(stages), emit_warning=False).crop(600)
    features = physiohmm.sleep_features(raw, eeg=EEG)
    assert physiohmm.read_hypnogram(raw.annotations, raw).label.tolist() == expected
    for labels in (raw.annotations, stages):
        if has_date:
            assert physiohmm.read_hypnogram(labels, features).label.tolist() == expected
            model = SleepStager(**QUICK).fit(features, labels)
            assert (physiohmm.stage(features, model=model).hypnogram.label == expected).mean() > 0.9
        else:
            with pytest.raises(InputError, match="cropped by 600 s"):
                SleepStager(**QUICK).fit(features, labels)
    with pytest.raises(InputError, match="cropped by 600 s"):
        physiohmm.read_hypnogram(mne.read_annotations(stages), raw)
