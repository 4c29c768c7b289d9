"""Scores for choosing between models of different sizes."""

import numpy as np

from physiohmm.markov.batches import Allowed, Sequences
from physiohmm.markov.model import HiddenModel


def aic(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """Compute Akaike's information criterion (AIC).

    Parameters
    ----------
    model : HiddenModel
        A trained model.
    sequences : list of array-like
        Its training sequences.
    allowed : list of (time, states) bool arrays, optional
        The states that each step may take. None in the list leaves a sequence free.

    Returns
    -------
    float
        2 * parameters - 2 * log-likelihood. Lower is better.
    """
    return 2 * model.n_parameters - 2 * float(model.log_likelihood(sequences, allowed).sum())


def bic(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """Compute the Bayesian information criterion (BIC).

    Parameters
    ----------
    model : HiddenModel
        A trained model.
    sequences : list of array-like
        Its training sequences.
    allowed : list of (time, states) bool arrays, optional
        The states that each step may take. None in the list leaves a sequence free.

    Returns
    -------
    float
        log(observed steps) * parameters - 2 * log-likelihood. Lower is better.
    """
    cost = model.n_parameters * float(np.log(_observed_steps(model, sequences)))
    return cost - 2 * float(model.log_likelihood(sequences, allowed).sum())


def held_out_likelihood(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """Compute the log-likelihood per observed step of held-out data.

    Parameters
    ----------
    model : HiddenModel
        A trained model.
    sequences : list of array-like
        Sequences that it was not trained on.
    allowed : list of (time, states) bool arrays, optional
        The states that each step may take. None in the list leaves a sequence free.

    Returns
    -------
    float
        Higher is better.
    """
    total = float(model.log_likelihood(sequences, allowed).sum())
    return total / _observed_steps(model, sequences)


def _observed_steps(model: HiddenModel, sequences: Sequences) -> int:
    """Count the steps that are not missing or padding, which are encoded as zeros."""
    rows = (batch.rows for batch in model.batches(sequences))
    return sum(int(encoded.reshape(-1, encoded.shape[-1]).any(axis=0).sum()) for encoded in rows)
