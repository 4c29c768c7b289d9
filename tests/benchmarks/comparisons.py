"""Group comparisons and free states on Sleep-EDF.

uv run python tests/benchmarks/comparisons.py DATA null                 # false findings
uv run python tests/benchmarks/comparisons.py DATA states               # whose each free state is
uv run python tests/benchmarks/comparisons.py DATA slopes results/edf   # a finished study's
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from dataclasses import replace
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd

from physiohmm.io.samples import read_samples
from physiohmm.measures.comparison import Measured, compare
from physiohmm.measures.dynamics import night_measures
from physiohmm.measures.grouping import grouping_of
from physiohmm.models import kinds
from physiohmm.pipeline.builtin_recipe import read_nights
from physiohmm.tasks import training
from physiohmm.tasks.hypnograms.task import HypnogramsTask
from physiohmm.tasks.sleep.task import SleepTask

SAMPLES = read_samples(Path(sys.argv[1]) / "sleep-edf-features/samples-age-sex.tsv")
SUBJECTS = sorted({sample.subject for sample in SAMPLES})
DRAWS = 300


@cache
def measured():
    task, nights = HypnogramsTask(), {}
    for sample in SAMPLES:
        epochs = task.read(sample, []).hypnogram
        night = task.night(epochs, epochs.labels[None], (None, None))
        nights[sample.recording] = Measured.of(night_measures(night))
    return nights


def false_findings(n_treated, seed):
    """`n_treated` random subjects against the others; with none, a random night of each."""
    rng = np.random.default_rng([n_treated, seed])
    treated = rng.permutation(SUBJECTS)[:n_treated]
    nights = dict(zip(SUBJECTS, rng.choice(["1", "2"], len(SUBJECTS)), strict=True))
    arms = [
        s.subject in treated if n_treated else s.extra["night"] == nights[s.subject]
        for s in SAMPLES
    ]
    rows = [replace(s, extra={"arm": str(arm)}) for s, arm in zip(SAMPLES, arms, strict=True)]
    table, p = compare(measured(), grouping_of(rows, "arm", None, ()), SleepTask().labels, rng)
    return (table.p_adjusted < 0.05).any(), p < 0.05, (table.p < 0.05).mean()


def null():
    with Pool(2) as pool:
        for name, n_treated in {"halves": 39, "10 against 68": 10, "paired": 0}.items():
            shares = np.mean(
                pool.starmap(false_findings, [(n_treated, s) for s in range(DRAWS)]), 0
            )
            print(
                "{}: any corrected {:.1%}, matrices {:.1%}, uncorrected {:.1%}".format(
                    name, *shares
                )
            )


def largest_share(kind, subjects):
    first_nights = [next(s for s in SAMPLES if s.subject == subject) for subject in subjects]
    nights = [replace(night, reference=None) for night in read_nights(first_nights)]
    model = training.fit(SleepTask(), kind(states=12), nights, training.Seeds()).predictor
    paths = [model.lattice(night.features).best_states for night in nights]
    epochs = np.array([np.bincount(path, minlength=12) for path in paths])
    is_common = epochs.sum(axis=0) > 0.02 * epochs.sum()
    return round(float((epochs.max(axis=0) / epochs.sum(axis=0))[is_common].max()), 2)


def states():
    """The defaults were chosen on every other subject, so the last two cohorts are the rest."""
    cohorts = [SUBJECTS[:16], SUBJECTS[-16:], SUBJECTS[1::2][:16], SUBJECTS[1::2][-16:]]
    with Pool(2) as pool:
        for kind in (kinds.Discrete, kinds.Mixture):
            print(kind.__name__, pool.starmap(largest_share, [(kind, some) for some in cohorts]))


def slopes(results):
    """For each decade of age, with each subject's nights averaged."""
    ages = {sample.subject: float(sample.extra["age"]) for sample in SAMPLES}
    for file in sorted(Path(results).glob("*/tables/sleep_statistics.tsv")):
        table = pd.read_csv(file, sep="\t").dropna(subset="reference")
        for name in ("wake_after_sleep_onset", "awakenings", "minutes_N3"):
            columns = table[table.statistic == name].groupby("subject")[
                ["reference", "mean", "decoded"]
            ]
            means = columns.mean()
            experts, sampled, decoded = 10 * np.polyfit(means.index.map(ages), means, 1)[0]
            print(file.parts[-3], name, f"{experts=:.2f} {sampled=:.2f} {decoded=:.2f}")


if __name__ == "__main__":
    {"null": null, "states": states, "slopes": slopes}[sys.argv[2]](*sys.argv[3:])
