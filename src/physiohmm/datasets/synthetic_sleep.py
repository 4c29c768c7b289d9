"""Scored synthetic nights for the demo and tests. They are no evidence about real sleep."""

from pathlib import Path

import edfio
import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.datasets.synthetic_sleep_signals import EPOCH, RATE, Night, Sleeper
from physiohmm.markov import MarkovChain

STAGES = tuple(f"Sleep stage {stage}" for stage in "W1234R")
# Stages turn over faster than in a real night, so that a short one holds all six.
TRANSITIONS = np.array(
    [
        [0.86, 0.13, 0.01, 0.00, 0.00, 0.00],
        [0.05, 0.72, 0.19, 0.00, 0.00, 0.04],
        [0.015, 0.015, 0.87, 0.065, 0.00, 0.035],
        [0.01, 0.00, 0.09, 0.76, 0.14, 0.00],
        [0.01, 0.00, 0.04, 0.10, 0.85, 0.00],
        [0.03, 0.03, 0.03, 0.00, 0.00, 0.91],
    ]
)
LIMITS = {"EEG C4-M1": 400, "EOG E1-M2": 600, "EMG chin": 300, "ECG II": 3000}  # microvolts


def write_night(
    signal: Path, hypnogram: Path, *, seed: int, subject: int, night: int, hours: float
) -> None:
    """Write an EDF recording and its EDF+ hypnogram. A subject's nights share their traits."""
    sleeper = Sleeper.draw(np.random.default_rng([seed, 0, subject]))
    rng = np.random.default_rng([seed, 1, subject, night])
    stages = sample_stages(max(1, round(hours * 3600 / EPOCH)), rng)
    simulated = Night(stages, sleeper, rng)
    channels = simulated.eeg, simulated.eog, simulated.emg, simulated.ecg
    _add_faults(channels, rng)

    signals = [
        edfio.EdfSignal(
            np.clip(samples, -limit, limit),
            RATE,
            label=name,
            transducer_type="synthetic",
            physical_dimension="uV",
            physical_range=(-limit, limit),
        )
        for samples, (name, limit) in zip(channels, LIMITS.items(), strict=True)
    ]
    starts = np.flatnonzero(np.diff(stages, prepend=-1))
    bouts = [
        edfio.EdfAnnotation(float(start * EPOCH), float(length * EPOCH), STAGES[stages[start]])
        for start, length in zip(starts, np.diff(starts, append=len(stages)), strict=True)
    ]
    patient = edfio.Patient(code=f"synthetic-{subject}")
    origin = edfio.Recording(equipment_code="physiohmm", additional=["synthetic"])
    edfio.Edf(signals, patient=patient, recording=origin).write(signal)
    edfio.Edf([], patient=patient, recording=origin, annotations=bouts).write(hypnogram)


def sample_stages(epochs: int, rng: np.random.Generator) -> Integers:
    """(epochs,) places in `STAGES`, starting awake."""
    return MarkovChain(np.eye(len(STAGES))[0], TRANSITIONS).sample(epochs, rng)


def _add_faults(channels: tuple[Floats, ...], rng: np.random.Generator) -> None:
    """Unplug every lead once, and once drive the EEG far past its amplifier's range."""
    eeg = channels[0]

    def stretch(seconds: float) -> slice:
        length = min(int(seconds * RATE), len(eeg) // 20)
        start = rng.integers(len(eeg) - length)
        return slice(start, start + length)

    eeg[stretch(rng.uniform(20, 60))] *= 60
    unplugged = stretch(rng.uniform(45, 120))
    for samples in channels:
        samples[unplugged] = 0
