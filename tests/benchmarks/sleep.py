"""Sleep models on the Sleep-EDF tables, away from the headline figure.

uv run python tests/benchmarks/sleep.py DATA small       # trained on 12 and on 30 subjects
uv run python tests/benchmarks/sleep.py DATA channels    # with one channel dead
uv run python tests/benchmarks/sleep.py DATA builtin     # the built-in recipe, cross-validated
uv run python tests/benchmarks/sleep.py DATA corrections # errors among the uncorrected epochs
uv run python tests/benchmarks/sleep.py DATA study results/edf   # a finished study's intervals
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import sys
from dataclasses import replace
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from physiohmm.evaluation.splits import subject_folds
from physiohmm.io.samples import read_samples
from physiohmm.measures.statistics import knowable_statistics
from physiohmm.models import kinds
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline import builtin_recipe as recipe
from physiohmm.tasks import training
from physiohmm.tasks.sleep.models.augmentation import pieces
from physiohmm.tasks.sleep.scoring.review import review_table
from physiohmm.tasks.sleep.scoring.tables import statistics_table
from physiohmm.tasks.sleep.task import SleepTask

TASK, FOLDER = SleepTask(), Path(sys.argv[1]) / "sleep-edf-features"
KINDS = {"hybrid": Hybrid(), "discrete": kinds.Discrete(), "mixture": kinds.Mixture()}
# Time in bed is no estimate, and cropping makes every night's sleep latency 30 minutes.
NOT_JUDGED = ["time_in_bed", "missing_time", "sleep_latency"]
N3 = TASK.labels.index("N3")


@cache
def nights():
    return recipe.read_nights(read_samples(FOLDER / "samples.tsv"))


def split(subjects):
    """The nights of these subjects, and the others."""
    chosen = [night for night in nights() if night.subject in subjects]
    return chosen, [night for night in nights() if night.subject not in subjects]


def folds(n_folds):
    return subject_folds({night.subject for night in nights()}, n_folds, seed=0)


def first_subjects(count):
    return folds(1)[0][:count]


def tested(model, test):
    decoder = model.settings.decoder
    return [
        Outcome(n.recording, n.subject, model.predictor.predict(n.features, decoder), n.reference)
        for n in test
    ]


def interval_score(low, high, value):
    return (high - low + 40 * np.maximum(np.maximum(low - value, value - high), 0)).mean()


def print_intervals(title, metrics, statistics, train):
    """The baseline is the 2.5 to 97.5% range of the training nights' own statistics."""
    by_experts = (knowable_statistics(n.reference.labels[None], TASK.stages, 30) for n in train)
    ranges = pd.concat(map(pd.DataFrame, by_experts)).quantile([0.025, 0.975])
    rows = {}
    for name, table in statistics.dropna().groupby("statistic", sort=False):
        scores = metrics["sleep_statistics"].get(name)
        if name not in NOT_JUDGED:
            baseline = interval_score(*ranges[name], table.reference)
            rows[name] = {
                **table[["reference", "decoded", "mean"]].mean(),
                **{key: scores[key] for key in ("coverage", "width")},
                "score_ratio": scores["interval_score"] / baseline,
            }
    table = pd.DataFrame(rows).T
    print(
        f"{title}: kappa {metrics['kappa']:.3f}, no chain {metrics['no_chain']['kappa']:.3f}, "
        f"calibration error {metrics['calibration_error']:.3f}, "
        f"coverage {table.coverage.mean():.1%} (least {table.coverage.min():.1%}), "
        f"score ratio {table.score_ratio.mean():.2f} (most {table.score_ratio.max():.2f})",
        table.round(2).to_string(),
        sep="\n",
        flush=True,
    )


def small(kind, n_subjects):
    train, test = split(first_subjects(n_subjects))
    outcomes = tested(training.fit(TASK, KINDS[kind], train, training.Seeds()), test)
    metrics = TASK.metrics(outcomes, np.random.default_rng(0))
    print_intervals(
        f"{kind}, {n_subjects}", metrics, statistics_table(outcomes, TASK.stages), train
    )


def study(results):
    ages = pd.read_csv(FOLDER / "samples-age-sex.tsv", sep="\t", index_col="recording").age
    for file in sorted(Path(results).glob("*/metrics.json")):
        metrics = json.loads(file.read_text("utf-8"))
        statistics = pd.read_csv(file.parent / "tables/sleep_statistics.tsv", sep="\t")
        print_intervals(file.parent.name, metrics, statistics, nights())
        for third, group in ages.groupby(pd.qcut(ages, 3), observed=True):
            files = (file.parent / "predictions" / f"{name}.tsv" for name in group.index)
            epochs = pd.concat(pd.read_csv(name, sep="\t") for name in files).dropna()
            print(f"ages {third}: kappa {cohen_kappa_score(epochs.label, epochs.reference):.3f}")


def without(night, lead, *, keep_columns):
    table, dead = night.features, np.char.startswith(night.features.names, lead)
    if keep_columns:
        return replace(night, features=replace(table, values=np.where(dead, np.nan, table.values)))
    names = tuple(np.array(table.names)[~dead].tolist())
    return replace(night, features=replace(table, values=table.values[:, ~dead], names=names))


def channels(kind, never_had):
    """A model of all channels with each dead in turn, or one that `never_had` a channel."""
    train, test = split(first_subjects(39))
    if never_had:
        train = [without(night, never_had, keep_columns=False) for night in train]
    model = training.fit(TASK, KINDS[kind], train, training.Seeds())
    for lead in [never_had] if never_had else ["no channel", *recipe.LEADS]:
        outcomes = tested(model, [without(n, lead, keep_columns=not never_had) for n in test])
        metrics = TASK.metrics(outcomes, np.random.default_rng(0))
        print(
            f"{kind}, {lead} {'left out' if never_had else 'dead'}: kappa {metrics['kappa']:.3f}, "
            f"calibration error {metrics['calibration_error']:.3f}",
            flush=True,
        )


def corrections():
    """The regression's penalties were chosen on every other subject, so these are the rest."""
    train, test = split(first_subjects(12))
    fresh = sorted({night.subject for night in nights()})[1::2]
    model, rows = training.fit(TASK, KINDS["hybrid"], train, training.Seeds()), []
    for night in (night for night in test if night.subject in fresh):
        (first,), truth = tested(model, [night]), night.reference.labels
        wrong, epochs = first.prediction.annotations.labels != truth, np.arange(len(truth))
        starts = np.searchsorted(night.features.onsets, (review := review_table([first])).onset)
        items = [
            (epochs >= a) & (epochs < a + n)
            for a, n in zip(starts, review.duration / 30, strict=True)
        ]
        scorings = {f"top {n} items": np.any(items[:n], axis=0) for n in (3, 10)}
        scorings["every tenth epoch"] = epochs % 10 == 0
        scorings["errors of the first half"] = wrong & (epochs < len(epochs) / 2)
        for name, scored in scorings.items():
            second = model.predictor.predict(
                night.features, "posterior", np.where(scored, truth, -1)
            )
            others = ~scored & (truth >= 0)
            after = (second.annotations.labels != truth)[others].sum()
            rows.append((name, scored.sum() / 2, wrong[others].sum(), after))
    table = pd.DataFrame(rows, columns=["scored", "minutes", "before", "after"])
    table["worse"] = table.after > table.before
    print(
        len(table) // len(scorings),
        "nights",
        table.groupby("scored", sort=False).mean().round(2),
        sep="\n",
    )


MONTAGES = {
    "Fpz-Cz": lambda fpz, pz, eog: (fpz, None, None),
    "Pz-Oz": lambda fpz, pz, eog: (pz, None, None),
    "Fpz-Cz and EOG": lambda fpz, pz, eog: (fpz, None, eog),
    "both and EOG": lambda fpz, pz, eog: (fpz, pz, eog),
}


def builtin_fold(subjects):
    test, train = split(subjects)
    model, outcomes = recipe.train(train), {}
    for name, montage in MONTAGES.items():
        whole = [recipe.recorded_as(n, *montage(*recipe.log_powers(n))) for n in test]
        outcomes[name, "whole"] = tested(model, whole)
        outcomes[name, "90 min"] = tested(model, [p for n in whole for p in pieces(n, recipe.NAP)])
    return outcomes


def builtin(pool):
    parts = pool.map(builtin_fold, folds(3), 1)
    for case in parts[0]:
        outcomes = [outcome for part in parts for outcome in part[case]]
        metrics = TASK.metrics(outcomes, np.random.default_rng(0))
        truth = np.concatenate([outcome.reference.labels for outcome in outcomes])
        coverage = [
            v["coverage"] for k, v in metrics["sleep_statistics"].items() if k not in NOT_JUDGED
        ]
        print(*case, f"calibration error {metrics['calibration_error']:.3f}", end=", ")
        print(f"coverage {np.mean(coverage):.1%} (least {min(coverage):.1%})")
        for decoder in ("viterbi", "posterior"):
            labels = np.concatenate([o.prediction.alternatives[decoder] for o in outcomes])
            flickers = (labels[1:] + labels[:-1] == 2 * N3 - 1) & (abs(np.diff(labels)) == 1)
            print(
                f"  {decoder}: kappa {metrics[decoder]['kappa']:.3f}, "
                f"N3 recall {(labels[truth == N3] == N3).mean():.2f}, "
                f"{flickers.sum() / len(nights()):.1f} changes between N2 and N3 a night"
            )


if __name__ == "__main__":
    with Pool(2) as workers:
        match sys.argv[2]:
            case "small":
                workers.starmap(small, [(kind, n) for kind in KINDS for n in (30, 12)], 1)
            case "channels":
                cases = [(kind, lead) for kind in KINDS for lead in (None, *recipe.LEADS)]
                workers.starmap(channels, cases, 1)
            case "corrections":
                corrections()
            case "builtin":
                builtin(workers)
            case "study":
                study(sys.argv[3])
