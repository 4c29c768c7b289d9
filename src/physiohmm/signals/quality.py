"""Stretches of a channel that hold no usable signal, found without knowing its gain."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.epochs import count_between, runs
from physiohmm.signals.medians import median
from physiohmm.signals.recording import Channel

FLAT_RANGE = 0.01  # of the channel's median range in a window: a loose lead still jitters a little
CLIPPED_SAMPLES = 0.2  # share of a window's samples that rest at its highest or lowest value
CLIPPED_WINDOWS = 0.1  # share of an epoch's windows that may be clipped
STUCK = 1.5  # seconds at one value; longer than even a noiseless ECG rests between its waves
# Microvolts of RMS in a usual second. Scalp EEG has 5 to 100, and a wrong prefix is 1000 times off.
PLAUSIBLE_AMPLITUDE = (0.5, 3000.0)
FEWEST_SAMPLES = 16  # a few equal values in a slow channel are no sign of a fault
_STUCK_PROBES = 6


@dataclass(frozen=True)
class ChannelQuality:
    """How much of one channel could be used.

    Attributes
    ----------
    usable_share : float
        From 0 to 1.
    notes : tuple of str
        What was found, for the user to read.
    amplitude_fault : str
        Why its amplitude in microvolts cannot be trusted; empty if it can.
    """

    name: str
    usable_share: float
    notes: tuple[str, ...] = ()
    amplitude_fault: str = ""


@dataclass(frozen=True)
class Faults:
    """Marks for consecutive windows of `size` samples, each (windows,)."""

    size: int
    flat: Booleans
    clipped: Booleans
    incomplete: Booleans


def find_faults(channel: Channel, seconds: float = 1.0) -> Faults:
    """Mark flat and clipped windows. One with a sample that is not finite is only incomplete."""
    size = max(round(seconds * channel.rate), FEWEST_SAMPLES)
    count = len(channel.samples) // size
    samples, starts = channel.samples[: count * size], np.arange(0, count * size, size)
    with np.errstate(invalid="ignore"):
        top, bottom = np.maximum.reduceat(samples, starts), np.minimum.reduceat(samples, starts)
        ranges = top - bottom
    complete, clipped = np.isfinite(ranges), np.zeros(count, bool)
    varying = complete & (ranges > 0)
    if not varying.any():
        return Faults(size, ranges == 0, clipped, ~complete)

    usual_range, windows = median(ranges[varying]), samples.reshape(count, size)
    at_extreme = (windows == top[:, None]) | (windows == bottom[:, None])
    # Counting bits is the quickest way to rule out nearly all windows.
    n_extreme = np.bitwise_count(np.packbits(at_extreme, axis=1)).sum(axis=1)
    (suspects,) = (n_extreme >= CLIPPED_SAMPLES * size).nonzero()
    if len(suspects):
        with np.errstate(invalid="ignore"):
            baseline = median(windows.mean(axis=1)[varying])
        windows, resting = windows[suspects], np.zeros(len(suspects))
        repeated = windows[:, 1:] == windows[:, :-1]
        for extreme in (top[suspects], bottom[suspects]):
            # A noiseless ECG rests on its baseline between beats, which is not clipping.
            is_rail = np.abs(extreme - baseline) > usual_range / 4
            resting += is_rail * (repeated & (windows[:, 1:] == extreme[:, None])).sum(axis=1)
        clipped[suspects] = resting >= CLIPPED_SAMPLES * size
    return Faults(size, ranges <= FLAT_RANGE * usual_range, clipped, ~complete)


def usable_epochs(channel: Channel, onsets: Floats, epoch: float) -> Booleans:
    """(epochs,) True where the channel is complete, nowhere flat, and hardly clipped."""
    starts = np.rint(onsets * channel.rate).astype(int)
    stops = np.rint((onsets + epoch) * channel.rate).astype(int)
    holes = np.flatnonzero(~np.isfinite(channel.samples))
    complete = (starts < stops) & (stops <= len(channel.samples))
    complete &= np.searchsorted(holes, starts) == np.searchsorted(holes, stops)

    faults = find_faults(channel)
    first, last = starts // faults.size, -(-stops // faults.size)
    flat = count_between(faults.flat, first, last) > 0
    clipped = count_between(faults.clipped, first, last) > CLIPPED_WINDOWS * (last - first)
    return np.asarray(complete & ~flat & ~clipped)


def usable_spans(channel: Channel, seconds: float) -> Integers:
    """(spans, 2) the samples away from flat, clipped or incomplete windows of that many seconds."""
    samples, faults = channel.samples, find_faults(channel, seconds)
    faulty = np.append(faults.flat | faults.clipped, False)  # the last window is a remainder
    for start, stop in _stuck(samples, STUCK * channel.rate):
        faulty[start // faults.size : stop // faults.size + 1] = True
    # A fault's ends reach into the windows beside it, too briefly to be seen there.
    faulty[1:] |= faulty[:-1]
    faulty[:-1] |= faulty[1:]
    faulty[:-1] |= faults.incomplete
    faulty[-1] |= not np.isfinite(samples[len(faults.flat) * faults.size :]).all()
    spans = np.minimum(runs(~faulty) * faults.size, len(samples))
    return np.asarray(spans[spans[:, 0] < spans[:, 1]])


def _stuck(samples: Floats, length: float) -> Iterator[Integers]:
    """The first and the last sample of each run that repeats one value at least `length` times."""
    # Such a run also shows in a few samples that lie far apart, so only those places are searched.
    step = max(1, int(length / _STUCK_PROBES))
    same = samples[step::step] == samples[:-step:step]
    if not (same[2:] & same[1:-1] & same[:-2]).any() and step > 1:
        return
    coarse = runs(same) * step
    for start, stop in coarse[coarse[:, 1] - coarse[:, 0] >= length - 2 * step]:
        around = samples[(first := max(start - step, 0)) : stop + step + 1]
        exact = first + runs(around[1:] == around[:-1])
        yield from exact[exact[:, 1] - exact[:, 0] >= length]


def amplitude_fault(channel: Channel, role: str) -> str:
    """Why a channel's microvolts cannot be trusted, or nothing if they can."""
    if not channel.calibrated:
        return f"the unit of {channel.name!r} is unknown; declare it under `units`"
    size = max(round(channel.rate), FEWEST_SAMPLES)
    windows = channel.samples[: len(channel.samples) // size * size].reshape(-1, size)
    with np.errstate(invalid="ignore"):
        spreads = windows[:: 1 + len(windows) // 1000].std(axis=1, dtype=float)
    spreads = spreads[spreads > 0]
    # Any other signal may be named under `emg`, so no range fits that role.
    if role == "emg" or not len(spreads):
        return ""
    usual, (least, most) = float(np.median(spreads)), PLAUSIBLE_AMPLITUDE
    if least <= usual <= most:
        return ""
    return (
        f"the amplitude of {channel.name!r}, {usual:,.5g} uV, is implausible for an "
        f"{role.upper()}; correct the unit in the file's header"
    )


def no_usable_signal(notes: Iterable[str]) -> str:
    """The message for a recording that is refused, given the notes on its channels."""
    reasons = ", ".join(notes)
    if reasons:
        return f"no epoch has usable signal ({reasons}); check the channel and its electrodes"
    return "no usable signal: it is flat, clipped, blank or shorter than an epoch"
