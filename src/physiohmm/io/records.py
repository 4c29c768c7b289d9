"""What a study knows of each recording, as it passes from step to step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.io.archive import stored
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.sketches import Sketch, joined
from physiohmm.signals.table import FeatureTable


@stored
@dataclass(frozen=True)
class ChannelFacts:
    """One channel as it was read. `rate` is in Hz."""

    role: str
    name: str
    rate: float
    gap_seconds: float
    calibrated: bool


@stored
@dataclass(frozen=True)
class Facts:
    """What the audit and the report say of one recording.

    Attributes
    ----------
    fault : str
        Why the recording cannot be used; empty if it can.
    content, source : str
        Digests of the samples that were read, and of the file that holds them.
    sketch : ndarray
        Hashes by which a cropped or rounded copy is recognised too.
    start : float or None
        The time of day at which it starts, in seconds since midnight.
    checksums : dict
        The SHA-256 of each file, by name.
    left_out, notes : tuple of str
        What was ignored in its feature table, and in its annotation.
    span : tuple of float, or None
        The start of the first epoch and the end of the last, if features are by epoch.
    counts : dict or None
        How often the reference has each label, if there is one.
    """

    recording: str
    subject: str = ""
    fault: str = ""
    seconds: float | None = None
    start: float | None = None
    content: str = ""
    source: str = ""
    sketch: Sketch = field(default_factory=lambda: joined([]))
    checksums: dict[str, str] = field(default_factory=dict)
    channels: tuple[ChannelFacts, ...] = ()
    left_out: tuple[str, ...] = ()
    quality: tuple[ChannelQuality, ...] = ()
    unusable_share: float | None = None
    feature_names: tuple[str, ...] = ()
    span: tuple[float, float] | None = None
    counts: dict[str, int] | None = None
    scored_share: float | None = None
    notes: tuple[str, ...] = ()


@stored
@dataclass(frozen=True)
class Example[Features]:
    """One recording's features, and its reference labels if it has any."""

    recording: str
    subject: str
    features: Features
    reference: Annotations | None = None


@stored
@dataclass(frozen=True)
class Audit:
    """The cohort's `labels`, the `recordings`, and why each `skipped` one is left out."""

    labels: tuple[str, ...]
    recordings: list[Facts]
    skipped: dict[str, str]
    notes: list[str]

    @property
    def usable(self) -> list[Facts]:
        return [facts for facts in self.recordings if facts.recording not in self.skipped]


def labels_of(examples: Sequence[Example[FeatureTable]]) -> list[Integers]:
    """Each recording's (epochs,) labels, -1 where it has none."""
    return [
        example.reference.labels if example.reference else np.full(len(example.features.onsets), -1)
        for example in examples
    ]
