"""Staging with a generative model: several hidden states for each stage, or free states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import (
    HiddenModel,
    MealyHMM,
    Run,
    Scores,
    aic,
    allowed_by_labels,
    bic,
    held_out_likelihood,
)
from physiohmm.markov.probability import log
from physiohmm.markov.semiring import LOG
from physiohmm.markov.topology import Topology, from_mask
from physiohmm.models import designs
from physiohmm.models.curves import Curve
from physiohmm.models.encoder import Encoder, fit_encoder
from physiohmm.models.generative import Problem, pick, resolved, setting, topology_of, train_starts
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Trainer
from physiohmm.tasks.sleep.inputs import Inputs, fit_inputs, with_context
from physiohmm.tasks.sleep.nights import Nights, even_weights, labels_of, shrinkage_for, thinning
from physiohmm.tasks.sleep.novelty import fit_novelty
from physiohmm.tasks.sleep.staging import Lattice, Stager

_REACH = 3
_EPOCHS_PER_STATE = 2000


@dataclass(frozen=True, eq=False)
class NightEncoder:
    inputs: Inputs
    reach: int
    encoder: Encoder

    def __call__(self, features: FeatureTable) -> Array:
        return self.encoder(_seen(self.inputs, self.reach, features))


@dataclass(frozen=True, eq=False)
class GenerativeStager(Stager):
    """`state_labels` and `occupancy` are (states,). `portraits` (states, features) is each state's
    mean of the features, relative to the night; `codeword_use` counts training epochs.
    """

    encode: NightEncoder
    model: HiddenModel
    state_labels: Integers
    occupancy: Floats
    evidence_weight: float
    portraits: Floats
    codeword_use: Integers

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        scores = self.model.emissions.score(self.encode(features))
        if isinstance(self.model, MealyHMM):
            arcs = log(self.occupancy[:, None] * self.model.transitions)
            alone = LOG.total(scores.reshape(-1, *arcs.shape) + arcs, 1)
        else:
            alone = scores + log(self.occupancy)
        members = self.state_labels[:, None] == np.arange(len(self.labels))
        no_chain = np.exp(alone - alone.max(axis=1, keepdims=True)) @ members
        weighing = replace(self.model, emissions=Scores(scores.shape[1]))
        return Lattice(weighing, self.evidence_weight * scores, self.state_labels, no_chain)


@dataclass(frozen=True)
class GenerativeTrainer(Trainer[FeatureTable]):
    design: designs.Generative
    labels: tuple[str, ...]
    epoch: float

    def prepare(self, examples: Nights, rng: np.random.Generator) -> NightEncoder:
        design = self._design(examples)
        tables = [example.features for example in examples]
        inputs = fit_inputs(tables, absolute=design.amplitude == "absolute")
        reach = _REACH if design.context else 0
        every = thinning(examples)
        values = np.concatenate([_seen(inputs, reach, table)[::every].copy() for table in tables])
        labels = np.concatenate([own[::every] for own in labels_of(examples)])
        weights = np.concatenate([own[::every] for own in even_weights(examples)])
        encoder = fit_encoder(design, values, labels, rng, shrinkage_for(examples), weights)
        return NightEncoder(inputs, reach, encoder)

    def train(
        self, prepared: NightEncoder, examples: Nights, part: int, rng: np.random.Generator
    ) -> list[Run[HiddenModel]]:
        return train_starts(self._design(examples), self._problem(prepared, examples), part, rng)

    def assemble(
        self, prepared: NightEncoder, parts: Sequence[list[Run[HiddenModel]]], examples: Nights
    ) -> GenerativeStager:
        design, problem = self._design(examples), self._problem(prepared, examples)
        labels, names = labels_of(examples), self.labels
        model, curves = pick([run for part in parts for run in part], sum(map(len, labels)))
        if design.topology in (None, "ergodic"):
            order = model.stable_order(problem.state_labels)
            model = model.reordered(order)
            curves = [_renumbered(curve, order) if curve.chosen else curve for curve in curves]
        posteriors = model.posteriors(problem.sequences, problem.allowed)
        if design.supervised:
            state_labels = _present(labels)[problem.state_labels]
        elif len(_present(labels)):
            state_labels = _commonest_labels(posteriors, labels, len(names))
        else:
            state_labels = np.arange(model.n_states)
            names = tuple(f"state{number + 1}" for number in state_labels)

        inputs, tables = prepared.inputs, [example.features for example in examples]
        occupancy = np.sum([own.sum(axis=0) for own in posteriors], axis=0) + 1e-9
        relative = (np.nan_to_num(inputs(table)[:, -len(inputs.names) :]) for table in tables)
        sums = np.sum([own.T @ x for own, x in zip(posteriors, relative, strict=True)], axis=0)
        codes = np.concatenate(problem.sequences) if problem.n_symbols else np.empty(0, int)
        return GenerativeStager(
            names,
            self.epoch,
            inputs,
            fit_novelty(inputs, tables),
            curves,
            prepared,
            model,
            state_labels,
            occupancy / occupancy.sum(),
            design.evidence_weight or 1.0,
            portraits=sums / occupancy[:, None],
            codeword_use=np.bincount(codes[codes >= 0], minlength=problem.n_symbols),
        )

    def resolved_design(self, prepared: NightEncoder, examples: Nights) -> designs.Generative:
        design = self._design(examples)
        if design.supervised:  # Any stage may follow any other, whatever the order within one.
            design = design.filled({"start": "kmeans"})
        return resolved(design, prepared.encoder, topology_of(design, setting(design.states, 1)))

    def fit_score(self, predictor: Any, examples: Nights, criterion: str) -> float:
        present, labels = np.unique(predictor.state_labels), labels_of(examples)
        known = [np.where(np.isin(own, present), own, -1) for own in labels]
        supervised = self._design(examples).supervised
        allowed = allowed_by_labels(known, predictor.state_labels) if supervised else None
        nights = [predictor.encode(example.features) for example in examples]
        if criterion == "likelihood":
            return held_out_likelihood(predictor.model, nights, allowed)
        return -(aic if criterion == "aic" else bic)(predictor.model, nights, allowed)

    def _design(self, examples: Nights) -> designs.Generative:
        """The design with the defaults that suit these nights."""
        design, labels = self.design, labels_of(examples)
        scored = sum(int((own >= 0).sum()) for own in labels)
        needs_labels = design.projection or getattr(design, "quantizer", None) == "lvq"
        if not scored and (needs_labels or design.training == "conditional"):
            raise InputError("projection, LVQ and conditional training need annotated recordings")
        supervised = design.supervised and scored > 0
        plenty = scored // (_EPOCHS_PER_STATE * len(self.labels))
        kind = getattr(design, "kind", "")
        per_stage = {"discrete": 3, "mealy": 2, "duration": 2}.get(kind, 1)
        free = len(self.labels) * (2 if scored else 1)
        defaults = {
            "states": min(1 + plenty, per_stage) if supervised else free,
            "projection": supervised,
            "components": 2 if plenty else 1,
            "covariance": "full" if design.projection or supervised else "diagonal",
            "evidence_weight": 0.5 if supervised else 1.0,
        }
        unset = {name: own for name, own in defaults.items() if getattr(design, name, 0) is None}
        return design.model_copy(update={**unset, "supervised": supervised})

    def _problem(self, encode: NightEncoder, examples: Nights) -> Problem:
        design, labels = self._design(examples), labels_of(examples)
        sequences = [encode(example.features) for example in examples]
        codebook = encode.encoder.codebook
        n_symbols = len(codebook) if codebook else 0
        shape = topology_of(design, setting(design.states, 1))
        if not design.supervised:
            return Problem(sequences, shape, n_symbols)
        # A stage that training never saw gets no state, and so is never predicted.
        present = _present(labels)
        ranks = [np.where(own < 0, -1, np.searchsorted(present, own)) for own in labels]
        shape, likeness = _per_stage(shape, len(present)), codebook.likeness() if codebook else None
        return Problem(sequences, shape, n_symbols, ranks, len(present), likeness)


def _seen(inputs: Inputs, reach: int, features: FeatureTable) -> Floats:
    return with_context(inputs(features), reach) if reach else inputs(features)


def _present(labels: Sequence[Integers]) -> Integers:
    return np.setdiff1d(np.concatenate(labels), [-1])


def _per_stage(within: Topology, n_stages: int) -> Topology:
    """One copy of `within` for each stage. A stage is entered at its entries, and left anywhere."""
    stages = np.eye(n_stages, dtype=bool)
    entering = np.tile(within.entries, (within.n_states, 1))
    return from_mask(np.kron(stages, within.arcs) | np.kron(~stages, entering))


def _commonest_labels(
    posteriors: Sequence[Floats], labels: Sequence[Integers], n_labels: int
) -> Integers:
    pairs = zip(posteriors, labels, strict=True)
    votes = np.sum(
        [own.T @ (known[:, None] == np.arange(n_labels)) for own, known in pairs], axis=0
    )
    return np.asarray(votes.argmax(axis=1))


def _renumbered(curve: Curve, order: Integers) -> Curve:
    return replace(curve, starved=tuple(np.flatnonzero(np.isin(order, curve.starved)).tolist()))
