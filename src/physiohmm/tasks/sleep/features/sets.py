"""The sets of sleep features, ours and plug-ins'."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Floats
from physiohmm.errors import plugin_faults
from physiohmm.io.tables import column_name
from physiohmm.registry import Registry
from physiohmm.signals.epochs import cut
from physiohmm.signals.quality import usable_epochs
from physiohmm.signals.recording import Channel
from physiohmm.tasks.sleep.features import eeg, emg, eog, heart
from physiohmm.tasks.sleep.features.columns import Columns

FeatureFunction = Callable[[Floats, float], ArrayLike | Mapping[str, ArrayLike]]

BEATS = "beats"
_LOGARITHMS = frozenset({"log", "log2", "log10", "ln", "db"})
_SAMPLES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class FeatureSet:
    """Features that are computed together.

    Attributes
    ----------
    name : str
    roles : tuple of str
        It is applied to every channel of these roles; with `beats`, to the times of heartbeats.
    extract : callable
        From a channel or the beat times, the epochs' onsets and their length, to named columns.
    columns : str
        A regular expression for its columns' names, without the channel's prefix.
    gain_dependent : str or None
        The same, for those that change with the channel's gain. Models see them only relative to
        the night, unless `amplitude` is absolute.
    version : int
        Raised whenever a column changes its meaning, so that older models are refused.
    """

    name: str
    roles: tuple[str, ...]
    extract: Callable[[Any, Floats, float], Columns]
    columns: str
    gain_dependent: str | None = "log_.*"
    version: int = 1

    def owns(self, feature: str, pattern: str | None = None) -> bool:
        """Whether a feature's full name is that of one of its columns, or of those in `pattern`."""
        prefixes = "|".join("heart" if role == BEATS else rf"{role}\d+" for role in self.roles)
        return re.fullmatch(f"({prefixes})_({pattern or self.columns})", feature) is not None


FEATURE_SETS = Registry[FeatureSet]("feature set")
for _built_in in (
    FeatureSet("eeg", ("eeg",), eeg.eeg_columns, "|".join(eeg.NAMES)),
    FeatureSet("eog", ("eog",), eog.eog_columns, "|".join(eog.NAMES)),
    FeatureSet("emg", ("emg",), emg.emg_columns, "|".join(emg.NAMES)),
    FeatureSet("heart", (BEATS,), heart.heart_columns, ".*", gain_dependent=None),
):
    FEATURE_SETS.add(_built_in.name, _built_in, __name__)


def gain_dependent(features: Sequence[str]) -> tuple[str, ...]:
    """Those of the features that change with their channel's gain.

    Of a table's own features, they are those with a word such as `log` in their name.
    """

    def moves(name: str) -> bool:
        for owner in FEATURE_SETS.entries.values():
            if owner.owns(name):
                return bool(owner.gain_dependent) and owner.owns(name, owner.gain_dependent)
        return not _LOGARITHMS.isdisjoint(name.split("_"))

    return tuple(filter(moves, features))


def apply_to_epochs(
    function: FeatureFunction, name: str, channel: Channel, onsets: Floats, epoch: float
) -> Columns:
    """A user's function of (epochs, samples) and the rate, with NaN in the unusable epochs."""
    length, rows = (
        round(epoch * channel.rate),
        np.flatnonzero(usable_epochs(channel, onsets, epoch)),
    )
    columns: Columns = {}
    for some in np.array_split(rows, 1 + len(rows) * length // _SAMPLES_AT_ONCE):
        epochs = cut(channel.samples, np.rint(onsets[some] * channel.rate).astype(int), length)
        if not len(some):  # A dead channel has the same columns, and noise will name them.
            epochs = np.random.default_rng(0).normal(size=(1, length))
        with plugin_faults(f"the feature {name!r}"):
            result = function(epochs.astype(float), channel.rate)
            named = result.items() if isinstance(result, Mapping) else [("", result)]
            for key, values in named:
                if np.shape(values) != (len(epochs),):
                    raise ValueError(
                        f"it must give one number for each of {len(epochs)} epochs, "
                        f"not the shape {np.shape(values)}"
                    )
                title = column_name(f"{name}_{key}") if key != "" else name
                column = columns.setdefault(title, np.full(len(onsets), np.nan))
                column[some] = np.asarray(values, float)[: len(some)]
    return columns
