"""A user's own family of emissions, given as three functions."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.errors import plugin_faults
from physiohmm.io.archive import KINDS, stored
from physiohmm.markov import Emissions, HiddenModel
from physiohmm.models.initialization import TrainingProblem
from physiohmm.models.settings import Generative

_FEWEST_STEPS = 2.0  # A state that explains fewer keeps its parameters.


@dataclass(frozen=True)
class EmissionFamily:
    """The functions of one family; see `physiohmm.register_emissions`."""

    statistics: Callable[[Floats], ArrayLike]
    estimate: Callable[[Floats], ArrayLike]
    log_density: Callable[[Floats, Floats], ArrayLike]


class FamilyKind(Generative):
    """Settings of a plug-in's emission family."""

    family: ClassVar[EmissionFamily]
    training: Literal["baum-welch", "viterbi"] = "baum-welch"
    """How each start is trained."""

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        paths, n_states = problem.initial_paths(rng), problem.topology.n_states
        blank = FamilyEmissions(self.kind, np.empty((1, 0)))
        rows = blank.encode(problem.sequences)
        # Every state starts with a little of all the data, so that none is without parameters.
        weights = (np.concatenate(paths) == np.arange(n_states)[:, None]) + 1 / rows.shape[1]
        parameters = list(map(blank.estimate, blank.statistics(rows, weights)))
        return problem.hmm_from(paths, FamilyEmissions(self.kind, np.array(parameters)))


@stored
@dataclass(frozen=True, eq=False)
class FamilyEmissions(Emissions):
    """Emissions of the family registered as `kind`, with `parameters` (states, ...).

    A sequence is (time, features). Encoded rows are a flag for a known step, then its features.
    """

    kind: str
    parameters: Floats

    @property
    def _family(self) -> EmissionFamily:
        family: EmissionFamily = KINDS[self.kind].family
        return family

    @property
    def n_states(self) -> int:
        return len(self.parameters)

    @property
    def n_parameters(self) -> int:
        return self.parameters.size

    @property
    def shape(self) -> Hashable:
        return self.kind, self.parameters.shape

    def encode(self, sequences: Sequence[ArrayLike]) -> Array:
        values = np.concatenate(sequences, dtype=float)
        known = ~np.isnan(values).any(axis=1)
        return np.vstack([known, np.where(known, values.T, 0)])

    def log_likelihoods(self, rows: Array) -> Floats:
        known, result = rows[0] > 0, np.zeros((self.n_states, rows.shape[1]))
        values = rows[1:, known].T
        with plugin_faults(f"the emission family {self.kind!r}"):
            for state, parameters in enumerate(self.parameters):
                density = np.asarray(self._family.log_density(values, parameters), float)
                if density.shape != (len(values),) or not (density < np.inf).all():
                    raise ValueError("log_density must give one number for each row, and no NaN")
                result[state, known] = density
        return result

    def statistics(self, rows: Array, weights: Floats) -> Floats:
        """(states, 1 + statistics): the total weight, then the weighted sums."""
        known = rows[0] > 0
        with plugin_faults(f"the emission family {self.kind!r}"):
            terms = np.column_stack([rows[0, known], self._family.statistics(rows[1:, known].T)])
        return np.asarray(weights[:, known] @ terms)

    def estimate(self, statistics: Floats) -> Floats:
        """One state's parameters, from its row of `statistics`."""
        with plugin_faults(f"the emission family {self.kind!r}"):
            return np.asarray(self._family.estimate(statistics[1:] / statistics[0]), float)

    def updated(self, statistics: Floats) -> Self:
        parameters = [
            self.estimate(sums) if sums[0] >= _FEWEST_STEPS else previous
            for sums, previous in zip(statistics, self.parameters, strict=True)
        ]
        return replace(self, parameters=np.array(parameters))

    def selected(self, states: Integers) -> Self:
        return replace(self, parameters=self.parameters[states])

    def sort_keys(self) -> Floats:
        return self.parameters.reshape(self.n_states, -1)[:, 0]

    def sample(self, states: Integers, rng: np.random.Generator) -> Array:
        raise TypeError("a plug-in's family gives densities, and cannot draw observations")

    def free_parameters(self) -> Floats:
        return np.empty(0)

    def with_free_parameters(self, vector: Floats) -> Self:
        return self

    def gradient(self, statistics: Floats) -> Floats:
        return np.empty(0)
