"""Networks tell which part of the cycle each step is in, and the chain keeps them in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.markov import HMM, Scores, starts
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Hybrid
from physiohmm.models.network import Network, Recipe, fit_network, log_softmax
from physiohmm.quantization.projection import Projection, fit_scaling
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import runs
from physiohmm.tasks.base import Example, Prediction, Trainer
from physiohmm.tasks.waves.cycle import PARTS, PQ, TP, P, cycle
from physiohmm.tasks.waves.excerpts import Excerpt, marked_excerpts
from physiohmm.tasks.waves.features import STRIDE, Leads, surroundings
from physiohmm.tasks.waves.marking import mark_waves

STATES_PER_PART = 3
_EVIDENCE_WEIGHT = 0.6
_MOST_STEPS = 400_000
_VARIED_STEPS = 1_000_000
_MOST_COPIES = 10
_OTHER_P = 0.3  # the share of copies whose P waves are changed
_UPDATES = 4000
_STEPS_PER_UPDATE = 768
_STEPS_AT_ONCE = 2000  # so that a network's layers stay in the processor's cache


@dataclass(frozen=True, eq=False)
class WaveHybrid:
    scaling: Projection
    members: tuple[Network, ...]
    chain: HMM
    curves: tuple[Curve, ...]

    @property
    def evidence_weight(self) -> float:
        return _EVIDENCE_WEIGHT

    def predict(self, features: Leads, decoder: str) -> Prediction:
        return mark_waves(features, self.chain, self._score, decoder)

    def _score(self, ecg: Floats) -> Floats:
        inputs, reach = _scaled(self.scaling, surroundings(ecg)), sum(self.members[0].gaps)
        padded = np.pad(inputs, ((reach, reach), (0, 0)), mode="edge")
        scores = np.zeros((len(inputs), len(PARTS)))
        for first in range(0, len(inputs), _STEPS_AT_ONCE):
            block = padded[None, first : first + _STEPS_AT_ONCE + 2 * reach]
            for network in self.members:
                outputs = network.run(block)[0][0, reach:-reach, : len(PARTS)]
                scores[first : first + _STEPS_AT_ONCE] += outputs
        logs = _EVIDENCE_WEIGHT * log_softmax(scores / len(self.members))
        return np.repeat(logs, STATES_PER_PART, axis=1)


@dataclass(frozen=True, eq=False)
class WaveExcerpts:
    excerpts: list[Excerpt]
    scaling: Projection


class HybridTrainer(Trainer[Leads]):
    def __init__(self, design: Hybrid) -> None:
        self.design = design

    def prepare(self, examples: Sequence[Example[Leads]], rng: np.random.Generator) -> WaveExcerpts:
        excerpts = marked_excerpts(examples, STATES_PER_PART, _MOST_STEPS, rng)
        values = np.concatenate([surroundings(own.ecg)[::7] for own in excerpts])
        return WaveExcerpts(excerpts, fit_scaling(values))

    def train(
        self,
        prepared: WaveExcerpts,
        examples: Sequence[Example[Leads]],
        part: int,
        rng: np.random.Generator,
    ) -> tuple[Network, Floats]:
        excerpts = prepared.excerpts
        n_steps = sum(len(own.states) for own in excerpts)
        copies = min(max(1, _VARIED_STEPS // n_steps), _MOST_COPIES)
        inputs, targets = [], []
        for excerpt in excerpts * copies:
            ecg, parts = varied(excerpt, rng)
            inputs.append(_scaled(prepared.scaling, surroundings(ecg)).astype(np.float16))
            targets.append(parts)
        updates = self._updates(excerpts)
        recipe = Recipe(self.design.hidden, updates, dropout=0.1, drift=0.0, noise=0.1)
        return fit_network(inputs, targets, len(PARTS), recipe, rng)

    def assemble(
        self,
        prepared: WaveExcerpts,
        parts: Sequence[tuple[Network, Floats]],
        examples: Sequence[Example[Leads]],
    ) -> WaveHybrid:
        shape = cycle(STATES_PER_PART)
        paths = [own.states for own in prepared.excerpts]
        chain = starts.hmm_from_paths(paths, shape, Scores(shape.n_states))
        curves = tuple(Curve(history, "scheduled", True, group="network") for _, history in parts)
        return WaveHybrid(prepared.scaling, tuple(network for network, _ in parts), chain, curves)

    def resolved_design(self, prepared: WaveExcerpts, examples: Sequence[Example[Leads]]) -> Hybrid:
        steps = self._updates(prepared.excerpts) * _STEPS_PER_UPDATE
        return self.design.filled({"passes": round(steps / _marked_steps(prepared.excerpts))})

    def _updates(self, excerpts: Sequence[Excerpt]) -> int:
        updates = -(-(self.design.passes or 50) * _marked_steps(excerpts) // _STEPS_PER_UPDATE)
        return updates if self.design.passes else min(max(updates, _UPDATES // 10), _UPDATES)


def _marked_steps(excerpts: Sequence[Excerpt]) -> int:
    return sum(int((excerpt.states >= 0).sum()) for excerpt in excerpts)


def varied(excerpt: Excerpt, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """The ECG as another patient or lead might give it, and each step's part of the cycle."""
    from scipy.ndimage import gaussian_filter1d, map_coordinates

    parts = np.where(excerpt.sure, excerpt.states // STATES_PER_PART, -1)
    places = np.arange(0, len(excerpt.ecg), np.exp(rng.uniform(-0.2, 0.2)))
    ecg = map_coordinates(excerpt.ecg.astype(np.float32), [places], mode="nearest")
    parts = parts.take(np.rint(places[::STRIDE] / STRIDE).astype(int), mode="clip")
    if rng.random() < _OTHER_P:
        _change_p(ecg, parts, rng)
    ecg *= np.exp(rng.normal(0, 0.3)) * rng.choice([1, -1], p=[0.75, 0.25])
    for seconds, most in ((0.002, 0.02), (0.02, 0.01), (0.2, 0.08)):  # muscle, motion, breath
        noise = gaussian_filter1d(rng.standard_normal(len(ecg) + 1), seconds * RATE)
        ecg += noise[1:] / noise.std() * most * rng.random() ** 2
    return ecg, parts.astype(int)


def _change_p(ecg: Floats, parts: Integers, rng: np.random.Generator) -> None:
    """In place: shrink or invert the P waves, or put the quiver of fibrillation in their place."""
    absent = rng.random() < 0.4
    gain = 0 if absent else rng.uniform(0.3, 1) * rng.choice([1, -1], p=[0.75, 0.25])
    for start, stop in runs(parts == P) * STRIDE:
        wave = ecg[max(start - STRIDE, 0) : stop + STRIDE]
        line = np.linspace(wave[0], wave[-1], len(wave))
        wave[:] = line + gain * (wave - line)
    if absent:
        parts[np.isin(parts, [P, PQ])] = TP
        phases = 2 * np.pi * np.cumsum(rng.normal(rng.uniform(4, 8), 10, len(ecg))) / RATE
        ecg += rng.uniform(0, 0.06) * (np.sin(phases) + rng.uniform(-0.4, 0.4) * np.sin(2 * phases))


def _scaled(scaling: Projection, values: Floats) -> Floats:
    return np.asarray(
        (values - scaling.centre.astype(np.float32)) / scaling.spread.astype(np.float32)
    )
