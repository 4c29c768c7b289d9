"""An ensemble of convolutional networks, with a linear discriminant beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.models.classifiers.discriminant import Discriminant, fit_discriminant
from physiohmm.models.classifiers.network import (
    Network,
    TrainingConfig,
    default_passes,
    fit_network,
    updates_for,
)
from physiohmm.models.conditional_chain import ClassifierScores
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.hybrid import Classifier, ClassifierFit, HeldOut
from physiohmm.models.settings import Hybrid
from physiohmm.models.training_set import Mapped, TrainingSet, count_labelled, with_context

Data = TrainingSet[Floats]
Member = tuple[Network, Floats]
"""A network, and its log-likelihood as training went on."""

# Seeing much further, a network could measure the 30 minutes of wake that end a cropped night.
_DILATIONS = (1, 2, 4, 8, 16, 32)
_REACH = 5
_STEPS_FOR_CONTEXT = 3000  # It doubles the discriminant's inputs.
_SHARES = 10
_BLOCK = 40


@stored
@dataclass(eq=False, repr=False)
class Ensemble(Classifier[Hybrid, Floats, ClassifierScores, Data, Member]):
    """Each network leaves out some subjects, whose scores the chain is then fitted to.

    Sequences are standardised arrays of shape (time, features), with rows of NaN where missing.

    Attributes
    ----------
    networks : list of Network
    discriminant : Discriminant
    reach : int
        The discriminant also sees means over so many steps on either side.
    """

    networks: list[Network] = field(init=False)
    discriminant: Discriminant = field(init=False)
    reach: int = field(init=False)

    def prepare(self, settings: Hybrid, data: Data, rng: np.random.Generator) -> Data:
        has_context = data.n_labelled >= _STEPS_FOR_CONTEXT and settings.context is not False
        self.reach = _REACH if has_context else 0
        return replace(data, sequences=list(data.sequences))

    def train_member(
        self, settings: Hybrid, prepared: Data, member: int, rng: np.random.Generator
    ) -> Member:
        labels = _usable_labels(prepared, _left_out(prepared, member))
        usual_length = 0 if settings.context is False else np.median(list(map(len, labels)))
        config = TrainingConfig(
            settings.hidden,
            updates_for(count_labelled(labels), settings.passes),
            tuple(dilation for dilation in _DILATIONS if dilation < usual_length),
            rate=5e-3,
            decay=0.4,
            drift=0.7,
            channels=-(-3 * settings.hidden // 8),
            chained=2,
        )
        return fit_network(prepared.sequences, labels, len(prepared.names), config, rng)

    def combine(
        self, settings: Hybrid, prepared: Data, members: Sequence[Member]
    ) -> ClassifierFit[ClassifierScores]:
        data, weights = prepared, prepared.sample_weights()
        rows = data.sample(
            Mapped(lambda values: with_context(values, self.reach).astype("f4"), data.sequences)
        )

        def discriminant(left_out: Sequence[Booleans]) -> Discriminant:
            known = data.sample(_usable_labels(data, left_out))
            shares = np.eye(len(data.names))[known] * (1 if weights is None else weights[:, None])
            return fit_discriminant(rows[known >= 0], shares[known >= 0], data.shrinkage)

        scores, unseen = [], []
        for member, (network, _) in enumerate(members):
            left_out = _left_out(data, member)
            self.networks, self.discriminant = [network], discriminant(left_out)
            for sequence, labels, mask in zip(data.sequences, data.labels, left_out, strict=True):
                if (labels[mask] >= 0).any():
                    scores.append(self.log_scores(sequence))
                    unseen.append(np.where(mask, labels, -1))
        self.networks = [network for network, _ in members]
        self.discriminant = discriminant(list(map(_missing, data.sequences)))
        return ClassifierFit(
            [TrainingCurve(history, "scheduled", True, group="networks") for _, history in members],
            {"passes": default_passes(data.n_labelled), "context": True},
            HeldOut(scores, unseen, data.n_groups),
        )

    def log_scores(self, sequence: Floats) -> ClassifierScores:
        """The networks' log-probabilities are averaged."""
        outputs = zip(*(network(sequence) for network in self.networks), strict=True)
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


def _missing(sequence: Floats) -> Booleans:
    return np.isnan(sequence[:, 0])


def _left_out(data: Data, member: int) -> list[Booleans]:
    """The steps that a network leaves out: whole subjects, or stretches of a lone one."""
    assert data.groups is not None
    subjects = {name: number for number, name in enumerate(sorted(set(data.groups)))}
    shares = min(_SHARES, len(subjects)) if len(subjects) > 1 else _SHARES
    masks = []
    for sequence, labels, subject in zip(data.sequences, data.labels, data.groups, strict=True):
        so_far = np.cumsum((labels >= 0) & ~_missing(sequence))
        block = max(1, min(_BLOCK, so_far[-1] // (2 * shares)))
        groups = so_far // block if len(subjects) == 1 else subjects[subject]
        masks.append(np.broadcast_to(groups % shares == member % shares, labels.shape))
    return masks


def _usable_labels(data: Data, left_out: Sequence[Booleans]) -> list[Integers]:
    """The labels of steps that have signal and are not left out, and -1 elsewhere."""
    cases = zip(data.sequences, data.labels, left_out, strict=True)
    usable = [np.where(_missing(sequence) | mask, -1, labels) for sequence, labels, mask in cases]
    if not count_labelled(usable):
        raise InputError("too few scored epochs with usable signal to train a hybrid model")
    return usable
