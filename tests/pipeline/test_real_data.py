"""Floors on real recordings, with few folds so that they stay quick. The docs hold the figures."""

import pytest

from cohorts import metrics, run, write_study


@pytest.mark.parametrize(
    ("data", "settings", "floor"),
    [
        ("slpdb-eeg", {"folds": 12}, 0.35),
        ("slpdb-beats", {"folds": 4, "stages": "wake-rem-nrem"}, 0.3),
        ("sleep-edf-features", {"folds": 2}, 0.66),
    ],
)
def test_the_discrete_model(real_data, tmp_path, data, settings, floor):
    sheet = str(real_data / data / "samples.tsv")
    assert metrics(run(write_study(tmp_path, [], samples=sheet, **settings)))["kappa"] >= floor
