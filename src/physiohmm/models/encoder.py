"""From feature vectors to what a generative model observes."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.models.settings import Generative, Quantized
from physiohmm.quantization.codebook import Codebook, fit_kmeans
from physiohmm.quantization.lvq import refine_by_lvq
from physiohmm.quantization.projection import Projection, fit_discriminants, fit_scaling
from physiohmm.wording import counted


@stored
@dataclass(frozen=True, eq=False)
class Encoder:
    """Scaling or a discriminant projection (LDA), then vector quantization. Both are optional."""

    projection: Projection | None
    codebook: Codebook | None

    def __call__(self, values: Floats) -> Array:
        """(time, features) to codewords (time,), or to projected vectors (time, axes)."""
        projected = values if self.projection is None else self.projection(values)
        return projected if self.codebook is None else self.codebook(projected)

    @property
    def n_symbols(self) -> int:
        """The size of the codebook, or 0 without one."""
        return 0 if self.codebook is None else len(self.codebook)

    def describe(self, settings: Generative) -> str:
        """A phrase for what it gives."""
        values = "the features" if self.projection is None else "the standardised features"
        if self.projection is not None and self.projection.axes is not None:
            n_axes = self.projection.axes.shape[1]
            values = f"{counted(n_axes, 'linear discriminant')} of the features"
        if not isinstance(settings, Quantized):
            return values
        method = "k-means and LVQ" if settings.quantizer == "lvq" else "k-means"
        return f"one of {self.n_symbols} codewords ({method}) of {values}"


def fit_encoder(
    settings: Generative,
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
    if settings.projection:
        projection = fit_discriminants(values, labels, shrinkage, weights)
    elif settings.scaling:
        projection = fit_scaling(values)
    if projection is None and np.isnan(values).any(axis=1).all():
        raise InputError("every training step lacks some feature; set `scaling: true`")
    if not isinstance(settings, Quantized):
        return Encoder(projection, None)
    projected = Encoder(projection, None)(values)
    size = settings.codewords if isinstance(settings.codewords, int) else codewords_for(len(values))
    codebook = fit_kmeans(projected, size, rng)
    if settings.quantizer == "lvq":
        codebook = refine_by_lvq(codebook, projected, labels, rng)
    return Encoder(projection, codebook)


def codewords_for(n_rows: int) -> int:
    """A power of two near the square root: 32 for a dozen short recordings, 256 for a cohort."""
    return int(np.clip(2 ** np.round(np.log2(n_rows) / 2), 8, 256))
