"""A change gives new stamps to the jobs that depend on it, and to no others."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from cohorts import DEMO_DATA, plan, published, run, run_job, write_night, write_study
from physiohmm.pipeline import fingerprints
from physiohmm.pipeline.stamps import Stamps
from physiohmm.tasks import training

TRAINING = {"quantize", "decode", "evaluate", "measure", "report"}
LABELS = TRAINING | {"annotate", "audit"}
EVERYTHING = LABELS | {"load"}
QUICK = {"kind": "discrete", "restarts": 1}


def new_stamps(study):
    """The rules with a stamp that the last run did not write."""
    return {rule for (rule, _), stamp in Stamps(plan(study)).items() if not stamp.path.exists()}


@pytest.fixture
def study(tmp_path, rows):
    """A study that has been run."""
    run(study := write_study(tmp_path, rows))
    return study


@pytest.mark.parametrize(
    ("settings", "rules"),
    [
        ({}, set()),
        ({"seed": 1}, TRAINING | {"audit"}),
        ({"models": {"m": QUICK, "new": {"kind": "mixture"}}}, TRAINING),
        ({"models": {"m": QUICK | {"decoder": "posterior"}}}, TRAINING - {"quantize"}),
        ({"stages": "wake-sleep"}, LABELS),
        ({"epoch": 15}, EVERYTHING),
    ],
)
def test_settings(tmp_path, rows, study, settings, rules):
    assert new_stamps(write_study(tmp_path, rows, **settings)) == rules


def test_another_question_only_measures_again(tmp_path):
    rows = [write_night(tmp_path, seed) | {"arm": "ab"[seed % 2]} for seed in range(6)]
    run(write_study(tmp_path, rows))
    assert new_stamps(write_study(tmp_path, rows, compare="arm")) == {"measure", "report"}


def test_one_more_unscored_night_retrains_nothing(tmp_path, rows, study):
    before = {stamp.path for stamp in Stamps(plan(study)).values()}
    write_study(tmp_path, [write_night(tmp_path, 9) | {"annotation": ""}, *rows])
    after = {stamp.path for stamp in Stamps(plan(study)).values()}
    assert {path.parts[-3] for path in before - after} == {"evaluate", "measure", "report"}


def test_the_order_of_stages_counts(tmp_path, rows):
    study = write_study(tmp_path, rows)
    text = study.read_text()
    study.write_text(f"{text}stages: {{W: W, S: sleep}}")
    run(study)
    study.write_text(f"{text}stages: {{S: sleep, W: W}}")
    assert new_stamps(study) == LABELS


def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, rows, study):
    path = tmp_path / rows[0]["annotation"]
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text(path.read_text().replace("N2", "N3"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert new_stamps(study) == LABELS


def test_mode_links_dates_and_copies_change_nothing(tmp_path, rows, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    write_study(first, [write_night(first, n) for n in range(4)], samples="study.tsv", results=None)
    monkeypatch.chdir(first)
    run(Path("study.yaml"))
    (first / "features0.csv").chmod(0o400)
    os.link(first / "features1.csv", first / "link")
    os.utime(first / "stages2.tsv")
    assert not new_stamps(Path("study.yaml"))
    shutil.copytree(first, second, copy_function=shutil.copyfile)
    monkeypatch.chdir(second)
    assert not new_stamps(Path("study.yaml"))


def test_a_simulated_file_counts_too(tmp_path):
    settings = {"task": "segments", "samples": None, "dataset": "synthetic-ecg"}
    results = run(study := write_study(tmp_path, [], **settings))
    assert not new_stamps(study)
    with (results / "data/subject1/subject1.dat").open("r+b") as signal:
        signal.write(b"edit")
    assert new_stamps(study) == EVERYTHING - {"measure"}  # Only nights have measures.


@pytest.mark.parametrize(
    ("module", "rules"),
    [
        ("reporting/scores.py", {"report"}),
        ("tasks/sleep/report/nights.py", {"report"}),
        ("evaluation/bootstrap.py", {"evaluate", "measure", "report"}),
        ("measures/cycles.py", {"measure", "report"}),
        ("io/exports.py", {"evaluate", "measure", "report"}),
        ("markov/hmm.py", TRAINING),
        ("tasks/sleep/task.py", EVERYTHING),
        ("io/ledger.py", set()),
        ("tasks/beats/task.py", set()),
    ],
)
def test_code(study, monkeypatch, module, rules):
    edit(monkeypatch, module)
    assert new_stamps(study) == rules


def edit(monkeypatch, module):
    assert (fingerprints.PACKAGE / module).is_file()
    checksum = fingerprints._module_checksum
    edited = lambda name: f"{checksum(name)}{name == module or ''}"  # noqa: E731
    monkeypatch.setattr(fingerprints, "_module_checksum", edited)


def test_an_edit_to_a_reader_retrains_only_if_the_features_change(
    tmp_path, rows, study, monkeypatch
):
    before, calls = published(plan(study).results), []
    train_parts = training.train_parts
    monkeypatch.setattr(
        training, "train_parts", lambda *args: calls.append(1) or train_parts(*args)
    )
    edit(monkeypatch, "io/features.py")
    assert new_stamps(study) == EVERYTHING
    assert (published(run(study)), len(calls)) == (before, 0)

    run(study)  # Every job again with nothing changed, as under --forceall.
    assert len(calls) == 3

    shutil.copy(tmp_path / write_night(tmp_path, 9)["features"], tmp_path / rows[0]["features"])
    assert published(run(study)) != before
    assert len(calls) == 5  # The fold that tests that night has the same training data.


# These move bytes or check settings, and no result depends on how they do it.
PLUMBING = (
    *("errors", "registry", "wording", "io/atomic", "io/ledger", "io/migration", "pipeline/jobs"),
    *("pipeline/batches", "pipeline/fingerprints", "pipeline/folds", "pipeline/settings"),
    *("pipeline/sources", "pipeline/study.py"),
)
STAMPED_AS = {"features": "load", "train": "quantize", "select": "quantize"}


@pytest.mark.parametrize("task", ["sleep", "hypnograms", "beats", "waves", "segments", "events"])
def test_every_function_that_a_step_runs_is_behind_its_stamp(tmp_path, task):
    model = {"kind": "duration"} if task == "hypnograms" else QUICK | {"max_iterations": 1}
    settings = {"task": task, "samples": None, "dataset": DEMO_DATA[task], "models": {"m": model}}
    study, called = plan(write_study(tmp_path, [], **settings)), {}
    (stamps := Stamps(study)).write()
    for rule, name in study.jobs():
        files = called.setdefault(STAMPED_AS.get(rule, rule), set())

        def note(frame, event, _, files=files):
            code, caller = frame.f_code, frame.f_back
            while caller and "importlib" not in caller.f_code.co_filename:
                caller = caller.f_back if code.co_filename not in files else None
            if event == "call" and not caller:  # Importing a module computes nothing.
                files.add(code.co_filename)

        sys.settrace(note)
        try:
            run_job(study, stamps, rule, name)
        finally:
            sys.settrace(None)
    covered, package = set(), f"{fingerprints.PACKAGE}/"
    for rule in (
        "load",
        "annotate",
        "audit",
        "quantize",
        "decode",
        "evaluate",
        "measure",
        "report",
    ):
        if rule == "measure" and not study.measured_models:
            continue
        covered |= set(fingerprints.step_modules(rule, task))
        ours = {file.removeprefix(package) for file in called[rule] if file.startswith(package)}
        assert ours
        assert {module for module in ours - covered if not module.startswith(PLUMBING)} == set(), (
            rule
        )
