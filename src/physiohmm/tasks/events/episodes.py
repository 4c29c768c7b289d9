"""Episodes, and each event's burden."""

from typing import Any

import numpy as np

from physiohmm.arrays import Booleans
from physiohmm.evaluation.agreement import ratio
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import bouts


def joined(steps: Annotations) -> Annotations:
    """Each run of steps with one event as a single row."""
    labels, lengths = bouts(steps.labels)
    first, is_event = lengths.cumsum() - lengths, labels > 0
    durations = lengths * steps.durations[first]
    return Annotations(
        steps.onsets[first][is_event], durations[is_event], labels[is_event], steps.names
    )


def episodes(prediction: Prediction) -> Annotations:
    """The predicted episodes. A missing step ends one."""
    return joined(prediction.annotations)


def burdens(prediction: Prediction) -> dict[str, float]:
    """`step_burdens` of the analysed time, with `<label>_burden_low` and `_high`.

    These bound a 95% interval, and are NaN if too few subjects were there to calibrate it on.
    """
    steps = prediction.annotations
    measures = step_burdens(steps, ~prediction.columns["missing"])
    shares = prediction.details.get("sampled_shares", np.full((1, len(steps.names)), np.nan))
    bounds = 100 * np.quantile(shares, [0.025, 0.975], axis=0).T
    for name, (low, high) in zip(steps.names[1:], bounds[1:], strict=True):
        burden = measures[f"{name}_burden"]
        measures[f"{name}_burden_low"] = float(np.minimum(low, burden))
        measures[f"{name}_burden_high"] = float(np.maximum(high, burden))
    return measures


def step_burdens(steps: Annotations, analysed: Booleans) -> dict[str, float]:
    """Measures of the steps that are `analysed` (steps,) and have a label.

    Returns
    -------
    dict of float
        `analysed_minutes`, and for each event `<label>_burden` in percent of those,
        `<label>_minutes`, `<label>_episodes` and `<label>_longest_minutes`. They are NaN if
        nothing was analysed.
    """
    labels = np.where(analysed, steps.labels, -1)
    total = float(steps.durations[labels >= 0].sum() / 60)
    found = joined(Annotations(steps.onsets, steps.durations, labels, steps.names))
    measures: dict[str, Any] = {}
    for label, name in enumerate(steps.names[1:], 1):
        minutes = found.durations[found.labels == label] / 60
        measures |= {
            f"{name}_burden": ratio(100 * minutes.sum(), np.array(total)),
            f"{name}_minutes": minutes.sum(),
            f"{name}_episodes": len(minutes),
            f"{name}_longest_minutes": minutes.max(initial=0),
        }
    known = {name: float(value) if total else np.nan for name, value in measures.items()}
    return {"analysed_minutes": total} | known
