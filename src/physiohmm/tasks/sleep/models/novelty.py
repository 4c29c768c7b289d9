"""Noticing a night that is unlike those a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.signals.table import FeatureTable, column_quantiles
from physiohmm.tasks.sleep.models.inputs import Inputs

_FEWEST_NIGHTS = 5


@stored
@dataclass(frozen=True, eq=False)
class Novelty:
    """The training nights' profiles: `centre`, `spread`, and the `limit` of usual distance."""

    centre: Floats
    spread: Floats
    limit: float

    def __call__(self, inputs: Inputs, table: FeatureTable) -> float:
        """Above 1, the night is unusual. NaN if too few training nights say what is usual."""
        return _distance(_profile(inputs, table), self.centre, self.spread) / self.limit


def fit_novelty(inputs: Inputs, tables: Sequence[FeatureTable]) -> Novelty:
    profiles = np.array([_profile(inputs, table) for table in tables])
    low, centre, high = column_quantiles(profiles)
    spread = np.where(high > low, high - low, np.nan)
    distances = np.array([[_distance(profile, centre, spread)] for profile in profiles])
    # Training nights set the spread themselves, so a new night from the same source lies further.
    limit = column_quantiles(distances)[2, 0] * (1.3 + 5 / len(tables))
    return Novelty(centre, spread, float(limit) if len(tables) >= _FEWEST_NIGHTS else np.nan)


def _profile(inputs: Inputs, table: FeatureTable) -> Floats:
    """Each feature's level, apart from the channel's gain, and its reach below and above."""
    low, middle, high = column_quantiles(inputs.values(table))
    levels = middle[inputs.plain | ~inputs.moves_with_gain]
    return np.concatenate([levels, middle - low, high - middle])


def _distance(profile: Floats, centre: Floats, spread: Floats) -> float:
    offsets = (profile - centre) / spread
    known = offsets[~np.isnan(offsets)]
    return float(np.sqrt((known**2).mean())) if known.size else np.nan
