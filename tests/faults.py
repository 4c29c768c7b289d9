"""Seeded, simulated faults of a loose or broken lead."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt


def _coloured(size, exponent, rng):
    frequencies = np.maximum(np.arange(size // 2 + 1), 1)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * frequencies ** (-exponent / 2), size)


def _filtered(size, rate, rng, order, edges, kind="lowpass"):
    return sosfilt(butter(order, edges, kind, fs=rate, output="sos"), rng.normal(size=size))


def _sine(size, rate, hertz):
    return np.sin(2 * np.pi * hertz * np.arange(size) / rate + 1)


def _drift_and_mains(size, rate, rng):
    drift = _coloured(size, 2, rng)
    mains = _sine(size, rate, rng.choice([50, 60]))
    return 3 * drift / drift.std() + 2 * mains + 0.05 * rng.normal(size=size)


def _pops(size, rate, rng):
    pink = _coloured(size, 1, rng)
    jumps = (rng.random(size) < 0.1 / rate) * rng.choice([-8, 8], size)
    return pink / pink.std() + lfilter([1], [1, -np.exp(-3 / rate)], jumps)


def _railway(size, rate, rng):
    pink = _coloured(size, 1, rng)
    return pink / pink.std() + _sine(size, rate, 16.7)


FAULTS = {
    "flat": lambda size, rate, rng: np.ones(size),
    "hiss": lambda size, rate, rng: rng.normal(size=size),
    "pink": lambda size, rate, rng: _coloured(size, 1, rng),
    "brown": lambda size, rate, rng: _coloured(size, 2, rng),
    "low-pass": lambda size, rate, rng: _filtered(size, rate, rng, 4, rng.uniform(3, 15)),
    "autoregressive": lambda size, rate, rng: lfilter([1], [1, -0.95], rng.normal(size=size)),
    "motion": lambda size, rate, rng: _filtered(size, rate, rng, 2, (0.5, 10), "bandpass"),
    "mains": lambda size, rate, rng: _sine(size, rate, 50) + 0.02 * rng.normal(size=size),
    "drift and mains": _drift_and_mains,
    "pops": _pops,
    "railway": _railway,
}


def ruined(samples, rate, fault, start, stop, rng):
    """A copy whose seconds from `start` to `stop` hold the fault, at 0.3 to 5 times its spread."""
    samples, span = samples.astype(float), slice(round(start * rate), round(stop * rate))
    noise = FAULTS[fault](len(samples[span]), rate, rng)
    size = np.nanstd(samples) * np.exp(rng.uniform(np.log(0.3), np.log(5)))
    samples[span] = size * noise / (noise.std() or 1)
    return samples
