"""A model in a few sentences. Sizes that depend on the data are read off the trained model."""

from collections.abc import Iterator
from typing import Any

from physiohmm.markov import Autoregressive, DurationHMM, GaussianMixture, HiddenModel, MealyHMM
from physiohmm.models.encoder import Encoder
from physiohmm.reporting.material import ModelResults
from physiohmm.reporting.wording import counted, listed

_DECODERS = {"viterbi": "the Viterbi path", "posterior": "each step's most probable label"}
_TRAININGS = {
    "baum-welch": "Baum-Welch",
    "viterbi": "Viterbi training",
    "conditional": "Baum-Welch and then the labels' conditional likelihood",
}
_ORIGINS = {
    "pretrained": ", the built-in one for one EEG channel,",
    "saved": ", from an earlier study,",
}


def described(name: str, model: ModelResults, task: str) -> str:
    design, predictor = model.stored.design, model.stored.predictor
    start = f"The model “{name}”{_ORIGINS.get(model.metrics['kind'], '')}"
    if task == "hypnograms":
        law = design["law"].replace("table", "tabulated")
        longest = predictor.models["duration"].stays.hazards.shape[1]
        return (
            f"{start} was a first-order Markov chain beside a semi-Markov model whose bout lengths "
            f"had a {law} distribution for up to {longest} epochs."
        )
    if design["kind"] == "hybrid":
        sentences = [f"{start} {_hybrid(predictor, design, task)}."]
    else:
        sentences = list(_generative(start, model, task))
    if task == "sleep":
        inputs = predictor.inputs
        scales = f", and {inputs.plain.sum()} of them also as they are" * bool(inputs.plain.any())
        sentences.append(
            f"It saw {counted(len(inputs.names), 'feature')}, scaled within each night{scales}."
        )
    weight = getattr(predictor, "evidence_weight", 1)
    weighted = f", with the emissions' log-likelihoods weighted by {weight:g}" * (weight != 1)
    by_bank = hasattr(predictor, "bank") and design["kind"] != "hybrid"
    labels = (
        "the class with the highest likelihood" if by_bank else _DECODERS[model.metrics["decoder"]]
    )
    return " ".join([*sentences, f"Labels were {labels}{weighted}."])


def _hybrid(predictor: Any, design: dict[str, Any], task: str) -> str:
    members = design["members"]
    if task == "beats":
        return (
            f"averaged {members} sets of gradient-boosted trees over each beat's timing, shape and "
            "likelihood under an HMM for each class, followed by a chain over successive beats"
        )
    networks = f"{members} neural networks with {design['hidden']} units in the first hidden layer"
    if task == "waves":
        return f"averaged {networks} to score a cycle of {predictor.chain.n_states} states"
    context = ", which also saw neighbouring epochs," * (design["context"] is not False)
    return (
        f"combined {networks}{context} with a linear discriminant to score the arcs of a "
        "chain, whose weights were fitted on held-out training data"
    )


def _generative(start: str, results: ModelResults, task: str) -> Iterator[str]:
    design, predictor = results.stored.design, results.stored.predictor
    if hasattr(predictor, "bank"):
        model, encoder = next(iter(predictor.bank.bank.models.values())), predictor.bank.encoder
    else:
        model, encoder = predictor.model, getattr(predictor, "encode", predictor).encoder
    whose = {"sleep": "", "waves": " in a cardiac cycle"}.get(task, " for each class")
    order = design["topology"] or ("left-to-right" if task == "beats" else "ergodic")
    shape = "" if task == "waves" else f" ({order if isinstance(order, str) else 'masked'})"
    unnamed = task == "sleep" and predictor.labels != results.stored.labels
    free = " that were free of the labels in training" * (unnamed or not design["supervised"])
    stays = f", with {design.get('law')} stay lengths".replace("table", "tabulated")
    yield (
        f"{start} was an HMM of {counted(model.n_states, 'state')}{shape}{whose}{free}"
        f"{stays * isinstance(model, DurationHMM)}, {_emitting(model, encoder, design)}."
    )
    if framing := getattr(predictor, "framing", None):
        frames = (
            f"band powers in frames of {framing.size} samples" if framing.size > 1 else "samples"
        )
        yield f"It observed {frames} at {framing.rate:g} Hz."
    if getattr(getattr(predictor, "encode", None), "reach", 0):
        yield "Each epoch came with the mean of its neighbours."
    yield (
        f"It was trained by {_TRAININGS[design['training']]} from "
        f"{counted(design['restarts'], 'start')}, for up to "
        f"{counted(design['max_iterations'], 'iteration')} or until the gain per step fell below "
        f"{design['tolerance']:g}, and the start with the best training objective was kept."
    )
    if results.stored.trials:
        yield f"Listed values were chosen among by {design['selection']} in each training fold."
    if len(results.metrics["folds"]) > 1:
        yield "Sizes are those of the fit to all training data, and may differ in a fold."


def _emitting(model: HiddenModel, encoder: Encoder, design: dict[str, Any]) -> str:
    emitted, projection = model.emissions, encoder.projection
    values = "the features" if projection is None else "the standardised features"
    if projection is not None and projection.axes is not None:
        values = f"{counted(projection.axes.shape[1], 'linear discriminant')} of the features"
    if isinstance(emitted, GaussianMixture):
        gaussians = counted(emitted.weights.shape[1], "Gaussian")
        return f"each emitting {gaussians} with {emitted.covariance} covariance over {values}"
    if isinstance(emitted, Autoregressive):
        return f"each with an autoregression of order {emitted.coefficients.shape[1]} over {values}"
    emitter = "its transitions" if isinstance(model, MealyHMM) else "each"
    method = listed(["k-means", *["LVQ"] * (design["quantizer"] == "lvq")])
    return (
        f"{emitter} emitting one of {len(encoder.codebook or ())} codewords ({method}) of {values}"
    )
