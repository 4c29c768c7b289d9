"""A recording in memory, whatever file it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from physiohmm.arrays import Floats


@dataclass(frozen=True)
class Channel:
    """One signal at its own sampling rate.

    `samples` is (time,). Sample i lies i / rate seconds after the recording's start, so a gap in
    the file is a run of NaN. Values are microvolts if `calibrated`, and of unknown gain otherwise.
    """

    name: str
    samples: Floats
    rate: float
    calibrated: bool = True


@dataclass(frozen=True)
class Recording:
    """The named channels of one recording.

    If given, `beats` (beats,) are times, and `stretches` (stretches, 2) the onsets and durations
    of what is to be classified, in seconds.
    """

    duration: float
    eeg: Sequence[Channel] = ()
    eog: Sequence[Channel] = ()
    emg: Sequence[Channel] = ()
    ecg: Sequence[Channel] = ()
    beats: Floats | None = None
    stretches: Floats | None = None
