"""Features of an EEG channel."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals import waveforms
from physiohmm.signals.blocks import RATE, Block
from physiohmm.signals.epochs import pieces
from physiohmm.signals.recording import Channel
from physiohmm.signals.spectra import Spectra, welch
from physiohmm.tasks.sleep.features.bands import BAND_NAMES, BANDS, PASS_BAND, WINDOW, band_columns
from physiohmm.tasks.sleep.features.columns import Columns, measure_blocks

SLOW_WAVES = (0.5, 2.0)
SPINDLES = (12.0, 15.0)
GAMMA = (30.0, 45.0)
RATIOS = (("delta", "theta"), ("theta", "alpha"), ("sigma", "beta"), ("delta", "beta"))

NAMES = (
    *BAND_NAMES,
    *(f"{over}_over_{under}" for over, under in RATIOS),
    *("log_slow_waves", "slow_wave_peak", "slow_over_delta"),
    *("spectral_entropy", "spectral_slope", "median_frequency", "edge_frequency", "alpha_peak"),
    *("log_amplitude", "mobility", "complexity", "kurtosis", "crossings"),
    *("permutation_entropy", "slow_permutation_entropy"),
    *("spindle_peak", "spindle_share", "alpha_bursts", "beta_bursts"),
    *("log_gamma", "gamma_over_beta"),
)


def eeg_columns(channel: Channel, onsets: Floats, epoch: float) -> Columns:
    return measure_blocks(_measure, NAMES, channel, onsets, epoch)


def _measure(block: Block) -> Columns:
    epochs = block.band(*PASS_BAND)
    spectra = welch(epochs, RATE, WINDOW)
    columns = band_columns(spectra, block.nyquist)
    for over, under in RATIOS:
        columns[f"{over}_over_{under}"] = columns[f"log_{over}"] - columns[f"log_{under}"]
    if block.nyquist >= BANDS["delta"][1]:
        columns |= _slow_waves(block)
        columns["slow_over_delta"] = np.log(spectra.power(*SLOW_WAVES) / spectra.power(2, 4))
    if block.nyquist >= PASS_BAND[1]:
        columns |= _spectral_shape(spectra) | _waveform(epochs) | _bursts(block, epochs)
    if block.nyquist >= GAMMA[1]:
        columns["log_gamma"] = np.log(welch(block.band(*GAMMA), RATE, WINDOW).power(*GAMMA))
        columns["gamma_over_beta"] = columns["log_gamma"] - columns["log_beta"]
    return columns


def _slow_waves(block: Block) -> Columns:
    log_peak_to_peak = np.log(np.ptp(pieces(block.band(*SLOW_WAVES), 2 * RATE), axis=2))
    return {
        # Scorers call an epoch N3 when large slow waves fill a fifth of it.
        "log_slow_waves": np.quantile(log_peak_to_peak, 0.8, axis=1),
        "slow_wave_peak": log_peak_to_peak.max(axis=1)
        - np.median(log_peak_to_peak, axis=1),  # a K-complex
    }


def _spectral_shape(spectra: Spectra) -> Columns:
    whole = spectra.between(*PASS_BAND)
    flanks = np.log(spectra.power(5, 7) * spectra.power(13, 15)) / 2
    return {
        "spectral_entropy": whole.entropy(),
        "spectral_slope": spectra.between(2, 30).slope(),
        "median_frequency": np.log(whole.edge(0.5)),
        "edge_frequency": np.log(whole.edge(0.95)),
        "alpha_peak": np.log(spectra.power(*BANDS["alpha"])) - flanks,
    }


def _waveform(epochs: Floats) -> Columns:
    return {
        "log_amplitude": np.log(epochs.std(axis=1)),
        "mobility": np.log(waveforms.mobility(epochs)),
        "complexity": np.log(waveforms.complexity(epochs)),
        "kurtosis": np.log(waveforms.kurtosis(epochs)),
        "crossings": np.log(waveforms.crossings(epochs)),
        "permutation_entropy": waveforms.permutation_entropy(epochs),
        "slow_permutation_entropy": waveforms.permutation_entropy(epochs, delay=4),
    }


def _bursts(block: Block, epochs: Floats) -> Columns:
    """Features of brief events such as spindles, which the median spectrum misses."""
    broad = _log_power_by_second(epochs)
    spindles = _log_power_by_second(block.band(*SPINDLES))
    return {
        "spindle_peak": spindles.max(axis=1) - np.median(spindles, axis=1),
        "spindle_share": (spindles - broad).max(axis=1),
        "alpha_bursts": np.log(_log_power_by_second(block.band(8, 11)).std(axis=1)),
        "beta_bursts": np.log(_log_power_by_second(block.band(18, 30)).std(axis=1)),
    }


def _log_power_by_second(epochs: Floats) -> Floats:
    return np.asarray(np.log((pieces(epochs, RATE) ** 2).mean(axis=2)))
