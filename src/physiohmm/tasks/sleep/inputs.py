"""What a model sees of a night: its features as they are, and relative to the night's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.signals.table import FeatureTable, channel_columns

_MOVES_WITH_GAIN = re.compile(r"(eeg|eog|emg)\d+_log_")
_MOST_ROWS = 200_000
_SKEWED = 0.6


@dataclass(frozen=True, eq=False)
class Inputs:
    """`plain` marks the features also shown as they are. Those with a finite `origin` have a long
    upper tail, and become logarithms of their distance above it, at least `margin`. `spread` is
    a usual night's, and infinite for a feature that training could not learn from.
    All are (features,). If `ranked`, a long night's relative values are ranks.
    """

    names: tuple[str, ...]
    plain: Booleans
    origin: Floats
    margin: Floats
    spread: Floats
    ranked: bool = False

    def __call__(self, table: FeatureTable, period: slice = slice(None)) -> Floats:
        """(epochs, inputs), NaN where unknown. The epochs of `period` set the night's own scale."""
        values = self.values(table)
        low, middle, high = night_quantiles(values[period])
        # A short or one-stage recording has too small a spread, so the usual one weighs in.
        measured = int((~np.isnan(values[period]).all(axis=1)).sum())
        trust = measured / (measured + 200)
        if self.ranked:
            relative = (
                trust * _ranks(values, period) + (1 - trust) * (values - middle) / self.spread
            )
        else:
            relative = (values - middle) / (trust * (high - low) + (1 - trust) * self.spread)
        return np.hstack([values[:, self.plain], relative])

    def lost_channels(self, table: FeatureTable) -> Booleans:
        """(epochs, channels) True where most of what the model learnt from a channel is unknown.

        Features whose names tell no channel count as one, which any that is blank all night loses.
        """
        unknown, learnt = np.isnan(self._columns(table)), np.isfinite(self.spread)
        lost = [unknown.all(axis=1)] if not learnt.any() else []
        for channel, places in channel_columns(self.names).items():
            if (used := unknown[:, places][:, learnt[places]]).size:
                is_dead = not channel and used.all(axis=0).any()
                lost.append((used.mean(axis=1) > 0.5) | is_dead)
        return np.column_stack(lost)

    def without_incomplete_epochs(self, table: FeatureTable) -> FeatureTable:
        """With every epoch that lacks a channel blanked, as no model learns to do without one."""
        incomplete = self.lost_channels(table).any(axis=1, keepdims=True)
        return replace(table, values=np.where(incomplete, np.nan, table.values))

    def values(self, table: FeatureTable) -> Floats:
        """(epochs, features) of this model's features, with long tails drawn in."""
        values = self._columns(self.without_incomplete_epochs(table)).astype(float)
        tailed = np.isfinite(self.origin)
        above = np.maximum(values[:, tailed] - self.origin[tailed], 0)
        values[:, tailed] = np.log(above + self.margin[tailed])
        return values

    def _columns(self, table: FeatureTable) -> Floats:
        if absent := [name for name in self.names if name not in table.names]:
            raise InputError(
                f"the model needs {len(absent)} features that this recording lacks, such as "
                f"{', '.join(absent[:3])}; name the channels, or give the columns, of its training"
            )
        uses_gain = (self.plain & moves_with_gain(self.names)).any()
        if uses_gain and table.uncalibrated:
            raise InputError(
                f"the unit of {table.uncalibrated[0]!r} is unknown, or its amplitude implausible, "
                "and this model has `amplitude: absolute`; declare the unit under `units`, or "
                "correct the header"
            )
        return table.values[:, [table.names.index(name) for name in self.names]]


def fit_inputs(tables: Sequence[FeatureTable], *, absolute: bool) -> Inputs:
    names = tables[0].names
    gain = moves_with_gain(names)
    low, middle, high = night_quantiles(thinned([table.values for table in tables]))
    tailed = ~gain & (middle > low) & (high + low - 2 * middle > _SKEWED * (high - low))
    margin = np.where(tailed, (middle - low) / 4, 1.0)
    origin, seen = np.where(tailed, low - margin, np.inf), np.where(np.isnan(middle), np.inf, 1.0)
    inputs = Inputs(names, ~gain | absolute, origin, margin, seen)
    spreads = np.array([np.ptp(night_quantiles(inputs.values(t)), axis=0) for t in tables])
    usual = night_quantiles(np.where(spreads > 0, spreads, np.nan))[1]
    return Inputs(names, inputs.plain, inputs.origin, margin, np.nan_to_num(usual, nan=np.inf))


def moves_with_gain(names: Sequence[str]) -> Booleans:
    return np.array([bool(_MOVES_WITH_GAIN.match(name)) for name in names])


def night_quantiles(values: Floats) -> Floats:
    """(3, features): the 5th, 50th and 95th percentile of what is known; NaN if nothing is."""
    ordered = np.sort(values, axis=0)  # NaN sorts last.
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    ranks = np.round(np.outer([0.05, 0.5, 0.95], last)).astype(int)
    return np.take_along_axis(ordered, ranks, axis=0)


def _ranks(values: Floats, period: slice) -> Floats:
    """Each value's place among those of the period, from -0.5 to 0.5. Ties share a place."""
    ranks = np.empty(values.shape)
    for column, ordered, own in zip(ranks.T, np.sort(values[period].T), values.T, strict=True):
        known = ordered[~np.isnan(ordered)]
        twice = known.searchsorted(own, "left") + known.searchsorted(own, "right")
        column[:] = twice / max(2 * len(known), 1) - 0.5
    return ranks


def thinned(sequences: Sequence[Array]) -> Array:
    """The joined rows; of a large cohort, an even share of them."""
    every = 1 + sum(map(len, sequences)) // _MOST_ROWS
    return np.concatenate([sequence[::every] for sequence in sequences])


def with_context(inputs: Floats, reach: int) -> Floats:
    """(epochs, 2 * inputs): each row, and a triangular mean of the known rows within `reach`.

    The ends are mirrored, so that nothing shows how near they are. A missing row stays missing.
    """
    known = ~np.isnan(inputs)
    both = np.hstack([np.where(known, inputs, 0), known])
    padded = np.pad(both, ((reach, reach), (0, 0)), mode="symmetric")
    sums = np.zeros(both.shape)
    for shift in range(2 * reach + 1):
        sums += (reach + 1 - abs(shift - reach)) * padded[shift : shift + len(inputs)]
    totals, weights = np.split(sums, 2, axis=1)
    weights[(weights == 0) | ~known.any(axis=1, keepdims=True)] = np.nan
    return np.hstack([inputs, totals / weights])
