"""From feature vectors to what a generative model observes."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.models.designs import Generative, Quantized
from physiohmm.quantization.codebook import Codebook, fit_kmeans
from physiohmm.quantization.lvq import refine_by_lvq
from physiohmm.quantization.projection import Projection, fit_discriminants, fit_scaling


@dataclass(frozen=True, eq=False)
class Encoder:
    projection: Projection | None
    codebook: Codebook | None

    def __call__(self, values: Floats) -> Array:
        """(time, features) to codewords (time,), or to projected vectors (time, axes)."""
        projected = values if self.projection is None else self.projection(values)
        return projected if self.codebook is None else self.codebook(projected)


def fit_encoder(
    design: Generative,
    values: Floats,
    labels: Integers,
    rng: np.random.Generator,
    shrinkage: float = 0.01,
    weights: Floats | None = None,
) -> Encoder:
    """Fit to training rows `values` (n, features) and their `labels` (n,), -1 for none."""
    if np.isnan(values).all():
        raise InputError("the training recordings hold no usable signal")
    projection = None
    if design.projection:
        projection = fit_discriminants(values, labels, shrinkage, weights)
    elif design.scaling:
        projection = fit_scaling(values)
    if projection is None and np.isnan(values).any(axis=1).all():
        raise InputError("every training step lacks some feature; set `scaling: true`")
    if not isinstance(design, Quantized):
        return Encoder(projection, None)
    projected = Encoder(projection, None)(values)
    size = design.codewords if isinstance(design.codewords, int) else codewords_for(len(values))
    codebook = fit_kmeans(projected, size, rng)
    if design.quantizer == "lvq":
        codebook = refine_by_lvq(codebook, projected, labels, rng)
    return Encoder(projection, codebook)


def codewords_for(n_rows: int) -> int:
    """A power of two near the square root: 32 for a dozen short recordings, 256 for a cohort."""
    return int(np.clip(2 ** np.round(np.log2(n_rows) / 2), 8, 256))
