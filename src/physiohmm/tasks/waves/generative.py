"""A cyclic HMM of any generative kind, over the ECG's derivatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.markov import HiddenModel, Run, Scores
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Generative
from physiohmm.models.encoder import Encoder, fit_encoder
from physiohmm.models.generative import Problem, pick, resolved, setting, train_starts
from physiohmm.signals.epochs import runs
from physiohmm.tasks.base import Example, Prediction, Trainer
from physiohmm.tasks.waves.cycle import PARTS, cycle
from physiohmm.tasks.waves.excerpts import Excerpt, marked_excerpts
from physiohmm.tasks.waves.features import Leads, derivatives
from physiohmm.tasks.waves.marking import mark_waves

DEFAULTS = {
    "states": 3,
    "codewords": 256,
    "components": 3,
    "covariance": "full",
    "start": "cuts",
    "order": 2,
    "longest": 20,
    "evidence_weight": 0.3,
}
_MOST_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class WaveCycle:
    encoder: Encoder
    model: HiddenModel
    evidence_weight: float
    curves: tuple[Curve, ...]

    def predict(self, features: Leads, decoder: str) -> Prediction:
        emissions = self.model.emissions

        def score(ecg: Floats) -> Floats:
            return self.evidence_weight * emissions.score(self.encoder(derivatives(ecg)))

        chain = replace(self.model, emissions=Scores(emissions.n_states))
        return mark_waves(features, chain, score, decoder)


@dataclass(frozen=True, eq=False)
class WaveSequences:
    """Encoded runs of marked beats, and the part of the cycle (time,) at each step, or -1."""

    encoder: Encoder
    sequences: list[Array]
    parts: list[Integers]


class CycleTrainer(Trainer[Leads]):
    def __init__(self, design: Generative) -> None:
        self.design = design.filled(DEFAULTS)
        self.per_part = setting(self.design.states, 1)

    def prepare(
        self, examples: Sequence[Example[Leads]], rng: np.random.Generator
    ) -> WaveSequences:
        excerpts = marked_excerpts(examples, self.per_part, _MOST_STEPS, rng)
        values, parts = zip(*(run for own in excerpts for run in self._runs(own)), strict=True)
        encoder = fit_encoder(self.design, np.concatenate(values), np.concatenate(parts), rng)
        return WaveSequences(encoder, [encoder(own) for own in values], list(parts))

    def _runs(self, excerpt: Excerpt) -> Iterator[tuple[Floats, Integers]]:
        values = derivatives(excerpt.ecg)
        parts = np.where(excerpt.sure, excerpt.states // self.per_part, -1).astype(int)
        for start, stop in runs(excerpt.states >= 0):
            yield values[start:stop], parts[start:stop]

    def train(
        self,
        prepared: WaveSequences,
        examples: Sequence[Example[Leads]],
        part: int,
        rng: np.random.Generator,
    ) -> list[Run[HiddenModel]]:
        codebook = prepared.encoder.codebook
        n_symbols = 0 if codebook is None else len(codebook)
        shape = cycle(self.per_part)
        problem = Problem(prepared.sequences, shape, n_symbols, prepared.parts, len(PARTS))
        return train_starts(self.design, problem, part, rng)

    def assemble(
        self,
        prepared: WaveSequences,
        parts: Sequence[list[Run[HiddenModel]]],
        examples: Sequence[Example[Leads]],
    ) -> WaveCycle:
        model, curves = pick([run for own in parts for run in own], sum(map(len, prepared.parts)))
        return WaveCycle(prepared.encoder, model, self.design.evidence_weight or 1.0, tuple(curves))

    def resolved_design(
        self, prepared: WaveSequences, examples: Sequence[Example[Leads]]
    ) -> Generative:
        return resolved(self.design, prepared.encoder, cycle(self.per_part))
