"""Staging one night with the built-in model, without a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.signals.recording import Channel
from physiohmm.tasks.base import Outcome
from physiohmm.tasks.sleep import builtin, summaries
from physiohmm.tasks.sleep.features.bands import band_features
from physiohmm.tasks.sleep.stages import stage_set
from physiohmm.tasks.sleep.statistics import Lights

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
    raw: Any, eeg: str, *, decoder: str = "posterior", lights: Lights = (None, None)
) -> StagedNight:
    """Stage the channel `eeg` of an `mne.io.Raw`. Times are seconds from its first sample.

    Stretches annotated as `BAD_...` count as missing signal.
    """
    if eeg not in raw.ch_names:
        raise InputError(f"no channel {eeg!r}; the recording has {', '.join(raw.ch_names)}")
    samples: Floats = raw.get_data(
        [raw.ch_names.index(eeg)], reject_by_annotation="NaN", verbose=False
    )[0]
    channel = Channel(eeg, (samples * 1e6).astype(np.float32), raw.info["sfreq"])
    return _tables(_staged("night", channel, decoder, lights))


def stage_file(path: Path, eeg: str, folder: Path, decoder: str, lights: Lights) -> list[str]:
    """Write the hypnogram, statistics, stretches to review and a picture. Returns a summary."""
    from physiohmm.io.exports import write_columns, write_edf_hypnogram
    from physiohmm.io.recordings import read_recording, recording_start
    from physiohmm.reporting.night import write_night_picture

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; remove it, or name another with --out")
    (channel,) = read_recording(path, eeg=[eeg]).eeg
    try:
        outcome = _staged(path.stem, channel, decoder, lights)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    night, hypnogram = _tables(outcome), outcome.prediction.marks
    with replacing(folder.resolve()) as draft:
        draft.mkdir()
        write_columns(draft / "hypnogram.tsv", night.hypnogram)
        write_columns(draft / "statistics.tsv", night.statistics)
        write_columns(draft / "review.tsv", night.review)
        labels, start = night.hypnogram["label"], recording_start(path)
        write_edf_hypnogram(draft / "hypnogram.edf", hypnogram.onsets, builtin.EPOCH, labels, start)
        write_night_picture(draft / "hypnogram.png", outcome)
    rows = summaries.statistics_rows(outcome, stage_set("aasm"))
    lines = [
        "{statistic}: {mean:.1f} (95% interval {low:.1f} to {high:.1f})".format(**row)
        for row in rows
        if row["statistic"] in _PRINTED
    ]
    if night.unusual:
        lines.append("This night is unlike the model's training data. Check the channel.")
    return [*lines, f"Minutes, and efficiency in percent. Not for diagnosis. Files are in {folder}"]


def _staged(name: str, channel: Channel, decoder: str, lights: Lights) -> Outcome:
    off, on = lights
    if not 0 <= (off or 0) < (np.inf if on is None else on) or decoder not in (
        "posterior",
        "viterbi",
    ):
        raise InputError("lights-off must come before lights-on; decoder is posterior or viterbi")
    features = band_features(channel, builtin.EPOCH)
    prediction = archive.load(builtin.PATH).predictor.predict(features, decoder)
    return Outcome(name, name, prediction, None, lights)


def _tables(outcome: Outcome) -> StagedNight:
    return StagedNight(
        outcome.table(np.full(len(outcome.prediction.marks.labels), -1)),
        summaries.as_columns(summaries.statistics_rows(outcome, stage_set("aasm"))),
        summaries.as_columns(summaries.review_rows(outcome)),
        bool(summaries.night_row(outcome)["unusual"]),
    )
