"""Six published stagers, alone and fused, through the command that users run.

uv run python tests/benchmarks/experiments.py DATA results/dod
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import cohen_kappa_score

import physiohmm

DATA = Path(sys.argv[1]).resolve()
STAGERS = [
    "SimpleNet",
    "DeepSleepNet",
    "SeqSleepNet",
    "Chambon_et_al",
    "MixedNeuralNetwork",
    "Tsinalis_et_al",
]
SCORERS = [f"scorer_{number}" for number in range(1, 6)]
STAGES = ["W", "N1", "N2", "N3", "REM"]


def run(folder, **study):
    folder.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump({"task": "sleep", "results": "results"} | study, sort_keys=False)
    (folder / "study.yaml").write_text(text)
    command = Path(sys.executable).with_name("physiohmm")
    subprocess.run([command, "run", "study.yaml"], cwd=folder, check=True, capture_output=True)


def epochs(file, length=None):
    """Each epoch's stage, or -1, without physiohmm's readers."""
    events = pd.read_csv(file, sep="\t")
    starts, ends = events.onset // 30, (events.onset + events.duration) // 30
    labels = np.full(max(length or 0, int(ends.max())), -1)
    for start, end, stage in zip(starts.astype(int), ends.astype(int), events.stage, strict=True):
        labels[start:end] = STAGES.index(stage) if stage in STAGES else -1
    return labels[:length]


def by_majority(row):
    """Of three scorers or more. A tie goes to the one who agrees most with the others."""
    length = len(epochs(row.annotation))
    scorings = [epochs(row[name], length) for name in SCORERS]
    scorings = sorted(
        scorings, key=lambda own: -sum(((own == other) & (own >= 0)).sum() for other in scorings)
    )
    given = ([stage for stage in stages if stage >= 0] for stages in zip(*scorings, strict=True))
    return np.array([max(stages, key=stages.count) if len(stages) > 2 else -1 for stages in given])


def dod(results, every=1):
    rows = pd.read_csv(DATA / "dod/samples.tsv", sep="\t")[:: int(every)]
    for column in ["annotation", *STAGERS, *SCORERS]:
        folder = DATA / "dod" / column.replace("annotation", "consensus")
        rows[column] = [folder / f"{name}.tsv" for name in rows.recording]
    (folder := Path(results)).mkdir(parents=True, exist_ok=True)
    rows.to_csv(folder / "samples.tsv", sep="\t", index=False)
    models = {name: {"kind": "external", "column": name} for name in STAGERS}
    models["fused"] = {"kind": "fused", "of": STAGERS}
    run(folder, samples="samples.tsv", scorers=SCORERS, models=models)
    print(physiohmm.load_results(folder / "results").tables["models"].round(4).to_string())

    nights = [by_majority(row) for _, row in rows.iterrows()]
    truth = np.concatenate(nights)
    said = np.array(
        [
            np.concatenate([epochs(f, len(n)) for f, n in zip(rows[name], nights, strict=True)])
            for name in STAGERS
        ]
    )
    votes = (said[:, None] == said).sum(axis=1) * (said >= 0)  # A tie goes to the first stager.
    for name, labels in [
        *zip(STAGERS, said, strict=True),
        ("vote", np.choose(votes.argmax(axis=0), said)),
    ]:
        both = (truth >= 0) & (labels >= 0)
        print(f"{name}, independently: {cohen_kappa_score(truth[both], labels[both]):.4f}")


if __name__ == "__main__":
    dod(*sys.argv[2:])
