"""The estimator with one HMM for each class, which classifies whole segments."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.markov import Bank
from physiohmm.models import restarts
from physiohmm.models.encoder import Encoder, fit_encoder
from physiohmm.models.estimator import Estimator
from physiohmm.models.initialization import TrainingProblem
from physiohmm.models.settings import Generative
from physiohmm.models.training_set import TrainingSet
from physiohmm.models.transitions import NamedChain, step_transitions

Segments = Sequence[Floats] | Floats
"""Arrays of shape (time, features), each of which gets one label."""
Problems = dict[str, TrainingProblem]
RunsByClass = dict[str, restarts.Runs]

_STEPS_AT_ONCE = 200_000


@stored
@dataclass(eq=False, repr=False)
class BankEstimator(Estimator[Generative, Segments, Problems, RunsByClass]):
    """HMMs of one kind behind one encoder. The class with the highest likelihood wins.

    A sequence is a list of segments, with a label for each.

    Attributes
    ----------
    encoder : Encoder
    bank : Bank
        A model for each label that was seen in training.
    """

    encoder: Encoder = field(init=False)
    bank: Bank = field(init=False)

    def prepare(self, data: TrainingSet[Segments], rng: np.random.Generator) -> Problems:
        if self.settings.training == "conditional":
            raise InputError(
                "each class's model is trained alone, so `training` cannot be conditional"
            )
        segments = [segment for sequence in data.sequences for segment in sequence]
        if not segments:
            raise InputError("no label of the training recordings lies on usable signal")
        classes, self.labels = np.concatenate(data.labels), data.names
        step_classes = np.repeat(classes, list(map(len, segments)))
        self.encoder = fit_encoder(self.settings, np.concatenate(segments), step_classes, rng)
        encoded, shape = self._encoded(segments), restarts.topology_of(self.settings)
        problems = {
            data.names[label]: TrainingProblem(
                [encoded[row] for row in np.flatnonzero(classes == label)],
                shape,
                self.encoder.n_symbols,
            )
            for label in np.unique(classes)
        }
        self.settings = restarts.resolved(self.settings, next(iter(problems.values())))
        return problems

    def train_part(self, prepared: Problems, part: int, rng: np.random.Generator) -> RunsByClass:
        return {
            name: restarts.train_starts(self.settings, problem, part, stream)
            for (name, problem), stream in zip(
                prepared.items(), rng.spawn(len(prepared)), strict=True
            )
        }

    def combine(self, prepared: Problems, parts: Sequence[RunsByClass]) -> None:
        models, self.curves = {}, []
        for name, problem in prepared.items():
            runs = [run for part in parts for run in part[name]]
            models[name], curves = restarts.best_start(runs, problem, name)
            self.curves += curves
        self.bank = Bank(models)

    def log_likelihoods(self, segments: Segments) -> Floats:
        """(segments, labels), with minus infinity for a label that training never saw."""
        result = np.full((len(segments), len(self.labels)), -np.inf)
        groups = np.cumsum(list(map(len, segments))) // _STEPS_AT_ONCE
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            encoded = self._encoded([segments[row] for row in rows.tolist()])
            for name, model in self.bank.models.items():
                result[rows, self.labels.index(name)] = model.log_likelihood(encoded)
        return result

    def classify(self, segments: Segments) -> tuple[Floats, Booleans]:
        """Probabilities (segments, labels), and (segments,) True where they rest on no evidence.

        That is so for a segment that is mostly NaN, or too short for every left-to-right model.
        """
        seen = [name in self.bank.models for name in self.labels]
        scores = np.tile(np.where(seen, 0.0, -np.inf), (len(segments), 1))
        missing = np.array([not is_usable(segment) for segment in segments], bool)
        rows = np.flatnonzero(~missing)
        known = self.log_likelihoods([segments[row] for row in rows.tolist()])
        possible = np.isfinite(known).any(axis=1)
        scores[rows[possible]], missing[rows[~possible]] = known[possible], True
        scores *= self.evidence_weight
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True), missing

    def predict_proba(self, sequence: Segments) -> Floats:
        return self.classify(sequence)[0]

    def find_segments(self, values: Floats, switch: float) -> list[tuple[int, int, int]]:
        """The start, stop and label of segments that cover (time, features); see `Bank.segment`.

        Evidence with a weight below 1 needs longer to outweigh a switch of class. A model that may
        end anywhere has no repeats to tell apart, so its neighbouring segments are joined.
        """
        switch = max(switch ** (1 / self.evidence_weight), 1e-250)
        segments: list[tuple[int, int, int]] = []
        start = 0
        while start < len(values):
            stop = min(start + _STEPS_AT_ONCE, len(values))
            (in_window,) = self.bank.segment(self._encoded([values[start:stop]]), switch)
            # The segment that a window cuts off is left to the next one, unless it is long.
            if stop < len(values) and in_window[-1].start > _STEPS_AT_ONCE // 2:
                in_window.pop()
            for first, last, name in in_window:
                label, onset = self.labels.index(name), start + first
                if segments and segments[-1][2] == label and self.bank.models[name].final is None:
                    onset = segments.pop()[0]
                segments.append((onset, start + last, label))
            start += in_window[-1].stop
        return segments

    def _encoded(self, segments: Sequence[Floats]) -> list[Array]:
        ends = np.cumsum(list(map(len, segments)))
        return np.split(self.encoder(np.concatenate(segments, dtype=float)), ends[:-1])

    def label_chain(self) -> NamedChain:
        from scipy.linalg import block_diag

        models = self.bank.models
        names = [f"{name}.{n + 1}" for name, hmm in models.items() for n in range(hmm.n_states)]
        transitions = block_diag(*map(step_transitions, models.values()))
        return NamedChain(names, np.full(len(names), np.nan), transitions)

    @property
    def evidence_weight(self) -> float:
        return self.settings.evidence_weight or 1.0

    def describe(self) -> str:
        qualifiers = restarts.describe_topology(self.settings), "for each class"
        first = next(iter(self.bank.models.values()))
        return restarts.describe_hmm(self.settings, first, self.encoder, qualifiers)

    def describe_decoding(self, decoder: str) -> str:
        return "the class with the highest likelihood"


def is_usable(segment: Floats) -> bool:
    """Whether more than half of the steps of (time, features) are known."""
    return bool(2 * np.isfinite(segment).all(axis=1).sum() > len(segment))
