"""A study of hypnograms: the chain, and how real its simulated nights look."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from physiohmm.models.transitions import NamedChain
from physiohmm.reporting import style
from physiohmm.reporting.chains import write_chain
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.hypnogram import draw_hypnogram, stage_colours
from physiohmm.reporting.methods import epochs_phrase
from physiohmm.reporting.page import Report
from physiohmm.reporting.plots import log_minutes
from physiohmm.wording import Estimate, written

_MODELS = {"chain": "Markov chain", "duration": "Duration model"}
_LOOKS = {"chain": (style.ORANGE, "--"), "duration": (style.BLUE, ":")}
_MOST_PANELS = 12


class HypnogramsReport(Report):
    def write_verdict(self, document: Document, data: ReportData) -> None:
        document.text(*_verdict(data), kind="verdict")

    def write_results(self, document: Document, data: ReportData) -> None:
        if data.scored:
            _comparison(document, data)

    def preparation(self, data: ReportData) -> Iterator[str]:
        yield epochs_phrase(data)
        yield "Each hypnogram was cut to the period from its first to its last epoch of sleep."

    def scoring(self) -> str:
        return (
            "Models were scored by their log-likelihood of held-out nights, and by how often an "
            "extra-trees classifier from other subjects told a real night from simulated ones."
        )


def _verdict(data: ReportData) -> Iterator[str]:
    metrics = data.models[data.leader].metrics
    if len(data.scored) > 1:
        yield f"The model “{data.leader}” has the highest held-out likelihood."
    gain = Estimate(metrics["duration_gain"]["difference"], metrics["duration_gain"]["interval"])
    outcome = {1: "better than", 0: "no clearly better or worse than", -1: "worse than"}[gain.sign]
    yield (
        f"Explicit bout lengths predict unseen nights {outcome} a plain Markov chain: the gain in "
        f"log-likelihood per epoch is {gain.text(4, '95% interval ')}."
    )
    if metrics["chain"]["told_apart"]:
        chain, duration = (_told_apart(metrics[kind]) for kind in _MODELS)
        yield (
            "Given a real night and a simulated one, a classifier picks the real one in a share of "
            f"{chain} of the pairs for the chain, and {duration.text()} for the duration model. "
            "Guessing gives 0.5."
        )


def _comparison(document: Document, data: ReportData) -> None:
    metrics = data.models[data.leader].metrics
    stages = data.stages(tuple(metrics["labels"]))
    document.section("Real against simulated")
    _scores(document, data)
    _lengths(document, metrics)
    document.section("The chain")
    chain = NamedChain(
        stages.names, np.array(metrics["time_in_stage"]), np.array(metrics["transitions"])
    )
    caption = "The chain counted in the tested nights' sleep periods. A step is one epoch."
    write_chain(document, "stages", chain, stage_colours(stages), caption)
    document.section("Nights")
    _nights(document, data)


def _told_apart(scores: dict[str, Any]) -> Estimate:
    test = scores["told_apart"]
    return Estimate(test["share"], test["interval"]) if test else Estimate(None, None)


def _scores(document: Document, data: ReportData) -> None:
    rows = [
        {
            "Model": name,
            "Form": title,
            "Log-likelihood per epoch": Estimate(
                scores["held_out_log_likelihood"], scores["interval"]
            ),
            "Told apart (share)": _told_apart(scores),
        }
        for name, model in data.scored.items()
        for kind, title in _MODELS.items()
        for scores in [model.metrics[kind]]
    ]
    caption = (
        "On held-out nights, with 95% intervals over subjects. A higher likelihood is better, and "
        "a model whose nights pass for real is told apart in half of the pairs."
    )
    document.table("models", rows, caption)


def _lengths(document: Document, metrics: dict[str, Any]) -> None:
    measures = {
        f"{label} bouts": {kind: metrics[kind]["bout_minutes"][label] for kind in _MODELS}
        for label in metrics["labels"]
    }
    measures["REM latency"] = {kind: metrics[kind]["rem_latency_minutes"] for kind in _MODELS}
    measures = {name: scores for name, scores in measures.items() if all(scores.values())}
    if not measures:
        return
    figure, grid = style.panels(min(len(measures), _MOST_PANELS), 4, 2.1, sharey=True)
    lines = {}
    for axes, (name, scores) in zip(grid, measures.items(), strict=False):
        minutes = scores["chain"]["minutes"]
        (lines["Real"],) = axes.plot(minutes, scores["chain"]["real"]["at_least"], style.INK)
        for kind, (colour, dashes) in _LOOKS.items():
            lasting = scores[kind]["simulated"]["at_least"]
            (lines[_MODELS[kind]],) = axes.plot(minutes, lasting, dashes, color=colour, lw=1.8)
        axes.set_title(style.short(name))
        log_minutes(axes)
    figure.supxlabel("Minutes", fontsize=9)
    figure.supylabel("Share lasting at least so long", fontsize=9)
    style.legend(figure, list(lines), list(lines.values()))
    document.figure("bouts", figure, "Bout lengths and REM latency, in real and simulated nights.")
    rows = [
        {"Measure": name, "Median, real": scores["chain"]["real"]["median"]}
        | {f"Median, {kind}": scores[kind]["simulated"]["median"] for kind in _MODELS}
        | {f"Distance, {kind}": scores[kind]["distance"] for kind in _MODELS}
        for name, scores in measures.items()
    ]
    caption = (
        "Medians in minutes, and the Kolmogorov-Smirnov distance of the simulated from the real "
        "distribution: 0 is the same, and 1 has no overlap."
    )
    document.table("bouts", rows, caption, digits=2)


def _nights(document: Document, data: ReportData) -> None:
    def surprise(name: str) -> float:
        total, epochs = data.outcomes[name].prediction.details["duration_likelihood"]
        return float(-total / max(epochs, 1))

    ranked = sorted(data.outcomes, key=surprise)
    reasons = {ranked[-1]: "least likely", ranked[len(ranked) // 2]: "median"}
    for name, reason in reversed(reasons.items()):
        outcome = data.outcomes[name]
        assert outcome.reference is not None
        marks, details = outcome.reference, outcome.prediction.details
        nights = {"Real": marks.labels}
        nights |= {title: details[f"{kind}_nights"][0] for kind, title in _MODELS.items()}
        edges = np.arange(len(marks.labels) + 1) * marks.durations[0] / 3600
        figure, grid = style.panels(3, 1, 0.5 + 0.15 * min(len(marks.names), 16), sharex=True)
        for axes, (title, labels) in zip(grid, nights.items(), strict=True):
            draw_hypnogram(axes, edges, labels, data.stages(marks.names), title)
        grid[-1].set(xlabel="Hours from the onset of sleep", xlim=(0, edges[-1]))
        document.heading(name)
        caption = (
            f"The {reason} night under the duration model ({written(-surprise(name))} per epoch), "
            "above one simulated night of the same length from each model."
        )
        document.figure(f"night {name}", figure, caption)
