"""Cyclic variation of the heart rate, as in sleep apnea.

The heart slows during each apnea and races when breathing resumes, once every 20 to 100 s. The
respiratory sinus arrhythmia (RSA) waxes and wanes with it.
"""

from itertools import pairwise

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.epochs import cut
from physiohmm.signals.filters import blurred
from physiohmm.signals.heartbeats import normal_intervals

RATE = 2  # Hz, of the evenly sampled series of intervals
WINDOWS = (60, 150, 360)  # seconds, centred on the step
_EDGES = (0.004, 0.012, 0.02, 0.03, 0.045, 0.07, 0.11, 0.17, 0.25, 0.35, 0.6)  # Hz
_CYCLES = (0.011, 0.05)  # Hz
_PERIODS = (20, 100)  # seconds
_BREATHING = (0.15, 0.6)  # Hz
_RESOLUTION = 1e-3  # relative change in an interval; added under logs, as a paced heart has none
_PIECE = 30  # seconds
_SIDES = {"before": -30, "during": 0, "after": 30}  # seconds from the step's middle
_STEPS_AT_ONCE = 512


def cycle_columns(beats: Floats, middles: Floats) -> dict[str, Floats]:
    """Features (steps,) by name, from `beats` (beats,) for steps with these `middles` (steps,)."""
    margin = max(WINDOWS)
    times = np.arange((middles.max(initial=0) + 2 * margin) * RATE) / RATE - margin
    series = _series(beats, times)
    blocks = np.array_split(middles, 1 + len(middles) // _STEPS_AT_ONCE)

    def windows(middles: Floats, start: float, seconds: float) -> dict[str, Floats]:
        starts = np.rint((middles + margin + start) * RATE).astype(int)
        return {name: cut(values, starts, round(seconds * RATE)) for name, values in series.items()}

    def measured(middles: Floats) -> dict[str, Floats]:
        columns: dict[str, Floats] = {}
        for seconds in WINDOWS:
            around = windows(middles, -seconds / 2, seconds)
            measures = _moments(**around) | _spectrum(**around)
            columns |= {f"hrv_{name}_{seconds}s": values for name, values in measures.items()}
        # Short pieces tell on which side of the step's edges a cycle lies.
        for start in range(-3 * _PIECE, 3 * _PIECE, _PIECE):
            side = f"{'before' if start < 0 else 'after'}{max(-start, start + _PIECE)}s"
            measures = _swing(**windows(middles, start, _PIECE))
            columns |= {f"hrv_{name}_{side}": values for name, values in measures.items()}
        return columns

    parts = list(map(measured, blocks))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for name, values in _waveform(**series).items():
        for side, lag in _SIDES.items():
            places = np.rint((middles + margin + lag) * RATE).astype(int)
            columns[f"hrv_{name}_{side}"] = values[places]
    return columns


def _series(beats: Floats, times: Floats) -> dict[str, Floats]:
    """At `times`: the log NN interval, its slow `cycles`, and the log amplitude of the `rsa`."""
    normal = normal_intervals(beats)
    known = np.isfinite(normal.lengths)
    ends, lengths = (normal.ends[known], normal.lengths[known]) if known.any() else ([0.0], [1.0])
    # Mirrored at both ends, so that nothing shows how near they are.
    inside = ends[-1] - np.abs(ends[-1] - ends[0] - np.abs(times - ends[0]))
    log_rr = np.interp(inside, ends, np.log(lengths)).astype(np.float32)
    breathing = log_rr - blurred(log_rr, 1.2 * RATE)
    return {
        "log_rr": log_rr,
        "cycles": blurred(log_rr, 2 * RATE) - blurred(log_rr, 25 * RATE),
        "rsa": np.log(blurred(breathing**2, 2.5 * RATE) + _RESOLUTION**2) / 2,
    }


def _waveform(log_rr: Floats, cycles: Floats, rsa: Floats) -> dict[str, Floats]:
    """Running means (time,) that tell each cycle's shape, and where in it the RSA peaks."""
    from scipy.signal import hilbert

    def smoothed(values: Floats, seconds: float) -> Floats:
        return blurred(values, seconds * RATE)

    level = cycles / (np.sqrt(smoothed(cycles**2, 150)) + _RESOLUTION)
    slope, depth = 3 * RATE * np.gradient(level), rsa - smoothed(rsa, 60)
    phase = np.angle(hilbert(level))
    products = {
        "amplitude": level**2,
        "asymmetry": level**2 * level,
        "slope_asymmetry": slope**2 * slope,
        "acceleration": np.minimum(slope, 0) ** 2,
        "rsa_asymmetry": depth**2 * depth,
        "rsa_slope_asymmetry": (3 * RATE * np.gradient(smoothed(depth, 1.5))) ** 3,
    }
    for harmonic in (1, 2):
        products[f"rsa_cos{harmonic}"] = depth * np.cos(harmonic * phase)
        products[f"rsa_sin{harmonic}"] = depth * np.sin(harmonic * phase)
    return {name: np.arcsinh(smoothed(values, 15)) for name, values in products.items()}


def _swing(log_rr: Floats, cycles: Floats, rsa: Floats) -> dict[str, Floats]:
    return {
        "swing": np.log(np.ptp(cycles, axis=1) + _RESOLUTION),
        "speeding": np.log(np.maximum(-np.diff(cycles).min(axis=1), 0) + _RESOLUTION),
        "slowing": np.log(np.maximum(np.diff(cycles).max(axis=1), 0) + _RESOLUTION),
        "least_rsa": rsa.min(axis=1),
        "rsa_range": np.ptp(rsa, axis=1),
    }


def _moments(log_rr: Floats, cycles: Floats, rsa: Floats) -> dict[str, Floats]:
    level, slope, depth = _standard(cycles), _standard(np.gradient(cycles, axis=1)), _standard(rsa)
    return {
        "interval": log_rr.mean(axis=1),
        "sdnn": np.log(log_rr.std(axis=1) + _RESOLUTION),
        "rsa": rsa.mean(axis=1),
        "rsa_sd": rsa.std(axis=1),
        "skewness": (level * level * level).mean(axis=1),
        "kurtosis": np.log((np.square(level) ** 2).mean(axis=1) + 1),
        "slope_skewness": (slope * slope * slope).mean(axis=1),
        "rsa_with_interval": (depth * level).mean(axis=1),
        "rsa_with_slope": (depth * slope).mean(axis=1),
    }


def _spectrum(log_rr: Floats, cycles: Floats, rsa: Floats) -> dict[str, Floats]:
    from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
    from scipy.signal.windows import tukey

    length = log_rr.shape[1]
    size, taper = (
        next_fast_len(max(2 * length, 512), real=True),
        tukey(length, 0.5).astype(np.float32),
    )
    hertz = rfftfreq(size, 1 / RATE)

    def transform(values: Floats) -> Floats:
        return np.asarray(rfft((values - values.mean(axis=1, keepdims=True)) * taper, size))

    def band(low: float, high: float) -> slice:
        return slice(*hertz.searchsorted([low, high]).tolist())

    heart, depth, slow = transform(log_rr), transform(rsa), band(*_CYCLES)
    power, depth_power = np.abs(heart) ** 2 + _RESOLUTION**2, np.abs(depth) ** 2 + _RESOLUTION**2
    total, cyclic = power[:, band(_EDGES[0], _EDGES[-1])].sum(axis=1), power[:, slow].sum(axis=1)
    measures = {
        f"share_{1000 * low:.0f}mhz": np.log(power[:, band(low, high)].sum(axis=1) / total)
        for low, high in pairwise(_EDGES)
    }
    depth_cyclic = depth_power[:, slow].sum(axis=1)
    coherency = (heart * depth.conj())[:, slow].sum(axis=1) / np.sqrt(cyclic * depth_cyclic)
    breaths = power[:, band(*_BREATHING)] * hertz[band(*_BREATHING)] ** 2
    breaths /= breaths.sum(axis=1, keepdims=True)
    measures |= {
        "cycle_power": np.log(cyclic),
        "cycle_rate": power[:, slow] @ hertz[slow] / cyclic,
        "cycle_peak": power[:, slow].max(axis=1) / cyclic,
        "rsa_cycle_power": np.log(depth_cyclic),
        "rsa_cycle_share": np.log(depth_cyclic / depth_power.sum(axis=1)),
        "rsa_coherence": np.abs(coherency),
        "breath_rate": breaths @ hertz[band(*_BREATHING)],
        "breath_entropy": -(breaths * np.log(breaths)).sum(axis=1),
    }
    for name, spectrum in (("cycle", np.abs(transform(cycles)) ** 2), ("rsa", depth_power)):
        covariance = irfft(spectrum, size)[:, : _PERIODS[1] * RATE]
        correlation = covariance / (covariance[:, :1] + _RESOLUTION**2)
        measures[f"{name}_recurrence"] = correlation[:, _PERIODS[0] * RATE :].max(axis=1)
        measures[f"{name}_alternation"] = correlation.min(axis=1)
    return measures


def _standard(windows: Floats) -> Floats:
    centred = windows - windows.mean(axis=1, keepdims=True)
    return np.asarray(centred / (centred.std(axis=1, keepdims=True) + _RESOLUTION / 10))
