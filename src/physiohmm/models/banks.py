"""One hidden model for each class, all of one design and behind one encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import Bank, HiddenModel, Run
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Generative
from physiohmm.models.encoder import Encoder, fit_encoder
from physiohmm.models.generative import Problem, pick, resolved, setting, topology_of, train_starts

Runs = dict[str, list[Run[HiddenModel]]]
_STEPS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class BankData:
    """The encoded training `sequences` of those `labels` that have any."""

    labels: tuple[str, ...]
    encoder: Encoder
    sequences: dict[str, list[Array]]


@dataclass(frozen=True, eq=False)
class ClassBank:
    """`bank` holds a model for those `labels` that were seen in training."""

    labels: tuple[str, ...]
    encoder: Encoder
    bank: Bank
    curves: tuple[Curve, ...]

    def log_likelihoods(self, sequences: Sequence[Floats] | Floats) -> Floats:
        """(sequences, labels) of arrays (time, features); minus infinity for an unseen label."""
        result = np.full((len(sequences), len(self.labels)), -np.inf)
        groups = np.cumsum([len(own) for own in sequences]) // _STEPS_AT_ONCE
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            encoded = _encoded(self.encoder, [sequences[row] for row in rows.tolist()])
            for name, model in self.bank.models.items():
                result[rows, self.labels.index(name)] = model.log_likelihood(encoded)
        return result

    def segment(self, values: Floats, switch: float, weight: float) -> list[tuple[int, int, int]]:
        """The start, stop and label of stretches that cover (time, features); see `Bank.segment`.

        Evidence with a `weight` below 1 needs longer to outweigh a switch of class. A model that
        may end anywhere has no repeats to tell apart, so its neighbouring stretches are joined.
        """
        switch = max(switch ** (1 / weight), 1e-250)
        found: list[tuple[int, int, int]] = []
        start = 0
        while start < len(values):
            stop = min(start + _STEPS_AT_ONCE, len(values))
            (own,) = self.bank.segment(_encoded(self.encoder, [values[start:stop]]), switch)
            # The stretch that a window cuts off is left to the next one, unless it is long.
            if stop < len(values) and own[-1].start > _STEPS_AT_ONCE // 2:
                own.pop()
            for first, last, name in own:
                label, onset = self.labels.index(name), start + first
                if found and found[-1][2] == label and self.bank.models[name].final is None:
                    onset = found.pop()[0]
                found.append((onset, start + last, label))
            start += own[-1].stop
        return found


def prepare_bank(
    design: Generative,
    sequences: Sequence[Floats],
    classes: Integers,
    labels: tuple[str, ...],
    rng: np.random.Generator,
) -> BankData:
    """Encode `sequences`, each (time, features), whose `classes` (sequences,) index `labels`."""
    if design.training == "conditional":
        raise InputError("each class's model is trained alone, so `training` cannot be conditional")
    if not len(sequences):
        raise InputError("no label of the training recordings lies on usable signal")
    step_classes = np.repeat(classes, [len(own) for own in sequences])
    encoder = fit_encoder(design, np.concatenate(sequences), step_classes, rng)
    encoded = _encoded(encoder, sequences)
    by_class = {
        labels[label]: [encoded[row] for row in np.flatnonzero(classes == label)]
        for label in np.unique(classes)
    }
    return BankData(labels, encoder, by_class)


def train_bank(design: Generative, data: BankData, part: int, rng: np.random.Generator) -> Runs:
    """This part's starts for every class."""
    shape = topology_of(design, setting(design.states, 1))
    n_symbols = 0 if data.encoder.codebook is None else len(data.encoder.codebook)
    streams = rng.spawn(len(data.sequences))
    return {
        name: train_starts(design, Problem(sequences, shape, n_symbols), part, own)
        for (name, sequences), own in zip(data.sequences.items(), streams, strict=True)
    }


def resolved_bank_design(design: Generative, data: BankData) -> Generative:
    """The design with the values that training takes for its open settings."""
    return resolved(design, data.encoder, topology_of(design, setting(design.states, 1)))


def assemble_bank(data: BankData, parts: Sequence[Runs]) -> ClassBank:
    """Each class's best start."""
    models, curves = {}, []
    for name, sequences in data.sequences.items():
        runs = [run for part in parts for run in part[name]]
        models[name], own = pick(runs, sum(map(len, sequences)), name)
        curves += own
    return ClassBank(data.labels, data.encoder, Bank(models), tuple(curves))


def shares(scores: Floats) -> Floats:
    """Log scores (n, labels) as probabilities."""
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _encoded(encoder: Encoder, sequences: Sequence[Floats]) -> list[Array]:
    ends = np.cumsum([len(own) for own in sequences])
    return np.split(encoder(np.concatenate(sequences, dtype=float)), ends[:-1])
