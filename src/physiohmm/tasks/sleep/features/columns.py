"""Named columns of features, and how they become a table.

A name that starts with `log_` is a log power or amplitude, which the channel's gain shifts by a
constant. Gain leaves every other feature unchanged.
"""

from collections.abc import Callable

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.blocks import Block, usable_blocks
from physiohmm.signals.recording import Channel
from physiohmm.signals.table import FeatureTable

Columns = dict[str, Floats]


def measure_blocks(
    measure: Callable[[Block], Columns],
    names: tuple[str, ...],
    channel: Channel,
    onsets: Floats,
    epoch: float,
) -> Columns:
    """The named (epochs,) columns, NaN in unusable epochs and where `measure` gives nothing."""
    columns = {name: np.full(len(onsets), np.nan) for name in names}
    for block in usable_blocks(channel, onsets, epoch):
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, values in measure(block).items():
                columns[name][block.rows] = values
    return columns


def feature_table(
    onsets: Floats, sources: dict[str, Columns], uncalibrated: tuple[str, ...]
) -> FeatureTable:
    """Join each source's columns under its prefix. The log of nothing is missing, not infinite."""
    names = tuple(f"{prefix}_{name}" for prefix, columns in sources.items() for name in columns)
    values = np.column_stack([row for columns in sources.values() for row in columns.values()])
    return FeatureTable(onsets, np.where(np.isfinite(values), values, np.nan), names, uncalibrated)
