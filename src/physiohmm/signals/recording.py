"""A recording in memory, whatever file it came from."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields

from physiohmm.arrays import Floats
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.table import FeatureTable


@dataclass(frozen=True, repr=False)
class Channel:
    """One signal at its own sampling rate.

    Attributes
    ----------
    name : str
    samples : ndarray, shape (time,)
        Sample i lies i / rate seconds after the recording's start, so a gap is a run of NaN.
    rate : float
        In Hz.
    calibrated : bool
        Whether the samples are microvolts. Otherwise their gain is unknown.
    """

    name: str
    samples: Floats
    rate: float
    calibrated: bool = True

    def __repr__(self) -> str:
        return f"<Channel {self.name!r} | {len(self.samples):,} samples at {self.rate:g} Hz>"


_ROLE = {"role": True}


@dataclass(frozen=True, repr=False)
class Recording:
    """The channels of one recording by role, and whatever else was given of it.

    Attributes
    ----------
    duration : float
        In seconds.
    eeg, eog, emg, ecg : sequence of Channel
    start : ClockTime or None
        The clock time of the first sample.
    cropped : float
        The seconds that an MNE object has lost from the start of its file.
    beats : ndarray, shape (beats,), or None
        Times of heartbeats, in seconds.
    stretches : ndarray, shape (stretches, 2), or None
        Onsets and durations of what is to be classified, in seconds.
    features : FeatureTable or None
        Features that were computed elsewhere.
    hypnogram : Annotations or None
        Stages, where they are the data and not the reference.
    """

    duration: float
    # A role added here becomes a column of the sample sheet and a setting of a study.
    eeg: Sequence[Channel] = field(default=(), metadata=_ROLE)
    eog: Sequence[Channel] = field(default=(), metadata=_ROLE)
    emg: Sequence[Channel] = field(default=(), metadata=_ROLE)
    ecg: Sequence[Channel] = field(default=(), metadata=_ROLE)
    _: KW_ONLY
    start: ClockTime | None = None
    cropped: float = 0.0
    beats: Floats | None = None
    stretches: Floats | None = None
    features: FeatureTable | None = None
    hypnogram: Annotations | None = None

    @classmethod
    def of_beats(cls, beats: Floats, epoch: float) -> Recording:
        """Without a signal, the last epoch is the one in which the last beat falls."""
        return cls(math.ceil(beats[-1] / epoch) * epoch, beats=beats)

    @property
    def channels(self) -> dict[str, Sequence[Channel]]:
        """The channels of each role that has any."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role)}

    def __repr__(self) -> str:
        parts = [f"{self.duration / 60:,.1f} min"]
        for role, channels in self.channels.items():
            parts.append(f"{role}: {', '.join(channel.name for channel in channels)}")
        return f"<Recording | {' | '.join(parts)}>"


ROLES = tuple(column.name for column in fields(Recording) if column.metadata == _ROLE)
