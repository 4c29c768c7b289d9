"""Features of an EOG channel. They stay below 12 Hz, since EOG is often sampled slowly."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals import waveforms
from physiohmm.signals.blocks import RATE, Block
from physiohmm.signals.epochs import pieces
from physiohmm.signals.recording import Channel
from physiohmm.signals.spectra import welch
from physiohmm.tasks.sleep.features.bands import WINDOW
from physiohmm.tasks.sleep.features.columns import Columns, measure_blocks

PASS_BAND = (0.3, 12.0)
MOVEMENTS = (0.3, 5.0)
DELTA = (0.5, 4.0)
BANDS = {"slow": (0.25, 1.0), "rapid": (1.0, 4.0), "theta": (4.0, 8.0), "alpha": (8.0, 12.0)}

NAMES = (
    *(f"log_{band}" for band in BANDS),
    *("slow_over_rapid", "log_amplitude", "log_peak_speed", "speed_peak", "speed_kurtosis"),
    *("log_delta", "delta_over_theta", "theta_over_alpha"),
    *("spectral_entropy", "mobility", "complexity", "kurtosis", "permutation_entropy"),
)


def eog_columns(channel: Channel, onsets: Floats, epoch: float) -> Columns:
    return measure_blocks(_measure, NAMES, channel, onsets, epoch)


def _measure(block: Block) -> Columns:
    epochs = block.band(*PASS_BAND)
    spectra = welch(epochs, RATE, WINDOW)
    columns = {
        f"log_{name}": np.log(spectra.power(low, high))
        for name, (low, high) in BANDS.items()
        if high <= block.nyquist
    }
    if block.nyquist >= MOVEMENTS[1]:
        columns["slow_over_rapid"] = columns["log_slow"] - columns["log_rapid"]
        columns |= _eye_movements(block.band(*MOVEMENTS))
    if block.nyquist >= PASS_BAND[1]:
        columns["log_delta"] = np.log(spectra.power(*DELTA))
        columns |= {
            "delta_over_theta": columns["log_delta"] - columns["log_theta"],
            "theta_over_alpha": columns["log_theta"] - columns["log_alpha"],
            "spectral_entropy": spectra.between(*PASS_BAND).entropy(),
            "mobility": np.log(waveforms.mobility(epochs)),
            "complexity": np.log(waveforms.complexity(epochs)),
            "kurtosis": np.log(waveforms.kurtosis(epochs)),
            "permutation_entropy": waveforms.permutation_entropy(epochs, delay=2),
        }
    return columns


def _eye_movements(epochs: Floats) -> Columns:
    """Saccades are rare and steep, whereas slow waves that reach the lead are steady."""
    speed = np.diff(epochs) * RATE
    fastest = np.log(np.abs(pieces(speed, RATE)).max(axis=2))
    return {
        "log_amplitude": np.log(epochs.std(axis=1)),
        "log_peak_speed": np.quantile(fastest, 0.9, axis=1),
        "speed_peak": fastest.max(axis=1) - np.median(fastest, axis=1),
        "speed_kurtosis": np.log(waveforms.kurtosis(speed)),
    }
