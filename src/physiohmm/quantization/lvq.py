"""Generalised learning vector quantization (Sato and Yamada, 1995)."""

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.quantization.codebook import Codebook

_STEPS = 400
_BATCH = 256
_RATE = 0.05


def refine_by_lvq(
    codebook: Codebook, values: Floats, labels: Integers, rng: np.random.Generator
) -> Codebook:
    """Move codewords so that they separate the `labels` (n,) of `values` (n, features).

    A codeword takes the commonest label in its cell. Each row then pulls the nearest codeword of
    its own label, and pushes the nearest of any other, most of all where the two are equally near.
    """
    codes = codebook(values)
    known = (labels >= 0) & (codes >= 0)
    votes = np.zeros((len(codebook), labels.max(initial=0) + 1))
    np.add.at(votes, (codes[known], labels[known]), 1)
    codeword_labels = votes.argmax(axis=1)
    usable = np.flatnonzero(known & np.isin(labels, codeword_labels))
    if len(set(codeword_labels)) < 2:
        return codebook
    vectors = codebook.vectors.copy()
    for step in range(_STEPS):
        batch = rng.choice(usable, _BATCH)
        rows, same_label = values[batch], labels[batch, None] == codeword_labels
        distances = np.maximum(Codebook(vectors).distances(rows), 1e-300)
        right, wrong = (np.where(side, distances, np.inf) for side in (same_label, ~same_label))
        near, far = right.min(axis=1), wrong.min(axis=1)
        sigmoid_slope = 1 - np.tanh(2 * (near - far) / (near + far)) ** 2
        rate = _RATE * (1 - step / _STEPS) * sigmoid_slope / (near + far)
        for winners, pull in ((right.argmin(axis=1), far), (wrong.argmin(axis=1), -near)):
            damping = np.sqrt(np.bincount(winners)[winners])
            np.add.at(
                vectors, winners, (rate * pull / damping)[:, None] * (rows - vectors[winners])
            )
    return Codebook(vectors)
