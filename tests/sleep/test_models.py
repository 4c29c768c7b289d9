"""Every kind of sleep model, on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest

import cohorts
from cohorts import example
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.models import kinds
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Hybrid
from physiohmm.tasks.sleep.features.sets import gain_dependent
from physiohmm.tasks.sleep.scoring.tables import statistics_table
from physiohmm.tasks.sleep.task import SleepTask

KINDS = [
    kinds.Discrete(restarts=2, states=2),
    kinds.Mixture(restarts=1),
    kinds.Autoregression(restarts=1),
    kinds.Mealy(restarts=1),
    kinds.Duration(restarts=1, longest=8),
    Hybrid(members=2, hidden=16, passes=60),
]
VARIANTS = [
    kinds.Discrete(restarts=1, quantizer="lvq", context=True),
    kinds.Discrete(restarts=1, projection=False, scaling=False, codewords=24),
    kinds.Discrete(supervised=False),
    kinds.Discrete(restarts=1, training="viterbi", states=2, topology="left-to-right"),
    kinds.Discrete(restarts=1, training="conditional", topology=[[1, 1], [0, 1]]),
    kinds.Mixture(restarts=1, states=2, components=2, covariance="tied", start="discrete"),
    kinds.Mixture(restarts=1, states=3, covariance="diagonal", start="cuts", topology="cyclic"),
    kinds.Duration(restarts=1, law="table", longest=5),
    Hybrid(members=2, hidden=16, passes=60, context=False),
]
every_kind = pytest.mark.parametrize("design", KINDS, ids=lambda design: design.kind)
TRAINING, TEST = [example(seed) for seed in range(6)], example(9)


def fit(design, examples=TRAINING):
    return cohorts.fit(SleepTask(), design, examples)


def changed(own, change, **fields):
    values = change(own.features.values.copy())
    return replace(own, features=replace(own.features, values=values, **fields))


def hypnogram(model, own=TEST):
    return model.predict(own.features, "viterbi").annotations.labels


@pytest.mark.parametrize("design", KINDS + VARIANTS, ids=lambda design: design.kind)
def test_learns_and_survives_storage(design, tmp_path):
    model = fit(design)
    assert (hypnogram(model) == TEST.reference.labels).mean() > 0.75
    archive.save(tmp_path / "model.npz", model)
    stored = archive.load(tmp_path / "model.npz").predict(TEST.features, "posterior")
    np.testing.assert_allclose(
        stored.probabilities, model.predict(TEST.features, "posterior").probabilities
    )


@every_kind
@pytest.mark.parametrize("change", [lambda x: x * 1e-6, lambda x: x + 1e6], ids=["tiny", "far"])
def test_units_do_not_change_the_hypnogram(design, change):
    model = fit(design, [changed(own, change) for own in TRAINING])
    assert (hypnogram(model, changed(TEST, change)) == hypnogram(fit(design))).all()


@every_kind
def test_faulty_features_do_not_spoil_training(design):
    def spoil(values):
        values[3, 0], values[20:24], values[:, 4], values[:, 5] = 1e15, np.nan, 7, np.nan
        return values

    model = fit(design, [changed(own, spoil) for own in TRAINING])
    assert (hypnogram(model, changed(TEST, spoil)) == TEST.reference.labels).mean() > 0.65


@every_kind
def test_a_stage_absent_from_training_is_not_predicted(design):
    def without_n1(own):
        labels = np.where(own.reference.labels == 1, -1, own.reference.labels)
        return replace(own, reference=replace(own.reference, labels=labels))

    model = fit(design, list(map(without_n1, TRAINING)))
    prediction = model.predict(example(1).features, "posterior")
    assert 1 in example(1).reference.labels
    assert prediction.probabilities.shape == (150, 5)
    assert 1 not in prediction.annotations.labels


@every_kind
def test_a_recording_of_one_epoch(design):
    short = changed(TEST, lambda x: x[:1], onsets=TEST.features.onsets[:1])
    assert fit(design).predict(short.features, "viterbi").probabilities.sum() == pytest.approx(1)


def test_gain_matters_only_when_amplitudes_are_asked_for():
    names = tuple(f"eeg1_log_{letter}" for letter in "abcdef")
    nights = [changed(own, np.copy, names=names) for own in [*TRAINING, TEST]]
    louder = changed(nights[-1], lambda x: x + 3, uncalibrated=("C3",))
    model = fit(KINDS[0], nights[:-1])
    assert (hypnogram(model, louder) == hypnogram(model, nights[-1])).all()
    with pytest.raises(InputError, match=r"'C3' is unknown.*`units`"):
        hypnogram(fit(kinds.Discrete(amplitude="absolute"), nights[:-1]), louder)


def test_a_night_unlike_the_training_nights_is_flagged():
    model = fit(KINDS[1], [example(seed) for seed in range(20, 40)])
    usual = [model.predict(example(s).features, "viterbi").details["novelty"] for s in range(10)]
    odd = changed(TEST, lambda x: 4 * x[:, ::-1])
    assert max(usual) < 1 < model.predict(odd.features, "viterbi").details["novelty"]


def test_only_the_channels_that_a_model_reads_count_as_signal():
    def named(own, extra=()):
        names = (*(f"eeg1_{x}" for x in "abc"), *(f"eog1_{x}" for x in "def"), *extra)
        return changed(own, lambda x: np.hstack([x, x[:, : len(extra)]]), names=names)

    model, night = fit(KINDS[0], list(map(named, TRAINING))), named(TEST, ["emg1_a"]).features
    night.values[:2, :3] = night.values[1, :6] = np.nan
    columns = model.predict(night, "viterbi").columns
    assert columns["missing"][:3].tolist() == [False, True, False]
    assert columns["lost_channels"][:3].tolist() == [1, 2, 0]
    night.values[:, 6] = np.nan
    assert model.predict(night, "viterbi").columns["missing"].sum() == 1


@every_kind
def test_a_model_uses_the_channels_that_remain_and_is_less_sure(design):
    names = tuple(f"{band}_{lead}" for lead in ("fpz_cz", "pz_oz") for band in "abc")
    training = [changed(night, np.copy, names=names) for night in TRAINING]
    training[0].features.values[:30, :3] = np.nan
    model, night = fit(design, training), changed(TEST, np.copy, names=names).features
    intact = model.predict(night, "posterior")
    night.values[:, 3:] = np.nan
    prediction = model.predict(night, "posterior")
    assert not prediction.columns["missing"].any()
    assert (prediction.columns["lost_channels"] == 1).all()
    assert (prediction.annotations.labels == TEST.reference.labels).mean() > 0.55
    assert prediction.probabilities.max(axis=1).mean() < intact.probabilities.max(axis=1).mean()
    night.values[:] = np.nan
    assert model.predict(night, "posterior").probabilities.max(axis=1).mean() < 0.5


@pytest.mark.parametrize("design", [KINDS[0], KINDS[-1]], ids=lambda design: design.kind)
def test_intervals_are_given_from_twelve_subjects_and_not_from_six(design):
    def intervals(n_subjects):
        model = fit(design, [example(seed, 60) for seed in range(20, 20 + n_subjects)])
        outcome = Outcome("n", "s", model.predict(TEST.features, "posterior"), TEST.reference)
        table = statistics_table([outcome], SleepTask().stages).set_index("statistic")
        return table.loc["stage_changes", ["low", "mean", "high"]].tolist()

    (low, mean, high), few = intervals(12), intervals(6)
    assert low < mean < high
    assert np.isnan(few).tolist() == [True, False, True]


def test_a_tables_logarithms_count_as_gain_dependent():
    names = ("fpz_cz_log_delta", "fpz_cz_rel_delta", "alpha_db", "analog", "eeg1_spindle_peak")
    assert gain_dependent(names) == ("fpz_cz_log_delta", "alpha_db")


def test_a_channel_that_training_never_had_is_not_needed():
    names = tuple(f"{lead}_{band}" for lead in ("eeg1", "eog1") for band in "abc")
    without = [changed(n, lambda x: x * [1, 1, 1, *[np.nan] * 3], names=names) for n in TRAINING]
    model = fit(KINDS[0], without)
    assert not model.predict(without[0].features, "viterbi").columns["missing"].any()


def test_a_stray_blank_is_tolerated_and_a_blank_column_is_not():
    model, night = fit(KINDS[0], TRAINING), changed(TEST, np.copy).features
    night.values[::3, 0] = np.nan
    assert not model.predict(night, "viterbi").columns["missing"].any()
    night.values[:, 0] = np.nan
    assert model.predict(night, "viterbi").columns["missing"].all()


@pytest.mark.parametrize("design", [KINDS[0], KINDS[-1]], ids=lambda design: design.kind)
def test_a_channel_that_only_one_training_subject_has(design):
    names = tuple(f"{lead}_{band}" for lead in ("eeg1", "eog1") for band in "abc")
    dead = [changed(n, lambda x: x * [1, 1, 1, *[np.nan] * 3], names=names) for n in TRAINING[1:3]]
    model = fit(design, [changed(TRAINING[0], np.copy, names=names), *dead])
    assert (
        hypnogram(model, changed(TEST, np.copy, names=names)) == TEST.reference.labels
    ).mean() > 0.5


@pytest.mark.parametrize("decoder", ["posterior", "viterbi"])
def test_entering_only_the_errors_does_not_spoil_the_other_epochs(decoder):
    model, night = fit(KINDS[0], TRAINING[:3]), example(9, 900)
    truth, before = (
        night.reference.labels,
        model.predict(night.features, decoder).annotations.labels,
    )
    entered = (before != truth) & (np.arange(900) < 450)
    after = model.predict(night.features, decoder, np.where(entered, truth, -1)).annotations.labels
    assert (after == truth)[entered].all()
    assert (after != truth).sum() <= 1.1 * (before != truth)[~entered].sum()
