"""Training the generative kinds from a design. A new kind is added to `_start`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm import markov
from physiohmm.arrays import Array, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import HMM, Emissions, HiddenModel, Run, starts, topology
from physiohmm.markov.topology import Topology
from physiohmm.models import designs
from physiohmm.models.curves import Curve
from physiohmm.models.encoder import Encoder
from physiohmm.quantization.codebook import fit_kmeans

_PSEUDO_COUNT = 0.1
_SYMBOL_PRIOR = 0.5
_SPILL = 4.0  # per codeword
_ARC_SHRINKAGE = 10.0  # per codeword
_DEFAULTS = {
    "topology": "ergodic",
    "projection": False,
    "context": False,
    "evidence_weight": 1.0,
    "components": 1,
    "covariance": "diagonal",
    "order": 1,
    "longest": 30,
}


@dataclass(frozen=True, eq=False)
class Problem:
    """What to train: a `topology`, on encoded `sequences` of `n_symbols` codewords or of vectors.

    With `labels`, one array (time,) per sequence, the states are shared out equally and in order
    among `n_labels`, and a labelled step keeps to its label's states. `likeness`
    (codewords, codewords) lets a label's counts spill over to neighbouring codewords.
    """

    sequences: Sequence[Array]
    topology: Topology
    n_symbols: int = 0
    labels: Sequence[Integers] | None = None
    n_labels: int = 1
    likeness: Floats | None = None

    @property
    def states_per_label(self) -> int:
        return self.topology.n_states // self.n_labels

    @property
    def state_labels(self) -> Integers:
        return np.arange(self.topology.n_states) // self.states_per_label

    @property
    def allowed(self) -> Sequence[Array] | None:
        if self.labels is None:
            return None
        return markov.allowed_by_labels(self.labels, self.state_labels)


def topology_of(design: designs.Generative, n_states: int) -> Topology:
    """The design's topology; ergodic if it has none."""
    match design.topology:
        case list():
            return topology.from_mask(design.topology)
        case "left-to-right" | "left-to-right-skip":
            return topology.left_to_right(n_states, skips=design.topology.count("skip"))
        case "cyclic":
            return topology.cyclic(n_states)
    return topology.ergodic(n_states)


def train_starts(
    design: designs.Generative, problem: Problem, part: int, rng: np.random.Generator
) -> list[Run[HiddenModel]]:
    """Train this part's share of the design's restarts."""
    count = min(designs.STARTS_TOGETHER, design.restarts - part * designs.STARTS_TOGETHER)
    models = [_start(design, problem, own) for own in rng.spawn(count)]
    limits, allowed = (design.max_iterations, design.tolerance), problem.allowed
    train = markov.viterbi_training if design.training == "viterbi" else markov.baum_welch
    runs = train(models, problem.sequences, *limits, allowed=allowed)
    if design.training == "conditional":
        fitted = [run.model for run in runs]
        runs = markov.conditional_training(fitted, problem.sequences, *limits, allowed=allowed)
    return runs


def pick(
    runs: Sequence[Run[HiddenModel]], n_steps: int, group: str = ""
) -> tuple[HiddenModel, list[Curve]]:
    """The model with the best training objective, and every start's curve."""
    try:
        best = markov.best_run(runs)
    except markov.ImpossibleSequenceError:
        raise InputError(
            "no model of this topology can produce the training data; "
            "use fewer states or another topology"
        ) from None
    curves = [
        Curve(
            run.history / n_steps,
            run.stop_reason,
            run is best,
            run.starved,
            group,
        )
        for run in runs
    ]
    return best.model, curves


def setting(value: int | list[int] | None, default: int) -> int:
    """A design's value once lists are chosen among."""
    if isinstance(value, list):
        raise TypeError("choose among a list of values before training")
    return default if value is None else value


def resolved(design: designs.Generative, encoder: Encoder, shape: Topology) -> designs.Generative:
    """The design with the values that training takes for its open settings, given a `shape`."""
    if isinstance(design.topology, list):
        design = design.model_copy(update={"states": len(design.topology)})
    return design.filled(
        {
            **_DEFAULTS,
            "codewords": len(encoder.codebook or ()),
            "start": "cuts" if _is_ordered(shape) else "kmeans",
        }
    )


def _start(design: designs.Generative, problem: Problem, rng: np.random.Generator) -> HiddenModel:
    sequences, n_states = problem.sequences, problem.topology.n_states
    emissions: Emissions
    match design:
        case designs.Mixture():
            paths = _first_paths(design.start, problem, rng)
            components, covariance = setting(design.components, 1), design.covariance or "diagonal"
            emissions = starts.mixture_from_paths(
                sequences, paths, n_states, rng, components, covariance
            )
        case designs.Autoregression():
            paths = _first_paths(None, problem, rng)
            order = setting(design.order, 1)
            emissions = starts.autoregression_from_paths(sequences, paths, n_states, order)
        case designs.Mealy():
            shrinkage = _ARC_SHRINKAGE * problem.n_symbols
            return starts.mealy_from(_discrete_start(design, problem, rng, warm=True), shrinkage)
        case designs.Duration():
            law = None if design.law == "table" else design.law
            chain = _discrete_start(design, problem, rng, warm=True)
            return starts.duration_from(chain, design.longest or 30, law)
        case _:
            return _discrete_start(design, problem, rng, warm=False)
    return starts.hmm_from_paths(paths, problem.topology, emissions, _PSEUDO_COUNT)


def _discrete_start(
    design: designs.Generative, problem: Problem, rng: np.random.Generator, *, warm: bool
) -> HMM:
    """Counts along rough paths, shaken. A `warm` start is trained, to spare a costlier kind."""
    shape, n_symbols = problem.topology, problem.n_symbols
    if problem.labels is not None:
        per_label = problem.states_per_label
        # Runs of steps share a state, so that states start out as lasting variants of their label.
        paths = [
            np.where(own < 0, -1, own * per_label + _runs(len(own), per_label, rng))
            for own in problem.labels
        ]
    elif _is_ordered(shape):
        paths = starts.equal_cuts(problem.sequences, shape.n_states)
    else:
        paths = [_runs(len(own), shape.n_states, rng) for own in problem.sequences]
    counted = starts.categorical_from_paths(problem.sequences, paths, shape.n_states, n_symbols)
    table = counted.table * rng.gamma(4.0, size=counted.table.shape)
    emissions = markov.Categorical(table / table.sum(axis=1, keepdims=True), _symbol_prior(problem))
    model = starts.hmm_from_paths(paths, shape, emissions, _PSEUDO_COUNT)
    if not warm:
        return model
    limits = design.max_iterations, design.tolerance
    return markov.baum_welch([model], problem.sequences, *limits, allowed=problem.allowed)[0].model


def _symbol_prior(problem: Problem) -> Floats | float:
    if problem.labels is None or problem.likeness is None:
        return _SYMBOL_PRIOR
    symbols, labels = np.concatenate(problem.sequences), np.concatenate(problem.labels)
    known = (symbols >= 0) & (labels >= 0)
    counts = np.zeros((problem.n_labels, problem.n_symbols))
    np.add.at(counts, (labels[known], symbols[known]), 1)
    blurred = counts @ (problem.likeness / problem.likeness.sum(axis=1, keepdims=True)) + 0.05
    prior = _SPILL * problem.n_symbols * blurred / blurred.sum(axis=1, keepdims=True)
    return np.asarray(prior[problem.state_labels])


def _first_paths(how: str | None, problem: Problem, rng: np.random.Generator) -> list[Integers]:
    sequences, per_label = problem.sequences, problem.states_per_label
    if how == "discrete":
        values = np.concatenate(sequences)
        codebook = fit_kmeans(values.reshape(len(values), -1), 64, rng)
        codes = [codebook(own.reshape(len(own), -1)) for own in sequences]
        coded = replace(problem, sequences=codes, n_symbols=len(codebook))
        model = _discrete_start(designs.Discrete(), coded, rng, warm=True)
        return model.viterbi(codes, problem.allowed)
    if how == "cuts" or (how is None and _is_ordered(problem.topology)):
        if problem.labels is None:
            return starts.equal_cuts(sequences, per_label)
        return [_cut_bouts(own, per_label) for own in problem.labels]
    return starts.clustered(sequences, per_label, rng, problem.labels)


def _is_ordered(shape: Topology) -> bool:
    return not np.tril(shape.arcs, -1).any()


def _runs(length: int, n_states: int, rng: np.random.Generator) -> Integers:
    return np.repeat(rng.integers(n_states, size=length // 10 + 1), 10)[:length]


def _cut_bouts(labels: Integers, per_label: int) -> Integers:
    """Each run of one label cut into equal parts among that label's states."""
    bouts = np.split(labels, np.flatnonzero(np.diff(labels)) + 1)
    within = np.concatenate(starts.equal_cuts(bouts, per_label))
    return np.where(labels < 0, -1, labels * per_label + within)
