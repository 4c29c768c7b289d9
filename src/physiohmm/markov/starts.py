"""Starting points for training: first guess a path for each sequence, then fit a model to it.

Paths come from `equal_cuts`, from `clustered`, or from the `viterbi` of a model trained earlier.
"""

from collections.abc import Sequence
from dataclasses import replace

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

Paths = Sequence[Integers]

_MAX_CLUSTERED = 5_000
_OUTLIER_SPREADS = 8


def equal_cuts(sequences: Sequences, n_states: int) -> list[Integers]:
    """Guess paths by uniform segmentation, as suits a left-to-right model.

    Parameters
    ----------
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    n_states : int
        The number of states.

    Returns
    -------
    list of (time,) int arrays
        Each sequence cut into `n_states` equal parts.
    """
    return [np.arange(length) * n_states // max(length, 1) for length in lengths_of(sequences)]


def clustered(
    sequences: Sequences, n_states: int, rng: np.random.Generator, labels: Paths | None = None
) -> list[Integers]:
    """Guess paths by k-means of continuous observations.

    Parameters
    ----------
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    n_states : int
        The number of clusters, for each label if there are labels.
    rng : Generator
        The random generator.
    labels : list of (time,) int arrays, optional
        Each label is clustered separately, into states numbered from label * n_states.

    Returns
    -------
    list of (time,) int arrays
        -1 where a step is missing, unlabelled or a rare outlier.
    """
    values = Scale.of(sequences).standardised(sequences)
    groups = np.zeros(len(values), np.intp) if labels is None else np.concatenate(labels)
    return np.split(_clusters(values, groups, n_states, rng), lengths_of(sequences).cumsum()[:-1])


def random_hmm(topology: Topology, n_symbols: int, rng: np.random.Generator) -> HMM:
    """Draw a discrete HMM with random tables, in which states tend to last.

    Parameters
    ----------
    topology : Topology
        The allowed first states, transitions and last states.
    n_symbols : int
        The size of the alphabet.
    rng : Generator
        The random generator.

    Returns
    -------
    HMM
        A start with `Categorical` emissions.
    """
    n = topology.n_states
    arcs = (rng.uniform(0.5, 1.5, (n, n)) + n * np.eye(n)) * topology.arcs
    table = normalised(rng.gamma(2.0, size=(n, n_symbols)))
    entries = normalised(topology.entries.astype(float))
    return HMM(entries, normalised(arcs), Categorical(table), final=_final(topology))


def hmm_from_paths(
    paths: Paths, topology: Topology, emissions: Emissions, pseudo_count: float = 0.0
) -> HMM:
    """Build an HMM whose transitions are counted along paths, with add-one smoothing.

    Parameters
    ----------
    paths : list of (time,) int arrays
        A guessed state for each step, or -1.
    topology : Topology
        The allowed first states, transitions and last states.
    emissions : Emissions
        Used as they are.
    pseudo_count : float
        Added in training to the count of each possible first state and transition.

    Returns
    -------
    HMM
        A start for training.
    """
    chain = MarkovChain.fit(paths, topology, pseudo_count=1.0)
    final = _final(topology)
    return HMM(chain.initial, chain.transitions, emissions, final=final, pseudo_count=pseudo_count)


def categorical_from_paths(
    sequences: Sequences, paths: Paths, n_states: int, n_symbols: int, prior: float = 0.0
) -> Categorical:
    """Count each state's symbols along paths, with add-one smoothing.

    Parameters
    ----------
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    paths : list of (time,) int arrays
        A guessed state for each step, or -1.
    n_states : int
        The number of states.
    n_symbols : int
        The size of the alphabet.
    prior : float
        Added to each count in later training.

    Returns
    -------
    Categorical
        With a table (n_states, n_symbols).
    """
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
    """Fit a Gaussian mixture (GMM) to each state's steps by k-means.

    Parameters
    ----------
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    paths : list of (time,) int arrays
        A guessed state for each step, or -1.
    n_states : int
        The number of states.
    rng : Generator
        The random generator.
    components : int
        Gaussians per state.
    covariance : {"diagonal", "full", "tied"}
        A tied covariance is shared within each state.
    floor : float
        The smallest variance in training, relative to the squared spread of the data.

    Returns
    -------
    GaussianMixture
        With means (n_states, components, features).
    """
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
    statistics = np.array(
        [
            single.statistics(member_rows, np.ones((1, member_rows.shape[1])))
            for member_rows in members
        ]
    )
    fitted = blank.updated(statistics.reshape(*shape, -1))
    return replace(fitted, weights=0.99 * fitted.weights + 0.01 * even)


def autoregression_from_paths(
    sequences: Sequences, paths: Paths, n_states: int, order: int = 1, floor: float = 1e-6
) -> Autoregressive:
    """Fit a vector autoregression to each state's steps by least squares.

    Parameters
    ----------
    sequences : list of array-like
        Observations, each (time,) or (time, features), of any lengths.
    paths : list of (time,) int arrays
        A guessed state for each step, or -1.
    n_states : int
        The number of states.
    order : int
        The number of lags.
    floor : float
        The smallest variance in training, relative to the squared spread of the data.

    Returns
    -------
    Autoregressive
        With coefficients (n_states, order, features, features).
    """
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
    """Convert an HMM to a start that emits on transitions.

    Parameters
    ----------
    model : HMM
        Each transition starts with the emissions of its target state.
    shrinkage : float
        For a discrete model, the pseudo-counts from those emissions that training adds to each
        transition, since most transitions are rare.

    Returns
    -------
    MealyHMM
        A start for training.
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
    """Convert an HMM to a start with explicit durations (HSMM).

    Parameters
    ----------
    model : HMM
        Its self-transitions set the initial mean durations.
    longest : int
        The number of steps after which a stay ends at a constant rate.
    law : {"lognormal", "negative-binomial"}, optional
        The family of the durations; by default a free table.

    Returns
    -------
    DurationHMM
        A start for training.
    """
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


def _fitted[Family: Emissions](blank: Family, sequences: Sequences, states: Integers) -> Family:
    rows = blank.encode(sequences)
    members = (rows[..., states == state] for state in range(blank.n_states))
    statistics = [
        blank.statistics(member_rows, np.ones((1, member_rows.shape[-1])))[0]
        for member_rows in members
    ]
    return blank.updated(np.array(statistics))


def _clusters(values: Floats, groups: Integers, k: int, rng: np.random.Generator) -> Integers:
    """(steps,) group * k + cluster, or -1. A group with few distinct values leaves some empty."""
    from scipy.cluster.vq import kmeans, vq

    far = (abs(values) > _OUTLIER_SPREADS).any(axis=1)
    # No cluster is spent on a few outliers; training still sees them.
    groups = np.where(np.isnan(values).any(axis=1) | (far & (far.mean() < 0.02)), -1, groups)
    clusters = np.full(len(values), -1)
    for group in np.unique(groups[groups >= 0]):
        members = values[groups == group]
        sample = members[rng.permutation(len(members))[:_MAX_CLUSTERED]]
        centres = rng.permutation(np.unique(sample, axis=0))[:k]
        if len(centres) > 1:
            centres, _ = kmeans(sample, centres, thresh=1e-3)
        clusters[groups == group] = group * k + vq(members, centres)[0]
    return clusters
