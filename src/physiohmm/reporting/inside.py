"""Inside each model: its chain, what its states emit, and how its training went."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.reporting import emissions, style, training
from physiohmm.reporting.chains import Chain, long_run, step_transitions, write_chain
from physiohmm.reporting.comparison import evenly
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.reporting.night import stage_colours
from physiohmm.reporting.wording import counted
from physiohmm.tasks.base import Outcome
from physiohmm.tasks.sleep.generative import GenerativeStager
from physiohmm.tasks.sleep.hybrid import HybridStager
from physiohmm.tasks.waves.cycle import PARTS

_MOST_STATES_DRAWN = 8
_NIGHTS_FOR_PORTRAITS = 20


def write(document: Document, material: Material) -> None:
    document.section("Inside the models")
    document.text("Each is the model that is kept as model.npz, not that of a fold.")
    for name, model in material.ranked.items():
        kind = model.metrics["kind"]
        document.heading(name if name == kind else f"{name} ({kind})")
        predictor = model.stored.predictor
        if isinstance(predictor, GenerativeStager):
            _generative_stager(document, material, name, predictor)
        elif isinstance(predictor, HybridStager):
            _hybrid_stager(document, material, name, predictor)
        elif material.task == "waves":
            _cycle(document, name, predictor)
        else:
            emissions.write_bank(document, name, predictor)
        training.write(document, name, model)


def _generative_stager(
    document: Document, material: Material, name: str, stager: GenerativeStager
) -> None:
    owners, colours = stager.state_labels, stage_colours(material.stages(stager.labels))
    states = _state_names(owners, stager.labels)
    chain = Chain(states, stager.occupancy, step_transitions(stager.model))
    if len(states) <= _MOST_STATES_DRAWN:
        write_chain(document, name, chain, [colours[own] for own in owners], "The hidden states.")
    else:
        file = document.file(f"{name} state transitions", chain.rows())
        caption = f"The {len(states)} hidden states of {file}, merged by stage."
        write_chain(document, name, chain.merged(owners, stager.labels), colours, caption)
    stays = ratio(np.array(stager.epoch / 60), 1 - np.diagonal(chain.transitions))
    described = [
        f"{style.short(state, 12)}: {share:.0%}, {stay:.1f} min"
        for state, share, stay in zip(states, chain.shares, stays, strict=True)
    ]
    caption = (
        "What each state emits: its mean of each feature, above (red) or below (blue) the night's "
        "median. Beside a state are its share of the time and its mean stay."
    )
    emissions.write_means(document, name, described, stager.inputs.names, stager.portraits, caption)
    if len(stager.codeword_use):
        _codebook(document, name, stager.codeword_use)


def _hybrid_stager(document: Document, material: Material, name: str, stager: HybridStager) -> None:
    own = (
        material.outcomes.values() if name == material.leader else material.models[name].outcomes()
    )
    shares, source = _stage_shares(material, name, stager.labels, own)
    caption = (
        "The chain counted in the training hypnograms. The networks change its transitions at "
        f"each epoch, so it rules alone only where the signal is missing. Shares are {source}."
    )
    chain = Chain(stager.labels, shares, stager.chain.counted.transitions)
    write_chain(document, name, chain, stage_colours(material.stages(stager.labels)), caption)
    nights = {o.recording: o.prediction for o in evenly(list(own), _NIGHTS_FOR_PORTRAITS)}
    if not nights:
        return
    sums, weights, inputs = [], [], stager.inputs
    for entry in material.entries(list(nights)):
        prediction = nights[entry.recording]
        relative = inputs(entry.features)[:, -len(inputs.names) :]
        sums.append(prediction.probabilities.T @ np.nan_to_num(relative))
        weights.append(prediction.probabilities.T @ ~np.isnan(relative))
    caption = (
        "This model has no emission table. Shown instead is each feature's mean in the epochs that "
        f"it gave to each stage, over {counted(len(nights), 'night')}: above (red) or below "
        "(blue) the night's median."
    )
    means = ratio(np.sum(sums, axis=0), np.sum(weights, axis=0))
    emissions.write_means(document, name, prediction.marks.names, inputs.names, means, caption)


def _stage_shares(
    material: Material, name: str, labels: Sequence[str], outcomes: Iterable[Outcome]
) -> tuple[Floats, str]:
    """(labels,) shares of the time, and whose they are.

    The chain's stationary distribution will not do: a night ends long before it is reached.
    """
    counts: list[Any]
    if material.models[name].is_trained_here:
        training = {sample.recording for sample in material.samples if sample.split != "test"}
        rows = [
            row
            for row in material.audit.rows
            if row["recording"] in training - material.audit.skipped.keys()
        ]
        counts = [[row["counts"][label] for label in labels] for row in rows if "counts" in row]
        source = "those of the training labels"
    else:
        counts = [outcome.prediction.details["epochs_by_model_label"] for outcome in outcomes]
        source = "those of the stages that it gave in this study"
    totals = np.sum([np.full(len(labels), 1e-9), *counts], axis=0)
    return totals / totals.sum(), source


def _cycle(document: Document, name: str, predictor: Any) -> None:
    model = getattr(predictor, "model", None) or predictor.chain
    owners = np.arange(model.n_states) // (model.n_states // len(PARTS))
    states = _state_names(owners, PARTS)
    colours = [style.PALE if part % 2 else style.colour(part // 2) for part in range(len(PARTS))]
    caption = f"The cardiac cycle's {len(states)} states, merged by wave and gap. A step is 8 ms."
    write_chain(document, name, long_run(states, model).merged(owners, PARTS), colours, caption)
    if hasattr(predictor, "encoder"):
        features = [f"{what}, {4 * 2**n} ms" for n in range(5) for what in ("slope", "curvature")]
        emissions.write_encoded(document, name, states, features, [model], predictor.encoder)


def _codebook(document: Document, name: str, use: Integers) -> None:
    figure, (axes,) = style.panels(1, 1, 1.7)
    axes.stairs(np.sort(use)[::-1], fill=True, color=style.BLUE)
    axes.set(xlabel="Codewords, the most used first", ylabel="Training epochs", xlim=(0, len(use)))
    shares: Floats = use[use > 0] / use.sum()
    caption = (
        f"The codebook's use: {len(shares)} of {len(use)} codewords occur, as varied as "
        f"{np.exp(-shares @ np.log(shares)):.0f} equally common ones would be."
    )
    document.figure(f"{name} codebook", figure, caption)


def _state_names(owners: Integers, labels: Sequence[str]) -> list[str]:
    """A label's states are numbered if it has several."""
    return [
        labels[owner]
        + f".{(owners[: state + 1] == owner).sum()}" * int((owners == owner).sum() > 1)
        for state, owner in enumerate(owners)
    ]
