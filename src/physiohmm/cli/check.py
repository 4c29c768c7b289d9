"""`physiohmm check`: a study's audit, on the terminal and with nothing written to its results."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from physiohmm.cli.bars import tqdm
from physiohmm.errors import InputError
from physiohmm.io.records import Audit, Facts
from physiohmm.models.settings import Trained
from physiohmm.pipeline.batches import Batch
from physiohmm.pipeline.cohort import entries, training_examples
from physiohmm.pipeline.folder import ResultsFolder
from physiohmm.pipeline.folds import ALL
from physiohmm.pipeline.launcher import find_study
from physiohmm.pipeline.steps import annotate, audit, decode, features, fetch, load, stager
from physiohmm.pipeline.study import Study
from physiohmm.pipeline.study_file import read_settings
from physiohmm.pipeline.validation import study_from
from physiohmm.tasks import training


def check(study_file: Path) -> int:
    """Print what each recording holds. Raises InputError with all that would stop the study."""
    source = find_study(study_file)
    values = read_settings(source)
    ResultsFolder(study_from(values, source)).check()
    with tempfile.TemporaryDirectory() as scratch:
        study = study_from(values | {"results": scratch}, source)
        batches = tqdm(study.batches.values(), "Reading", unit="batch", leave=False, disable=None)
        examples = [_read(study, batch) for batch in batches]
        findings, faults = audit.inspect(study.settings, study.audits[study.audit_for()], examples)
        for facts in findings.recordings:
            print(*_described(facts, findings.skipped.get(facts.recording)), sep="\n  ")
        for note in findings.notes:
            print(note)
        sys.stdout.flush()
        faults = (
            faults or list(_stager_faults(study)) or list(_model_faults(study, findings, examples))
        )
    if faults:
        raise InputError("\n  ".join(["the study cannot run:", *faults]))
    print(f"{len(findings.usable)} of {len(findings.recordings)} recordings are ready.")
    return 0


def _read(study: Study, batch: Batch) -> str:
    """Take a batch through the steps before the audit. Returns the file of its examples."""
    loaded, extracted, examples, record = (
        str(study.results / f"{batch.name}.{ending}")
        for ending in ("loaded", "features", "examples", "json")
    )
    if study.dataset and study.fetch_folder:
        fetch.fetch(study.dataset, batch, study.fetch_folder, record)
    load.load(study.settings, batch, loaded, record)
    features.features(study.settings, batch, loaded, extracted, study.results)
    shutil.rmtree(loaded)
    annotate.annotate(study.settings, batch, extracted, examples, record)
    return examples


def _stager_faults(study: Study) -> Iterator[str]:
    """Read or run each other program. `_read` has left the features in the results folder."""
    for (key, program), batch in product(study.all_stagers.items(), study.batches.values()):
        files = (str(study.results / f"{batch.name}.{end}") for end in ("features", key, "json"))
        try:
            stager.stager(study.settings, program, batch, *files)
        except InputError as error:
            yield from str(error).splitlines()


def _model_faults(study: Study, findings: Audit, examples: Sequence[str]) -> Iterator[str]:
    """Apply each given model, and take each of the others through the first step of training."""
    for name, model in study.models.items():
        final = study.fold(name, ALL)
        try:
            if isinstance(model, Trained):
                for fold in study.protocols[name].folds:
                    if not set(fold.train) - findings.skipped.keys():
                        raise InputError(f"no usable training recording is left for {fold.name}")
                recordings = training_examples(entries(examples, final.train), final, findings)
                task = study.settings.new_task(findings.labels)
                training.prepare(
                    task, model, recordings, training.Seeds(study.settings.seed_of(name)), []
                )
            elif file := study.given_model(name):
                jobs = (job.split("/") for job in study.stagings(name, study.batches))
                staged = [str(study.results / f"{batch}.{key}") for key, batch in jobs]
                tested = entries(examples, set(final.test) - findings.skipped.keys(), staged)
                for _ in decode.decoded(study.settings, name, file, tested):
                    pass
        except InputError as error:
            yield f"models.{name}: {error}"


def _described(facts: Facts, fault: str | None) -> list[str]:
    lines = [f"{facts.recording} (subject {facts.subject})"]
    if facts.seconds is not None:
        lines[0] += f": {facts.seconds / 60:.1f} min"
    if facts.unusable_share is not None:
        lines[0] += f", {facts.unusable_share:.1%} without usable signal"
    usable = {
        quality.name: "; ".join([f"{quality.usable_share:.1%} usable", *quality.notes])
        for quality in facts.quality
    }
    for channel in facts.channels:
        lines.append(
            f"{channel.role} {channel.name}: {channel.rate:g} Hz, "
            f"unit {'uV' if channel.calibrated else 'unknown'}, {channel.gap_seconds:g} s of gaps"
        )
        if channel.name in usable:
            lines[-1] += f", {usable.pop(channel.name)}"
    lines += [f"{name}: {text}" for name, text in usable.items()]
    if facts.counts is not None:
        counts = ", ".join(f"{name} {count}" for name, count in facts.counts.items())
        lines.append(f"{facts.scored_share:.1%} scored: {counts}")
    lines += [*facts.notes, *facts.left_out]
    return [*lines, f"cannot be used: {fault}"] if fault else lines
