"""Setting up a model of events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io.features import matching_features
from physiohmm.io.records import Example, labels_of
from physiohmm.models.classifiers.ensemble import Ensemble
from physiohmm.models.classifiers.network_training import STEPS_PER_UPDATE
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.conditional_chain import ConditionalChain
from physiohmm.models.estimator import ChainEstimator
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.hybrid import HybridEstimator
from physiohmm.models.settings import Generative, Hybrid
from physiohmm.models.training_set import TrainingSet
from physiohmm.quantization.projection import fit_scaling
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.events.features.extract import FEWEST_INTERVALS, P_WAVES, PREFIXES, REGULARITY
from physiohmm.tasks.events.known import AF, KnownEvent, only_known
from physiohmm.tasks.events.models.augmentation import augmented
from physiohmm.tasks.events.models.predictor import EventPredictor, Recordings
from physiohmm.tasks.events.models.signs import RECURRING_P_WAVES, REGULAR_BENEATH_ECTOPY

_GENERATIVE = {
    "states": 2,
    "projection": True,
    "components": 1,
    "covariance": "full",
}
_SIGNS = (RECURRING_P_WAVES, REGULAR_BENEATH_ECTOPY)
_NEARLY_ALL = 0.95
_REACH = 3  # steps
_UPDATES, _MOST_PASSES = 400, 60
_AUGMENTED_STEPS, _MOST_COPIES = 100_000, 4
_STEPS_FOR_A_MEDIAN = 60


def new_event_predictor(
    settings: Generative | Hybrid | ScikitLearn,
    recordings: Recordings,
    labels: tuple[str, ...],
    epoch: float,
    rng: np.random.Generator,
) -> tuple[EventPredictor, TrainingSet[Floats]]:
    """An untrained model, and what it is to learn from."""
    known = np.concatenate(labels_of(recordings))
    counts = np.bincount(known[known >= 0], minlength=len(labels))
    if not counts.all():
        raise InputError(
            f"no step of the training recordings is labelled {labels[counts.argmin()]!r}; check "
            "`events` against the annotations, and `epoch` against the episodes' lengths"
        )
    tables = [recording.features for recording in recordings]
    event = only_known(labels[1:]) if tables[0].beats is not None else None
    names = _usual_features(tables[0], event)
    if settings.features is not None:
        names = tuple(matching_features(tables[0].names, settings.features))
    if event is AF:  # Its features span a minute already, and more would hide short episodes.
        settings = settings.filled({"context": False})
    shortest = min(int((~table.missing).sum()) for table in tables)
    predictor = EventPredictor(
        _estimator(settings, len(labels), int(counts.sum())),
        epoch,
        names,
        _required(tables, names),
        # Fibrillation may last a whole recording, whose median then says nothing of the patient.
        fewest_steps=0 if event is AF else int(np.clip(shortest // 2, 1, _STEPS_FOR_A_MEDIAN)),
        reach=_REACH if settings.context and not isinstance(settings, Hybrid) else 0,
        signs=tuple(sign for sign in _SIGNS if event is AF and sign.feature not in names),
    )
    if not isinstance(settings, Generative):
        unscaled = predictor.training_set(recordings, labels)
        predictor.scaling = fit_scaling(unscaled.sample(unscaled.sequences))
    data = predictor.training_set(recordings, labels)
    if event and isinstance(settings, Hybrid):
        copies = list(_copies(recordings, event, epoch, rng))
        data = replace(data, augmented=predictor.training_set(copies, labels))
    return predictor, data


def _usual_features(table: FeatureTable, event: KnownEvent | None) -> tuple[str, ...]:
    """All, but for the measured ones in which a known event does not show."""
    if event is None:
        return table.names
    others = (P_WAVES, REGULARITY, *(prefix for prefix in PREFIXES if prefix != event.prefix))
    return tuple(name for name in table.names if not name.startswith(others))


def _required(tables: Sequence[FeatureTable], names: tuple[str, ...]) -> tuple[str, ...]:
    """Those that nearly every usable step has, but for the signs, which come and go in any ECG."""
    known = np.concatenate([~np.isnan(table.values_of(names)) for table in tables])
    is_usual = known.sum(axis=0) >= _NEARLY_ALL * known.any(axis=1).sum()
    usual = (name for name, keep in zip(names, is_usual, strict=True) if keep)
    return tuple(name for name in usual if name not in (P_WAVES, REGULARITY))


def _estimator(
    settings: Generative | Hybrid | ScikitLearn, n_labels: int, n_labelled: int
) -> ChainEstimator[Any, Floats, Any, Any]:
    if isinstance(settings, Generative):
        return HMMEstimator(settings.filled(_GENERATIVE))
    if isinstance(settings, ScikitLearn):
        return settings.estimator(n_labels)
    passes = min(-(-_UPDATES * STEPS_PER_UPDATE // n_labelled), _MOST_PASSES)
    classifier = Ensemble(drift=0.3, noise=0.4)
    chain = ConditionalChain.of(n_labels)
    return HybridEstimator(settings.filled({"passes": passes}), classifier, chain)


def _copies(
    recordings: Recordings, event: KnownEvent, epoch: float, rng: np.random.Generator
) -> Iterator[Example[FeatureTable]]:
    n_steps = sum(len(recording.features.onsets) for recording in recordings)
    for recording in [*recordings] * min(-(-_AUGMENTED_STEPS // n_steps), _MOST_COPIES):
        beats = recording.features.beats
        if beats is not None and len(beats) > FEWEST_INTERVALS:
            yield replace(recording, features=augmented(recording.features, event, epoch, rng))
