"""The data of one HMM's training, and rough first models of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm import markov
from physiohmm.arrays import Array, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import HMM, Emissions, starts
from physiohmm.markov.topology import Topology
from physiohmm.quantization.codebook import fit_kmeans

_PSEUDO_COUNT = 0.1
_SYMBOL_PRIOR = 0.5
_SMOOTHING = 4.0  # counts per codeword
_RUN_LENGTH = 10  # steps


@stored
@dataclass(frozen=True, eq=False)
class TrainingProblem:
    """Encoded sequences, and the topology of the HMM that is to explain them.

    Attributes
    ----------
    sequences : sequence of ndarray, shape (time,) or (time, features)
        Codewords, or vectors.
    topology : Topology
    n_symbols : int
        The size of the codebook, or 0 for vectors.
    labels : sequence of ndarray, shape (time,), or None
        A labelled step keeps to its label's states, and -1 leaves it free.
    n_labels : int
        The states are shared out among the labels equally and in order.
    similarity : ndarray, shape (codewords, codewords), or None
        If given, a label's counts are smoothed over similar codewords.
    """

    sequences: Sequence[Array]
    topology: Topology
    n_symbols: int = 0
    labels: Sequence[Integers] | None = None
    n_labels: int = 1
    similarity: Floats | None = None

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

    @property
    def usual_start(self) -> str:
        """Equal cuts suit a left-to-right topology, and k-means any other."""
        return "kmeans" if np.tril(self.topology.arcs, -1).any() else "cuts"

    def initial_paths(self, rng: np.random.Generator, how: str | None = None) -> list[Integers]:
        """A guess at each sequence's states (time,): by `kmeans`, `cuts` or a `discrete` HMM."""
        sequences, per_label = self.sequences, self.states_per_label
        if how == "discrete":
            values = np.concatenate(sequences)
            codebook = fit_kmeans(values.reshape(len(values), -1), 64, rng)
            codes = [codebook(sequence.reshape(len(sequence), -1)) for sequence in sequences]
            coded = replace(self, sequences=codes, n_symbols=len(codebook))
            return coded.trained_discrete_hmm(rng, 40, 2e-4).viterbi(codes, self.allowed)
        if (how or self.usual_start) == "kmeans":
            return starts.clustered(sequences, per_label, rng, self.labels)
        if self.labels is None:
            return starts.equal_cuts(sequences, per_label)
        return [_cut_bouts(labels, per_label) for labels in self.labels]

    def hmm_from(self, paths: Sequence[Integers], emissions: Emissions) -> HMM:
        """An HMM with these emissions, and the transitions counted along the paths."""
        return starts.hmm_from_paths(paths, self.topology, emissions, _PSEUDO_COUNT)

    def discrete_hmm(self, rng: np.random.Generator) -> HMM:
        """Codewords counted along rough paths, with random noise on the counts."""
        n_states, per_label = self.topology.n_states, self.states_per_label
        if self.labels is not None:
            # Runs of steps share a state, so that each state starts out as a lasting one.
            paths = [
                np.where(labels < 0, -1, labels * per_label + _runs(len(labels), per_label, rng))
                for labels in self.labels
            ]
        elif self.usual_start == "cuts":
            paths = starts.equal_cuts(self.sequences, n_states)
        else:
            paths = [_runs(len(sequence), n_states, rng) for sequence in self.sequences]
        counted = starts.categorical_from_paths(self.sequences, paths, n_states, self.n_symbols)
        table = counted.table * rng.gamma(4.0, size=counted.table.shape)
        table /= table.sum(axis=1, keepdims=True)
        return self.hmm_from(paths, markov.Categorical(table, self._symbol_prior()))

    def trained_discrete_hmm(
        self, rng: np.random.Generator, max_iterations: int, tolerance: float
    ) -> HMM:
        """`discrete_hmm` after Baum-Welch, as the start for a kind that is slower to train."""
        start, allowed = self.discrete_hmm(rng), self.allowed
        runs = markov.baum_welch(
            [start], self.sequences, max_iterations, tolerance, allowed=allowed
        )
        return runs[0].model

    def _symbol_prior(self) -> Floats | float:
        if self.labels is None or self.similarity is None:
            return _SYMBOL_PRIOR
        symbols, labels = np.concatenate(self.sequences), np.concatenate(self.labels)
        known = (symbols >= 0) & (labels >= 0)
        counts = np.zeros((self.n_labels, self.n_symbols))
        np.add.at(counts, (labels[known], symbols[known]), 1)
        smoothed = counts @ (self.similarity / self.similarity.sum(axis=1, keepdims=True)) + 0.05
        prior = _SMOOTHING * self.n_symbols * smoothed / smoothed.sum(axis=1, keepdims=True)
        return np.asarray(prior[self.state_labels])


def _runs(length: int, n_states: int, rng: np.random.Generator) -> Integers:
    states = rng.integers(n_states, size=length // _RUN_LENGTH + 1)
    return np.repeat(states, _RUN_LENGTH)[:length]


def _cut_bouts(labels: Integers, per_label: int) -> Integers:
    """Each run of one label cut into equal parts among that label's states."""
    bouts = np.split(labels, np.flatnonzero(np.diff(labels)) + 1)
    within = np.concatenate(starts.equal_cuts(bouts, per_label))
    return np.where(labels < 0, -1, labels * per_label + within)
