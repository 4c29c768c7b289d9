"""EEG, EOG, EMG and ECG in microvolts for a given sequence of stages."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers

EPOCH = 30  # seconds
RATE = 100  # Hz

# fmt: off
#                  W     S1    S2    S3    S4    REM
BY_STAGE = {
    "delta":      (7,    9,    13,   24,   33,   8.5),   # rhythms and tone: RMS microvolts
    "theta":      (4,    6.5,  7,    8,    8,    6.5),
    "alpha":      (9,    4,    3,    3,    2.5,  3.5),
    "beta":       (4.5,  3.2,  2.4,  1.9,  1.6,  3),
    "rolling":    (12,   24,   5,    3,    3,    9),
    "tone":       (12,   7.5,  6,    5.5,  5,    2.8),
    "spindles":   (0,    0.3,  4,    2.5,  1,    0.1),   # events: number a minute
    "complexes":  (0,    0.2,  1.6,  1.5,  1,    0),
    "saccades":   (9,    1,    0,    0,    0,    10),
    "blinks":     (6,    0.5,  0,    0,    0,    0),
    "twitches":   (2,    0.6,  0.2,  0.1,  0.1,  2),
    "movements":  (0.4,  0.12, 0.03, 0.01, 0.01, 0.03),
    "pulse":      (1.12, 1.03, 0.98, 0.96, 0.95, 1.06),  # relative to the sleeper's own
    "arrhythmia": (0.02, 0.03, 0.04, 0.05, 0.05, 0.02),  # swing of the pulse with each breath
    "restless":   (0.06, 0.04, 0.025, 0.015, 0.01, 0.05),  # slower swings of pulse and breath
}
# fmt: on
# The P, Q, R, S and T waves: seconds from the beat, width in seconds, microvolts.
HEARTBEAT = (
    (-0.17, 0.025, 110),
    (-0.03, 0.01, -110),
    (0.0, 0.013, 1000),
    (0.035, 0.012, -220),
    (0.26, 0.05, 260),
)


@dataclass(frozen=True)
class Sleeper:
    """The random traits of one subject. `strengths` multiply the rows of `BY_STAGE`."""

    strengths: dict[str, float]
    gain: float
    alpha_frequency: float
    spindle_frequency: float
    breaths_per_second: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Sleeper:
        return cls(
            strengths={name: rng.lognormal(0, 0.13) for name in BY_STAGE},
            gain=rng.lognormal(0, 0.15),
            alpha_frequency=rng.uniform(9, 11),
            spindle_frequency=rng.uniform(12.5, 14),
            breaths_per_second=rng.uniform(0.21, 0.29),
        )


class Night:
    """The four (time,) signals at `RATE`, as attributes."""

    def __init__(self, stages: Integers, sleeper: Sleeper, rng: np.random.Generator):
        self._sleeper, self._rng = sleeper, rng
        self._seconds = len(stages) * EPOCH
        self._size = self._seconds * RATE
        # The signals change near an epoch's boundary, not on it, so some epochs are mixed.
        jittered_seconds = np.arange(self._seconds) + 8 * self._drift(EPOCH)
        self._stages = stages.take((jittered_seconds // EPOCH).astype(int), mode="clip")

        moving = self._events("movements", np.hanning(5 * RATE))
        movement = moving * (70 * self._noise(1, 1.5) + 20 * self._white())
        brain = self._background_eeg()
        self.ecg = self._clean_ecg() + movement
        self.eeg = brain + movement
        self.eog = self._eye_movements() + 0.35 * brain + movement
        self.emg = self._chin_emg(moving) + 0.006 * self.ecg

    def _background_eeg(self) -> Floats:
        rhythms = {
            "delta": (1.1, 0.8),
            "theta": (5, 2),
            "alpha": (self._sleeper.alpha_frequency, 0.8),
            "beta": (16, 9),
        }
        eeg = self._white()
        for name, (frequency, width) in rhythms.items():
            eeg += self._per_sample(self._level(name, 0.22)) * self._noise(frequency, width)
        time = np.arange(-0.7, 0.7, 1 / RATE)
        spindle = np.hanning(len(time)) * np.sin(2 * np.pi * self._sleeper.spindle_frequency * time)
        k_complex = 60 * _bump(time, 0.15, 0.18) - 85 * _bump(time, -0.22, 0.11)
        eeg += self._events("spindles", 25 * spindle) + self._events("complexes", k_complex)
        return self._sleeper.gain * eeg

    def _eye_movements(self) -> Floats:
        time = np.arange(0, 2, 1 / RATE)
        saccade = 110 * (1 - np.exp(-time / 0.04)) * np.exp(-time / 0.4)
        return (
            self._per_sample(self._level("rolling", 0.4)) * self._noise(0.3, 0.15)
            + self._events("saccades", saccade, either_sign=True)
            + self._events("blinks", 120 * np.hanning(0.4 * RATE))
            + 2 * self._white()
        )

    def _chin_emg(self, moving: Floats) -> Floats:
        tone = self._per_sample(self._level("tone", 0.35))
        twitches = self._events("twitches", 25 * np.hanning(0.25 * RATE))
        return (tone + twitches + 45 * moving) * self._noise(32, 12)

    def _clean_ecg(self) -> Floats:
        restless = self._level("restless", 0.3)
        breathing = self._sleeper.breaths_per_second * (1 + 4 * restless * self._drift(6))
        breath = np.sin(2 * np.pi * np.cumsum(self._per_sample(breathing)) / RATE)
        pulse = self._per_sample(1.05 * self._level("pulse", 0.03) + restless * self._drift(8))
        pulse *= 1 + self._per_sample(self._level("arrhythmia", 0.2)) * breath
        cycles = np.cumsum(pulse) / RATE
        beats = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(self._size))

        near = np.rint(beats).astype(int)[:, None] + np.arange(-0.3 * RATE, 0.5 * RATE, dtype=int)
        time = (near - beats[:, None]) / RATE
        shapes = np.sum([height * _bump(time, at, width) for at, width, height in HEARTBEAT], 0)
        return np.asarray(self._add_up(near, shapes) + 40 * breath + 10 * self._white())

    def _level(self, name: str, spread: float) -> Floats:
        """(seconds,) a row of `BY_STAGE`, wandering enough for neighbouring stages to overlap."""
        usual = self._sleeper.strengths[name] * np.array(BY_STAGE[name])[self._stages]
        wander = 0.8 * self._drift(25) + 0.6 * self._drift(400)
        return np.asarray(usual * np.exp(spread * wander))

    def _events(self, name: str, shape: Floats, either_sign: bool = False) -> Floats:
        """(time,) copies of `shape`, of varied size, at random times."""
        seconds = np.flatnonzero(self._rng.random(self._seconds) < self._level(name, 0.6) / 60)
        starts = seconds * RATE + self._rng.integers(RATE, size=len(seconds))
        sizes = self._rng.lognormal(0, 0.3, len(seconds))
        if either_sign:
            sizes *= self._rng.choice([-1, 1], len(seconds))
        return self._add_up(starts[:, None] + np.arange(len(shape)), np.outer(sizes, shape))

    def _add_up(self, places: Integers, values: Floats) -> Floats:
        inside = (places >= 0) & (places < self._size)
        return np.bincount(places[inside], values[inside], self._size).astype(float)

    def _drift(self, seconds: int) -> Floats:
        """(seconds,) a line through standard normal values that lie so many seconds apart."""
        knots = np.arange(0, self._seconds + seconds, seconds)
        return np.interp(np.arange(self._seconds), knots, self._rng.standard_normal(len(knots)))

    def _per_sample(self, per_second: Floats) -> Floats:
        steps = np.diff(per_second, append=per_second[-1])
        return (per_second[:, None] + np.outer(steps, np.arange(RATE) / RATE)).ravel()

    def _noise(self, frequency: float, width: float) -> Floats:
        """(time,) noise of unit variance whose spectrum is a bell around `frequency`."""
        frequencies = np.fft.rfftfreq(self._size, 1 / RATE)
        frequencies = frequencies[frequencies < frequency + 4 * width]
        weights = self._rng.standard_normal(2 * len(frequencies)).view(complex)
        noise = np.fft.irfft(weights * _bump(frequencies, frequency, width), self._size)
        return np.asarray(noise / noise.std())

    def _white(self) -> Floats:
        return self._rng.standard_normal(self._size)


def _bump(x: Floats, centre: float, width: float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((x - centre) / width) ** 2))
