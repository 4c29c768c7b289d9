"""Setting up a sleep model, with defaults that suit the amount of training data."""

from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.features import matching_features
from physiohmm.io.records import labels_of
from physiohmm.io.stages import StageSet
from physiohmm.models.classifiers.ensemble import Ensemble
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.conditional_chain import ConditionalChain
from physiohmm.models.estimator import ChainEstimator
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.hybrid import HybridEstimator
from physiohmm.models.imputation import fit_imputer
from physiohmm.models.settings import Generative, Hybrid, Trained
from physiohmm.models.training_set import TrainingSet, count_labelled
from physiohmm.quantization.projection import fit_scaling
from physiohmm.tasks.predictor import AnyEstimator
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.models.augmentation import shortened_or_with_lost_channels
from physiohmm.tasks.sleep.models.inputs import fit_inputs
from physiohmm.tasks.sleep.models.novelty import fit_novelty
from physiohmm.tasks.sleep.models.predictor import (
    CHANGE_PENALTY,
    Nights,
    SleepPredictor,
    Start,
)

_REACH = 3  # epochs
_EPOCHS_PER_STATE = 2000
# With fewer, further features would teach a network to tell the subjects apart, not the stages.
_EPOCHS_FOR_NEW_INPUTS = 5000
_FREE_CODEWORDS = 16  # In a finer codebook, some codewords would be one person's.
_MOST_STATES = {"discrete": 3, "mealy": 2, "duration": 2}  # for each stage; 1 for other kinds


def new_sleep_predictor(
    settings: Generative | Hybrid | ScikitLearn,
    nights: Nights,
    stages: StageSet,
    epoch: float,
    rng: np.random.Generator,
) -> tuple[SleepPredictor, TrainingSet[Floats]]:
    """An untrained model with its inputs fitted to the nights, and what it is to learn from."""
    if settings.features is not None:
        names = matching_features(nights[0].features.names, settings.features)
        nights = [replace(night, features=night.features.only(names)) for night in nights]
    tables, labels = [night.features for night in nights], stages.names
    is_generative = isinstance(settings, Generative)
    is_free, is_absolute = _has_free_states(settings, nights), settings.amplitude == "absolute"
    inputs = fit_inputs(tables, absolute=is_absolute, ranked=is_free or not is_generative)
    if is_free and not is_absolute:
        # A feature's level and spread tell who is sleeping, and free states would follow them.
        inputs = replace(inputs, plain=np.zeros_like(inputs.plain))
    estimator, start = _estimator(settings, nights, len(labels)), None
    if isinstance(settings, Hybrid):
        start = builtin.start_for(nights, stages, epoch, settings.pretrained)
        estimator.settings = settings.filled({"pretrained": start is not None})
    predictor = SleepPredictor(estimator, epoch, inputs, fit_novelty(inputs, tables), start=start)
    plain = predictor.training_set(nights, labels)
    known = plain.sample(plain.labels)
    predictor.imputer = fit_imputer(plain.sample(plain.sequences), known, plain.shrinkage)
    if isinstance(settings, Hybrid):  # Its networks look at the neighbours themselves.
        predictor.shows_conditions = True
    elif settings.context:
        predictor.reach = _REACH
    if not is_generative:
        predictor.change_penalty = CHANGE_PENALTY
        unscaled = predictor.training_set(nights, labels)
        predictor.scaling = fit_scaling(unscaled.sample(unscaled.sequences))
    data = predictor.training_set(nights, labels)
    if isinstance(settings, Hybrid):
        copies = shortened_or_with_lost_channels(nights, inputs, rng)
        data = replace(data, augmented=predictor.training_set(copies, labels))
        if start:
            _fine_tune(estimator, start, data)
    return predictor, data


def _fine_tune(estimator: AnyEstimator, start: Start, data: TrainingSet[Floats]) -> None:
    """Begin with the start's networks, unless the settings ask for others."""
    trained = start.predictor.estimator
    assert isinstance(estimator, HybridEstimator)
    assert isinstance(trained, HybridEstimator)
    assert isinstance(trained.classifier, Ensemble)
    settings, n_inputs = estimator.settings, data.sequences[0].shape[1]
    if settings.hidden == trained.settings.hidden and settings.context is not False:
        networks = trained.classifier.networks
        if data.n_labelled < _EPOCHS_FOR_NEW_INPUTS:
            n_inputs = networks[0].n_inputs
        adapted = [network.adapted(n_inputs, start.places, len(data.names)) for network in networks]
        estimator.classifier = Ensemble(networks=adapted)
        estimator.chain = ConditionalChain.of(len(data.names), network_weight=1.0)


def _estimator(
    settings: Generative | Hybrid | ScikitLearn, nights: Nights, n_stages: int
) -> ChainEstimator[Any, Floats, Any, Any]:
    if isinstance(settings, Generative):
        return HMMEstimator(_with_defaults(settings, nights, n_stages))
    if isinstance(settings, Hybrid):
        return HybridEstimator(settings, Ensemble(is_brief=True), ConditionalChain.of(n_stages))
    return settings.estimator(n_stages)


def _has_free_states(settings: Trained, nights: Nights) -> bool:
    if not isinstance(settings, Generative):
        return False
    return not (settings.supervised and count_labelled(labels_of(nights)))


def _with_defaults(settings: Generative, nights: Nights, n_stages: int) -> Generative:
    scored = count_labelled(labels_of(nights))
    supervised = not _has_free_states(settings, nights)
    plenty = scored // (_EPOCHS_PER_STATE * n_stages)
    per_stage = min(1 + plenty, _MOST_STATES.get(settings.kind, 1))
    return settings.filled(
        {
            "states": per_stage if supervised else n_stages * (2 if scored else 1),
            "codewords": None if supervised else _FREE_CODEWORDS,
            "projection": supervised,
            "components": 2 if plenty else 1,
            "covariance": "full" if settings.projection or supervised else "diagonal",
            "evidence_weight": 0.5 if supervised else 1.0,
        }
    )
