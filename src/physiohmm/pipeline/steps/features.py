"""Measure the features of a batch of loaded recordings."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Entry
from physiohmm.io.samples import Sample
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.steps.load import INDEX, channel_file
from physiohmm.pipeline.tasks import binding
from physiohmm.signals.quality import usable_samples
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.spectrogram import spectrogram
from physiohmm.signals.table import FeatureTable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _StoredChannels(Sequence[Channel]):
    """Reads a channel each time that it is asked for, and keeps none."""

    files: list[Path]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.files[index]
        return _StoredChannels(chosen) if isinstance(index, slice) else archive.load(chosen)


def features(job: Job, loaded: str, output: str) -> None:
    measured = []
    pairs = zip(job.samples, archive.load(Path(loaded, INDEX)), strict=True)
    for number, (sample, entry) in enumerate(pairs):
        try:
            measured.append(_measured(job, sample, entry, Path(loaded), number))
        except InputError as error:
            source = sample.signal or sample.features or sample.beats
            measured.append(replace(entry, features=None, fault=f"{source}: {error}"))
        log.info("%s: %s", sample.recording, measured[-1].fault or "measured")
    store(output, measured)


def _measured(job: Job, sample: Sample, entry: Entry, folder: Path, number: int) -> Entry:
    bound, found = binding(job.study), entry.features
    if isinstance(found, Recording):
        channels: dict[str, Any] = {
            role: _StoredChannels(
                [channel_file(folder, number, role, i) for i in range(len(getattr(sample, role)))]
            )
            for role in bound.roles
        }
        found = bound.task().measure(replace(found, **channels))
        if isinstance(found, FeatureTable) and sample.eeg:
            picture = spectrogram(channels["eeg"][0], found.onsets, job.study.epoch)
            entry = replace(entry, spectrogram=picture)
        elif not isinstance(found, FeatureTable):
            first = next(own[0] for own in channels.values() if own)
            share = 1 - float(usable_samples(first, 2.0).mean())
            entry = replace(entry, facts=entry.facts | {"unusable_share": share})
    if not isinstance(found, FeatureTable):
        return replace(entry, features=found)
    if found.missing.all():
        raise InputError("no epoch has usable signal: it is flat, clipped, blank or too short")
    facts = {"unusable_share": float(found.missing.mean()), "features": list(found.names)}
    return replace(entry, features=found, facts=entry.facts | facts)
