"""Heart rate variability (HRV) from normal-to-normal (NN) intervals."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.signals.epochs import cut, runs
from physiohmm.signals.spectra import periodogram

if TYPE_CHECKING:
    import pandas as pd

MEASURES = ("mean_nn", "sdnn", "rmssd", "pnn50", "lf", "hf", "lf_hf", "sd1", "sd2")
AMOUNTS = ("nn_seconds", "nn_intervals", "spectral_seconds")
WINDOW = 300.0  # seconds
_BANDS = np.array([0.04, 0.15, 0.4])  # Hz: the edges of LF and HF
_LEAST_SECONDS = 30.0  # of NN intervals
_LEAST_SHARE = 0.1  # of the measured time; fewer are likely to be mislabelled ectopic beats
_FEWEST_PAIRS = 10
_RATE = 4.0  # Hz, of the resampled intervals
_SEGMENT, _SHORTEST_SEGMENT = 150.0, 120.0  # seconds; LF needs two minutes
_LONGEST_BRIDGED = 4.0  # seconds without an NN interval
_LEAST_COVERED = 0.8  # of a segment, by NN intervals
_FFT_SIZE = 2048


def hrv(
    beats: Heartbeats, spans: Floats | None = None, excluded: Floats | None = None
) -> dict[str, float]:
    """Measure HRV in the time domain, the frequency domain and the Poincaré plot.

    Parameters
    ----------
    beats : Heartbeats
    spans : ndarray, shape (spans, 2), optional
        The starts and ends in seconds of the time to measure. By default, the whole recording.
    excluded : ndarray, shape (spans, 2), optional
        Time to leave out, such as atrial fibrillation.

    Returns
    -------
    dict of float
        The `AMOUNTS` of data, and the `MEASURES`, which are NaN with too little. `lf` and `hf` are
        in ms², `pnn50` is in percent, `lf_hf` is a ratio, and the others are in ms.
    """
    allowed = _allowed(beats, excluded)
    if spans is not None:
        allowed &= ~beats.touches(_outside(spans))
    return _measured(beats.times, beats.normal & allowed, allowed)


def hrv_table(beats: Heartbeats, excluded: Floats | None = None) -> pd.DataFrame:
    """`hrv` of the whole recording in the first row, and then of each five minutes.

    Each row has its `onset` and `duration` in seconds. The last may be shorter.
    """
    import pandas as pd

    allowed = _allowed(beats, excluded)
    normal = beats.normal & allowed
    rows = [{"onset": 0.0, "duration": beats.duration} | _measured(beats.times, normal, allowed)]
    for onset in np.arange(0, beats.duration, WINDOW):
        end = min(onset + WINDOW, beats.duration)
        first, stop = beats.times.searchsorted(onset), beats.times.searchsorted(end, "right")
        inside = slice(first, max(first, stop - 1))
        measured = _measured(beats.times[first:stop], normal[inside], allowed[inside])
        rows.append({"onset": onset, "duration": end - onset} | measured)
    return pd.DataFrame(rows).astype({"nn_intervals": int})


def _allowed(beats: Heartbeats, excluded: Floats | None) -> Booleans:
    """(beats - 1,) True for the RR intervals of the time that is measured, normal or not."""
    return beats.whole.copy() if excluded is None else beats.whole & ~beats.touches(excluded)


def _outside(spans: Floats) -> Floats:
    """(spans + 1, 2) the time around `spans`, which is negative between two that overlap."""
    starts, ends = np.sort(spans, axis=0).T
    return np.column_stack([np.append(-np.inf, ends), np.append(starts, np.inf)])


def _measured(times: Floats, normal: Booleans, allowed: Booleans) -> dict[str, float]:
    """`times` is (beats,), and the masks are of the intervals between them."""
    rr = 1000 * np.diff(times)
    nn, pairs = rr[normal], normal[:-1] & normal[1:]
    values = dict.fromkeys(AMOUNTS, 0.0) | dict.fromkeys(MEASURES, np.nan)
    values |= {"nn_seconds": float(nn.sum()) / 1000, "nn_intervals": len(nn)}
    if values["nn_seconds"] >= max(_LEAST_SECONDS, _LEAST_SHARE * float(rr[allowed].sum()) / 1000):
        values |= {"mean_nn": float(nn.mean()), "sdnn": float(nn.std(ddof=1))}
        if pairs.sum() >= _FEWEST_PAIRS:
            values |= _successive(rr[:-1][pairs], rr[1:][pairs])
        values |= _spectral(times, normal, allowed)
    return {name: float(value) for name, value in values.items()}


def _successive(first: Floats, second: Floats) -> dict[str, float]:
    """Of pairs of NN intervals (pairs,) in ms that share a beat."""
    # Rounded, since exactly 50 ms is common at 360 or 1,000 Hz and must not count by chance.
    differences = (second - first).round(5)
    return {
        "rmssd": np.sqrt(np.mean(differences**2)),
        "pnn50": 100 * (np.abs(differences) > 50).sum() / (len(differences) + 1),
        "sd1": differences.std(ddof=1) / np.sqrt(2),
        "sd2": (first + second).std(ddof=1) / np.sqrt(2),
    }


def _spectral(times: Floats, normal: Booleans, allowed: Booleans) -> dict[str, float]:
    """LF and HF by Welch's method, over the unbroken stretches that are long enough."""
    segments = [_band_powers(*stretch) for stretch in _stretches(times, normal, allowed)]
    seconds, lf, hf = np.vstack([np.empty((0, 3)), *segments]).T
    if not len(seconds):
        return {}
    low, high = np.average([lf, hf], axis=1, weights=seconds).round(9)
    lf_hf = low / high if high else np.nan
    return {"spectral_seconds": seconds.sum(), "lf": low, "hf": high, "lf_hf": lf_hf}


def _stretches(
    times: Floats, normal: Booleans, allowed: Booleans
) -> Iterator[tuple[Floats, Floats]]:
    """The ends and lengths in seconds of each stretch's NN intervals. Only ectopy is bridged."""
    unbroken, holes = allowed.copy(), runs(~normal)
    for first, stop in holes[np.diff(times[holes])[:, 0] > _LONGEST_BRIDGED]:
        unbroken[first:stop] = False
    for first, stop in runs(unbroken):
        kept = first + np.flatnonzero(normal[first:stop])
        if len(kept) and times[kept[-1] + 1] - times[kept[0] + 1] >= _SHORTEST_SEGMENT:
            yield times[kept + 1], times[kept + 1] - times[kept]


def _band_powers(ends: Floats, nn: Floats) -> Floats:
    """(segments, 3) the seconds that each segment stands for, and its LF and HF in ms²."""
    from scipy.interpolate import CubicSpline

    grid = ends[0] + np.arange(int((ends[-1] - ends[0]) * _RATE) + 1) / _RATE
    size = min(len(grid), round(_SEGMENT * _RATE))
    # Spread evenly and overlapping by at least half, so that they reach the stretch's end.
    count = 1 + int(np.ceil(2 * (len(grid) - size) / size))
    starts = np.linspace(0, len(grid) - size, count).astype(int)
    segments = cut(CubicSpline(ends, 1000 * nn)(grid), starts, size)
    time = np.arange(size) - (size - 1) / 2
    trends = np.outer(segments @ time / (time @ time), time)
    spectra = periodogram(segments - trends, _RATE, _FFT_SIZE / _RATE)
    hertz, density = spectra.frequencies, spectra.density
    lf, hf = np.add.reduceat(density * hertz[1], hertz.searchsorted(_BANDS), axis=1).T[:2]
    covered = np.interp(grid, ends, nn.cumsum())
    is_covered = covered[starts + size - 1] - covered[starts] >= _LEAST_COVERED * size / _RATE
    seconds = np.full(count, (ends[-1] - ends[0]) / count)
    return np.asarray(np.column_stack([seconds, lf, hf])[is_covered])
