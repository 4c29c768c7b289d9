"""Power in the five classic EEG bands, by the recipe of the built-in model's training data."""

import numpy as np

from physiohmm.signals.blocks import RATE, Block
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.recording import Channel
from physiohmm.signals.screening import screen
from physiohmm.signals.spectra import Spectra, welch
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.columns import Columns, feature_table, measure_blocks

PASS_BAND = (0.5, 30.0)
WINDOW = 4.0  # seconds
BANDS = {
    "delta": (0.5, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 12.0),
    "sigma": (12.0, 16.0),
    "beta": (16.0, 30.0),
}
BAND_NAMES = tuple(f"{kind}_{band}" for kind in ("log", "share") for band in BANDS)


def band_features(channel: Channel, epoch: float) -> FeatureTable:
    """The ten `eeg1_` band columns of `extract_features` alone, at a fraction of its cost."""
    return measure_bands(screen(channel, "eeg", {}).channel, epoch)


def measure_bands(channel: Channel, epoch: float) -> FeatureTable:
    """As `band_features`, for a channel that has been screened."""
    onsets = epoch_onsets(len(channel.samples) / channel.rate, epoch)
    columns = measure_blocks(_measure, BAND_NAMES, channel, onsets, epoch)
    return feature_table(onsets, {"eeg1": columns}, () if channel.calibrated else (channel.name,))


def band_columns(spectra: Spectra, nyquist: float) -> Columns:
    """Log power and share of each band. Without every band there are no shares."""
    powers = {
        name: spectra.power(low, high) * (1 if high <= nyquist else np.nan)
        for name, (low, high) in BANDS.items()
    }
    total = sum(powers.values())
    logs = {f"log_{name}": np.log(power) for name, power in powers.items()}
    return logs | {f"share_{name}": power / total for name, power in powers.items()}


def _measure(block: Block) -> Columns:
    return band_columns(welch(block.band(*PASS_BAND), RATE, WINDOW), block.nyquist)
