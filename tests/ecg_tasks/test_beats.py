import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.signal import resample_poly
from sklearn.naive_bayes import GaussianNB

from cohorts import as_bytes, fit, stored
from ecg_tasks.study import outcome_of
from physiohmm.errors import InputError
from physiohmm.io.archive import KINDS
from physiohmm.io.records import Example
from physiohmm.models import kinds
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.recipes.beats import lead_samples
from physiohmm.plugins import register_classifier
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.recording import Recording
from physiohmm.tasks.beats.annotations import read_beat_classes
from physiohmm.tasks.beats.classes import F, N, Q, S, V
from physiohmm.tasks.beats.models import hybrid
from physiohmm.tasks.beats.models.bank import balanced_sample
from physiohmm.tasks.beats.models.hybrid import AffinityChain
from physiohmm.tasks.beats.scoring import beat_table, ec57
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.trained import TrainedModel

TASK = BeatsTask()
HYBRID = Hybrid(members=2, passes=30)


@pytest.fixture(scope="module")
def examples(folder, recordings):
    marks = [read_beat_classes(folder / f"{number}.atr") for number in range(3)]
    features = [stored(TASK.extract_features(recording)[0]) for recording in recordings]
    return [Example(str(i), str(i), features[i], marks[i]) for i in range(3)]


@pytest.fixture(scope="module")
def model(examples):
    return fit(TASK, HYBRID, examples[:2])


@pytest.fixture(scope="module")
def builtin():
    return TrainedModel.load(TASK.builtin_file).predictor


def beats(times, labels, durations=0.0):
    return Annotations(
        np.array(times, float), np.zeros(len(times)) + durations, np.array(labels), TASK.labels
    )


@pytest.mark.parametrize(
    "kind",
    [kinds.Discrete, kinds.Mixture, kinds.Autoregression, kinds.Mealy, kinds.Duration],
)
def test_every_bank_finds_ventricular_beats_and_never_names_an_unseen_class(kind, examples):
    bank = fit(TASK, kind(states=5, restarts=1, max_iterations=3), examples[:2])
    outcome = outcome_of(bank, examples[2])
    assert TASK.metrics([outcome], np.random.default_rng(0))["f1"]["V"] > 0.9
    assert not outcome.prediction.probabilities[:, Q].any()


@pytest.mark.parametrize("decoder", ["viterbi", "posterior"])
def test_the_hybrid_classifies_a_new_subject_from_detected_beats(decoder, model, examples):
    metrics = TASK.metrics([outcome_of(model, examples[2], decoder)], np.random.default_rng(0))
    json.dumps(metrics, allow_nan=False)
    assert metrics["beat_source"] == "detected"
    assert metrics["detection"]["f1"] == 1
    assert min(metrics["f1"][label] for label in "NV") > 0.9
    assert metrics["f1"]["S"] > 0.7


def test_the_same_seed_gives_the_same_bytes(model, examples):
    assert as_bytes(fit(TASK, HYBRID, examples[:2])) == as_bytes(model)


def test_rate_gain_and_polarity_do_not_change_the_classes(model, examples, recordings, changed):
    other = changed(-1e-4 * resample_poly(recordings[2].ecg[0].samples, 2, 1) + 5, rate=500)
    labels = [
        model.predict(features, "posterior").annotations.labels
        for features in (examples[2].features, TASK.extract_features(other)[0])
    ]
    np.testing.assert_array_equal(*labels)


@pytest.mark.parametrize("fault", [np.nan, 0])
def test_given_beats_in_a_fault_are_missing_and_no_interval_spans_it(
    fault, model, examples, changed
):
    times = examples[2].reference.onsets
    features = TASK.extract_features(replace(changed(fault=fault), beats=times))[0]
    missing = model.predict(features, "posterior").columns["missing"]
    assert missing[(times > 30) & (times < 40)].all()
    assert not missing[(times < 26) | (times > 44)].any()
    assert np.isnan(features.intervals[np.flatnonzero(missing)[-1] + 1])


@pytest.mark.parametrize("times", [None, [5.0], [5.0, 6.0], [500.0]])
@pytest.mark.parametrize("alive", [False, True])
def test_dead_channels_and_lone_beats_get_valid_predictions(times, alive, model, changed):
    recording = changed() if alive else changed(np.zeros(20_000))
    features = TASK.extract_features(replace(recording, beats=times and np.array(times)))[0]
    prediction = model.predict(features, "viterbi")
    assert prediction.probabilities.shape == (len(features.times), 5)
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)
    assert prediction.columns["missing"].all() == (not alive or times == [500.0])


def test_a_long_recording_is_classified_in_parts_with_the_same_result(model, examples, monkeypatch):
    whole = model.predict(examples[2].features, "posterior").probabilities
    monkeypatch.setattr(hybrid, "_BEATS_AT_ONCE", 40)
    np.testing.assert_allclose(
        model.predict(examples[2].features, "posterior").probabilities, whole
    )


def test_a_classifier_ignores_features_that_are_newer_than_itself(examples):
    older = [
        replace(e, features=replace(e.features, context=e.features.context[:, :79]))
        for e in examples
    ]
    register_classifier("bayes", GaussianNB())
    model = fit(TASK, KINDS["bayes"](), older[:2])
    then, now = (model.predict(e[2].features, "posterior").probabilities for e in (older, examples))
    np.testing.assert_array_equal(then, now)


def test_the_built_in_model_is_small_and_reads_all_of_todays_features(builtin, examples):
    assert TASK.builtin_file.stat().st_size < 3e6
    assert builtin.estimator.classifier.n_context == examples[0].features.context.shape[1]


def test_the_built_in_model_classifies_synthetic_beats(builtin, examples):
    outcomes = [outcome_of(builtin, example, "posterior") for example in examples]
    scores = TASK.metrics(outcomes, np.random.default_rng(0))["f1"]
    assert min(scores["N"], scores["V"]) > 0.9
    assert not any((outcome.prediction.annotations.labels == Q).any() for outcome in outcomes)


@pytest.mark.parametrize("is_paced", [False, True])
def test_the_built_in_model_tells_pacing_from_bundle_branch_block_in_ten_seconds(
    is_paced, builtin, changed
):
    rng, times = np.random.default_rng(0), np.arange(2500) / 250
    # Each wave's centre and width in seconds, and its height. Only the first one differs.
    waves = [(-0.07, 0.004, 1.5) if is_paced else (-0.19, 0.022, 0.12)]
    waves += [(-0.015, 0.02, 0.8), (0.025, 0.02, 0.7), (0.29, 0.055, -0.4)]
    lags = times[:, None] - np.arange(0.5, 9.6, 0.9)
    ecg = sum(size * np.exp(-0.5 * ((lags - at) / width) ** 2) for at, width, size in waves)
    features = TASK.extract_features(changed(ecg.sum(axis=1) + rng.normal(0, 0.01, 2500)))[0]
    labels = builtin.predict(features, "posterior").annotations.labels
    assert labels.tolist() == [Q if is_paced else N] * 11


def test_the_recipe_takes_records_201_and_202_for_one_person(folder, tmp_path):
    with pytest.raises(InputError, match="no WFDB records"):
        lead_samples(tmp_path)
    for name in ("200", "201", "202"):
        (tmp_path / f"{name}.hea").write_bytes((folder / "0.hea").read_bytes())
    subjects = {sample.recording: sample.subject for sample in lead_samples(tmp_path)}
    assert subjects == {"200-II": "200", "201-II": "201", "202-II": "201"}


def test_bad_studies_are_refused(examples):
    with pytest.raises(InputError, match="`ecg`"):
        TASK.extract_features(Recording(10))[0]
    with pytest.raises(InputError, match="no label"):
        fit(TASK, HYBRID, [replace(examples[0], reference=beats([900], [N]))])


def test_ec57_by_hand():
    reference = beats([1, 2, 3, 4, 5, 6, 10], [N, V, V, F, S, N, -1], [0, 0, 0, 0, 0, 0, 3])
    # 3 is missed by 0.2 s, which makes 3.2 extra; 11 lies in flutter.
    table = beat_table(beats([1.1, 2, 3.2, 4, 5, 6, 11], [N, V, V, V, S, S, V]), reference)
    scores = ec57(table)
    assert (scores["detection"]["missed"], scores["detection"]["extra"]) == (1, 1)
    assert (scores["ec57"]["V"]["sensitivity"], scores["ec57"]["V"]["precision"]) == (0.5, 0.5)
    assert (scores["ec57"]["S"]["sensitivity"], scores["ec57"]["S"]["precision"]) == (1, 0.5)
    assert scores["ec57"]["Q"]["f1"] is None


def test_the_chain_weighs_paths_by_affinity_and_probability():
    rng = np.random.default_rng(0)
    affinity, alone = rng.uniform(0.2, 3, (3, 3)), rng.dirichlet(np.ones(3), 4)
    expected = np.zeros((4, 3))
    for path in product(range(3), repeat=4):
        expected[range(4), path] += (
            alone[range(4), path].prod() * affinity[path[:-1], path[1:]].prod()
        )
    lattice = AffinityChain(affinity).lattice(np.log(alone))
    np.testing.assert_allclose(lattice.posteriors(), expected / expected[0].sum())


def test_no_recording_crowds_the_others_out_of_a_class():
    labels = [np.full(1000, S), np.array([S, -1, S, S]), np.full(4, V)]
    rows = balanced_sample(labels, np.random.default_rng(0), most=10)
    assert [len(own) for own in rows] == [7, 3, 4]
