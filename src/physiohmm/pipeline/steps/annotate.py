"""Lay the reference labels beside a batch's features. Changed labels recompute no features."""

import logging
from dataclasses import replace

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Facts
from physiohmm.pipeline.batches import Batch
from physiohmm.pipeline.jobs import store
from physiohmm.pipeline.settings import StudySettings
from physiohmm.pipeline.sources import Sources, read_sources, write_sources
from physiohmm.pipeline.steps.load import checksums_of
from physiohmm.signals.annotations import Annotations

log = logging.getLogger(__name__)


def annotate(
    settings: StudySettings, batch: Batch, features: str, output: str, record: str
) -> None:
    task, sources, annotated = settings.new_task(), read_sources(batch.files(["annotation"])), {}
    for sample, (facts, example) in zip(
        batch.samples, archive.load(features).values(), strict=True
    ):
        facts, example = (
            replace(facts, subject=sample.subject),
            replace(example, subject=sample.subject),
        )
        if sample.annotation and not facts.fault:
            try:
                kept, reference = task.annotate(sample, sample.annotation, example.features)
                example = replace(example, features=kept, reference=reference)
                facts = _with_reference(facts, reference, sources)
            except InputError as error:
                facts = replace(facts, fault=str(error))
        annotated[sample.recording] = facts, example
        log.info("%s: %s", sample.recording, facts.fault or facts.counts)
    write_sources(record, sources)
    store(output, annotated)


def _with_reference(facts: Facts, reference: Annotations, sources: Sources) -> Facts:
    counts = np.bincount(reference.labels[reference.labels >= 0], minlength=len(reference.names))
    return replace(
        facts,
        counts=dict(zip(reference.names, counts.tolist(), strict=True)),
        scored_share=float(counts.sum() / max(len(reference.labels), 1)),
        notes=reference.notes,
        checksums=facts.checksums | checksums_of(facts.recording, sources),
    )
