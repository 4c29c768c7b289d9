"""A model for each class of segment, which classifies given stretches or finds its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.io.records import Example
from physiohmm.models.bank import BankEstimator, is_usable
from physiohmm.models.kinds import Autoregression
from physiohmm.models.prediction import Prediction
from physiohmm.models.restarts import topology_of
from physiohmm.models.settings import Generative
from physiohmm.models.training_set import TrainingSet
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import runs
from physiohmm.tasks.base import Untrained
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.segments.features import Framing, Trace

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

_DEFAULTS = {"states": 3, "codewords": 64, "components": 2, "order": 6, "longest": 20}
_STEPS_PER_CLASS = 60_000
_RAW_WEIGHT = 0.3  # or a few odd samples would make a stretch of their own
_PIECE = 500  # steps
_FRAMES_PER_STRETCH = 8
_FRAME_SIZES = (4, 128)  # samples
_STRIP = 10  # seconds


@stored
@dataclass(eq=False, repr=False)
class SegmentPredictor(Predictor[Trace, BankEstimator]):
    """`usual_steps` is the median length of the training stretches, in steps of the `framing`."""

    framing: Framing
    usual_steps: float

    def predict(self, features: Trace, decoder: str) -> Prediction:
        values, searched = self.framing(features.channel), None
        if features.stretches is None:
            edges, searched = self._search(values)
            stretches = np.column_stack([edges[:, 0], np.diff(edges)]) / self.framing.step_rate
        else:
            stretches, edges = features.stretches, self.framing.steps_of(features.stretches)
        probabilities, missing = self.estimator.classify([values[a:b] for a, b in edges])
        labels = probabilities.argmax(axis=1)
        if searched is not None:
            labels = np.where(searched < 0, labels, searched)
        classes = Annotations(stretches[:, 0], stretches[:, 1], labels, self.estimator.labels)
        channel = features.channel
        details = {
            "strip": channel.samples[: round(_STRIP * channel.rate)].copy(),
            "strip_rate": np.array(channel.rate),
            "strip_onset": np.array(0.0),
            "searched": np.array(searched is not None),
        }
        return Prediction(classes, probabilities, columns={"missing": missing}, details=details)

    def _search(self, values: Floats) -> tuple[Integers, Integers]:
        """Edges (stretches, 2) that cover all steps, and their labels; -1 where unusable."""
        usable = np.asarray(np.isfinite(values).all(axis=1))
        rows = [(start, stop, -1) for start, stop in runs(~usable)]
        switch = min(1 / self.usual_steps, 0.5)
        for first, last in runs(usable):
            segments = self.estimator.find_segments(values[first:last], switch)
            rows += [(first + start, first + stop, label) for start, stop, label in segments]
        table = np.array(sorted(rows), int).reshape(-1, 3)
        return table[:, :2], table[:, 2]

    def describe_inputs(self) -> str:
        size = self.framing.size
        observed = f"band powers in frames of {size} samples" if size > 1 else "samples"
        return f"It observed {observed} at {self.framing.rate:g} Hz."

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        from physiohmm.tasks.segments.report import write_bank

        write_bank(document, name, self.estimator, self.framing)


def new_segment_predictor(
    settings: Generative,
    examples: Sequence[Example[Trace]],
    labels: tuple[str, ...],
    rng: np.random.Generator,
) -> Untrained[Trace]:
    """A bank of models, and a random sample of each class's stretches for it to learn from."""
    marked = [(e.features.channel, e.reference.relabelled(labels)) for e in examples if e.reference]
    durations = [d for _, stretches in marked for d in stretches.durations[stretches.labels >= 0]]
    if not durations:
        raise InputError("the training recordings have no labelled stretch")
    usual = float(np.median(durations))
    framing = _framing(settings, [example.features for example in examples], usual)
    settings = settings.filled(
        _DEFAULTS | {"evidence_weight": _RAW_WEIGHT if framing.size == 1 else 1.0}
    )
    drawn: dict[int, list[tuple[float, Floats]]] = {}
    for channel, stretches in marked:
        values = framing(channel)
        edges = framing.steps_of(np.column_stack([stretches.onsets, stretches.durations]))
        for (start, stop), label in zip(edges, stretches.labels, strict=True):
            if label >= 0:
                pieces = _pieces(settings, values[start:stop])
                drawn.setdefault(label, []).extend((rng.random(), piece) for piece in pieces)
        drawn = {label: _within_budget(lots) for label, lots in drawn.items()}
    segments = [piece for lots in drawn.values() for _, piece in lots]
    classes = np.repeat(list(drawn), list(map(len, drawn.values())))
    predictor = SegmentPredictor(BankEstimator(settings), framing, usual * framing.step_rate)
    return predictor, TrainingSet([segments], [classes], labels)


def _framing(settings: Generative, traces: Sequence[Trace], usual_seconds: float) -> Framing:
    absolute = settings.amplitude == "absolute"
    if isinstance(settings, Autoregression):
        return Framing(min(trace.raw_rate for trace in traces), 1, absolute)
    rate = min(trace.channel.rate for trace in traces)
    size = np.clip(usual_seconds * rate / _FRAMES_PER_STRETCH, *_FRAME_SIZES)
    return Framing(rate, 2 * int(size / 2), absolute)


def _pieces(settings: Generative, values: Floats) -> list[Floats]:
    """A model that may start and end anywhere learns from short pieces of many stretches."""
    shape = topology_of(settings)
    if shape.entries.all() and shape.exits.all():
        pieces = np.array_split(values, max(1, len(values) // _PIECE))
    else:
        pieces = [values] if len(values) >= shape.n_states else []
    return list(filter(is_usable, pieces))


def _within_budget(pieces: list[tuple[float, Floats]]) -> list[tuple[float, Floats]]:
    """Those with the lowest random numbers, copied so that their recordings can be freed."""
    ordered = sorted(pieces, key=lambda pair: pair[0])
    count = np.searchsorted(np.cumsum([len(piece) for _, piece in ordered]), _STEPS_PER_CLASS) + 1
    return [(lot, piece.copy()) for lot, piece in ordered[:count]]
