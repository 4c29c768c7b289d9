"""Models that earlier versions stored still open, and still give their predictions.

To add a format version, run this file as a script. Never rewrite an existing folder.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cohorts import example, run, write_night, write_study
from markov.oracle import FAMILIES, KINDS
from physiohmm.io import archive
from pipeline.test_frozen import STUDIES, last_recording, run_study

FOLDER = Path(__file__).with_name("stored")
SMALL = {"restarts": 1, "max_iterations": 3}
DESIGNS = {
    "discrete": {"codewords": 8, **SMALL},
    "mixture": SMALL,
    "autoregressive": SMALL,
    "mealy": {"codewords": 8, **SMALL},
    "duration": {"codewords": 8, "longest": 4, **SMALL},
    "hybrid": {"members": 2, "hidden": 4, "passes": 20},
}


OTHER_TASKS = {
    "beats": ["hybrid", "discrete"],
    "waves": ["hybrid", "mealy"],
    "segments": ["autoregressive"],
    "hypnograms": ["duration"],
}


@pytest.mark.parametrize("version", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("task", OTHER_TASKS)
def test_a_stored_model_of_another_task_gives_its_predictions(version, task, tmp_path):
    files = {name: version / task / f"{name}.npz" for name in OTHER_TASKS[task]}
    models = {name: {"kind": "saved", "path": str(path)} for name, path in files.items()}
    results = run_study(task, tmp_path, report=True, models=models)
    stored = pd.read_csv(version / task / "expected.tsv", sep="\t")
    for name in models:
        expected, predicted = stored[stored.model == name], last_recording(results, name)
        assert predicted.label.tolist() == expected.label.tolist()
        np.testing.assert_allclose(predicted.confidence, expected.confidence, atol=2e-4)


def test_core_objects_of_format_1_open():
    objects = archive.load(FOLDER / "v1/core/objects.npz")
    for model, sequence, expected in objects["models"]:
        assert model.log_likelihood([sequence]) == pytest.approx(expected)
    assert len(objects["models"]) == len(KINDS) * len(FAMILIES)
    assert objects["run"].objective == objects["run"].history[-1]
    assert objects["chain"].transitions.tolist() == [[0.9, 0.1], [0.2, 0.8]]
    assert list(objects["bank"].models) == ["only"]


def test_the_current_format_has_stored_models():
    assert len(list(FOLDER.glob(f"v{archive.FORMAT_VERSION}/*.npz"))) == len(DESIGNS)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_model_gives_the_predictions_stored_with_it(path):
    model, features, expected = archive.load(path)
    found = model.predictor.predict(features, "posterior").probabilities
    np.testing.assert_allclose(found, expected, atol=1e-4)


if __name__ == "__main__":
    folder, scratch = FOLDER / f"v{archive.FORMAT_VERSION}", Path(tempfile.mkdtemp())
    folder.mkdir()
    rows = [write_night(scratch, seed) | {"split": "train"} for seed in range(3)]
    models = {kind: {"kind": kind, **design} for kind, design in DESIGNS.items()}
    results, features = run(write_study(scratch, rows, models=models)), example(9, 20).features
    for kind in DESIGNS:
        model = archive.load(results / kind / "model.npz")
        expected = model.predictor.predict(features, "posterior").probabilities
        archive.save(folder / f"{kind}.npz", (model, features, expected))
    for task, names in OTHER_TASKS.items():
        results = run_study(task, scratch, models={name: STUDIES[task][name] for name in names})
        (folder / task).mkdir()
        for name in names:
            shutil.copy(results / name / "model.npz", folder / task / f"{name}.npz")
        # Applied as saved models, since a cross-validated study labels with its folds' models.
        saved = {n: {"kind": "saved", "path": str(folder / task / f"{n}.npz")} for n in names}
        results = run_study(task, Path(tempfile.mkdtemp()), models=saved)
        tables = [last_recording(results, name).assign(model=name) for name in names]
        pd.concat(tables).round(4).to_csv(folder / task / "expected.tsv", sep="\t", index=False)
