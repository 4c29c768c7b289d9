"""Staging one night, without a study."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from physiohmm.api.frames import as_feature_table, as_recording, extracted
from physiohmm.api.model import Model, SleepStager, load_model
from physiohmm.errors import InputError
from physiohmm.io.stages import StageSet
from physiohmm.models.prediction import Outcome
from physiohmm.signals.quality import no_usable_signal
from physiohmm.signals.recording import Recording
from physiohmm.signals.screening import screen
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.bands import measure_bands
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.scoring import tables
from physiohmm.tasks.sleep.scoring.review import review_table
from physiohmm.tasks.sleep.scoring.statistics import Lights, lights_fault

if TYPE_CHECKING:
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
        What screening found in the built-in model's channel.
    """

    outcome: Outcome
    stages: StageSet
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<StagedNight {self.outcome.recording} | {len(self.hypnogram):,} epochs>"

    @cached_property
    def hypnogram(self) -> pd.DataFrame:
        """A row for each epoch, with the columns of a study's predictions."""
        prediction = self.outcome.prediction
        return prediction.to_data_frame(np.full(len(prediction.probabilities), -1))

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each sleep statistic, such as total sleep time and WASO, with its interval."""
        return tables.statistics_table([self.outcome], self.stages)

    @cached_property
    def review(self) -> pd.DataFrame:
        """The doubtful stretches, those with the most expected errors first."""
        return review_table([self.outcome])

    @property
    def unusual(self) -> bool:
        """Whether the night is unlike those that the model was trained on."""
        return bool(self.outcome.prediction.details["novelty"] > 1)

    def to_annotations(self) -> Any:
        """The stages as `mne.Annotations` for `raw.set_annotations`, without missing signal."""
        prediction = self.outcome.prediction
        return replace(prediction.annotations, labels=tables.scored_labels(prediction)).to_mne()

    def plot(self) -> "Figure":
        """A Matplotlib figure of the hypnogram, above each stage's probability."""
        from physiohmm.reporting.style import styled
        from physiohmm.tasks.sleep.report.figure import night_figure

        with styled():
            return night_figure(self.outcome, self.stages)[0]


def stage(
    raw: Any,
    eeg: Any = None,
    *,
    model: Model | Path | str | None = None,
    decoder: str | None = None,
    lights: Lights = (None, None),
    seed: int = 0,
    **channels: Any,
) -> StagedNight:
    """Stage one night.

    Parameters
    ----------
    raw : path, mne.io.Raw, Recording or DataFrame
        Times count from its first sample. A DataFrame holds the features that `model` reads.
    eeg : str or list of str
        The EEG channel. The built-in model reads one.
    model : SleepStager or path, optional
        By default the built-in model.
    decoder : {"viterbi", "posterior"}, optional
        By default the model's own.
    lights : tuple of float or None
        Lights-off and lights-on in seconds, between which the statistics are taken.
    seed : int
        Sets the sampled paths behind the intervals.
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
    stager = model if isinstance(model, Model) else load_model(model or builtin.PATH)
    if not isinstance(stager, SleepStager):
        raise InputError(f"this model is for {stager.task}, and does not stage sleep")
    task = stager.sleep_task
    if isinstance(raw, pd.DataFrame):
        if model is None or eeg is not None or channels:
            raise InputError("a DataFrame of features takes a `model`, and no channels")
        recording = Recording(0, features=as_feature_table(raw, task.settings.epoch))
    else:
        recording = as_recording(raw, channels if eeg is None else channels | {"eeg": eeg})
    file = (
        raw if isinstance(raw, str | PathLike) else next(iter(getattr(raw, "filenames", ())), None)
    )
    name = Path(file or "night").stem
    try:
        features, notes = (extracted(task, recording), ()) if model else _band_powers(recording)
        epoch = task.settings.epoch
        if fault := lights_fault(lights, features.onsets[0], features.onsets[-1] + epoch, epoch):
            raise InputError(fault)
        prediction = stager.prediction(features, decoder, name, seed)
    except InputError as error:
        raise InputError(f"{file}: {error}" if file else str(error)) from None
    stages = task.stages_named(prediction.annotations.names)
    return StagedNight(Outcome(name, name, prediction, None, lights), stages, notes)


def _band_powers(recording: Recording) -> tuple[FeatureTable, tuple[str, ...]]:
    """All that the built-in model reads, and what screening found."""
    if not recording.eeg:
        raise InputError('the built-in model needs an EEG channel, as in eeg="C4-M1"')
    channel = recording.eeg[0]
    if fault := builtin.rate_fault(channel.name, channel.rate):
        raise InputError(fault)
    screened = screen(channel, "eeg", {})
    features = measure_bands(screened.channel, builtin.EPOCH)
    if features.missing.all():
        raise InputError(no_usable_signal(screened.notes))
    return features, screened.notes
