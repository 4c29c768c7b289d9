"""Opening a stored model as the class that suits its task."""

from collections.abc import Callable
from pathlib import Path

from physiohmm.api.events import EventFinder
from physiohmm.api.hypnograms import SleepSimulator
from physiohmm.api.model import Model, SleepStager
from physiohmm.tasks.trained import TrainedModel

_CLASSES: dict[str, Callable[[TrainedModel], Model]] = {
    "sleep": SleepStager.of,
    "hypnograms": SleepSimulator.of,
    "events": EventFinder,
}


def load_model(path: Path | str) -> Model:
    """Open a saved model, or a study's `<results>/<model>/model.npz`.

    Nothing in the file is run or imported. For a plug-in's kind, call `load_plugins` first.

    Parameters
    ----------
    path : path

    Returns
    -------
    Model
        A `SleepStager` if it stages sleep, and a `SleepSimulator` if it models hypnograms.
    """
    trained = TrainedModel.load(Path(path).expanduser())
    return _CLASSES.get(trained.task, Model)(trained)
