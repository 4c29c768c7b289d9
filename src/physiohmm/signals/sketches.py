"""MinHash fingerprints that detect duplicate recordings, even if cropped, rescaled or rounded.

A series is reduced to its peaks, which survive all three. Each run of peaks is hashed by their
spacing and by which of two neighbours is higher. A sketch keeps the smallest hashes (MinHash), so
two sketches keep much the same ones of the runs that they share.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.recording import Channel

Sketch = NDArray[np.uint64]

LEAST_KNOWN = 3
"""So many of the few hashes that a model keeps of a recording do not recur together by chance."""

_SIZE = 2048
_LEAST_SHARED = 6  # hashes, for two recordings to count as one
_RUN = 16  # peaks or bouts
_LEAST_BITS = 36  # A run that is more predictable could recur in another person.
_MOST_COLUMNS = 32
_PEAKS_AT_ONCE = 4096
_WEIGHTS = np.cumprod(np.full(2 * _RUN, 0x9E3779B97F4A7C15, np.uint64))


def signal_sketch(channel: Channel) -> Sketch:
    """(hashes,) in rising order. A copy must have the same sampling rate, but not polarity."""
    reach = max(2, round(0.25 * channel.rate))
    # Rounding moves a peak by a sample or two, so spacings count in coarser steps.
    step = max(1, round(0.03 * channel.rate))
    return joined(_peak_hashes(channel.samples, reach, step, sign) for sign in (1, -1))


def table_sketch(values: Floats) -> Sketch:
    """(hashes,) of features (epochs, features), whatever their names."""
    return joined(_peak_hashes(column, 1) for column in values.T[:_MOST_COLUMNS])


def beats_sketch(beats: Floats) -> Sketch:
    """(hashes,) of beat times (beats,)."""
    # Rounding moves the time that eight beats take no more than it moves one interval.
    return joined([_peak_hashes((beats[8:] - beats[:-8]).round(6), 8)])


def hypnogram_sketch(labels: Integers) -> Sketch:
    """(hashes,) of stages (epochs,). Short bouts are so common that the runs are twice as long."""
    starts = np.flatnonzero(np.diff(labels)) + 1
    tokens = np.diff(starts) * (labels.max() + 2) + labels[starts[:-1]] + 1
    return joined([_run_hashes(tokens, 2 * _RUN)])


def joined(sketches: Iterable[Sketch]) -> Sketch:
    """One sketch of all that `sketches` cover."""
    return np.unique(np.concatenate([np.empty(0, np.uint64), *sketches]))[:_SIZE]


def overlapping(sketches: Mapping[str, Sketch]) -> list[set[str]]:
    """The groups of names whose sketches show them to be one recording."""
    names = list(sketches)
    hashes = np.concatenate([np.empty(0, np.uint64), *sketches.values()])
    name_indices = np.repeat(np.arange(len(names)), [len(sketch) for sketch in sketches.values()])
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    # Linking each hash's holders to the first of them keeps this linear in the cohort's size.
    pairs = np.column_stack([name_indices[firsts][places], name_indices])
    shared = Counter(map(tuple, pairs[pairs[:, 0] != pairs[:, 1]].tolist()))
    groups = {name: {name} for name in names}
    for (first, second), count in shared.items():
        if count >= _LEAST_SHARED:
            merged = groups[names[first]] | groups[names[second]]
            groups |= dict.fromkeys(merged, merged)
    return [group for name, group in groups.items() if len(group) > 1 and name == min(group)]


def _peak_hashes(series: Floats, reach: int, step: int = 1, sign: int = 1) -> Sketch:
    """A peak is the first of the highest values within `reach` places on either side.

    Spacings are counted in whole `step`s. With a `sign` of -1, troughs stand for peaks.
    """
    if len(series) <= 2 * reach:
        return np.empty(0, np.uint64)
    highest = np.argmax if sign > 0 else np.argmin
    # A peak is the maximum of its block, so only block maxima need the full comparison.
    blocks = series[: len(series) // reach * reach].reshape(-1, reach)
    tops = highest(blocks, axis=1) + reach * np.arange(len(blocks))
    tops = tops[(tops >= reach) & (tops < len(series) - reach)]
    around = sliding_window_view(series, 2 * reach + 1)
    parts = np.array_split(tops, 1 + len(tops) // _PEAKS_AT_ONCE)
    peaks = np.concatenate([part[highest(around[part - reach], axis=1) == reach] for part in parts])
    peaks = peaks[np.isfinite(series[peaks])]
    return _run_hashes(2 * (np.diff(peaks) // step) + (sign * np.diff(series[peaks]) > 0), _RUN)


def _run_hashes(tokens: Integers, length: int) -> Sketch:
    if len(tokens) < length:
        return np.empty(0, np.uint64)
    _, places, counts = np.unique(tokens, return_inverse=True, return_counts=True)
    bits = sliding_window_view(-np.log2(counts / len(tokens))[places], length).sum(axis=1)
    hashes = sliding_window_view(tokens.astype(np.uint64), length) @ _WEIGHTS[:length]
    hashes = (hashes ^ (hashes >> np.uint64(29))) * _WEIGHTS[0]
    # A repeated run is periodic, like a pacemaker or calibration signal, and identifies nobody.
    distinct, repeats = np.unique(hashes[bits >= _LEAST_BITS * length / _RUN], return_counts=True)
    return np.asarray(distinct[repeats == 1])
