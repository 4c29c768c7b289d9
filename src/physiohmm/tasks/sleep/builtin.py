"""The built-in model for one EEG channel: what it needs, and how it meets a new night."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.models.network import log_softmax
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.bands import BAND_NAMES, PASS_BAND
from physiohmm.tasks.sleep.hybrid import HybridStager
from physiohmm.tasks.sleep.stages import StageSet, merge_map, stage_set
from physiohmm.tasks.sleep.staging import Lattice

PATH = Path(__file__).with_name("builtin.npz")
EPOCH = 30.0
SLOWEST_RATE = 2 * PASS_BAND[1]
FEATURES = tuple(f"eeg1_{name}" for name in BAND_NAMES)

_WAKE_MARGIN = 60  # epochs around sleep, as in the training nights
_PERSISTENT = 10  # epochs of unbroken sleep
_PENALTY, _WEIGHT = 3.0, 0.15


def fault(stages: StageSet, epoch: float) -> str | None:
    """Why the built-in model cannot serve a study, if so."""
    try:
        merge_map(stage_set("aasm"), stages)
    except InputError:
        return "the built-in model gives the AASM stages, or coarser ones"
    return None if epoch == EPOCH else f"the built-in model needs an `epoch` of {EPOCH:g} s"


def rate_fault(channel: str, rate: float) -> str | None:
    """Why the built-in model cannot stage an EEG that is sampled at `rate` Hz, if so."""
    if rate >= SLOWEST_RATE:
        return None
    return (
        f"{channel!r} is sampled at {rate:g} Hz, and the built-in model needs an EEG of at least "
        f"{SLOWEST_RATE:g} Hz, since it reads the beta band"
    )


@dataclass(frozen=True, eq=False)
class BuiltinStager(HybridStager):
    """A hybrid that expects long wake around the night, and can learn from scored epochs."""

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        night = self.scale(features)
        lattice = self.lattice_of(night)
        # Features are scaled within the night, so a day of wake around it must not count.
        period = _sleep_period(_posteriors(lattice, possible), np.isnan(night[:, 0]))
        if len(night[period]) < 0.9 * len(night):
            night = self.scale(features, period)
            lattice = self.lattice_of(night)
        return lattice if possible is None else _taught(lattice, night, possible)


def _taught(lattice: Lattice, night: Floats, possible: Booleans) -> Lattice:
    """Add a linear correction that explains where the person's scoring differs from the model's."""
    from scipy.optimize import minimize

    inputs = np.column_stack([np.ones(len(night)), night])
    scored = possible.any(axis=1) & ~possible.all(axis=1) & ~np.isnan(night[:, 0])
    rows, right = inputs[scored], possible[scored]
    before = np.log(_posteriors(lattice, None)[scored] + 1e-6)

    def loss(flat: Floats) -> tuple[float, Floats]:
        chances = np.exp(log_softmax(before + rows @ flat.reshape(inputs.shape[1], -1)))
        hits = (chances * right).sum(axis=1, keepdims=True) + 1e-300
        gradient = (rows.T @ (chances - chances * right / hits)).ravel() + _PENALTY * flat
        return float(_PENALTY * flat @ flat / 2 - np.log(hits).sum()), gradient

    start = np.zeros(inputs.shape[1] * possible.shape[1])
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(inputs.shape[1], -1)
    nodes = _WEIGHT * np.nan_to_num(inputs @ weights)
    return replace(lattice, observations=lattice.observations + nodes[:, None])


def _posteriors(lattice: Lattice, possible: Booleans | None) -> Floats:
    if possible is not None:
        possible = possible | ~possible.any(axis=1, keepdims=True)
    return lattice.model.posteriors([lattice.observations], [possible])[0]


def _sleep_period(posteriors: Floats, missing: Booleans) -> slice:
    asleep = np.convolve((posteriors[:, 0] < 0.5) & ~missing, np.ones(_PERSISTENT))
    ends = np.flatnonzero(asleep >= _PERSISTENT)
    if not ends.size:
        return slice(None)
    return slice(max(ends[0] - _PERSISTENT - _WAKE_MARGIN, 0), ends[-1] + _WAKE_MARGIN + 1)
