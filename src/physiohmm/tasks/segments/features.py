"""Any one channel, as the steps that a bank of models observes."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.signals.epochs import runs
from physiohmm.signals.quality import ChannelQuality, amplitude_fault, usable_spans
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.resampling import resampled

FASTEST_RATE = 100.0  # Hz
# An autoregression weighs all frequencies alike, and the upper ones of an EEG tell mostly of the
# amplifier and the muscles.
_RAW_EEG_RATE = 32.0  # Hz
_FAST_CHANNEL = 50.0  # Hz; a slower one, such as oxygen saturation, may rightly rest at one value
_PASSBAND = 0.45  # of the rate
_MOST_BANDS = 8
_FRAMES_AT_ONCE = 10_000


@stored
@dataclass(frozen=True, eq=False)
class Trace:
    """A `channel` with NaN where it is unusable, and `stretches` (stretches, 2) if given.

    `raw_rate` is the rate at which an autoregression should see it.
    """

    channel: Channel
    raw_rate: float
    stretches: Floats | None


def extract_trace(recording: Recording) -> tuple[Trace, ChannelQuality]:
    channels = [channel for named in recording.channels.values() for channel in named]
    if len(channels) != 1:
        raise InputError(f"classifying segments needs exactly one channel, not {len(channels)}")
    (channel,) = channels
    fast = channel.rate >= _FAST_CHANNEL
    usable = usable_spans(channel, 2.0) if fast else runs(np.isfinite(channel.samples))
    rate = min(channel.rate, FASTEST_RATE)
    # Always filtered, so that the top of the band does not give the recording's own rate away.
    samples = resampled(channel, usable, rate, _PASSBAND * rate)
    raw_rate = min(rate, _RAW_EEG_RATE) if recording.eeg or recording.eog else rate
    (role,) = recording.channels
    fault = amplitude_fault(channel, role)
    kept = Channel(channel.name, samples, rate, calibrated=not fault)
    share = float(np.diff(usable).sum() / max(len(channel.samples), 1))
    quality = ChannelQuality(channel.name, share, amplitude_fault=fault)
    return Trace(kept, raw_rate, recording.stretches), quality


@stored
@dataclass(frozen=True)
class Framing:
    """A step is a sample at `rate`, or if `size` exceeds 1, a frame of that many samples."""

    rate: float
    size: int
    absolute: bool

    @property
    def hop(self) -> int:
        return max(1, self.size // 2)

    @property
    def step_rate(self) -> float:
        return self.rate / self.hop

    def __call__(self, channel: Channel) -> Floats:
        """(steps, features), NaN where unusable: the sample, or a frame's mean and band powers."""
        samples = self._samples(channel)
        if self.size == 1 or not len(samples):
            return samples[:, None]
        padded = np.pad(samples, (self.hop // 2, self.size), "reflect")
        frames = sliding_window_view(padded, self.size)[: len(samples) : self.hop]
        blocks = range(0, len(frames), _FRAMES_AT_ONCE)
        return np.vstack([_spectra(frames[first : first + _FRAMES_AT_ONCE]) for first in blocks])

    def steps_of(self, stretches: Floats) -> Integers:
        """(stretches, 2) the first step and the one past the last, from onsets and durations."""
        edges = np.rint(np.cumsum(stretches, axis=1) * self.step_rate).astype(int).clip(0)
        edges[:, 1] = np.maximum(edges[:, 1], edges[:, 0] + 1)
        return np.asarray(edges)

    def _samples(self, channel: Channel) -> Floats:
        if channel.rate < self.rate * (1 - 1e-6):
            raise InputError(
                f"channel {channel.name!r} is sampled at {channel.rate:g} Hz, "
                f"and the model was trained at {self.rate:g} Hz"
            )
        if self.absolute and not channel.calibrated:
            raise InputError(
                f"channel {channel.name!r} has no known unit, or an implausible amplitude, and "
                "this model has `amplitude: absolute`"
            )
        samples, known = channel.samples, np.isfinite(channel.samples)
        if channel.rate > self.rate:
            samples = resampled(channel, runs(known), self.rate, _PASSBAND * self.rate)
        values = samples[np.isfinite(samples)]
        if self.absolute or not len(values):
            return samples
        centre = np.median(values)
        return np.asarray((samples - centre) / (np.abs(values - centre).mean() or 1))


def _spectra(frames: Floats) -> Floats:
    means = frames.mean(axis=1, keepdims=True, dtype=float)
    power = np.abs(np.fft.rfft((frames - means) * np.hamming(frames.shape[1]))[:, 1:]) ** 2
    top = max(1, int(2 * _PASSBAND * power.shape[1]))
    edges = np.unique(np.geomspace(1, top + 1, _MOST_BANDS + 1)[:-1].round().astype(int)) - 1
    bands = np.add.reduceat(power[:, :top], edges[edges < top], axis=1)
    return np.hstack([means, np.log(bands + 1e-10)]).astype(np.float32)
