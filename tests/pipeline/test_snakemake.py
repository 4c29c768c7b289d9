"""The commands that users type, through Snakemake itself."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import cohorts
from cohorts import metrics, published, write_night, write_study
from commands import BIN, RUN, SNAKEMAKE, call


@pytest.fixture
def rows(rows):
    """One fold, since every job is a process."""
    return [row | {"split": "test" if row is rows[0] else "train"} for row in rows]


@pytest.fixture
def python_with_a_space(tmp_path):
    (tmp_path / "an environment").symlink_to(sys.prefix)
    return tmp_path / "an environment/bin/python"


def test_the_demo_runs_anywhere_and_only_once(tmp_path, python_with_a_space):
    folder = tmp_path / "a folder"
    folder.mkdir()
    call([python_with_a_space, *SNAKEMAKE], folder)
    results = folder / "results/demo"
    found = metrics(results, "discrete")
    assert (found["kind"], found["synthetic"], found["n_subjects"]) == ("discrete", True, 6)
    assert found["kappa"] > 0.5
    assert (results / "data/subject1-night1/signal.edf").is_file()
    assert (results / "discrete/predictions/subject7-night1.tsv").is_file()
    assert "synthetic" in (results / "report.html").read_text("utf-8").casefold()
    assert "Nothing to be done" in call(SNAKEMAKE, folder)
    call([*SNAKEMAKE, "--report", "workflow.html"], folder)
    assert (folder / "workflow.html").stat().st_size


def test_a_stale_result_is_never_shown_even_without_snakemakes_records(tmp_path, rows):
    two = {"m": {"kind": "discrete", "restarts": 1}, "gone": {"kind": "discrete", "restarts": 1}}
    study, results = write_study(tmp_path, rows, models=two), tmp_path / "results/study"
    call([*SNAKEMAKE, "--configfile", study], tmp_path)
    first, features = (
        metrics(results),
        {p: p.stat().st_mtime_ns for p in results.glob("work/features/*")},
    )
    shutil.rmtree(tmp_path / ".snakemake")
    assert "Nothing to be done" in call([*SNAKEMAKE, "--configfile", study], tmp_path)

    (results / "m/notes.txt").write_text("mine")
    write_study(tmp_path, rows, models={"m": {"kind": "mixture", "restarts": 1}})
    call([*RUN, study], tmp_path)
    assert (first["kind"], metrics(results)["kind"]) == ("discrete", "mixture")
    assert features == {p: p.stat().st_mtime_ns for p in results.glob("work/features/*")}
    assert (results / "m/notes.txt").read_text() == "mine"
    assert not [*results.glob("gone"), *results.glob("work/*/gone")]
    assert metrics(results / "outdated", "gone")["kappa"] == first["kappa"]

    other = write_study(tmp_path, rows, "other", results=str(results))
    assert "a `results` folder of its own" in call([*RUN, other], tmp_path, succeeds=False)


def test_a_bad_file_ends_the_run_with_its_name_and_the_rest_is_kept(tmp_path, rows):
    rows.append(write_night(tmp_path, 7) | {"annotation": "", "recording": "odd {name}"})
    (tmp_path / rows[1]["features"]).write_text("nonsense")
    rows[2]["annotation"] = (tmp_path / rows[2]["annotation"]).rename(tmp_path / "{odd}.tsv")
    study = write_study(tmp_path, rows)
    for command in ([*RUN, study], [BIN / "physiohmm", "check", study]):
        output = call(command, tmp_path, succeeds=False)
        assert "features1.csv: needs a column `onset`" in "".join(output.splitlines()[-8:])
        assert "Traceback" not in output
    assert len(list(tmp_path.glob("results/study/work/annotate/*.npz"))) >= 3
    assert not list(tmp_path.glob("results/study/**/metrics.json"))


def test_a_wrong_setting_is_one_line(tmp_path, rows):
    output = call(
        [*SNAKEMAKE, "--configfile", write_study(tmp_path, rows, sed=1)], tmp_path, succeeds=False
    )
    assert "Did you mean `seed`?" in output
    assert len(output.splitlines()) < 5


def test_killed_runs_resume_to_the_same_bytes(tmp_path, rows):
    expected = published(cohorts.run(write_study(tmp_path, rows, "whole")))
    command, moments = [*SNAKEMAKE, "--configfile", write_study(tmp_path, rows)], random.Random(0)
    for step in ("features", "train", "evaluate"):
        with subprocess.Popen(
            command, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True
        ) as run:
            while not list(tmp_path.glob(f"results/study/logs/{step}/**/*.log")):
                assert run.poll() is None
                time.sleep(0.005)
            time.sleep(moments.uniform(0, 0.05))
            os.killpg(run.pid, signal.SIGKILL)
    call(command, tmp_path)
    assert published(tmp_path / "results/study") == expected


def test_single_files_as_targets_and_a_moved_study(tmp_path, rows):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    rows = [write_night(first, seed) | {"split": row["split"]} for seed, row in enumerate(rows)]
    write_study(first, rows, samples="study.tsv", results=None)
    command = [*SNAKEMAKE, "--configfile", "study.yaml", "--"]
    call([*command, "results/study/features/n1.parquet"], first)
    assert list(pd.read_parquet(first / "results/study/features/n1.parquet")) == [
        "onset",
        *"abcdef",
    ]
    assert not (first / "results/study/logs/train").exists()
    call([*command, "results/study/m/predictions/n0.tsv"], first)
    assert (first / "results/study/logs/prediction_table/m/n0.log").is_file()
    call(command, first)
    assert not (first / "results/study/kept").exists()  # Both files have the bytes on record.
    (first / "features1.csv").chmod(0o400)
    os.link(first / "stages1.tsv", first / "link")
    (first / "features2.csv").touch()
    assert "Nothing to be done" in call(command, first.rename(second))


def test_the_workflow_passes_snakemakes_lint(tmp_path):
    assert "good condition" in call([*SNAKEMAKE, "--lint"], tmp_path)


def test_on_slurm_the_bytes_are_the_same(tmp_path, rows, python_with_a_space):
    if not (shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("needs root and Slurm's daemons, to start a cluster of one node")
    pytest.importorskip("snakemake_executor_plugin_slurm", reason="needs the extra `slurm`")
    models = {"m": {"kind": "discrete", "restarts": 5, "states": 2}}
    expected = published(cohorts.run(write_study(tmp_path, rows, "local", models=models)))
    study = write_study(tmp_path, rows, models=models, jobs_per_fold=2)
    quickly = [
        "--slurm-init-seconds-before-status-checks",
        "2",
        "--seconds-between-status-checks",
        "2",
    ]
    cluster = ["bash", Path(__file__).with_name("one_node_slurm.sh")]
    options = ["--profile", "slurm", "--slurm-status-command", "squeue", *quickly]
    assert "SLURM jobid" in call(
        [*cluster, python_with_a_space, *RUN, study, "--verbose", *options], tmp_path
    )
    assert published(tmp_path / "results/study") == expected


def test_a_folder_of_the_users_own_is_not_replaced(tmp_path, rows):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/mine.png").write_text("mine")
    output = call([*RUN, write_study(tmp_path, rows, results=".")], tmp_path, succeeds=False)
    assert "figures was not written by physiohmm" in output
    assert (tmp_path / "figures/mine.png").read_text() == "mine"


def test_no_later_run_deletes_a_users_file_or_edit(tmp_path, rows):
    results = tmp_path / "results/study"
    call([*RUN, write_study(tmp_path, rows)], tmp_path)
    folders = ["figures", "tables", "m/predictions", "m/tables", "logs/train", "work/train"]
    own = [results / folder / "mine.npz" for folder in folders]
    (log,) = results.glob("logs/train/**/*.log")
    edited = [results / "m/predictions/n0.tsv", results / "logs/report/report.log", log]
    edited.append(results / "report.html")
    for path in own + edited:
        path.write_text(f"typed into {path}")
    call([*RUN, tmp_path / "study.yaml", "--forcerun", "report"], tmp_path)
    call([*RUN, write_study(tmp_path, rows, seed=1)], tmp_path)
    assert all(path.read_text() == f"typed into {path}" for path in own)
    kept = sorted(path.read_text() for path in (results / "kept").rglob("*.*"))
    assert kept == sorted(f"typed into {path}" for path in edited)
    assert len(list(results.glob("work/stamps/quantize/m/all/*"))) == 1
    assert (results / "m/predictions/n0.tsv").read_text().startswith("onset")


def test_a_sweep_and_a_fusion_through_the_rules(tmp_path, rows):
    rows = [row | {"other": row["annotation"]} for row in rows]
    models = {
        "vq": {"kind": "discrete", "max_iterations": 2, "sweep": {"restarts": [1]}},
        "other": {"kind": "external", "column": "other"},
        "both": {"kind": "fused", "of": ["vq", "other"]},
    }
    study = write_study(tmp_path, rows, models=models)
    call([*RUN, study], tmp_path)
    whole = cohorts.run(write_study(tmp_path, rows, "whole", models=models))
    assert published(tmp_path / "results/study") == published(whole)
