"""Staging one night, without a study."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.api.frames import as_feature_table, as_recording, extracted, is_frame
from physiohmm.api.loading import load_model
from physiohmm.api.model import Model, SleepStager
from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.errors import InputError, naming
from physiohmm.io.correction_tables import Night
from physiohmm.io.corrections import read_corrections
from physiohmm.io.predictions import ORIGINAL
from physiohmm.io.samples import Lights
from physiohmm.io.stages import StageSet
from physiohmm.measures.lights import lights_fault
from physiohmm.measures.night import unscored_epochs
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import clock_texts, time_of_day
from physiohmm.signals.quality import no_usable_signal
from physiohmm.signals.recording import Recording
from physiohmm.signals.screening import screen
from physiohmm.signals.spectrogram import spectrogram
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.bands import measure_bands
from physiohmm.tasks.sleep.models import builtin, yasa_stager
from physiohmm.tasks.sleep.scoring import tables
from physiohmm.tasks.sleep.scoring.review import epoch_numbers, review_table, start_time
from physiohmm.tasks.sleep.task import SleepTask

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class StagedNight:
    """A night's stages, and what follows from them.

    Attributes
    ----------
    outcome : Outcome
        The prediction behind the tables.
    stages : StageSet
    notes : tuple of str
        What screening found, and which channels or corrections were not used.
    spectrogram : ndarray, shape (epochs, frequencies), or None
        Of the first EEG channel, in dB.
    """

    outcome: Outcome
    stages: StageSet
    notes: tuple[str, ...] = ()
    spectrogram: Floats | None = None

    def __repr__(self) -> str:
        return f"<StagedNight {self.outcome.recording} | {len(self.hypnogram):,} epochs>"

    @cached_property
    def hypnogram(self) -> pd.DataFrame:
        """A row for each epoch, with the columns of a study's predictions, `epoch` and `clock`.

        `reference` holds the corrections. Fill in more, and give the table to `stage` again.
        """
        import pandas as pd

        return pd.DataFrame(hypnogram_columns(self.outcome))

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each sleep statistic, such as total sleep time and WASO, with its interval."""
        return tables.statistics_table([self.outcome], self.stages)

    @cached_property
    def review(self) -> pd.DataFrame:
        """Doubtful stretches of up to five minutes, those with the most expected errors first."""
        return review_table([self.outcome])

    @property
    def unusual(self) -> bool:
        """Whether the night is unlike those that the model was trained on."""
        return bool(self.outcome.prediction.details["novelty"] > 1)

    def to_annotations(self) -> Any:
        """The stages as `mne.Annotations` for `raw.set_annotations`, without missing signal."""
        prediction = self.outcome.prediction
        return replace(prediction.annotations, labels=tables.scored_labels(prediction)).to_mne()

    def plot(self) -> Figure:
        """A Matplotlib figure of the spectrogram, the hypnogram and each stage's probability."""
        from physiohmm.reporting.style import styled
        from physiohmm.tasks.sleep.report.figure import night_figure, spectrogram_figure

        outcome = replace(self.outcome, reference=None)  # Corrections are marked on the hypnogram.
        with styled():
            if self.spectrogram is None or np.isnan(self.spectrogram).all():
                return night_figure(outcome, self.stages)[0]
            return spectrogram_figure(outcome, self.stages, self.spectrogram)


def stage(
    raw: Any,
    eeg: Any = None,
    *,
    model: Model | Path | str | None = None,
    with_stager: str | None = None,
    corrections: pd.DataFrame | Path | str | None = None,
    decoder: str | None = None,
    lights: Lights = (None, None),
    seed: int = 0,
    name: str | None = None,
    **channels: Any,
) -> StagedNight:
    """Stage one night.

    Parameters
    ----------
    raw : path, mne.io.Raw, Recording or DataFrame
        Times count from its first sample. A DataFrame holds the features that `model` reads.
    eeg : str or list of str
        The EEG channel, or several in the order of the model's training. The built-in model reads
        one or two, and an `eog`.
    model : SleepStager or path, optional
        By default the built-in model.
    with_stager : {"yasa"}, optional
        Fuse the model with YASA, which needs ``physiohmm[yasa]``.
    corrections : path or DataFrame, optional
        A person's stages for some epochs. They are kept, and the rest of the night is staged in
        their light. Give a table with `stage` and one of `onset`, `epoch` and `clock`, an EDF+
        file, or an earlier result's `hypnogram` with its `reference` filled in.
    decoder : {"viterbi", "posterior"}, optional
        By default the model's own.
    lights : tuple of float or None
        Lights-off and lights-on in seconds, between which the statistics are taken.
    seed : int
        Sets the sampled paths behind the intervals.
    name : str, optional
        What tables call the night, those of corrections too. By default, the stem of its file.
    **channels
        Further arguments of `read_recording`, for a model that reads more than the EEG.

    Returns
    -------
    StagedNight
    """
    off, on = lights
    if not 0 <= (off or 0) < (np.inf if on is None else on):
        raise InputError("lights are seconds from the recording's start, off before on")
    if seed < 0:
        raise InputError("the seed must be 0 or more")
    stager = as_stager(model, with_stager)
    task = stager.sleep_task
    if is_frame(raw):
        if model is None or eeg is not None or channels:
            raise InputError("a DataFrame of features takes a `model`, and no channels")
        recording = Recording(0, features=as_feature_table(raw, task.settings.epoch))
    else:
        recording = as_recording(raw, channels if eeg is None else channels | {"eeg": eeg})
    file = (
        raw if isinstance(raw, str | PathLike) else next(iter(getattr(raw, "filenames", ())), None)
    )
    stem, epoch = Path(file or "night").stem, task.settings.epoch
    name = name or stem
    with naming(file):
        features, notes = (
            extracted(task, recording) if model else _builtin_features(task, recording)
        )
        if fault := lights_fault(lights, features.onsets[0], features.onsets[-1] + epoch, epoch):
            raise InputError(fault)
        features = stager.with_stagings(features, recording)
        notes += tuple(note for staging in features.stagings.values() for note in staging.notes)

    def predicted(known: Annotations | None) -> Prediction:
        with naming(file):
            return stager.prediction(features, decoder, stem, seed, known)

    stages, known = task.stages_named(stager.estimator.labels), None
    by_yasa = [f"{role}1" for role in yasa_stager.ROLES if features.stagings]
    notes += tuple(_unread_channels(recording, [*stager.feature_names, *by_yasa]))
    if corrections is not None:
        if not (is_frame(corrections) or isinstance(corrections, str | PathLike)):
            raise InputError("`corrections` must be a path or a DataFrame")
        if stages != task.stages:
            raise InputError("this model's states have no stage names, so it takes no corrections")
        if recording.cropped and not is_frame(corrections):
            raise InputError(
                f"{corrections}: the recording was cropped, so these times could count from "
                "either start; give a DataFrame whose times count from the new one"
            )
        night = Night(name, stages, features.onsets, epoch, recording.start)
        known = read_corrections(corrections, night, lambda: labels_and_gaps(predicted(None)))
        notes += tuple(f"corrections: {note}" for note in known.notes)
    prediction = predicted(known)
    start = np.array(time_of_day(recording.start))
    prediction = replace(prediction, details=prediction.details | {"start": start})
    picture = features.spectrogram
    if picture is None and recording.eeg:
        picture = spectrogram(recording.eeg[0], features.onsets, epoch)
    return StagedNight(Outcome(name, name, prediction, known, lights), stages, notes, picture)


def hypnogram_columns(outcome: Outcome) -> dict[str, Array]:
    """The columns of `StagedNight.hypnogram`."""
    prediction, known = outcome.prediction, outcome.reference
    epochs = prediction.annotations
    columns = prediction.to_columns(known.labels if known else np.full(len(epochs.labels), -1))
    clocks = np.array(clock_texts(start_time(prediction) + epochs.onsets), object)
    return columns | {
        "epoch": epoch_numbers(prediction),
        "clock": clocks,
        ORIGINAL: columns["label"],
    }


def as_stager(model: Model | Path | str | None, with_stager: str | None = None) -> SleepStager:
    """A model of sleep as it is, or from its file. None stands for the built-in one."""
    stager = model if isinstance(model, Model) else load_model(model or builtin.PATH)
    if not isinstance(stager, SleepStager):
        with naming(None if stager is model else model):
            raise InputError(f"this model is for {stager.task}, and does not stage sleep")
    if with_stager not in (None, "yasa"):
        raise InputError(f"a model can be fused with yasa, not with {with_stager!r}")
    return stager.fused_with_yasa() if with_stager else stager


def labels_and_gaps(prediction: Prediction) -> tuple[Integers, Booleans]:
    """Each epoch's label, and whether the EDF+ hypnogram leaves it unscored."""
    return prediction.annotations.labels, unscored_epochs(prediction)


def _unread_channels(recording: Recording, feature_names: Sequence[str]) -> Iterator[str]:
    """A note for each channel that was named in vain."""
    read = {name.partition("_")[0] for name in feature_names}
    for role, channels in recording.channels.items():
        for number, channel in enumerate(channels, 1):
            source = "heart" if (role, number) == ("ecg", 1) else f"{role}{number}"
            if not {source, f"{role}{number}"} & read:
                yield f"{channel.name}: not used, as the model does not read this channel"


def _builtin_features(
    task: SleepTask, recording: Recording
) -> tuple[FeatureTable, tuple[str, ...]]:
    """What the built-in model reads, and what screening found. A lone EEG needs only its bands."""
    if not recording.eeg:
        raise InputError('the built-in model needs an EEG channel, as in eeg="C4-M1"')
    channel = recording.eeg[0]
    if fault := builtin.rate_fault(channel.name, channel.rate):
        raise InputError(fault)
    if len(recording.eeg) > 1 or recording.eog:
        read = Recording(recording.duration, eeg=recording.eeg[:2], eog=recording.eog[:1])
        return extracted(task, read)
    screened = screen(channel, "eeg", {})
    features = measure_bands(screened.channel, builtin.EPOCH)
    if features.missing.all():
        raise InputError(no_usable_signal(screened.notes))
    return features, screened.notes
