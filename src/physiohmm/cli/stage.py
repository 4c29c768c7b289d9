"""`physiohmm stage`: one night's files and summary."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from physiohmm.api.staging import StagedNight, stage
from physiohmm.errors import InputError
from physiohmm.io.atomic import replacing
from physiohmm.io.exports import write_edf_hypnogram, write_table
from physiohmm.io.recordings import read_recording
from physiohmm.reporting.style import styled
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.scoring.statistics import MOST_UNSCORED, Lights
from physiohmm.tasks.sleep.scoring.tables import scored_labels

_FILES = ("hypnogram.tsv", "statistics.tsv", "review.tsv", "hypnogram.edf", "hypnogram.png")
_PRINTED = ("total_sleep_time", "sleep_efficiency", "sleep_latency", "wake_after_sleep_onset")


def stage_file(
    path: Path, eeg: str, folder: Path, decoder: str, lights: Lights, seed: int
) -> list[str]:
    """Write the hypnogram, statistics, stretches to review and a picture. Returns a summary."""
    in_the_way = [folder] if folder.is_file() else [folder / name for name in _FILES]
    if taken := next(filter(os.path.lexists, in_the_way), None):
        raise InputError(f"{taken} exists already; remove it, or name another folder with --out")
    night, header = (
        stage(path, eeg, decoder=decoder, lights=lights, seed=seed),
        read_recording(path),
    )
    prediction = night.outcome.prediction
    labels = np.array([*night.stages.names, "?"])[scored_labels(prediction)].tolist()
    with ExitStack() as drafts:
        files = {name: drafts.enter_context(replacing(folder / name)) for name in _FILES}
        write_table(files["hypnogram.tsv"], night.hypnogram)
        write_table(files["statistics.tsv"], night.statistics)
        write_table(files["review.tsv"], night.review)
        onsets = prediction.annotations.onsets
        write_edf_hypnogram(files["hypnogram.edf"], onsets, builtin.EPOCH, labels, header.start)
        with styled():
            night.plot().savefig(files["hypnogram.png"], dpi=110, pil_kwargs={"compress_level": 1})
    lines = list(_summary(night, header.duration))
    if night.unusual:
        lines.append("This night is unlike the model's training data. Check the channel.")
    return [*lines, f"Minutes, and efficiency in percent. Not for diagnosis. Files are in {folder}"]


def _summary(night: StagedNight, seconds: float) -> Iterator[str]:
    rows = night.statistics.set_index("statistic").to_dict("index")
    for name in _PRINTED:
        value = "{mean:.1f} (95% interval {low:.1f} to {high:.1f})".format_map(rows[name])
        yield f"{name}: {'n/a' if np.isnan(rows[name]['mean']) else value}"
    missing = night.outcome.prediction.columns["missing"]
    yield (
        f"missing signal: {missing.sum() * builtin.EPOCH / 60:.1f} min, "
        f"{missing.mean():.1%} of the recording"
    )
    yield from (f"  {note}" for note in night.notes)
    if np.isnan(rows["total_sleep_time"]["mean"]):
        yield (
            f"Over {MOST_UNSCORED:.0%} of the time in bed has no usable signal, so the night's "
            "totals are unknown. --lights-off and --lights-on can leave out its ends."
        )
    if (remainder := seconds - len(missing) * builtin.EPOCH) >= 1:
        yield f"The last {remainder:.0f} s are less than an epoch, and were not staged."
