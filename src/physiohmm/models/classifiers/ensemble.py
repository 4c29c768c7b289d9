"""An ensemble of convolutional networks, with a linear discriminant beside it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.models.classifiers.discriminant import Discriminant, fit_discriminant
from physiohmm.models.classifiers.network import Network
from physiohmm.models.classifiers.network_training import (
    TrainingConfig,
    fit_network,
    passes_in,
    updates_for,
)
from physiohmm.models.conditional_chain import ClassifierScores
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.hybrid import Classifier, ClassifierFit
from physiohmm.models.settings import Hybrid
from physiohmm.models.training_set import Mapped, TrainingSet, count_labelled, with_context

Data = TrainingSet[Floats]
Prepared = tuple[Data, int, tuple[int, ...]]
"""The sequences with their altered copies, the labelled steps without those, and the dilations."""
Member = tuple[Network, Floats]
"""A network, and its log-likelihood as training went on."""

FEW_LABELS = 1000
"""Fewer labelled steps than this move a pretrained model less, in proportion."""

# Seeing much further, a network could measure the 30 minutes of wake that end a cropped night.
_DILATIONS = (1, 2, 4, 8, 16, 32)
_FINE_TUNING_RATE = 2.5e-3
_PASSES, _BRIEF_PASSES = 18, 10
_MOST_WITHOUT_DROPOUT = 15  # passes
_REACH = 5
_STEPS_FOR_CONTEXT = 3000  # It doubles the discriminant's inputs.
_STEPS_FOR_HALF_PRECISION = 500_000
_SHARES = 10
_HELD_OUT = 32  # subjects for calibration, if the members can spare so many


@stored
@dataclass(eq=False, repr=False)
class Ensemble(Classifier[Hybrid, Floats, ClassifierScores, Prepared, Member]):
    """Each network leaves out some subjects, on whom the model can then be calibrated.

    Sequences are standardised arrays of shape (time, features), with rows of NaN where missing.

    Attributes
    ----------
    drift, noise : float
        In training, the standard deviations of the offsets that each crop and each step get.
    networks : list of Network
        Any that are given before training are fine-tuned, each by the members in turn.
    is_brief : bool
        Whether training takes few passes by default, and makes few count by doing without dropout.
    discriminant : Discriminant
    reach : int
        The discriminant also sees means over so many steps on either side.
    """

    drift: float = 0.7
    noise: float = TrainingConfig.noise
    networks: list[Network] = field(default_factory=list)
    is_brief: bool = False
    discriminant: Discriminant = field(init=False)
    reach: int = field(init=False)

    def prepare(self, settings: Hybrid, data: Data, rng: np.random.Generator) -> Prepared:
        has_context = data.n_labelled >= _STEPS_FOR_CONTEXT and settings.context is not False
        self.reach = _REACH if has_context else 0
        usual_length = 0 if settings.context is False else np.median(list(map(len, data.labels)))
        dilations = tuple(dilation for dilation in _DILATIONS if dilation < usual_length)
        if sum(map(len, data.labels)) < _STEPS_FOR_HALF_PRECISION:
            return data.with_augmented(), data.n_labelled, dilations
        # The rounding is far below the noise that training adds.
        return data.with_augmented(lambda values: values.astype("f2")), data.n_labelled, dilations

    def train_member(
        self, settings: Hybrid, prepared: Prepared, member: int, rng: np.random.Generator
    ) -> Member:
        data, n_labelled, dilations = prepared
        fine_tuning_rate = _FINE_TUNING_RATE * min(n_labelled / FEW_LABELS, 1)
        config = TrainingConfig(
            settings.hidden,
            self._updates(settings, n_labelled),
            dilations,
            rate=fine_tuning_rate if self.networks else TrainingConfig.rate,
            decay=0.4,
            drift=self.drift,
            noise=self.noise,
            channels=-(-3 * settings.hidden // 8),
            chained=2,
        )
        if self.is_brief and passes_in(config.updates, n_labelled) <= _MOST_WITHOUT_DROPOUT:
            config = replace(config, dropout=0, rate=0.012, decay=0.5)
        labels = _usable_labels(data, _left_out(data, settings.members, member))
        start = self.networks[member % len(self.networks)] if self.networks else None
        sequences = [_seen_by(start, values) if start else values for values in data.sequences]
        return fit_network(sequences, labels, len(data.names), config, rng, start)

    def _updates(self, settings: Hybrid, n_labelled: int) -> int:
        return updates_for(n_labelled, settings.passes, _BRIEF_PASSES if self.is_brief else _PASSES)

    def combine(
        self, settings: Hybrid, prepared: Prepared, members: Sequence[Member]
    ) -> ClassifierFit:
        data, n_labelled, _ = prepared
        self.networks = [network for network, _ in members]
        (self.discriminant,) = self._discriminants(data, [set()])
        return ClassifierFit(
            [TrainingCurve(history, "scheduled", True, group="networks") for _, history in members],
            {"passes": passes_in(self._updates(settings, n_labelled), n_labelled), "context": True},
        )

    def held_out(
        self, settings: Hybrid, prepared: Prepared, members: Sequence[Member]
    ) -> list[tuple[Self, set[str]]]:
        data, alone = prepared[0], []
        groups = [_left_out(data, settings.members, n) for n in range(min(len(members), _SHARES))]
        fits = zip(self.networks, self._discriminants(data, groups), groups, strict=False)
        for number, (network, discriminant, left_out) in enumerate(fits):
            if left_out not in groups[:number]:
                member = copy(self)
                member.networks, member.discriminant = [network], discriminant
                alone.append((member, left_out))
        return alone

    def _discriminants(self, data: Data, left_out: Sequence[set[str]]) -> Iterator[Discriminant]:
        """One without each of these sets of groups."""
        weights = data.sample_weights()
        rows = data.sample(
            Mapped(lambda values: with_context(values, self.reach).astype("f4"), data.sequences)
        )
        for groups in left_out:
            known = data.sample(_usable_labels(data, groups))
            members = known[:, None] == np.arange(len(data.names))
            shares = members * (1.0 if weights is None else weights[:, None])
            yield fit_discriminant(rows, shares, data.shrinkage)

    def log_scores(self, sequence: Floats) -> ClassifierScores:
        """The networks' log-probabilities are averaged."""
        outputs = zip(*(net(_seen_by(net, sequence)) for net in self.networks), strict=True)
        single, paired = (np.mean(output, axis=0) for output in outputs)
        linear, missing = self.discriminant(with_context(sequence, self.reach)), _missing(sequence)
        # After a gap the previous label is only a guess, so the scores do not depend on it.
        after_gap = np.append(True, missing[:-1])
        paired[after_gap] = single[after_gap, None]
        paired[missing] = single[missing] = linear[missing] = np.nan
        return ClassifierScores(paired, single, linear)

    def describe(self, settings: Hybrid) -> str:
        context = "" if settings.context is False else ", which also saw neighbouring epochs,"
        return (
            f"combined {len(self.networks)} neural networks with {settings.hidden} units in the "
            f"first hidden layer{context} with a linear discriminant"
        )


def _seen_by(network: Network, sequence: Floats) -> Floats:
    """A fine-tuned network may read only the last of the features."""
    return sequence[:, -network.n_inputs :]


def _missing(sequence: Floats) -> Booleans:
    return np.isnan(sequence[:, 0])


def _left_out(data: Data, n_members: int, member: int) -> set[str]:
    """The subjects that a network leaves out: a third to a tenth of those with labels."""
    assert data.groups is not None
    cases = zip(data.groups, _usable_labels(data, set()), strict=True)
    subjects = sorted({subject for subject, labels in cases if (labels >= 0).any()})
    shares = max(3, n_members, n_members * len(subjects) // _HELD_OUT)
    shares = min(shares, _SHARES, len(subjects))
    return set(subjects[member % shares :: shares]) if shares > 1 else set()


def _usable_labels(data: Data, left_out: set[str]) -> list[Integers]:
    """The labels of steps that have signal and are not left out, and -1 elsewhere."""
    assert data.groups is not None
    usable = [
        np.where(_missing(sequence) | (group in left_out), -1, labels)
        for sequence, labels, group in zip(data.sequences, data.labels, data.groups, strict=True)
    ]
    if not count_labelled(usable):
        raise InputError("too few scored epochs with usable signal to train a hybrid model")
    return usable
