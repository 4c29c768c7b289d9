"""The core beside hmmlearn on the Sleep-EDF nights: one thread, equal iterations, equal results."""

import tracemalloc
from functools import cache, partial

import core_grid
import numpy as np
import pandas as pd
from core_grid import joined
from hmmlearn.hmm import GMMHMM
from numpy.testing import assert_allclose
from timing import print_heading, print_row, time_call

from physiohmm.markov import Categorical, baum_welch, starts, topology
from physiohmm.quantization.codebook import fit_kmeans
from physiohmm.quantization.projection import fit_scaling

STATES, CODEWORDS, COMPONENTS = 6, 64, 4


@cache
def read_nights(data):
    """The 15 log band powers of each night, and their codewords."""
    tables = map(pd.read_parquet, sorted(data.glob("sleep-edf-features/*.parquet")))
    powers = [table.filter(like="_log_").to_numpy(float) for table in tables]
    scaling = fit_scaling(np.concatenate(powers))
    codebook = fit_kmeans(scaling(np.concatenate(powers)), CODEWORDS, np.random.default_rng(0))
    return powers, [codebook(scaling(night)) for night in powers]


def discrete_starts(count):
    rng = np.random.default_rng(0)
    return [starts.random_hmm(topology.ergodic(STATES), CODEWORDS, rng) for _ in range(count)]


def mixture_starts(count, powers, covariance):
    rng, models = np.random.default_rng(0), []
    for _ in range(count):
        paths = starts.clustered(powers, STATES, rng)
        mixture = starts.mixture_from_paths(powers, paths, STATES, rng, COMPONENTS, covariance)
        models.append(starts.hmm_from_paths(paths, topology.ergodic(STATES), mixture))
    return models


def peer_of(model, iterations):
    emissions = model.emissions
    if isinstance(emissions, Categorical):
        return core_grid.peer_of(model, iterations)
    options = {"n_iter": iterations, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
    peer = GMMHMM(STATES, COMPONENTS, covariance_type=emissions.covariance[:4], **options)
    peer.startprob_, peer.transmat_ = model.initial.copy(), model.transitions.copy()
    peer.weights_, peer.means_ = emissions.weights.copy(), emissions.means.copy()
    peer.covars_, peer.n_features = emissions.covariances.copy(), emissions.means.shape[2]
    # It would run k-means even with nothing to initialise, which is not the work compared.
    peer._init = lambda *_: (peer._init_covar_priors(), peer._fix_priors_shape())
    return peer


def time_training(name, models, sequences, iterations, compared):
    """Time Baum-Welch, and compare the first `compared` likelihoods of every start."""
    data = joined(sequences)
    runs, seconds = time_call(partial(baum_welch, models, sequences, iterations, 0.0), 8)
    peers, peer_seconds = time_call(lambda: [peer_of(m, iterations).fit(*data) for m in models], 16)
    for run, peer in zip(runs, peers, strict=True):
        assert_allclose(run.history[:compared], list(peer.monitor_.history)[:compared], rtol=2e-7)
        if compared == iterations:
            assert_allclose(run.model.transitions, peer.transmat_, atol=1e-6)
            assert_allclose(run.model.emissions.table, peer.emissionprob_, atol=1e-6)
    print_row(name, seconds, peer_seconds / seconds)


def discrete(setup):
    _, nights = read_nights(setup.data)
    print_heading("Discrete model", "Seconds", "Against hmmlearn")
    time_training("Baum-Welch, 16 starts, 153 nights", discrete_starts(16), nights, 10, 10)
    time_training("Baum-Welch, 1 start, 153 nights", discrete_starts(1), nights, 10, 10)
    time_training("Baum-Welch, 1 start, 1 night", discrete_starts(1), nights[:1], 10, 10)
    trained = baum_welch(discrete_starts(1), nights, 30)[0].model
    for size, sequences in (("153 nights", nights), ("1 night", nights[:1])):
        for operation in core_grid.OPERATIONS[:3]:
            print_row(f"{operation}, {size}", *core_grid.compare(trained, sequences, operation))


def mixtures(setup):
    powers, _ = read_nights(setup.data)
    print_heading("Mixtures", "Seconds", "Against hmmlearn")
    for covariance in ("diagonal", "full"):
        models = mixture_starts(8, powers, covariance)
        # hmmlearn centres new covariances on the old means, so the two part ways after one update.
        # That update is compared here, and the first likelihoods in the timed runs.
        ours = baum_welch(models[:1], powers[:10], 1)[0].model
        peer = peer_of(models[0], 1).fit(*joined(powers[:10]))
        assert_allclose(ours.transitions, peer.transmat_, atol=1e-6)
        assert_allclose(ours.emissions.weights, peer.weights_, atol=1e-6)
        assert_allclose(ours.emissions.means, peer.means_, atol=1e-5)
        time_training(f"Baum-Welch, {covariance} covariances, 8 starts", models, powers, 5, 1)


def growth(setup):
    powers, coded = read_nights(setup.data)
    print_heading("Baum-Welch on ten times the nights", "Times as long", "Peak allocation, MB")
    for name, models, nights in (
        ("Discrete, 16 starts", discrete_starts(16), coded),
        ("Diagonal mixtures, 8 starts", mixture_starts(8, powers, "diagonal"), powers),
    ):
        few, many = (time_call(partial(baum_welch, models, nights * n, 2, 0.0))[1] for n in (1, 10))
        tracemalloc.start()
        baum_welch(models, nights * 10, 1, 0.0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(name, many / few, peak / 1e6)


PARTS = {
    "grid": core_grid.grid,
    "short": core_grid.short,
    "awkward": core_grid.awkward,
    "discrete": discrete,
    "mixtures": mixtures,
    "growth": growth,
}
