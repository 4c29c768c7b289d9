"""The built-in model: what it needs, and how it adapts to a new night."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import stored
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.io.stages import StageSet, merge_map, stage_set
from physiohmm.models.estimator import Lattice
from physiohmm.signals.sketches import LEAST_KNOWN, Sketch, hypnogram_sketch, table_sketch
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.bands import BAND_NAMES, BANDS, PASS_BAND
from physiohmm.tasks.sleep.models.predictor import Nights, SleepPredictor, Start
from physiohmm.tasks.trained import TrainedModel

PATH = Path(__file__).with_name("builtin.npz")
EPOCH = 30.0
SLOWEST_RATE = 2 * PASS_BAND[1]
FEATURES = tuple(f"eeg1_{name}" for name in BAND_NAMES)
EOG_NAMES = ("log_delta", "log_theta", "log_alpha", "delta_over_theta", "theta_over_alpha")
OPTIONAL = (*(f"eeg2_{name}" for name in BAND_NAMES), *(f"eog1_{name}" for name in EOG_NAMES))


def study_fault(samples: Sequence[Sample], stages: StageSet, epoch: float) -> str | None:
    """Why the built-in model cannot serve a study, if so."""
    if lacking := [sample.recording for sample in samples if "eeg" not in sample.channels]:
        return f"the built-in model needs a `signal` with an `eeg` channel; {lacking[0]!r} has none"
    return scoring_fault(stages, epoch)


def rate_fault(channel: str, rate: float) -> str | None:
    """Why the built-in model cannot stage an EEG that is sampled at `rate` Hz, if so."""
    if rate >= SLOWEST_RATE:
        return None
    return (
        f"{channel!r} is sampled at {rate:g} Hz, and the built-in model needs an EEG of at least "
        f"{SLOWEST_RATE:g} Hz, since it reads the beta band"
    )


def predictor() -> AdaptiveSleepPredictor:
    """The built-in model, read from its file."""
    model = TrainedModel.load(PATH).predictor
    assert isinstance(model, AdaptiveSleepPredictor)
    return model


def start_for(nights: Nights, stages: StageSet, epoch: float, wanted: bool | None) -> Start | None:
    """The built-in model as the start of one for these nights, if it can be and may be.

    Raises InputError if it is `wanted` and cannot be.
    """
    if wanted is False:
        return None
    fault = scoring_fault(stages, epoch)
    if not any(map(_has_bands, (night.features for night in nights))):
        fault = f"the built-in model needs an EEG of at least {SLOWEST_RATE:g} Hz"
    if not fault:
        model = predictor()
        if not (known := next(filter(model.knows, nights), None)):
            return Start(model, merge_map(stage_set("aasm"), stages))
        fault = f"the built-in model was trained on the subject of {known.recording!r}"
    if wanted:
        raise InputError(f"{fault}; remove `pretrained: true`")
    return None


def _has_bands(table: FeatureTable) -> bool:
    is_named = set(FEATURES) <= set(table.names)
    return is_named and bool(np.isfinite(table.values_of(FEATURES)).all(axis=1).any())


def scoring_fault(stages: StageSet, epoch: float, model: str = "the built-in model") -> str | None:
    """Why a model of the AASM's stages and epochs cannot give these, if so."""
    try:
        merge_map(stage_set("aasm"), stages)
    except InputError:
        return f"{model} gives the AASM stages, or coarser ones"
    return None if epoch == EPOCH else f"{model} needs an `epoch` of {EPOCH:g} s"


def night_sketches(night: Example[FeatureTable]) -> list[Sketch]:
    """Fingerprints of a night's hypnogram and of each EEG's band powers, whatever it is called."""
    table = night.features
    leads = [[f"{lead}_log_{band}" for band in BANDS] for lead in ("eeg1", "eeg2")]
    sketches = [table_sketch(table.values_of(n)) for n in leads if set(n) <= set(table.names)]
    return sketches + ([hypnogram_sketch(night.reference.labels)] if night.reference else [])


@stored
@dataclass(eq=False, repr=False)
class AdaptiveSleepPredictor(SleepPredictor):
    """A hybrid that expects long wake around the night, and knows its own training nights.

    Attributes
    ----------
    wake_margin : int
        Epochs around the sleep period that count for scaling, as in the training nights.
    persistent_sleep : int
        Epochs of unbroken sleep that open or close the sleep period.
    subjects : tuple of str
        The training subjects' public names.
    sketch : ndarray, shape (hashes,)
        Some of the `night_sketches` of each training night.
    """

    wake_margin: int = 60
    persistent_sleep: int = 10
    subjects: tuple[str, ...] = ()
    sketch: Sketch = field(default_factory=lambda: np.empty(0, np.uint64))

    def knows(self, example: Example[FeatureTable]) -> bool:
        if example.subject in self.subjects:
            return True
        hashes = np.concatenate([self.sketch[:0], *night_sketches(example)])
        return bool(np.isin(hashes, self.sketch).sum() >= LEAST_KNOWN)

    def lattice(self, features: FeatureTable) -> Lattice:
        night = self.sequence(features)
        lattice = self.estimator.lattice(night)
        # Features are scaled within the night, so a day of wake around it must not count.
        period = self._sleep_period(lattice.posteriors(), np.isnan(night[:, 0]))
        if len(night[period]) < 0.9 * len(night):
            return self.estimator.lattice(self.sequence(features, period))
        return lattice

    def _sleep_period(self, posteriors: Floats, missing: Booleans) -> slice:
        run, margin = self.persistent_sleep, self.wake_margin
        asleep = np.convolve((posteriors[:, 0] < 0.5) & ~missing, np.ones(run))
        ends = np.flatnonzero(asleep >= run)
        return (
            slice(max(ends[0] - run - margin, 0), ends[-1] + margin + 1)
            if ends.size
            else slice(None)
        )
