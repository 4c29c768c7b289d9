"""Whole studies of events, on synthetic beat times and features."""

import json

import numpy as np
import pandas as pd
import pytest

import physiohmm
from cohorts import plan, run, write_study
from physiohmm.datasets.synthetic_rhythm import write_rhythm
from physiohmm.errors import InputError

EVENTS = {"task": "events", "events": ["AFIB"]}
SMALL = {"kind": "hybrid", "members": 2, "hidden": 16}


@pytest.fixture
def rows(tmp_path):
    rows = []
    for subject in range(6):
        files = {"beats": f"beats{subject}.txt", "annotation": f"episodes{subject}.tsv"}
        write_rhythm(*(tmp_path / name for name in files.values()), subject=subject, seconds=1500)
        rows.append({"recording": f"r{subject}", "arm": "ab"[subject % 2], **files})
    return rows


def with_split(rows):
    return [row | {"split": "test" if n > 3 else "train"} for n, row in enumerate(rows)]


def metrics(results, model):
    return json.loads((results / model / "metrics.json").read_text())


def test_trained_and_built_in_models(tmp_path, rows):
    models = {"m": SMALL, "vq": {"kind": "discrete", "restarts": 1}, "own": {"kind": "pretrained"}}
    results = run(write_study(tmp_path, with_split(rows), **EVENTS, models=models), report=True)
    for model in models:
        assert metrics(results, model)["events"]["AFIB"]["time"]["f1"] > 0.85
    predictions = pd.read_csv(results / "own/predictions/r5.tsv", sep="\t")
    assert list(predictions.columns[2:]) == ["label", "reference", "p_none", "p_AFIB", "missing"]
    assert set(predictions.duration) == {10}
    own, trained = (pd.read_csv(results / m / "tables/burden.tsv", sep="\t") for m in ("own", "m"))
    assert own.burden.between(own.low, own.high).all()
    assert trained.low.isna().all()  # Four subjects cannot calibrate an interval.
    assert "ANSI/AAMI EC57" in (results / "report.html").read_text()

    # The test subjects' labels play no part, and a saved model serves another spelling.
    (other := tmp_path / "other").mkdir()
    bare = [{"recording": "r5", "beats": tmp_path / "beats5.txt"}]
    saved = {"m": {"kind": "saved", "path": str(results / "m/model.npz")}}
    again = run(write_study(other, bare, task="events", events="AF", models=saved))
    first, second = (pd.read_csv(r / "m/predictions/r5.tsv", sep="\t") for r in (results, again))
    assert first.p_AFIB.tolist() == second.p_AF.tolist()
    model = physiohmm.load_model(results / "m/model.npz")
    for beats in (tmp_path / "beats5.txt", np.loadtxt(tmp_path / "beats5.txt")):
        assert model.predict(beats).label.tolist() == first.label.tolist()


def test_without_annotations_the_burdens_are_compared(tmp_path, rows):
    bare = [row | {"annotation": ""} for row in rows]
    results = run(write_study(tmp_path, bare, **EVENTS, models=None, compare="arm"))
    assert metrics(results, "default")["kind"] == "pretrained"
    measures, comparison = (
        pd.read_csv(results / f"default/tables/{name}.tsv", sep="\t")
        for name in ("measures", "comparison")
    )
    means = measures.groupby("arm").AFIB_burden.mean()
    effect = comparison.set_index("measure").effect["AFIB_burden"]
    assert effect == pytest.approx(means["b"] - means["a"], abs=1e-3)


def test_several_events_in_the_users_own_features(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for subject in range(6):
        labels, onsets = rng.integers(3, size=20).repeat(10), 2 * np.arange(200)
        values = rng.normal(0, 0.4, (200, 3)) + np.eye(3)[labels]
        table = pd.DataFrame(values, columns=["still", "shake", "twitch"]).assign(onset=onsets)
        table.to_csv(tmp_path / f"f{subject}.csv", index=False)
        names = np.array(["rest", "Tremor", "tic"])[labels]
        events = pd.DataFrame({"onset": onsets, "duration": 2, "label": names})
        events.to_csv(tmp_path / f"e{subject}.csv", index=False)
        files = {"features": f"f{subject}.csv", "annotation": f"e{subject}.csv"}
        rows.append({"recording": f"r{subject}", **files})
    settings = {"task": "events", "events": ["tremor", "tic"], "epoch": 2}
    results = run(write_study(tmp_path, with_split(rows), **settings), report=True)
    model, scores = physiohmm.load_model(results / "m/model.npz"), metrics(results, "m")
    assert not model.predict(table).missing.any()
    assert model.predict(table.assign(shake=np.nan)).missing.all()
    assert scores["labels"] == ["none", "tremor", "tic"]
    assert min(event["time"]["f1"] for event in scores["events"].values()) > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"events": None}, "name the labels to find"),
        ({"events": ["AF", "afib"]}, "'afib' stands for 'AF' already"),
        ({"events": ["None"]}, "'None' stands for 'none' already"),
        ({"events": ["VT"]}, "others need annotated recordings"),
        ({"epoch": 30}, "needs an `epoch` of 10 s"),
    ],
)
def test_settings_that_cannot_work(tmp_path, rows, settings, cause):
    study = write_study(tmp_path, rows, **EVENTS | settings, models={"m": {"kind": "pretrained"}})
    with pytest.raises(InputError, match=cause):
        plan(study)


def test_an_event_that_never_occurs_is_not_learnt(tmp_path, rows):
    with pytest.raises(
        InputError, match="no step of the training recordings is labelled 'flutter'"
    ):
        run(write_study(tmp_path, with_split(rows), task="events", events="flutter"))
