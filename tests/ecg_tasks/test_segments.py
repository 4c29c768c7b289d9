import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter, resample_poly

from cohorts import as_bytes, fit, stored
from ecg_tasks.study import outcome_of
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.models import bank, kinds
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.recording import Channel, Recording
from physiohmm.tasks.segments.task import SegmentsTask

TASK = SegmentsTask(labels=["fast", "never", "slow"])
KINDS = [kinds.Discrete, kinds.Mixture, kinds.Autoregression, kinds.Mealy, kinds.Duration]
CLASSES = np.array([0, 1, 1, 0, 1, 0, 0, 1])
MARKS = Annotations(10.0 * np.arange(8), np.full(8, 10.0), CLASSES, ("slow", "fast"))
EXPECTED = 2 - 2 * CLASSES


def hum(seed):
    """Noise that rings at 5 or 20 Hz, sampled at 100 Hz."""
    noise = np.random.default_rng(seed).normal(size=(8, 1000))
    poles = [[1, -1.8 * np.cos(2 * np.pi * hertz / 100), 0.81] for hertz in (5, 20)]
    return np.concatenate(
        [lfilter([1], poles[c], own) for c, own in zip(CLASSES, noise, strict=True)]
    )


def example(samples, rate=100, given=True, **channel):
    stretches = np.column_stack([MARKS.onsets, MARKS.durations]) if given else None
    recording = Recording(80, emg=(Channel("x", samples, rate, **channel),), stretches=stretches)
    return Example("x", "x", stored(TASK.extract_features(recording)[0]), MARKS)


def trained(kind=kinds.Autoregression, **settings):
    return fit(TASK, kind(restarts=1, max_iterations=4, **settings), [example(hum(0))])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_classifies_stretches_and_finds_them(kind):
    model = trained(kind)
    outcome = outcome_of(model, example(hum(1)))
    np.testing.assert_array_equal(outcome.prediction.annotations.labels, EXPECTED)
    metrics = TASK.metrics([outcome], np.random.default_rng(0))
    json.dumps(metrics, allow_nan=False)
    assert metrics["confusion"] == [[4, 0, 0], [0, 0, 0], [0, 0, 4]]
    found = outcome_of(model, example(hum(1), given=False)).prediction.annotations
    assert found.labels.tolist() == [2, 0, 2, 0, 2, 0]
    np.testing.assert_allclose(found.onsets, [0, 10, 30, 40, 50, 70], atol=1.5)
    assert found.durations.sum() == pytest.approx(80, abs=1)


def test_a_long_signal_is_searched_in_windows(monkeypatch):
    model, trace = trained(), example(hum(1), given=False).features
    whole = model.predict(trace, "viterbi").annotations
    monkeypatch.setattr(bank, "_STEPS_AT_ONCE", 1700)
    np.testing.assert_allclose(
        model.predict(trace, "viterbi").annotations.onsets, whole.onsets, atol=0.1
    )


def test_another_rate_and_gain_give_the_same_labels():
    other = example(1e5 * resample_poly(hum(1), 64, 25) + 7, rate=256)
    np.testing.assert_array_equal(
        outcome_of(trained(), other).prediction.annotations.labels, EXPECTED
    )


def test_the_same_seed_gives_the_same_bytes():
    assert as_bytes(trained()) == as_bytes(trained())


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("kind", [kinds.Autoregression, kinds.Discrete])
def test_a_stretch_without_signal_is_marked(kind, given):
    samples = hum(1)
    samples[3000:4000] = np.nan
    prediction = outcome_of(trained(kind), example(samples, given=given)).prediction
    assert prediction.annotations.onsets[prediction.columns["missing"]] == pytest.approx(
        [30], abs=1.5
    )
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)


def test_a_stretch_too_short_for_its_models_is_marked():
    model = trained(kinds.Mixture, topology="left-to-right", states=4)
    trace = replace(example(hum(1)).features, stretches=np.array([[0, 0.5], [10, 10], [500, 5]]))
    assert model.predict(trace, "viterbi").columns["missing"].tolist() == [True, False, True]


def test_unfit_signals_are_refused():
    with pytest.raises(InputError, match=r"sampled at 50 Hz.*trained at 100 Hz"):
        outcome_of(trained(), example(hum(1)[::2], rate=50))
    with pytest.raises(InputError, match="no known unit"):
        outcome_of(trained(amplitude="absolute"), example(hum(1), calibrated=False))
    with pytest.raises(InputError, match="exactly one channel, not 0"):
        TASK.extract_features(Recording(80))[0]


def test_a_found_stretch_is_compared_with_the_label_that_covers_most_of_it():
    marks = Annotations(
        np.array([0.0, 8, 76]), np.array([12.0, 25, 10]), np.zeros(3, int), TASK.labels
    )
    outcome = Outcome("x", "x", Prediction(marks, np.empty(0)), MARKS)
    assert TASK.references(outcome).tolist() == [2, 0, -1]
