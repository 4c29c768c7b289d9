"""How a beat differs from its patient's other beats. No label is used."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.tasks.beats.shapes import QRS, P, T

_LOOKALIKES = 12
_INTERVALS = (0.15, 3.0)  # seconds; a double mark or a long pause should not sway an average


def describe(shapes: Floats, typical: Floats, before: Floats, after: Floats) -> Floats:
    """(beats, features), from `shapes` (beats, samples) and the RR intervals on either side."""
    return np.column_stack(list(named(shapes, typical, before, after).values()))


def named(shapes: Floats, typical: Floats, before: Floats, after: Floats) -> dict[str, Floats]:
    """Each feature (beats,) under its name."""
    own = _timing(before, after) | _form(shapes, typical)
    own |= _drift(shapes, own["before/near"])
    return own | _kinship(shapes, own)


def _timing(before: Floats, after: Floats) -> dict[str, Floats]:
    """Logarithms of ratios of intervals, so that the heart rate itself plays no part."""
    from scipy.ndimage import median_filter, percentile_filter, uniform_filter1d

    known = before[np.isfinite(before)]
    usual = float(np.median(known)) if len(known) else 1.0
    seconds, next_seconds = (np.nan_to_num(x, nan=usual).clip(*_INTERVALS) for x in (before, after))
    early, late = np.log(seconds), np.log(next_seconds)
    jump = early - _shifted(early, 1)
    features = {
        "pause": late - early,
        "jump": jump,
        "previous jump": _shifted(jump, 1),
        "next jump": _shifted(jump, -2),
    }
    paces = {
        "near": np.log(uniform_filter1d(seconds, 11)),
        "far": np.log(uniform_filter1d(seconds, 301)),
        "median": median_filter(early, 31),
        "slow": percentile_filter(early, 85, 61),
    }
    for name, pace in paces.items():
        features |= {f"before/{name}": early - pace, f"after/{name}": late - pace}
    features["previous/far"] = _shifted(early, 1) - paces["far"]
    features["near/far"] = paces["near"] - paces["far"]
    # In atrial fibrillation every interval jumps, and an early beat is no ectopic one.
    features["unrest"] = median_filter(np.abs(jump), 31)
    features["least unrest"] = percentile_filter(np.abs(jump), 25, 61)
    features["surprise"] = features["before/median"] / (features["least unrest"] + 0.01)
    features["sudden"] = jump / (features["least unrest"] + 0.01)
    return features


def _form(shapes: Floats, typical: Floats) -> dict[str, Floats]:
    from scipy.ndimage import median_filter, uniform_filter1d

    features: dict[str, Floats] = {}
    for name, part in {"P": P, "QRS": QRS, "T": T}.items():
        own, usual = _levelled(shapes[:, part], name), _levelled(typical[None, part], name)
        distance = _size(own - usual)
        likeness = (_unit(own) * _unit(usual)).sum(axis=1)
        nearby = uniform_filter1d(own, 15, axis=0)
        features |= {
            f"{name} likeness": likeness,
            f"{name} likeness nearby": median_filter(likeness, 31),
            f"{name} likeness change": likeness - median_filter(likeness, 31),
            f"{name} size": np.log(_size(own) / _size(usual)),
            f"{name} distance": np.log(distance),
            f"{name} oddness": np.log(distance / np.quantile(distance, 0.3)),
            f"{name} local oddness": np.log(distance / median_filter(distance, 15)),
            f"{name} like previous": (_unit(own) * _unit(_shifted(own, 1))).sum(axis=1),
            f"{name} like next": (_unit(own) * _unit(_shifted(own, -1))).sum(axis=1),
            f"{name} like nearby": (_unit(own) * _unit(nearby)).sum(axis=1),
        }
    both = np.vstack([shapes, typical])
    slopes = np.diff(both[:, QRS], axis=1)
    shares = np.abs(slopes) / (np.abs(slopes).sum(axis=1, keepdims=True) + 1e-9)
    lags = np.arange(slopes.shape[1]) - slopes.shape[1] / 2
    measures = {
        "width": np.sqrt(shares @ lags**2 + 1e-9),
        "sharpness": _size(slopes) / _size(both[:, QRS]),
        "steepest": np.abs(slopes).max(axis=1) + 1e-6,
        "T/QRS": _size(both[:, T]) / _size(both[:, QRS]),
    }
    for name, values in measures.items():
        features |= {name: np.log(values[:-1]), f"{name}/typical": np.log(values[:-1] / values[-1])}
    features["previous QRS likeness"] = _shifted(features["QRS likeness"], 1)
    features["next QRS likeness"] = _shifted(features["QRS likeness"], -1)
    return features


def _drift(shapes: Floats, lateness: Floats) -> dict[str, Floats]:
    """Against the nearest beats that came on time, since posture changes a patient's shapes."""
    punctual = np.flatnonzero(lateness >= min(-0.05, float(np.median(lateness))))
    beats = np.arange(len(shapes))
    earlier = np.searchsorted(punctual, beats)[:, None] - np.arange(1, 5)
    later = np.searchsorted(punctual, beats, side="right")[:, None] + np.arange(4)
    neighbours = punctual.take(np.hstack([earlier, later]), mode="clip")
    features: dict[str, Floats] = {}
    for name, part in {"P": P, "QRS": QRS, "T": T}.items():
        own = _levelled(shapes[:, part], name)
        usual = np.median(own[neighbours], axis=1)
        distance = _size(own - usual)
        features |= {
            f"{name} drift likeness": (_unit(own) * _unit(usual)).sum(axis=1),
            f"{name} drift size": np.log(_size(own) / _size(usual)),
            f"{name} drift oddness": np.log(distance / np.median(distance[neighbours], axis=1)),
        }
    return features


def _kinship(shapes: Floats, own: dict[str, Floats]) -> dict[str, Floats]:
    """A beat is judged with its lookalikes: beats from one focus share their shape and timing."""
    features: dict[str, Floats] = {}
    lent = {
        "QRS": ("before/near", "before/far", "pause", "P likeness", "QRS oddness", "width/typical"),
        "P": ("before/far", "before/slow", "jump", "pause", "P likeness"),
    }
    for name, part in {"QRS": slice(QRS.start, T.start + 12), "P": P}.items():
        values = _levelled(shapes[:, part], name)
        squares = (values**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * values @ values.T
        count = min(_LOOKALIKES, len(shapes))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        features |= {f"{name} kin's {key}": own[key][nearest].mean(axis=1) for key in lent[name]}
        if name == "QRS":
            features["kin"] = (distances < 0.2 * squares[:, None]).mean(axis=1)
    return features


def _levelled(values: Floats, wave: str) -> Floats:
    """Without their mean, and for P without the slope that the T wave before it leaves."""
    from scipy.signal import detrend

    return np.asarray(detrend(values, type="linear" if wave == "P" else "constant"))


def _size(values: Floats) -> Floats:
    return np.asarray(np.sqrt((values**2).mean(axis=1)) + 1e-4)


def _unit(values: Floats) -> Floats:
    return np.asarray(values / (_size(values)[:, None] * np.sqrt(values.shape[1])))


def _shifted(values: Floats, beats: int) -> Floats:
    """The values of so many beats earlier."""
    return values.take(np.arange(len(values)) - beats, axis=0, mode="clip")
