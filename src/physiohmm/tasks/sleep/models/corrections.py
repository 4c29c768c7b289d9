"""Carrying a person's scoring of some epochs over to the rest of the night."""

import numpy as np

from physiohmm.arrays import Booleans, Floats
from physiohmm.models.classifiers.network import log_softmax
from physiohmm.quantization.projection import fit_scaling

_PENALTY = 10.0


def corrected(probabilities: Floats, features: Floats, possible: Booleans) -> Floats:
    """Add a ridge logistic regression of where the scoring differs from the model's.

    Parameters
    ----------
    probabilities : ndarray, shape (epochs, labels)
    features : ndarray, shape (epochs, features)
        With NaN where unknown.
    possible : ndarray, shape (epochs, labels)
        The labels that the scoring leaves open.

    Returns
    -------
    ndarray, shape (epochs, labels)
    """
    from scipy.optimize import minimize

    standard = fit_scaling(features)(features)
    has_signal = ~np.isnan(standard[:, 0])
    inputs = (
        np.column_stack([np.ones(len(standard)), np.nan_to_num(standard)]) * has_signal[:, None]
    )
    scored = possible.any(axis=1) & ~possible.all(axis=1) & has_signal
    rows, right, before = inputs[scored], possible[scored], np.log(probabilities + 1e-6)

    def loss(flat: Floats) -> tuple[float, Floats]:
        chances = np.exp(log_softmax(before[scored] + rows @ flat.reshape(inputs.shape[1], -1)))
        hits = (chances * right).sum(axis=1, keepdims=True) + 1e-300
        gradient = (rows.T @ (chances - chances * right / hits)).ravel() + _PENALTY * flat
        return float(_PENALTY * flat @ flat / 2 - np.log(hits).sum()), gradient

    start = np.zeros(inputs.shape[1] * possible.shape[1])
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(inputs.shape[1], -1)
    return np.exp(log_softmax(before + inputs @ weights))
