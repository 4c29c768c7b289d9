"""WFDB records and annotations (physionet.org/physiotools/wag), through the wfdb package."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents, find_channel, microvolts_per_unit
from physiohmm.io.files import library_faults, read_bytes
from physiohmm.io.limits import MAX_CHANNEL_SAMPLES, MAX_CHANNELS, check_count, check_seconds
from physiohmm.signals.clock import ClockTime, calendar_date
from physiohmm.signals.recording import Channel

_RECORD_LINE = re.compile(
    r"[^\s/]+(?P<segments>/\d+)?\s+(?P<signals>\d{1,5})"
    r"(\s+(?P<rate>\d+\.?\d*(e[-+]?\d+)?)(/\S+)?(\s+(?P<frames>\d{1,18})"
    r"(\s+(?P<time>\d{1,2}(:\d{1,2}){0,2}(\.\d*)?)(\s+(?P<date>\d{1,2}/\d{1,2}/\d{1,4}))?)?)?)?",
    re.ASCII,
)
_DEFAULT_RATE = 250.0
_BLOCK_SAMPLES = 1 << 22
_NOTE = 22


class Marks(NamedTuple):
    """An annotation file: (marks,) seconds, with each mark's symbol and note."""

    times: Floats
    symbols: tuple[str, ...]
    notes: tuple[str, ...]


class WfdbRecord:
    """A WFDB record. The constructor reads only the header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = read_bytes(path).removeprefix(b"\xef\xbb\xbf").splitlines()
        kept = [line.strip().decode("latin-1") for line in lines]
        first, *self._signal_lines = [x for x in kept if x and not x.startswith("#")] or [""]
        record = _RECORD_LINE.fullmatch(first)
        if record is None or not 1e-3 < float(record["rate"] or _DEFAULT_RATE) < 1e7:
            raise InputError(f"{path}: not a WFDB header, or its first line is damaged")
        self._record = record
        self.rate = float(record["rate"] or _DEFAULT_RATE)

    def start(self) -> ClockTime | None:
        time, day = self._record["time"], self._record["date"]
        if time is None:
            return None
        seconds = sum(float(part) * 60**i for i, part in enumerate(reversed(time.split(":"))))
        return ClockTime(seconds, calendar_date(*map(int, day.split("/"))) if day else None)

    def contents(self) -> Contents:
        fields = self._fields()
        with TemporaryDirectory() as folder, _wfdb_faults(self.path):
            header = import_wfdb().rdheader(self._plain_copy(Path(folder), fields))
            # Where the length is stated, only the files of the channels in use must be there.
            frames = int(self._record["frames"] or 0) or self._frames(header, 0, fields[0][0])
            channels = tuple(
                ChannelInfo(signal[8], self.rate * per_frame, _unit(signal[2]))
                for signal, per_frame in zip(fields, header.samps_per_frame, strict=True)
            )
        check_seconds(self.path, frames / self.rate)
        return Contents(frames / self.rate, channels)

    def channel(self, name: str, units: Mapping[str, str]) -> Channel:
        """Read one channel, with NaN for invalid samples."""
        fields, wfdb = self._fields(), import_wfdb()
        i = find_channel(self.path, [signal[8] for signal in fields], name)
        with TemporaryDirectory() as folder, _wfdb_faults(self.path):
            record = self._plain_copy(Path(folder), fields)
            frames = self._frames(wfdb.rdheader(record), i, fields[i][0])
            header = wfdb.rdheader(self._plain_copy(Path(folder), fields, frames))
            unit = _unit(fields[i][2])
            scale = microvolts_per_unit(self.path, name, unit, units) if unit else None
            samples = self._samples(record, header, i, name)
            samples *= scale or 1
        rate = self.rate * header.samps_per_frame[i]
        return Channel(name, samples, rate, calibrated=scale is not None)

    def _fields(self) -> list[list[str]]:
        """The fields of each signal's line, blank where absent. The ninth is its name."""
        if self._record["segments"]:
            raise InputError(f"{self.path}: a multi-segment record; list its segments as rows")
        if not 0 < len(self._signal_lines) == int(self._record["signals"]):
            raise InputError(
                f"{self.path}: the header announces {self._record['signals']} signals "
                f"and describes {len(self._signal_lines)}"
            )
        check_count(self.path, len(self._signal_lines), MAX_CHANNELS, "channels")
        return [line.split(maxsplit=8) + [""] * 8 for line in self._signal_lines]

    def _plain_copy(self, folder: Path, fields: list[list[str]], frames: int | None = None) -> str:
        """The header without names, units and date, beside links to the signal files.

        wfdb refuses two-digit years, reads µV as V, and takes some paths for patterns or URLs.
        """
        files = list(dict.fromkeys(signal[0] for signal in fields))
        lines = [f"record {len(fields)} {self.rate:f} {frames or ''}"]
        for file, layout, gain, *rest in fields:
            link = folder / f"{files.index(file)}.dat"
            if not link.is_symlink():
                link.symlink_to((self.path.parent / file).absolute())
            lines.append(" ".join([link.name, layout, gain.partition("/")[0].lower(), *rest[:5]]))
        (folder / "record.hea").write_text("\n".join(line.strip() for line in lines), "latin-1")
        return str(folder / "record")

    def _frames(self, header: Any, i: int, file_name: str) -> int:
        file = self.path.parent / file_name
        if not file.is_file():
            raise InputError(f"{self.path}: its signal file {file_name!r} is absent")
        stated = int(self._record["frames"] or 0)
        width = sum(
            samples
            for name, samples in zip(header.file_name, header.samps_per_frame, strict=True)
            if name == header.file_name[i]
        )
        frame_bytes = width * import_wfdb().io._signal.BYTES_PER_SAMPLE[header.fmt[i]]
        if frame_bytes == 0 and stated:  # Compressed, so its size says nothing.
            return stated
        present = int((file.stat().st_size - (header.byte_offset[i] or 0)) / frame_bytes + 1e-6)
        if present < max(stated, 1):
            raise InputError(
                f"{self.path}: the header says {stated} samples ({stated / self.rate:.10g} s), "
                f"but {file_name!r} holds {present} ({present / self.rate:.10g} s)"
            )
        return stated or present

    def _samples(self, record: str, header: Any, i: int, name: str) -> Floats:
        per_frame, frames = header.samps_per_frame[i], header.sig_len
        check_count(self.path, frames * per_frame, MAX_CHANNEL_SAMPLES, "samples")
        samples = np.empty(frames * per_frame, dtype=np.float32)
        # Format 8 stores differences, which cannot be read from the middle.
        step = frames if header.fmt[i] == "8" else _BLOCK_SAMPLES // sum(header.samps_per_frame)
        total = 0
        for first in range(0, frames, step):
            last = min(first + step, frames)
            block = import_wfdb().rdrecord(
                record, first, last, [i], physical=False, smooth_frames=False, ignore_skew=True
            )
            total += int(block.e_d_signal[0].sum())
            samples[first * per_frame : last * per_frame] = block.dac(expanded=True)[0]
        # Writers that compute no checksum put 0.
        if header.checksum[i] and (total - header.checksum[i]) % 65_536:
            raise InputError(f"{self.path}: the checksum of {name!r} is wrong: damaged signal file")
        if skew := (header.skew[i] or 0) * per_frame:
            samples[:-skew] = samples[skew:]
            samples[-skew:] = np.nan
        return samples


def _unit(field: str) -> str:
    """By the standard, no unit means mV, and a gain of 0 or none means uncalibrated."""
    gain, _, unit = field.partition("/")
    return (unit or "mV") if float(gain.partition("(")[0] or 0) else ""


def read_marks(path: Path) -> Marks:
    """Read a WFDB annotation file, at its stated sampling rate or that of the header beside it."""
    # wfdb.rdann never returns from a file that opens with a `## ` comment, so use its decoder only.
    decoder = import_wfdb().io.annotation
    content = read_bytes(path)
    with _wfdb_faults(path):
        pairs = np.frombuffer(content, np.uint8).reshape(-1, 2)
        samples, codes, _, _, _, notes = decoder.proc_ann_bytes(pairs, None)
        marks = list(zip(samples, codes, notes, strict=True))
    rate, kept = None, []
    for sample, code, note in marks:
        if sample == 0 and (stated := re.match(r"## time resolution: (\d+\.?\d*)", note)):
            rate = float(stated[1])
        elif code != 0 and not (code == _NOTE and note.startswith("## ")):
            kept.append((sample, code, note.strip("\0 ")))
    if not rate:
        header = path.with_suffix(".hea")
        if not header.is_file():
            raise InputError(f"{path}: needs {header.name} beside it, for the sampling rate")
        rate = WfdbRecord(header).rate
    times = np.array([sample for sample, _, _ in kept], dtype=float) / rate
    check_seconds(path, np.abs(times).max(initial=0))
    symbols = {label.label_store: label.symbol for label in decoder.ann_labels}
    return Marks(
        times,
        tuple(symbols.get(code, "") for _, code, _ in kept),
        tuple(note for _, _, note in kept),
    )


def import_wfdb() -> Any:
    """Imported on demand, since it is slow to load and warns about its own use of pandas."""
    with warnings.catch_warnings(action="ignore"):
        import wfdb
    return wfdb


@contextmanager
def _wfdb_faults(path: Path) -> Iterator[None]:
    with library_faults(path, "WFDB"), np.errstate(over="raise", divide="raise"):
        yield
