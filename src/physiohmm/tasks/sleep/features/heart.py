"""Heart rate, heart rate variability (HRV) and respiratory sinus arrhythmia, from RR intervals."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.ecg import check_heart_rate
from physiohmm.signals.epochs import cut
from physiohmm.signals.heartbeats import normal_intervals
from physiohmm.signals.spectra import Spectra, periodogram
from physiohmm.tasks.sleep.features.columns import Columns

RATE = 4  # Hz, of the evenly sampled series of intervals
WINDOWS = (30, 90, 270)  # seconds, centred on the epoch
LONGEST_BRIDGE = 5.0  # seconds between normal intervals; enough for an ectopic beat and its pause
LEAST_COVER = 0.5  # share of an epoch that normal intervals must cover
RESOLUTION = 1e-3  # relative change in an interval; added under logs, as a paced heart has none
BLOCK = 256  # epochs at a time

BREATHING = (0.14, 0.5)
SLOW_SWINGS = (0.008, 0.14)
BANDS = {
    "very_low": (0.008, 0.04),
    "low": (0.04, 0.1),
    "middle": (0.1, 0.17),
    "high": (0.17, 0.35),
    "very_high": (0.35, 0.6),
}


def heart_columns(beats: Floats, onsets: Floats, epoch: float) -> Columns:
    """(epochs,) columns from (beats,) times in seconds. Each name ends in its window's length."""
    check_heart_rate(np.unique(beats))
    intervals = normal_intervals(beats)
    margin = max(*WINDOWS, epoch)
    grid = np.arange(-margin * RATE, (len(onsets) * epoch + margin) * RATE) / RATE
    lengths = np.log(intervals.lengths)
    log_rr = _resample(intervals.ends, lengths, grid)
    rr_changes = _resample(intervals.ends[1:], np.abs(np.diff(lengths)), grid)

    def around(values: Floats, onsets: Floats, seconds: float) -> Floats:
        starts = np.rint((onsets + margin + (epoch - seconds) / 2) * RATE).astype(int)
        return cut(values, starts, max(1, round(seconds * RATE)))

    cover = np.isfinite(around(log_rr + rr_changes, onsets, epoch)).mean(axis=1)
    usable = np.flatnonzero(cover >= LEAST_COVER)
    columns: Columns = {}
    # Even with no usable epoch there is one empty block, which names the columns.
    for rows in np.array_split(usable, len(usable) // BLOCK + 1):
        for window in WINDOWS:
            near = [
                around(values, onsets[rows], max(window, epoch)) for values in (log_rr, rr_changes)
            ]
            with np.errstate(divide="ignore", invalid="ignore"):
                measures = _time_domain_hrv(*near) | _frequency_domain_hrv(near[0])
            for name, values in measures.items():
                columns.setdefault(f"{name}_{window}s", np.full(len(onsets), np.nan))[rows] = values
    return columns


def _resample(times: Floats, values: Floats, grid: Floats) -> Floats:
    """Join the known values by straight lines, and leave NaN where they lie far apart."""
    times, values = times[np.isfinite(values)], values[np.isfinite(values)]
    if not len(times):
        return np.full(len(grid), np.nan)
    spans = np.diff(times, prepend=-np.inf, append=np.inf)[np.searchsorted(times, grid)]
    return np.where(spans <= LONGEST_BRIDGE, np.interp(grid, times, values), np.nan)


def _time_domain_hrv(log_rr: Floats, rr_changes: Floats) -> Columns:
    """SDNN, RMSSD and quantiles, from (epochs, time) log RR intervals and their changes."""
    shortest, short, median, long, longest = _quantiles(log_rr, [0.02, 0.25, 0.5, 0.75, 0.98])
    return {
        "interval": np.nanmean(log_rr, axis=1),
        "sdnn": np.log(np.nanstd(log_rr, axis=1) + RESOLUTION),
        "rmssd": np.log(np.sqrt(np.nanmean(rr_changes**2, axis=1)) + RESOLUTION),
        "median_step": np.log(_quantiles(rr_changes, [0.5])[0] + RESOLUTION),
        "quartile_range": np.log(long - short + RESOLUTION),
        "speeding": np.log(median - shortest + RESOLUTION),
        "slowing": np.log(longest - median + RESOLUTION),
    }


def _quantiles(windows: Floats, shares: list[float]) -> Floats:
    """(shares, epochs), ignoring NaN. np.nanquantile would loop over the rows in Python."""
    ranks = np.rint(np.outer(shares, np.isfinite(windows).sum(axis=1) - 1)).astype(int)
    return np.take_along_axis(np.sort(windows), ranks.T, axis=1).T


def _frequency_domain_hrv(log_rr: Floats) -> Columns:
    """Band powers and breathing features of (epochs, time) log RR intervals."""
    spectra = periodogram(log_rr, RATE, 512)
    spectra = Spectra(spectra.frequencies, spectra.density + RESOLUTION**2)
    powers = {name: spectra.power(*band) for name, band in BANDS.items()}
    total = sum(powers.values())
    slow = spectra.between(*SLOW_SWINGS)
    return {
        **{f"{name}_share": np.log(power / total) for name, power in powers.items()},
        "high_power": np.log(powers["high"]),
        "swing_rate": slow.density @ np.log(slow.frequencies) / slow.density.sum(axis=1),
        "swing_entropy": slow.entropy(),
        **_breathing(spectra.between(*BREATHING)),
    }


def _breathing(spectra: Spectra) -> Columns:
    """Respiratory sinus arrhythmia: a narrow peak in NREM, and a broad one in REM and wake."""
    hertz = spectra.frequencies
    # Levelling the spectrum's fall keeps the peak from settling on the band's lower edge.
    levelled = Spectra(hertz, spectra.density * hertz**2)
    shares = levelled.density / levelled.density.sum(axis=1, keepdims=True)
    nearby = shares @ np.maximum(1 - np.abs(hertz[:, None] - hertz) / 0.03, 0)
    return {
        "breath_rate": hertz[nearby.argmax(axis=1)],
        "breath_mean_rate": shares @ hertz,
        "breath_regularity": np.log(nearby.max(axis=1)),
        "breath_entropy": levelled.entropy(),
    }
