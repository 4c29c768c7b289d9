"""The E-step of many Gaussian mixtures (GMMs) on the same batch, computed together."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from physiohmm.arrays import Array, Floats
from physiohmm.markov.emissions.base import Evidence
from physiohmm.markov.semiring import SCALED, Semiring

if TYPE_CHECKING:
    from physiohmm.markov.emissions.mixture import GaussianMixture  # noqa: F401

# Single precision is used only if the terms of a log density are at most about this large.
_MAX_FLOAT32_FACTORS = 1000


class ComponentEvidence(Evidence["GaussianMixture"]):
    """Works one time step of the lanes at a time, which fits the cache, and keeps the densities.

    `low_precision` uses float32, which is twice as fast and more for the exponential, except
    in those products where large terms cancel.
    """

    reads_by_time = True

    def weights(self, semiring: Semiring) -> tuple[Floats, Floats | None]:
        factors = np.stack([mixture.factors for mixture in self.group])
        models, _, states = shape = factors.shape[:3]
        # The constant shared by all densities is added later, where it costs no precision.
        level = factors[..., 0].max(axis=(1, 2))
        factors[..., 0] -= level[:, None, None]
        factors = factors.reshape(-1, factors.shape[3])
        precision = np.float32 if self.low_precision else np.float64
        use_float32 = (
            self._float32_is_safe and abs(factors[:, 1:]).sum(axis=1).max() < _MAX_FLOAT32_FACTORS
        )
        factors = factors.astype(precision if use_float32 else np.float64)

        self._densities = self.lanes.scratch("densities", *shape, dtype=precision)
        self._sums = self.lanes.scratch("sums", models, states, dtype=precision)
        nodes = self.lanes.scratch("nodes", models, states)
        offsets = self.lanes.scratch("offsets", models)
        for time, terms in enumerate(self._terms(factors.dtype)):
            logs = self._densities[..., time, :]
            np.matmul(factors, terms[: factors.shape[1]], out=logs.reshape(len(factors), -1))
            top = np.maximum.reduce(logs, 1)
            logs -= top[:, None]
            with np.errstate(under="ignore"):
                densities = np.exp(logs, out=logs)
            sums = np.add.reduce(densities, 1, out=self._sums[..., time, :])
            if not terms[0].all():
                sums = np.where(terms[0] == 0, 1, sums)
            offsets[:, time] = highest = np.maximum.reduce(top, 1)
            top -= highest[:, None]
            if semiring is SCALED:
                state_nodes = np.exp(top.astype(float, copy=False), out=nodes[:, :, time])
                state_nodes *= sums.astype(float, copy=False)
            else:
                np.add(top, np.log(sums), out=nodes[:, :, time])
        offsets += level[:, None, None] * self.lanes.fold(self.rows[0])
        return nodes, offsets

    def statistics(self, posteriors: Floats) -> Floats:
        shape = (len(self.group), *self.group[0].factors.shape)
        totals = np.zeros((np.prod(shape[:3]), shape[3]))
        for time, terms in enumerate(
            self._terms(np.float32 if self._float32_is_safe else np.float64)
        ):
            scales = posteriors[:, :, time].astype(terms.dtype)
            scales /= self._sums[:, :, time]
            weights = self._densities[..., time, :] * scales[:, None]
            totals += (weights.reshape(len(totals), -1) @ terms.T)[:, : shape[3]]
        return totals.reshape(shape).swapaxes(1, 2)

    @cached_property
    def _float32_is_safe(self) -> bool:
        """Whether single precision's rounding of the squares stays far below every variance."""
        if not self.low_precision:
            return False
        floor, rows = min(mixture.floor for mixture in self.group), self._by_time(np.float32)
        return bool(1e-7 * max(rows.max(), -rows.min()) ** 2 < floor / 10)

    def _by_time(self, precision: DTypeLike) -> Array:
        """The rows as (depth, 1 + features, width)."""
        rows = self.lanes.fold(self.rows).swapaxes(0, 1)
        if precision == np.float64:
            return rows
        if "single" not in self.lanes.cache:
            self.lanes.cache["single"] = np.ascontiguousarray(rows, np.float32)
        return self.lanes.cache["single"]

    def _terms(self, precision: DTypeLike) -> Iterator[Floats]:
        """Each time's (terms, lanes), with rows of zeros up to a count that suits BLAS."""
        n_terms = self.group[0].factors.shape[2]
        padded = np.zeros((n_terms + -n_terms % 8, self.lanes.width), precision)
        for rows in self._by_time(precision):
            self.group[0].terms(rows, padded[:n_terms])
            yield padded
