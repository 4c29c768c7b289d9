"""A model for each class of segment, which classifies given stretches or finds its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.models import banks
from physiohmm.models.curves import Curve
from physiohmm.models.designs import Autoregression, Generative
from physiohmm.models.generative import setting, topology_of
from physiohmm.signals.epochs import runs
from physiohmm.signals.marks import Marks
from physiohmm.tasks.base import Example, Prediction, Trainer
from physiohmm.tasks.segments.features import Framing, Trace

DEFAULTS = {
    "states": 3,
    "codewords": 64,
    "components": 2,
    "order": 6,
    "longest": 20,
}
_STEPS_PER_CLASS = 60_000
_RAW_WEIGHT = 0.3  # or a few odd samples would make a stretch of their own
_PIECE = 500  # steps
_FRAMES_PER_STRETCH = 8
_FRAME_SIZES = (4, 128)  # samples
_STRIP = 10  # seconds


@dataclass(frozen=True, eq=False)
class SegmentBank:
    """`usual_steps` is the median length of the training stretches."""

    framing: Framing
    bank: banks.ClassBank
    usual_steps: float
    evidence_weight: float

    @property
    def curves(self) -> Sequence[Curve]:
        return self.bank.curves

    def predict(self, features: Trace, decoder: str) -> Prediction:
        values, found = self.framing(features.channel), None
        if features.stretches is None:
            edges, found = self._find(values)
            stretches = np.column_stack([edges[:, 0], np.diff(edges)]) / self.framing.step_rate
        else:
            stretches, edges = features.stretches, self.framing.steps_of(features.stretches)
        pieces = [values[start:stop] for start, stop in edges]
        missing = np.array([not _is_usable(own) for own in pieces], bool)
        seen = [name in self.bank.bank.models for name in self.bank.labels]
        scores = np.tile(np.where(seen, 0.0, -np.inf), (len(pieces), 1))
        rows = np.flatnonzero(~missing)
        known = self.bank.log_likelihoods([pieces[row] for row in rows])
        # A stretch may be too short for any left-to-right model.
        possible = np.isfinite(known).any(axis=1)
        scores[rows[possible]], missing[rows[~possible]] = known[possible], True
        probabilities = banks.shares(self.evidence_weight * scores)
        labels = probabilities.argmax(axis=1)
        if found is not None:
            labels = np.where(found < 0, labels, found)
        marks = Marks(stretches[:, 0], stretches[:, 1], labels, self.bank.labels)
        channel = features.channel
        details = {
            "strip": channel.samples[: round(_STRIP * channel.rate)].copy(),
            "strip_rate": np.array(channel.rate),
            "strip_onset": np.array(0.0),
            "found": np.array(found is not None),
        }
        return Prediction(marks, probabilities, columns={"missing": missing}, details=details)

    def _find(self, values: Floats) -> tuple[Integers, Integers]:
        """Edges (stretches, 2) that cover all steps, and their labels; -1 where unusable."""
        usable = np.asarray(np.isfinite(values).all(axis=1))
        rows = [(start, stop, -1) for start, stop in runs(~usable)]
        switch = min(1 / self.usual_steps, 0.5)
        for first, last in runs(usable):
            found = self.bank.segment(values[first:last], switch, self.evidence_weight)
            rows += [(first + start, first + stop, label) for start, stop, label in found]
        table = np.array(sorted(rows), int).reshape(-1, 3)
        return table[:, :2], table[:, 2]


@dataclass(frozen=True, eq=False)
class SegmentData:
    framing: Framing
    data: banks.BankData
    usual_steps: float


class SegmentTrainer(Trainer[Trace]):
    def __init__(self, design: Generative, labels: tuple[str, ...]) -> None:
        self.design, self.labels = design.filled(DEFAULTS), labels

    def prepare(self, examples: Sequence[Example[Trace]], rng: np.random.Generator) -> SegmentData:
        marked = [(own.features.channel, own.reference) for own in examples if own.reference]
        durations = [d for _, marks in marked for d in marks.durations[marks.labels >= 0]]
        if not durations:
            raise InputError("the training recordings have no labelled stretch")
        usual = float(np.median(durations))
        framing = self._framing([own.features for own in examples], usual)

        chosen: dict[int, list[tuple[float, Floats]]] = {}
        for channel, marks in marked:
            values = framing(channel)
            edges = framing.steps_of(np.column_stack([marks.onsets, marks.durations]))
            for (start, stop), label in zip(edges, labels_among(marks, self.labels), strict=True):
                if label >= 0:
                    pieces = self._pieces(values[start:stop])
                    chosen.setdefault(label, []).extend((rng.random(), own) for own in pieces)
            chosen = {label: _within_budget(own) for label, own in chosen.items()}
        sequences = [piece for own in chosen.values() for _, piece in own]
        classes = np.repeat(list(chosen), [len(own) for own in chosen.values()])
        data = banks.prepare_bank(self.design, sequences, classes, self.labels, rng)
        return SegmentData(framing, data, usual * framing.step_rate)

    def _framing(self, traces: Sequence[Trace], usual_seconds: float) -> Framing:
        absolute = self.design.amplitude == "absolute"
        if isinstance(self.design, Autoregression):
            return Framing(min(own.raw_rate for own in traces), 1, absolute)
        rate = min(own.channel.rate for own in traces)
        size = np.clip(usual_seconds * rate / _FRAMES_PER_STRETCH, *_FRAME_SIZES)
        return Framing(rate, 2 * int(size / 2), absolute)

    def _pieces(self, values: Floats) -> list[Floats]:
        """A model that may start and end anywhere learns from short pieces of many stretches."""
        shape = topology_of(self.design, setting(self.design.states, 1))
        if shape.entries.all() and shape.exits.all():
            pieces = np.array_split(values, max(1, len(values) // _PIECE))
        else:
            pieces = [values] if len(values) >= shape.n_states else []
        return [own for own in pieces if _is_usable(own)]

    def train(
        self,
        prepared: SegmentData,
        examples: Sequence[Example[Trace]],
        part: int,
        rng: np.random.Generator,
    ) -> banks.Runs:
        return banks.train_bank(self.design, prepared.data, part, rng)

    def assemble(
        self, prepared: SegmentData, parts: Sequence[banks.Runs], examples: Sequence[Example[Trace]]
    ) -> SegmentBank:
        bank = banks.assemble_bank(prepared.data, parts)
        weight = self.resolved_design(prepared, examples).evidence_weight or 1.0
        return SegmentBank(prepared.framing, bank, prepared.usual_steps, weight)

    def resolved_design(
        self, prepared: SegmentData, examples: Sequence[Example[Trace]]
    ) -> Generative:
        weight = _RAW_WEIGHT if prepared.framing.size == 1 else 1.0
        design = self.design.filled({"evidence_weight": weight})
        return banks.resolved_bank_design(design, prepared.data)


def labels_among(marks: Marks, labels: Sequence[str]) -> Integers:
    """(marks,) indices into `labels`, whatever the order of the marks' own names; or -1."""
    places = [labels.index(name) if name in labels else -1 for name in marks.names]
    return np.array([*places, -1])[marks.labels]


def _is_usable(values: Floats) -> bool:
    return bool(2 * np.isfinite(values).all(axis=1).sum() > len(values))


def _within_budget(pieces: list[tuple[float, Floats]]) -> list[tuple[float, Floats]]:
    """Those that drew the lowest lots, copied so that their recordings can be let go."""
    drawn = sorted(pieces, key=lambda pair: pair[0])
    count = np.searchsorted(np.cumsum([len(own) for _, own in drawn]), _STEPS_PER_CLASS) + 1
    return [(lot, own.copy()) for lot, own in drawn[:count]]
