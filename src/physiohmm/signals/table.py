"""Features on a regular grid of epochs."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats


@dataclass(frozen=True)
class FeatureTable:
    """One row for every epoch, with no epoch left out.

    `onsets` is (epochs,), in seconds from the recording's start. `values` is (epochs, features),
    NaN where a feature could not be measured. `uncalibrated` names the channels of unknown gain.
    """

    onsets: Floats
    values: Floats
    names: tuple[str, ...]
    uncalibrated: tuple[str, ...] = ()

    @property
    def missing(self) -> Booleans:
        """(epochs,) True where nothing at all could be measured."""
        return np.asarray(np.isnan(self.values).all(axis=1))
