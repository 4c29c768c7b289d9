"""Staging with networks, a linear discriminant and a discriminative chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import MarkovChain
from physiohmm.models import designs
from physiohmm.models.curves import Curve
from physiohmm.models.hybrid import Opinions, ScoredChain, fit_chain
from physiohmm.models.linear import Discriminant, fit_discriminant
from physiohmm.models.network import Network, Recipe, default_passes, fit_network, updates_for
from physiohmm.models.variation import fit_variation
from physiohmm.quantization.projection import Projection, fit_scaling
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Trainer
from physiohmm.tasks.sleep.inputs import Inputs, fit_inputs, with_context
from physiohmm.tasks.sleep.nights import Nights, even_weights, labels_of, shrinkage_for, thinning
from physiohmm.tasks.sleep.novelty import fit_novelty
from physiohmm.tasks.sleep.staging import Lattice, Stager

# Seeing much further, a network could measure the 30 minutes of wake that end a cropped night.
_GAPS = (1, 2, 4, 8, 16, 32)
_REACH = 5
_EPOCHS_FOR_CONTEXT = 3000  # It doubles the discriminant's inputs.
_SHARES = 10
_BLOCK = 40


@dataclass(frozen=True, eq=False)
class NightScaler:
    inputs: Inputs
    scaling: Projection

    def __call__(self, features: FeatureTable, period: slice = slice(None)) -> Floats:
        return self.scaling(self.inputs(features, period)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Panel:
    """The classifiers. The discriminant also sees means over `reach` epochs on either side."""

    networks: list[Network]
    discriminant: Discriminant
    reach: int

    def __call__(self, night: Floats) -> Opinions:
        """For standardised (epochs, inputs). The networks' log-probabilities are averaged."""
        single, paired = zip(*(network(night) for network in self.networks), strict=True)
        linear = self.discriminant(with_context(night, self.reach))
        said = [np.mean(paired, axis=0), np.mean(single, axis=0), linear]
        missing = np.isnan(night[:, 0])
        # The chain would be slow to shake off a mere guess at the stage before the signal began.
        fresh = np.append(True, missing[:-1])
        said[0][fresh] = said[1][fresh, None]
        for own in said:
            own[missing] = np.nan
        return Opinions(*said)


@dataclass(frozen=True, eq=False)
class HybridStager(Stager):
    scale: NightScaler
    panel: Panel
    chain: ScoredChain
    variation: Floats

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        return self.lattice_of(self.scale(features))

    def lattice_of(self, night: Floats) -> Lattice:
        opinions, model = self.panel(night), self.chain.model
        alone = np.where(np.isnan(opinions.single), model.initial, np.exp(opinions.single))
        states = np.arange(len(self.labels))
        return Lattice(model, self.chain.scores(opinions), states, alone, self.variation)


@dataclass(frozen=True)
class HybridTrainer(Trainer[FeatureTable]):
    """Each part trains a network without some subjects, on whom the chain is then fitted."""

    design: designs.Hybrid
    labels: tuple[str, ...]
    epoch: float

    def prepare(self, examples: Nights, rng: np.random.Generator) -> NightScaler:
        inputs, every = self.fit_inputs([e.features for e in examples]), thinning(examples)
        sample = np.concatenate([inputs(example.features)[::every].copy() for example in examples])
        return NightScaler(inputs, fit_scaling(sample))

    def fit_inputs(self, tables: Sequence[FeatureTable]) -> Inputs:
        return replace(
            fit_inputs(tables, absolute=self.design.amplitude == "absolute"), ranked=True
        )

    def train(
        self, prepared: NightScaler, examples: Nights, part: int, rng: np.random.Generator
    ) -> tuple[Network, Floats]:
        examples = _complete(examples, prepared.inputs)
        labels = _usable(examples, _left_out(examples, part))
        updates = updates_for(sum(int((own >= 0).sum()) for own in labels), self.design.passes)
        usual_length = 0 if self.design.context is False else np.median(list(map(len, labels)))
        recipe = Recipe(
            self.design.hidden,
            updates,
            tuple(gap for gap in _GAPS if gap < usual_length),
            rate=5e-3,
            decay=0.4,
            drift=0.7,
            channels=-(-3 * self.design.hidden // 8),
            chained=2,
        )
        nights = [prepared(example.features) for example in examples]
        return fit_network(nights, labels, len(self.labels), recipe, rng)

    def assemble(
        self, prepared: NightScaler, parts: Sequence[tuple[Network, Floats]], examples: Nights
    ) -> HybridStager:
        examples, labels = _complete(examples, prepared.inputs), labels_of(examples)
        plenty = sum(int((own >= 0).sum()) for own in labels) >= _EPOCHS_FOR_CONTEXT
        reach = _REACH if plenty and self.design.context is not False else 0
        nights, every = [prepared(example.features) for example in examples], thinning(examples)
        rows = np.concatenate([with_context(x, reach)[::every].astype(np.float32) for x in nights])
        weights = np.concatenate([own[::every] for own in even_weights(examples)])

        def discriminant(left_out: Sequence[Booleans] | None) -> Discriminant:
            known = np.concatenate([own[::every] for own in _usable(examples, left_out)])
            shares = np.eye(len(self.labels))[known] * weights[:, None]
            return fit_discriminant(rows[known >= 0], shares[known >= 0], shrinkage_for(examples))

        opinions, unseen = [], []
        for part, (network, _) in enumerate(parts):
            left_out = _left_out(examples, part)
            panel = Panel([network], discriminant(left_out), reach)
            for night, own, mask in zip(nights, labels, left_out, strict=True):
                if (own[mask] >= 0).any():
                    opinions.append(panel(night))
                    unseen.append(np.where(mask, own, -1))
        n_subjects = len({example.subject for example in examples})
        chain, curve = fit_chain(_counted(labels, len(self.labels)), opinions, unseen, n_subjects)
        return HybridStager(
            self.labels,
            self.epoch,
            prepared.inputs,
            fit_novelty(prepared.inputs, [example.features for example in examples]),
            [*(Curve(history, "scheduled", True, group="networks") for _, history in parts), curve],
            prepared,
            Panel([network for network, _ in parts], discriminant(None), reach),
            chain,
            fit_variation(chain.model, [chain.scores(own) for own in opinions], unseen),
        )

    def resolved_design(self, prepared: NightScaler, examples: Nights) -> designs.Hybrid:
        scored = sum(int((labels >= 0).sum()) for labels in labels_of(examples))
        return self.design.filled({"passes": default_passes(scored), "context": True})


def _complete(examples: Nights, inputs: Inputs) -> Nights:
    """The nights as the model sees them. Only those that lose an epoch are copied."""
    return [
        replace(night, features=inputs.without_incomplete_epochs(night.features))
        if inputs.lost_channels(night.features).any()
        else night
        for night in examples
    ]


def _left_out(examples: Nights, part: int) -> list[Booleans]:
    """The epochs that a network leaves out: whole subjects, or stretches of a lone one."""
    subjects = {name: n for n, name in enumerate(sorted({e.subject for e in examples}))}
    shares = min(_SHARES, len(subjects)) if len(subjects) > 1 else _SHARES
    masks = []
    for example, labels in zip(examples, labels_of(examples), strict=True):
        so_far = np.cumsum((labels >= 0) & ~example.features.missing)
        block = max(1, min(_BLOCK, so_far[-1] // (2 * shares)))
        groups = so_far // block if len(subjects) == 1 else subjects[example.subject]
        masks.append(np.broadcast_to(groups % shares == part % shares, labels.shape))
    return masks


def _usable(examples: Nights, left_out: Sequence[Booleans] | None) -> list[Integers]:
    """The labels of epochs that have signal and are not left out, and -1 elsewhere."""
    masks = left_out or [example.features.missing for example in examples]
    cases = zip(examples, labels_of(examples), masks, strict=True)
    labels = [np.where(example.features.missing | mask, -1, own) for example, own, mask in cases]
    if max(own.max() for own in labels) < 0:
        raise InputError("too few scored epochs with usable signal to train a hybrid model")
    return labels


def _counted(labels: Sequence[Integers], n_labels: int) -> MarkovChain:
    """Where scored epochs have no scored neighbours, the chain falls back on stages that last."""
    pairs = [np.array([label, label]) for label in range(n_labels)] * 5 * n_labels
    return MarkovChain.fit([*labels, *pairs], n_labels, pseudo_count=0.5)
