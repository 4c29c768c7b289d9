import json
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from cohorts import as_bytes, fit, stored
from ecg_tasks.study import outcome_of
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.models import kinds
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.recipes.waves import read_leads
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import runs
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.waves.annotations import read_wave_boundaries
from physiohmm.tasks.waves.cycle import cycle
from physiohmm.tasks.waves.features import Leads
from physiohmm.tasks.waves.models import delineation
from physiohmm.tasks.waves.models.augmentation import augmented
from physiohmm.tasks.waves.reference import WaveAnnotations, boundaries, marked_spans, state_path
from physiohmm.tasks.waves.scoring.intervals import beat_intervals
from physiohmm.tasks.waves.task import WavesTask

TASK = WavesTask()
MIXTURE = kinds.Mixture(components=1, restarts=1, max_iterations=3)
HYBRID = Hybrid(members=2, hidden=32, passes=16)
P, QRS, T = range(3)


@pytest.fixture(scope="module")
def examples(folder, recordings):
    marks = [read_wave_boundaries(folder / f"{number}.waves") for number in range(3)]
    return [
        stored(Example(str(i), str(i), TASK.extract_features(recordings[i])[0], marks[i]))
        for i in range(3)
    ]


@pytest.fixture(scope="module")
def model(examples):
    return fit(TASK, MIXTURE, examples[:2])


@pytest.fixture(scope="module")
def hybrid(examples):
    return fit(TASK, HYBRID, examples[:2])


@pytest.fixture(scope="module")
def builtin():
    return TrainedModel.load(TASK.builtin_file).predictor


def waves(*rows):
    onsets, ends, labels = np.array(rows).T
    return Annotations(onsets, ends - onsets, labels.astype(int), TASK.labels)


def scores_of(outcome):
    metrics = TASK.metrics([outcome], np.random.default_rng(0))
    json.dumps(metrics, allow_nan=False)
    return metrics


def assert_in_order(marks):
    assert (np.diff(boundaries(marks).ravel()) > -1e-9).all()
    assert (marks.durations > 0).all()
    pairs = set(zip(marks.labels[:-1], marks.labels[1:], strict=True))
    assert pairs <= {(P, QRS), (QRS, T), (T, P), (T, QRS)}


@pytest.mark.parametrize("kind", [kinds.Discrete, kinds.Autoregression, kinds.Mealy])
def test_other_kinds_find_the_complexes(kind, examples):
    fitted = fit(TASK, kind(restarts=1, max_iterations=2), examples[:1])
    assert scores_of(outcome_of(fitted, examples[2]))["boundaries"]["QRS onset"]["f1"] > 0.95


def test_explicit_durations_find_the_complexes(examples):
    design = kinds.Duration(states=2, longest=10, restarts=1, max_iterations=2)
    outcome = outcome_of(fit(TASK, design, examples[:1]), examples[2])
    assert scores_of(outcome)["boundaries"]["QRS onset"]["f1"] > 0.95


@pytest.mark.parametrize("decoder", ["viterbi", "posterior"])
@pytest.mark.parametrize("name", ["model", "hybrid"])
def test_boundaries_are_found_and_an_absent_p_is_absent(name, decoder, examples, request):
    outcome = outcome_of(request.getfixturevalue(name), examples[2], decoder)
    assert_in_order(outcome.prediction.annotations)
    for own in scores_of(outcome)["boundaries"].values():
        assert own["f1"] > 0.95
        assert abs(own["mean_ms"]) < 16  # two steps
    (with_p,) = TASK.tables([outcome])["intervals"]["beats_with_p"]
    assert with_p == pytest.approx((examples[2].reference.labels == P).sum(), abs=3)
    assert (TASK.references(outcome) == outcome.prediction.annotations.labels).mean() > 0.97


@pytest.mark.parametrize(("gain", "noise", "least_for_p"), [(1, 0, 0.9), (-1e-3, 0.04, 0.8)])
def test_the_built_in_model_marks_simulated_waves(
    gain, noise, least_for_p, builtin, examples, recordings, changed
):
    assert TASK.builtin_file.stat().st_size < 2e6
    samples = recordings[2].ecg[0].samples
    hiss = noise * np.ptp(samples) * np.random.default_rng(0).normal(size=len(samples))
    features, _ = TASK.extract_features(changed(gain * (samples + hiss)))
    outcome = outcome_of(builtin, replace(examples[2], features=features), "posterior")
    for name, scores in scores_of(outcome)["boundaries"].items():
        assert scores["f1"] > (least_for_p if name.startswith("P") else 0.98), name
        assert abs(scores["mean_ms"]) < 25, name


def test_the_recipe_gives_each_lead_its_own_marks_and_names_one_that_it_lacks(
    folder, examples, tmp_path, capsys
):
    for source, name in {"0.hea": "0.hea", "0.dat": "0.dat", "0.waves": "0.II"}.items():
        shutil.copy(folder / source, tmp_path / name)
    (example,) = read_leads(tmp_path, ["II", "V2"])
    assert (example.recording, example.subject) == ("0-II", "0")
    np.testing.assert_array_equal(example.reference.onsets, examples[0].reference.onsets)
    assert "left out 0-V2" in capsys.readouterr().err


def test_the_marks_of_an_altered_copy_follow_its_waves():
    parts = np.tile(np.repeat(range(6), [12, 6, 10, 12, 20, 50]), 8)
    # Only the complexes show, and they are so tall that no added noise comes near them.
    beat = np.concatenate([np.zeros(36), 100 * np.hanning(20), np.zeros(164)])
    ecg, rng, n_p_waves = np.tile(beat, 8), np.random.default_rng(0), set()
    for _ in range(60):
        copy, moved = augmented(ecg, parts, rng)
        assert cycle(1).arcs[moved[:-1], moved[1:]].all()
        complexes, slopes = runs(moved == 2), abs(np.gradient(copy))[::2]
        assert (len(complexes), len(slopes)) == (8, len(moved))
        heights = [slopes[start:stop].max() for start, stop in complexes]
        assert min(heights) > 2 * slopes[moved == 0].max(initial=0)
        n_p_waves.add(len(runs(moved == 0)))
    assert {0, 8} < n_p_waves
    np.testing.assert_array_equal(ecg, np.tile(beat, 8))


def test_the_same_seed_gives_the_same_bytes(examples):
    brief = HYBRID.model_copy(update={"passes": 1})
    assert as_bytes(fit(TASK, brief, examples[:1])) == as_bytes(fit(TASK, brief, examples[:1]))


def test_windows_change_nothing(model, examples, monkeypatch):
    whole = model.predict(examples[2].features, "viterbi").annotations
    monkeypatch.setattr(delineation, "WINDOW", 777)
    pieced = model.predict(examples[2].features, "viterbi").annotations
    np.testing.assert_array_equal(pieced.labels, whole.labels)
    np.testing.assert_allclose(boundaries(pieced), boundaries(whole), atol=0.004)


@given(st.integers(0, 1000), st.integers(1, 1500), st.sampled_from(["viterbi", "posterior"]))
def test_the_order_holds_even_in_noise(hybrid, seed, length, decoder):
    noise = np.random.default_rng(seed).normal(0, 0.2, length).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delineation, "WINDOW", 400)
        patch.setattr(delineation, "_LOOKAHEAD", 3)
        assert_in_order(hybrid.predict(Leads((noise,), np.empty(0)), decoder).annotations)


def test_rate_and_gain_hardly_move_a_boundary(model, examples, recordings, changed):
    other = changed(1e-4 * resample_poly(recordings[2].ecg[0].samples, 36, 25), rate=360)
    own, moved = (
        model.predict(f, "viterbi").annotations
        for f in (examples[2].features, TASK.extract_features(other)[0])
    )
    shifts = abs(boundaries(own)[:, None] - boundaries(moved)).min(axis=1)
    assert np.quantile(shifts, 0.95) < 0.002


@pytest.mark.parametrize("fault", [np.nan, 0])
def test_a_fault_holds_no_wave_and_no_interval_spans_it(fault, model, changed):
    outcome = outcome_of(model, Example("x", "x", TASK.extract_features(changed(fault=fault))[0]))
    times, tables = boundaries(outcome.prediction.annotations), TASK.tables([outcome])
    assert not ((times[:, 1] > 30) & (times[:, 0] < 40)).any()
    assert outcome.prediction.columns["missing"].any()
    assert np.nanmax(tables["beat_intervals"]["rr_ms"]) < 2000
    assert 10 <= tables["unusable"]["duration"][0] <= 14


def test_a_dead_channel_has_no_waves(model, examples, changed):
    dead = replace(examples[2], features=TASK.extract_features(changed(np.zeros(20_000)))[0])
    outcome = outcome_of(model, dead)
    assert TASK.tables([outcome])["intervals"].beats.tolist() == [0]
    assert scores_of(outcome)["boundaries"]["QRS end"]["sensitivity"] == 0


@pytest.mark.parametrize("design", [MIXTURE, HYBRID])
def test_learning_from_some_beats_whose_t_waves_have_no_onset(design, examples):
    def partly(full):
        kept = (np.cumsum(np.append(True, full.labels[:-1] == T)) % 4) < 2
        is_t, durations = full.labels[kept] == T, full.durations[kept]
        onsets, marked = full.onsets[kept] + is_t * durations / 2, np.c_[~is_t, is_t | True]
        return WaveAnnotations(
            onsets, durations / (1 + is_t), full.labels[kept], TASK.labels, (), marked
        )

    partial = [replace(own, reference=partly(own.reference)) for own in examples]
    fitted = fit(TASK, design.model_copy(update={"passes": 8}), partial[:2])
    scores = scores_of(outcome_of(fitted, partial[2]))["boundaries"]
    assert (scores["T onset"]["reference"], scores["T onset"]["extra"]) == (0, 0)
    assert min(scores[name]["f1"] for name in ("QRS onset", "T end")) > 0.95
    assert scores_of(outcome_of(fitted, examples[2]))["boundaries"]["T onset"]["f1"] > 0.95


def test_training_needs_every_wave(examples):
    with pytest.raises(InputError, match="no P wave"):
        fit(TASK, MIXTURE, [replace(examples[0], reference=waves((1, 1.1, QRS), (1.2, 1.4, T)))])


def test_states_by_hand():
    marks = waves((0.1, 0.3, P), (0.4, 0.6, QRS), (0.6, 1.0, T), (2.0, 2.2, QRS))
    states, _ = state_path(marks, np.array([0.5, 2.1]), 10, 23, 2)
    assert states.tolist() == [-1, 0, 1, 2, 4, 5, 8, 8, 9, 9, *[10] * 5, *[11] * 5, 4, 5, -1]
    skipped = np.array([0.5, 1.4, 2.1])
    assert (state_path(marks, skipped, 10, 23, 2)[0][10:20] == -1).all()
    np.testing.assert_allclose(marked_spans(marks, skipped), [[0.1, 1.0], [2.0, 2.2]])


def test_scores_by_hand():
    reference = waves((1, 1.1, QRS), (1.2, 1.4, T), (2, 2.1, QRS), (2.2, 2.4, T))
    rows = (0.2, 0.3, P), (1.01, 1.1, QRS), (1.2, 1.6, T), (1.8, 1.9, P), (2.03, 2.1, QRS)
    prediction = Prediction(waves(*rows), np.empty(0), details={"beats": np.array([1.05, 2.05])})
    scores = scores_of(Outcome("x", "x", prediction, reference))["boundaries"]
    assert scores["QRS onset"]["mean_ms"] == pytest.approx(20)
    assert scores["QRS onset"]["sd_ms"] == pytest.approx(200**0.5)
    assert scores["P onset"]["extra"] == 1  # The first lies before any mark.
    assert (scores["T end"]["missed"], scores["T end"]["extra"]) == (2, 1)


def test_intervals_by_hand():
    marks = waves((1, 1.1, QRS), (1.2, 1.38, T), (1.48, 1.58, P), (1.64, 1.72, QRS), (1.8, 2.04, T))
    table = beat_intervals(marks, np.empty((0, 2)))
    expected = {
        "rr_ms": [np.nan, 640],
        "pr_ms": [np.nan, 160],
        "qrs_ms": [100, 80],
        "qt_ms": [380, 400],
        "qtc_bazett_ms": [np.nan, 500],
        "qtc_fridericia_ms": [np.nan, 464.159],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, rtol=1e-5)


@pytest.mark.parametrize("entry", [None, 0, 3])
def test_mending_the_breaks_gives_the_best_path_of_the_whole(entry, monkeypatch):
    rng, parts = np.random.default_rng(0), np.tile(np.repeat(range(6), 15), 30)
    parts[[400, 401, 1500, -1]] = 0, 4, 2, 3
    posteriors = np.eye(6)[parts] + rng.uniform(0, 0.5, (len(parts), 6))
    path = delineation.closest_legal_path(posteriors, entry)
    assert cycle(1).arcs[path[:-1], path[1:]].all()
    assert path[0] == (entry or 0)
    monkeypatch.setattr(delineation, "_MENDING", len(parts))
    np.testing.assert_array_equal(path, delineation.closest_legal_path(posteriors, entry))


def test_ten_steps_that_lean_to_t_are_t():
    posteriors = np.tile([0, 0, 0, 0.4, 0.6, 0], (10, 1))
    assert delineation.closest_legal_path(posteriors).tolist() == [4] * 10


@given(st.integers(0, 1000))
def test_the_posterior_decoder_takes_the_best_legal_path(seed):
    posteriors, arcs = np.random.default_rng(seed).dirichlet(np.ones(6), 4), cycle(1).arcs
    legal = [path for path in product(range(6), repeat=4) if arcs[path[:-1], path[1:]].all()]
    best = max(legal, key=lambda path: posteriors[range(4), path].prod())
    assert tuple(delineation.closest_legal_path(posteriors)) == best
