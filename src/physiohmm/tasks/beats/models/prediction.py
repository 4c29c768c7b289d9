"""What every model of beats gives."""

import numpy as np

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.models.estimator import Lattice
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import RATE
from physiohmm.tasks.beats.classes import LABELS
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.shapes import LAGS


def prediction_of(
    beats: Beats, labels: Integers, probabilities: Floats, **alternatives: Integers
) -> Prediction:
    """The beats' classes, with each class's typical shape and a strip for the report."""
    typical = np.full((len(LABELS), len(LAGS)), np.nan, np.float32)
    for label in np.unique(labels[~beats.missing]):
        typical[label] = np.median(beats.shapes[(labels == label) & ~beats.missing], axis=0)
    details: dict[str, Array] = {
        **beats.strip,
        "typical": typical,
        "typical_times": LAGS / RATE,
        "detected": np.array(beats.detected),
        "unusable": beats.unusable,
    }
    classes = Annotations(beats.times, np.zeros(len(labels)), labels, LABELS)
    return Prediction(classes, probabilities, alternatives, {"missing": beats.missing}, details)


def decoded_beats(beats: Beats, lattice: Lattice, decoder: str) -> Prediction:
    """The prediction of a model with a chain over successive beats."""
    no_chain = lattice.no_chain.argmax(axis=1)
    if not len(beats.times):
        return prediction_of(beats, no_chain, lattice.no_chain, no_chain=no_chain)
    probabilities = lattice.posteriors()
    labels = lattice.viterbi() if decoder == "viterbi" else probabilities.argmax(axis=1)
    return prediction_of(beats, labels, probabilities, no_chain=no_chain)
