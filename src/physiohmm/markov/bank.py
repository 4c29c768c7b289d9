"""One model per class: classifying sequences, and cutting a long one into stretches."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.arithmetic import LOG
from physiohmm.markov.batches import Sequences
from physiohmm.markov.emissions.scores import Scores
from physiohmm.markov.hmm import HMM
from physiohmm.markov.model import HiddenModel, ImpossibleSequenceError
from physiohmm.markov.probability import distributions, log, normalised

Scoring = Literal["likelihood", "best_path"]


class Stretch(NamedTuple):
    """Steps start to stop - 1."""

    start: int
    stop: int
    label: str


@dataclass(frozen=True, eq=False)
class Bank:
    """`models` of any kinds by class name. `priors` (classes,), in that order, default to equal."""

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
        """(sequences, classes) log prior plus the log-probability of all paths, or of the best."""
        score = {
            "likelihood": HiddenModel.log_likelihood,
            "best_path": HiddenModel.best_path_log_probability,
        }[by]
        columns = [score(model, sequences) for model in self.models.values()]
        return np.column_stack(columns) + log(self._priors)

    def probabilities(self, sequences: Sequences, by: Scoring = "likelihood") -> Floats:
        """(sequences, classes)."""
        scores = self.scores(sequences, by)
        totals = LOG.total(scores, 1)
        if np.isinf(totals).any():
            raise ImpossibleSequenceError(f"no model can produce sequence {totals.argmin()}")
        return np.exp(scores - totals[:, None])

    def classify(self, sequences: Sequences, by: Scoring = "likelihood") -> list[str]:
        names = list(self.models)
        return [names[best] for best in self.probabilities(sequences, by).argmax(axis=1)]

    def segment(self, sequences: Sequences, switch: float = 0.01) -> list[list[Stretch]]:
        """Cut each sequence along the best path through the models, joined in a loop.

        At each step in one of its final states, a model hands over with probability `switch` to
        a class drawn from the priors. The first and the last stretch may be cut off.
        """
        if not 0 < switch < 1:
            raise ValueError("switch must lie between 0 and 1")
        names, models = list(self.models), list(self.models.values())
        chains, emitters = zip(*(model.flattened() for model in models), strict=True)
        owners = np.repeat(np.arange(len(models)), [chain.n_states for chain in chains])
        within = np.zeros((len(owners), len(owners)))
        entries, exits = np.zeros(len(owners)), np.full(len(owners), switch)
        for number, (model, chain) in enumerate(zip(models, chains, strict=True)):
            own = owners == number
            within[np.ix_(own, own)] = chain.transitions
            entries[own] = self._priors[number] * chain.initial
            if model.final is not None:
                exits[own] *= np.resize(model.final, chain.n_states)
        within *= 1 - exits[:, None]
        between = np.outer(exits, entries)
        anywhere = normalised((self._priors / np.bincount(owners))[owners])
        loop = HMM(anywhere, within + between, Scores(len(owners)))

        stretches = []
        for sequence in sequences:
            pairs = zip(models, emitters, strict=True)
            scores = np.hstack([model.emissions.score(sequence)[:, rows] for model, rows in pairs])
            (path,) = loop.viterbi([scores])
            cuts = np.flatnonzero((between > within)[path[:-1], path[1:]]) + 1
            bounds = pairwise([0, *cuts.tolist(), len(path)] if len(path) else [])
            stretches.append([Stretch(a, b, names[owners[path[a]]]) for a, b in bounds])
        return stretches
