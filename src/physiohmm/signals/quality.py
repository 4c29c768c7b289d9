"""Stretches of a channel that hold no usable signal, found without knowing its gain."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.epochs import count_between, runs
from physiohmm.signals.recording import Channel

FLAT_RANGE = 0.01  # of the channel's median range in a window: a loose lead still jitters a little
CLIPPED_SAMPLES = 0.2  # share of a window's samples that rest at its highest or lowest value
CLIPPED_WINDOWS = 0.1  # share of an epoch's windows that may be clipped
STUCK = 1.5  # seconds at one value; longer than even a noiseless ECG rests between its waves
# Microvolts of RMS in a usual second. Scalp EEG has 5 to 100, and a wrong prefix is 1000 times off.
PLAUSIBLE_AMPLITUDE = (0.5, 3000.0)
FEWEST_SAMPLES = 16  # a few equal values in a slow channel are no sign of a fault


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


def find_faults(channel: Channel, seconds: float = 1.0) -> Faults:
    """Mark flat and clipped windows. A window with a sample that is not finite gets no mark."""
    size = max(round(seconds * channel.rate), FEWEST_SAMPLES)
    count = len(channel.samples) // size
    windows = channel.samples[: count * size].reshape(count, size)
    with np.errstate(invalid="ignore"):
        top, bottom = windows.max(axis=1), windows.min(axis=1)
        ranges = top - bottom
    varying = np.isfinite(ranges) & (ranges > 0)
    if not varying.any():
        return Faults(size, ranges == 0, np.zeros(count, dtype=bool))

    usual_range = np.median(ranges[varying])
    with np.errstate(invalid="ignore"):
        baseline = np.median(windows.mean(axis=1)[varying])
    repeated = windows[:, 1:] == windows[:, :-1]
    resting = np.zeros(count)
    for extreme in (top, bottom):
        # A noiseless ECG rests on its baseline between beats, which is not clipping.
        is_rail = np.abs(extreme - baseline) > usual_range / 4
        resting += is_rail * (repeated & (windows[:, 1:] == extreme[:, None])).sum(axis=1)
    return Faults(size, ranges <= FLAT_RANGE * usual_range, resting >= CLIPPED_SAMPLES * size)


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


def usable_samples(channel: Channel, seconds: float) -> Booleans:
    """(time,) True away from the flat, clipped or incomplete windows of that many seconds."""
    faults = find_faults(channel, seconds)
    faulty = np.append(faults.flat | faults.clipped, False)  # the last window is a remainder
    stuck = runs(channel.samples[1:] == channel.samples[:-1])
    for start, stop in stuck[stuck[:, 1] - stuck[:, 0] >= STUCK * channel.rate] // faults.size:
        faulty[start : stop + 1] = True
    # A fault's ends reach into the windows beside it, too briefly to be seen there.
    faulty = np.convolve(faulty, [1, 1, 1])[1:-1] > 0
    faulty[np.flatnonzero(~np.isfinite(channel.samples)) // faults.size] = True
    return np.repeat(~faulty, faults.size)[: len(channel.samples)]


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
