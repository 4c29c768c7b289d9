"""Features on a regular grid of epochs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats

# A word in a feature's name that tells its channel: a kind of signal, or an electrode.
_CHANNEL_WORD = re.compile(
    r"(eeg|[hv]?eog|emg|e[ck]g)\d*|heart|(fp|af|fc|cp|po|ft|tp|[fcpot])([1-9]|10|z)|[ame][12]"
    r"|[lr]oc|chin|ch\d+"
)


@dataclass(frozen=True, repr=False)
class FeatureTable:
    """One row for every epoch, with no epoch left out.

    `onsets` is (epochs,), in seconds from the recording's start. `values` is (epochs, features),
    NaN where a feature could not be measured. `uncalibrated` names the channels whose microvolts
    are unknown or implausible. `spectrogram` (epochs, frequencies) is kept only to be drawn.
    """

    onsets: Floats
    values: Floats
    names: tuple[str, ...]
    uncalibrated: tuple[str, ...] = ()
    spectrogram: Floats | None = None

    def __repr__(self) -> str:
        return f"<FeatureTable | {len(self.onsets):,} epochs, {len(self.names)} features>"

    def cut(self, kept: slice) -> "FeatureTable":
        """Only the epochs in `kept`."""
        picture = None if self.spectrogram is None else self.spectrogram[kept]
        onsets, values = self.onsets[kept], self.values[kept]
        return replace(self, onsets=onsets, values=values, spectrogram=picture)

    def values_of(self, names: Sequence[str]) -> Floats:
        """(epochs, names) the named features, in that order."""
        return self.values[:, list(map(self.names.index, names))]

    def columns(self) -> dict[str, Floats]:
        """`onset` and each feature by name, each (epochs,)."""
        return {"onset": self.onsets} | dict(zip(self.names, self.values.T, strict=True))

    @property
    def missing(self) -> Booleans:
        """(epochs,) True where nothing at all could be measured."""
        return np.asarray(np.isnan(self.values).all(axis=1))


def channel_columns(names: Sequence[str]) -> dict[str, list[int]]:
    """The places of each channel's features among `names`.

    `eeg1_log_delta` belongs to `eeg1`, and `delta_fpz_cz` to `fpz_cz`. Features whose names tell no
    channel are listed under the empty name.
    """
    columns = defaultdict(list)
    for place, name in enumerate(names):
        words = filter(_CHANNEL_WORD.fullmatch, re.split(r"[\W_]+", name))
        columns["_".join(words)].append(place)
    return dict(columns)
