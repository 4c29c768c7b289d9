"""Look over the whole cohort before anything is trained, and list every fault at once."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Audit, Facts
from physiohmm.pipeline.folds import Fold
from physiohmm.pipeline.jobs import store
from physiohmm.pipeline.settings import StudySettings
from physiohmm.pipeline.study import AuditScope
from physiohmm.signals.sketches import joined, overlapping

log = logging.getLogger(__name__)


def audit(settings: StudySettings, scope: AuditScope, examples: Sequence[str], output: str) -> None:
    findings, faults = inspect(settings, scope, examples)
    for note in findings.notes:
        log.info(note)
    if faults:
        raise InputError("\n".join(faults))
    store(output, findings)


def inspect(
    settings: StudySettings, scope: AuditScope, examples: Sequence[str]
) -> tuple[Audit, list[str]]:
    """The audit, and the faults that must stop the study."""
    rows: list[Facts] = [facts for path in examples for facts, _ in archive.load(path).values()]
    rows.sort(key=lambda row: row.recording)
    skipped = {row.recording: row.fault for row in rows if row.fault}
    skipped |= _odd_features(rows, set(scope.training))
    for row in rows if scope.needs_data else ():
        if row.span and not row.feature_names:
            skipped[row.recording] = (
                "a model of this study needs its `signal`, `features` or `beats`"
            )
    task = settings.new_task()
    for model in map(settings.model, scope.models):
        unsuited = ((row, task.recording_fault(model, row)) for row in rows if not row.fault)
        skipped |= {row.recording: fault for row, fault in unsuited if fault}
    usable = {row.recording: row for row in rows if row.recording not in skipped}
    faults, notes = _copies(usable, scope.tests)
    for sample in (sample for sample in scope.samples if sample.recording in usable):
        if fault := task.sheet_fault(sample, usable[sample.recording]):
            faults.append(f"{sample.recording}: {fault}")
    if skipped and not (settings.skip_bad and usable):
        faults = [f"{name}: {fault}" for name, fault in sorted(skipped.items())] + faults
        if usable:
            faults.append("Mend these, or set `skip_bad: true` to go on without them.")
    vocabularies = {tuple(row.counts) for row in usable.values() if row.counts is not None}
    labels = min(vocabularies) if len(vocabularies) == 1 else sorted(set().union(*vocabularies))
    without_sketches = [replace(row, sketch=joined([])) for row in rows]
    return Audit(tuple(labels), without_sketches, skipped, notes), faults


def _odd_features(rows: Sequence[Facts], trained_on: set[str]) -> dict[str, str]:
    """A model is trained on one set of features, so the training rows must agree on it."""
    features = {row.recording: frozenset(row.feature_names) for row in rows if row.feature_names}
    counts = Counter(names for recording, names in features.items() if recording in trained_on)
    if not counts:
        return {}
    ((usual, _),) = counts.most_common(1)
    return {
        recording: f"its features differ from the other recordings' in "
        f"{', '.join(sorted(names ^ usual)[:3])}; name the same kinds of channel, or give the same "
        "columns, in every row"
        for recording, names in features.items()
        if (names != usual if recording in trained_on else not names >= usual)
    }


def _copies(rows: Mapping[str, Facts], tests: Sequence[Fold]) -> tuple[list[str], list[str]]:
    """Faults for equal recordings on both sides of a test, and notes for harmless ones."""
    groups = defaultdict(set)
    for name, row in rows.items():
        groups[row.content].add(name)
        groups[row.source or row.content].add(name)  # Two channels of one file are one recording.
    scored = {name for name, row in rows.items() if row.counts is not None}
    leaks, notes = [], []
    alike = [*groups.values(), *overlapping({name: row.sketch for name, row in rows.items()})]
    for group in dict.fromkeys(frozenset(names) for names in alike if len(names) > 1):
        names = " and ".join(sorted(group))
        subjects, contents = {rows[n].subject for n in group}, {rows[n].content for n in group}
        if any(group & set(fold.train) and group & scored & set(fold.test) for fold in tests):
            leaks.append(
                f"{names} have the same content, in whole or in part, and would be in both "
                "training and test; remove the copy, or give them one `subject`"
            )
        elif len(subjects) > 1 or len(contents) == 1:
            notes.append(f"{names} have the same content, which leaks nothing into a test.")
    return leaks, notes
