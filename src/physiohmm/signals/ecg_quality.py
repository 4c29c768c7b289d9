"""A signal quality index (SQI) for the ECG, and a check that the heart is a human one.

A window holds an ECG if its largest complex stands out from the background and recurs nearby.
Ventricular tachycardia, flutter and coarse fibrillation have no quiet background, so a steady
rhythm of 2 to 9 Hz counts too. The timing of the beats plays no part: an irregular rhythm is kept.
The thresholds were chosen on DS1 of the MIT-BIH Arrhythmia Database and two paced records.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Booleans, Floats
from physiohmm.signals.epochs import cut, pieces
from physiohmm.signals.recording import Channel
from physiohmm.signals.segmentation import faulty_windows

FASTEST_HEART = 250.0  # beats a minute; the detector's refractory period allows no more

_QRS_BAND = (5.0, 30.0)  # Hz
_RHYTHM_BAND = (2.0, 9.0)  # Hz
_SLOWEST_FLUTTER = 2.45  # Hz
_WINDOW = 2.0  # seconds
_NEIGHBOURS = 6  # windows on either side
_WINDOWS_AT_ONCE = 1800
_LEAST_CONTRAST = 1.65  # Gaussian noise has 0.9 to 1.4, and a clean ECG 2.5 to 4
_MIN_MATCH = 0.85
_IDENTICAL = 2.3  # a template match that noise does not reach
_LEAST_CONCENTRATION = 0.6
_PAUSE = 0.2  # of the usual height of the beats
_WEAK_EVIDENCE = 0.2  # It takes 40 s of this to mark a stretch.
_SWITCH_COST = 2.0


def noisy_samples(ecg: Floats, rate: float) -> Booleans:
    """Find where a filtered ECG holds noise instead of heartbeats.

    Parameters
    ----------
    ecg : (time,)
        A stretch without NaN, scaled so that its beats are about 1 high.
    rate : float
        Its sampling rate in Hz.

    Returns
    -------
    (time,) bool
    """
    windows = pieces(ecg[None], _WINDOW * rate)[0]
    blocks = np.array_split(windows, 1 + len(windows) // _WINDOWS_AT_ONCE)
    evidence = np.concatenate([_noise_evidence(block, rate) for block in blocks])
    noisy = faulty_windows(evidence, min(_SWITCH_COST, len(evidence) / 4))
    # Noise reaches into the windows beside it, too briefly to be seen there.
    noisy = np.convolve(noisy, [1, 1, 1])[1:-1] > 0
    return np.pad(np.repeat(noisy, windows.shape[1]), (0, len(ecg) - windows.size), "edge")


def _noise_evidence(windows: Floats, rate: float) -> Floats:
    """(windows,) from -1 for a clear ECG to 1.6 for clear noise."""
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import butter, sosfilt

    band = sosfilt(butter(2, _QRS_BAND, "bandpass", fs=rate, output="sos"), windows.ravel())
    energy = uniform_filter1d(band**2, round(0.07 * rate)).reshape(windows.shape).clip(1e-12)
    third = int(0.3 * windows.shape[1])
    contrast = np.log(energy.max(axis=1) / np.partition(energy, third)[:, third]) / 2
    match = _template_match(band, np.abs(band).reshape(windows.shape).argmax(axis=1), rate)
    concentration, fast_concentration = _concentrations(windows, rate)

    # Electrode pops share one shape too, but their heights vary, so they need a closer match.
    heights = np.log(energy.max(axis=1)) / 2
    unevenness = uniform_filter1d(np.abs(np.diff(heights, prepend=heights[0])), 15)
    expected = _MIN_MATCH + np.interp(unevenness, [0.25, 0.5], [0, 1.1])
    # Multiform ectopic beats do not recur for a while either, so that alone is weak evidence.
    recurrence = np.maximum((match - expected) / 0.6, -_WEAK_EVIDENCE)
    beats = np.minimum((contrast - _LEAST_CONTRAST) / 0.4, recurrence)
    flutter = (uniform_filter1d(fast_concentration, 3) - _LEAST_CONCENTRATION) / 0.1
    tachycardia = np.minimum((match - _IDENTICAL) / 0.3, (concentration - 0.2) / 0.1)
    evidence = -np.max([beats, flutter, tachycardia], axis=0).clip(-1.6, 1)
    # A pause has low amplitude. So has filtered mains, but its residue is of high frequency.
    is_fast = np.diff(windows).std(axis=1) > 0.8 * windows.std(axis=1)
    is_pause = (np.ptp(windows, axis=1) < _PAUSE) & ~is_fast
    return np.asarray(np.where(is_pause, np.minimum(evidence, _WEAK_EVIDENCE), evidence))


def _template_match(band: Floats, peaks: Floats, rate: float) -> Floats:
    """(windows,) how well each window's largest complex matches its second best neighbour's.

    The measure is Fisher's z of a concordance, which also counts differences in height.
    """
    count, slack = len(peaks), round(0.06 * rate)
    starts = (peaks + np.arange(count) * (len(band) // count) - round(0.2 * rate)).astype(int)
    shapes = cut(band, starts, round(0.5 * rate))
    energies, spectra = (shapes**2).sum(axis=1) + 1e-12, np.fft.rfft(shapes, shapes.shape[1] + 19)
    concordance = np.full((count, 2 * _NEIGHBOURS), -1.0)
    for lag in range(1, min(_NEIGHBOURS + 1, count)):
        # The largest lobe of a complex may differ between beats, so they are shifted to fit.
        products = np.fft.irfft(spectra[lag:] * spectra[:-lag].conj())
        best = products[:, np.arange(-slack, slack + 1)].max(axis=1)
        pairs = 2 * best / (energies[lag:] + energies[:-lag])
        concordance[lag:, lag - 1] = concordance[:-lag, -lag] = pairs
    if count < 3:
        return np.full(count, _IDENTICAL)
    return np.asarray(np.arctanh(np.sort(concordance)[:, -2].clip(-0.99, 0.99)))


def _concentrations(windows: Floats, rate: float) -> tuple[Floats, Floats]:
    """(windows,) the share of the power in the strongest 1.25 Hz of the rhythm band.

    The second array leaves out what is as slow as footsteps.
    """
    size = windows.shape[1]
    padded = np.pad(windows.ravel(), (size // 2, size), "reflect")
    around = sliding_window_view(padded, 2 * size)[::size][: len(windows)]
    power = np.abs(np.fft.rfft(around * np.hanning(2 * size).astype(around.dtype))) ** 2
    hertz = np.fft.rfftfreq(2 * size, 1 / rate)
    inside = power[:, (hertz >= _RHYTHM_BAND[0]) & (hertz <= _RHYTHM_BAND[1])]
    shares = sliding_window_view(inside, 5, axis=1).sum(axis=2) / (
        power.sum(axis=1)[:, None] + 1e-12
    )
    too_slow = ((hertz >= _RHYTHM_BAND[0]) & (hertz < _SLOWEST_FLUTTER)).sum()
    return shares.max(axis=1), shares[:, too_slow:].max(axis=1)


def rodent_heart_rate(channel: Channel) -> float | None:
    """The beats a minute of an ECG that is mostly faster than `FASTEST_HEART`, or else None.

    It is read from the autocorrelation of the slope's envelope in up to 25 excerpts, since the
    detector would miss most of such beats and report a human rate.
    """
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks

    size, lag = round(4 * channel.rate), max(1, round(0.004 * channel.rate))
    count = min(25, len(channel.samples) // size)
    starts = np.linspace(0, len(channel.samples) - size, count).astype(int)
    periods = []
    for excerpt in cut(channel.samples, starts, size).astype(float):
        if (
            not np.isfinite(excerpt).all()
            or not (squares := (excerpt[lag:] - excerpt[:-lag]) ** 2).any()
        ):
            continue
        # Mains and flutter are periodic too, but only beats are spikes.
        if (squares**2).mean() < 4 * squares.mean() ** 2:
            continue
        envelope = uniform_filter1d(np.sqrt(squares), max(1, round(0.02 * channel.rate)))
        spectrum = np.abs(np.fft.rfft(envelope - envelope.mean(), 2 * size)) ** 2
        correlation = np.fft.irfft(spectrum)[: size // 2] / np.fft.irfft(spectrum)[0]
        peaks, _ = find_peaks(correlation, height=0.3, prominence=0.3)
        strong = peaks[correlation[peaks] > 0.7 * correlation[peaks].max(initial=0)]
        periods.append(strong[0] / channel.rate if len(strong) else np.inf)
    rate = 60 / np.median(periods) if 2 * len(periods) > count else 0
    return float(rate) if FASTEST_HEART < rate < 1000 else None
