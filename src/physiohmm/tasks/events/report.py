"""Events: scores by time and by episode, each recording's burden, and its episodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from physiohmm.arrays import Booleans
from physiohmm.models.path_model import FEWEST_SUBJECTS
from physiohmm.models.prediction import Outcome
from physiohmm.reporting import strips, style
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.methods import ECG_PHRASE, epochs_phrase
from physiohmm.reporting.page import Report
from physiohmm.signals.epochs import runs
from physiohmm.tasks.events.scoring import burden_table
from physiohmm.wording import Estimate, counted, listed, written

_WAYS = {"time": ("Minutes", 60), "episodes": ("Episodes", 1)}
_MOST_DRAWN = 6  # events


class EventsReport(Report):
    def write_recordings(self, document: Document, data: ReportData) -> None:
        document.section("Episodes and burden")
        _ec57(document, data)
        _burdens(document, data)
        legend = "The curve is the model's probability, and grey time had no usable signal."
        for name, reason in strips.start_recordings(document, data, legend).items():
            _timeline(document, data.outcomes[name], reason)

    def headline(self, data: ReportData) -> str:
        sentences = []
        for event, scores in list(data.models[data.leader].metrics["events"].items())[:_MOST_DRAWN]:
            time, error = scores["time"], scores["burden"]["mean_absolute_error"]
            sentences.append(
                f"By time, “{data.leader}” found {event} with a sensitivity of "
                f"{written(time['sensitivity'])} and a precision of {written(time['precision'])}. "
                f"A recording's burden was off by {written(error, 1)} points on average."
            )
        return " ".join(sentences)

    def caveats(self, data: ReportData) -> Iterator[str]:
        scored = data.models[data.leader].metrics.get("events", {})
        if absent := [event for event, scores in scored.items() if not scores["time"]["reference"]]:
            yield (
                f"No reference holds {listed(absent)}. Check that `events` spells it as the "
                "annotations do."
            )

    def preparation(self, data: ReportData) -> Iterator[str]:
        if any(row.channels for row in data.audit.usable):
            yield ECG_PHRASE
        yield epochs_phrase(data)

    def scoring(self) -> str:
        return (
            "A step's reference was the event that filled at least half of it. As in ANSI/AAMI "
            "EC57, sensitivity and precision were also measured by duration and by episode, where "
            "any overlap is a match. Time without usable signal counted as no event."
        )


def _ec57(document: Document, data: ReportData) -> None:
    rows = [
        {"Model": name, "Event": event, "Counted": title}
        | {
            score.capitalize(): Estimate(scores[way][score], scores[way]["intervals"][score])
            for score in ("sensitivity", "precision", "f1")
        }
        | {
            side.capitalize(): round(scores[way][side] / unit)
            for side in ("reference", "predicted")
        }
        for name, model in data.scored.items()
        for event, scores in model.metrics["events"].items()
        for way, (title, unit) in _WAYS.items()
    ]
    caption = "Gross scores as in ANSI/AAMI EC57. An episode is matched by any overlap."
    document.table("episode scores", rows, caption)


def _burdens(document: Document, data: ReportData) -> None:
    table = burden_table(list(data.outcomes.values()))
    scored = data.models[data.leader].metrics.get("events", {})
    interval = "with its 95% interval"
    if table["low"].isna().all():
        interval = f"which has an interval once {FEWEST_SUBJECTS} subjects train the model"
    if scored:
        drawn = list(scored)[:_MOST_DRAWN]
        figure, grid = style.panels(len(drawn), 2, 3.6)
        sentences = [f"Each recording's burden by “{data.leader}”, {interval}."]
        for axes, event in zip(grid, drawn, strict=True):
            rows = table[table["label"] == event]
            axes.axline((0, 0), slope=1, color=style.PALE, zorder=0)
            axes.vlines(rows["reference_burden"], rows["low"], rows["high"], style.BLUE, lw=0.7)
            axes.plot(rows["reference_burden"], rows["burden"], "o", color=style.BLUE, ms=3.5)
            axes.set(xlabel="Reference burden (%)", ylabel="Model's burden (%)")
            axes.set_title(style.short(event, 40))
            sentences.append(_agreement(event, scored[event]["burden"]))
        document.figure("burden", figure, " ".join(sentences))
    listing = [
        {"Recording": row["recording"], "Event": row["label"]}
        | {"Minutes analysed": round(row["analysed_minutes"])}
        | {"Burden (%)": _burden(row["burden"], row["low"], row["high"])}
        | ({"Reference burden (%)": row["reference_burden"]} if scored else {})
        for row in table.to_dict("records")
    ]
    caption = f"The share of the analysed time that “{data.leader}” gave to each event, {interval}."
    document.table("burden", listing, caption, digits=1, file=f"{data.leader}/tables/burden.tsv")


def _burden(value: float, low: float, high: float) -> Estimate:
    return Estimate(None if np.isnan(value) else value, None if np.isnan(low) else [low, high])


def _agreement(event: str, scores: dict[str, Any]) -> str:
    text = f"For {event}, the bias is {written(scores['bias'], 1)} points"
    if limits := scores["limits"]:
        text += f", with limits of agreement of {limits[0]:.1f} and {limits[1]:.1f}"
    if (coverage := scores["coverage"]) is not None:
        text += f"; the interval holds the reference in {coverage:.0%} of "
        text += counted(scores["n"], "recording")
    return f"{text}."


def _timeline(document: Document, outcome: Outcome, reason: str) -> None:
    prediction, steps = outcome.prediction, outcome.prediction.annotations
    hours = np.append(steps.onsets, steps.onsets[-1] + steps.durations[-1]) / 3600
    missing, events = prediction.columns["missing"], steps.names[1 : 1 + _MOST_DRAWN]
    figure, grid = style.panels(len(events), 1, 1.6, sharex=True)

    def draw(axes: Axes, marked: Booleans, bottom: float, height: float, colour: str) -> None:
        spans = [(hours[first], hours[stop] - hours[first]) for first, stop in runs(marked)]
        axes.broken_barh(spans, (bottom, height), color=colour, lw=0.4, rasterized=len(spans) > 300)

    for label, (axes, event) in enumerate(zip(grid, events, strict=True), 1):
        chances = np.where(missing, np.nan, prediction.probabilities[:, label])
        axes.stairs(chances, hours, baseline=None, color=style.INK, lw=0.6, rasterized=True)
        draw(axes, missing, 0, 1, style.PALE)
        draw(axes, steps.labels == label, 1.2, 0.25, style.BLUE)
        ticks = {0.0: "0", 1.0: "1", 1.32: "Model"}
        if outcome.reference:
            draw(axes, outcome.reference.labels == label, 1.55, 0.25, style.ORANGE)
            ticks[1.68] = "Reference"
        axes.set_yticks(list(ticks), list(ticks.values()))
        axes.set(xlim=hours[[0, -1]], ylim=(-0.05, max(ticks) + 0.2))
        axes.set_title(f"{style.short(event, 40)} in {style.short(outcome.recording, 60)}")
    grid[-1].set_xlabel("Hours from the start of the recording")
    document.figure(f"episodes {outcome.recording}", figure, reason)
