"""The measures' names in words, and which of them are main ones, totals or amounts of data."""

import re
from collections.abc import Sequence
from itertools import product

from physiohmm.measures import hrv

LENGTHS = ("time_in_bed", "analysed_minutes")
"""The first measure of a night, and that of any other recording."""

_HRV = {
    "mean_nn": "Mean NN{} (ms)",
    "sdnn": "SDNN{} (ms)",
    "rmssd": "RMSSD{} (ms)",
    "pnn50": "pNN50{} (%)",
    "lf": "LF power{} (ms²)",
    "hf": "HF power{} (ms²)",
    "lf_hf": "LF/HF{}",
    "sd1": "SD1{} (ms)",
    "sd2": "SD2{} (ms)",
    "nn_seconds": "NN intervals{} (s)",
    "spectral_seconds": "Time behind LF and HF{} (s)",
}
_TITLES = {
    "time_in_bed": "Time in bed (min)",
    "total_sleep_time": "Total sleep time (min)",
    "sleep_efficiency": "Sleep efficiency (%)",
    "sleep_latency": "Sleep latency (min)",
    "persistent_sleep_latency": "Latency to persistent sleep (min)",
    "rem_latency": "REM latency (min)",
    "wake_after_sleep_onset": "Wake after sleep onset (min)",
    "wake_in_sleep_period": "Wake in the sleep period (min)",
    "sleep_period": "Sleep period (min)",
    "missing_time": "Unscored time (min)",
    "fragmentation_index": "Fragmentation index (per hour)",
    "entropy": "Entropy of the next stage (bits)",
    "cycles": "NREM-REM cycles",
    "mean_cycle": "Mean cycle (min)",
    "analysed_minutes": "Analysed time (min)",
    "mean_heart_rate": "Mean heart rate (bpm)",
    "min_heart_rate": "Lowest heart rate (bpm)",
    "max_heart_rate": "Highest heart rate (bpm)",
    "longest_pause": "Longest pause (s)",
    "paced_share": "Paced or unknown beats (%)",
    "irregular_share": "Irregular rhythm (% of the time)",
    "beats_with_p": "Beats with a PR interval",
    "beats_with_t": "Beats with a QT interval",
    "rr_ms": "RR (ms)",
    "pr_ms": "PR (ms)",
    "qrs_ms": "QRS (ms)",
    "qt_ms": "QT (ms)",
    "qtc_bazett_ms": "QTc, Bazett (ms)",
    "qtc_fridericia_ms": "QTc, Fridericia (ms)",
} | {measure: text.format("") for measure, text in _HRV.items()}
# These follow a class of beats, or a label of events.
_BY_LABEL = {
    "burden": "{} burden (%)",
    "longest_minutes": "Longest episode of {} (min)",
    "minutes": "Time in {} (min)",
    "episodes": "Episodes of {}",
    "beats": "{} beats",
    "couplets": "{} couplets",
    "runs": "{} runs",
}
_BY_STAGE = {
    "minutes": "Time in {} (min)",
    "percent": "{} (% of sleep)",
    "occupancy": "{} (% of the time)",
    "bouts": "Bouts of {}",
    "mean_bout": "Mean bout of {} (min)",
    "median_bout": "Median bout of {} (min)",
} | {measure: text.format(" in {}") for measure, text in _HRV.items()}
_MAIN = (
    *("total_sleep_time", "sleep_efficiency", "sleep_latency", "rem_latency"),
    *("wake_after_sleep_onset", "awakenings", "stage_changes_per_hour", "mean_cycle"),
)
_TOTALS = (
    *("time_in_bed", "total_sleep_time", "wake_after_sleep_onset", "wake_in_sleep_period"),
    *("sleep_period", "missing_time", "awakenings", "stage_changes", "cycles", "pauses"),
)
_MAIN_RATES = ("awakenings_per_hour", "stage_changes_per_hour", "mean_cycle")
_MAIN_OF_HEART = (
    *("mean_heart_rate", "irregular_share", "sdnn", "rmssd", "pnn50", "lf", "hf", "lf_hf"),
    *("rr_ms", "pr_ms", "qrs_ms", "qt_ms", "qtc_bazett_ms", "qtc_fridericia_ms"),
)
_AMOUNTS = ("analysed_minutes", "beats", "beats_with_p", "beats_with_t", "gaps", *hrv.AMOUNTS)


def title(measure: str, stages: Sequence[str]) -> str:
    """With its unit, if it has one."""
    if measure in _TITLES:
        return _TITLES[measure]
    for (kind, text), stage in product(_BY_STAGE.items(), stages):
        if measure == f"{kind}_{stage}":
            return text.format(stage)
    if (match := re.fullmatch(r"hour(\d+)_(.+)", measure)) and match[2] in stages:
        return f"{match[2]} in hour {match[1]} (%)"
    for source, target in product(stages, repeat=2):
        if measure == f"changes_{source}_{target}":
            return f"Changes from {source} to {target}"
        if measure == f"transition_{source}_{target}":
            return f"{source} to {target} (probability)"
    if match := re.fullmatch(rf"(.+?)_({'|'.join(_BY_LABEL)})", measure):
        return _BY_LABEL[match[2]].format(match[1])
    return measure.replace("_", " ").capitalize()


def main_measures(stages: Sequence[str], *, totals: bool = True) -> list[str]:
    """Those that a paper reports whatever it finds; without `totals`, only shares and rates."""
    if totals:
        return [*_MAIN, *(f"minutes_{stage}" for stage in stages)]
    by_stage = (f"{kind}_{stage}" for kind in ("occupancy", "median_bout") for stage in stages)
    return [*_MAIN_RATES, *by_stage]


def main_summaries(measures: Sequence[str]) -> list[str]:
    """As `main_measures`, among those of a recording that is no night of sleep."""
    endings = ("_burden", "_episodes", "_longest_minutes")
    return [name for name in measures if name in _MAIN_OF_HEART or name.endswith(endings)]


def grows_with_length(measure: str) -> bool:
    """Whether it is a total or a count, which a longer recording has more of."""
    return (
        measure in _TOTALS
        or measure.startswith(("minutes_", "bouts_", "changes_"))
        or measure.endswith(("_minutes", "_episodes", "_beats", "_couplets", "_runs"))
    )


def is_amount(measure: str, stages: Sequence[str]) -> bool:
    """Whether it only says how much data the other measures rest on."""
    by_stage = (f"{amount}_{stage}" for amount in hrv.AMOUNTS for stage in stages)
    return measure in _AMOUNTS or measure in by_stage
