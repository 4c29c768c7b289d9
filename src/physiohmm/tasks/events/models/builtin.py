"""The built-in models of atrial fibrillation and of apnea."""

from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.tasks.events.features.extract import heart_table
from physiohmm.tasks.events.known import KNOWN, NONE, KnownEvent
from physiohmm.tasks.trained import TrainedModel


def builtin_file(event: KnownEvent) -> Path:
    return Path(__file__).with_name(f"builtin_{event.name.lower()}.npz")


def find_events(name: str, beats: Floats, duration: float, ecg: Floats | None = None) -> Prediction:
    """Label each step of a recording with a built-in model.

    Parameters
    ----------
    name : {"AF", "apnea"}
    beats : ndarray, shape (beats,)
        Rising times in seconds.
    duration : float
        Of the recording, in seconds.
    ecg : ndarray, shape (time,), optional
        In standard form.

    Returns
    -------
    Prediction
        With the labels `none` and `name`, and the column `missing`.
    """
    event = KNOWN[name]
    if not len(onsets := epoch_onsets(duration, event.epoch)):
        no_steps = Annotations(onsets, onsets, np.empty(0, int), (NONE, name))
        return Prediction(no_steps, np.empty((0, 2)), columns={"missing": np.empty(0, bool)})
    table = heart_table(beats, onsets, event.epoch, ecg, [event.prefix])
    model = TrainedModel.load(builtin_file(event))
    return model.predictor.predict(table, model.settings.decoder)
