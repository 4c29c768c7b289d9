"""Writing studies, and timing them with this checkout or another."""

import compileall
import re
import sys
import tomllib
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import yaml
from timing import time_command

HERE = Path(__file__).parents[3]
CORES = 2


@cache
def command_of(checkout):
    """The `physiohmm` command of a checkout, whose modules are compiled as pip would have them."""
    compileall.compile_dir(checkout / "src", quiet=1)
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    module, function = project["scripts"]["physiohmm"].split(":")
    return sys.executable, "-c", f"import sys, {module} as cli; sys.exit(cli.{function}())"


def time_physiohmm(arguments, folder, checkout=HERE):
    return time_command([*command_of(checkout), *arguments], folder, checkout)


def time_study(setup, study, *options, checkout=HERE):
    """Run settings, or a bundled study, in a new folder. Returns the usage and the results."""
    folder = Path(mkdtemp(dir=setup.scratch))
    if isinstance(study, dict):
        text = yaml.safe_dump({"task": "sleep"} | study, sort_keys=False)
        (folder / (study := "study.yaml")).write_text(text)
    arguments = ["run", study, "--cores", str(CORES), "--config", "results=out", *options]
    return time_physiohmm(arguments, folder, checkout), folder / "out"


def job_usage(results):
    """Each job's `rule`, with any model's name, and the `seconds` and `MB` that its log gives."""
    jobs = []
    for log in sorted(results.glob("logs/*/**/*.log")):
        if done := re.search(r"Done in (\S+) s, with a peak of (\d+) MB", log.read_text()):
            rule, name = log.relative_to(results / "logs").with_suffix("").parts[:2]
            rule += f", {name}" if (results / name / "model.npz").exists() else ""
            jobs.append((rule, *map(float, done.groups())))
    return pd.DataFrame(jobs, columns=["rule", "seconds", "MB"])


def sleep_edf_rows(setup):
    """The sheet of the 153 Sleep-EDF tables, with absolute paths."""
    folder = setup.data / "sleep-edf-features"
    rows = pd.read_csv(folder / "samples.tsv", sep="\t")
    rows[["features", "annotation"]] = rows[["features", "annotation"]].map(folder.joinpath)
    return rows


def sheet_of(setup, rows):
    """The setting `samples` for these rows."""
    rows.to_csv(sheet := Path(mkdtemp(dir=setup.scratch), "samples.tsv"), sep="\t", index=False)
    return {"samples": str(sheet)}


def with_split(rows, every):
    """One subject in `every` is tested."""
    is_tested = rows.subject.isin(sorted(set(rows.subject))[::every])
    return rows.assign(split=np.where(is_tested, "test", "train"))


def multiplied(setup, rows, copies):
    """The copies get new subject names and added noise, or the audit would refuse them."""
    folder, rng, more = Path(mkdtemp(dir=setup.scratch)), np.random.default_rng(0), []
    for night in rows.to_dict("records"):
        table = pd.read_parquet(night["features"]).set_index("onset")
        for copy in range(1, copies):
            names = {column: f"{night[column]}-{copy}" for column in ("recording", "subject")}
            file = folder / f"{names['recording']}.parquet"
            noisy = table + rng.normal(size=table.shape) * table.diff().std().to_numpy()
            noisy.astype("float32").reset_index().to_parquet(file)
            more.append(night | names | {"features": file})
    return pd.DataFrame(rows.to_dict("records") + more)
