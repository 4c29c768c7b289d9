"""Features that compare a beat's RR intervals and morphology with the patient's other beats.

No label is used. `describe` joins them to those of the rhythm, the P wave and the contour.
"""

from math import isqrt

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.signals.medians import median, row_medians
from physiohmm.tasks.beats.atrial import atrial_features
from physiohmm.tasks.beats.contour import contour_features
from physiohmm.tasks.beats.rhythm import rhythm_features
from physiohmm.tasks.beats.series import detrended, filled_intervals, likeness, rms, shifted
from physiohmm.tasks.beats.shapes import QRS, P, T

_WAVES = {"P": P, "QRS": QRS, "T": T}
_N_NEIGHBOURS = 12
_ALIKE = 0.2  # the squared distance to a like wave, as a share of the wave's own square
_ROWS_AT_ONCE = 128  # of a matrix of distances, so that they stay in the cache


def describe(shapes: Floats, typical: Floats, before: Floats, after: Floats) -> Floats:
    """(beats, features), from `shapes` (beats, samples) and the RR intervals on either side."""
    return np.column_stack(list(named(shapes, typical, before, after).values()))


def named(shapes: Floats, typical: Floats, before: Floats, after: Floats) -> dict[str, Floats]:
    """Each feature (beats,) under its name. New ones go last, as stored models read the first."""
    waves = {name: detrended(shapes[:, part], name) for name, part in _WAVES.items()}
    features = _timing(before, after) | _morphology(shapes, waves, typical)
    features |= _drift(waves, features["before/near"])
    features |= _neighbour_features(shapes, features)
    features |= rhythm_features(before, after) | atrial_features(shapes, before, after)
    return features | contour_features(shapes)


def _timing(before: Floats, after: Floats) -> dict[str, Floats]:
    """Log ratios of RR intervals, which do not depend on the heart rate."""
    from scipy.ndimage import median_filter, percentile_filter, uniform_filter1d

    seconds, next_seconds = filled_intervals(before, after)
    log_before, log_after = np.log(seconds), np.log(next_seconds)
    jump = log_before - shifted(log_before, 1)
    features = {
        "pause": log_after - log_before,
        "jump": jump,
        "previous jump": shifted(jump, 1),
        "next jump": shifted(jump, -2),
    }
    baselines = {
        "near": np.log(uniform_filter1d(seconds, 11)),
        "far": np.log(uniform_filter1d(seconds, 301)),
        "median": median_filter(log_before, 31),
        "slow": percentile_filter(log_before, 85, 61),
    }
    for name, baseline in baselines.items():
        features |= {f"before/{name}": log_before - baseline, f"after/{name}": log_after - baseline}
    features["previous/far"] = shifted(log_before, 1) - baselines["far"]
    features["near/far"] = baselines["near"] - baselines["far"]
    # In atrial fibrillation every interval jumps, and an early beat is no ectopic one.
    features["unrest"] = median_filter(np.abs(jump), 31)
    features["least unrest"] = percentile_filter(np.abs(jump), 25, 61)
    features["surprise"] = features["before/median"] / (features["least unrest"] + 0.01)
    features["sudden"] = jump / (features["least unrest"] + 0.01)
    return features


def _morphology(shapes: Floats, by_name: dict[str, Floats], typical: Floats) -> dict[str, Floats]:
    """Compare each beat's P wave, QRS complex and T wave with the typical beat's."""
    from scipy.ndimage import median_filter, uniform_filter1d

    features: dict[str, Floats] = {}
    for name, waves in by_name.items():
        template = detrended(typical[None, _WAVES[name]], name)
        distance = rms(waves - template)
        correlation = likeness(waves, template)
        usual = median_filter(correlation, 31)
        nearby = uniform_filter1d(waves, 15, axis=0)
        features |= {
            f"{name} likeness": correlation,
            f"{name} likeness nearby": usual,
            f"{name} likeness change": correlation - usual,
            f"{name} size": np.log(rms(waves) / rms(template)),
            f"{name} distance": np.log(distance),
            f"{name} oddness": np.log(distance / np.quantile(distance, 0.3)),
            f"{name} local oddness": np.log(distance / median_filter(distance, 15)),
            f"{name} like previous": likeness(waves, shifted(waves, 1)),
            f"{name} like next": likeness(waves, shifted(waves, -1)),
            f"{name} like nearby": likeness(waves, nearby),
        }
    both = np.vstack([shapes, typical])
    slopes = np.diff(both[:, QRS], axis=1)
    shares = np.abs(slopes) / (np.abs(slopes).sum(axis=1, keepdims=True) + 1e-9)
    lags = np.arange(slopes.shape[1]) - slopes.shape[1] / 2
    measures = {
        "width": np.sqrt(shares @ lags**2 + 1e-9),
        "sharpness": rms(slopes) / rms(both[:, QRS]),
        "steepest": np.abs(slopes).max(axis=1) + 1e-6,
        "T/QRS": rms(both[:, T]) / rms(both[:, QRS]),
    }
    for name, values in measures.items():
        features |= {name: np.log(values[:-1]), f"{name}/typical": np.log(values[:-1] / values[-1])}
    features["previous QRS likeness"] = shifted(features["QRS likeness"], 1)
    features["next QRS likeness"] = shifted(features["QRS likeness"], -1)
    return features


def _drift(by_name: dict[str, Floats], lateness: Floats) -> dict[str, Floats]:
    """Compare with the nearest non-premature beats, since posture changes the morphology."""
    on_time = np.flatnonzero(lateness >= min(-0.05, median(lateness)))
    beats = np.arange(len(lateness))
    earlier = np.searchsorted(on_time, beats)[:, None] - np.arange(1, 5)
    later = np.searchsorted(on_time, beats, side="right")[:, None] + np.arange(4)
    neighbours = on_time.take(np.hstack([earlier, later]), mode="clip")
    features: dict[str, Floats] = {}
    for name, waves in by_name.items():
        template = _median_of_eight(waves[neighbours.T])
        distance = rms(waves - template)
        features |= {
            f"{name} drift likeness": likeness(waves, template),
            f"{name} drift size": np.log(rms(waves) / rms(template)),
            f"{name} drift oddness": np.log(distance / row_medians(distance[neighbours])),
        }
    return features


def _median_of_eight(values: Floats) -> Floats:
    """Along the first axis, by a sorting network, which is far quicker than many short sorts."""

    def ordered(first: Floats, second: Floats) -> tuple[Floats, Floats]:
        return np.minimum(first, second), np.maximum(first, second)

    low, high = ordered(values[:4], values[4:])
    (least, lower), (upper, most) = ordered(low[:2], low[2:]), ordered(high[:2], high[2:])
    lower, upper = ordered(lower, upper)
    # Of two sorted fours, one in reverse, the lesser of each pair are the lower half of all.
    fours = np.stack([least, lower, upper, most])
    low, high = ordered(fours[:, 0], fours[::-1, 1])
    return np.asarray((low.max(axis=0) + high.min(axis=0)) / 2)


def _neighbour_features(shapes: Floats, beat_features: dict[str, Floats]) -> dict[str, Floats]:
    """Average over the beats nearest in shape: those from one focus share shape and timing."""
    features: dict[str, Floats] = {}
    averaged = {
        "QRS": ("before/near", "before/far", "pause", "P likeness", "QRS oddness", "width/typical"),
        "P": ("before/far", "before/slow", "jump", "pause", "P likeness"),
    }
    for name, part in {"QRS": slice(QRS.start, T.start + 12), "P": P}.items():
        nearest, share_alike = _nearest(detrended(shapes[:, part], name))
        features |= {
            f"{name} kin's {key}": beat_features[key][nearest].mean(axis=1)
            for key in averaged[name]
        }
        if name == "QRS":
            features["kin"] = share_alike
    return features


def _nearest(waves: Floats) -> tuple[Integers, Floats]:
    """The rows (beats, neighbours) nearest to each wave, and the share (beats,) that is like it."""
    squares, count = np.vecdot(waves, waves), min(_N_NEIGHBOURS, len(waves))
    # The nearest waves lie in the groups with the least minima, so only those are searched.
    size = isqrt(len(waves) // count)
    n_groups = -(-len(waves) // size)
    # A product with this gives squared distances, less the row's own square. Filling lies far off.
    others = np.zeros((waves.shape[1] + 1, size * n_groups), waves.dtype)
    others[-1] = 1e30
    others[:-1, : len(waves)], others[-1, : len(waves)] = -2 * waves.T, squares
    waves = np.column_stack([waves, np.ones_like(squares)])
    nearest, n_alike = np.empty((len(waves), count), int), np.empty(len(waves))
    for start in range(0, len(waves), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances = waves[rows] @ others
        is_alike = distances < (_ALIKE - 1) * squares[rows, None]
        n_alike[rows] = np.bitwise_count(np.packbits(is_alike, axis=1)).sum(axis=1)
        minima = distances.reshape(-1, size, n_groups).min(axis=1)
        groups = minima.argpartition(count - 1)[:, None, :count]
        columns = (groups + n_groups * np.arange(size)[:, None]).reshape(len(groups), -1)
        row = np.arange(len(groups))[:, None]
        candidates = distances.take(columns + distances.shape[1] * row)
        nearest[rows] = columns[row, candidates.argpartition(count - 1)[:, :count]]
    return nearest, n_alike / len(waves)
