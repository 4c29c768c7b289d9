"""One night's time in bed, as a scorer's hypnogram or as a model's sampled ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.samples import Lights
from physiohmm.io.stages import UNSCORED, StageSet
from physiohmm.measures.bouts import Bouts
from physiohmm.measures.lights import in_bed
from physiohmm.measures.statistics import LONGEST_BRIDGED, MOST_UNSCORED, long_gaps
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations

REFERENCE, MODEL = "reference", "model"


@dataclass(frozen=True, eq=False)
class Night:
    """The epochs from lights-off to lights-on.

    Attributes
    ----------
    stages : StageSet
    start, epoch : float
        The first epoch's onset, and an epoch's length, in seconds.
    paths : ndarray, shape (paths, epochs)
        Stages. An unscored epoch is -1 in every path.
    """

    stages: StageSet
    start: float
    epoch: float
    paths: Integers

    @classmethod
    def of(
        cls,
        epochs: Annotations,
        paths: Integers,
        stages: StageSet,
        lights: Lights,
        before: int | None = None,
    ) -> Night:
        """Cut `paths` (paths, epochs) to the lights.

        Time in bed before the first of the `epochs` gets the stage `before`, or is unscored.
        """
        bed, epoch = in_bed(epochs, lights), float(epochs.durations[0])
        early = 0 if lights[0] is None else max(round((epochs.onsets[0] - lights[0]) / epoch), 0)
        stage = UNSCORED if before is None else before
        padded = np.pad(paths[:, bed], ((0, 0), (early, 0)), constant_values=stage)
        return cls(stages, float(epochs.onsets[0]) + epoch * (bed.start - early), epoch, padded)

    @property
    def minutes(self) -> float:
        """In one epoch."""
        return self.epoch / 60

    @cached_property
    def bouts(self) -> Bouts:
        return Bouts.of(self.paths, len(self.stages.names))


def by_source(outcome: Outcome) -> dict[str, Annotations]:
    """The model's labels, after the reference if there is one."""
    reference = {REFERENCE: outcome.reference} if outcome.reference else {}
    return reference | {MODEL: outcome.prediction.annotations}


def decoded_path(prediction: Prediction) -> Integers:
    """(1, epochs) the decoded stages, with -1 in the `unscored_epochs`."""
    return np.where(unscored_epochs(prediction), -1, prediction.annotations.labels)[None]


def sampled_paths(prediction: Prediction) -> Integers:
    """(paths, epochs) stages, with -1 in the `unscored_epochs`."""
    return np.where(unscored_epochs(prediction), -1, prediction.details["paths"])


def unscored_epochs(prediction: Prediction) -> Booleans:
    """(epochs,) True where the label is only the chain's guess, unless the gap is bridged.

    Gaps of up to a minute are bridged, unless together they are a large part of the night.
    """
    guessed = prediction.columns["missing"] & ~prediction.columns.get("scored", np.False_)
    epoch = float(prediction.annotations.durations[0])
    gaps = long_gaps(guessed, epoch)
    bridged = (guessed & ~gaps).sum()
    is_riddled = bridged > max(MOST_UNSCORED * len(guessed), LONGEST_BRIDGED / epoch)
    return np.asarray(guessed) if is_riddled else gaps


def defined(values: Floats) -> Floats:
    """Those of (paths,) that are not NaN. A measure that most paths lack is undefined: one NaN."""
    known = values[~np.isnan(values)]
    return known if 2 * len(known) > len(values) else np.full(1, np.nan)
