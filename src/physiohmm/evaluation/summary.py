"""The scores that every classification is reported with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Array
from physiohmm.evaluation import agreement
from physiohmm.evaluation.bootstrap import interval, resampled_totals

_SCORES = {"kappa": agreement.kappa, "accuracy": agreement.accuracy, "macro_f1": agreement.macro_f1}


def number(value: Any) -> float | None:
    """A plain float, or None where undefined."""
    return float(value) if np.isfinite(value) else None


def scores(counts: Array, labels: Sequence[str]) -> dict[str, Any]:
    """Kappa, accuracy and F1 of one confusion matrix (reference, predicted)."""
    return {
        "n": int(counts.sum()),
        **{name: number(score(counts)) for name, score in _SCORES.items()},
        "f1": dict(zip(labels, map(number, agreement.f1(counts)), strict=True)),
        "confusion": counts.tolist(),
    }


def pooled_scores(
    counts: Array, subjects: Sequence[str], labels: Sequence[str], rng: np.random.Generator
) -> dict[str, Any]:
    """`scores` of the summed (recordings, reference, predicted), with 95% bootstrap intervals."""
    resampled = resampled_totals(counts, subjects, rng)
    intervals: dict[str, Any] = {name: interval(s(resampled)) for name, s in _SCORES.items()}
    intervals["f1"] = dict(zip(labels, map(interval, agreement.f1(resampled).T), strict=True))
    return scores(counts.sum(axis=0), labels) | {"intervals": intervals}


def paired_difference(
    first: Array, second: Array, subjects: Sequence[str], rng: np.random.Generator
) -> dict[str, Any]:
    """The kappa of `first` minus that of `second`, each (recordings, reference, predicted)."""
    both = np.stack([first, second], axis=1)
    observed = agreement.kappa(both.sum(axis=0))
    resampled = agreement.kappa(resampled_totals(both, subjects, rng))
    return {
        "difference": number(observed[0] - observed[1]),
        "interval": interval(resampled[:, 0] - resampled[:, 1]),
    }


def study_scores(
    counts: Array,
    recordings: Sequence[str],
    subjects: Sequence[str],
    labels: Sequence[str],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """`pooled_scores` of (recordings, reference, predicted), and each recording's own."""
    by_recording = {
        name: scores(confusion, labels) | {"subject": subject}
        for name, subject, confusion in zip(recordings, subjects, counts, strict=True)
    }
    pooled = pooled_scores(counts, subjects, labels, rng)
    return pooled | {"labels": list(labels), "recordings": by_recording}
