"""Beat-by-beat comparison with a reference, after ANSI/AAMI EC57."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.agreement import confusion
from physiohmm.evaluation.matching import detection_scores, match, partner_labels, within
from physiohmm.evaluation.summary import scores, study_scores
from physiohmm.models.prediction import Outcome
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.beats.classes import LABELS

_NO_BEAT = len(LABELS)
_F, _Q = LABELS.index("F"), LABELS.index("Q")


def reference_labels(times: Floats, reference: Annotations | None) -> Integers:
    """(beats,) the class of the reference beat within 150 ms of each time, or -1."""
    if reference is None:
        return np.full(len(times), -1)
    beats = reference.labels >= 0
    return partner_labels(match(times, reference.onsets[beats]), reference.labels[beats])


def beat_table(predicted: Annotations, reference: Annotations) -> Integers:
    """(reference, predicted) counts, with a last row of extra beats and column of missed ones.

    Nothing is extra inside a reference mark without a class, such as ventricular flutter.
    """
    truth = reference_labels(predicted.onsets, reference)
    extra = (truth < 0) & ~within(predicted.onsets, reference.spans[reference.labels < 0])
    table = confusion(np.where(extra, _NO_BEAT, truth), predicted.labels, _NO_BEAT + 1)
    totals = np.bincount(reference.labels[reference.labels >= 0], minlength=_NO_BEAT)
    table[:_NO_BEAT, _NO_BEAT] = totals - table[:_NO_BEAT].sum(axis=1)
    return table


def ec57(table: Integers) -> dict[str, Any]:
    """Detection, and each class's scores with missed and extra beats counted against it."""
    classes = {}
    for label, name in enumerate(LABELS):
        # The standard neither rewards nor blames V for a fusion beat, nor S or V for a Q.
        excused = {"V": [_F, _Q], "S": [_Q]}.get(name, [])
        called = np.delete(table[:, label], excused).sum()
        classes[name] = detection_scores(table[label, label], table[label].sum(), called)
    detection = detection_scores(table[:-1, :-1].sum(), table[:-1].sum(), table[:, :-1].sum())
    return {"detection": detection, "ec57": classes}


def beat_metrics(outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
    scored = [(outcome, outcome.reference) for outcome in outcomes if outcome.reference]
    tables = np.array(
        [beat_table(outcome.prediction.annotations, truth) for outcome, truth in scored]
    )
    names, subjects = (
        [outcome.recording for outcome, _ in scored],
        [outcome.subject for outcome, _ in scored],
    )
    metrics = study_scores(tables[:, :-1, :-1], names, subjects, LABELS, rng)
    sources = [
        "detected" if outcome.prediction.details["detected"] else "given" for outcome, _ in scored
    ]
    for name, table, source in zip(names, tables, sources, strict=True):
        metrics["recordings"][name] |= ec57(table) | {"beat_source": source}
    alternatives: dict[str, Integers] = {}
    for outcome, truth in scored:
        labels = reference_labels(outcome.prediction.annotations.onsets, truth)
        for name, other in outcome.prediction.alternatives.items():
            alternatives[name] = alternatives.get(name, 0) + confusion(labels, other, len(LABELS))
    return metrics | {
        **ec57(tables.sum(axis=0)),
        "beat_source": sources[0] if len(set(sources)) == 1 else "mixed",
        "alternatives": {name: scores(counts, LABELS) for name, counts in alternatives.items()},
    }
