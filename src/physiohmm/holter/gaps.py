"""Time without beats that is more likely lost signal than a pause of the heart."""

from dataclasses import replace

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.evaluation.matching import within
from physiohmm.evaluation.spans import merged
from physiohmm.measures.heartbeats import LONGEST_PAUSE, PAUSE, Heartbeats
from physiohmm.signals.ecg import RATE
from physiohmm.signals.epochs import cut

_HALF_QRS = round(0.1 * RATE)  # samples
_FAINT = 0.35  # of the usual height; in MIT-BIH, the beats after a true pause are all higher


def find_gaps(beats: Heartbeats, ecg: Floats | None) -> Floats:
    """(gaps, 2) the start and end of each gap in the usable time, given any standard ECG."""
    edges = np.concatenate([[0, beats.duration], beats.unusable.ravel(), beats.times])
    edges = np.unique(edges.clip(0, beats.duration))
    spans = np.column_stack([edges[:-1], edges[1:]])
    lengths = np.diff(edges)
    is_gap = lengths > LONGEST_PAUSE
    if ecg is not None:
        # A saturated amplifier is silent for some seconds, and then regains its gain slowly.
        paused = np.flatnonzero((lengths > PAUSE) & np.isin(spans[:, 1], beats.times))
        after = beats.times.searchsorted(spans[paused, 1])[:, None] + np.arange(2)
        peaks = np.rint(beats.times.take(after.ravel(), mode="clip") * RATE).astype(int)
        heights = np.ptp(cut(ecg, peaks - _HALF_QRS, 2 * _HALF_QRS), axis=1).reshape(-1, 2)
        is_gap[paused] |= heights.max(axis=1) < _FAINT
    return np.asarray(spans[is_gap & ~within(spans.mean(axis=1), beats.unusable)])


def without_gaps(beats: Heartbeats, gaps: Floats) -> Heartbeats:
    """The same beats, with the `gaps` (gaps, 2) merged into their unusable time."""
    return replace(
        beats, unusable=merged(np.vstack([beats.unusable, gaps]).clip(0, beats.duration))
    )
