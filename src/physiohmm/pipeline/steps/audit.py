"""Look over the whole cohort before anything is trained, and list every fault at once."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Audit, Entry
from physiohmm.pipeline.jobs import Job, store
from physiohmm.signals.sketches import overlapping
from physiohmm.tasks.sleep import builtin
from physiohmm.tasks.sleep.statistics import lights_fault

log = logging.getLogger(__name__)


def audit(job: Job, examples: Sequence[str], output: str) -> None:
    found, faults = inspect(job, examples)
    for note in found.notes:
        log.info(note)
    if faults:
        raise InputError("\n".join(faults))
    store(output, found)


def inspect(job: Job, examples: Sequence[str]) -> tuple[Audit, list[str]]:
    """The audit, and the faults that must stop the study."""
    entries = [
        replace(entry, features=None, reference=None, spectrogram=None)
        for path in examples
        for entry in archive.load(path)
    ]
    entries.sort(key=lambda entry: entry.recording)
    skipped = {e.recording: e.fault for e in entries if e.fault} | _odd_features(job, entries)
    skipped |= _unmet_needs(job, entries)
    usable = [entry for entry in entries if entry.recording not in skipped]
    leaks, notes = _copies(usable, job.context["tested"])
    faults = leaks + _misplaced_lights(job, usable)
    if skipped and not (job.study.skip_bad and usable):
        faults = [f"{name}: {fault}" for name, fault in sorted(skipped.items())] + faults
        faults += ["Mend these, or set `skip_bad: true` to go on without them."] * bool(usable)
    rows = [
        {"recording": e.recording, "subject": e.subject, "content": e.content}
        | {name: fact for name, fact in e.facts.items() if name != "features"}
        for e in entries
    ]
    vocabularies = {tuple(entry.facts["counts"]) for entry in usable if "counts" in entry.facts}
    labels = (
        next(iter(vocabularies)) if len(vocabularies) == 1 else sorted(set().union(*vocabularies))
    )
    return Audit(tuple(labels), rows, skipped, notes), faults


def _odd_features(job: Job, entries: Sequence[Entry]) -> dict[str, str]:
    """A model is trained on one set of features, so the training rows must agree on it."""
    training = job.context["training"]
    names = {e.recording: frozenset(e.facts["features"]) for e in entries if "features" in e.facts}
    counts = Counter(own for recording, own in names.items() if recording in training)
    if not counts:
        return {}
    ((usual, _),) = counts.most_common(1)
    return {
        recording: f"its features differ from the other recordings' in "
        f"{', '.join(sorted(own ^ usual)[:3])}; name the same kinds of channel, or give the same "
        "columns, in every row"
        for recording, own in names.items()
        if (own != usual if recording in training else not own >= usual)
    }


def _unmet_needs(job: Job, entries: Sequence[Entry]) -> dict[str, str]:
    """The recordings that are sound, but not for one of the study's models."""
    needs, faults = job.context["needs"], {}
    for entry in (entry for entry in entries if not entry.fault):
        for quality in entry.facts["quality"] if "amplitude" in needs else ():
            if fault := quality["amplitude_fault"]:
                faults[entry.recording] = f"{fault}, since a model has `amplitude: absolute`"
        for eeg in entry.facts["channels"][:1] if "builtin" in needs else ():
            if fault := builtin.rate_fault(eeg["name"], eeg["rate"]):
                faults[entry.recording] = fault
    return faults


def _misplaced_lights(job: Job, entries: Sequence[Entry]) -> list[str]:
    lights = job.context["lights"]
    faults = []
    for entry in entries:
        if entry.recording in lights and "span" in entry.facts:
            start, end = entry.facts["span"]
            if fault := lights_fault(lights[entry.recording], start, end, job.study.epoch):
                faults.append(f"{entry.recording}: {fault}")
    return faults


def _copies(
    entries: Sequence[Entry], tested: Sequence[tuple[Sequence[str], Sequence[str]]]
) -> tuple[list[str], list[str]]:
    """Faults for equal recordings on both sides of a test, and notes for harmless ones."""
    groups = defaultdict(set)
    for entry in entries:
        groups[entry.content].add(entry.recording)
        # Two channels of one file are one recording too.
        groups[entry.facts.get("source", entry.content)].add(entry.recording)
    subjects = {entry.recording: entry.subject for entry in entries}
    contents = {entry.recording: entry.content for entry in entries}
    scored = {entry.recording for entry in entries if "counts" in entry.facts}
    leaks, notes = [], []
    alike = [*groups.values(), *overlapping({entry.recording: entry.sketch for entry in entries})]
    for group in dict.fromkeys(frozenset(names) for names in alike if len(names) > 1):
        names = " and ".join(sorted(group))
        if any(group & set(train) and group & scored & set(test) for train, test in tested):
            leaks.append(
                f"{names} have the same content, in whole or in part, and would be in both "
                "training and test; remove the copy, or give them one `subject`"
            )
        elif len({subjects[name] for name in group}) > 1 or len({contents[n] for n in group}) == 1:
            notes.append(f"{names} have the same content, which leaks nothing into a test.")
    return leaks, notes
