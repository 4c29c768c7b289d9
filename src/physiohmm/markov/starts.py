"""Starting points for training: first guess a path for each sequence, then fit a model to it.

Paths come from `equal_cuts`, from `clustered`, or from the `viterbi` of a model trained earlier.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov.batches import Sequences, lengths_of
from physiohmm.markov.chain import MarkovChain
from physiohmm.markov.durations import DurationHMM
from physiohmm.markov.emissions.autoregressive import Autoregressive
from physiohmm.markov.emissions.base import Emissions
from physiohmm.markov.emissions.categorical import Categorical
from physiohmm.markov.emissions.mixture import Covariance, GaussianMixture
from physiohmm.markov.emissions.scale import Scale
from physiohmm.markov.hmm import HMM
from physiohmm.markov.mealy import MealyHMM
from physiohmm.markov.probability import normalised
from physiohmm.markov.stays import Law, StayLaw, StayTable
from physiohmm.markov.topology import Topology

Family = TypeVar("Family", bound=Emissions)
Paths = Sequence[Integers]

_MOST_CLUSTERED = 5_000
_OUTLYING = 8


def equal_cuts(sequences: Sequences, n_states: int) -> list[Integers]:
    """Each sequence cut into equal parts, as suits a left-to-right model."""
    return [np.arange(length) * n_states // max(length, 1) for length in lengths_of(sequences)]


def clustered(
    sequences: Sequences, n_states: int, rng: np.random.Generator, labels: Paths | None = None
) -> list[Integers]:
    """Paths by k-means of continuous observations, with -1 where missing.

    With `labels`, each label gets `n_states` clusters of its own, numbered from
    label * n_states, and unlabelled steps get -1.
    """
    values = Scale.of(sequences).standardised(sequences)
    groups = np.zeros(len(values), np.intp) if labels is None else np.concatenate(labels)
    return np.split(_clusters(values, groups, n_states, rng), lengths_of(sequences).cumsum()[:-1])


def random_hmm(topology: Topology, n_symbols: int, rng: np.random.Generator) -> HMM:
    """A discrete model with random tables, in which states tend to last."""
    n = topology.n_states
    arcs = (rng.uniform(0.5, 1.5, (n, n)) + n * np.eye(n)) * topology.arcs
    table = normalised(rng.gamma(2.0, size=(n, n_symbols)))
    entries = normalised(topology.entries.astype(float))
    return HMM(entries, normalised(arcs), Categorical(table), final=_final(topology))


def hmm_from_paths(
    paths: Paths, topology: Topology, emissions: Emissions, pseudo_count: float = 0.0
) -> HMM:
    """Transitions counted along the paths, with one more of each that the topology allows."""
    chain = MarkovChain.fit(paths, topology, pseudo_count=1.0)
    final = _final(topology)
    return HMM(chain.initial, chain.transitions, emissions, final=final, pseudo_count=pseudo_count)


def categorical_from_paths(
    sequences: Sequences, paths: Paths, n_states: int, n_symbols: int, prior: float = 0.0
) -> Categorical:
    """Symbols counted along the paths, with one more of each."""
    flat = Categorical(np.full((n_states, n_symbols), 1 / n_symbols), prior=1.0)
    return replace(_fitted(flat, sequences, np.concatenate(paths)), prior=prior)


def mixture_from_paths(
    sequences: Sequences,
    paths: Paths,
    n_states: int,
    rng: np.random.Generator,
    components: int = 1,
    covariance: Covariance = "diagonal",
    floor: float = 1e-3,
) -> GaussianMixture:
    """Each state's steps clustered into its components."""
    scale = Scale.of(sequences)
    clusters = _clusters(scale.standardised(sequences), np.concatenate(paths), components, rng)
    shape, variances = (n_states, components), scale.spread**2 * max(floor, 1.0)
    broad = {
        "diagonal": np.tile(variances, (*shape, 1)),
        "full": np.tile(np.diag(variances), (*shape, 1, 1)),
        "tied": np.tile(np.diag(variances), (n_states, 1, 1)),
    }[covariance]
    even, centred = np.full(shape, 1 / components), np.tile(scale.centre, (*shape, 1))
    blank = GaussianMixture(even, centred, broad, covariance, floor=floor, scale=scale)
    single = replace(
        blank,
        weights=np.ones((1, 1)),
        means=centred[:1, :1],
        covariances=(broad[:1] if covariance == "tied" else broad[:1, :1]),
    )
    rows = single.encode(sequences)
    members = (rows[:, clusters == cluster] for cluster in range(n_states * components))
    statistics = np.array([single.statistics(own, np.ones((1, own.shape[1]))) for own in members])
    fitted = blank.updated(statistics.reshape(*shape, -1))
    return replace(fitted, weights=0.99 * fitted.weights + 0.01 * even)


def autoregression_from_paths(
    sequences: Sequences, paths: Paths, n_states: int, order: int = 1, floor: float = 1e-6
) -> Autoregressive:
    """A regression on each state's steps."""
    scale = Scale.of(sequences)
    n = len(scale.centre)
    blank = Autoregressive(
        np.tile(scale.centre, (n_states, 1)),
        np.zeros((n_states, order, n, n)),
        np.tile(np.diag(scale.spread**2 * max(floor, 1.0)), (n_states, 1, 1)),
        floor=floor,
        scale=scale,
    )
    return _fitted(blank, sequences, np.concatenate(paths))


def mealy_from(model: HMM, shrinkage: float = 0.0) -> MealyHMM:
    """Each arc starts out emitting what its target state does.

    Most arcs are rare, so training adds `shrinkage` such symbols to each arc of a discrete model.
    """
    emissions = model.emissions.selected(np.tile(np.arange(model.n_states), model.n_states))
    if isinstance(emissions, Categorical):
        emissions = replace(emissions, prior=shrinkage * emissions.table)
    return MealyHMM(
        model.initial,
        model.transitions,
        emissions,
        final=model.final,
        pseudo_count=model.pseudo_count,
    )


def duration_from(model: HMM, longest: int, law: Law | None = None) -> DurationHMM:
    """Stays that start out about as long as the chain's; a free table unless `law` is given."""
    switches = model.transitions * (1 - np.eye(model.n_states))
    means = 1 / np.maximum(switches.sum(axis=1), 1e-6)
    switches += np.diag(~switches.any(axis=1))  # As the last state of a left-to-right model.
    size = 0.6 * means if law == "lognormal" else np.maximum(means - 1, 0.01)
    return DurationHMM(
        model.initial,
        normalised(switches),
        model.emissions,
        StayLaw(law, size, np.ones_like(size), longest)
        if law
        else StayTable.geometric(means, longest),
        final=model.final,
        pseudo_count=model.pseudo_count,
    )


def _final(topology: Topology) -> Booleans | None:
    return None if topology.exits.all() else topology.exits


def _fitted(blank: Family, sequences: Sequences, states: Integers) -> Family:
    rows = blank.encode(sequences)
    members = (rows[..., states == state] for state in range(blank.n_states))
    statistics = [blank.statistics(own, np.ones((1, own.shape[-1])))[0] for own in members]
    return blank.updated(np.array(statistics))


def _clusters(values: Floats, groups: Integers, k: int, rng: np.random.Generator) -> Integers:
    """(steps,) group * k + cluster, or -1. A group with few distinct values leaves some empty."""
    from scipy.cluster.vq import kmeans, vq

    far = (abs(values) > _OUTLYING).any(axis=1)
    # No cluster is spent on a few outliers; training still sees them.
    groups = np.where(np.isnan(values).any(axis=1) | (far & (far.mean() < 0.02)), -1, groups)
    clusters = np.full(len(values), -1)
    for group in np.unique(groups[groups >= 0]):
        own = values[groups == group]
        sample = own[rng.permutation(len(own))[:_MOST_CLUSTERED]]
        centres = rng.permutation(np.unique(sample, axis=0))[:k]
        if len(centres) > 1:
            centres, _ = kmeans(sample, centres, thresh=1e-3)
        clusters[groups == group] = group * k + vq(own, centres)[0]
    return clusters
