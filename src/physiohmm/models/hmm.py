"""The estimator for one HMM over labelled steps, of any generative kind."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from physiohmm import markov
from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.markov import HiddenModel, MealyHMM, Scores
from physiohmm.markov.probability import log
from physiohmm.markov.topology import Topology, from_mask
from physiohmm.models import restarts
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.encoder import Encoder, fit_encoder
from physiohmm.models.estimator import ChainEstimator, Lattice
from physiohmm.models.initialization import TrainingProblem
from physiohmm.models.settings import Generative, Quantized
from physiohmm.models.training_set import TrainingSet
from physiohmm.models.transitions import NamedChain, state_names, step_transitions

Prepared = tuple[TrainingProblem, Sequence[Integers]]
"""What the starts train on, and the training labels."""

_MOST_OTHER_STARTS = 7
_STEPS_AT_ONCE = 250_000


@stored
@dataclass(eq=False, repr=False)
class HMMEstimator(ChainEstimator[Generative, Floats, Prepared, restarts.Runs]):
    """An HMM with several states for each label, or with free states that are named afterwards.

    Sequences are arrays of shape (time, features).

    Attributes
    ----------
    topology : Topology or None
        One over all states, which the labels share out equally and in order. Without it, each label
        gets the topology that the settings name, and any label may follow any other.
    encoder : Encoder
    hmm : HiddenModel
    state_labels, occupancy : ndarray, shape (states,)
        Each state's label, and its share of the training steps.
    codeword_use : ndarray, shape (codewords,)
        Training steps for each codeword.
    """

    topology: Topology | None = None
    encoder: Encoder = field(init=False)
    hmm: HiddenModel = field(init=False)
    state_labels: Integers = field(init=False)
    occupancy: Floats = field(init=False)
    codeword_use: Integers = field(init=False)

    def prepare(self, data: TrainingSet[Floats], rng: np.random.Generator) -> Prepared:
        settings, self.labels = self.settings, data.names
        if not data.n_labelled:
            uses_lvq = isinstance(settings, Quantized) and settings.quantizer == "lvq"
            if settings.projection or uses_lvq or settings.training == "conditional":
                raise InputError(
                    "projection, LVQ and conditional training need annotated recordings"
                )
            settings = self.settings = settings.model_copy(update={"supervised": False})
        values, labels = data.sample(data.sequences), data.sample(data.labels)
        weights = data.sample_weights()
        self.encoder = fit_encoder(settings, values, labels, rng, data.shrinkage, weights)
        problem = self._problem(data)
        self.settings = restarts.resolved(settings, problem)
        return problem, data.labels

    def _problem(self, data: TrainingSet[Floats]) -> TrainingProblem:
        sequences, n_symbols = list(map(self.encoder, data.sequences)), self.encoder.n_symbols
        if self.topology is not None:
            self.state_labels = np.arange(len(data.names)).repeat(
                self.topology.n_states // len(data.names)
            )
            return TrainingProblem(
                sequences, self.topology, n_symbols, data.labels, len(data.names)
            )
        shape = restarts.topology_of(self.settings)
        if not self.settings.supervised:
            return TrainingProblem(sequences, shape, n_symbols)
        # A label that training never saw gets no state, and so is never predicted.
        present, codebook = data.present_labels, self.encoder.codebook
        self.state_labels = present.repeat(shape.n_states)
        ranks = [np.where(labels < 0, -1, present.searchsorted(labels)) for labels in data.labels]
        whole, similarity = (
            _per_label(shape, len(present)),
            codebook.likeness() if codebook else None,
        )
        return TrainingProblem(sequences, whole, n_symbols, ranks, len(present), similarity)

    def train_part(self, prepared: Prepared, part: int, rng: np.random.Generator) -> restarts.Runs:
        return restarts.train_starts(self.settings, prepared[0], part, rng)

    def combine(self, prepared: Prepared, parts: Sequence[restarts.Runs]) -> None:
        problem, labels = prepared
        hmm, curves = restarts.best_start([run for runs in parts for run in runs], problem)
        if self.topology is None and self.settings.topology == "ergodic":
            order = hmm.stable_order(problem.state_labels)
            hmm = hmm.reordered(order)
            curves = [_renumbered(curve, order) if curve.chosen else curve for curve in curves]
        self.hmm, self.curves = hmm, curves
        if problem.labels is None:
            self._name_free_states(self._posteriors(problem.sequences, None), labels)
        posteriors = self._posteriors(problem.sequences, problem.allowed)
        steps = np.sum([sequence.sum(axis=0) for sequence in posteriors], axis=0) + 1e-9
        self.occupancy = steps / steps.sum()
        codes = np.concatenate(problem.sequences) if problem.n_symbols else np.empty(0, int)
        self.codeword_use = np.bincount(codes[codes >= 0], minlength=problem.n_symbols)

    def other_starts(self, parts: Sequence[restarts.Runs]) -> list[Self]:
        runs = [run for runs in parts for run in runs]
        others: list[Self] = []
        for run, curve in zip(runs, self.curves, strict=True):
            if not curve.chosen and np.isfinite(run.objective) and len(others) < _MOST_OTHER_STARTS:
                others.append(copy(self))
                others[-1].hmm = run.model
        return others

    def _name_free_states(self, posteriors: Iterable[Floats], labels: Sequence[Integers]) -> None:
        """After the commonest label in each, or by number if there are no labels."""
        indices = np.arange(len(self.labels))
        pairs = zip(posteriors, labels, strict=True)
        votes = np.sum([states.T @ (known[:, None] == indices) for states, known in pairs], axis=0)
        self.state_labels = votes.argmax(axis=1)
        if not votes.any():
            self.state_labels = np.arange(len(votes))
            self.labels = tuple(f"state{number + 1}" for number in self.state_labels)

    def lattice(self, sequence: Floats) -> Lattice:
        scores = self.hmm.emissions.score(self.encoder(sequence))
        owners, prior = self.state_labels, self.occupancy
        if isinstance(self.hmm, MealyHMM):  # Its scores are of arcs, which count for their target.
            owners = np.tile(owners, len(owners))
            prior = (prior[:, None] * self.hmm.transitions).ravel()
        joint = scores + log(prior)
        members = np.eye(len(self.labels))[owners]
        no_chain = np.exp(joint - joint.max(axis=1, keepdims=True)) @ members
        chain = replace(self.hmm, emissions=Scores(scores.shape[1]))
        return Lattice(chain, self.evidence_weight * scores, self.state_labels, no_chain)

    def state_posteriors(self, data: TrainingSet[Floats]) -> Iterator[Floats]:
        """(time, states) for each sequence, given its labels if training used labels."""
        return self._posteriors(*self._encoded(data))

    def _posteriors(
        self, sequences: Sequence[Array], allowed: Sequence[Booleans] | None
    ) -> Iterator[Floats]:
        """Some sequences at a time, since a large cohort's would fill the memory."""
        size = max(_STEPS_AT_ONCE * len(sequences) // sum(map(len, sequences)), 1)
        for first in range(0, len(sequences), size):
            some = slice(first, first + size)
            yield from self.hmm.posteriors(sequences[some], allowed and allowed[some])

    def score(self, data: TrainingSet[Floats], criterion: str) -> float:
        """The `likelihood` per step, or minus the `aic` or `bic`; higher is better."""
        if criterion == "likelihood":
            return markov.held_out_likelihood(self.hmm, *self._encoded(data))
        return -(markov.aic if criterion == "aic" else markov.bic)(self.hmm, *self._encoded(data))

    def _encoded(self, data: TrainingSet[Floats]) -> tuple[list[Array], Sequence[Booleans] | None]:
        sequences = list(map(self.encoder, data.sequences))
        if not self.settings.supervised:
            return sequences, None
        known = [np.where(np.isin(labels, self.state_labels), labels, -1) for labels in data.labels]
        return sequences, markov.allowed_by_labels(known, self.state_labels)

    @property
    def state_names(self) -> tuple[str, ...]:
        return tuple(state_names(self.state_labels, self.labels))

    def state_chain(self) -> NamedChain:
        """The transitions between the hidden states."""
        return NamedChain(self.state_names, self.occupancy, step_transitions(self.hmm))

    def label_chain(self) -> NamedChain:
        return self.state_chain().merged(self.state_labels, self.labels)

    @property
    def evidence_weight(self) -> float:
        return self.settings.evidence_weight or 1.0

    def describe(self) -> str:
        qualifiers = [restarts.describe_topology(self.settings)] if self.topology is None else []
        if not self.settings.supervised:
            qualifiers.append("that were free of the labels in training")
        return restarts.describe_hmm(self.settings, self.hmm, self.encoder, qualifiers)


def _per_label(within: Topology, n_labels: int) -> Topology:
    """One copy of `within` for each label. A label is entered at its entries, and left anywhere."""
    same = np.eye(n_labels, dtype=bool)
    entering = np.tile(within.entries, (within.n_states, 1))
    return from_mask(np.kron(same, within.arcs) | np.kron(~same, entering))


def _renumbered(curve: TrainingCurve, order: Integers) -> TrainingCurve:
    return replace(curve, starved=tuple(np.flatnonzero(np.isin(order, curve.starved)).tolist()))
