"""One model per class: classifying sequences, and cutting a long one into stretches."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.batches import Sequences
from physiohmm.markov.emissions.scores import Scores
from physiohmm.markov.hmm import HMM
from physiohmm.markov.model import HiddenModel, ImpossibleSequenceError
from physiohmm.markov.probability import distributions, log, normalised
from physiohmm.markov.semiring import LOG

Scoring = Literal["likelihood", "best_path"]


class Stretch(NamedTuple):
    """A labelled segment of a sequence.

    Attributes
    ----------
    start, stop : int
        It covers steps start to stop - 1.
    label : str
        The name of its class.
    """

    start: int
    stop: int
    label: str


@dataclass(frozen=True, eq=False)
class Bank:
    """A classifier of sequences with one HMM per class.

    Parameters
    ----------
    models : mapping of str to HiddenModel
        The model of each class, of any kind.
    priors : (classes,), optional
        Class probabilities in the order of `models`; by default equal.
    """

    models: Mapping[str, HiddenModel]
    priors: Floats | None = None

    def __post_init__(self) -> None:
        if not self.models or len(self._priors) != len(self.models):
            raise ValueError("a bank needs at least one model, and one prior for each")

    def __repr__(self) -> str:
        return f"Bank(n_classes={len(self.models)}, classes={reprlib.repr(list(self.models))})"

    @property
    def _priors(self) -> Floats:
        equal = np.ones(len(self.models)) / len(self.models)
        return distributions(equal if self.priors is None else self.priors, "priors", 1)

    def scores(self, sequences: Sequences, by: Scoring = "likelihood") -> Floats:
        """Compute log P(class) + log P(sequence | class).

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        by : {"likelihood", "best_path"}
            Score all paths (forward algorithm), or the best one (Viterbi).

        Returns
        -------
        (sequences, classes)
            In the order of `models`.
        """
        score = {
            "likelihood": HiddenModel.log_likelihood,
            "best_path": HiddenModel.best_path_log_probability,
        }[by]
        columns = [score(model, sequences) for model in self.models.values()]
        return np.column_stack(columns) + log(self._priors)

    def probabilities(self, sequences: Sequences, by: Scoring = "likelihood") -> Floats:
        """Compute P(class | sequence).

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        by : {"likelihood", "best_path"}
            Score all paths (forward algorithm), or the best one (Viterbi).

        Returns
        -------
        (sequences, classes)
            In the order of `models`. Rows sum to 1.
        """
        scores = self.scores(sequences, by)
        totals = LOG.total(scores, 1)
        if np.isinf(totals).any():
            raise ImpossibleSequenceError(f"no model can produce sequence {totals.argmin()}")
        return np.exp(scores - totals[:, None])

    def classify(self, sequences: Sequences, by: Scoring = "likelihood") -> list[str]:
        """Predict the most probable class of each sequence.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        by : {"likelihood", "best_path"}
            Score all paths (forward algorithm), or the best one (Viterbi).

        Returns
        -------
        list of str
            One class name for each sequence.
        """
        names = list(self.models)
        return [names[best] for best in self.probabilities(sequences, by).argmax(axis=1)]

    def segment(self, sequences: Sequences, switch: float = 0.01) -> list[list[Stretch]]:
        """Segment sequences by Viterbi decoding through the models, joined in a loop.

        Parameters
        ----------
        sequences : list of array-like
            Observations, each (time,) or (time, features), of any lengths.
        switch : float
            The probability, at each step in a final state, of moving to a class drawn from the
            priors.

        Returns
        -------
        list of list of Stretch
            The segments of each sequence. The first and the last may be incomplete.
        """
        if not 0 < switch < 1:
            raise ValueError("switch must lie between 0 and 1")
        names, models = list(self.models), list(self.models.values())
        chains, emitters = zip(*(model.flattened() for model in models), strict=True)
        model_of_state = np.repeat(np.arange(len(models)), [chain.n_states for chain in chains])
        within = np.zeros((len(model_of_state), len(model_of_state)))
        entries, exits = np.zeros(len(model_of_state)), np.full(len(model_of_state), switch)
        for number, (model, chain) in enumerate(zip(models, chains, strict=True)):
            in_model = model_of_state == number
            within[np.ix_(in_model, in_model)] = chain.transitions
            entries[in_model] = self._priors[number] * chain.initial
            if model.final is not None:
                exits[in_model] *= np.resize(model.final, chain.n_states)
        within *= 1 - exits[:, None]
        between = np.outer(exits, entries)
        anywhere = normalised((self._priors / np.bincount(model_of_state))[model_of_state])
        loop = HMM(anywhere, within + between, Scores(len(model_of_state)))

        stretches = []
        for sequence in sequences:
            pairs = zip(models, emitters, strict=True)
            scores = np.hstack([model.emissions.score(sequence)[:, rows] for model, rows in pairs])
            (path,) = loop.viterbi([scores])
            cuts = np.flatnonzero((between > within)[path[:-1], path[1:]]) + 1
            bounds = pairwise([0, *cuts.tolist(), len(path)] if len(path) else [])
            stretches.append([Stretch(a, b, names[model_of_state[path[a]]]) for a, b in bounds])
        return stretches
