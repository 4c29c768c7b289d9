"""Each beat's shape and timing, beside those of the same patient's other beats."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.evaluation.matching import within
from physiohmm.io.archive import stored
from physiohmm.signals.ecg import RATE, strip_of, unusable_spans
from physiohmm.signals.epochs import cut
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.medians import median, row_medians
from physiohmm.tasks.beats.context import describe
from physiohmm.tasks.beats.shapes import LAGS, QRS

_BEATS_TOGETHER = 2500  # about half an hour, over which a patient's typical beat holds
_CENTRING = 20  # samples either side of a mark


@stored
@dataclass(frozen=True, eq=False)
class Beats:
    """`times`, the `intervals` before them and `missing` are (beats,); `unusable` is (spans, 2).

    `shapes` and their `differences` from the typical beat are (beats, samples), and `context` is
    (beats, features). All three are NaN for a missing beat. `strip` is an excerpt to draw.
    """

    times: Floats
    intervals: Floats
    detected: bool
    missing: Booleans
    shapes: Floats
    differences: Floats
    context: Floats
    unusable: Floats
    strip: dict[str, Array]


def extract_beats(ecg: Floats, given: Floats | None) -> Beats:
    """Of a standard ECG (time,), at the `given` times (beats,) or else at detected ones."""
    times = beats_in(ecg) if given is None else given
    unusable = unusable_spans(ecg)
    marks = np.rint(times * RATE).astype(int)
    missing = within(times, unusable) | (marks > len(ecg))
    # An interval counts only if it spans no unusable signal.
    stretch = np.searchsorted(unusable[:, 0], times, side="right")
    whole = (np.diff(stretch) == 0) & ~missing[1:] & ~missing[:-1]
    before = np.append(np.nan, np.where(whole, np.diff(times), np.nan))[: len(times)]

    shapes = np.full((len(times), len(LAGS)), np.nan, np.float32)
    differences, context = shapes.copy(), np.empty((len(times), 0), np.float32)
    present = np.flatnonzero(~missing)
    blocks = np.array_split(present, max(1, round(len(present) / _BEATS_TOGETHER)))
    for rows in filter(len, blocks):
        block = np.nan_to_num(ecg.take(_centred(ecg, marks[rows])[:, None] + LAGS, mode="clip"))
        block -= row_medians(block)[:, None]
        block, typical = upright(block, before[rows])
        described = describe(block, typical, before[rows], np.append(before, np.nan)[rows + 1])
        if not context.size:
            context = np.full((len(times), described.shape[1]), np.nan, np.float32)
        shapes[rows], differences[rows], context[rows] = block, block - typical, described

    oddest = np.nan_to_num(np.abs(differences[:, QRS]).mean(axis=1))
    # An unusual beat makes a telling strip, but the most unusual one is often noise.
    around = times[np.argsort(oddest)[int(0.99 * len(times))]] if len(times) else 0.0
    detected = given is None
    strip = strip_of(ecg, around)
    return Beats(times, before, detected, missing, shapes, differences, context, unusable, strip)


def _centred(ecg: Floats, marks: Integers) -> Integers:
    """Marks moved to the centre of their QRS's slopes, since each annotator has a habit."""
    lags = np.arange(-_CENTRING, _CENTRING + 1)
    for _ in range(3):
        around = np.nan_to_num(cut(ecg, marks - _CENTRING, len(lags)))
        energy = np.gradient(around, axis=1) ** 2 + 1e-12
        marks = marks + np.rint(energy @ lags / energy.sum(axis=1)).astype(int)
    return marks


def upright(shapes: Floats, before: Floats) -> tuple[Floats, Floats]:
    """`shapes` (beats, samples) and their typical beat, scaled so that its QRS is 1 and points up.

    The typical beat is the median of those that came no earlier than most, as ectopic ones do.
    """
    known = before[np.isfinite(before)]
    unhurried = before >= median(known) if len(known) else np.ones(len(shapes), bool)
    typical = row_medians(shapes[unhurried].T)
    height = np.ptp(typical[QRS]) or 1.0
    scale = height if typical[QRS].max() >= -typical[QRS].min() else -height
    return shapes / scale, typical / scale
