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
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.shapes import steps
from physiohmm.tasks.beats.textbook import BankTrainer, prediction_of, training_labels

_BANK = Mixture(states=8, components=2, restarts=2, max_iterations=10)
_ROUNDS = 150
_MOST_ALIKE = 600  # beats of one class from one recording
_CHAIN_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class BeatHybrid:
    """`affinity` (from, to) is the chain's weight for each pair of successive classes."""

    bank: banks.ClassBank
    members: tuple[Trees, ...]
    affinity: Floats

    @property
    def curves(self) -> Sequence[Curve]:
        own = [Curve(trees.history, "capped", True, group="trees") for trees in self.members]
        return [*self.bank.curves, *own]

    def predict(self, features: Beats, decoder: str) -> Prediction:
        present = np.flatnonzero(~features.missing)
        # A beat without signal is most likely normal, as most beats are.
        alone = np.tile(np.where(np.array(LABELS) == "N", 0.96, 0.01), (len(features.times), 1))
        if not len(present):
            labels = alone.argmax(axis=1)
            return prediction_of(features, labels, alone, no_chain=labels)
        values = _inputs(self.bank, features, present)
        alone[present] = np.mean([trees(values) for trees in self.members], axis=0)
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
        values, labels, weights = [], [], []
        for example in examples:
            own = training_labels(example)
            for label in np.unique(own[own >= 0]):
                alike = np.flatnonzero(own == label)
                rows = rng.permutation(alike)[:_MOST_ALIKE]
                values.append(_inputs(bank, example.features, rows))
                labels.append(own[rows])
                weights.append(np.full(len(rows), len(alike) / len(rows)))
        return BeatRows(bank, np.vstack(values), np.concatenate(labels), np.concatenate(weights))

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


def affinity_of(labels: Sequence[Integers]) -> Floats:
    """(from, to) how much likelier a class is after another than it is in general."""
    chain = MarkovChain.fit(labels, len(LABELS), pseudo_count=1.0)
    return np.asarray(chain.transitions / chain.stationary())


def _inputs(bank: banks.ClassBank, beats: Beats, rows: Integers) -> Floats:
    scores = bank.log_likelihoods(steps(beats.shapes[rows], beats.differences[rows]))
    margins = scores - scores.max(axis=1, keepdims=True)
    margins[np.isinf(margins)] = np.nan
    return np.column_stack([beats.context[rows], margins]).astype(np.float32)
