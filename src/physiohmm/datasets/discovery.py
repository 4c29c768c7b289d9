"""A first sample sheet and study for a folder of recordings, for the user to check."""

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import yaml

from physiohmm.datasets.montage import propose_channels
from physiohmm.datasets.naming import pair, recording_names, subject_names
from physiohmm.datasets.survey import (
    Inventory,
    beat_annotation,
    holds_own_stages,
    is_signal,
    survey,
)
from physiohmm.errors import InputError
from physiohmm.io.channels import ChannelInfo, Contents, voltage_scale
from physiohmm.io.codings import CODINGS

_COLUMNS = ("recording", "subject", "signal", "features", "annotation", "eeg", "eog", "emg", "ecg")
_LISTED = 10  # Names in one line of the summary.
_STUDY = """\
# Check the sample sheet, above all its subjects and channels. Then:
#   physiohmm check study.yaml
#   physiohmm run study.yaml
task: {task}
{samples}
# results: results/my-study
# seed: 0
{options}"""
_SLEEP_OPTIONS = """\
# folds: 10                # By subject.
# epoch: 30                # Seconds.
# stages: aasm             # Or rk, wake-rem-light-deep, wake-rem-nrem, wake-sleep, or your own.
# coding: {0: W, 1: N1, 2: N2, 3: N3, 4: REM}   # What the numbers in a hypnogram mean.
# label_column: stage      # Where a hypnogram table has several scorers.
# units: {C3-M2: uV}       # For a channel whose header gives none.
# models:                  # Left out: the recommended model.
#   vq: {kind: discrete}
"""
_ECG_OPTIONS = """\
# compare: {by: group}     # Relates the measures to a column that you add to the sheet.
models:
  default: {kind: pretrained}   # The built-in model. `hybrid` learns from your annotations.
# `task: beats` gives beat classes, heart rate, ectopy and HRV. `task: waves` gives PR, QRS and QT,
# and `task: events` episodes such as atrial fibrillation. Each reads annotations of its own kind.
"""


def write_starter(folder: Path, into: Path) -> list[str]:
    """Write `samples.tsv` and `study.yaml`, overwriting nothing. Returns the lines to print."""
    folder, into = folder.resolve(), into.resolve()
    sheet, study = into / "samples.tsv", into / "study.yaml"
    for file in (sheet, study):
        if os.path.lexists(file):
            raise InputError(f"{file} exists already; move it, or write to another folder")
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    inventory = survey(folder)
    task = _task(inventory)
    rows, notes = _rows(inventory, into, task)
    if not rows:
        faults = list(inventory.refused.values())[:_LISTED]
        raise InputError("\n".join([f"{folder}: holds no recording or hypnogram to read", *faults]))
    try:
        into.mkdir(parents=True, exist_ok=True)
        _write_sheet(sheet, rows, task)
        samples = yaml.safe_dump({"samples": _path(sheet, Path.cwd())}, width=math.inf)
        with study.open("x", encoding="utf-8") as text:
            options = _ECG_OPTIONS if task == "beats" else _SLEEP_OPTIONS
            text.write(_STUDY.format(task=task, samples=samples, options=options))
    except OSError as error:
        raise InputError(f"{error.filename or into}: {error.strerror}") from None
    return [f"Wrote {sheet} and {study}.", *_summary(rows, task), *notes]


def _task(inventory: Inventory) -> str:
    """ECGs with no EEG make a study of beats, unless hypnograms show that they are of sleep."""
    if not inventory.signals:
        return "sleep" if inventory.features else "hypnograms"
    files = list(inventory.signals)
    kinds = {kind for contents in inventory.signals.values() for kind in propose_channels(contents)}
    if "eeg" in kinds or "ecg" not in kinds or pair(files, inventory.hypnograms):
        return "sleep"
    return "sleep" if any(holds_own_stages(file, inventory) for file in files) else "beats"


def _rows(inventory: Inventory, into: Path, task: str) -> tuple[list[dict[str, str]], list[str]]:
    """The sheet's rows, and what the user should know of them."""
    column = "signal" if inventory.signals else "features" if inventory.features else "annotation"
    files = list(inventory.signals) or inventory.features or inventory.hypnograms
    if not files:
        return [], []
    names = recording_names(files)
    rows = [
        {"recording": name, "subject": subject, column: _path(file, into)}
        for file, name, subject in zip(files, names, subject_names(files, names), strict=True)
    ]
    notes: list[str] = []
    annotations = {file: file for file in files}
    if task == "beats":
        annotations = {file: marks for file in files if (marks := beat_annotation(file))}
    elif column != "annotation":
        annotations = _annotations(files, inventory, notes)
    for file, row in zip(files, rows, strict=True):
        row["annotation"] = _path(annotations[file], into) if file in annotations else ""
    if inventory.signals:
        notes += _add_channels(rows, list(inventory.signals.values()), task)
        rows = [row for row in rows if task != "beats" or "ecg" in row]
    if inventory.coded & set(annotations.values()):
        notes.append(
            f"Hypnograms hold numbers or several scorers: set `coding` ({', '.join(CODINGS)}, "
            "or a mapping) or `label_column` in the study."
        )
    # Most text files that cannot be read are no hypnograms. One named after a recording may be.
    near = {file for partners in pair(files, list(inventory.refused)).values() for file in partners}
    faults = [f for file, f in inventory.refused.items() if file in near or is_signal(file)]
    notes += [f"Left out: {fault}" for fault in faults[:_LISTED]]
    if len(faults) > _LISTED:
        notes.append(f"Left out: {len(faults) - _LISTED} more files that could not be read.")
    return rows, notes


def _annotations(files: Sequence[Path], inventory: Inventory, notes: list[str]) -> dict[Path, Path]:
    pairs, chosen = pair(files, inventory.hypnograms), {}
    for file in files:
        fitting = pairs.get(file, [])
        # NSRR publishes each scoring in two forms.
        fitting = [partner for partner in fitting if partner.name.endswith("-nsrr.xml")] or fitting
        if len(fitting) == 1:
            chosen[file] = fitting[0]
        elif fitting:
            notes.append(f"Choose a hypnogram for {file.name}: {_some([f.name for f in fitting])}.")
        elif file in inventory.signals and holds_own_stages(file, inventory):
            chosen[file] = file
    paired = {file for partners in pairs.values() for file in partners}
    if spare := [file.name for file in inventory.hypnograms if file not in paired]:
        notes.append(f"Hypnograms that fit no single recording: {_some(spare)}.")
    return chosen


def _add_channels(rows: list[dict[str, str]], headers: list[Contents], task: str) -> list[str]:
    """An EEG, with an EOG and EMG where all that have an EEG have one. With no EEG, an ECG."""
    proposals = [propose_channels(contents) for contents in headers]
    staged = [proposal for proposal in proposals if "eeg" in proposal]
    kinds = [k for k in ("eeg", "eog", "emg") if all(k in proposal for proposal in staged)]
    lacking, unitless = [], set()
    for row, contents, proposal in zip(rows, headers, proposals, strict=True):
        used = [kind for kind in (kinds if staged else ["ecg"]) if kind in proposal]
        for kind in used:
            terms = {_spelling(channel, contents): channel.unit for channel in proposal[kind]}
            row[kind] = " minus ".join(terms)
            unitless |= {n for n, unit in terms.items() if not voltage_scale(unit)}
        if ("eeg" if staged else "ecg") not in used:
            lacking.append(row["recording"])
    if task == "beats":  # An ECG is scaled to its own beats, so it needs no unit.
        return [f"Left out, since no ECG lead was recognised: {_some(lacking)}."] if lacking else []
    notes = []
    if lacking:
        notes.append(f"No EEG was recognised; fill in `eeg` for {_some(lacking)}.")
    if unitless:
        notes.append(f"No unit in the header of {_some(sorted(unitless))}: set `units` if known.")
    return notes


def _spelling(channel: ChannelInfo, contents: Contents) -> str:
    """By its place, if the sheet would split its name or a spreadsheet would run it."""
    name = channel.name
    if name.isprintable() and re.fullmatch(r"\w[^,]*", name) and contents.names.count(name) == 1:
        return name
    return f"#{contents.channels.index(channel) + 1}"


def _summary(rows: list[dict[str, str]], task: str) -> list[str]:
    unscored = [row["recording"] for row in rows if not row["annotation"]]
    subjects = list(dict.fromkeys(row["subject"] for row in rows))
    reference = "beat annotations" if task == "beats" else "a hypnogram"
    lines = [
        f"Recordings: {len(rows)}, of which {len(rows) - len(unscored)} have {reference}.",
        f"Subjects, guessed from file names: {len(subjects)} ({_some(subjects)}). "
        "Check that all of a person's recordings share one, or scores will be too high.",
    ]
    for kind in ("eeg", "eog", "emg", "ecg"):
        if counts := Counter(row[kind] for row in rows if kind in row):
            listed = _some([f"{name} ({count})" for name, count in counts.most_common()])
            lines.append(f"Proposed {kind.upper()}: {listed}.")
    if task == "beats":
        lines.append("With ECGs and no EEG or hypnogram, the study classifies beats.")
    elif len(unscored) == len(rows):
        lines.append("With nothing to train on, set `models: {default: {kind: pretrained}}`.")
    elif unscored:
        lines.append(f"Without a hypnogram, so left to the model to label: {_some(unscored)}.")
    return lines


def _write_sheet(path: Path, rows: list[dict[str, str]], task: str) -> None:
    always = {"annotation", "eeg"} if "signal" in rows[0] and task == "sleep" else {"annotation"}
    columns = [name for name in _COLUMNS if name in always or any(name in row for row in rows)]
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _path(file: Path, folder: Path) -> str:
    """Relative if it lies in the folder, and never such that a spreadsheet would run it."""
    if not file.is_relative_to(folder):
        return str(file)
    text = file.relative_to(folder).as_posix()
    return text if text[0].isalnum() else f"./{text}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
