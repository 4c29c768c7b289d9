"""Trees weigh a beat's HMM scores, shape and timing; a chain links successive beats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import HMM, MarkovChain, Scores
from physiohmm.models import banks
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Hybrid, Mixture
from physiohmm.models.trees import Trees, fit_trees
from physiohmm.tasks.base import Example, Prediction, Trainer
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.context import describe
from physiohmm.tasks.beats.features import Beats, typical_beat
from physiohmm.tasks.beats.shapes import steps
from physiohmm.tasks.beats.textbook import BankTrainer, prediction_of, training_labels
from physiohmm.tasks.beats.variants import variant

_BANK = Mixture(states=8, components=2, restarts=2, max_iterations=10)
_ROUNDS = 150
_MOST_ALIKE = 600  # beats of one class from one recording
_BALANCE = 0.75  # a recording's beats of one class weigh their count to this power
_VARIANTS = 16  # of each recording
_MOST_VARIANTS = 1000
_VARIANT_WEIGHT = 0.4
_PRIOR_ODDS = np.array([1, 0.3, 0.3, 1, 1])  # The weights and variants overstate S and V.
_CHAIN_WEIGHT = 0.3
_V = LABELS.index("V")


@dataclass(frozen=True, eq=False)
class BeatHybrid:
    """`affinity` (from, to) is the chain's weight for each pair of successive classes."""

    bank: banks.ClassBank
    members: tuple[Trees, ...]
    affinity: Floats

    @property
    def curves(self) -> Sequence[Curve]:
        own = [Curve(trees.history, "scheduled", True, group="trees") for trees in self.members]
        return [*self.bank.curves, *own]

    def predict(self, features: Beats, decoder: str) -> Prediction:
        present = np.flatnonzero(~features.missing)
        # A beat without signal is most likely normal, as most beats are.
        alone = np.tile(np.where(np.array(LABELS) == "N", 0.96, 0.01), (len(features.times), 1))
        if not len(present):
            labels = alone.argmax(axis=1)
            return prediction_of(features, labels, alone, no_chain=labels)
        views = features.shapes, features.differences, features.context
        values = _inputs(self.bank, *views)[present]
        odds = np.mean([trees(values) for trees in self.members], axis=0) * _PRIOR_ODDS
        alone[present] = odds / odds.sum(axis=1, keepdims=True)
        chain, scores = chained(self.affinity, alone)
        (probabilities,) = chain.posteriors([scores])
        labels = chain.viterbi([scores])[0] if decoder == "viterbi" else probabilities.argmax(1)
        return prediction_of(features, labels, probabilities, no_chain=alone.argmax(axis=1))


def chained(affinity: Floats, alone: Floats) -> tuple[HMM, Floats]:
    """A chain and scores in which a path weighs its affinities times its beats' probabilities."""
    totals = affinity.sum(axis=1)
    scores = np.log(alone + 1e-12)
    scores[:-1] += np.log(totals)
    even = np.full(len(totals), 1 / len(totals))
    return HMM(even, affinity / totals[:, None], Scores(len(totals))), scores


class _ShapeTrainer(BankTrainer):
    def observations(self, beats: Beats, rows: Integers) -> Floats:
        return steps(beats.shapes[rows], beats.differences[rows])


@dataclass(frozen=True, eq=False)
class BeatRows:
    """What the trees learn from: `values` (beats, features), `labels` and `weights` (beats,)."""

    bank: banks.ClassBank
    values: Floats
    labels: Integers
    weights: Floats


class HybridTrainer(Trainer[Beats]):
    def __init__(self, design: Hybrid) -> None:
        self.design = design

    def prepare(self, examples: Sequence[Example[Beats]], rng: np.random.Generator) -> BeatRows:
        shapes = _ShapeTrainer(_BANK)
        data = shapes.prepare(examples, rng)
        bank = banks.assemble_bank(data, [shapes.train(data, examples, 0, rng)])
        recorded = [(example.features, training_labels(example)) for example in examples]
        donors = [beats.shapes[own == _V] for beats, own in recorded if (own == _V).sum() >= 10]
        parts = [
            _rows(bank, beats.shapes, beats.differences, beats.context, own, _MOST_ALIKE, 1, rng)
            for beats, own in recorded
            if (own >= 0).any()
        ]
        for beats, own in (recorded * _VARIANTS)[:_MOST_VARIANTS]:
            if run := variant(beats, own, donors, rng):
                typical = typical_beat(run.shapes, run.intervals)
                after = np.append(run.intervals[1:], np.nan)
                context = describe(run.shapes, typical, run.intervals, after)
                views = run.shapes, run.shapes - typical, context
                parts.append(
                    _rows(bank, *views, run.labels, _MOST_ALIKE // 10, _VARIANT_WEIGHT, rng)
                )
        values, labels, weights = map(np.concatenate, zip(*parts, strict=True))
        return BeatRows(bank, values, labels, weights / weights.mean())

    def train(
        self,
        prepared: BeatRows,
        examples: Sequence[Example[Beats]],
        part: int,
        rng: np.random.Generator,
    ) -> Trees:
        rounds = self.design.passes or _ROUNDS
        return fit_trees(
            prepared.values, prepared.labels, prepared.weights, len(LABELS), rounds, rng
        )

    def assemble(
        self, prepared: BeatRows, parts: Sequence[Trees], examples: Sequence[Example[Beats]]
    ) -> BeatHybrid:
        labels = [training_labels(example) for example in examples]
        return BeatHybrid(prepared.bank, tuple(parts), affinity_of(labels) ** _CHAIN_WEIGHT)

    def resolved_design(self, prepared: BeatRows, examples: Sequence[Example[Beats]]) -> Hybrid:
        return self.design.filled({"passes": _ROUNDS})


def affinity_of(labels: Sequence[Integers]) -> Floats:
    """(from, to) how much likelier a class is after another than it is in general."""
    chain = MarkovChain.fit(labels, len(LABELS), pseudo_count=1.0)
    return np.asarray(chain.transitions / chain.stationary())


def _rows(
    bank: banks.ClassBank,
    shapes: Floats,
    differences: Floats,
    context: Floats,
    labels: Integers,
    most: int,
    weight: float,
    rng: np.random.Generator,
) -> tuple[Floats, Integers, Floats]:
    """Inputs, labels and weights of at most `most` beats of each class of one recording."""
    alike = [np.flatnonzero(labels == label) for label in range(len(LABELS))]
    rows = np.concatenate([rng.permutation(own)[:most] for own in alike])
    counts = np.array([len(own) for own in alike])[labels[rows]]
    weights = weight * counts**_BALANCE / np.minimum(counts, most)
    return _inputs(bank, shapes[rows], differences[rows], context[rows]), labels[rows], weights


def _inputs(bank: banks.ClassBank, shapes: Floats, differences: Floats, context: Floats) -> Floats:
    scores = bank.log_likelihoods(steps(shapes, differences))
    margins = scores - scores.max(axis=1, keepdims=True)
    margins[np.isinf(margins)] = np.nan
    return np.column_stack([context, margins]).astype(np.float32)
