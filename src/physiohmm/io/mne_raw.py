"""An `mne.io.Raw` that a user holds, behind the interface of a signal file."""

from collections.abc import Mapping
from pathlib import Path

import mne
import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents, find_channel
from physiohmm.io.mne_formats import is_in_volts, start_of
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.recording import Channel


class RawInMemory:
    """Time counts from the first sample, also after a crop."""

    def __init__(self, raw: mne.io.BaseRaw) -> None:
        if not isinstance(raw, mne.io.BaseRaw):
            raise InputError(f"a recording is a path or an mne.io.Raw, not {type(raw).__name__}")
        self._raw, self._rate = raw, float(raw.info["sfreq"])
        self.path = Path(raw.filenames[0] or "recording")

    def start(self) -> ClockTime | None:
        return start_of(self._raw)

    def contents(self) -> Contents:
        channels = tuple(ChannelInfo(name, self._rate, "V") for name in self._raw.ch_names)
        return Contents(self._raw.n_times / self._rate, channels)

    def channel(self, name: str, units: Mapping[str, str]) -> Channel:
        """MNE has converted the values to volts already, so `units` plays no part."""
        index = find_channel(self.path, self._raw.ch_names, name)
        volts = self._raw.get_data([index], reject_by_annotation="NaN", verbose=False)[0]
        microvolts = (volts * 1e6).astype(np.float32)
        return Channel(name, microvolts, self._rate, is_in_volts(self._raw.info["chs"][index]))
