"""Scores by time, by episode and by burden, against a case worked out by hand."""

import numpy as np
import pytest

from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.events.annotations import read_episodes
from physiohmm.tasks.events.episodes import burdens
from physiohmm.tasks.events.task import EventsTask
from physiohmm.tasks.settings import TaskSettings

ONSETS = 10.0 * np.arange(12)
TASK = EventsTask(TaskSettings(events=["AFIB"], epoch=10))


def prediction_of(text, **details):
    """`#` is an event, and `?` a missing step."""
    marks = np.array(list(text))
    steps = Annotations(ONSETS, np.full(12, 10.0), 1 * (marks == "#"), TASK.labels)
    return Prediction(steps, np.eye(2)[steps.labels], {}, {"missing": marks == "?"}, details)


@pytest.fixture
def outcome(tmp_path):
    (path := tmp_path / "e.csv").write_text("onset,end,label\n4,40,AFIB\n80,83,AFIB\n100,120,AFIB")
    reference = read_episodes(path, {"AFIB": ()}, ONSETS, 10)
    return Outcome("r", "s", prediction_of("##.#.##...??"), reference)


def test_time_and_episodes(outcome):
    metrics = TASK.metrics([outcome], np.random.default_rng(0))
    time, episodes = (metrics["events"]["AFIB"][way] for way in ("time", "episodes"))
    assert (time["sensitivity"], time["precision"]) == pytest.approx((26 / 59, 26 / 50))
    assert time["f1"] == pytest.approx(52 / 109)
    assert (episodes["sensitivity"], episodes["precision"]) == pytest.approx((1 / 3, 2 / 3))
    assert metrics["confusion"] == [[4, 2], [3, 3]]
    assert metrics["events"]["AFIB"]["burden"]["bias"] == pytest.approx(50 - 40)


def test_the_burden_rests_on_the_analysed_time(outcome):
    model, reference = (TASK.summary(outcome)[source] for source in ("model", "reference"))
    assert list(model.values()) == pytest.approx([100 / 60, 50, 50 / 60, 3, 20 / 60])
    assert list(reference.values()) == pytest.approx([100 / 60, 40, 40 / 60, 1, 40 / 60])
    episodes = TASK.tables([outcome])["episodes"]
    assert episodes.to_numpy().tolist() == [
        ["r", onset, duration, "AFIB"] for onset, duration in [(0, 20), (30, 10), (50, 20)]
    ]


def test_nothing_analysed_is_not_a_burden_of_zero():
    measures = burdens(prediction_of("?" * 12))
    assert measures.pop("analysed_minutes") == 0
    assert np.isnan(list(measures.values())).all()


def test_the_interval_comes_from_the_sampled_paths():
    shares = np.linspace(0.2, 0.6, 201)
    measures = burdens(prediction_of("####" + "." * 8, sampled_shares=np.c_[1 - shares, shares]))
    assert (measures["AFIB_burden_low"], measures["AFIB_burden_high"]) == pytest.approx((21, 59))
