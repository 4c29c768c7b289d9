"""Floors for the headline figures on real recordings. The docs hold the figures themselves.

The studies are cut down to stay quick, so each floor lies a little below what its own study gives.
"""

from pathlib import Path

import pandas as pd
import pytest

from cohorts import metrics, predictions, run, write_study
from physiohmm.pipeline.study_file import read_settings

DISCRETE = {"kind": "discrete", "restarts": 1}
HYBRID = {"kind": "hybrid", "members": 2}
HEART = {"folds": 4, "stages": "wake-rem-nrem"}


def scores(real_data, folder, data, model, **settings):
    sheet = str(real_data / data / "samples.tsv")
    return metrics(run(write_study(folder, [], samples=sheet, models={"m": model}, **settings)))


@pytest.mark.parametrize(
    ("data", "model", "settings", "floor"),
    [
        ("slpdb-eeg", DISCRETE, {"folds": 4}, 0.35),
        ("slpdb-eeg", HYBRID, {"folds": 4}, 0.38),
        ("slpdb-beats", DISCRETE, HEART, 0.3),
        ("slpdb-beats", HYBRID, HEART, 0.38),
    ],
)
def test_sleep_stages(real_data, tmp_path, data, model, settings, floor):
    assert scores(real_data, tmp_path, data, model, **settings)["kappa"] >= floor


@pytest.mark.parametrize(("model", "floor"), [(DISCRETE, 0.6), (HYBRID, 0.69)])
def test_twelve_sleep_edf_subjects_give_intervals_that_hold(real_data, tmp_path, model, floor):
    folder = real_data / "sleep-edf-features"
    rows = pd.read_csv(folder / "samples.tsv", sep="\t")
    rows[["features", "annotation"]] = rows[["features", "annotation"]].map(lambda f: folder / f)
    subjects = rows.subject.unique()
    train = rows[rows.subject.isin(subjects[::6][:12])].assign(split="train")
    test = rows[rows.subject.isin(subjects[1::3])].drop_duplicates("subject").assign(split="test")
    sheet = pd.concat([train, test]).to_dict("records")
    found = metrics(run(write_study(tmp_path, sheet, models={"m": model}, folds=None)))
    statistics = pd.DataFrame(found["sleep_statistics"]).T
    changes = statistics.loc["stage_changes"]
    assert found["kappa"] >= floor
    assert found["calibration_error"] <= 0.05
    assert statistics.coverage.mean() >= 0.88
    assert changes.sampled["mean"] == pytest.approx(changes.reference, rel=0.2)


def test_beat_classes(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr("physiohmm.tasks.beats.models.augmentation._N_EXCERPTS", (32, 600))
    by_class = scores(real_data, tmp_path, "mitdb", HYBRID | {"passes": 50}, task="beats")["ec57"]
    assert by_class["V"]["f1"] >= 0.93
    assert by_class["S"]["f1"] >= 0.7


def test_wave_boundaries(real_data, tmp_path):
    found = scores(real_data, tmp_path, "ludb", HYBRID | {"passes": 15}, task="waves")
    assert min(boundary["f1"] for boundary in found["boundaries"].values()) >= 0.975


def test_likelihood_of_hypnograms(real_data, tmp_path):
    model, settings = {"kind": "duration", "law": "table"}, {"task": "hypnograms", "stages": "rk"}
    found = scores(real_data, tmp_path, "sleep-edf-features", model, **settings)
    assert found["chain"]["held_out_log_likelihood"] >= -0.455
    assert found["duration"]["held_out_log_likelihood"] >= -0.425
    varying, latency = found["time_varying"], found["time_varying"]["rem_latency_minutes"]
    assert varying["held_out_log_likelihood"] >= -0.39
    assert varying["told_apart"]["share"] <= 0.7
    assert latency["simulated"]["median"] == pytest.approx(latency["real"]["median"], abs=10)


@pytest.mark.parametrize("study", ["sleep", "heart", "beats", "waves", "segments"])
def test_released_models_give_their_labels(real_data, tmp_path, monkeypatch, study):
    released = real_data.parent / "released-v1" / study
    if not released.is_dir():
        pytest.skip("needs the released models, in released-v1 beside the real recordings")
    monkeypatch.chdir(released)
    settings = read_settings(Path("study.yaml")) | {"results": str(tmp_path / "out")}
    results = run(write_study(tmp_path, [], **settings), report=True)
    for file in released.glob("expected/*/*.tsv"):
        expected = pd.read_csv(file, sep="\t").label.tolist()
        labels = predictions(results, file.stem, file.parent.name).label.tolist()
        if (file.parent.name, file.stem) == ("hybrid", "22"):
            # The decoder no longer favours the ST segment, and finds one more wave here.
            assert len(labels) == len(expected) + 1
        else:
            assert labels == expected, file
