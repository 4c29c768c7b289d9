"""Models that earlier versions stored still open, and still give their predictions.

To add a format version, run this file as a script. Never rewrite an existing folder.
"""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from cohorts import example, run, write_night, write_study
from physiohmm.io import archive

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


def test_the_current_format_has_stored_models():
    assert len(list(FOLDER.glob(f"v{archive.FORMAT_VERSION}/*.npz"))) == len(DESIGNS)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.npz")), ids=lambda path: path.stem)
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
