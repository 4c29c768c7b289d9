"""EDF, EDF+ and BDF (edfplus.info/specs), read a block of data records at a time.

General readers close the gaps of EDF+D, fail on annotation text that is not UTF-8, or hold a
whole BDF file in memory. The patient field is never read.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents, find_channel, microvolts_per_unit
from physiohmm.io.events import Events
from physiohmm.io.files import opened
from physiohmm.io.limits import MAX_CHANNEL_SAMPLES, MAX_CHANNELS, check_count, check_seconds
from physiohmm.signals.clock import ClockTime, calendar_date
from physiohmm.signals.recording import Channel

_SIGNAL_FIELD_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)
_BLOCK_BYTES = 1 << 20
_STAMP_JITTER = 0.01
_ANNOTATION_LIST = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]*))?\x14(.*)", re.DOTALL)
_RECORD_STAMP = re.compile(rb"([+-]\d+\.?\d*)(?:\x15[\d.]*)?\x14\x14")
_THREE_NUMBERS = re.compile(r"\s*(\d+)\D+(\d+)\D+(\d+)\s*", re.ASCII)


class NoSignalError(InputError):
    """A sound EDF+ file holds only annotations, so it is no recording."""


@dataclass(frozen=True)
class _Signal:
    label: str
    unit: str
    ranges: Sequence[str]  # Physical, then digital. Left as text: an unused channel may be faulty.
    samples: int  # In each data record.
    place: slice  # Its bytes within a data record.


class EdfFile:
    """An EDF, EDF+ or BDF file. The constructor reads and checks only the header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as file:
            self._header = header = file.read(256).decode("latin-1").replace("\0", " ")
            count = self._count(header[252:256], "number of signals")
            check_count(path, count, MAX_CHANNELS, "channels")
            fields = file.read(256 * count).decode("latin-1").replace("\0", " ")
        self._data_start = 256 * (count + 1)
        if len(fields) < 256 * count:
            raise InputError(f"{path}: the file ends inside its header")
        if self._count(header[184:192], "header size") != self._data_start:
            raise InputError(f"{path}: the header's size does not fit its number of signals")
        self._sample_bytes = 3 if header.startswith("\xff") else 2
        signals = self._parse_signals(fields, count)
        self._notes = [s for s in signals if s.label[1:] == "DF Annotations"]
        self._signals = [s for s in signals if s.label[1:] != "DF Annotations"]
        self._record_bytes = signals[-1].place.stop
        self._record_seconds = self._number(header[244:252], "record duration")
        self._records = self._count_records()

    def start(self) -> ClockTime | None:
        time = _THREE_NUMBERS.fullmatch(self._header[176:184])
        if time is None:
            return None
        hours, minutes, seconds = map(int, time.groups())
        day = _THREE_NUMBERS.fullmatch(self._header[168:176])
        anonymised = self._header[88:168].upper().split()[:2] == ["STARTDATE", "X"]
        date = calendar_date(*map(int, day.groups())) if day and not anonymised else None
        return ClockTime(3600 * hours + 60 * minutes + seconds + self._origin(), date)

    def our_stamp(self) -> str | None:
        """The `labels_stamp` in the header of a hypnogram that we wrote."""
        stamp = re.search(r"physiohmm_[0-9a-f]+", self._header[88:168])
        return stamp[0] if stamp else None

    def contents(self) -> Contents:
        if not self._signals:
            raise NoSignalError(
                f"{self.path}: holds annotations but no signal; a hypnogram goes under `annotation`"
            )
        if self._record_seconds < 1e-6:
            raise InputError(f"{self.path}: the header gives its data records no duration")
        duration = self._records * self._record_seconds
        check_seconds(self.path, duration)
        if self._has_gaps():
            last = (self._stamp(self._records - 1) or 0) - self._origin()
            duration = max(duration, last + self._record_seconds)
            check_seconds(self.path, duration)
        channels = tuple(
            ChannelInfo(signal.label, signal.samples / self._record_seconds, signal.unit)
            for signal in self._signals
        )
        return Contents(duration, channels)

    def channel(self, name: str, units: Mapping[str, str]) -> Channel:
        """Read one channel, with NaN in the recording's gaps."""
        signal = self._signals[find_channel(self.path, self.contents().names, name)]
        return self._channel(name, signal, self._record_onsets(), units)

    def events(self) -> Events:
        if not self._notes:
            raise InputError(f"{self.path}: this EDF file holds no annotations")
        onsets, durations, labels = [], [], []
        for signal in self._notes:
            for record in self._annotation_bytes(signal):
                for entry in filter(None, record.rstrip(b"\0").split(b"\0")):
                    match = _ANNOTATION_LIST.fullmatch(entry)
                    if match is None:
                        raise InputError(f"{self.path}: an EDF+ annotation is damaged")
                    for text in filter(None, match[3].split(b"\x14")):
                        onsets.append(self._number(match[1].decode(), "annotation onset"))
                        durations.append(self._number((match[2] or b"0").decode(), "duration"))
                        labels.append(text.decode(errors="replace").strip())
        return Events(
            np.array(onsets) - self._origin(), np.array(durations), tuple(labels), self.start()
        )

    def _parse_signals(self, fields: str, count: int) -> list[_Signal]:
        columns, at = [], 0
        for width in _SIGNAL_FIELD_WIDTHS:
            columns.append(
                [fields[at + i * width : at + (i + 1) * width].strip() for i in range(count)]
            )
            at += width * count
        signals, at = [], 0
        for label, _, unit, *ranges, _, per_record, _ in zip(*columns, strict=True):
            samples = self._count(per_record, "number of samples in a record")
            place = slice(at, at + samples * self._sample_bytes)
            signals.append(_Signal(label, unit, ranges, samples, place))
            at = place.stop
        return signals

    def _count_records(self) -> int:
        size = self.path.stat().st_size
        present = (size - self._data_start) // self._record_bytes
        stated = int(self._number(self._header[236:244], "number of records"))
        # A recorder that was never closed leaves -1 or 0.
        if stated > 0 and stated != present:
            raise InputError(
                f"{self.path}: the header says {stated} data records "
                f"({stated * self._record_seconds:.10g} s), but the file holds {present} "
                f"({present * self._record_seconds:.10g} s)"
            )
        if present == 0:
            raise InputError(f"{self.path}: the file holds no data")
        return int(present)

    def _channel(
        self, name: str, signal: _Signal, onsets: Floats, units: Mapping[str, str]
    ) -> Channel:
        low, high, digital_low, digital_high = (
            self._number(text, f"range of {name!r}") for text in signal.ranges
        )
        if low == high or digital_low == digital_high:
            raise InputError(f"{self.path}: the header gives {name!r} an empty range")
        scale = microvolts_per_unit(self.path, name, signal.unit, units)
        gain = (high - low) / (digital_high - digital_low)
        if (abs(low) + abs(gain) * (abs(digital_low) + 2**23)) * (scale or 1) > 1e30:
            raise InputError(f"{self.path}: the header gives {name!r} an absurd range")
        rate = signal.samples / self._record_seconds
        check_count(self.path, onsets[-1] * rate + signal.samples, MAX_CHANNEL_SAMPLES, "samples")
        firsts = self._first_samples(onsets, signal.samples)
        samples = np.full(firsts.max() + signal.samples, np.nan, dtype=np.float32)
        records = sliding_window_view(samples, signal.samples, writeable=True)  # from any sample on
        for first, block in self._blocks(signal):
            values = ((self._integers(block) - digital_low) * gain + low) * (scale or 1)
            records[firsts[first : first + len(block)]] = values
        return Channel(name, samples, rate, calibrated=scale is not None)

    def _first_samples(self, onsets: Floats, per_record: int) -> Integers:
        """(records,) where each record goes. Within a gapless stretch, one follows the other."""
        records = np.arange(len(onsets))
        after_gap = np.diff(onsets, prepend=0) > self._record_seconds + _STAMP_JITTER
        segment_firsts = np.maximum.accumulate(records * after_gap)
        starts = np.round(onsets[segment_firsts] * per_record / self._record_seconds).astype(int)
        return np.asarray(starts + (records - segment_firsts) * per_record)

    def _integers(self, block: Integers) -> Integers:
        """(records, samples) from (records, bytes) of little-endian two's complement."""
        if self._sample_bytes == 2:
            return block.view("<i2")
        high = block[:, 2::3].astype(np.int8).astype(np.int32)
        return high * 65_536 + block[:, 1::3].astype(np.int32) * 256 + block[:, ::3]

    def _has_gaps(self) -> bool:
        """Check the last time stamp too, since some writers mark a file with gaps as continuous."""
        last = (self._stamp(self._records - 1) or 0) - self._origin()
        late = last >= (self._records - 1) * self._record_seconds + 1
        return late or self._header[193:197] == "DF+D"

    def _record_onsets(self) -> Floats:
        """(records,) seconds from the start of the first."""
        if not self._has_gaps():
            return np.arange(self._records) * self._record_seconds
        records = self._annotation_bytes(self._notes[0]) if self._notes else [b""]
        matches = [_RECORD_STAMP.match(record) for record in records]
        stamps = np.array([float(match[1]) for match in matches if match])
        if len(stamps) < self._records:
            raise InputError(f"{self.path}: the file has gaps, and a data record has no time")
        check_seconds(self.path, np.abs(stamps).max())
        gaps = np.diff(stamps) - self._record_seconds
        if (gaps < -_STAMP_JITTER).any():
            raise InputError(f"{self.path}: data records overlap, or are out of order")
        return np.asarray(stamps - stamps[0])

    def _origin(self) -> float:
        """Seconds from the header's start time, which is whole, to the first sample."""
        stamp = self._stamp(0) or 0.0
        check_seconds(self.path, stamp)
        return stamp if self._signals else stamp % 1

    def _stamp(self, record: int) -> float | None:
        if not self._notes:
            return None
        with opened(self.path) as file:
            place = self._notes[0].place
            file.seek(self._data_start + record * self._record_bytes + place.start)
            match = _RECORD_STAMP.match(file.read(min(place.stop - place.start, 64)))
        return float(match[1]) if match else None

    def _annotation_bytes(self, signal: _Signal) -> Iterator[bytes]:
        return (record.tobytes() for _, block in self._blocks(signal) for record in block)

    def _blocks(self, signal: _Signal) -> Iterator[tuple[int, Integers]]:
        """The number of each block's first record, and the signal's (records, bytes) in it."""
        step = max(_BLOCK_BYTES // self._record_bytes, 1)
        with opened(self.path) as file:
            file.seek(self._data_start)
            for first in range(0, self._records, step):
                raw = file.read(min(step, self._records - first) * self._record_bytes)
                records = np.frombuffer(raw, np.uint8).reshape(-1, self._record_bytes)
                yield first, records[:, signal.place].copy()

    def _number(self, text: str, what: str) -> float:
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.path}: damaged EDF file: its {what} is not a number")
        return number

    def _count(self, text: str, what: str) -> int:
        number = self._number(text, what)
        if not 1 <= number < 10 ** len(text) or number % 1:
            raise InputError(f"{self.path}: damaged EDF file: its {what} is {number:g}")
        return int(number)
