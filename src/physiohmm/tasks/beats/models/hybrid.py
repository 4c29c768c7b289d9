"""Trees weigh a beat's HMM scores, shape and timing; a chain links successive beats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov import HMM, MarkovChain, Scores
from physiohmm.models.bank import BankEstimator
from physiohmm.models.classifiers.trees import Trees, fit_trees
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.estimator import Lattice
from physiohmm.models.hybrid import (
    Chain,
    Classifier,
    ClassifierFit,
    HybridEstimator,
)
from physiohmm.models.kinds import Mixture
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Hybrid
from physiohmm.models.training_set import TrainingSet
from physiohmm.models.transitions import NamedChain
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.context import describe
from physiohmm.tasks.beats.features import Beats, upright
from physiohmm.tasks.beats.models.augmentation import augmented
from physiohmm.tasks.beats.models.bank import DEFAULTS, shape_sample
from physiohmm.tasks.beats.models.prediction import decoded_beats
from physiohmm.tasks.beats.shapes import steps
from physiohmm.tasks.predictor import Predictor

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

Rows = tuple[Floats, Integers, Floats]
"""What the trees learn from: values (beats, features), labels and weights (beats,)."""

_ROUNDS = 150
_BANK = Mixture(states=5, components=2, restarts=1, max_iterations=10)
_STRIDE = 6  # samples, or 48 ms; finer steps made a day's ECG slow, and its classes no better
_MOST_ALIKE = 400  # beats of one class from one recording
_MOST_AUGMENTED = 25  # beats of one class from one augmented excerpt
_BALANCE = 0.75  # a recording's beats of one class weigh their count to this power
_AUGMENTED_WEIGHT = 0.4
_CHAIN_WEIGHT = 0.3
_BEATS_AT_ONCE = 10_000


@stored
@dataclass(eq=False, repr=False)
class BeatTrees(Classifier[Hybrid, Beats, Floats, Rows, Trees]):
    """Gradient-boosted trees over each beat's context and its likelihood under each class's HMM.

    Attributes
    ----------
    prior_odds : tuple of float
        A factor for each class, since weighting and augmentation overstate S and V.
    without_signal : tuple of float
        The probabilities of a beat that has no signal. Most beats are normal.
    stride : int
        The samples of a shape in each step of the HMMs. The default is that of format 1.
    n_context : int
        How many of the context's first columns the trees read. The default is that of format 1.
    bank : BankEstimator
    members : tuple of Trees
    """

    prior_odds: tuple[float, ...] = (1, 0.3, 0.3, 1, 1)
    without_signal: tuple[float, ...] = (0.96, 0.01, 0.01, 0.01, 0.01)
    stride: int = 2
    n_context: int = 79
    bank: BankEstimator = field(init=False)
    members: tuple[Trees, ...] = field(init=False)

    def prepare(self, settings: Hybrid, data: TrainingSet[Beats], rng: np.random.Generator) -> Rows:
        self.stride = _STRIDE
        self.n_context = max(beats.context.shape[1] for beats in data.sequences)
        sample = shape_sample(
            data, rng, lambda beats, rows: self._steps(beats.shapes[rows], beats.differences[rows])
        )
        self.bank = BankEstimator(_BANK.filled(DEFAULTS)).fit(sample, rng)
        parts = [
            self._rows((beats.shapes, beats.differences, beats.context), known, _MOST_ALIKE, 1, rng)
            for beats, known in zip(data.sequences, data.labels, strict=True)
            if (known >= 0).any()
        ]
        for excerpt in augmented(data, rng):
            shapes, typical = upright(excerpt.shapes, excerpt.intervals)
            after = np.append(excerpt.intervals[1:], np.nan)
            views = shapes, shapes - typical, describe(shapes, typical, excerpt.intervals, after)
            parts.append(self._rows(views, excerpt.labels, _MOST_AUGMENTED, _AUGMENTED_WEIGHT, rng))
        *joined, labels, weights = map(np.concatenate, zip(*parts, strict=True))
        values = np.concatenate(
            [batch for _, batch in self._batches(joined, np.arange(len(labels)))]
        )
        return values, labels, weights / weights.mean()

    def train_member(
        self, settings: Hybrid, prepared: Rows, member: int, rng: np.random.Generator
    ) -> Trees:
        return fit_trees(*prepared, len(LABELS), settings.passes or _ROUNDS, rng)

    def combine(self, settings: Hybrid, prepared: Rows, members: Sequence[Trees]) -> ClassifierFit:
        self.members = tuple(members)
        curves = [
            TrainingCurve(trees.history, "scheduled", True, group="trees") for trees in members
        ]
        return ClassifierFit([*self.bank.curves, *curves], {"passes": _ROUNDS})

    def log_scores(self, sequence: Beats) -> Floats:
        probabilities = np.tile(self.without_signal, (len(sequence.times), 1))
        present = np.flatnonzero(~sequence.missing)
        views = sequence.shapes, sequence.differences, sequence.context
        for rows, values in self._batches(views, present):
            odds = np.mean([trees(values) for trees in self.members], axis=0) * self.prior_odds
            probabilities[rows] = odds / odds.sum(axis=1, keepdims=True)
        return np.asarray(np.log(probabilities + 1e-12))

    def describe(self, settings: Hybrid) -> str:
        return (
            f"averaged {len(self.members)} sets of gradient-boosted trees over each beat's timing, "
            "shape and likelihood under an HMM for each class"
        )

    def _rows(
        self,
        views: Sequence[Floats],
        labels: Integers,
        most: int,
        weight: float,
        rng: np.random.Generator,
    ) -> tuple[Array, ...]:
        """The views, labels and weights of at most `most` beats of each class of one recording."""
        by_class = [np.flatnonzero(labels == label) for label in range(len(LABELS))]
        rows = np.concatenate([rng.permutation(alike)[:most] for alike in by_class])
        counts = np.array(list(map(len, by_class)))[labels[rows]]
        weights = weight * counts**_BALANCE / np.minimum(counts, most)
        return *(view[rows].astype(np.float32) for view in views), labels[rows], weights

    def _batches(
        self, views: Sequence[Floats], rows: Integers
    ) -> Iterator[tuple[Integers, Floats]]:
        """Some of the `rows` at a time, with the trees' inputs for them."""
        for start in range(0, len(rows), _BEATS_AT_ONCE):
            batch = rows[start : start + _BEATS_AT_ONCE]
            yield batch, self._inputs(*(view[batch] for view in views))

    def _inputs(self, shapes: Floats, differences: Floats, context: Floats) -> Floats:
        scores = self.bank.log_likelihoods(self._steps(shapes, differences))
        margins = scores - scores.max(axis=1, keepdims=True)
        margins[np.isinf(margins)] = np.nan
        return np.column_stack([context[:, : self.n_context], margins]).astype(np.float32)

    def _steps(self, shapes: Floats, differences: Floats) -> Floats:
        return steps(shapes, differences, stride=self.stride)


@stored
@dataclass(frozen=True, eq=False)
class AffinityChain(Chain[Floats]):
    """A path weighs its beats' probabilities times the affinities of its successive classes.

    Attributes
    ----------
    affinity : ndarray, shape (from, to)
        How much likelier a class is after another than in general, to a power below 1.
    """

    affinity: Floats

    def fitted(self, labels: Sequence[Integers]) -> Self:
        chain = MarkovChain.fit(labels, len(self.affinity), pseudo_count=1.0)
        return replace(self, affinity=(chain.transitions / chain.stationary()) ** _CHAIN_WEIGHT)

    def lattice(self, scores: Floats) -> Lattice:
        # An HMM's rows must sum to one, so each row's total moves into the step that it leaves.
        totals, n, shifted = self.affinity.sum(axis=1), len(self.affinity), scores.copy()
        shifted[:-1] += np.log(totals)
        model = HMM(np.full(n, 1 / n), self.affinity / totals[:, None], Scores(n))
        return Lattice(model, shifted, np.arange(n), np.exp(scores))

    def named(self, labels: Sequence[str]) -> NamedChain:
        transitions = self.affinity / self.affinity.sum(axis=1, keepdims=True)
        return NamedChain(labels, np.full(len(labels), np.nan), transitions)

    def describe(self) -> str:
        return ", followed by a chain over successive beats"


@stored
@dataclass(eq=False, repr=False)
class BeatHybridPredictor(Predictor[Beats, HybridEstimator[Hybrid, Beats, Floats]]):
    """The recommended model of beats."""

    def predict(self, features: Beats, decoder: str) -> Prediction:
        return decoded_beats(features, self.estimator.lattice(features), decoder)

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        from physiohmm.tasks.beats.report import write_bank

        trees = self.estimator.classifier
        assert isinstance(trees, BeatTrees)
        write_bank(
            document, name, trees.bank, "Their likelihoods are among the inputs of the trees."
        )
