"""`physiohmm run`: its arguments, its profiles, and what it prints."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock, patch

import pytest
import yaml
from snakemake.cli import get_argument_parser, parse_config

from cohorts import write_night, write_study
from physiohmm.api.results import Results
from physiohmm.cli.arguments import parse_command
from physiohmm.cli.run import INFORMING, VERBOSE
from physiohmm.cli.scores import score_lines
from physiohmm.errors import InputError
from physiohmm.pipeline.fingerprints import LIBRARIES
from physiohmm.pipeline.launcher import root
from physiohmm.pipeline.workflow import conda_versions

RUN = [Path(sys.executable).with_name("physiohmm"), "run", "--cores", "1"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    """With no profile of the person who runs the tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "site"))


@pytest.fixture
def study(tmp_path):
    """Two nights and one fold, since every job is a process."""
    rows = [write_night(tmp_path, 0) | {"split": "test"}, write_night(tmp_path, 1)]
    return write_study(tmp_path, [{"split": "train"} | row for row in rows])


def options_of(line):
    return parse_command(line.split()).options


def call(*arguments, command=RUN):
    done = subprocess.run(
        [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300
    )
    return done.returncode, done.stdout.decode()


def before_each_job(monkeypatch, tmp_path, code):
    """Have the jobs' Python run this line first."""
    folder = tmp_path / "startup"
    folder.mkdir(exist_ok=True)
    condition = "import os, sys, time\nif '.snakemake/scripts' in sys.argv[0]:\n    "
    (folder / "sitecustomize.py").write_text(condition + code)
    monkeypatch.setenv("PYTHONPATH", str(folder))


@pytest.mark.parametrize(
    "line",
    [
        "{} --cores 1",
        "--cores 1 {}",
        "-nc1 {} --keep-going",
        "--config seed=1 {}",
        "--config=seed=1 {}",
        "--forcerun report {}",
        "--sdm conda {}",
        "--dag {}",
        "-q {}",
        "report {}",
        "--directory config -- {}",
    ],
)
@pytest.mark.parametrize("name", ["study.yaml", "demo-beats"])
def test_the_study_may_stand_anywhere(study, line, name):
    options = options_of(line.format(name))
    config = parse_config(options.config)
    expected = study if name == "study.yaml" else root() / "config/demo-beats.yaml"
    assert config.pop("study_file") == str(expected)
    assert config == ({"seed": 1} if "seed" in line else {})
    assert name not in [*options.targets, *(options.forcerun or ())]


@pytest.mark.parametrize(
    "line",
    ["", "report", "results/demo/report.html", "--configfile study.yaml", "--config a=b.yaml"],
)
def test_other_words_are_not_taken_for_the_study(study, line):
    assert "study_file" not in str(options_of(line).config)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--cores 1 demo-beat", "demo-beat: no such file"),
        ("--cores 1 stduy.yaml", "stduy.yaml: no such file"),
        ("--until report study", "study: no such file"),
        ("studies/study", "studies/study: no such file"),
        ("study.yaml --cores 1 demo-beats", "one study at a time"),
        ("study.yaml --config study_file=other.yaml", "one study at a time"),
        ("--corse 1 study.yaml", "Did you mean --cores"),
        ("study.yaml --executor none", "^argument --executor.*invalid choice"),
        ("study.yaml --profile slrum", "no profile 'slrum'"),
    ],
)
def test_a_wrong_command_is_refused(study, line, message):
    with pytest.raises(InputError, match=message):
        options_of(line)


def test_the_options_that_we_name_are_snakemakes():
    assert {*INFORMING, *VERBOSE} <= vars(get_argument_parser().parse_args([])).keys()


def write_profile(folder, text="jobs: 3"):
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(text)


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's folders for settings")
@pytest.mark.parametrize("place", [".", "user/snakemake", "site/snakemake"])
@pytest.mark.parametrize("line", ["--profile slurm", "--profile=slurm", ""])
def test_the_users_profile_wins(tmp_path, monkeypatch, place, line):
    write_profile(tmp_path / place / "slurm")
    (tmp_path / "slurm").mkdir(exist_ok=True)  # A folder of logs must not hide it.
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "overridden" if line else "slurm")
    options = options_of(line)
    assert (options.jobs, options.cores, options.executor) == (3, None, None)
    assert options.keep_going


@pytest.mark.parametrize("line", ["--profile slurm", "--profile=slurm", ""])
def test_our_profile_is_the_fallback(monkeypatch, line):
    pytest.importorskip("snakemake_executor_plugin_slurm", reason="needs the extra `slurm`")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "" if line else "slurm")
    assert options_of(line).executor == "slurm"


@pytest.mark.parametrize("line", ["--profile none", "--profile=none"])
def test_profile_none_overrides_the_variable(monkeypatch, line):
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "slurm")
    options = options_of(line)
    assert (options.executor, options.jobs) == (None, None)
    assert options.cores >= 1


def test_a_profiles_config_is_kept_beside_the_study(tmp_path, study):
    write_profile(tmp_path / "mine", "config: {seed: 7}")
    config = parse_config(options_of("--profile mine study.yaml").config)
    assert config == {"seed": 7, "study_file": str(study)}


def scored(kappa, **others):
    return {
        "task": "sleep",
        "kind": "discrete",
        "synthetic": False,
        "seen_in_training": [],
        "n_recordings": 8,
        "n_subjects": 4,
        "kappa": kappa,
        "accuracy": 0.9,
        "macro_f1": None,
        "intervals": {"kappa": [kappa - 0.1, kappa + 0.1]},
    } | others


def table_of(metrics):
    return "\n".join(score_lines(Results(Path(), metrics), list(metrics)))


def test_the_table_has_intervals_and_models_without_scores():
    table = table_of({"z": scored(0.5), "a": scored(0, n_recordings=0, synthetic=True)})
    heading, first, second, *notes = table.splitlines()
    assert first.index("0.500 (0.400 to 0.600)") == heading.index("kappa (95% interval)")
    assert second.split()[-3:] == ["-"] * 3
    assert "synthetic" in notes[-1]
    assert "nan" not in table.casefold()
    assert "synthetic" not in table_of({"z": scored(0.5)})
    assert "are no test" in table_of({"z": scored(0.5, seen_in_training=["n1"])})
    assert "no scores" in table_of({"a": scored(0, n_recordings=0)})


def test_a_large_sweep_shows_its_best_models():
    lines = table_of({f"m{index}": scored(index / 100) for index in range(80)}).splitlines()
    assert len(lines) < 20
    assert lines[1].startswith("m79")
    assert "80 models" in lines[-1]


def on_a_terminal(*arguments):
    reader, writer = pty.openpty()
    chunks = []
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*RUN, *arguments], stdout=writer, stderr=writer, env=environment) as run:
        os.close(writer)
        with suppress(OSError):  # This is how Linux ends a terminal's output.
            while chunk := os.read(reader, 4096):
                chunks.append(chunk)
    os.close(reader)
    return run.returncode, b"".join(chunks).decode()


def test_a_study_from_one_target_to_its_scores(tmp_path, study):
    ending = f"The report is {tmp_path}/results/study/report.html"
    target = "results/study/features/n1.parquet"
    code, output = call(target, study)
    assert code == 0, output
    assert Path(target).is_file()
    assert "jobs done; running load" in output
    assert output.replace("\n", "").isprintable()
    assert "kappa" not in output

    code, output = on_a_terminal(study)
    assert code == 0, output
    assert "%|" in output
    assert "train m final fit" in output
    assert output.strip().endswith(ending)

    kappa = json.loads(Path("results/study/m/metrics.json").read_text())["kappa"]
    code, output = call(study)
    assert (code, output.splitlines()[-1]) == (0, ending)
    assert f"{kappa:.3f}" in output
    assert len(output.splitlines()) < 10
    assert "kappa" not in call(study, target)[1]
    assert "Building DAG" in call(study, "--verbose")[1]
    assert "Job stats" in call(study, "--dry-run", "--forceall")[1]


def test_a_fault_in_the_input_is_said_once(study):
    Path("features1.csv").write_text("nonsense")
    for arguments, fault in (([], "needs a column `onset`"), (["--config", "sed=1"], "`seed`?")):
        code, output = call(study, "--quiet", *arguments)
        assert (code, output.count(fault)) == (1, 1), output
        assert len(output.splitlines()) <= 3


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("os.kill(os.getpid(), 9)", "it was killed"),
        ("import physiohmm.pipeline.steps.load as m; m.load = lambda *_: 1 / 0", "ZeroDivision"),
    ],
)
def test_any_other_failure_has_its_cause_and_a_log(tmp_path, monkeypatch, study, code, cause):
    before_each_job(monkeypatch, tmp_path, code)
    status, output = call(study, "--quiet")
    assert (status, output.count(cause)) == (1, 1), output
    assert len(output.splitlines()) == 3
    assert "Error in rule load" in Path(output.split()[-1]).read_text()


def test_a_wrong_target_is_named(study):
    code, output = call(study, "results/study/nothing.txt")
    assert code == 1
    assert "No rule to produce" in output
    assert len(output.splitlines()) == 3


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_stopped_run_leaves_no_job_and_resumes(tmp_path, monkeypatch, study, send, stop):
    before_each_job(monkeypatch, tmp_path, "open('begun', 'w').close(); time.sleep(0.5)")
    target = "results/study/features/n1.parquet"
    with subprocess.Popen(
        [*RUN, study, target],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while not Path("begun").exists():
            assert run.poll() is None
            time.sleep(0.01)
        send(run.pid, stop)
        output = run.communicate(timeout=60)[1]
    assert run.returncode == 130, output
    assert output.endswith("Run the same command to resume.\n")
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
    monkeypatch.delenv("PYTHONPATH")
    assert call(study, target)[0] == 0
    assert Path(target).is_file()


def test_a_refused_slurm_job_has_slurms_words(study):
    if not (shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("needs root and Slurm's daemons, to start a cluster of one node")
    pytest.importorskip("snakemake_executor_plugin_slurm", reason="needs the extra `slurm`")
    cluster = ["bash", Path(__file__).with_name("one_node_slurm.sh"), *RUN[:2]]
    options = "--profile slurm --slurm-status-command squeue --retries 0"
    options += " --slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1"
    options += " --default-resources slurm_partition=absent"
    code, output = call(study, *options.split(), command=cluster)
    assert code == 1
    assert output.count("invalid partition specified") == 1, output


def test_the_conda_environment_mirrors_our_dependencies():
    project = tomllib.loads((root() / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((root() / "workflow/environment.yaml").read_text())
    expected = [name for name in project["dependencies"] if not name.startswith("snakemake")]
    assert sorted(environment["dependencies"][-1]["pip"]) == sorted(expected)
    assert environment["channels"] == ["conda-forge"]


def test_under_conda_the_versions_are_the_environments(tmp_path):
    record = tmp_path / "lib/python3.13/site-packages/scikit_learn-0.1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: scikit-learn\nVersion: 0.1\n")
    with patch("snakemake.deployment.conda.Env", return_value=Mock(address=tmp_path)):
        versions = conda_versions(Mock(), may_create=False)
    assert versions == dict.fromkeys(LIBRARIES, "") | {"scikit-learn": "0.1"}
