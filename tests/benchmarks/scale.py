"""Time and peak memory of each rule, on the 153 Sleep-EDF tables and on ten times as many.

    uv run python tests/benchmarks/scale.py DATA

The copies get new subject names and added noise, or the audit would refuse them as a leak.
A fifth of the subjects is tested, so each model is trained once. Scores on copies mean nothing.
"""

import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

CORES = 2


def write_study(source, folder, copies):
    sheet, rng = pd.read_csv(source / "samples.tsv", sep="\t"), np.random.default_rng(0)
    tested, rows = set(sorted(set(sheet.subject))[::5]), []
    for night in sheet.itertuples():
        table = pd.read_parquet(source / night.features).set_index("onset")
        for copy in range(copies):
            name = f"{night.recording}-{copy}"
            noisy = table + rng.normal(size=table.shape) * table.diff().std().to_numpy() * (
                copy > 0
            )
            noisy.astype("float32").reset_index().to_parquet(folder / f"{name}.parquet")
            split = "test" if night.subject in tested else "train"
            files = f"{name}.parquet", source / night.annotation
            rows.append((name, f"{night.subject}-{copy}", *files, split))
    columns = ["recording", "subject", "features", "annotation", "split"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "samples.tsv", sep="\t", index=False)
    models = {kind: {"kind": kind} for kind in ("discrete", "hybrid")}
    study = {"task": "sleep", "samples": "samples.tsv", "results": "out", "models": models}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))


def seconds(folder, *options):
    command = [Path(sys.executable).with_name("physiohmm"), "run", "study.yaml", *options]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return time.perf_counter() - began


def measure(source, copies):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_study(source, folder, copies)
        dry, wall = seconds(folder, "--dry-run"), seconds(folder, "--cores", str(CORES))
        jobs = []
        for log in folder.glob("out/logs/**/*.log"):
            if found := re.search(r"Done in (\S+) s, with a peak of (\d+) MB", log.read_text()):
                rule, name = log.relative_to(folder / "out/logs").parts[:2]
                model = re.match(r"(discrete|hybrid)?", name).group()
                jobs.append((f"{rule} {model}".strip(), *map(float, found.groups())))
        report = (folder / "out/report.html").stat().st_size / 1e6
    table = pd.DataFrame(jobs, columns=["rule", "seconds", "MB"])
    print(
        f"\n{153 * copies} nights: dry run {dry:.1f} s, run {wall:.0f} s on {CORES} cores, "
        f"{table.seconds.sum():.0f} s inside {len(table)} jobs, report {report:.1f} MB"
    )
    print(table.groupby("rule").agg({"seconds": ["count", "sum"], "MB": "max"}).round(), flush=True)


if __name__ == "__main__":
    for copies in (1, 10):
        measure(Path(sys.argv[1]).resolve() / "sleep-edf-features", copies)
