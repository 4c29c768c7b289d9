"""Features of an EMG channel, whether raw or stored as a slowly sampled envelope."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals import waveforms
from physiohmm.signals.blocks import RATE, Block
from physiohmm.signals.epochs import cut, pieces
from physiohmm.signals.quality import usable_epochs
from physiohmm.signals.recording import Channel
from physiohmm.tasks.sleep.features.columns import Columns, measure_blocks

MUSCLE = (10.0, 45.0)  # below mains, and within reach of a 100 Hz recording
SLOWEST_RAW = 25.0  # Hz; a slower channel holds nothing of that band, so it is an envelope
PIECE = 0.25  # seconds; short enough for most pieces to fall between heartbeats

NAMES = ("log_tone", "log_floor", "log_amplitude", "twitches", "unrest", "mobility", "kurtosis")


def emg_columns(channel: Channel, onsets: Floats, epoch: float) -> Columns:
    if channel.rate >= SLOWEST_RAW:
        return measure_blocks(_measure, NAMES, channel, onsets, epoch)

    columns = {name: np.full(len(onsets), np.nan) for name in NAMES}
    usable = usable_epochs(channel, onsets, epoch)
    if usable.any():
        starts = np.rint(onsets[usable] * channel.rate).astype(int)
        envelope = cut(channel.samples, starts, max(1, int(epoch * channel.rate)))
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, values in _tone(envelope.astype(float), channel.rate).items():
                columns[name][usable] = values
    return columns


def _measure(block: Block) -> Columns:
    epochs = block.band(*MUSCLE)
    columns = _tone(epochs, RATE)
    if block.nyquist >= MUSCLE[1]:
        columns["mobility"] = np.log(waveforms.mobility(epochs))
        columns["kurtosis"] = np.log(waveforms.kurtosis(epochs))
    return columns


def _tone(epochs: Floats, rate: float) -> Columns:
    rms = np.sqrt((pieces(epochs, PIECE * rate) ** 2).mean(axis=2))
    floor, tone, high = np.log(np.quantile(rms, [0.1, 0.5, 0.9], axis=1))
    return {
        "log_tone": tone,
        "log_floor": floor,
        "log_amplitude": np.log((rms**2).mean(axis=1)) / 2,
        "twitches": np.log(np.log(rms.max(axis=1)) - tone),
        "unrest": np.log(high - floor),
    }
