"""Staging one night with the built-in model, without a study."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.signals.quality import no_usable_signal
from physiohmm.signals.recording import Channel
from physiohmm.signals.screening import screen
from physiohmm.tasks.base import Outcome, recording_rng
from physiohmm.tasks.sleep import builtin, summaries
from physiohmm.tasks.sleep.features.bands import measure_bands
from physiohmm.tasks.sleep.stages import stage_set
from physiohmm.tasks.sleep.statistics import MOST_UNSCORED, Lights, lights_fault

_FILES = ("hypnogram.tsv", "statistics.tsv", "review.tsv", "hypnogram.edf", "hypnogram.png")
_PRINTED = ("total_sleep_time", "sleep_efficiency", "sleep_latency", "wake_after_sleep_onset")


@dataclass(frozen=True)
class StagedNight:
    """Each table maps column names to values, as `pandas.DataFrame` takes them.

    `unusual` says that the night is unlike those that the model was trained on.
    """

    hypnogram: dict[str, Any]
    statistics: dict[str, Any]
    review: dict[str, Any]
    unusual: bool


def stage(
    raw: Any, eeg: str, *, decoder: str = "posterior", lights: Lights = (None, None), seed: int = 0
) -> StagedNight:
    """Stage the channel `eeg` of an `mne.io.Raw`. Times are seconds from its first sample.

    Stretches annotated as `BAD_...` count as missing signal. `seed` sets the sampled paths.
    """
    if eeg not in raw.ch_names:
        raise InputError(f"no channel {eeg!r}; the recording has {', '.join(raw.ch_names)}")
    samples: Floats = raw.get_data(
        [raw.ch_names.index(eeg)], reject_by_annotation="NaN", verbose=False
    )[0]
    channel = Channel(eeg, (samples * 1e6).astype(np.float32), raw.info["sfreq"])
    name = Path(raw.filenames[0] or "night").stem
    return _tables(_staged(name, channel, decoder, lights, seed)[0])


def stage_file(
    path: Path, eeg: str, folder: Path, decoder: str, lights: Lights, seed: int
) -> list[str]:
    """Write the hypnogram, statistics, stretches to review and a picture. Returns a summary."""
    from physiohmm.io.exports import write_columns, write_edf_hypnogram
    from physiohmm.io.recordings import read_recording, recording_start
    from physiohmm.reporting.night import write_night_picture

    in_the_way = [folder] if folder.is_file() else [folder / name for name in _FILES]
    if taken := next(filter(os.path.lexists, in_the_way), None):
        raise InputError(f"{taken} exists already; remove it, or name another folder with --out")
    (channel,) = read_recording(path, eeg=[eeg]).eeg
    try:
        outcome, notes = _staged(path.stem, channel, decoder, lights, seed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    night, marks = _tables(outcome), outcome.prediction.marks
    labels = np.array([*marks.names, "?"])[summaries.scored_labels(outcome.prediction)].tolist()
    with ExitStack() as drafts:
        files = {name: drafts.enter_context(replacing(folder / name)) for name in _FILES}
        write_columns(files["hypnogram.tsv"], night.hypnogram)
        write_columns(files["statistics.tsv"], night.statistics)
        write_columns(files["review.tsv"], night.review)
        start = recording_start(path)
        write_edf_hypnogram(files["hypnogram.edf"], marks.onsets, builtin.EPOCH, labels, start)
        write_night_picture(files["hypnogram.png"], outcome)
    lines = list(_summary(outcome, notes, len(channel.samples) / channel.rate))
    if night.unusual:
        lines.append("This night is unlike the model's training data. Check the channel.")
    return [*lines, f"Minutes, and efficiency in percent. Not for diagnosis. Files are in {folder}"]


def _summary(outcome: Outcome, notes: Sequence[str], seconds: float) -> Iterator[str]:
    rows = {row["statistic"]: row for row in summaries.statistics_rows(outcome, stage_set("aasm"))}
    for name in _PRINTED:
        value = "{mean:.1f} (95% interval {low:.1f} to {high:.1f})".format(**rows[name])
        yield f"{name}: {'n/a' if np.isnan(rows[name]['mean']) else value}"
    missing = outcome.prediction.columns["missing"]
    yield (
        f"missing signal: {missing.sum() * builtin.EPOCH / 60:.1f} min, "
        f"{missing.mean():.1%} of the recording"
    )
    yield from (f"  {note}" for note in notes)
    if np.isnan(rows["total_sleep_time"]["mean"]):
        yield (
            f"Over {MOST_UNSCORED:.0%} of the time in bed has no usable signal, so the night's "
            "totals are unknown. --lights-off and --lights-on can leave out its ends."
        )
    if (remainder := seconds - len(missing) * builtin.EPOCH) >= 1:
        yield f"The last {remainder:.0f} s are less than an epoch, and were not staged."


def _staged(
    name: str, channel: Channel, decoder: str, lights: Lights, seed: int
) -> tuple[Outcome, tuple[str, ...]]:
    """The staged night, and what screening found in the channel."""
    off, on = lights
    if not 0 <= (off or 0) < (np.inf if on is None else on):
        raise InputError("lights are seconds from the recording's start, off before on")
    if decoder not in ("posterior", "viterbi"):
        raise InputError(f"the decoder is posterior or viterbi, not {decoder!r}")
    if seed < 0:
        raise InputError("the seed must be 0 or more")
    if fault := builtin.rate_fault(channel.name, channel.rate):
        raise InputError(fault)
    screened = screen(channel, "eeg", {})
    features = measure_bands(screened.channel, builtin.EPOCH)
    if features.missing.all():
        raise InputError(no_usable_signal(screened.notes))
    if fault := lights_fault(lights, 0, features.onsets[-1] + builtin.EPOCH, builtin.EPOCH):
        raise InputError(fault)
    rng = recording_rng(seed, name, len(features.onsets))
    prediction = archive.load(builtin.PATH).predictor.predict(features, decoder, rng=rng)
    return Outcome(name, name, prediction, None, lights), screened.notes


def _tables(outcome: Outcome) -> StagedNight:
    return StagedNight(
        outcome.table(np.full(len(outcome.prediction.marks.labels), -1)),
        summaries.as_columns(summaries.statistics_rows(outcome, stage_set("aasm"))),
        summaries.as_columns(summaries.review_rows(outcome)),
        bool(summaries.night_row(outcome)["unusual"]),
    )
