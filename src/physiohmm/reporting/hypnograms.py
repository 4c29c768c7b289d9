"""A study of hypnograms: the chain, and how real its simulated nights look."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from physiohmm.reporting import style
from physiohmm.reporting.chains import Chain, write_chain
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.reporting.night import draw_hypnogram, stage_colours
from physiohmm.reporting.plots import log_minutes
from physiohmm.reporting.wording import Estimate, written

_MODELS = {"chain": "Markov chain", "duration": "Duration model"}
_LOOKS = {"chain": (style.ORANGE, "--"), "duration": (style.BLUE, ":")}
_MOST_PANELS = 12


def verdict(material: Material) -> Iterator[str]:
    metrics = material.models[material.leader].metrics
    if len(material.scored) > 1:
        yield f"The model “{material.leader}” has the highest held-out likelihood."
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


def write(document: Document, material: Material) -> None:
    if not material.scored:
        return
    metrics = material.models[material.leader].metrics
    stages = material.stages(tuple(metrics["labels"]))
    document.section("Real against simulated")
    _scores(document, material)
    _lengths(document, metrics)
    document.section("The chain")
    chain = Chain(
        stages.names, np.array(metrics["time_in_stage"]), np.array(metrics["transitions"])
    )
    caption = "The chain counted in the tested nights' sleep periods. A step is one epoch."
    write_chain(document, "stages", chain, stage_colours(stages), caption)
    document.section("Nights")
    _nights(document, material)


def _told_apart(scores: dict[str, Any]) -> Estimate:
    found = scores["told_apart"]
    return Estimate(found["share"], found["interval"]) if found else Estimate(None, None)


def _scores(document: Document, material: Material) -> None:
    rows = [
        {
            "Model": name,
            "Form": title,
            "Log-likelihood per epoch": Estimate(own["held_out_log_likelihood"], own["interval"]),
            "Told apart (share)": _told_apart(own),
        }
        for name, model in material.scored.items()
        for kind, title in _MODELS.items()
        for own in [model.metrics[kind]]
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
    measures = {name: own for name, own in measures.items() if all(own.values())}
    if not measures:
        return
    figure, grid = style.panels(min(len(measures), _MOST_PANELS), 4, 2.1, sharey=True)
    lines = {}
    for axes, (name, own) in zip(grid, measures.items(), strict=False):
        minutes = own["chain"]["minutes"]
        (lines["Real"],) = axes.plot(minutes, own["chain"]["real"]["at_least"], style.INK)
        for kind, (colour, dashes) in _LOOKS.items():
            lasting = own[kind]["simulated"]["at_least"]
            (lines[_MODELS[kind]],) = axes.plot(minutes, lasting, dashes, color=colour, lw=1.8)
        axes.set_title(style.short(name))
        log_minutes(axes)
    figure.supxlabel("Minutes", fontsize=9)
    figure.supylabel("Share lasting at least so long", fontsize=9)
    style.legend(figure, list(lines), list(lines.values()))
    document.figure("bouts", figure, "Bout lengths and REM latency, in real and simulated nights.")
    rows = [
        {"Measure": name, "Median, real": own["chain"]["real"]["median"]}
        | {f"Median, {kind}": own[kind]["simulated"]["median"] for kind in _MODELS}
        | {f"Distance, {kind}": own[kind]["distance"] for kind in _MODELS}
        for name, own in measures.items()
    ]
    caption = (
        "Medians in minutes, and the Kolmogorov-Smirnov distance of the simulated from the real "
        "distribution: 0 is the same, and 1 has no overlap."
    )
    document.table("bouts", rows, caption, digits=2)


def _nights(document: Document, material: Material) -> None:
    def surprise(name: str) -> float:
        total, epochs = material.outcomes[name].prediction.details["duration_likelihood"]
        return float(-total / max(epochs, 1))

    ranked = sorted(material.outcomes, key=surprise)
    reasons = {ranked[-1]: "least likely", ranked[len(ranked) // 2]: "median"}
    for name, reason in reversed(reasons.items()):
        outcome = material.outcomes[name]
        assert outcome.reference is not None
        marks, details = outcome.reference, outcome.prediction.details
        nights = {"Real": marks.labels}
        nights |= {title: details[f"{kind}_nights"][0] for kind, title in _MODELS.items()}
        edges = np.arange(len(marks.labels) + 1) * marks.durations[0] / 3600
        figure, grid = style.panels(3, 1, 0.5 + 0.15 * min(len(marks.names), 16), sharex=True)
        for axes, (title, labels) in zip(grid, nights.items(), strict=True):
            draw_hypnogram(axes, edges, labels, material.stages(marks.names), title)
        grid[-1].set(xlabel="Hours from the onset of sleep", xlim=(0, edges[-1]))
        document.heading(name)
        caption = (
            f"The {reason} night under the duration model ({written(-surprise(name))} per epoch), "
            "above one simulated night of the same length from each model."
        )
        document.figure(f"night {name}", figure, caption)
