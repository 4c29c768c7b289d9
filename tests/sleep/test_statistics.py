import numpy as np
import pytest

from physiohmm.signals.marks import Marks
from physiohmm.tasks.base import Outcome, Prediction
from physiohmm.tasks.sleep.stages import stage_set
from physiohmm.tasks.sleep.statistics import in_bed, sleep_statistics
from physiohmm.tasks.sleep.summaries import review_rows, statistics_agreement, statistics_rows

AASM = stage_set("aasm")


def path(text):
    return np.array(["?W123R".index(letter) - 1 for letter in text])


def marks(text):
    return Marks(30.0 * np.arange(len(text)), np.full(len(text), 30.0), path(text), AASM.names)


def statistics(text):
    return {name: own[0] for name, own in sleep_statistics(path(text)[None], AASM, 30).items()}


def test_a_night_worked_by_hand():
    found = statistics("WWW1223W2RRWW2WW")
    expected = {
        "time_in_bed": 8,
        "total_sleep_time": 4,
        "sleep_efficiency": 50,
        "sleep_latency": 1.5,
        "rem_latency": 3,
        "wake_after_sleep_onset": 2.5,
        "awakenings": 2,
        "stage_changes": 9,
        "minutes_N2": 2,
        "mean_bout_N2": 2 / 3,
        "mean_bout_W": 1,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_what_did_not_happen_is_undefined():
    assert np.isnan(statistics("W122W")["rem_latency"])
    awake = statistics("WWW")
    assert awake["total_sleep_time"] == awake["stage_changes"] == 0
    assert np.isnan(
        [awake[n] for n in ("sleep_latency", "wake_after_sleep_onset", "mean_bout_N2")]
    ).all()
    assert statistics("")["time_in_bed"] == 0


def test_unscored_epochs_are_neither_wake_nor_sleep():
    found = statistics("?2?W2")
    assert (found["total_sleep_time"], found["wake_after_sleep_onset"]) == (1, 0.5)
    assert (found["stage_changes"], found["sleep_latency"]) == (1, 0.5)


def test_lights():
    assert in_bed(marks("WWW22W"), (None, None)) == slice(0, 6)
    assert in_bed(marks("WWW22W"), (40, 160)) == slice(1, 5)


def test_intervals_come_from_the_sampled_paths():
    paths = np.array([path("W222")] * 60 + [path("W2W2")] * 40)
    prediction = Prediction(marks("W222"), np.eye(5)[path("W222")], details={"paths": paths})
    rows = statistics_rows(Outcome("n", "s", prediction, marks("W2W2")), AASM)
    (row,) = (row for row in rows if row["statistic"] == "stage_changes")
    assert [row[k] for k in ("decoded", "mean", "low", "high", "reference")] == [1, 1.8, 1, 3, 3]
    agreement = statistics_agreement(rows)["stage_changes"]
    assert (agreement["coverage"], agreement["decoded"]["bias"]) == (1, -2)


def test_review_ranks_stretches_by_expected_errors():
    sure = np.array([0.9, 0.5, 0.95, 0.6, 0.6, 0.99])
    chances = np.zeros((6, 5))
    chances[:, 2], chances[:, 4] = sure, 1 - sure
    rows = review_rows(Outcome("n", "s", Prediction(marks("222222"), chances), None))
    found = [(r["onset"], r["duration"], r["alternative"], r["expected_errors"]) for r in rows]
    assert found == [(90, 60, "REM", 0.8), (30, 30, "REM", 0.5)]
