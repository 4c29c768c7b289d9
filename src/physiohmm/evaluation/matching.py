"""Pairing predicted events with those of a reference."""

from typing import Any

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.evaluation.summary import number

TOLERANCE = 0.15  # seconds, as in ANSI/AAMI EC57
_ROUNDING = 1e-9
_NEIGHBOURS = np.arange(-4, 4)


def match(predicted: Floats, reference: Floats, tolerance: float = TOLERANCE) -> Integers:
    """(predicted,) the index of each time's partner in `reference`, or -1.

    The closest pairs are made first, and no time has two partners.
    """
    partners = np.full(len(predicted), -1)
    if not len(reference):
        return partners
    order = np.argsort(reference, kind="stable")
    places = np.searchsorted(reference[order], predicted)[:, None] + _NEIGHBOURS
    near = order.take(places, mode="clip")
    distances = np.abs(reference[near] - predicted[:, None])
    row, column = np.nonzero(distances <= tolerance + _ROUNDING)
    closest = np.argsort(distances[row, column], kind="stable")
    taken = np.zeros(len(reference), bool)
    for predicted_index, reference_index in zip(
        row[closest], near[row, column][closest], strict=True
    ):
        if partners[predicted_index] < 0 and not taken[reference_index]:
            partners[predicted_index], taken[reference_index] = reference_index, True
    return partners


def partner_labels(partners: Integers, labels: Integers) -> Integers:
    """(predicted,) the label of each partner, or -1."""
    return np.append(labels, -1)[partners]


def within(times: Floats, spans: Floats) -> Booleans:
    """(times,) True inside any of `spans` (spans, 2), each a start and an end."""
    begun = np.searchsorted(np.sort(spans[:, 0]), times, side="right")
    return np.asarray(begun > np.searchsorted(np.sort(spans[:, 1]), times))


def detection_scores(
    hits: int | np.integer, reference: int | np.integer, predicted: int | np.integer
) -> dict[str, Any]:
    """Sensitivity, precision and F1, from the numbers of matched, true and predicted events."""
    shares = ratio(
        np.array([hits, hits, 2 * hits]), np.array([reference, predicted, reference + predicted])
    )
    return {
        "reference": int(reference),
        "missed": int(reference - hits),
        "extra": int(predicted - hits),
        **dict(zip(("sensitivity", "precision", "f1"), map(number, shares), strict=True)),
    }
