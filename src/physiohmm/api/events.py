"""A trained model of events, in Python."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.api.frames import as_feature_table, is_frame
from physiohmm.api.model import Model
from physiohmm.errors import InputError
from physiohmm.io.beats import read_beats
from physiohmm.io.files import file_format
from physiohmm.io.limits import check_seconds
from physiohmm.signals.recording import Recording


class EventFinder(Model):
    """A model of `task: events`.

    Besides an ECG, `predict` takes a DataFrame of your own features, or beat times in seconds as
    an array or a file.
    """

    def _task_settings(self) -> dict[str, Any]:
        return super()._task_settings() | {"events": self.labels[1:]}

    def _features(self, source: Any, channels: dict[str, Any]) -> Any:
        epoch = self.trained.epoch
        if is_frame(source):
            return as_feature_table(source, epoch)
        if channels or isinstance(source, Recording):
            return super()._features(source, channels)
        is_file = isinstance(source, str | PathLike)
        if is_file and file_format(Path(source)) not in ("wfdb-annotation", "text"):
            raise InputError(f"{source}: name its channel, as in ecg='II'")
        beats = read_beats(source) if is_file else np.asarray(source, float)
        check_seconds(Path("the beat times"), np.abs(beats).max(initial=0))
        if beats.ndim != 1 or not (len(beats) and (np.diff(beats, prepend=-1e-9) > 0).all()):
            raise InputError("beat times must be seconds that rise")
        return super()._features(Recording.of_beats(beats, epoch), {})
