"""The summary in words, for the terminal and the top of the report."""

import math
from typing import Any

from physiohmm.holter.results import ECGAnalysis
from physiohmm.measures.heartbeats import PAUSE
from physiohmm.signals.clock import DAY, clock_texts
from physiohmm.wording import counted, listed

DISCLAIMER = "Automatic analysis for research. Not for diagnosis."
_EVENT_TITLES = {"AF": "Atrial fibrillation", "apnea": "Apnea"}
ECTOPY_TITLES = {"V": "Ventricular", "S": "Supraventricular"}
_NEEDED = {"AF": "about 30 s of usable beats", "apnea": "an hour of usable sinus rhythm"}
_NEEDS_ECG = "unknown without the ECG"


def overview(analysis: ECGAnalysis) -> dict[str, str]:
    """A line for each subject, by its title."""
    row = analysis.summary.iloc[0]
    lines = {
        "Recording": _recording(row),
        "Analysed": _analysed(row),
        "Heart rate": _heart_rate(row),
        "Pauses": _pauses(analysis),
        **{_EVENT_TITLES[label]: _episodes(row, label) for label in analysis.holter.events},
    }
    has_classes = analysis.holter.beats.labels is not None
    for label, title in ECTOPY_TITLES.items():
        lines[f"{title} ectopy"] = _ectopy(analysis, label) if has_classes else _NEEDS_ECG
    if row.paced_share > 0:
        lines["Paced or unclassifiable"] = f"{percent(row.paced_share)} of the beats"
    lines["Intervals"] = _intervals(row) if analysis.holter.lead else _NEEDS_ECG
    return lines | {"HRV": _variability(row)}


def length(seconds: float) -> str:
    """As in `23 h 05 min`, `4 min 30 s` or `2.4 s`."""
    if seconds < 59.5:
        return f"{round(seconds, 1):g} s" if seconds < 10 else f"{seconds:.0f} s"
    if round(seconds) < 3600:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min"


def moment(start: float, onset: float) -> str:
    """The time of day at `onset`; or, if the `start` is NaN, the time since the start."""
    if math.isnan(start):
        whole = round(onset)
        return f"+{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
    day = f" on day {int((start + onset) // DAY) + 1}" if onset >= DAY else ""
    return f"{clock_texts([start + onset])[0]}{day}"


def percent(value: float) -> str:
    """Never rounded to none or to all."""
    if 0 < value < 0.1 or 99.9 < value < 100:
        return "under 0.1%" if value < 50 else "over 99.9%"
    return f"{round(value, 1):g}%"


def _recording(row: Any) -> str:
    source = f"ECG, channel {row.channel}" if row.channel else row.source
    start = f", from {row.clock}" if row.clock else ""
    return f"{length(60 * row.recorded_minutes)} of {source}{start}"


def _analysed(row: Any) -> str:
    unusable = length(60 * row.unusable_minutes) if row.unusable_minutes else "no time"
    beats = counted(int(row.beats), "beat")
    return f"{length(60 * row.analysed_minutes)}, with {beats}; {unusable} was unusable"


def _heart_rate(row: Any) -> str:
    mean = f"mean {row.mean_heart_rate:.0f} bpm"
    if math.isnan(row.min_heart_rate) or row.recorded_minutes < 2:
        return mean
    return f"{mean}; slowest minute {row.min_heart_rate:.0f}, fastest {row.max_heart_rate:.0f}"


def _pauses(analysis: ECGAnalysis) -> str:
    pauses = analysis.findings[analysis.findings.label == "pause"]
    if pauses.empty:
        has_gaps = analysis.summary.gaps.any()
        return f"none over {PAUSE:g} s{', apart from the gaps in the note' if has_gaps else ''}"
    longest = pauses.iloc[pauses.duration.argmax()]
    when = moment(analysis.holter.start, longest.onset)
    return f"{len(pauses):,} over {PAUSE:g} s; the longest {longest.duration:.2f} s, at {when}"


def _episodes(row: Any, label: str) -> str:
    if not (analysed := row[f"{label}_analysed_minutes"]):
        return f"unknown: it takes {_NEEDED[label]} to judge"
    if not (count := int(row[f"{label}_episodes"])):
        return f"none found in {length(60 * analysed)}"
    low, high = row[f"{label}_burden_low"], row[f"{label}_burden_high"]
    interval = "" if math.isnan(low) else f" (95% interval {low:.1f} to {high:.1f}%)"
    share = f"{percent(row[f'{label}_burden'])} of {length(60 * analysed)}{interval}"
    if label == "apnea":  # Its episodes are runs of such minutes, and no single apneas.
        return f"{counted(round(row.apnea_minutes), 'minute')} with apneas, {share}"
    longest = f", the longest {length(60 * row.AF_longest_minutes)}" if count > 1 else ""
    return f"{share}; {length(60 * row.AF_minutes)} in {counted(count, 'episode')}{longest}"


def _ectopy(analysis: ECGAnalysis, label: str) -> str:
    row = analysis.summary.iloc[0]
    if math.isnan(count := row[f"{label}_beats"]):
        return "not counted, since the rhythm may be AF"
    outside = " outside AF" if label == "S" and row.AF_minutes > 0 else ""
    if not count:
        return f"none found{outside}"
    couplets, runs = (counted(int(row[f"{label}_{kind}s"]), kind) for kind in ("couplet", "run"))
    sizes = analysis.findings.beats[analysis.findings.label == f"{label} run"]
    longest = f", the longest of {sizes.max()} beats" if len(sizes) else ""
    burden = percent(row[f"{label}_burden"])
    return f"{counted(int(count), 'beat')}{outside} ({burden}); {couplets}, {runs}{longest}"


def _intervals(row: Any) -> str:
    titles = {"pr_ms": "PR", "qrs_ms": "QRS", "qt_ms": "QT", "qtc_fridericia_ms": "QTcF"}
    if all(math.isnan(row[name]) for name in titles):
        return "unknown: too few normal beats"
    beats = counted(int(row.qrs_beats), "normal beat")
    return f"{_milliseconds(row, titles)}; medians over up to {beats}"


def _variability(row: Any) -> str:
    if math.isnan(row.sdnn):
        return f"unknown: too few normal intervals outside AF ({length(row.nn_seconds)})"
    values = _milliseconds(row, {"sdnn": "SDNN", "rmssd": "RMSSD"})
    return f"{values}; from {length(row.nn_seconds)} of normal intervals"


def _milliseconds(row: Any, titles: dict[str, str]) -> str:
    return listed(
        f"{title} unknown" if math.isnan(row[name]) else f"{title} {row[name]:.0f} ms"
        for name, title in titles.items()
    )
