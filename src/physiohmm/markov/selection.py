"""Scores for choosing between models of different sizes."""

import numpy as np

from physiohmm.markov.batches import Allowed, Sequences
from physiohmm.markov.model import HiddenModel


def aic(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """Akaike's criterion on the training sequences; lower is better."""
    return 2 * model.n_parameters - 2 * float(model.log_likelihood(sequences, allowed).sum())


def bic(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """The Bayesian criterion on the training sequences; lower is better."""
    cost = model.n_parameters * float(np.log(_observed_steps(model, sequences)))
    return cost - 2 * float(model.log_likelihood(sequences, allowed).sum())


def held_out_likelihood(model: HiddenModel, sequences: Sequences, allowed: Allowed = None) -> float:
    """The log-likelihood per observed step of sequences not trained on; higher is better."""
    total = float(model.log_likelihood(sequences, allowed).sum())
    return total / _observed_steps(model, sequences)


def _observed_steps(model: HiddenModel, sequences: Sequences) -> int:
    """Every family encodes a missing step, and padding, as zeros."""
    rows = (batch.rows for batch in model.batches(sequences))
    return sum(int(own.reshape(-1, own.shape[-1]).any(axis=0).sum()) for own in rows)
