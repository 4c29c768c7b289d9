"""`physiohmm stage`: one night's files and summary."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from physiohmm.api.staging import StagedNight, hypnogram_columns, labels_and_gaps, stage
from physiohmm.cli.output import check_free, writing
from physiohmm.errors import InputError
from physiohmm.io.correction_tables import Night
from physiohmm.io.corrections import HYPNOGRAM_EDF, HYPNOGRAM_TABLE, REVIEW_TABLE, read_corrections
from physiohmm.io.exports import write_rows, write_table
from physiohmm.io.ledger import KEPT
from physiohmm.io.recordings import list_channels, recording_start
from physiohmm.io.samples import Lights
from physiohmm.measures.statistics import MOST_UNSCORED
from physiohmm.reporting.style import styled
from physiohmm.tasks.sleep.scoring.exports import export_hypnogram, export_review
from physiohmm.tasks.sleep.scoring.review import ReviewItem, review_items
from physiohmm.tasks.sleep.scoring.tables import Statistic, night_statistics
from physiohmm.wording import counted

FILES = (
    *(HYPNOGRAM_TABLE, "statistics.tsv", REVIEW_TABLE),
    *(HYPNOGRAM_EDF, "review.edf", "hypnogram.png"),
)
UNITS = "Minutes, and efficiency in percent. Not for diagnosis."
OR_CORRECT = ", or apply your edits with --corrections"
_PRINTED = ("total_sleep_time", "sleep_efficiency", "sleep_latency", "wake_after_sleep_onset")


@dataclass(frozen=True)
class Options:
    """What the command line says for every night."""

    channels: dict[str, list[str]]
    model: Path | None
    decoder: str | None
    lights: Lights
    seed: int
    with_stager: str | None = None

    def stage(self, path: Path, corrections: Path | None, name: str | None = None) -> StagedNight:
        return stage(
            path,
            model=self.model,
            with_stager=self.with_stager,
            corrections=corrections,
            decoder=self.decoder,
            lights=self.lights,
            seed=self.seed,
            name=name,
            **self.channels,
        )


def stage_file(path: Path, folder: Path, options: Options, corrections: Path | None) -> list[str]:
    """Write the hypnogram, statistics, stretches to review and a picture. Returns a summary."""
    check_free(folder, () if corrections else FILES, OR_CORRECT)
    night = options.stage(path, corrections)
    notes = write_night(night, path, folder)
    return [*_summary(night, path), *notes, f"{UNITS} Files are in {folder}"]


def write_night(night: StagedNight, path: Path, folder: Path) -> list[str]:
    """Write the `FILES` of the recording at `path`. Returns what the user should know."""
    notes = list(night.notes)
    if night.unusual:
        notes.append("This night is unlike the model's training data. Check the channel.")
    if any(os.path.lexists(folder / name) for name in FILES):
        notes.append(f"The earlier files, with any edits of yours, have moved to {folder / KEPT}")
        if dropped := _dropped_corrections(night, path, folder):
            notes.append(f"They correct {counted(dropped, 'epoch')} that these corrections lack.")
    with writing(folder) as draft:
        write_table(draft / HYPNOGRAM_TABLE, hypnogram_columns(night.outcome))
        write_rows(
            draft / "statistics.tsv",
            Statistic._fields,
            night_statistics(night.outcome, night.stages),
        )
        write_rows(draft / REVIEW_TABLE, ReviewItem._fields, review_items(night.outcome))
        export_hypnogram(draft / HYPNOGRAM_EDF, night.outcome.prediction)
        export_review(draft / "review.edf", night.outcome)
        with styled():
            night.plot().savefig(draft / "hypnogram.png", dpi=110, pil_kwargs={"compress_level": 1})
    return notes


def corrected_epochs(night: StagedNight) -> int:
    return int(np.sum(night.outcome.prediction.columns.get("scored", 0)))


def _dropped_corrections(night: StagedNight, path: Path, folder: Path) -> int:
    """How many epochs are corrected in the folder's present files, but not in this night."""
    outcome, epochs = night.outcome, night.outcome.prediction.annotations
    epoch, start = float(epochs.durations[0]), recording_start(path)
    grid = Night(outcome.recording, night.stages, epochs.onsets, epoch, start)
    with suppress(InputError):  # They are kept whatever they hold.
        earlier = (
            read_corrections(folder, grid, lambda: labels_and_gaps(outcome.prediction)).labels >= 0
        )
        return int((earlier & ~outcome.prediction.columns.get("scored", np.False_)).sum())
    return 0


def _summary(night: StagedNight, path: Path) -> Iterator[str]:
    rows = {row.statistic: row for row in night_statistics(night.outcome, night.stages)}
    for name in (name for name in _PRINTED if name in rows):
        mean, low, high = rows[name].mean, rows[name].low, rows[name].high
        interval = (
            "no interval" if np.isnan(low + high) else f"95% interval {low:.1f} to {high:.1f}"
        )
        line = f"{name}: n/a" if np.isnan(mean) else f"{name}: {mean:.1f} ({interval})"
        # One stray epoch ends a sampled latency, so its mean can lie far from the picture's.
        if name == "sleep_latency" and not np.isnan(mean + rows[name].decoded):
            line += f"; {rows[name].decoded:.1f} in the hypnogram"
        yield line
    prediction = night.outcome.prediction
    missing, epoch = prediction.columns["missing"], prediction.annotations.durations[0]
    yield (
        f"missing signal: {missing.sum() * epoch / 60:.1f} min, "
        f"{missing.mean():.1%} of the recording"
    )
    if corrected := corrected_epochs(night):
        rest = len(missing) - corrected
        others = f"the other {rest:,} were staged in their light" if rest else "that is all of them"
        yield f"corrections: {counted(corrected, 'epoch')} kept as you scored; {others}"
    if rows["missing_time"].decoded > MOST_UNSCORED * rows["time_in_bed"].decoded:
        yield (
            f"Over {MOST_UNSCORED:.0%} of the time in bed has no usable signal, so the night's "
            "totals are unknown. --lights-off and --lights-on can leave out its ends."
        )
    if (remainder := list_channels(path).duration - len(missing) * epoch) >= 1:
        yield f"The last {remainder:.0f} s are less than an epoch, and were not staged."
