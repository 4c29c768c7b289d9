"""Read a batch of recordings. A bad file is noted for the audit, and stops no other."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.io.recordings import read_recording, source_files
from physiohmm.io.records import Entry
from physiohmm.io.samples import Sample
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.tasks import binding
from physiohmm.signals import sketches
from physiohmm.signals.marks import Marks
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable

INDEX = "entries.npz"

log = logging.getLogger(__name__)


def load(job: Job, folder: str) -> None:
    """Each channel gets a file of its own, so that only one at a time is in memory."""
    with replacing(folder) as draft:
        draft.mkdir()
        entries = []
        for number, sample in enumerate(job.samples):
            try:
                entries.append(_entry(job, sample, draft, number))
            except InputError as error:
                entries.append(Entry(sample.recording, fault=str(error)))
            log.info("%s: %s", sample.recording, entries[-1].fault or "read")
        archive.save(draft / INDEX, entries)


def channel_file(folder: Path, number: int, role: str, position: int) -> Path:
    return folder / f"{number}-{role}{position}.npz"


def checksums(paths: Iterable[Path | None]) -> dict[str, str]:
    sums = {}
    for file in (file for path in paths if path for file in source_files(path) if file.is_file()):
        with file.open("rb") as opened:
            sums[file.name] = file_digest(opened, "sha256").hexdigest()
    return sums


def _entry(job: Job, sample: Sample, folder: Path, number: int) -> Entry:
    bound = binding(job.study)
    notes: list[str] = []
    content = bound.content(sample, notes)
    digest, channels, hashes = sha256(), [], []
    for role in bound.roles:
        for position, name in enumerate(getattr(sample, role)):
            assert sample.signal is not None
            (channel,) = read_recording(sample.signal, eeg=[name], units=job.study.units).eeg
            archive.save(channel_file(folder, number, role, position), channel)
            digest.update(np.ascontiguousarray(channel.samples).data)
            hashes.append(sketches.signal_sketch(channel))
            gaps = float(np.isnan(channel.samples).sum() / channel.rate)
            own = {"role": role, "name": name, "rate": channel.rate, "gap_seconds": gaps}
            channels.append(own | {"unit": "uV" if channel.calibrated else "unknown"})
    match content:
        case Recording():
            seconds = content.duration
            if content.beats is not None:
                hashes.append(sketches.beats_sketch(content.beats))
                if not channels:
                    digest.update(content.beats.tobytes())
        case FeatureTable():
            seconds = len(content.onsets) * job.study.epoch
            # Single precision, so that a copy saved as text still counts as a copy.
            digest.update(np.nan_to_num(content.values).astype(np.float32).tobytes())
            hashes.append(sketches.table_sketch(content.values))
        case Marks():
            seconds = float(content.durations.sum())
            digest.update(content.labels.tobytes())
            hashes.append(sketches.hypnogram_sketch(content.labels))
    sums = checksums(getattr(sample, column) for column in bound.sources)
    entry = Entry(sample.recording, features=content, content=digest.hexdigest()[:16])
    facts = {"seconds": seconds, "channels": channels, "checksums": sums, "left_out": notes}
    if sample.signal and channels:
        samples_file = max(source_files(sample.signal), key=lambda file: file.stat().st_size)
        facts["source"] = sums[samples_file.name][:16]
    return replace(entry, facts=facts, sketch=sketches.joined(hashes))
