"""Setting up a sleep model, with defaults that suit the amount of training data."""

from typing import Any

from physiohmm.arrays import Floats
from physiohmm.models.classifiers.ensemble import Ensemble
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.conditional_chain import ConditionalChain
from physiohmm.models.estimator import ChainEstimator
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.hybrid import HybridEstimator
from physiohmm.models.settings import Generative, Hybrid
from physiohmm.models.training_set import TrainingSet, count_labelled
from physiohmm.quantization.projection import fit_scaling
from physiohmm.tasks.sleep.models.inputs import fit_inputs
from physiohmm.tasks.sleep.models.novelty import fit_novelty
from physiohmm.tasks.sleep.models.predictor import Nights, SleepPredictor, labels_of

_REACH = 3  # epochs
_EPOCHS_PER_STATE = 2000
_MOST_STATES = {"discrete": 3, "mealy": 2, "duration": 2}  # for each stage; 1 for other kinds


def new_sleep_predictor(
    settings: Generative | Hybrid | ScikitLearn,
    nights: Nights,
    labels: tuple[str, ...],
    epoch: float,
) -> tuple[SleepPredictor, TrainingSet[Floats]]:
    """An untrained model with its inputs fitted to the nights, and what it is to learn from."""
    estimator: ChainEstimator[Any, Floats, Any, Any]
    reach = _REACH if settings.context else 0
    if isinstance(settings, Generative):
        estimator = HMMEstimator(_with_defaults(settings, nights, len(labels)))
    elif isinstance(settings, Hybrid):  # Its networks look at the neighbours themselves.
        estimator, reach = (
            HybridEstimator(settings, Ensemble(), ConditionalChain.of(len(labels))),
            0,
        )
    else:
        estimator = settings.estimator(len(labels))
    tables, has_classifier = (
        [night.features for night in nights],
        not isinstance(settings, Generative),
    )
    inputs = fit_inputs(tables, absolute=settings.amplitude == "absolute", ranked=has_classifier)
    predictor = SleepPredictor(estimator, epoch, inputs, fit_novelty(inputs, tables), reach)
    if has_classifier:
        unscaled = predictor.training_set(nights, labels)
        predictor.scaling = fit_scaling(unscaled.sample(unscaled.sequences))
    return predictor, predictor.training_set(nights, labels)


def _with_defaults(settings: Generative, nights: Nights, n_stages: int) -> Generative:
    scored = count_labelled(labels_of(nights))
    supervised, plenty = (
        settings.supervised and scored > 0,
        scored // (_EPOCHS_PER_STATE * n_stages),
    )
    per_stage = min(1 + plenty, _MOST_STATES.get(settings.kind, 1))
    return settings.filled(
        {
            "states": per_stage if supervised else n_stages * (2 if scored else 1),
            "projection": supervised,
            "components": 2 if plenty else 1,
            "covariance": "full" if settings.projection or supervised else "diagonal",
            "evidence_weight": 0.5 if supervised else 1.0,
        }
    )
