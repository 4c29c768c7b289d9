"""Inside a sleep model: its chain, and what its states or stages look like."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.evaluation.agreement import ratio
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import emissions, style
from physiohmm.reporting.chains import write_chain, write_transitions
from physiohmm.reporting.comparison import evenly
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.hypnogram import stage_colours
from physiohmm.tasks.sleep.models.predictor import SleepPredictor
from physiohmm.wording import counted

_MOST_STATES_DRAWN = 8
_NIGHTS_FOR_MEANS = 20


def write_model(document: Document, data: ReportData, name: str, model: SleepPredictor) -> None:
    """A model with hidden states shows those, and one with a classifier its stages."""
    if isinstance(model.estimator, HMMEstimator):
        _hidden_states(document, data, name, model, model.estimator)
    else:
        _stages(document, data, name, model)


def _hidden_states(
    document: Document, data: ReportData, name: str, model: SleepPredictor, hmm: HMMEstimator
) -> None:
    chain, colours = hmm.state_chain(), stage_colours(data.stages(hmm.labels))
    if len(chain.names) <= _MOST_STATES_DRAWN:
        fills = [colours[stage] for stage in hmm.state_labels]
        write_chain(document, name, chain, fills, "The hidden states.")
    else:
        file = write_transitions(document, f"{name} state transitions", chain)
        caption = f"The {len(chain.names)} hidden states of {file}, merged by stage."
        write_chain(document, name, hmm.label_chain(), colours, caption)
    stays = ratio(np.array(model.epoch / 60), 1 - np.diagonal(chain.transitions))
    described = [
        f"{style.short(state, 12)}: {share:.0%}, {stay:.1f} min"
        for state, share, stay in zip(chain.names, chain.shares, stays, strict=True)
    ]
    caption = (
        "What each state emits: its mean of each feature, above (red) or below (blue) the night's "
        "median. Beside a state are its share of the time and its mean stay."
    )
    assert model.state_means is not None
    emissions.write_means(document, name, described, model.inputs.names, model.state_means, caption)
    if len(hmm.codeword_use):
        _codebook(document, name, hmm.codeword_use)


def _stages(document: Document, data: ReportData, name: str, model: SleepPredictor) -> None:
    outcomes = list(data.outcomes.values()) if name == data.leader else data.models[name].outcomes()
    labels = model.estimator.labels
    shares, source = _stage_shares(data, name, labels, outcomes)
    caption = (
        "The chain counted in the training hypnograms. It decides alone only where the signal is "
        f"missing. Shares are {source}."
    )
    chain = replace(model.estimator.label_chain(), shares=shares)
    write_chain(document, name, chain, stage_colours(data.stages(labels)), caption)
    nights = {night.recording: night.prediction for night in evenly(outcomes, _NIGHTS_FOR_MEANS)}
    if not nights:
        return
    sums, weights = [], []
    for example in data.examples(list(nights)):
        prediction, relative = nights[example.recording], model.inputs.relative(example.features)
        sums.append(prediction.probabilities.T @ np.nan_to_num(relative))
        weights.append(prediction.probabilities.T @ ~np.isnan(relative))
    caption = (
        "This model has no emission table. Shown instead is each feature's mean in the epochs that "
        f"it gave to each stage, over {counted(len(nights), 'night')}: above (red) or below "
        "(blue) the night's median."
    )
    means = ratio(np.sum(sums, axis=0), np.sum(weights, axis=0))
    emissions.write_means(
        document, name, prediction.annotations.names, model.inputs.names, means, caption
    )


def _stage_shares(
    data: ReportData, name: str, labels: Sequence[str], outcomes: Iterable[Outcome]
) -> tuple[Floats, str]:
    """(labels,) shares of the time, and whose they are.

    The chain's stationary distribution will not do: a night ends long before it is reached.
    """
    counts: list[Any]
    if data.models[name].is_trained_here:
        training = {sample.recording for sample in data.samples if sample.split != "test"}
        rows = [row.counts for row in data.audit.usable if row.recording in training and row.counts]
        counts = [[row[label] for label in labels] for row in rows]
        source = "those of the training labels"
    else:
        counts = [outcome.prediction.details["epochs_by_model_label"] for outcome in outcomes]
        source = "those of the stages that it gave in this study"
    totals = np.sum([np.full(len(labels), 1e-9), *counts], axis=0)
    return totals / totals.sum(), source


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
