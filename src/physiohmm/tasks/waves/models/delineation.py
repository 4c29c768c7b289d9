"""ECG delineation: from scores for each step to waves, a window at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation.matching import within
from physiohmm.markov import HMM, HiddenModel, Scores
from physiohmm.models.estimator import Lattice
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import strip_of, unusable_spans
from physiohmm.signals.epochs import runs
from physiohmm.tasks.waves.cycle import LABELS, PARTS, cycle
from physiohmm.tasks.waves.features import REACH, STEP_RATE, STRIDE, Leads

WINDOW = 40_000  # steps
_LOOKAHEAD = 1_000
_NEAR_FAULT = 1.0  # seconds
_MENDING = 125  # steps on either side of a break in the cycle
_ARCS = cycle(1).arcs

Scorer = Callable[[Floats], Lattice]
"""From an ECG (time,) to the scores of its steps."""


@dataclass(frozen=True)
class _Bouts:
    """Runs of one part: `starts` in steps and `parts` (bouts,), and `shares` (bouts, waves)."""

    starts: Floats
    parts: Integers
    shares: Floats


def delineate(leads: Leads, score: Scorer, decoder: str) -> Prediction:
    """The P waves, QRS complexes and T waves of the first lead."""
    ecg = leads.signals[0]
    edges: list[Floats] = [np.empty((0, 2))]
    shares: list[Floats] = [np.empty((0, len(LABELS)))]
    labels: list[Integers] = [np.empty(0, int)]
    for first, stop in runs(np.isfinite(ecg[::STRIDE])):
        windows = list(_decoded(ecg[first * STRIDE : stop * STRIDE - 1], score, decoder))
        starts = first + np.maximum.accumulate(
            np.concatenate([window.starts for window in windows])
        )
        parts = np.concatenate([window.parts for window in windows])
        # The first and the last bout are cut off, so only one of their boundaries is real.
        waves = 1 + np.flatnonzero(parts[1:-1] % 2 == 0)
        edges.append(np.column_stack([starts[waves], starts[waves + 1]]))
        labels.append(parts[waves] // 2)
        shares.append(np.concatenate([window.shares for window in windows])[waves])
    onsets, ends = ((np.concatenate(edges) - 0.5) / STEP_RATE).T
    unusable = unusable_spans(ecg)
    near = unusable + np.array([-_NEAR_FAULT, _NEAR_FAULT])
    strip = strip_of(ecg, onsets[len(onsets) // 2] if len(onsets) else 0.0)
    return Prediction(
        Annotations(onsets, ends - onsets, np.concatenate(labels), LABELS),
        np.concatenate(shares),
        columns={"missing": within(onsets, near) | within(ends, near)},
        details=strip | {"beats": leads.beats, "unusable": unusable},
    )


def _decoded(ecg: Floats, score: Scorer, decoder: str) -> Iterator[_Bouts]:
    """Each window starts in the part at which the last one stopped, so the order always holds."""
    n_steps = -(-len(ecg) // STRIDE)
    start, entry = 0, None
    while start < n_steps:
        stop = min(start + WINDOW + _LOOKAHEAD, n_steps)
        left = max(start * STRIDE - REACH, 0)
        lattice = score(ecg[left : stop * STRIDE + REACH])
        model, scores = lattice.model, lattice.log_scores[start - left // STRIDE :][: stop - start]
        (posteriors,) = model.posteriors([scores])
        if model.n_states > len(PARTS):
            posteriors = posteriors.reshape(len(scores), len(PARTS), -1).sum(axis=2)
        if decoder == "posterior":
            path = closest_legal_path(posteriors, entry)
        else:
            path = _best_parts(model, scores, entry)
        changes = np.flatnonzero(np.diff(path, prepend=-1 if entry is None else entry))
        kept = len(path) if stop == n_steps else WINDOW
        yield _bouts(path, posteriors, changes, changes < kept, start)
        start, entry = start + kept - (stop < n_steps), int(path[kept - 1])


def _best_parts(model: HiddenModel, scores: Floats, entry: int | None) -> Integers:
    per_part = model.n_states // len(PARTS)
    allowed = np.ones((len(scores), model.n_states), bool)
    if entry is not None:
        allowed[0] = np.arange(model.n_states) // per_part == entry
    return model.viterbi([scores], [allowed])[0] // per_part


def closest_legal_path(posteriors: Floats, entry: int | None = None) -> Integers:
    """(steps,) the legal path whose `posteriors` (steps, parts) have the largest product.

    Each step's likeliest part rarely breaks the cycle, so the path is searched only around the
    places where it does. It starts in the part `entry`, if given.
    """
    path: Integers = posteriors.argmax(axis=1)
    is_break = np.append(entry not in (None, path[0]), ~_ARCS[path[:-1], path[1:]])
    if not is_break.any():
        return path
    from scipy.ndimage import maximum_filter1d

    path[0] = path[0] if entry is None else entry
    spans = runs(maximum_filter1d(is_break, 2 * _MENDING + 1)).tolist()
    successors, n_parts = _ARCS.sum(axis=1), len(PARTS)
    chain = HMM(np.full(n_parts, 1 / n_parts), _ARCS / successors[:, None], Scores(n_parts))
    scores, allowed = [], []
    for start, stop in spans:
        scores.append(np.log(posteriors[start:stop] + 1e-9))
        # A chain's rows must sum to one. This takes that back out, so every legal move is free.
        scores[-1][:-1] += np.log(successors)
        allowed.append(np.ones((stop - start, n_parts), bool))
        if start or entry is not None:
            allowed[-1][0] = np.arange(n_parts) == path[start]
        if stop < len(path):
            allowed[-1][-1] = np.arange(n_parts) == path[stop - 1]
    for (start, stop), mended in zip(spans, chain.viterbi(scores, allowed), strict=True):
        path[start:stop] = mended
    return path


def _bouts(
    path: Integers, posteriors: Floats, changes: Integers, kept: Booleans, offset: int
) -> _Bouts:
    """A boundary moves by less than a step, by how sure the steps on its two sides are."""
    before = np.maximum(changes - 1, 0)
    late, early = posteriors[changes, path[before]], posteriors[before, path[changes]]
    starts = np.clip(late - early, -0.49, 0.49) + (offset + changes).astype(float)
    totals = np.add.reduceat(posteriors[:, ::2], changes, axis=0) + 1e-12
    shares = totals / totals.sum(axis=1, keepdims=True)
    return _Bouts(starts[kept], path[changes][kept], shares[kept])
