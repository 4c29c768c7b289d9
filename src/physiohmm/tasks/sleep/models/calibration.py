"""Calibrating a sleep model of any kind on nights that models like it never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.records import Example, labels_of
from physiohmm.models.calibration import Opinions, fit_calibration
from physiohmm.models.path_fitting import ScoredRecording, fit_path_model
from physiohmm.models.path_model import looks_of
from physiohmm.models.training_set import count_labelled
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.models.inputs import Inputs
from physiohmm.tasks.sleep.models.predictor import Nights, SleepPredictor

_MOST_SUBJECTS = 60
_EPOCHS_PER_SUBJECT = 3000  # No further night of a subject is taken after so many.
_NIGHTS_WITH_A_LOSS = 48


@dataclass(frozen=True)
class _HeldOutNight:
    """`labels` are -1 where the model has no signal."""

    opinions: Opinions
    labels: Integers
    night: Example[FeatureTable]
    is_intact: bool


def calibrate(
    model: SleepPredictor, examples: Nights, held_out: Sequence[tuple[SleepPredictor, Nights]]
) -> dict[str, Floats]:
    """Give `model` its calibration and path model, unless its `examples` have no labels.

    Returns the calibrated probabilities of the held-out nights that it used, by name.
    """
    if not (n_labelled := count_labelled(labels_of(examples))):
        return {}
    nights = list(_held_out_nights(held_out, model.inputs))
    n_subjects = len({held.night.subject for held in nights})
    opinions, labels = [night.opinions for night in nights], [night.labels for night in nights]
    usual = model.usual_calibration(examples[0].features, n_labelled)
    model.calibration = fit_calibration(opinions, labels, n_subjects, usual)
    scored, evidence = [], {}
    for held in (held for held in nights if held.is_intact):
        probabilities = model.calibration(held.opinions)
        looks = looks_of(probabilities, model.inputs(held.night.features))
        scored.append(ScoredRecording(probabilities, looks, held.labels, held.night.subject))
        missing = model.inputs.missing(held.opinions.lost)[:, None]
        evidence[held.night.recording] = np.where(missing, np.nan, probabilities).astype(np.float32)
    n_labels, n_inputs = len(model.estimator.labels), model.inputs(examples[0].features).shape[1]
    model.path_model = fit_path_model(scored, n_labels, n_labels * n_inputs)
    return evidence


def _held_out_nights(
    held_out: Sequence[tuple[SleepPredictor, Nights]], inputs: Inputs
) -> Iterator[_HeldOutNight]:
    """Each scored night as it is, and again without one channel after another in turn."""
    scored = [(model, night) for model, nights in held_out for night in nights if night.reference]
    subjects = sorted({night.subject for _, night in scored})
    room = dict.fromkeys(
        subjects[:: 1 + len(subjects) // (_MOST_SUBJECTS + 1)], _EPOCHS_PER_SUBJECT
    )
    pairs = []
    for model, night in scored:
        if room.get(night.subject, 0) > 0:
            room[night.subject] -= len(night.features.onsets)
            pairs.append((model, night))
    for number, (model, night) in enumerate(pairs):
        yield _held_out_night(model, night, inputs, None)
        n_channels = len(inputs.channels)
        n_losses = min(-(-_NIGHTS_WITH_A_LOSS // len(pairs)), n_channels) if n_channels > 1 else 0
        for loss in range(number * n_losses, (number + 1) * n_losses):
            yield _held_out_night(model, night, inputs, np.arange(n_channels) == loss % n_channels)


def _held_out_night(
    model: SleepPredictor, night: Example[FeatureTable], inputs: Inputs, lost: Booleans | None
) -> _HeldOutNight:
    """`inputs` are the final model's, which may know a channel that this `model` never had."""
    features = night.features if lost is None else inputs.without(night.features, lost)
    opinions = model.opinions(features, model.lattice(features))
    labels = np.where(model.inputs.missing(opinions.lost), -1, *labels_of([night]))
    opinions = replace(opinions, lost=inputs.lost_channels(features))
    return _HeldOutNight(opinions, labels, night, lost is None)
