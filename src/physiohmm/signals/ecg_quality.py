"""A signal quality index (SQI) for the ECG, and a check that the heart is a human one.

A window holds an ECG if its largest complex stands out from the background and recurs nearby.
Ventricular tachycardia, flutter and coarse fibrillation have no quiet background, so a steady
rhythm of 2 to 9 Hz counts too. The timing of the beats plays no part: an irregular rhythm is kept.
The thresholds were chosen on DS1 of the MIT-BIH Arrhythmia Database and two paced records.
"""

from functools import cache, partial
from itertools import pairwise

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.epochs import runs
from physiohmm.signals.filters import Filter, band_pass, excerpts, kernel_of, mirrored
from physiohmm.signals.recording import Channel
from physiohmm.signals.segmentation import faulty_windows

RATE = 250  # Hz, of an ECG in standard form
FASTEST_HEART = 250.0  # beats a minute; the detector's refractory period allows no more

_QRS_BAND = (5.0, 30.0)  # Hz
_RHYTHM_BAND = (2.0, 9.0)  # Hz
_SLOWEST_FLUTTER = 2.45  # Hz
_RINGING = 0.24  # seconds for which the band-pass rings
_WINDOW = 2 * RATE  # samples
_SHAPE, _BEFORE_PEAK = 63, 25  # samples of the band, which has half the rate
_SLACK = 15  # samples by which two shapes may be shifted
_HIGHEST_MATCHED = 50.0  # Hz
_NEIGHBOURS = 6  # windows on either side
_WINDOWS_AT_ONCE = 1800
_LEAST_CONTRAST = 1.65  # Gaussian noise has 0.9 to 1.4, and a clean ECG 2.5 to 4
_MIN_MATCH = 0.85
_IDENTICAL = 2.3  # a template match that noise does not reach
_LEAST_CONCENTRATION = 0.6
_PAUSE = 0.2  # of the usual height of the beats
_WEAK_EVIDENCE = 0.2  # It takes 40 s of this to mark a stretch.
_SWITCH_COST = 2.0
_WEAKEST_BEAT = 0.4  # of the slope of a rodent's steepest beats


def noisy_spans(ecg: Floats) -> Integers:
    """Find where a filtered ECG holds noise instead of heartbeats.

    Parameters
    ----------
    ecg : (time,)
        A stretch at `RATE` without NaN, scaled so that its beats are about 1 high.

    Returns
    -------
    (spans, 2)
        The first sample of each, and the one past its last.
    """
    count = max(1, round(len(ecg) / _WINDOW))
    n_blocks, switch_cost = 1 + count // _WINDOWS_AT_ONCE, min(_SWITCH_COST, count / 4)
    edges = [count * block // n_blocks * _WINDOW for block in range(n_blocks + 1)]
    blocks = [mirrored(ecg, start, stop) for start, stop in pairwise(edges)]
    judged = [_beat_evidence(block) for block in blocks]
    # The other signs only speak for an ECG, so they are needed only if the beats leave doubt.
    if _strongest_run(np.concatenate([evidence for evidence, _ in judged])) <= switch_cost:
        return np.empty((0, 2), int)
    evidence = np.concatenate(
        list(map(_with_other_signs, blocks, *zip(*judged, strict=True), strict=True))
    )
    noisy = faulty_windows(evidence, switch_cost)
    # Noise reaches into the windows beside it, too briefly to be seen there.
    spans = runs(np.convolve(noisy, [1, 1, 1])[1:-1] > 0)
    return np.where(spans < count, spans * _WINDOW, len(ecg))


def _strongest_run(evidence: Floats) -> float:
    """The largest sum over consecutive windows."""
    totals = evidence.cumsum()
    return float((totals - np.minimum.accumulate(totals - evidence)).max())


def _beat_evidence(ecg: Floats) -> tuple[Floats, Floats]:
    """Judge the whole windows of an ECG by their largest complexes.

    Returns
    -------
    evidence : (windows,)
        From -1 for a clear ECG to 1.6 for clear noise.
    match : (windows,)
        As `_template_match` gives it.
    """
    count, (qrs_filter, smoothing) = len(ecg) // _WINDOW, _filters()
    band = qrs_filter(ecg)
    squares = np.square(band)
    energy = np.sort(smoothing(squares).reshape(count, -1))
    heights, background = np.log(energy[:, [-1, int(0.3 * energy.shape[1])]].T + 1e-12) / 2
    match = _template_match(band, squares.reshape(count, -1).argmax(axis=1))

    # Electrode pops share one shape too, but their heights vary, so they need a closer match.
    changes = np.abs(heights - np.concatenate([heights[:1], heights[:-1]]))
    unevenness = np.convolve(mirrored(changes, -7, count + 7), np.full(15, 1 / 15), "valid")
    expected = _MIN_MATCH + np.interp(unevenness, [0.25, 0.5], [0, 1.1])
    # Multiform ectopic beats do not recur for a while either, so that alone is weak evidence.
    recurrence = np.maximum((match - expected) / 0.6, -_WEAK_EVIDENCE)
    beats = np.minimum((heights - background - _LEAST_CONTRAST) / 0.4, recurrence)
    return np.minimum(-np.minimum(beats, 1), 1.6), match


def _with_other_signs(ecg: Floats, evidence: Floats, match: Floats) -> Floats:
    """(windows,) the `evidence` of noise, lowered by signs of flutter, tachycardia or a pause."""
    count, (chosen,) = len(evidence), (evidence > -1).nonzero()
    if not len(chosen):
        return evidence
    beside = (chosen + np.arange(-1, 2)[:, None]).clip(0, count - 1)
    needed = np.unique(beside)
    concentration, fast_concentration = _concentrations(ecg, needed)[:, needed.searchsorted(beside)]
    flutter = (fast_concentration.mean(axis=0) - _LEAST_CONCENTRATION) / 0.1
    tachycardia = np.minimum((match[chosen] - _IDENTICAL) / 0.3, (concentration[1] - 0.2) / 0.1)
    others = -np.minimum(np.maximum(flutter, tachycardia), 1)
    # A pause has low amplitude. So has filtered mains, but its residue is of high frequency.
    windows = ecg.reshape(count, -1)[chosen]
    is_fast = np.diff(windows).std(axis=1) > 0.8 * windows.std(axis=1)
    is_pause = (np.ptp(windows, axis=1) < _PAUSE) & ~is_fast
    lowered = evidence.copy()
    lowered[chosen] = np.minimum(evidence[chosen], others)
    lowered[chosen[is_pause]] = np.minimum(lowered[chosen[is_pause]], _WEAK_EVIDENCE)
    return lowered


@cache
def _filters() -> tuple[Filter, Filter]:
    """The causal band-pass, and the mean of its square over 72 ms. Each halves the rate."""
    band = kernel_of(partial(band_pass, band=_QRS_BAND, rate=RATE), RATE, _RINGING)
    band[: len(band) // 2] = 0
    return Filter.of(band, down=2), Filter.smoothing(np.ones(9), down=2)


def _template_match(band: Floats, peaks: Integers) -> Floats:
    """(windows,) how well each window's largest complex matches its second best neighbour's.

    The measure is Fisher's z of a concordance, which also counts differences in height.
    """
    count = len(peaks)
    if count < 3:
        return np.full(count, _IDENTICAL)
    shapes = excerpts(
        band, peaks + np.arange(-_BEFORE_PEAK, len(band) - _BEFORE_PEAK, _WINDOW // 2), _SHAPE
    )
    forward, backward = _transforms()
    # Windows beyond the last are blank, and so match nothing.
    spectra = np.zeros((count + _NEIGHBOURS, forward.shape[1] // 2), np.complex64)
    np.matmul(shapes, forward, out=spectra[:count].view(np.float32))
    energies = np.full(count + _NEIGHBOURS, 1e-12, np.float32)
    energies[:count] += np.vecdot(shapes, shapes)
    lags = np.arange(1, _NEIGHBOURS + 1)[:, None]
    later = np.arange(count) + lags
    products = spectra[later]
    products *= spectra[:count].conj()
    # The largest lobe of a complex may differ between beats, so they are shifted to fit.
    best = (backward @ products.view(np.float32).reshape(later.size, -1).T).max(axis=0)
    concordance = np.zeros((2 * _NEIGHBOURS, count + _NEIGHBOURS), np.float32)
    pairs = 2 * best.reshape(later.shape) / (energies[later] + energies[:count])
    concordance[:_NEIGHBOURS, :count] = concordance[-lags, later] = pairs
    return np.asarray(np.arctanh(np.minimum(np.sort(concordance.T[:count])[:, -2], 0.99)))


@cache
def _transforms() -> tuple[Floats, Floats]:
    """A shape's Fourier transform, and the inverse at each shift by a sample of the ECG.

    They are matrices with real and imaginary parts in turn, and leave out what the band-pass does.
    """
    size = _SHAPE + _SLACK // 2 + 2
    turns = 2j * np.pi * np.arange(1, int(_HIGHEST_MATCHED * size * 2 / RATE) + 1) / size
    forward = np.exp(-turns * np.arange(_SHAPE)[:, None])
    backward = np.exp(-turns * np.arange(-_SLACK, _SLACK + 1)[:, None] / 2) * 2 / size
    return forward.astype("c8").view("f4"), backward.astype("c8").view("f4")


def _concentrations(ecg: Floats, windows: Integers) -> Floats:
    """(2, windows) the share of the power in the strongest 1.25 Hz of the rhythm band.

    The second row leaves out what is as slow as footsteps.
    """
    around = excerpts(ecg, windows * _WINDOW - _WINDOW // 2, 2 * _WINDOW)
    taper, hertz, transform = _rhythm_transform()
    around *= taper
    power = np.square(around @ transform)
    power = power[:, ::2] + power[:, 1::2]
    total = np.vecdot(around, around) * _WINDOW + 1e-12  # by Parseval's theorem
    shares = sum(power[:, first : len(hertz) - 4 + first] for first in range(5)) / total[:, None]
    return np.array([shares.max(axis=1), shares[:, hertz[:-4] >= _SLOWEST_FLUTTER].max(axis=1)])


@cache
def _rhythm_transform() -> tuple[Floats, Floats, Floats]:
    """The taper of two windows, the rhythm band's frequencies, and the transform to those."""
    hertz = np.fft.rfftfreq(2 * _WINDOW, 1 / RATE)
    hertz = hertz[(hertz >= _RHYTHM_BAND[0]) & (hertz <= _RHYTHM_BAND[1])]
    waves = np.exp(-2j * np.pi * hertz * np.arange(2 * _WINDOW)[:, None] / RATE)
    return np.hanning(2 * _WINDOW).astype("f4"), hertz, waves.astype("c8").view("f4")


def rodent_heart_rate(channel: Channel) -> float | None:
    """The beats a minute of an ECG that is mostly faster than `FASTEST_HEART`, or else None.

    It is read from the autocorrelation of the slope's envelope in up to 25 excerpts, since the
    detector would miss most of such beats and report a human rate.
    """
    size, lag = round(4 * channel.rate), max(1, round(0.004 * channel.rate))
    count = min(25, len(channel.samples) // size)
    if not count:
        return None
    starts = np.arange(count) * (len(channel.samples) - size) // max(count - 1, 1)
    samples = excerpts(channel.samples, starts, size)
    with np.errstate(invalid="ignore"):
        slopes = np.abs(samples[:, lag:] - samples[:, :-lag])
    # Such a heart beats in every quarter of a second, which rules out most excerpts at little cost.
    steepest = np.sort(np.maximum.reduceat(slopes, np.arange(16) * size // 16, axis=1))
    is_busy = steepest[:, 2] > _WEAKEST_BEAT * steepest[:, -3]
    if 2 * np.count_nonzero(is_busy) <= count:
        return None

    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks

    periods = []
    for squares in slopes[is_busy & np.isfinite(steepest[:, -1])].astype(float) ** 2:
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
