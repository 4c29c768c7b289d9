"""FIF, BrainVision and EEGLAB through MNE, with the checks that it leaves to its caller."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import mne
import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents, find_channel, microvolts_per_unit
from physiohmm.io.events import Events
from physiohmm.io.files import file_format, library_faults
from physiohmm.io.limits import MAX_CHANNEL_SAMPLES, MAX_CHANNELS, check_count, check_seconds
from physiohmm.io.sources import brainvision_entries, source_files
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.recording import Channel

_NAMES = {"fif": "FIF", "brainvision": "BrainVision", "eeglab": "EEGLAB"}
_JOINS = ("new segment", "boundary", "bad boundary", "edge boundary")
_BLOCK_VALUES = 1 << 22
_WIDEST_SWING = 0.1  # Volts. No signal from the skin has such a standard deviation.


class MneFile:
    """Opening one reads its header and markers only."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._format = file_format(path)
        self._entries = brainvision_entries(path) if self._format == "brainvision" else {}
        self._check_brainvision_header()
        with self._faults():
            self._raw = getattr(mne.io, f"read_raw_{self._format}")(path)
        self._rate, self._samples = float(self._raw.info["sfreq"]), int(self._raw.n_times)
        if self._samples == 0 or not 1e-3 < self._rate < 1e7:
            raise InputError(f"{path}: holds no data, or its sampling rate is absurd")
        check_count(path, len(self._raw.ch_names), MAX_CHANNELS, "channels")
        check_count(path, self._samples, MAX_CHANNEL_SAMPLES, "samples")
        check_seconds(path, self._samples / self._rate)
        self._check_data_files()

    def start(self) -> ClockTime | None:
        """None if stretches were joined, since time in the file then leaves the clock."""
        return None if self._joins() else start_of(self._raw)

    def contents(self) -> Contents:
        channels = tuple(
            ChannelInfo(name, self._rate, self._unit(i)[0])
            for i, name in enumerate(self._raw.ch_names)
        )
        return Contents(self._samples / self._rate, channels)

    def channel(self, name: str, units: Mapping[str, str]) -> Channel:
        """NaN where acquisition was skipped, and at each join, so that no filter crosses it."""
        i = find_channel(self.path, self._raw.ch_names, name)
        unit, factor = self._unit(i)
        samples = np.empty(self._samples, dtype=np.float32)
        step = _BLOCK_VALUES // len(self._raw.ch_names)
        with self._faults():
            for first in range(0, self._samples, step):
                last = min(first + step, self._samples)
                samples[first:last] = self._raw.get_data([i], first, last)[0] / factor
            samples[np.isinf(samples)] = np.nan
            samples[self._joins()] = np.nan
            for onset, duration, text in self._markers():
                if text == "BAD_ACQ_SKIP":
                    samples[self._index(onset) : self._index(onset + duration)] = np.nan
            # FIF always says volts, even of an array of microvolts that was saved as it stood.
            if self._format == "fif" and _swing(samples) > _WIDEST_SWING:
                unit = ""
            scale = microvolts_per_unit(self.path, name, unit, units)
            samples *= scale or 1
        return Channel(name, samples, self._rate, calibrated=scale is not None)

    def events(self) -> Events:
        markers = self._markers()
        onsets, durations = (np.array([marker[i] for marker in markers]) for i in (0, 1))
        # These formats give a mark without a duration the length of one sample.
        durations = np.where(durations * self._rate > 1.5, durations, 0.0)
        labels = [text for _, _, text in markers]
        if self._format == "brainvision":
            labels = [_without_type(text) for text in labels]
        return Events(onsets, durations, tuple(labels), self.start())

    def _markers(self) -> list[tuple[float, float, str]]:
        """Onset, duration and text. MNE counts a cropped file's onsets from its old start."""
        notes = self._raw.annotations
        onsets = notes.onset - self._raw.first_time
        return list(zip(onsets, notes.duration, map(str, notes.description), strict=True))

    def _joins(self) -> list[int]:
        """The first sample after each pause or cut."""
        joins = [t for t, _, text in self._markers() if text.casefold().split("/")[0] in _JOINS]
        return [index for index in map(self._index, joins) if 1 < index < self._samples - 1]

    def _index(self, seconds: float) -> int:
        return max(round(seconds * self._rate), 0)

    def _unit(self, i: int) -> tuple[str, float]:
        """The unit that the file states, and the factor that MNE applies to values in it."""
        channel = self._raw.info["chs"][i]
        if self._format == "brainvision":  # MNE would take `UV` or `mv` for volts.
            fields = self._entries.get(f"ch{i + 1}", "").split(",")
            return "".join(fields[3:4]).strip() or "uV", channel["range"]
        if self._format == "eeglab":
            return "uV", 1e-6
        return "V" if is_in_volts(channel) else "", 1.0

    def _check_brainvision_header(self) -> None:
        if (count := self._entries.get("numberofchannels", "")).isdecimal():
            check_count(self.path, float(count), MAX_CHANNELS, "channels")
        if name := self._entries.get("datafile"):
            data = self.path.parent / name
            if data not in source_files(self.path):
                raise InputError(f"{self.path}: its data file is absent, or was renamed")
            namesake = self.path.with_suffix(data.suffix)
            if namesake.is_file() and not namesake.samefile(data):
                raise InputError(
                    f"{self.path}: names another data file than {namesake.name}, which lies "
                    "beside it; correct `DataFile` and `MarkerFile`"
                )

    def _check_data_files(self) -> None:
        files = [Path(file).resolve() for file in self._raw.filenames]
        if not {*files} <= {file.resolve() for file in source_files(self.path)}:
            raise InputError(f"{self.path}: its data lie in a file of another name; save it anew")
        stated = present = float(self._samples)
        frames = files[0].stat().st_size / len(self._raw.ch_names)
        if self._format == "eeglab" and files[0].suffix == ".fdt":
            present = frames / 4
        elif (points := self._entries.get("datapoints", "")).isdecimal():
            stated = float(points)
        elif self._entries.get("dataorientation") == "VECTORIZED" and frames % self._samples:
            raise InputError(f"{self.path}: its data file is cut short")
        if stated != present:
            raise InputError(
                f"{self.path}: the header says {stated:.10g} samples ({stated / self._rate:.10g} s)"
                f", but the data file holds {present:.10g} ({present / self._rate:.10g} s)"
            )

    @contextmanager
    def _faults(self) -> Iterator[None]:
        """MNE's messages may quote the header, so none is shown."""
        with (
            library_faults(self.path, f"continuous {_NAMES[self._format]}"),
            warnings.catch_warnings(action="ignore"),
            mne.utils.catch_logging("warning"),
        ):
            warnings.filterwarnings("error", "Invalid tag")  # A FIF file that is cut short.
            yield


def start_of(raw: mne.io.BaseRaw) -> ClockTime | None:
    """The clock time of the first sample, if there is a date."""
    date = raw.info["meas_date"]
    return None if date is None else ClockTime.of(date, raw.first_time)


def is_in_volts(channel: Mapping[str, object]) -> bool:
    """Whether an entry of MNE's `info["chs"]` has the unit V."""
    return channel["unit"] == mne.io.constants.FIFF.FIFF_UNIT_V and not channel["unit_mul"]


def _swing(samples: Floats) -> float:
    some = samples[:: len(samples) // 100_000 + 1]
    return float(np.nanstd(some, dtype=float))


def _without_type(marker: str) -> str:
    """A trigger keeps its type, or `Stimulus/S1` would be read as stage 1."""
    if re.fullmatch(r"(?i)(stimulus|response)/\s*[sr]?\s*\d*", marker):
        return marker
    return marker.partition("/")[2] or marker
