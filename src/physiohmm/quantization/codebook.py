"""Vector quantization (VQ): a codebook, and fitting one by k-means."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers

_ROWS_AT_ONCE = 4096
_ROWS_PER_CODEWORD = 150
_KERNEL_WIDTH = 1.5


@dataclass(frozen=True, eq=False)
class Codebook:
    """`vectors` is (codewords, features)."""

    vectors: Floats

    def __len__(self) -> int:
        return len(self.vectors)

    def __call__(self, values: Floats) -> Integers:
        """(n,) the codeword nearest to each row of (n, features), or -1 for a row with NaN."""
        codes = np.empty(len(values), np.intp)
        for first in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            codes[rows] = self.distances(values[rows]).argmin(axis=1)
        codes[np.isnan(values).any(axis=1)] = -1
        return codes

    def likeness(self) -> Floats:
        """(codewords, codewords) Gaussian-kernel similarity, from 1 on the diagonal to 0."""
        distances = self.distances(self.vectors)
        step = np.median(np.sort(distances, axis=1)[:, :2].max(axis=1))
        return np.asarray(np.exp(-distances / max(_KERNEL_WIDTH * step, 1e-300)))

    def distances(self, values: Floats) -> Floats:
        """(n, codewords) squared distances."""
        origin = np.median(self.vectors, axis=0)  # Far from zero, the squares would cancel.
        vectors, rows = self.vectors - origin, values - origin
        squares = (rows**2).sum(axis=1, keepdims=True) + (vectors**2).sum(axis=1)
        return np.asarray(squares - 2 * rows @ vectors.T)


def fit_kmeans(values: Floats, size: int, rng: np.random.Generator) -> Codebook:
    """At most `size` codewords for the rows of (n, features), ordered along their first feature."""
    from sklearn.cluster import KMeans

    known = np.flatnonzero(~np.isnan(values).any(axis=1))
    sample = values[rng.permutation(known)[: max(10_000, _ROWS_PER_CODEWORD * size)]].astype(float)
    vectors, counts = np.unique(sample, axis=0, return_counts=True)
    if len(vectors) > size:
        kmeans = KMeans(size, n_init=1, max_iter=40, random_state=int(rng.integers(2**31)))
        vectors = kmeans.fit(vectors, sample_weight=counts).cluster_centers_
    return Codebook(vectors[vectors[:, 0].argsort(kind="stable")])
