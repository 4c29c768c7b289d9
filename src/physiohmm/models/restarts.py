"""Training a generative kind from several starts, for one HMM or for each in a bank."""

from collections.abc import Sequence

import numpy as np

from physiohmm import markov
from physiohmm.errors import InputError
from physiohmm.markov import HiddenModel, Run, topology
from physiohmm.markov.topology import Topology
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.encoder import Encoder
from physiohmm.models.initialization import TrainingProblem
from physiohmm.models.settings import STARTS_TOGETHER, Generative, chosen
from physiohmm.wording import counted

Runs = list[Run[HiddenModel]]

_DEFAULTS = {"topology": "ergodic", "projection": False, "context": False, "evidence_weight": 1.0}
_TRAININGS = {
    "baum-welch": "Baum-Welch",
    "viterbi": "Viterbi training",
    "conditional": "Baum-Welch and then the labels' conditional likelihood",
}


def topology_of(settings: Generative) -> Topology:
    """The topology that the settings name; ergodic if they name none."""
    if isinstance(settings.topology, list):
        return topology.from_mask(settings.topology)
    n_states = chosen(settings.states)
    match settings.topology:
        case "left-to-right" | "left-to-right-skip":
            return topology.left_to_right(n_states, skips=settings.topology.count("skip"))
        case "cyclic":
            return topology.cyclic(n_states)
    return topology.ergodic(n_states)


def resolved(settings: Generative, problem: TrainingProblem) -> Generative:
    """The settings with a value for each that was left open."""
    if isinstance(settings.topology, list):
        settings = settings.model_copy(update={"states": len(settings.topology)})
    return settings.filled(
        _DEFAULTS | {"codewords": problem.n_symbols} | settings.defaults(problem)
    )


def train_starts(
    settings: Generative, problem: TrainingProblem, part: int, rng: np.random.Generator
) -> Runs:
    """Train this part's share of the restarts."""
    count = min(STARTS_TOGETHER, settings.restarts - part * STARTS_TOGETHER)
    models = [settings.initial_model(problem, stream) for stream in rng.spawn(count)]
    limits, allowed = (settings.max_iterations, settings.tolerance), problem.allowed
    train = markov.viterbi_training if settings.training == "viterbi" else markov.baum_welch
    runs = train(models, problem.sequences, *limits, allowed=allowed)
    if settings.training == "conditional":
        fitted = [run.model for run in runs]
        runs = markov.conditional_training(fitted, problem.sequences, *limits, allowed=allowed)
    return runs


def best_start(
    runs: Runs, problem: TrainingProblem, group: str = ""
) -> tuple[HiddenModel, list[TrainingCurve]]:
    """The model with the best training objective, and every start's curve."""
    try:
        best = markov.best_run(runs)
    except markov.ImpossibleSequenceError:
        raise InputError(
            "no model of this topology can produce the training data; "
            "use fewer states or another topology"
        ) from None
    n_steps = sum(map(len, problem.sequences))
    curves = [
        TrainingCurve(run.history / n_steps, run.stop_reason, run is best, run.starved, group)
        for run in runs
    ]
    return best.model, curves


def describe_hmm(
    settings: Generative, model: HiddenModel, encoder: Encoder, qualifiers: Sequence[str]
) -> str:
    """Two sentences without their first subject: what the HMM was, and how it was trained."""
    states = " ".join([counted(model.n_states, "state"), *qualifiers])
    emissions = settings.describe_emissions(model, encoder.describe(settings))
    return (
        f"was an HMM of {states}, {emissions}. "
        f"It was trained by {_TRAININGS[settings.training]} from "
        f"{counted(settings.restarts, 'start')}, for up to "
        f"{counted(settings.max_iterations, 'iteration')} or until the gain per step fell below "
        f"{settings.tolerance:g}, and the start with the best training objective was kept."
    )


def describe_topology(settings: Generative) -> str:
    """The topology's name, in brackets."""
    return "(masked)" if isinstance(settings.topology, list) else f"({settings.topology})"
