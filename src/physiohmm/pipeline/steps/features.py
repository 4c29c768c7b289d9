"""Measure the features of a batch of loaded recordings."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Booleans
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.records import Entry
from physiohmm.io.samples import Sample
from physiohmm.pipeline.jobs import Job, store
from physiohmm.pipeline.steps.load import INDEX, channel_file
from physiohmm.pipeline.tasks import binding
from physiohmm.signals.quality import ChannelQuality, no_usable_signal
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.spectrogram import spectrogram
from physiohmm.signals.table import FeatureTable, channel_columns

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
    bound, measured, qualities = binding(job.study), entry.features, []
    if isinstance(measured, FeatureTable):
        qualities = _table_quality(measured)
    elif isinstance(measured, Recording):
        channels: dict[str, Any] = {
            role: _StoredChannels(
                [channel_file(folder, number, role, i) for i in range(len(getattr(sample, role)))]
            )
            for role in bound.roles
        }
        measured, qualities = bound.task().measure_with_quality(replace(measured, **channels))
        if isinstance(measured, FeatureTable) and sample.eeg:
            picture = spectrogram(channels["eeg"][0], measured.onsets, job.study.epoch)
            entry = replace(entry, spectrogram=picture)
    facts: dict[str, Any] = {"quality": [asdict(quality) for quality in qualities]}
    if qualities:
        if not any(quality.usable_share for quality in qualities):
            raise InputError(no_usable_signal(n for quality in qualities for n in quality.notes))
        facts["unusable_share"] = 1 - qualities[0].usable_share
    if isinstance(measured, FeatureTable):
        facts |= {
            "unusable_share": float(_lost_epochs(measured).mean()),
            "features": list(measured.names),
            "span": [measured.onsets[0], measured.onsets[-1] + job.study.epoch],
        }
    return replace(entry, features=measured, facts=entry.facts | facts)


def _table_quality(table: FeatureTable) -> list[ChannelQuality]:
    qualities = []
    for channel, places in channel_columns(table.names).items():
        unknown = np.isnan(table.values[:, places])
        blank = [table.names[place] for place in np.array(places)[unknown.all(axis=0)]]
        notes = (f"blank or constant: {', '.join(blank[:6])}",) if blank else ()
        share = float((~unknown.all(axis=1)).mean())
        qualities.append(ChannelQuality(channel or "features", share, notes))
    return qualities


def _lost_epochs(table: FeatureTable) -> Booleans:
    """(epochs,) True where some channel gave nothing."""
    groups = channel_columns(table.names).values()
    lost = [np.isnan(table.values[:, places]).all(axis=1) for places in groups]
    return np.asarray(np.any(lost, axis=0))
