"""The built-in model for one EEG channel: what it needs, and how it adapts to a new night."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.io.records import Facts
from physiohmm.io.samples import Sample
from physiohmm.io.stages import StageSet, merge_map, stage_set
from physiohmm.models.classifiers.network import log_softmax
from physiohmm.models.estimator import Lattice
from physiohmm.models.settings import Given, register_kind
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.bands import BAND_NAMES, PASS_BAND
from physiohmm.tasks.sleep.models.predictor import SleepPredictor

PATH = Path(__file__).with_name("builtin.npz")
EPOCH = 30.0
SLOWEST_RATE = 2 * PASS_BAND[1]
FEATURES = tuple(f"eeg1_{name}" for name in BAND_NAMES)


@register_kind
class Pretrained(Given):
    """The built-in model for one EEG channel of any gain."""

    kind: Literal["pretrained"] = "pretrained"
    decoder: Literal["viterbi", "posterior"] = "posterior"
    """The most probable path, or each step's most probable label."""

    @property
    def model_path(self) -> Path:
        return PATH

    @property
    def origin(self) -> str:
        return "the built-in one for one EEG channel"

    @property
    def knows_subjects_by_name(self) -> bool:
        return True  # They bear Sleep-EDF's names, such as SC400.

    @property
    def needs(self) -> set[str]:
        return {"beta-band"}

    def recording_fault(self, facts: Facts) -> str | None:
        return (
            rate_fault(facts.channels[0].name, facts.channels[0].rate) if facts.channels else None
        )


def study_fault(samples: Sequence[Sample], stages: StageSet, epoch: float) -> str | None:
    """Why the built-in model cannot serve a study, if so."""
    if lacking := [sample.recording for sample in samples if "eeg" not in sample.channels]:
        return f"the built-in model needs a `signal` with an `eeg` channel; {lacking[0]!r} has none"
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


@stored
@dataclass(eq=False, repr=False)
class AdaptiveSleepPredictor(SleepPredictor):
    """A hybrid that expects long wake around the night, and can learn from scored epochs.

    Attributes
    ----------
    wake_margin : int
        Epochs around the sleep period that count for scaling, as in the training nights.
    persistent_sleep : int
        Epochs of unbroken sleep that open or close the sleep period.
    correction_penalty, correction_weight : float
        The ridge penalty of the correction that scored epochs teach, and its weight in decoding.
    """

    wake_margin: int = 60
    persistent_sleep: int = 10
    correction_penalty: float = 3.0
    correction_weight: float = 0.15

    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        night = self.sequence(features)
        lattice = self.estimator.lattice(night)
        # Features are scaled within the night, so a day of wake around it must not count.
        period = self._sleep_period(_posteriors(lattice, possible), np.isnan(night[:, 0]))
        if len(night[period]) < 0.9 * len(night):
            night = self.sequence(features, period)
            lattice = self.estimator.lattice(night)
        return lattice if possible is None else self._corrected(lattice, night, possible)

    def _sleep_period(self, posteriors: Floats, missing: Booleans) -> slice:
        run, margin = self.persistent_sleep, self.wake_margin
        asleep = np.convolve((posteriors[:, 0] < 0.5) & ~missing, np.ones(run))
        ends = np.flatnonzero(asleep >= run)
        return (
            slice(max(ends[0] - run - margin, 0), ends[-1] + margin + 1)
            if ends.size
            else slice(None)
        )

    def _corrected(self, lattice: Lattice, night: Floats, possible: Booleans) -> Lattice:
        """Add a logistic regression of where the person's scoring differs from the model's."""
        from scipy.optimize import minimize

        inputs, penalty = np.column_stack([np.ones(len(night)), night]), self.correction_penalty
        scored = possible.any(axis=1) & ~possible.all(axis=1) & ~np.isnan(night[:, 0])
        rows, right = inputs[scored], possible[scored]
        before = np.log(_posteriors(lattice, None)[scored] + 1e-6)

        def loss(flat: Floats) -> tuple[float, Floats]:
            chances = np.exp(log_softmax(before + rows @ flat.reshape(inputs.shape[1], -1)))
            hits = (chances * right).sum(axis=1, keepdims=True) + 1e-300
            gradient = (rows.T @ (chances - chances * right / hits)).ravel() + penalty * flat
            return float(penalty * flat @ flat / 2 - np.log(hits).sum()), gradient

        start = np.zeros(inputs.shape[1] * possible.shape[1])
        weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(inputs.shape[1], -1)
        correction = self.correction_weight * np.nan_to_num(inputs @ weights)
        return replace(lattice, log_scores=lattice.log_scores + correction[:, None])


def _posteriors(lattice: Lattice, possible: Booleans | None) -> Floats:
    if possible is not None:
        possible = possible | ~possible.any(axis=1, keepdims=True)
    return lattice.state_posteriors(possible)
