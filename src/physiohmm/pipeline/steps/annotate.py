"""Lay the reference labels beside a batch's features. Changed labels recompute no features."""

import logging
from dataclasses import replace

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Entry
from physiohmm.io.samples import Sample
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.steps.load import checksums
from physiohmm.pipeline.tasks import binding

log = logging.getLogger(__name__)


def annotate(job: Job, features: str, output: str) -> None:
    entries = []
    for sample, entry in zip(job.samples, archive.load(features), strict=True):
        try:
            entries.append(_annotated(job, sample, replace(entry, subject=sample.subject)))
        except InputError as error:
            entries.append(replace(entry, subject=sample.subject, fault=str(error)))
        log.info("%s: %s", sample.recording, entries[-1].fault or entries[-1].facts.get("counts"))
    store(output, entries)


def _annotated(job: Job, sample: Sample, entry: Entry) -> Entry:
    if entry.fault or sample.annotation is None:
        return entry
    features, marks = binding(job.study).annotated(sample, sample.annotation, entry.features)
    if entry.spectrogram is not None:
        kept = np.isin(entry.features.onsets, features.onsets)
        entry = replace(entry, spectrogram=entry.spectrogram[kept])
    counts = np.bincount(marks.labels[marks.labels >= 0], minlength=len(marks.names))
    facts = {
        "counts": dict(zip(marks.names, counts.tolist(), strict=True)),
        "scored_share": float(counts.sum() / max(len(marks.labels), 1)),
        "notes": list(marks.notes),
        "checksums": entry.facts["checksums"] | checksums([sample.annotation]),
    }
    return replace(entry, features=features, reference=marks, facts=entry.facts | facts)
