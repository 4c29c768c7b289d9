"""Heartbeats without their ECG: from beat times, or from RR intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.beats import check_rows, checked_times, read_beats
from physiohmm.io.files import file_format
from physiohmm.io.interval_tables import CLOCK, Layout, find_layout
from physiohmm.io.limits import check_seconds
from physiohmm.io.physionet import WfdbRecord
from physiohmm.io.tables import BLANKS, number_in, read_lines
from physiohmm.signals.clock import DAY, ClockTime
from physiohmm.signals.epochs import runs

_PLAUSIBLE_MEDIAN = (0.2, 3.0)  # seconds
_SHORTEST_INTERVAL = 0.01  # seconds, below even a monitor's false beats
_RISING_SHARE = 0.9  # of a list's steps; RR intervals rise in about half
_FEWEST_RISING = 12  # values; fewer RR intervals may rise in a row
_FEWEST_SAMPLES = 500
_LATE_ROWS = 10  # A phone may stamp so many intervals late, and then catch up.
_LEAST_PACE = 0.25  # of the stamps, against the sum of the intervals
_SHORTEST_GAP = 0.25  # seconds
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


@dataclass(frozen=True, repr=False)
class BeatSeries:
    """Beats as a file gives them.

    Attributes
    ----------
    times : ndarray, shape (beats,)
        Rising seconds. RR intervals count from their first beat.
    source : str
        What the file was read as.
    gaps : ndarray, shape (gaps, 2)
        The start and end of each stretch in which the monitor is known to have lost beats.
    start : ClockTime or None
    labelled : bool
        Whether the file has a label for each beat.
    """

    times: Floats
    source: str = "beat times"
    gaps: Floats = field(default_factory=lambda: np.empty((0, 2)))
    start: ClockTime | None = None
    labelled: bool = False


def read_beat_series(path: Path) -> BeatSeries:
    """Read a WFDB annotation, or a list or table of beat times or RR intervals."""
    if file_format(path) != "wfdb-annotation":
        return parse_beat_series(path, read_lines(path))
    header = path.with_suffix(".hea")
    start = WfdbRecord(header).start() if header.is_file() else None
    return BeatSeries(read_beats(path), start=start, labelled=True)


def parse_beat_series(path: Path, lines: Sequence[str]) -> BeatSeries:
    """The same, from the lines of a text."""
    layout = find_layout(path, lines)
    table = layout.table
    values = table.numbers([layout.values])[:, 0]
    if np.isfinite(values).sum() < 2:
        raise InputError(f"{path}: holds fewer than two RR intervals or beat times")
    if layout.holds_intervals or (layout.holds_intervals is None and not _are_times(path, values)):
        return _from_intervals(layout, values)
    times = checked_times(table, values / (layout.per_second or 1))
    labelled = "label" in table.names
    if len(table.names) > 1 + labelled and len(times) > 10 and np.ptp(np.diff(times)) < 1e-9:
        raise InputError(f"{path}: its times are evenly spaced, so it holds samples and not beats")
    return BeatSeries(times, labelled=labelled and not set(table.texts("label")) <= BLANKS)


def _are_times(path: Path, values: Floats) -> bool:
    """Whether a list with no heading holds beat times, and not intervals."""
    known = values[np.isfinite(values)]
    steps = np.diff(known)
    if not (steps > 0).sum() > _RISING_SHARE * max(float(np.count_nonzero(steps)), len(steps) / 2):
        return False
    if len(known) >= _FEWEST_RISING or not _unit_of(known) or known.max() > 2 * known.min():
        return True
    if _is_plausible(np.median(steps)):
        raise InputError(
            f"{path}: these few rising numbers may be beat times or RR intervals; "
            "head the column `time` or `rr`"
        )
    return False


def _are_samples(values: Floats) -> bool:
    """Sampled QRS complexes are steep steps that go on. An odd RR interval jumps straight back."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < _FEWEST_SAMPLES or not (power := np.mean(steps**2)):
        return False
    return bool(np.mean(steps[1:] * steps[:-1]) > 0.5 * power and np.mean(steps**4) > 12 * power**2)


def _is_plausible(seconds: float | np.floating) -> bool:
    return bool(_PLAUSIBLE_MEDIAN[0] <= seconds <= _PLAUSIBLE_MEDIAN[1])


def _unit_of(intervals: Floats) -> int | None:
    """The units in a second by which these would be a human's RR intervals, if there are any."""
    return next((unit for unit in (1, 1000) if _is_plausible(np.median(intervals) / unit)), None)


def _from_intervals(layout: Layout, values: Floats) -> BeatSeries:
    table = layout.table
    if _are_samples(values):
        raise InputError(
            f"{table.path}: these look like samples of an ECG; give it as a recording, such as EDF"
        )
    kept = values > 0  # Monitors write 0 or nothing in a row that has no beat.
    faulty = (values < 0) | np.isinf(values)
    if layout.stamps is None:  # Then nothing tells how much time a blank stands for.
        faulty |= np.isnan(values) & (np.cumsum(kept) < kept.sum())
    check_rows(table, faulty | ~kept.any(), "an RR interval must be a positive number")
    unit = _unit_of(values[kept])
    if unit is None or layout.per_second not in (None, unit):
        stated = {None: "milliseconds or seconds", 1: "seconds", 1000: "milliseconds"}
        raise InputError(
            f"{table.path}: the median of the values is {np.median(values[kept]):.4g}, which is no "
            f"human RR interval in {stated[layout.per_second]}"
        )
    check_rows(
        table,
        kept & (values / unit < _SHORTEST_INTERVAL),
        "too short for an RR interval; write all in one unit, with no thousands separator",
    )
    lengths, lost = values[kept] / unit, _offline(layout)[kept]
    start = _seconds_of_day(layout.start)
    if stamped := _stamps(layout, kept, lengths):
        stamps, start = stamped
        missed = _missed_time(stamps, lengths)
        before = np.flatnonzero(missed)
        lengths, lost = np.insert(lengths, before, missed[before]), np.insert(lost, before, True)
    times = np.append(0.0, np.cumsum(lengths)).round(6)
    check_seconds(table.path, times[-1])
    # A beat between two lost intervals is only the monitor's filler.
    is_seen = ~(np.append(True, lost) & np.append(lost, True))
    source = f"RR intervals in {'ms' if unit == 1000 else 's'}"
    clock = None if math.isnan(start) else ClockTime(start)
    return BeatSeries(times[is_seen], source, times[runs(lost)], clock)


def _offline(layout: Layout) -> Booleans:
    """(rows,) True where the monitor says that it had no contact."""
    flags = []
    for line, cells in layout.table.rows():
        cell = "" if layout.offline is None else cells[layout.offline]
        if cell.casefold() not in _FLAGS:
            raise layout.table.fault(line, f"offline {cell[:40]!r} is neither true nor false")
        flags.append(_FLAGS[cell.casefold()])
    return np.array(flags)


def _seconds_of_day(text: str) -> float:
    """NaN if it holds no time. The date is not read, so its order cannot be mistaken."""
    if not (clock := CLOCK.search(text)):
        return math.nan
    hours = int(clock[1])
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4].casefold() == "pm")
    return 3600 * hours + 60 * int(clock[2]) + float(clock[3].replace(",", "."))


def _stamps(layout: Layout, kept: Booleans, lengths: Floats) -> tuple[Floats, float] | None:
    """(intervals,) seconds and the time of day at the start, or None without readable stamps."""
    if layout.stamps is None or len(lengths) < 2:
        return None
    table, start = layout.table, math.nan
    cells = table.texts(layout.stamps)
    is_clock = any(map(CLOCK.search, cells))
    stamps = np.array([_seconds_of_day(cell) if is_clock else _number(cell) for cell in cells])
    if np.isnan(stamps[kept]).all():
        return None
    check_rows(
        table, kept & np.isnan(stamps), "an RR interval has no readable time, as the others do"
    )
    stamps = stamps[kept]
    if is_clock:
        stamps += DAY * np.cumsum(np.diff(stamps, prepend=stamps[0]) < -DAY / 2)
        if stamps[0] > 2 * lengths[0]:  # A stopwatch starts at 00:00:00.
            start = stamps[0] - lengths[0]
    pace = (stamps[-1] - stamps[0]) / lengths[1:].sum()
    if 0 < pace < _LEAST_PACE:
        raise InputError(
            f"{table.path}: its times span {stamps[-1] - stamps[0]:.4g} s and its RR intervals "
            f"{lengths.sum():.0f} s; correct the column of times, or remove it"
        )
    if not is_clock and pace > 1:  # Milliseconds or nanoseconds, if those keep pace.
        stamps /= 1000 ** math.floor(math.log(pace / _LEAST_PACE, 1000))
    return stamps, start


def _number(cell: str) -> float:
    """A count of nanoseconds has more digits than `number_in` takes."""
    number = float(cell[:30]) if cell.isdecimal() else number_in(cell)
    return math.nan if number is None else number


def _missed_time(stamps: Floats, lengths: Floats) -> Floats:
    """(intervals,) the seconds before each that the stamps show and the intervals lack."""
    ends = np.cumsum(lengths)
    # A stamp may belong to either end of its interval.
    lag = min(stamps - ends, stamps - ends + lengths, key=lambda x: np.abs(np.diff(x)).mean())
    jitter = np.quantile(np.abs(np.diff(lag)), 0.75, method="lower")
    lasting = sliding_window_view(np.pad(lag, (0, _LATE_ROWS), "edge"), _LATE_ROWS + 1).min(axis=1)
    jumps = np.diff(lasting, prepend=lasting[0])
    return np.where(jumps > _SHORTEST_GAP + 3 * jitter, jumps, 0)
