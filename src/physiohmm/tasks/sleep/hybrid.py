"""Staging with networks, linear discriminants and a discriminative chain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import MarkovChain
from physiohmm.models import designs
from physiohmm.models.curves import Curve
from physiohmm.models.hybrid import Opinions, ScoredChain, fit_chain
from physiohmm.models.linear import Discriminant, fit_discriminant
from physiohmm.models.network import GAPS, Network, Recipe, fit_network, updates_for
from physiohmm.quantization.projection import Projection, fit_scaling
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Trainer
from physiohmm.tasks.sleep.generative import Nights, even_weights, labels_of, shrinkage_for
from physiohmm.tasks.sleep.inputs import Inputs, fit_inputs, with_context
from physiohmm.tasks.sleep.novelty import fit_novelty
from physiohmm.tasks.sleep.staging import Lattice, Stager

_REACH = 5
_MOST_ROWS = 100_000
_BLOCK = 40


@dataclass(frozen=True, eq=False)
class NightScaler:
    inputs: Inputs
    scaling: Projection

    def __call__(self, features: FeatureTable, period: slice = slice(None)) -> Floats:
        return self.scaling(self.inputs(features, period)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    discriminant: Discriminant
    reach: int
    history: Floats


def opinions_of(members: Sequence[Member], night: Floats) -> Opinions:
    """The members' mean log-probabilities for standardised (epochs, inputs)."""
    single, paired = zip(*(member.network(night) for member in members), strict=True)
    wide = with_context(night, members[0].reach)
    linear = [member.discriminant(wide) for member in members]
    means = [np.mean(own, axis=0) for own in (paired, single, linear)]
    for own in means:
        own[np.isnan(night[:, 0])] = np.nan
    return Opinions(*means)


@dataclass(frozen=True, eq=False)
class HybridStager(Stager):
    scale: NightScaler
    members: list[Member]
    chain: ScoredChain

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        return self.lattice_of(self.scale(features))

    def lattice_of(self, night: Floats) -> Lattice:
        opinions = opinions_of(self.members, night)
        alone = np.where(
            np.isnan(opinions.single), self.chain.model.initial, np.exp(opinions.single)
        )
        states = np.arange(len(self.labels))
        return Lattice(self.chain.model, self.chain.scores(opinions), states, alone)


@dataclass(frozen=True)
class HybridTrainer(Trainer[FeatureTable]):
    design: designs.Hybrid
    labels: tuple[str, ...]
    epoch: float

    def prepare(self, examples: Nights, rng: np.random.Generator) -> NightScaler:
        inputs = self.fit_inputs([example.features for example in examples])
        every = _thinning(examples)
        sample = np.concatenate([inputs(example.features)[::every] for example in examples])
        return NightScaler(inputs, fit_scaling(sample))

    def fit_inputs(self, tables: Sequence[FeatureTable]) -> Inputs:
        return fit_inputs(tables, absolute=self.design.amplitude == "absolute")

    def train(
        self, prepared: NightScaler, examples: Nights, part: int, rng: np.random.Generator
    ) -> Member:
        design, n_labels = self.design, len(self.labels)
        nights, labels, weights = [], [], []
        for example, own, weight, left_out in zip(
            examples,
            labels_of(examples),
            even_weights(examples),
            self._left_out(examples, part),
            strict=True,
        ):
            if (own := np.where(left_out | example.features.missing, -1, own)).max() >= 0:
                nights.append(prepared(example.features))
                labels.append(own)
                weights.append(weight[own >= 0])
        if not nights:
            raise InputError("too few scored epochs with usable signal to train a hybrid model")
        n_scored = sum(int((own >= 0).sum()) for own in labels)
        gaps, reach = ((), 0) if design.context is False else (GAPS, _REACH)
        recipe = Recipe(design.hidden, updates_for(n_scored, design.passes), gaps)
        network, history = fit_network(nights, labels, n_labels, recipe, rng)

        every = 1 + n_scored // _MOST_ROWS
        pairs = zip(nights, labels, strict=True)
        rows = np.concatenate([with_context(x, reach)[own >= 0][::every] for x, own in pairs])
        shares = np.eye(n_labels)[np.concatenate([own[own >= 0][::every] for own in labels])]
        shares *= np.concatenate([own[::every] for own in weights])[:, None]
        discriminant = fit_discriminant(rows, shares, shrinkage_for(examples))
        return Member(network, discriminant, reach, history)

    def assemble(
        self, prepared: NightScaler, parts: Sequence[Member], examples: Nights
    ) -> HybridStager:
        labels = labels_of(examples)
        opinions, unseen = [], []
        for part, member in enumerate(parts):
            cases = zip(examples, labels, self._left_out(examples, part), strict=True)
            for example, own, left_out in list(cases)[:: _thinning(examples)]:
                if (own[left_out] >= 0).any():
                    opinions.append(opinions_of([member], prepared(example.features)))
                    unseen.append(np.where(left_out, own, -1))
        n_subjects = len({example.subject for example in examples})
        chain, curve = fit_chain(_counted(labels, len(self.labels)), opinions, unseen, n_subjects)
        curves = [Curve(member.history, "scheduled", True, group="networks") for member in parts]
        novelty = fit_novelty(prepared.inputs, [example.features for example in examples])
        return HybridStager(
            self.labels,
            self.epoch,
            prepared.inputs,
            novelty,
            [*curves, curve],
            prepared,
            list(parts),
            chain,
        )

    def _left_out(self, examples: Nights, part: int) -> list[Booleans]:
        """The epochs that a member leaves out: whole subjects, or stretches of a lone one."""
        subjects = sorted({example.subject for example in examples})
        shares = (
            self.design.members if len(subjects) == 1 else min(self.design.members, len(subjects))
        )
        masks = []
        for example in examples:
            times = np.arange(len(example.features.onsets))
            block = max(1, min(_BLOCK, len(times) // (2 * shares)))
            groups = times // block if len(subjects) == 1 else subjects.index(example.subject)
            masks.append(np.broadcast_to(groups % shares == part % shares, times.shape))
        return masks


def _thinning(examples: Nights) -> int:
    return 1 + sum(len(example.features.onsets) for example in examples) // (2 * _MOST_ROWS)


def _counted(labels: Sequence[Integers], n_labels: int) -> MarkovChain:
    """Where scored epochs have no scored neighbours, the chain falls back on stages that last."""
    pairs = [np.array([label, label]) for label in range(n_labels)] * 5 * n_labels
    return MarkovChain.fit([*labels, *pairs], n_labels, pseudo_count=0.5)
