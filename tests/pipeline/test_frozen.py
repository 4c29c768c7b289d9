"""Every task and kind, from synthetic signals, still predicts what it did.

After a change that is meant to alter predictions, run this file as a script to freeze them anew.
"""

import tempfile
from pathlib import Path

import pandas as pd
import pytest

from cohorts import DEMO_DATA, run, write_study

FOLDER = Path(__file__).parents[1] / "frozen"
BRIEF = {"restarts": 2, "max_iterations": 3}
GENERATIVE = {
    kind: {"kind": kind, **BRIEF}
    for kind in ("discrete", "mixture", "autoregressive", "mealy", "duration")
}
HYBRID = {"kind": "hybrid", "members": 2, "passes": 10}
STUDIES = {
    "sleep": GENERATIVE
    | {
        "hybrid": HYBRID | {"hidden": 16},
        "pretrained": {"kind": "pretrained"},
        "free": {"kind": "mixture", "supervised": False, "states": [4, 6], **BRIEF},
    },
    "hypnograms": {"duration": {"kind": "duration"}},
    "beats": GENERATIVE | {"hybrid": HYBRID},
    "waves": GENERATIVE
    | {
        "mealy": GENERATIVE["mealy"] | {"states": 1},
        "duration": GENERATIVE["duration"] | {"states": 1, "longest": 8},
        "hybrid": HYBRID | {"hidden": 16, "passes": 2},
    },
    "segments": GENERATIVE,
    "events": {
        "mixture": GENERATIVE["mixture"],
        "hybrid": HYBRID | {"hidden": 16},
        "pretrained": {"kind": "pretrained"},
    },
}
ROWS_KEPT = 120


def run_study(task, folder, report=False, models=None):
    settings = {
        "task": task,
        "samples": None,
        "dataset": DEMO_DATA[task],
        "models": models or STUDIES[task],
    }
    return run(write_study(folder, [], task, **settings), report)


def last_recording(results, model):
    path = max(results.glob(f"{model}/predictions/*.tsv"))
    table = pd.read_csv(path, sep="\t", nrows=ROWS_KEPT)
    return table[["onset", "label"]].assign(confidence=table.filter(like="p_").max(axis=1))


@pytest.mark.parametrize("task", STUDIES)
def test_predictions_are_as_frozen(task, tmp_path):
    results, frozen = run_study(task, tmp_path), pd.read_csv(FOLDER / f"{task}.tsv", sep="\t")
    assert set(frozen.model) == set(STUDIES[task])
    for model, expected in frozen.groupby("model"):
        predicted = last_recording(results, model)
        both = pd.merge_asof(expected, predicted, on="onset", direction="nearest")
        # Another processor may round differently, and training carries that into a few labels.
        assert (both.label_x == both.label_y).mean() > 0.97, model
        assert (both.confidence_x - both.confidence_y).abs().mean() < 0.005, model


if __name__ == "__main__":
    for task, models in STUDIES.items():
        results = run_study(task, Path(tempfile.mkdtemp()))
        tables = [last_recording(results, model).assign(model=model) for model in models]
        pd.concat(tables).round(4).to_csv(FOLDER / f"{task}.tsv", sep="\t", index=False)
