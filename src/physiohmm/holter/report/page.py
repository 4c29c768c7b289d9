"""The Holter report's sections: the summary, then the trends, the rhythm and the strips."""

import math
from pathlib import Path
from typing import Any

from physiohmm.holter.overview import DISCLAIMER, length, moment, overview
from physiohmm.holter.report import figures
from physiohmm.holter.report.strips import chosen_strips, strips_figure
from physiohmm.holter.results import ECGAnalysis
from physiohmm.measures.heartbeats import LONGEST_PAUSE, PAUSE
from physiohmm.reporting.document import Document
from physiohmm.reporting.style import styled
from physiohmm.signals.ecg import BAND
from physiohmm.tasks.waves.scoring.intervals import INTERVALS
from physiohmm.version import __version__
from physiohmm.wording import listed

REPORT_FILES = ("report.html", "figures")
_SHORTEST_TREND = 120.0  # seconds
_STRIPS_TOGETHER = 4  # so that a figure fits on a printed page
_LISTED_EPISODES = 10
_EPISODES = {"AF": "Episodes of atrial fibrillation.", "apnea": "Runs of minutes with apneas."}
_HOURLY = {
    "beats": "Beats",
    "min_heart_rate": "Min HR",
    "mean_heart_rate": "Mean HR",
    "max_heart_rate": "Max HR",
    "pauses": "Pauses",
    "V_beats": "V",
    "V_couplets": "V couplets",
    "V_runs": "V runs",
    "S_beats": "S",
    "S_runs": "S runs",
    "AF_minutes": "AF (min)",
    "apnea_minutes": "Apnea (min)",
    "sdnn": "SDNN (ms)",
}
_INTERVALS = dict(
    zip(INTERVALS[1:], ("PR", "QRS", "QT", "QTc, Bazett", "QTc, Fridericia"), strict=True)
)
_VARIABILITY = {
    "mean_nn": "Mean NN (ms)",
    "sdnn": "SDNN (ms)",
    "rmssd": "RMSSD (ms)",
    "pnn50": "pNN50 (%)",
    "lf": "LF (ms²)",
    "hf": "HF (ms²)",
    "lf_hf": "LF/HF",
    "sd1": "SD1 (ms)",
    "sd2": "SD2 (ms)",
}


def write_report(analysis: ECGAnalysis, folder: Path) -> None:
    """Write the `REPORT_FILES` into a folder that has neither."""
    document = Document(folder, stamp="Not for diagnosis")
    with styled():
        for write in (_summary, _trends, _rhythm, _measures, _strips, _methods):
            write(document, analysis)
    document.render(analysis.name, "Holter report")


def _summary(document: Document, analysis: ECGAnalysis) -> None:
    document.section("Summary")
    document.text(DISCLAIMER, "No person has reviewed these findings.", kind="caveat")
    document.facts(overview(analysis))
    for note in analysis.notes:
        document.text(note, kind="caveat")


def _trends(document: Document, analysis: ECGAnalysis) -> None:
    holter = analysis.holter
    if holter.beats.duration < _SHORTEST_TREND:
        return
    document.section("Trends")
    caption = "The mean heart rate of each minute, and where the findings lie."
    if analysis.beats.label.isin(["S", "V"]).any():
        step = length(figures.count_step(holter.beats.duration))
        caption += f" Ventricular (V) and supraventricular (S) beats are counted per {step}."
    caption += " Time that is shaded grey was not analysed."
    document.figure("Trends", figures.trends_figure(analysis), caption)

    hours = analysis.hours.dropna(axis=1, how="all")
    rows = [
        {"From": moment(holter.start, hour["onset"]), "Analysed (min)": hour["analysed_minutes"]}
        | {
            title: hour[name] if name.endswith("minutes") else _whole(hour[name])
            for name, title in _HOURLY.items()
            if name in hour
        }
        for hour in hours.to_dict("records")
    ]
    caption = "Hour by hour. The least and greatest heart rates (HR, in bpm) are those of a minute."
    document.table("hours", rows, caption, shown=len(rows), digits=1, file="hours.tsv")
    for label in holter.events:
        found = analysis.episodes[analysis.episodes.label == label]
        longest = found.nlargest(_LISTED_EPISODES, "duration").sort_values("onset")
        rows = [
            {
                "From": moment(holter.start, onset),
                "To": moment(holter.start, onset + duration),
                "Length": length(duration),
            }
            for onset, duration in zip(longest.onset, longest.duration, strict=True)
        ]
        which = "" if len(rows) == len(found) else f" These are the {len(rows)} longest."
        document.table(label, rows, _EPISODES[label] + which, file="episodes.tsv")


def _rhythm(document: Document, analysis: ECGAnalysis) -> None:
    document.section("RR intervals")
    document.figure(
        "Tachogram",
        figures.tachogram_figure(analysis.holter),
        "Tachogram: each RR interval. Only the normal ones count towards HRV.",
    )
    document.figure(
        "Poincare plot",
        figures.poincare_figure(analysis.holter),
        f"Poincaré plot: each RR interval of up to {1.5 * PAUSE:g} s against the next. Sinus "
        "rhythm lies along the diagonal, ectopic beats form islands, and AF fans out.",
    )


def _measures(document: Document, analysis: ECGAnalysis) -> None:
    document.section("Intervals and HRV" if analysis.holter.lead else "HRV")
    summary = analysis.summary.iloc[0]
    rows: list[dict[str, Any]] = [
        {
            "Interval": title,
            "Median (ms)": _whole(summary[name]),
            "Normal beats measured": _whole(summary[name.replace("_ms", "_beats")]),
        }
        for name, title in _INTERVALS.items()
    ]
    if analysis.holter.lead:
        caption = "Intervals in this one lead. There is no PR during AF."
        document.table("intervals", rows, caption, file="intervals.tsv")
    if math.isnan(summary.sdnn):
        document.text(f"HRV is {overview(analysis)['HRV']}.")
        return
    periods = {"Whole recording": summary}
    if analysis.hrv.sdnn[1:].count() > 1:
        periods["Median of each 5 min"] = analysis.hrv[1:].apply(lambda x: x.dropna().median())
    rows = [
        {"Period": period} | {title: values[name] for name, title in _VARIABILITY.items()}
        for period, values in periods.items()
    ]
    caption = (
        f"Heart rate variability, from {length(summary.nn_seconds)} of normal-to-normal (NN) "
        f"intervals outside AF. LF and HF rest on {length(summary.spectral_seconds)}."
    )
    document.table("hrv", rows, caption, digits=1, file="hrv.tsv")


def _strips(document: Document, analysis: ECGAnalysis) -> None:
    if not (lead := analysis.holter.lead):
        return
    document.section("Strips")
    document.text(
        f"Channel {lead.name}, filtered to {BAND[0]:g} to {BAND[1]:g} Hz. Below each strip are its",
        "RR intervals in ms. Above it are the classes: N normal or with bundle branch block,",
        "S supraventricular, V ventricular, F fusion, and Q paced or unclassifiable.",
        "The bars in the first strip mark the P waves, QRS complexes and T waves.",
    )
    strips = chosen_strips(analysis)
    for first in range(0, len(strips), _STRIPS_TOGETHER):
        shown = strips[first : first + _STRIPS_TOGETHER]
        document.figure("Strips", strips_figure(analysis, lead, shown), "")


def _methods(document: Document, analysis: ECGAnalysis) -> None:
    holter = analysis.holter
    document.section("Methods")
    if holter.lead:
        found = ["the beats and their classes", "the waves", *holter.events]
        lost = "Flat, clipped, missing and noisy signal was left out."
    else:
        found = list(holter.events)
        lost = f"Any gap of over {LONGEST_PAUSE:g} s, and any that the file shows, was left out."
    document.text(
        f"The built-in models of physiohmm {__version__} found {listed(found)}.",
        lost,
        "The beats' classes are the file's own."
        if holter.beats.labels is not None and not holter.lead
        else "",
        f"A pause is an RR interval of over {PAUSE:g} s, a couplet is two ectopic beats of one",
        "class in a row, and a run is three or more.",
        "A time with a plus sign counts from the start." if math.isnan(holter.start) else "",
        "ST changes, atrial flutter, heart block and ventricular fibrillation were not sought.",
    )


def _whole(value: float) -> int | None:
    return None if math.isnan(value) else round(value)
