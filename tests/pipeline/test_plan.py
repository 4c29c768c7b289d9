"""A change gives new names to the jobs that depend on it, and to no others."""

import os

import pytest

from cohorts import plan, write_night, write_study
from physiohmm.pipeline import fingerprints

TRAINING = {"quantize", "train", "select", "decode", "evaluate", "report"}


def new_steps(before, after):
    old = {job.output for job in before.jobs.values()}
    return {job.step for job in after.jobs.values() if job.output not in old}


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, set()),
        ({"seed": 1}, TRAINING | {"audit"}),
        (
            {"models": {"m": {"kind": "discrete", "restarts": 1}, "new": {"kind": "mixture"}}},
            TRAINING,
        ),
        (
            {"models": {"m": {"kind": "discrete", "restarts": 1, "decoder": "posterior"}}},
            {"decode", "evaluate", "report"},
        ),
        ({"stages": "wake-sleep"}, TRAINING | {"annotate", "audit"}),
        ({"epoch": 15}, TRAINING | {"load", "features", "annotate", "audit"}),
    ],
)
def test_settings(tmp_path, rows, settings, steps):
    before = plan(write_study(tmp_path, rows))
    assert new_steps(before, plan(write_study(tmp_path, rows, **settings))) == steps


def test_one_more_unscored_night_retrains_nothing(tmp_path, rows):
    before = plan(write_study(tmp_path, rows))
    after = plan(write_study(tmp_path, [write_night(tmp_path, 9) | {"annotation": ""}, *rows]))
    assert not new_steps(before, after) & {"quantize", "train", "select"}
    assert {job.output for job in before.jobs.values() if job.step in ("features", "decode")} < {
        job.output for job in after.jobs.values()
    }


def test_the_order_of_stages_counts(tmp_path, rows):
    study = write_study(tmp_path, rows)
    text, plans = study.read_text(), []
    for stages in ("{W: W, S: sleep}", "{S: sleep, W: W}"):
        study.write_text(f"{text}stages: {stages}")
        plans.append(plan(study))
    assert new_steps(*plans) == TRAINING | {"annotate", "audit"}


def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, rows):
    study, path = write_study(tmp_path, rows), tmp_path / rows[0]["annotation"]
    before, status = plan(study), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text(path.read_text().replace("N2", "N3"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert new_steps(before, plan(study)) == TRAINING | {"annotate", "audit"}


@pytest.mark.parametrize(
    ("subpackage", "steps"),
    [("reporting", {"report"}), ("evaluation", {"evaluate", "report"}), ("markov", TRAINING)],
)
def test_code(tmp_path, rows, monkeypatch, subpackage, steps):
    study, digest = write_study(tmp_path, rows), fingerprints._digest
    before = plan(study)
    monkeypatch.setattr(
        fingerprints, "_digest", lambda place: digest(place) + "edit" * (place == subpackage)
    )
    assert new_steps(before, plan(study)) == steps
