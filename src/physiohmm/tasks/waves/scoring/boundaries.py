"""Wave boundaries against a reference, within the stretches that it marks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.agreement import confusion
from physiohmm.evaluation.matching import TOLERANCE, detection_scores, match, within
from physiohmm.evaluation.summary import study_scores
from physiohmm.models.prediction import Outcome
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.reference import boundaries, marked_boundaries, marked_spans

BOUNDARIES = {
    f"{name} {edge}": (wave, side)
    for wave, name in enumerate(LABELS)
    for side, edge in enumerate(("onset", "end"))
}
TIME_LABELS = (*LABELS, "none")
_TICK = 0.004  # seconds
_BIN_EDGES = np.arange(-155, 156, 10)  # milliseconds

Tally = tuple[Floats, int, int]  # errors in seconds, reference marks, predicted marks


def reference_labels(predicted: Annotations, reference: Annotations | None) -> Integers:
    """(waves,) the label of the reference wave that each one overlaps most, or -1."""
    if reference is None or not len(reference.labels):
        return np.full(len(predicted.labels), -1)
    spans, other = boundaries(predicted)[:, None], boundaries(reference)
    near = np.searchsorted(other[:, 0], spans[:, :, 0]) + np.arange(-1, 3)
    near = near.clip(0, len(other) - 1)
    shared = np.minimum(spans[..., 1], other[near, 1]) - np.maximum(spans[..., 0], other[near, 0])
    best = near[np.arange(len(near)), shared.argmax(axis=1)]
    return np.where(shared.max(axis=1) >= 0, reference.labels[best], -1)


def tally(times: Floats, reference: Annotations, spans: Floats, boundary: str) -> Tally:
    """Compare the predicted `times` of one boundary. A spare one counts only within `spans`."""
    wave, side = BOUNDARIES[boundary]
    rows = reference.labels == wave
    truth, marked = boundaries(reference)[rows], marked_boundaries(reference)[rows, side]
    partners = match(times, truth[marked, side])
    paired = partners >= 0
    excused = within(times, truth[~marked] + [-2 * TOLERANCE, 2 * TOLERANCE])
    extra = ~paired & ~excused & within(times, spans)
    errors = times[paired] - truth[marked, side][partners[paired]]
    return errors, int(marked.sum()), int(paired.sum() + extra.sum())


def boundary_scores(tallies: Sequence[Tally]) -> dict[str, Any]:
    """Detection within 150 ms, and the mean and SD of predicted minus reference."""
    errors = 1000 * np.concatenate([errors for errors, _, _ in tallies])
    reference, predicted = np.sum([counted[1:] for counted in tallies], axis=0)
    return detection_scores(len(errors), reference, predicted) | {
        "mean_ms": float(errors.mean()) if len(errors) else None,
        "sd_ms": float(errors.std(ddof=1)) if len(errors) > 1 else None,
    }


def wave_metrics(outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
    """The confusion matrix counts time, in ticks of 4 ms, and has a label for no wave."""
    scored = [(outcome, outcome.reference) for outcome in outcomes if outcome.reference]
    counts, tallies = [], []
    for outcome, reference in scored:
        marks = outcome.prediction.annotations
        spans = marked_spans(reference, outcome.prediction.details["beats"])
        counts.append(_time_confusion(marks, reference, spans))
        tallies.append(
            {
                name: tally(boundaries(marks)[marks.labels == wave, side], reference, spans, name)
                for name, (wave, side) in BOUNDARIES.items()
            }
        )
    names, subjects = (
        [outcome.recording for outcome, _ in scored],
        [outcome.subject for outcome, _ in scored],
    )
    metrics = study_scores(np.array(counts), names, subjects, TIME_LABELS, rng)
    for name, recording in zip(names, tallies, strict=True):
        metrics["recordings"][name]["boundaries"] = {
            b: boundary_scores([recording[b]]) for b in recording
        }
    pooled = {}
    for name in BOUNDARIES:
        errors = 1000 * np.concatenate([recording[name][0] for recording in tallies])
        histogram = np.histogram(errors, _BIN_EDGES)[0].tolist()
        pooled[name] = boundary_scores([recording[name] for recording in tallies]) | {
            "histogram": histogram
        }
    return metrics | {"boundaries": pooled, "histogram_edges_ms": _BIN_EDGES.tolist()}


def _time_confusion(predicted: Annotations, reference: Annotations, spans: Floats) -> Integers:
    edges, size = boundaries(reference), len(TIME_LABELS)
    # Between a boundary that was left unmarked and the next wave, either label may be right.
    gaps = np.column_stack([edges[:-1, 1], edges[1:, 0]])
    marked = marked_boundaries(reference)
    unknown = gaps[~(marked[:-1, 1] & marked[1:, 0])]
    counts = np.zeros((size, size), int)
    for start, end in spans:
        for first in np.arange(start, end, 3600):
            ticks = np.arange(first + _TICK / 2, min(first + 3600, end), _TICK)
            ticks = ticks[~within(ticks, unknown)]
            counts += confusion(_label_at(ticks, reference), _label_at(ticks, predicted), size)
    return counts


def _label_at(times: Floats, waves: Annotations) -> Integers:
    latest = np.searchsorted(waves.onsets, times, side="right") - 1
    ends = np.append(waves.onsets + waves.durations, -np.inf)
    return np.where(times < ends[latest], np.append(waves.labels, 0)[latest], len(LABELS))
