"""The built-in generative kinds. The docstrings here are the manual's text.

A kind is one class: its settings, how a start is drawn, and how it is described.
"""

from typing import Annotated, Literal

import numpy as np

from physiohmm.markov import Autoregressive, GaussianMixture, HiddenModel, starts
from physiohmm.models.initialization import TrainingProblem
from physiohmm.models.settings import Generative, Quantized, Sizes, chosen, count, register_kind
from physiohmm.wording import counted

_ARC_SHRINKAGE = 10.0  # per codeword


@register_kind
class Discrete(Quantized):
    """States emit codewords."""

    kind: Literal["discrete"] = "discrete"

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        return problem.discrete_hmm(rng)


@register_kind
class Mealy(Quantized):
    """Transitions emit codewords."""

    kind: Literal["mealy"] = "mealy"

    def values_per_step(self, n_groups: int) -> int:
        return super().values_per_step(n_groups) ** 2

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        plain = problem.trained_discrete_hmm(rng, self.max_iterations, self.tolerance)
        return starts.mealy_from(plain, _ARC_SHRINKAGE * problem.n_symbols)

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        return f"its transitions emitting {observed}"


@register_kind
class Duration(Quantized):
    """A hidden semi-Markov model (HSMM): states emit codewords, and stays have explicit lengths."""

    kind: Literal["duration"] = "duration"
    law: Literal["table", "lognormal", "negative-binomial"] = "negative-binomial"
    """The law of a stay's length."""
    longest: Annotated[int, count(2000)] | None = None
    """The steps for which the law is followed. After that a stay ends at a constant rate."""

    def values_per_step(self, n_groups: int) -> int:
        return super().values_per_step(n_groups) * 2 * (self.longest or 30)

    def defaults(self, problem: TrainingProblem) -> dict[str, object]:
        return {"longest": 30}

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        plain = problem.trained_discrete_hmm(rng, self.max_iterations, self.tolerance)
        law = None if self.law == "table" else self.law
        return starts.duration_from(plain, chosen(self.longest), law)

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        return f"with {self.law_name} stay lengths, each emitting {observed}"

    @property
    def law_name(self) -> str:
        return "tabulated" if self.law == "table" else self.law


@register_kind
class Mixture(Generative):
    """States emit from Gaussian mixtures (a GMM-HMM)."""

    kind: Literal["mixture"] = "mixture"
    components: Sizes | None = None
    """Gaussians in each state."""
    covariance: Literal["diagonal", "full", "tied"] | None = None
    """`tied` shares one full matrix within each state."""
    start: Literal["kmeans", "discrete", "cuts"] | None = None
    """Start from k-means, from a trained discrete HMM's paths, or from equal cuts."""

    def defaults(self, problem: TrainingProblem) -> dict[str, object]:
        return {"components": 1, "covariance": "diagonal", "start": problem.usual_start}

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        assert self.covariance is not None
        paths, shape = problem.initial_paths(rng, self.start), problem.topology
        emissions = starts.mixture_from_paths(
            problem.sequences, paths, shape.n_states, rng, chosen(self.components), self.covariance
        )
        return problem.hmm_from(paths, emissions)

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        mixture = model.emissions
        assert isinstance(mixture, GaussianMixture)
        gaussians = counted(mixture.weights.shape[1], "Gaussian")
        return f"each emitting {gaussians} with {mixture.covariance} covariance over {observed}"


@register_kind
class Autoregression(Generative):
    """Each state predicts an observation from those before it."""

    kind: Literal["autoregressive"] = "autoregressive"
    order: Sizes | None = None
    """How many earlier steps are used."""

    def defaults(self, problem: TrainingProblem) -> dict[str, object]:
        return {"order": 1}

    def initial_model(self, problem: TrainingProblem, rng: np.random.Generator) -> HiddenModel:
        paths = problem.initial_paths(rng)
        emissions = starts.autoregression_from_paths(
            problem.sequences, paths, problem.topology.n_states, chosen(self.order)
        )
        return problem.hmm_from(paths, emissions)

    def describe_emissions(self, model: HiddenModel, observed: str) -> str:
        regression = model.emissions
        assert isinstance(regression, Autoregressive)
        order = regression.coefficients.shape[1]
        return f"each with an autoregression of order {order} over {observed}"
