"""From a model's view of a night to its hypnogram, whatever the kind of model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.markov import HiddenModel, ImpossibleSequenceError
from physiohmm.models.curves import Curve
from physiohmm.models.variation import varied_paths
from physiohmm.signals.marks import Marks
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Prediction
from physiohmm.tasks.sleep.inputs import Inputs
from physiohmm.tasks.sleep.novelty import Novelty

SAMPLED_PATHS = 100


@dataclass(frozen=True, eq=False)
class Lattice:
    """A hidden `model` with its `observations` of one night.

    `state_labels` (states,) names the states. `no_chain` (epochs, labels) is in proportion to each
    label's probability from the emissions alone.
    """

    model: HiddenModel
    observations: Array
    state_labels: Integers
    no_chain: Floats
    variation: Floats | None = None

    def sample(
        self, allowed: list[Booleans] | None, rng: np.random.Generator
    ) -> dict[str, Integers]:
        """States (paths, epochs); with a `variation`, also some for nights that differ."""
        model, night = self.model, self.observations
        drawn = {"paths": model.sample_paths([night], SAMPLED_PATHS, rng, allowed)[0]}
        if self.variation is not None:
            mask = allowed[0] if allowed else None
            drawn["varied_paths"] = varied_paths(
                model, night, self.variation, SAMPLED_PATHS, rng, mask
            )
        return drawn


@dataclass(frozen=True, eq=False)
class Stager(ABC):
    """A trained sleep model."""

    labels: tuple[str, ...]
    epoch: float
    inputs: Inputs
    novelty: Novelty
    curves: list[Curve]

    @abstractmethod
    def lattice(self, features: FeatureTable, possible: Booleans | None) -> Lattice:
        """`possible` (epochs, labels) is what a person's scoring leaves open, if there is any."""

    def predict(
        self,
        features: FeatureTable,
        decoder: str,
        known: Integers | None = None,
        merged: tuple[Integers, tuple[str, ...]] | None = None,
        rng: np.random.Generator | int = 0,
    ) -> Prediction:
        """Stage a night. `known` (epochs,) holds a person's labels, -1 elsewhere; they are kept.

        `merged` gives each of the model's stages its place among coarser ones, and their names.
        `rng` draws the sampled paths.
        """
        lost = self.inputs.lost_channels(features)
        missing = np.asarray(lost.any(axis=1))
        places, names = merged or (np.arange(len(self.labels)), self.labels)
        possible = None if known is None else (known[:, None] == places) | (known[:, None] < 0)
        lattice = self.lattice(features, possible)
        model, night, state_labels = (
            lattice.model,
            [lattice.observations],
            places[lattice.state_labels],
        )
        members = state_labels[:, None] == np.arange(len(names))
        allowed = None
        if known is not None:
            # A stage without a state cannot bind the chain, but is kept all the same.
            wanted = (known[:, None] == state_labels) & (known[:, None] >= 0)
            allowed = [wanted | ~wanted.any(axis=1, keepdims=True)]
        try:
            posteriors = model.posteriors(night, allowed)[0]
        except ImpossibleSequenceError:
            raise InputError("the model's topology leaves no path through this recording") from None
        probabilities = posteriors @ members
        details: dict[str, Array] = {
            name: state_labels[states].astype(np.int8)
            for name, states in lattice.sample(allowed, np.random.default_rng(rng)).items()
        }
        decoded = {
            "viterbi": state_labels[model.viterbi(night, allowed)[0]],
            "posterior": probabilities.argmax(axis=1),
            "no_chain": (lattice.no_chain @ np.eye(len(names))[places]).argmax(axis=1),
        }
        columns: dict[str, Array] = {"missing": missing, "lost_channels": lost.sum(axis=1)}
        if known is not None:
            columns["scored"] = scored = known >= 0
            probabilities[scored] = np.eye(len(names))[known[scored]]
            for labels in (*decoded.values(), *details.values()):
                labels[..., scored] = known[scored]
        durations = np.full(len(features.onsets), self.epoch)
        occupancy = posteriors[~missing].sum(axis=0)
        details["epochs_by_model_label"] = np.bincount(
            lattice.state_labels, occupancy, len(self.labels)
        )
        details["novelty"] = np.array(self.novelty(self.inputs, features))
        marks = Marks(features.onsets, durations, decoded[decoder], names)
        return Prediction(marks, probabilities, decoded, columns, details)
