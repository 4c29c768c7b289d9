"""What a model sees of a night: its features as they are, and relative to the night's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.signals.table import FeatureTable, channel_columns

_MOST_ROWS = 200_000
_SKEWED = 0.6


@stored
@dataclass(frozen=True, eq=False)
class Inputs:
    """Within-night normalisation of a model's features.

    Attributes
    ----------
    names, gain_dependent : tuple of str
        The features, and those among them that change with their channel's gain.
    plain : ndarray, shape (features,)
        True for the features that are also shown as they are.
    origin, margin : ndarray, shape (features,)
        A feature with a finite origin has a long upper tail. It becomes the logarithm of its
        distance above the origin, plus the margin.
    spread : ndarray, shape (features,)
        A usual night's; infinite for a feature that training could not learn from.
    ranked : bool
        Whether a long night's relative values are ranks.
    prior_epochs : int
        In a night of so many epochs, its own spread and the usual one weigh the same.
    """

    names: tuple[str, ...]
    gain_dependent: tuple[str, ...]
    plain: Booleans
    origin: Floats
    margin: Floats
    spread: Floats
    ranked: bool = False
    prior_epochs: int = 200

    @property
    def moves_with_gain(self) -> Booleans:
        return np.isin(self.names, self.gain_dependent)

    def relative(self, table: FeatureTable) -> Floats:
        """(epochs, features) relative to the night alone."""
        return self(table)[:, -len(self.names) :]

    def __call__(self, table: FeatureTable, period: slice = slice(None)) -> Floats:
        """(epochs, inputs), NaN where unknown. The epochs of `period` set the night's own scale."""
        values = self.values(table)
        low, middle, high = night_quantiles(values[period])
        # A short or one-stage recording has too small a spread, so the usual one weighs in.
        measured = int((~np.isnan(values[period]).all(axis=1)).sum())
        weight = measured / (measured + self.prior_epochs)
        if self.ranked:
            relative = (
                weight * _ranks(values, period) + (1 - weight) * (values - middle) / self.spread
            )
        else:
            relative = (values - middle) / (weight * (high - low) + (1 - weight) * self.spread)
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
        uses_gain = (self.plain & self.moves_with_gain).any()
        if uses_gain and table.uncalibrated:
            raise InputError(
                f"the unit of {table.uncalibrated[0]!r} is unknown, or its amplitude implausible, "
                "and this model has `amplitude: absolute`; declare the unit under `units`, or "
                "correct the header"
            )
        return table.values_of(self.names)


def fit_inputs(tables: Sequence[FeatureTable], *, absolute: bool, ranked: bool) -> Inputs:
    """Fit to the training nights, which all have the same features."""
    from physiohmm.tasks.sleep.features.sets import gain_dependent

    names, stride = tables[0].names, 1 + sum(len(table.onsets) for table in tables) // _MOST_ROWS
    gain = np.isin(names, moving := gain_dependent(names))
    low, middle, high = night_quantiles(
        np.concatenate([table.values_of(names)[::stride] for table in tables])
    )
    tailed = ~gain & (middle > low) & (high + low - 2 * middle > _SKEWED * (high - low))
    margin = np.where(tailed, (middle - low) / 4, 1.0)
    origin, seen = np.where(tailed, low - margin, np.inf), np.where(np.isnan(middle), np.inf, 1.0)
    inputs = Inputs(names, moving, ~gain | absolute, origin, margin, seen, ranked)
    spreads = np.array([np.ptp(night_quantiles(inputs.values(t)), axis=0) for t in tables])
    usual = night_quantiles(np.where(spreads > 0, spreads, np.nan))[1]
    return replace(inputs, spread=np.nan_to_num(usual, nan=np.inf))


def night_quantiles(values: Floats) -> Floats:
    """(3, features): the 5th, 50th and 95th percentile of what is known; NaN if nothing is."""
    ordered = np.sort(values, axis=0)  # NaN sorts last.
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    ranks = np.round(np.outer([0.05, 0.5, 0.95], last)).astype(int)
    return np.take_along_axis(ordered, ranks, axis=0)


def _ranks(values: Floats, period: slice) -> Floats:
    """Each value's place among those of the period, from -0.5 to 0.5. Ties share a place."""
    ranks = np.empty(values.shape)
    for column, ordered, unsorted in zip(ranks.T, np.sort(values[period].T), values.T, strict=True):
        known = ordered[~np.isnan(ordered)]
        twice = known.searchsorted(unsorted, "left") + known.searchsorted(unsorted, "right")
        column[:] = twice / max(2 * len(known), 1) - 0.5
    return ranks
