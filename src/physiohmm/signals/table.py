"""Features on a regular grid of epochs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers

# A word in a feature's name that tells its channel: a kind of signal, or an electrode.
_CHANNEL_WORD = re.compile(
    r"(eeg|[hv]?eog|emg|e[ck]g)\d*|heart|(fp|af|fc|cp|po|ft|tp|[fcpot])([1-9]|10|z)|[ame][12]"
    r"|[lr]oc|chin|ch\d+"
)


@dataclass(frozen=True, repr=False)
class Staging:
    """Another program's opinion of a recording's epochs.

    Attributes
    ----------
    onsets : ndarray, shape (epochs,)
    labels : ndarray, shape (epochs,)
        With -1 where it has none.
    probabilities : ndarray, shape (epochs, stages), or None
        With NaN where it has no label.
    notes : tuple of str
        What the report should say of how it was run.
    """

    onsets: Floats
    labels: Integers
    probabilities: Floats | None = None
    notes: tuple[str, ...] = ()

    def on(self, onsets: Floats) -> Staging:
        """Only these of its epochs."""
        rows = self.onsets.searchsorted(onsets - 1e-6)
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Staging(onsets, self.labels[rows], probabilities, self.notes)


@dataclass(frozen=True, repr=False)
class FeatureTable:
    """One row for every epoch, with no epoch left out.

    `onsets` is (epochs,), in seconds from the recording's start. `values` is (epochs, features),
    NaN where a feature could not be measured. `uncalibrated` names the channels whose microvolts
    are unknown or implausible. `spectrogram` (epochs, frequencies) is kept only to be drawn.
    `stagings` are other programs' stages, by their key, for the models that ask for them.
    `beats` (beats,) are the times behind any heart features, and `unusable_ecg` (spans, 2) is
    where none could be detected. They serve HRV and data augmentation, and no prediction.
    """

    onsets: Floats
    values: Floats
    names: tuple[str, ...]
    uncalibrated: tuple[str, ...] = ()
    spectrogram: Floats | None = None
    stagings: Mapping[str, Staging] = field(default_factory=dict)
    beats: Floats | None = None
    unusable_ecg: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def __repr__(self) -> str:
        return f"<FeatureTable | {len(self.onsets):,} epochs, {len(self.names)} features>"

    def cut(self, kept: slice) -> FeatureTable:
        """Only the epochs in `kept`."""
        picture = None if self.spectrogram is None else self.spectrogram[kept]
        onsets, values = self.onsets[kept], self.values[kept]
        return replace(self, onsets=onsets, values=values, spectrogram=picture)

    def values_of(self, names: Sequence[str]) -> Floats:
        """(epochs, names) the named features, in that order."""
        return self.values[:, list(map(self.names.index, names))]

    def only(self, names: Sequence[str]) -> FeatureTable:
        """With those of the named features that it has."""
        kept = tuple(name for name in self.names if name in names)
        return (
            self if kept == self.names else replace(self, values=self.values_of(kept), names=kept)
        )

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


def column_quantiles(values: Floats, percentiles: Sequence[float] = (5, 50, 95)) -> Floats:
    """(percentiles, features) of what is known in (epochs, features); NaN if nothing is."""
    ordered = np.sort(values, axis=0)  # NaN sorts last.
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    ranks = np.round(np.outer(np.divide(percentiles, 100), last)).astype(int)
    return np.take_along_axis(ordered, ranks, axis=0)
