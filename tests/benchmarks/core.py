"""The core's speed as ratios to hmmlearn: one thread, equal iterations, equal results.

PHYSIOHMM_DATA=... uv run python tests/benchmarks/core.py [part of a case's name ...]
"""

import logging
import os
import sys
import time
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import GMMHMM, CategoricalHMM
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from physiohmm.markov import HMM, Categorical, baum_welch, starts, topology
from physiohmm.quantization.codebook import fit_kmeans
from physiohmm.quantization.projection import fit_scaling

STATES = 6


@cache
def nights():
    """The 15 log band powers of each Sleep-EDF night."""
    folder = Path(os.environ["PHYSIOHMM_DATA"], "sleep-edf-features")
    tables = map(pd.read_parquet, sorted(folder.glob("*.parquet")))
    return [table.filter(like="_log_").to_numpy(float) for table in tables]


@cache
def coded_nights():
    scaling = fit_scaling(np.concatenate(nights()))
    codebook = fit_kmeans(scaling(np.concatenate(nights())), 64, np.random.default_rng(0))
    return [codebook(scaling(night)) for night in nights()]


def random_models(count, shape=None):
    rng = np.random.default_rng(0)
    return [starts.random_hmm(shape or topology.ergodic(STATES), 64, rng) for _ in range(count)]


@cache
def trained_model():
    return baum_welch(random_models(1), coded_nights(), 30)[0].model


def peer_of(model, implementation, iterations=1):
    options = {"n_iter": iterations, "tol": -np.inf, "init_params": ""}
    emissions = model.emissions
    if isinstance(emissions, Categorical):
        peer = CategoricalHMM(STATES, n_features=64, implementation=implementation, **options)
        peer.emissionprob_ = emissions.table.copy()
    else:
        kind = emissions.covariance[:4]
        peer = GMMHMM(STATES, 4, covariance_type=kind, implementation=implementation, **options)
        peer.weights_, peer.means_ = emissions.weights.copy(), emissions.means.copy()
        peer.covars_, peer.n_features = emissions.covariances.copy(), emissions.means.shape[2]
        # It would run k-means even with nothing to initialise, which is not the work compared.
        peer._init = lambda *_: (peer._init_covar_priors(), peer._fix_priors_shape())
    peer.startprob_, peer.transmat_ = model.initial.copy(), model.transitions.copy()
    return peer


def joined(sequences):
    values = np.concatenate(sequences)
    return values.reshape(len(values), -1), [len(sequence) for sequence in sequences]


def training(models, sequences, iterations, compared):
    data = joined(sequences)

    def ours():
        return [run.history[:compared] for run in baum_welch(models, sequences, iterations, 0.0)]

    def theirs(implementation):
        peers = [peer_of(model, implementation, iterations).fit(*data) for model in models]
        return [list(peer.monitor_.history)[:compared] for peer in peers]

    return ours, theirs


def discrete_training(n_starts, sequences=None):
    return training(random_models(n_starts), sequences or coded_nights(), 10, 10)


def mixture_training(covariance):
    rng, models = np.random.default_rng(0), []
    for _ in range(8):
        paths = starts.clustered(nights(), STATES, rng)
        mixture = starts.mixture_from_paths(nights(), paths, STATES, rng, 4, covariance)
        models.append(starts.hmm_from_paths(paths, topology.ergodic(STATES), mixture))
    # hmmlearn centres new covariances on the old means, so the two part ways after one update.
    # That update is compared here, and the first likelihoods in the timed runs.
    ours = baum_welch(models[:1], nights()[:10], 1)[0].model
    peer = peer_of(models[0], "scaling").fit(*joined(nights()[:10]))
    assert_allclose(ours.transitions, peer.transmat_, atol=1e-6)
    assert_allclose(ours.emissions.weights, peer.weights_, atol=1e-6)
    assert_allclose(ours.emissions.means, peer.means_, atol=1e-5)
    return training(models, nights(), 5, 1)


def likelihood(model, sequences):
    data = joined(sequences)
    return (
        lambda: model.log_likelihood(sequences).sum(),
        lambda implementation: peer_of(model, implementation).score(*data),
    )


def viterbi(model, sequences):
    data = joined(sequences)
    best = model.best_path_log_probability(sequences).sum()
    assert_allclose(best, peer_of(model, "log").decode(*data)[0], rtol=1e-10)
    # Equally probable paths may differ, so the timed runs compare the time in each state.
    return (
        lambda: np.bincount(np.concatenate(model.viterbi(sequences))),
        lambda implementation: np.bincount(peer_of(model, implementation).predict(*data)),
    )


def posteriors(model, sequences):
    data = joined(sequences)
    return (
        lambda: np.concatenate(model.posteriors(sequences)).sum(axis=0),
        lambda implementation: peer_of(model, implementation).predict_proba(*data).sum(axis=0),
    )


def million_steps():
    return np.resize(np.concatenate(coded_nights()), 1_000_000)


def short_sequences():
    return list(np.resize(np.concatenate(coded_nights()), (50_000, 60)))


def left_to_right():
    (model,) = random_models(1, topology.left_to_right(STATES))
    return HMM(model.initial, model.transitions, model.emissions)


CASES = {
    "discrete Baum-Welch, 16 starts, 153 nights": lambda: discrete_training(16),
    "discrete Baum-Welch, 1 start, 153 nights": lambda: discrete_training(1),
    "discrete Baum-Welch, 1 start, 1 night": lambda: discrete_training(1, coded_nights()[:1]),
    "diagonal mixture Baum-Welch, 8 starts": lambda: mixture_training("diagonal"),
    "full mixture Baum-Welch, 8 starts": lambda: mixture_training("full"),
    "likelihood, 50,000 x 60 steps": lambda: likelihood(trained_model(), short_sequences()),
    "likelihood, 1,000,000 steps": lambda: likelihood(trained_model(), [million_steps()]),
    "likelihood, left to right, 153 nights": lambda: likelihood(left_to_right(), coded_nights()),
    "Viterbi, 153 nights": lambda: viterbi(trained_model(), coded_nights()),
    "Viterbi, 1 night": lambda: viterbi(trained_model(), coded_nights()[:1]),
    "posteriors, 153 nights": lambda: posteriors(trained_model(), coded_nights()),
}


def timed(work, *arguments):
    """The result and the median processor time of up to 31 runs, or of one if it is long."""
    times = []
    while len(times) < 31 and sum(times) < 8:
        before = time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - before)
    return result, np.median(times)


def compare(name, ours, theirs):
    result, seconds = timed(ours)
    ratios = []
    for implementation in ("scaling", "log"):
        expected, peer_seconds = timed(theirs, implementation)
        assert_allclose(result, expected, rtol=1e-3 if name.startswith("Viterbi") else 1e-7)
        ratios.append(peer_seconds / seconds)
    print(f"| {name} | {seconds:.3g} | {ratios[0]:.3g}x | {ratios[1]:.3g}x |", flush=True)


def growth():
    rng = np.random.default_rng(0)
    paths = starts.clustered(nights(), STATES, rng)
    mixture = starts.mixture_from_paths(nights(), paths, STATES, rng, 4)
    continuous = [starts.hmm_from_paths(paths, topology.ergodic(STATES), mixture)] * 8
    print("\n| Ten times the nights | Time | Peak allocation |\n|---|---|---|")
    for name, models, sequences in (
        ("discrete, 16 starts", random_models(16), coded_nights()),
        ("diagonal mixture, 8 starts", continuous, nights()),
    ):
        few, many = (timed(baum_welch, models, sequences * n, 2, 0.0)[1] for n in (1, 10))
        tracemalloc.start()
        baum_welch(models, sequences * 10, 1, 0.0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {name} | {many / few:.3g}x | {peak / 1e6:.0f} MB |", flush=True)


def main(wanted):
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print(
        "| Work | Our seconds | vs hmmlearn `scaling` | vs its default, `log` |\n|---|---|---|---|"
    )
    for name, case in CASES.items():
        if any(part in name for part in wanted):
            compare(name, *case())
    if any(part in "growth" for part in wanted):
        growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:] or [""])
