"""Artefact detection: telling EEG from the noise of a loose lead, in 30 s epochs at any gain.

The brain's rhythms wax and wane, whereas noise of any colour is stationary: its band powers vary
from second to second only by the sampling error, which is known. The limits were chosen on half
of the subjects of the MIT-BIH Polysomnographic Database.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.signals.epochs import cut, pieces, runs
from physiohmm.signals.recording import Channel
from physiohmm.signals.segmentation import faulty_windows

EPOCH = 30  # seconds
SLOWEST_RATE = 25.0  # Hz; a slower channel has too few bands to judge

_WINDOWS = 2 * EPOCH - 1  # of one second, overlapping by half
_BAND = 3  # Hz; the bands run from 2 to 25 Hz
_SLOW = 10  # windows, which span five seconds
_LEVEL_EDGES = (1, 4, 8, 12, 16, 26)  # Hz: delta, theta, alpha, sigma and beta
_TOP_RHYTHM = 14  # Hz; a peak above it may be interference, such as a railway's 16.7 Hz
_GRADUAL = 0.3  # RMS change in log band power over three minutes
_SAMPLES_AT_ONCE = 500_000
# For Gaussian noise, the mean and SD of the log variance over an epoch of a band's log power: by
# the second, over five seconds, and over five seconds relative to the other bands.
_NOISE_MEANS, _NOISE_SDS = (-0.575, -3.20, -3.40), (0.205, 0.53, 0.53)


@dataclass(frozen=True)
class EpochMeasures:
    """What the checks need of each epoch. All are NaN where it is flat or incomplete.

    Attributes
    ----------
    bands : (epochs, windows, bands)
        Power in 3 Hz bands, every half second.
    levels : (epochs, 5)
        Median log amplitude in the five classic bands.
    fluctuation, shape_fluctuation : (epochs,)
        How much the band powers, and their ratios, vary: a z-score under stationary noise.
    rhythm : (epochs,)
        Evidence of a peak or a shoulder in the spectrum, on the scale of those z-scores.
    tone, mains, fast, spikiness : (epochs,)
        The share of the power in one steady line; mains power over that of 1 to 25 Hz; the share
        of the variance above 4 Hz; and the median kurtosis of the slope over two seconds.
    """

    bands: Floats
    levels: Floats
    fluctuation: Floats
    shape_fluctuation: Floats
    rhythm: Floats
    tone: Floats
    mains: Floats
    fast: Floats
    spikiness: Floats


def epoch_starts(channel: Channel) -> Integers:
    """(epochs,) first samples. The last epoch is moved back, so that it ends with the channel."""
    size = round(EPOCH * channel.rate)
    count = -(-len(channel.samples) // size) if len(channel.samples) >= size else 0
    starts = np.rint(np.arange(count) * EPOCH * channel.rate).astype(int)
    return np.asarray(np.minimum(starts, len(channel.samples) - size))


def measure_epochs(channel: Channel, starts: Integers, *, skip_pops: bool = True) -> EpochMeasures:
    """Measure the one or more epochs that begin at the samples `starts` (epochs,).

    `skip_pops` leaves out the seconds in which the signal jumps. An EOG's jumps are its saccades.
    """
    size = round(EPOCH * channel.rate) + 1
    groups = np.array_split(starts, min(len(starts), 1 + len(starts) * size // _SAMPLES_AT_ONCE))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        parts = [
            _measured(cut(channel.samples, group, size), channel.rate, skip_pops)
            for group in groups
        ]
    return EpochMeasures(
        *(
            np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(EpochMeasures)
        )
    )


def _measured(epochs: Floats, rate: float, skip_pops: bool) -> EpochMeasures:
    size, top = round(rate), min(_LEVEL_EDGES[-1], int(0.45 * rate) + 1)
    epochs = epochs - epochs.mean(axis=1, keepdims=True, dtype=float)
    spread = epochs.std(axis=1)
    epochs = (epochs / spread[:, None]).astype(np.float32)
    # Differencing flattens the spectrum, so that slow waves do not leak into the other bands.
    windows = sliding_window_view(np.diff(epochs), size, axis=1)[:, :: int(rate / 2)][:, :_WINDOWS]
    taper = np.hanning(size + 1)[:-1].astype(np.float32)
    transform = np.fft.rfft(windows * taper)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    unit = 2 / (size * (taper @ taper) * (2 * np.sin(np.pi * hertz.clip(1) / rate)) ** 2)
    power = (transform.real**2 + transform.imag**2) * unit.astype(np.float32)
    power[~(power[:, :, 1:top] > 0).all(axis=(1, 2))] = np.nan
    if skip_pops:
        power = power[np.arange(len(power))[:, None], _without_pops(windows, power)]
    spectrum = power.mean(axis=1)

    count = (top - 2) // _BAND
    in_bands = np.kron(np.eye(count, dtype=np.float32), np.ones((_BAND, 1), np.float32))
    bins = slice(2, 2 + count * _BAND)
    whitened = (power[:, :, bins] / spectrum[:, None, bins]) @ in_bands
    totals = np.cumsum(np.pad(whitened, ((0, 0), (1, 0), (0, 0))), axis=1, dtype=float)
    slow = np.log(totals[:, _SLOW:] - totals[:, :-_SLOW])
    views = np.log(whitened), slow, slow - slow.mean(axis=2, keepdims=True)
    quick_z, slow_z, shape_z = (
        (np.log(view.var(axis=1)) - mean) / sd
        for view, mean, sd in zip(views, _NOISE_MEANS, _NOISE_SDS, strict=True)
    )
    edges = [edge for edge in _LEVEL_EDGES if edge < top]
    classic = np.add.reduceat(power[:, :, :top], edges, axis=2)
    return EpochMeasures(
        (power[:, :, bins] @ in_bands * spread[:, None, None] ** 2),
        np.log(np.sort(classic, axis=1)[:, _WINDOWS // 2]) / 2 + np.log(spread)[:, None],
        _pooled((quick_z + slow_z) / 1.7),
        _pooled(shape_z),
        _rhythm(spectrum[:, 1:top]),
        _tone(power[:, :, 1:top]),
        _mains_power(spectrum, hertz, rate) / spectrum[:, 1:top].sum(axis=1),
        spectrum[:, 4:top].sum(axis=1),
        _spikiness(epochs, rate),
    )


def _without_pops(windows: Floats, power: Floats) -> Integers:
    """(epochs, windows) places that skip each sudden jump of the signal, by repeating others.

    The pops of a loose electrode would make the noise between them seem to wax and wane.
    """
    steepest = np.maximum(windows.max(axis=2), -windows.min(axis=2))
    slow = power[:, :, 1:4].sum(axis=2)
    steepness, slow_power_ratio = (
        size / np.median(size, axis=1, keepdims=True) for size in (steepest, slow)
    )
    # In hiss a jump is hardly steeper than the rest, but it brings slow power with it.
    popped = (steepness > 2) | ((steepness > 1.3) & (slow_power_ratio > 30))
    popped[:, 1:] |= popped[:, :-1].copy()  # A pop takes a while to decay.
    popped[popped.mean(axis=1) > 0.6] = False  # These are bursts of muscle.
    calm_first, n_calm = np.argsort(popped, kind="stable"), (~popped).sum(axis=1, keepdims=True)
    return np.take_along_axis(calm_first, np.arange(_WINDOWS) % n_calm, axis=1)


def _pooled(scores: Floats) -> Floats:
    """Pool the bands' z-scores. Under added noise, only the lowest bands may still fluctuate."""
    scores = np.maximum(scores, -2)  # A line of interference is steadier than noise.
    everywhere = scores.sum(axis=1) / np.sqrt(scores.shape[1])
    return np.asarray(np.maximum(everywhere, scores[:, :2].sum(axis=1) / np.sqrt(2) - 0.5))


def _rhythm(spectrum: Floats) -> Floats:
    """Evidence of a peak or a shoulder in the spectrum (epochs, 1 Hz bins), which noise lacks."""
    logs = np.log(spectrum)
    # A running median follows any falling spectrum, and cuts off a peak.
    medians = np.sort(sliding_window_view(np.pad(logs, ((0, 0), (3, 3)), "edge"), 7, axis=1))[
        ..., 3
    ]
    excess = logs - medians
    peak = 8 * np.maximum(excess[:, 3:_TOP_RHYTHM].max(axis=1) - 0.33, 0)
    logs[:, _TOP_RHYTHM:] = medians[:, _TOP_RHYTHM:]
    curve = np.linalg.qr(np.vander(np.log(np.arange(2, logs.shape[1] + 1)), 6))[0]
    misfit = ((logs[:, 1:] - logs[:, 1:] @ curve @ curve.T) ** 2).mean(axis=1)
    # A filter's edge is no smooth curve either, but it follows a plateau or falls much further.
    is_like_nrem = (logs[:, 1] - logs[:, 3] > 0.7) & (logs[:, 3] - logs.min(axis=1) < 7)
    shoulder = np.interp(misfit, [0.018, 0.045], [0, 3]) * is_like_nrem
    # A moving average leaves peaks too, between a row of notches.
    is_comb = (np.diff((excess < -0.5).astype(int), prepend=0) > 0).sum(axis=1) >= 3
    return np.asarray(np.maximum(peak, shoulder) * ~is_comb)


def _tone(power: Floats) -> Floats:
    """The least share, over the windows, of the epoch's strongest four neighbouring bins."""
    line = sliding_window_view(power.mean(axis=1), 4, axis=1).sum(axis=2).argmax(axis=1)
    chosen = np.take_along_axis(power, line[:, None, None] + np.arange(4), axis=2)
    return np.asarray((chosen.sum(axis=2) / power.sum(axis=2)).min(axis=1))


def _mains_power(spectrum: Floats, hertz: Floats, rate: float) -> Floats:
    """Around 50 and 60 Hz, or where a slow channel folds them to, if that is above the EEG."""
    folded = np.abs(np.array([50, 60]) - rate * np.round(np.array([50, 60]) / rate))
    near = (np.abs(hertz[:, None] - folded) < 1.5).any(axis=1) & (hertz >= _LEVEL_EDGES[-1])
    return np.asarray(spectrum[:, near].sum(axis=1))


def _spikiness(epochs: Floats, rate: float) -> Floats:
    lag = max(1, round(0.025 * rate))
    squares = pieces(epochs[:, lag:] - epochs[:, :-lag], 2 * rate) ** 2
    return np.asarray(np.median((squares**2).mean(axis=2) / squares.mean(axis=2) ** 2, axis=1))


def stationary_noise(measures: EpochMeasures) -> Booleans:
    """(epochs,) True where the signal is noise of a fixed colour, or a steady tone."""
    rhythm = measures.rhythm
    logs = np.log(measures.bands.mean(axis=1))
    shapes = logs - logs.mean(axis=1, keepdims=True)
    # Noise begins and ends with a jump in the spectrum, which makes a short stretch credible.
    costs = np.interp(_jumps(logs), [0.45, 1.1], [4.0, 0.6])
    is_set_off = np.maximum(costs, np.append(costs[1:], 0)) < 1.2
    steady = 2.5 - measures.fluctuation - rhythm - _change(logs, 1) * ~is_set_off
    steady = np.nan_to_num(steady).clip(-6, 2.5)
    # Noise whose level wanders shows only in a spectral shape that stays fixed for minutes.
    fixed = 2.2 - measures.shape_fluctuation - rhythm - _change(shapes, 3)
    wanders = measures.fluctuation - measures.shape_fluctuation > 4
    fixed = np.nan_to_num(fixed).clip(-6, np.where(wanders, 2, 0))
    tone = np.where(measures.tone > 0.97, 1.0, -3.0)
    noisy = faulty_windows(steady, costs)
    # Deep sleep is almost stationary too, but it develops from normal EEG without a jump.
    for first, stop in runs(noisy):
        before = slice(max(first - 8, 0), max(first - 2, 0))
        if first >= 5 and steady[before].mean() < -0.5:
            change = np.median(logs[before], axis=0) - logs[first:stop][:6].mean(axis=0)
            noisy[first:stop] = not (change**2).mean() < _GRADUAL**2
    return noisy | faulty_windows(fixed, 6.0) | faulty_windows(tone, 3.0)


def _jumps(logs: Floats) -> Floats:
    """(epochs,) the mean change in log band power on entering each, allowing for a mixed epoch."""
    padded = np.pad(logs, ((2, 1), (0, 0)), constant_values=np.nan)
    before, previous, current, following = (padded[shift:][: len(logs)] for shift in range(4))
    pairs = (previous, current), (before, current), (previous, following)
    jumps = np.fmax.reduce([np.abs(first - second).mean(axis=1) for first, second in pairs])
    return np.asarray(np.nan_to_num(jumps, nan=0.6))


def _change(logs: Floats, lag: int) -> Floats:
    """(epochs,) from 0, if log band powers recur `lag` epochs before or after as in noise, to 2."""
    squares = np.full(len(logs) + lag, np.nan)
    by_band = (logs[lag:] - logs[:-lag]) ** 2
    squares[lag:-lag] = np.maximum(by_band.mean(axis=1), by_band[:, :3].mean(axis=1) / 1.5)
    closest = np.fmin(squares[lag:], squares[:-lag])
    return np.asarray(np.interp(np.nan_to_num(closest, nan=0.06), [0.04, 0.1], [0, 2]))


def noise_overhang(measures: EpochMeasures, noisy: Booleans) -> Floats:
    """(runs, 2) the seconds by which each run of noise reaches into the epochs on its two sides."""
    overhang = []
    for first, stop in runs(noisy):
        sides = (first - 1, first, -1), (stop, stop - 1, 1)
        overhang.append([_matching_seconds(measures.bands, *side) for side in sides])
    return np.reshape(overhang, (-1, 2))


def _matching_seconds(bands: Floats, epoch: int, noise: int, direction: int) -> float:
    """How far into `epoch` the band powers stay those of the `noise` beside it, in 5 s steps."""
    if not 0 <= epoch < len(bands):
        return 0.0
    steps = np.array([part.mean(axis=0) for part in np.array_split(bands[epoch, ::direction], 6)])
    misfit = (np.log(steps / bands[noise].mean(axis=0)) ** 2).mean(axis=1)
    return 5.0 * float(np.logical_and.accumulate(misfit < 0.15).sum())
