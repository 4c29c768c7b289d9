"""A trained model, with all that is needed to use it again."""

from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.archive import INLINE, stored
from physiohmm.io.atomic import replacing
from physiohmm.models.settings import ModelSettings
from physiohmm.tasks.predictor import Predictor
from physiohmm.version import __version__

Trial = dict[str, float | None]
"""One combination of listed sizes, and its `score`."""


@stored
@dataclass(frozen=True, repr=False)
class TrainedModel:
    """What a `model.npz` holds.

    Attributes
    ----------
    task : str
    epoch : float
    labels : tuple of str
        The task's labels in training.
    covers : list of list of str
        For each label that is a sleep stage, the finest stages that it stands for.
    feature_versions : dict
        The version of each feature set that it reads.
    trials : list of dict
        The candidates among which its sizes were chosen.
    trained_on : list of str
        Digests of the training subjects' names and recordings, not the names.
    predictor : Predictor
    held_out : dict of ndarray, shape (steps, labels)
        For some training recordings by name, the evidence of a model like it that never saw their
        subject. Only a study's own jobs see it, as `save` leaves it out.
    """

    task: str
    epoch: float
    labels: tuple[str, ...]
    covers: list[list[str]]
    feature_versions: dict[str, int]
    trials: list[Trial]
    trained_on: list[str]
    predictor: Predictor[Any, Any] = field(metadata=INLINE)
    held_out: dict[str, Floats] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<TrainedModel | {self.task}, {self.settings.kind}>"

    @property
    def settings(self) -> ModelSettings:
        """The model's settings, with the values that training gave to open ones."""
        settings: ModelSettings = self.predictor.estimator.settings
        return settings

    def with_decoder(self, decoder: str) -> Self:
        """The same model, which decodes in this way unless it is told otherwise."""
        predictor = copy(self.predictor)
        predictor.estimator = copy(predictor.estimator)
        predictor.estimator.settings = self.settings.model_copy(update={"decoder": decoder})
        return replace(self, predictor=predictor)

    def check_feature_versions(self, current: dict[str, int]) -> None:
        """Raise InputError if a feature set has changed its meaning since training."""
        for name, version in self.feature_versions.items():
            if current.get(name, version) != version:
                raise InputError(
                    f"the model was trained on version {version} of the features {name!r}, which "
                    f"are now at version {current[name]}; train it again"
                )

    def save(self, path: Path | str) -> None:
        """Write the model, whole or not at all."""
        manifest = {
            "physiohmm": __version__,
            "task": self.task,
            "kind": self.settings.kind,
            "settings": self.settings.model_dump(mode="json"),
            "labels": self.predictor.estimator.labels,
            "decoder": self.settings.decoder,
            "features": {"versions": self.feature_versions, "names": self.predictor.feature_names},
        }
        with replacing(path) as draft:
            archive.save(draft, replace(self, held_out={}), manifest)

    @staticmethod
    def load(path: Path | str) -> TrainedModel:
        """Open a model of any released format."""
        model = archive.load(path)
        if not isinstance(model, TrainedModel):
            raise InputError(f"{path}: not a study's model; use <results>/<model>/model.npz")
        return model
