"""Rhythm strips: ten seconds of the ECG around each kind of finding, on the usual grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from physiohmm.arrays import Floats
from physiohmm.evaluation.matching import within
from physiohmm.holter.overview import ECTOPY_TITLES, length, moment
from physiohmm.holter.report.colours import CLASS_COLOURS, UNUSABLE
from physiohmm.holter.results import ECGAnalysis
from physiohmm.measures.heartbeats import heart_rates
from physiohmm.reporting import style
from physiohmm.signals.ecg import BAND, RATE, STRIP
from physiohmm.signals.epochs import runs
from physiohmm.signals.recording import Channel
from physiohmm.signals.resampling import resampled

_LONGEST = 3  # so many pauses and gaps get a strip
_LEAST_SINUS = 0.2  # of the intervals; fewer may be noise that was taken for normal beats
_BOX = 0.2  # seconds
_BOXES_HIGH = 6
_BOX_MILLIVOLTS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0)
_SETTLING = 4.0  # seconds either side, for the filter
_GRID = "#f1cfcf"
_STAMP = 0.12  # inches
_ABOVE, _BELOW = 0.42, 0.2  # inches, for the title and classes, and for the intervals


@dataclass(frozen=True)
class Strip:
    """A finding's `title`, and the time in seconds that the strip is `around`."""

    title: str
    around: float
    shows_waves: bool = False


def chosen_strips(analysis: ECGAnalysis) -> list[Strip]:
    """The usual rhythm, and then the longest or most typical case of each finding."""
    if analysis.holter.beats.duration <= 1.05 * STRIP:
        return [Strip("The whole recording", 0.0, shows_waves=True)]
    kinds = (_usual, _episodes, _pauses, _ectopy, _extreme_rates, _unusable)
    return [strip for kind in kinds for strip in kind(analysis)]


def _usual(analysis: ECGAnalysis) -> Iterator[Strip]:
    beats = analysis.holter.beats
    is_sinus = beats.normal & ~beats.touches(analysis.holter.fibrillation)
    is_common = is_sinus.mean() >= _LEAST_SINUS
    rows = np.flatnonzero(is_sinus if is_common else beats.whole)
    # Among the strips that are fullest of such intervals, the one nearest to the median rate.
    times, rr = beats.times[rows], beats.rr[rows]
    first, stop = times.searchsorted(times - STRIP / 2), times.searchsorted(times + STRIP / 2)
    elapsed = np.append(0, rr.cumsum())
    covered = elapsed[stop] - elapsed[first]
    cost = np.maximum(STRIP - covered, 0) + np.abs(covered / (stop - first) - np.median(rr))
    title = "Normal beats" if is_common else "Ten seconds at the median rate"
    yield Strip(title, times[cost.argmin()], shows_waves=True)


def _episodes(analysis: ECGAnalysis) -> Iterator[Strip]:
    found = analysis.episodes[analysis.episodes.label == "AF"]
    if len(found):
        onset, duration = found.iloc[found.duration.argmax()][["onset", "duration"]]
        if onset:
            yield Strip(f"Onset of the longest AF, of {length(duration)}", onset)
        yield Strip("Atrial fibrillation", onset + duration / 2)


def _pauses(analysis: ECGAnalysis) -> Iterator[Strip]:
    gaps = analysis.holter.gaps
    for start, end in gaps[np.argsort(-np.diff(gaps)[:, 0])[:_LONGEST]]:
        yield Strip(f"Gap: no beat found for {length(end - start)}", start + 0.3 * STRIP)
    pauses = analysis.findings[analysis.findings.label == "pause"].nlargest(_LONGEST, "duration")
    for onset, duration in zip(pauses.onset, pauses.duration, strict=True):
        yield Strip(f"Pause of {duration:.2f} s", onset + duration / 2)


def _ectopy(analysis: ECGAnalysis) -> Iterator[Strip]:
    findings, beats = analysis.findings, analysis.beats
    for label, title in ECTOPY_TITLES.items():
        yield from _runs(findings[findings.label == f"{label} run"], title.lower())
        couplets = findings.onset[findings.label == f"{label} couplet"]
        if len(couplets):
            yield Strip(f"{title} couplet", couplets.iloc[len(couplets) // 2])
        is_label = beats.label == label
        is_single = is_label & (beats.label.shift() != label) & (beats.label.shift(-1) != label)
        if is_single.any():
            yield Strip(f"{title} ectopic beat", beats.onset[is_single].iloc[is_single.sum() // 2])
    if len(paced := beats.onset[beats.label == "Q"]):
        yield Strip("Paced or unclassifiable beats", paced.iloc[len(paced) // 2])


def _runs(runs: pd.DataFrame, kind: str) -> Iterator[Strip]:
    if runs.empty:
        return
    sizes, durations = runs.beats.to_numpy(), runs.duration.to_numpy()
    rates = 60 * (sizes - 1) / durations
    names = {sizes.argmax(): "Longest"}
    names.setdefault(rates.argmax(), "Fastest")
    for run, name in names.items():
        around = runs.onset.iloc[run] + min(durations[run] / 2, 0.3 * STRIP)
        yield Strip(f"{name} {kind} run: {sizes[run]} beats at {rates[run]:.0f} bpm", around)


def _extreme_rates(analysis: ECGAnalysis) -> Iterator[Strip]:
    rates = heart_rates(analysis.holter.beats, 60.0)
    if np.isfinite(rates).sum() > 1:
        for name, minute in (("Slowest", np.nanargmin(rates)), ("Fastest", np.nanargmax(rates))):
            yield Strip(f"{name} minute: {rates[minute]:.0f} bpm", 60.0 * minute + 30)


def _unusable(analysis: ECGAnalysis) -> Iterator[Strip]:
    spans = analysis.holter.beats.unusable
    if len(spans):
        start, end = spans[np.diff(spans).argmax()]
        if start not in analysis.holter.gaps:
            yield Strip(f"Longest unusable stretch, of {length(end - start)}", start + 0.3 * STRIP)


def strips_figure(analysis: ECGAnalysis, lead: Channel, strips: list[Strip]) -> Figure:
    """One strip below the other, with square boxes."""
    height = (style.WIDTH - 0.1) * _BOX / STRIP * _BOXES_HIGH
    row = _ABOVE + height + _BELOW
    figure = Figure((style.WIDTH, row * len(strips) + _STAMP))
    # One axes for all, in boxes of the grid, since each further one is slow to draw.
    axes = figure.add_axes((0.05 / style.WIDTH, 0, 1 - 0.1 / style.WIDTH, 1))
    boxes = _BOXES_HIGH / height
    axes.set(xlim=(0, STRIP), ylim=(-figure.get_figheight() * boxes, 0))
    axes.set_axis_off()
    for place, strip in enumerate(strips):
        _draw(axes, analysis, lead, strip, -(place * row + _ABOVE + height) * boxes)
    return figure


def _draw(axes: Axes, analysis: ECGAnalysis, lead: Channel, strip: Strip, bottom: float) -> None:
    beats, top = analysis.holter.beats, bottom + _BOXES_HIGH
    onset = float(np.clip(strip.around - STRIP / 2, 0, max(beats.duration - STRIP, 0)))
    grid: dict[str, Any] = {"colors": _GRID, "linewidths": 0.5, "clip_on": False, "zorder": 1}
    axes.vlines(np.linspace(0, STRIP, round(STRIP / _BOX) + 1), bottom, top, **grid)
    axes.hlines(bottom + np.arange(_BOXES_HIGH + 1), 0, STRIP, **grid)
    for start, end in (beats.unusable - onset).clip(0, STRIP):
        if start < end:
            axes.fill_between([start, end], bottom, top, color=UNUSABLE, zorder=0)

    times, millivolts = _excerpt(lead, onset)
    is_known = np.isfinite(millivolts)
    is_clean = is_known & ~within(times, beats.unusable)
    scaled_by = millivolts[is_clean if is_clean.any() else is_known]
    low, high = (scaled_by.min(), scaled_by.max()) if len(scaled_by) else (0.0, 0.0)
    box, scale = _box_size(float(high - low), lead.calibrated)
    trace = (millivolts - (low + high) / 2) / box + bottom + _BOXES_HIGH / 2
    axes.plot(times - onset, trace.clip(bottom, top), color=style.INK, linewidth=0.7)

    if strip.shows_waves and (waves := analysis.holter.waves):
        spans = (waves.annotations.spans - onset).clip(0, STRIP)
        shown = spans[:, 0] < spans[:, 1]
        colours = [style.colour(label) for label in waves.annotations.labels[shown]]
        starts, ends = spans[shown].T
        axes.hlines(np.full(len(starts), bottom + 0.2), starts, ends, colours, linewidth=3)

    axes.text(0, top + 1.15, strip.title, weight="bold")
    when = moment(analysis.holter.start, onset)
    axes.text(STRIP, top + 1.15, f"from {when}; {scale}", ha="right", size=8, color="#555555")
    first, stop = beats.times.searchsorted([onset + 0.05, onset + STRIP - 0.05])
    for beat in range(first, stop):
        time, label = beats.times[beat] - onset, analysis.beats.label[beat]
        weight = "normal" if label == "N" else "bold"
        axes.text(time, top + 0.2, label, ha="center", color=CLASS_COLOURS[label], weight=weight)
        if beat + 1 < stop and beats.whole[beat]:
            rr = beats.rr[beat]
            axes.text(time + rr / 2, bottom - 0.7, f"{1000 * rr:.0f}", ha="center", size=6.5)


def _box_size(spread: float, calibrated: bool) -> tuple[float, str]:
    """The millivolts in a box of the grid, and how to say so. The usual 0.5 where it serves."""
    needed = spread / _BOXES_HIGH
    sizes = [0.5] if 0.125 < needed <= 0.5 else [s for s in _BOX_MILLIVOLTS if s >= needed]
    if calibrated and sizes and not 0 < needed < 0.01:
        return sizes[0], f"boxes of {_BOX:g} s and {sizes[0]:g} mV"
    return 1.2 * needed or 1.0, f"boxes of {_BOX:g} s; height not to scale"


def _excerpt(lead: Channel, onset: float) -> tuple[Floats, Floats]:
    """(time,) the seconds and filtered millivolts of a strip, with its unusable signal too."""
    first = max(0, round((onset - _SETTLING) * lead.rate))
    samples = lead.samples[first : round((onset + STRIP + _SETTLING) * lead.rate)]
    piece = Channel(lead.name, samples, lead.rate)
    filtered = resampled(piece, runs(np.isfinite(samples)), RATE, BAND[1], BAND[0])
    times = first / lead.rate + np.arange(len(filtered)) / RATE
    shown = (times >= onset) & (times <= onset + STRIP)
    return times[shown], filtered[shown] / 1000
