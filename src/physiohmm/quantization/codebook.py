"""Vector quantization (VQ): a codebook, and fitting one by k-means."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers

_DISTANCES_AT_ONCE = 2**16  # so that they stay in the cache
_ROWS_PER_CODEWORD = 150
_KERNEL_WIDTH = 1.5
_MOST_ITERATIONS, _TOLERANCE = 40, 1e-4


@dataclass(frozen=True, eq=False)
class Codebook:
    """`vectors` is (codewords, features)."""

    vectors: Floats

    def __len__(self) -> int:
        return len(self.vectors)

    def __call__(self, values: Floats) -> Integers:
        """(n,) the codeword nearest to each row of (n, features), or -1 for a row with NaN."""
        origin = np.median(self.vectors, axis=0)  # Far from zero, the squares would cancel.
        codes = _nearest(_with_ones(values - origin), self.vectors - origin)
        codes[np.isnan(values).any(axis=1)] = -1
        return codes

    def likeness(self) -> Floats:
        """(codewords, codewords) Gaussian-kernel similarity, from 1 on the diagonal to 0."""
        distances = self.distances(self.vectors)
        step = np.median(np.sort(distances, axis=1)[:, :2].max(axis=1))
        return np.asarray(np.exp(-distances / max(_KERNEL_WIDTH * float(step), 1e-300)))

    def distances(self, values: Floats) -> Floats:
        """(n, codewords) squared distances."""
        origin = np.median(self.vectors, axis=0)  # Far from zero, the squares would cancel.
        vectors, rows = self.vectors - origin, values - origin
        squares = (rows**2).sum(axis=1, keepdims=True) + (vectors**2).sum(axis=1)
        return np.asarray(squares - 2 * rows @ vectors.T)


def fit_kmeans(values: Floats, size: int, rng: np.random.Generator) -> Codebook:
    """At most `size` codewords for the rows of (n, features), ordered along their first feature.

    This is scikit-learn's `KMeans`, which takes a job longer to import than to run.
    """
    known = np.flatnonzero(~np.isnan(values).any(axis=1))
    sample = values[rng.permutation(known)[: max(10_000, _ROWS_PER_CODEWORD * size)]].astype(float)
    vectors, counts = np.unique(sample, axis=0, return_counts=True)
    if len(vectors) > size:
        origin, random = vectors.mean(axis=0), np.random.RandomState(rng.integers(2**31))
        points = vectors - origin
        vectors = origin + _lloyd(points, counts, _spread_centres(points, counts, size, random))
    return Codebook(vectors[vectors[:, 0].argsort(kind="stable")])


def _spread_centres(
    points: Floats, counts: Integers, size: int, random: np.random.RandomState
) -> Floats:
    """Greedy k-means++: each is the best of a few points, drawn by their squared distance."""
    squares, columns = (points**2).sum(axis=1), np.ascontiguousarray(points.T)
    candidates = np.array([random.choice(len(points), p=counts / counts.sum())])
    closest, chosen = np.full(len(points), np.inf), []
    for _ in range(size):
        distances = -2 * points[candidates] @ columns + squares + squares[candidates, None]
        distances = np.clip(distances, 0, closest, out=distances)
        best = (distances @ counts).argmin()
        chosen.append(candidates[best])
        closest = distances[best]
        sums = np.cumsum(counts * closest)
        candidates = sums.searchsorted(random.uniform(size=2 + int(np.log(size))) * sums[-1])
    return points[chosen]


def _lloyd(points: Floats, counts: Integers, centres: Floats) -> Floats:
    """Move each centre to the mean of the points nearest to it, until they all but stop."""
    rows, tolerance = _with_ones(points), _TOLERANCE * points.var(axis=0).mean()
    columns = np.ascontiguousarray(rows.T * counts)
    for _ in range(_MOST_ITERATIONS):
        codes, before = _nearest(rows, centres), centres
        sums = np.column_stack([np.bincount(codes, column, len(centres)) for column in columns])
        centres = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
        if (unused := sums[:, -1] == 0).any():
            errors = ((points - before[codes]) ** 2).sum(axis=1)
            centres[unused] = points[errors.argsort()[-unused.sum() :]]
        if ((centres - before) ** 2).sum() <= tolerance:
            break
    return centres


def _with_ones(values: Floats) -> Floats:
    return np.column_stack([values, np.ones(len(values))])


def _nearest(rows: Floats, vectors: Floats) -> Integers:
    """For `rows` from `_with_ones`. A row's own square is the same for all vectors."""
    weights = np.vstack([-2 * vectors.T, (vectors**2).sum(axis=1)])
    step, codes = max(_DISTANCES_AT_ONCE // len(vectors), 64), np.empty(len(rows), np.intp)
    for first in range(0, len(rows), step):
        codes[first : first + step] = (rows[first : first + step] @ weights).argmin(axis=1)
    return codes
