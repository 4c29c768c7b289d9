"""How irregular the RR intervals are, and in what way. No interval is cleaned away.

Ectopic beats make a rhythm irregular too, but they leave some intervals alike and repeat their
patterns. Fibrillation does neither, so low quantiles and recurrence tell the two apart.
"""

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.epochs import cut

# The first and last interval of each window, counted from the step's middle.
WINDOWS = {"13": (-6, 6), "33": (-16, 16), "65": (-32, 32), "before": (-19, 1), "after": (-1, 19)}
_QUANTILES = (0.1, 0.25, 0.5, 0.8)
_TOLERANCES = (0.02, 0.06)  # relative differences within which two intervals are alike
RESOLUTION = 0.004  # relative; about that of a beat's time
_FEWEST = 4  # intervals that the measures need
_STEPS_AT_ONCE = 256


def rhythm_columns(ends: Floats, intervals: Floats, middles: Floats) -> dict[str, Floats]:
    """Features (steps,) by name, for steps with these `middles` in seconds.

    `intervals` (n,) are in seconds and finish at `ends` (n,).
    """
    log_rr = np.log(intervals if len(intervals) >= _FEWEST else np.ones(_FEWEST), dtype=np.float32)
    centres = np.searchsorted(ends, middles)
    blocks = np.array_split(centres, 1 + len(centres) // _STEPS_AT_ONCE)
    columns = {}
    for window, (first, last) in WINDOWS.items():
        # Windows shift inwards at the ends, since mirrored intervals would seem to recur.
        size = min(last + 1 - first, len(log_rr))
        starts = (np.clip(block + first, 0, len(log_rr) - size) for block in blocks)
        measured = [_irregularity(cut(log_rr, block, size)) for block in starts]
        for name in measured[0]:
            columns[f"rr_{name}_{window}"] = np.concatenate([block[name] for block in measured])
    return columns


def _irregularity(log_rr: Floats) -> dict[str, Floats]:
    """Measures (steps,) of log RR intervals (steps, intervals)."""
    shortest, short, median, long, longest = _quantiles(log_rr, (0.05, 0.25, 0.5, 0.75, 0.95))
    spread = long - short + RESOLUTION
    centred = log_rr - log_rr.mean(axis=1, keepdims=True)
    variance = (centred**2).mean(axis=1) + RESOLUTION**2
    measures = {
        "median": median,
        "iqr": np.log(spread),
        "short_tail": np.log((median - shortest + RESOLUTION) / spread),
        "long_tail": np.log((longest - median + RESOLUTION) / spread),
    }
    for lag in (1, 2, 3):
        changes = _quantiles(np.abs(log_rr[:, lag:] - log_rr[:, :-lag]), _QUANTILES)
        for share, change in zip(_QUANTILES, changes, strict=True):
            measures[f"change{lag}_q{100 * share:.0f}"] = np.log(change + RESOLUTION)
        measures[f"correlation{lag}"] = (centred[:, lag:] * centred[:, :-lag]).mean(1) / variance
    return measures | _recurrence(log_rr, spread)


def _recurrence(log_rr: Floats, spread: Floats) -> dict[str, Floats]:
    """How often single intervals and short patterns recur, as in sample entropy."""
    # The steps come last, since NumPy is slow to reduce a short last axis.
    size, columns = log_rr.shape[1], np.ascontiguousarray(log_rr.T)
    distances = columns[:, None] - columns
    np.abs(distances, out=distances)
    distances[np.arange(size), np.arange(size)] = np.inf
    pairs = np.maximum(distances[1:, 1:], distances[:-1, :-1])
    triples = np.maximum(pairs[1:, 1:], pairs[:-1, :-1])
    measures = {}
    for tolerance in _TOLERANCES:
        alike, name = _count(distances < tolerance).T + 0.1, f"{100 * tolerance:.0f}"
        alike_pairs = _count(pairs < tolerance).sum(axis=0) + 0.5
        measures[f"commonest{name}"] = alike.max(axis=1) / size
        measures[f"recurrence{name}"] = np.log(alike_pairs / size**2)
        measures[f"sample_entropy{name}"] = np.log(alike.sum(axis=1) / alike_pairs)
    for name, patterns in (("pair", pairs), ("triple", triples)):
        near, usual = _quantiles(patterns.min(axis=0).T, (0.25, 0.5)) + RESOLUTION
        measures[f"nearest_{name}"] = np.log(near)
        measures[f"nearest_{name}_over_iqr"] = np.log(usual / spread)
    return measures


def _count(marks: Booleans) -> Integers:
    """Along the first axis, which is shorter than 256."""
    return np.asarray(marks.view(np.uint8).sum(axis=0, dtype=np.uint8))


def _quantiles(values: Floats, shares: tuple[float, ...]) -> Floats:
    """(shares, rows) of (rows, n). One sort is quicker than `np.quantile` on short rows."""
    ranks = np.rint(np.array(shares) * (values.shape[1] - 1)).astype(int)
    return np.sort(values)[:, ranks].T
