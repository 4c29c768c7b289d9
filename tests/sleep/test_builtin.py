"""The built-in model with further channels, and as the start of a hybrid."""

from dataclasses import replace

import numpy as np
import pytest

import cohorts
import physiohmm
from physiohmm.datasets.synthetic_sleep import write_night
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.io.samples import read_samples
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline import builtin_recipe as recipe
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.sleep.features.extract import extract_features
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.models.augmentation import pieces
from physiohmm.tasks.sleep.task import SleepTask

EEG, EOG = "EEG C4-M1", "EOG E1-M2"
QUICK = Hybrid(members=2, passes=1)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    paths = [(folder / f"{n}.edf", folder / f"{n}-stages.edf") for n in range(2)]
    for number, pair in enumerate(paths):
        write_night(*pair, seed=0, subject=number, night=1, hours=1)
    return paths


@pytest.fixture(scope="module")
def sleep_edf(real_data):
    """Two nights of the built-in model's training, with its features and under other names."""
    nights = recipe.read_nights(read_samples(real_data / "sleep-edf-features/samples.tsv")[::80])
    renamed = [replace(night, recording="x", subject=f"s{n}") for n, night in enumerate(nights)]
    return [recipe.recorded_as(night, *recipe.log_powers(night)) for night in renamed]


def examples(files, task):
    nights = []
    for number, (signal, stages) in enumerate(files):
        table = extract_features(physiohmm.read_recording(signal, eeg=EEG), 30)
        labels = task.read_hypnogram(stages, onsets=table.onsets)
        nights.append(Example(f"n{number}", f"s{number}", table, labels))
    return nights


def test_an_eog_is_used_where_it_is_given_and_not_missed_where_it_is_not(files):
    recording = physiohmm.read_recording(files[0][0], eeg=EEG, eog=EOG)
    assert set(builtin.OPTIONAL[-5:]) < set(physiohmm.sleep_features(recording))
    alone, both = physiohmm.stage(files[0][0], EEG), physiohmm.stage(recording)
    assert not np.allclose(alone.hypnogram.p_REM, both.hypnogram.p_REM, atol=0.01)
    assert alone.hypnogram.lost_channels.median() == both.hypnogram.lost_channels.median() == 0
    flat = replace(recording.eog[0], samples=np.zeros_like(recording.eog[0].samples))
    staged = physiohmm.stage(replace(recording, eog=(flat,)))
    assert f"{EOG}: no usable signal in 100% of the epochs" in staged.notes
    dead = staged.hypnogram
    np.testing.assert_allclose(dead.p_REM, alone.hypnogram.p_REM, atol=1e-4)
    assert dead.lost_channels.min() == 1


@pytest.mark.parametrize("stages", ["aasm", "wake-rem-nrem"])
def test_a_few_wrong_labels_do_not_undo_the_built_in_model(files, stages):
    task = SleepTask(TaskSettings(stages=stages))
    train, test = examples(files, task)
    wrong = np.where(np.arange(len(train.reference.labels)) < 4, 1, -1)
    model = cohorts.fit(
        task, QUICK, [replace(train, reference=replace(train.reference, labels=wrong))]
    )
    assert model.estimator.settings.pretrained
    start = model.start.probabilities(test.features, len(task.labels)).argmax(axis=1)
    assert (model.predict(test.features, "posterior").annotations.labels == start).mean() > 0.85


@pytest.mark.parametrize(
    ("settings", "change", "cause"),
    [
        ({"stages": "rk"}, {}, "AASM stages"),
        ({}, {"subject": "SC400"}, "trained on the subject of 'n0'"),
    ],
)
def test_it_starts_from_scratch_where_it_must(files, settings, change, cause):
    stages = SleepTask(TaskSettings(**settings)).stages
    nights = [replace(night, **change) for night in examples(files, SleepTask())]
    assert builtin.start_for(nights, stages, 30, None) is None
    with pytest.raises(InputError, match=cause):
        builtin.start_for(nights, stages, 30, True)


def test_a_study_that_tests_on_one_of_its_subjects_starts_from_scratch(files, tmp_path):
    def pretrained(tested):
        rows = [
            {"recording": f"n{n}", "signal": signal, "annotation": stages, "eeg": EEG}
            for n, (signal, stages) in enumerate(files)
        ]
        rows[0] |= {"subject": "ours", "split": "train"}
        rows[1] |= {"subject": tested, "split": "test"}
        study = cohorts.plan(cohorts.write_study(tmp_path, rows, models=None, folds=None))
        return study.models["default"].pretrained

    assert (pretrained("SC400"), pretrained("another")) == (False, None)


def test_it_knows_its_training_nights_under_any_name(files, sleep_edf):
    model, rng = builtin.predictor(), np.random.default_rng(0)
    for night in sleep_edf:
        values = night.features.values
        louder = replace(night.features, values=values + 3 + rng.normal(0, 0.005, values.shape))
        other_signal = replace(night.features, values=rng.normal(size=values.shape))
        assert model.knows(replace(night, features=louder, reference=None))
        assert model.knows(replace(night, features=other_signal))
        assert not model.knows(replace(night, features=other_signal, reference=None))
    assert not any(map(model.knows, examples(files, SleepTask())))


def test_a_nap_keeps_the_n3_of_its_whole_night(sleep_edf):
    """These are training nights, so this guards against scaling by the nap and is no result."""
    model = builtin.predictor()
    night = recipe.recorded_as(sleep_edf[0], sleep_edf[0].features.values[:, :5], None, None)

    def n3(recordings):
        predictions = (model.predict(part.features, "viterbi") for part in recordings)
        return sum((prediction.annotations.labels == 3).sum() for prediction in predictions)

    assert n3(pieces(night, recipe.NAP)) > 0.8 * n3([night]) > 50


def test_the_recipe_runs(real_data):
    nights = recipe.read_nights(read_samples(real_data / "sleep-edf-features/samples.tsv")[:8:2])
    model = recipe.train(nights[:3], Hybrid(members=2, passes=15, hidden=32)).predictor
    test = recipe.recorded_as(nights[3], recipe.log_powers(nights[3])[0], None, None)
    labels = model.predict(test.features, "viterbi").annotations.labels
    assert (labels == test.reference.labels).mean() > 0.55
    assert not model.knows(test)
