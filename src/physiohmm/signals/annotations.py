"""Labelled time: epochs, beats, waves or segments."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from physiohmm.arrays import Array, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Annotations:
    """Stretches of a recording, each with a label.

    Attributes
    ----------
    onsets, durations : ndarray, shape (n,)
        Seconds. Onsets count from the recording's start.
    labels : ndarray, shape (n,)
        Indices into `names`, or -1 for no label.
    names : tuple of str
    notes : tuple of str
        What was left out in reading them.
    """

    onsets: Floats
    durations: Floats
    labels: Integers
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Annotations | {len(self.labels):,} of {', '.join(self.names)}>"

    @property
    def spans(self) -> Floats:
        """(n, 2) the start and end of each."""
        return np.column_stack([self.onsets, self.onsets + self.durations])

    def cut(self, kept: slice) -> Self:
        """Only the rows in `kept`."""
        onsets, durations = self.onsets[kept], self.durations[kept]
        return replace(self, onsets=onsets, durations=durations, labels=self.labels[kept])

    def relabelled(self, names: tuple[str, ...]) -> Self:
        """The same labels as indices into `names`. One that `names` lacks becomes -1."""
        places = [names.index(name) if name in names else -1 for name in self.names]
        return replace(self, labels=np.array([*places, -1])[self.labels], names=names)

    def named(self, labels: Integers) -> Array:
        """The name of each index in `labels` (n,), and None for -1."""
        return np.asarray(np.array([*self.names, None], dtype=object)[labels])

    def to_data_frame(self) -> pd.DataFrame:
        """A row for each stretch, with the columns `onset`, `duration` and `label`."""
        import pandas as pd

        columns = {"onset": self.onsets, "duration": self.durations}
        return pd.DataFrame(columns | {"label": self.named(self.labels)})

    def to_mne(self) -> Any:
        """The labelled stretches as `mne.Annotations`, timed from the first sample."""
        import mne

        known = self.labels >= 0
        texts = self.named(self.labels[known]).tolist()
        return mne.Annotations(self.onsets[known], self.durations[known], texts)
