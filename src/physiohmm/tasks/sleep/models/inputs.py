"""What a model sees of a night: its features as they are, and relative to the night's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.signals.table import FeatureTable, channel_columns, column_quantiles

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
    percentiles : tuple of float
        Each gain-dependent feature is also shown as its distance from these of the night.
    needs_every_channel : bool
        Whether an epoch is missing as soon as one channel is lost, rather than all.
    optional : tuple of str
        Features that a recording need not have.
    """

    names: tuple[str, ...]
    gain_dependent: tuple[str, ...]
    plain: Booleans
    origin: Floats
    margin: Floats
    spread: Floats
    ranked: bool = False
    prior_epochs: int = 200
    percentiles: tuple[float, ...] = ()
    needs_every_channel: bool = True
    optional: tuple[str, ...] = ()

    @cached_property
    def moves_with_gain(self) -> Booleans:
        return np.isin(self.names, self.gain_dependent)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        return channel_columns(self.names)

    @cached_property
    def channels(self) -> Booleans:
        """(channels, features) the features of each channel that the model learnt from.

        Features whose names tell no channel count as one.
        """
        every, learnt = np.arange(len(self.names)), np.isfinite(self.spread)
        rows = [np.isin(every, places) for places in self._places.values()]
        return np.array([row for row in rows if (row & learnt).any()] or [every >= 0])

    def relative(self, table: FeatureTable) -> Floats:
        """(epochs, features) relative to the night alone."""
        return self(table)[:, -len(self.names) :]

    def __call__(self, table: FeatureTable, period: slice = slice(None)) -> Floats:
        """(epochs, inputs), NaN where unknown. The epochs of `period` set the night's own scale."""
        blanked = self._blanked(self.lost_channels(table))
        values = self._values(table, blanked)
        low, middle, high = column_quantiles(values[period])
        # A short or one-stage recording has too small a spread, so the usual one weighs in.
        measured = (~blanked[period]).sum(axis=0)
        weight = measured / (measured + self.prior_epochs)
        if self.ranked:
            relative = (
                weight * _ranks(values, period) + (1 - weight) * (values - middle) / self.spread
            )
        else:
            relative = (values - middle) / (weight * (high - low) + (1 - weight) * self.spread)
        levels = values[:, self.moves_with_gain]
        distances = [levels - level for level in column_quantiles(levels[period], self.percentiles)]
        return np.hstack([values[:, self.plain], *distances, relative])

    def lost_channels(self, table: FeatureTable) -> Booleans:
        """(epochs, channels) True where most of what the model learnt from a channel is unknown.

        The features whose names tell no channel are also lost if one of them is blank all night.
        """
        unknown, learnt = np.isnan(self._columns(table)), np.isfinite(self.spread)
        if not learnt.any():
            return np.asarray(unknown.all(axis=1, keepdims=True))
        used, nameless = self.channels & learnt, self._places.get("", [])
        is_dead = (used & unknown.all(axis=0))[:, nameless].any(axis=1)
        return np.asarray((unknown @ used.T.astype(np.float32) > used.sum(axis=1) / 2) | is_dead)

    def given_channels(self, table: FeatureTable) -> Booleans:
        """(channels,) False for an optional channel that the recording lacks."""
        return np.asarray(self.channels @ np.isin(self.names, table.names))

    def missing(self, lost: Booleans) -> Booleans:
        """(epochs,) True where the `lost` channels (epochs, channels) leave the model nothing."""
        return np.asarray(lost.any(axis=1) if self.needs_every_channel else lost.all(axis=1))

    def lost_inputs(self, lost: Booleans) -> Booleans:
        """(epochs, inputs) those of the `lost` channels (epochs, channels)."""
        blanked = self._blanked(lost)
        levels = [blanked[:, self.moves_with_gain]] * len(self.percentiles)
        return np.hstack([blanked[:, self.plain], *levels, blanked])

    def without(self, table: FeatureTable, lost: Booleans) -> FeatureTable:
        """The night as it would be if the `lost` channels (channels,) were dead."""
        values = np.where(lost @ self.channels, np.nan, self._columns(table))
        return FeatureTable(table.onsets, values, self.names)

    def _blanked(self, lost: Booleans) -> Booleans:
        # NumPy multiplies numbers far faster than booleans.
        return np.asarray((lost @ self.channels.astype("f4") > 0) | self.missing(lost)[:, None])

    def values(self, table: FeatureTable) -> Floats:
        """(epochs, features) of this model's features, with long tails drawn in."""
        return self._values(table, self._blanked(self.lost_channels(table)))

    def _values(self, table: FeatureTable, blanked: Booleans) -> Floats:
        values = np.where(blanked, np.nan, self._columns(table)).astype(float)
        tailed = np.isfinite(self.origin)
        above = np.maximum(values[:, tailed] - self.origin[tailed], 0)
        values[:, tailed] = np.log(above + self.margin[tailed])
        return values

    def _columns(self, table: FeatureTable) -> Floats:
        allowed = {*table.names, *self.optional}
        if absent := [name for name in self.names if name not in allowed]:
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
        if table.names == self.names:
            return table.values
        columns, blank = table.columns(), np.full(len(table.onsets), np.nan)
        return np.column_stack([columns.get(name, blank) for name in self.names])


def fit_inputs(tables: Sequence[FeatureTable], *, absolute: bool, ranked: bool) -> Inputs:
    """Fit to the training nights, which all have the same features."""
    from physiohmm.tasks.sleep.features.sets import gain_dependent

    names, stride = tables[0].names, 1 + sum(len(table.onsets) for table in tables) // _MOST_ROWS
    gain = np.isin(names, moving := gain_dependent(names))
    low, middle, high = column_quantiles(
        np.concatenate([table.values_of(names)[::stride].copy() for table in tables])
    )
    tailed = ~gain & (middle > low) & (high + low - 2 * middle > _SKEWED * (high - low))
    margin = np.where(tailed, (middle - low) / 4, 1.0)
    origin, seen = np.where(tailed, low - margin, np.inf), np.where(np.isnan(middle), np.inf, 1.0)
    inputs = Inputs(names, moving, ~gain | absolute, origin, margin, seen, ranked)
    inputs = replace(inputs, needs_every_channel=False)
    spreads = np.array([np.ptp(column_quantiles(inputs.values(t)), axis=0) for t in tables])
    usual = column_quantiles(np.where(spreads > 0, spreads, np.nan))[1]
    return replace(inputs, spread=np.nan_to_num(usual, nan=np.inf))


def _ranks(values: Floats, period: slice) -> Floats:
    """Each value's place among those of the period, from -0.5 to 0.5. Ties share a place."""
    ranks, orders = np.empty(values.T.shape), values.T.argsort()
    for row, order, column in zip(ranks, orders, values.T, strict=True):
        known, ordered = np.sort(column[period]), column[order]  # Sorted values are found faster.
        known = known[~np.isnan(known)]
        twice = known.searchsorted(ordered, "left") + known.searchsorted(ordered, "right")
        row[order] = twice / max(2 * len(known), 1) - 0.5
    return ranks.T
