"""The part of a trained model that belongs to its task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io.archive import INLINE
from physiohmm.io.records import Example
from physiohmm.models.estimator import Estimator
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Stager

if TYPE_CHECKING:
    import numpy as np

    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

AnyEstimator = Estimator[Any, Any, Any, Any]


@dataclass(eq=False, repr=False)
class Predictor[Features, Model: AnyEstimator](ABC):
    """Turns a recording's features into an estimator's input, and its output into a prediction."""

    estimator: Model = field(metadata=INLINE)

    @abstractmethod
    def predict(self, features: Features, decoder: str) -> Prediction:
        """Label one recording. Raises InputError if its features are not those of training."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The named features that it reads, if the task's have names."""
        return ()

    @property
    def needs_calibration(self) -> bool:
        """Whether training ends with `calibrate`."""
        return False

    def calibrate(
        self,
        examples: Sequence[Example[Features]],
        held_out: Sequence[tuple[Self, Sequence[Example[Features]]]],
    ) -> dict[str, Floats]:
        """Learn how far to trust the model, from others like it and recordings new to them.

        Returns their calibrated `evidence` for some of those recordings, by name.
        """
        return {}

    @property
    def stagers(self) -> tuple[Stager, ...]:
        """The other programs whose stages must come with its features."""
        return ()

    def can_label(self, features: Features) -> bool:
        """False if a recording brings nothing that it reads, such as a stager's file."""
        return True

    def evidence(self, features: Features) -> Floats:
        """(steps, labels) probabilities for a fused model, with NaN where it has no opinion."""
        raise NotImplementedError

    def knows(self, example: Example[Features]) -> bool:
        """Whether it can tell by itself that it was trained on this recording or its subject."""
        return False

    def summarize(self, examples: Sequence[Example[Features]]) -> None:  # noqa: B027
        """After training, keep whatever `write_details` shows of the training recordings."""

    @property
    def has_hidden_states(self) -> bool:
        """Whether it has states of each epoch that say more than the labels do."""
        return False

    def hidden_states(self, features: Features, rng: np.random.Generator) -> Prediction:
        """Like `predict`, with those states in the place of labels."""
        raise NotImplementedError

    def check_states(
        self, examples: Sequence[Example[Features]], starts: Sequence[Self], halves: Sequence[Self]
    ) -> None:
        """Find out how well its states recur in other starts, and in halves of the subjects."""
        raise NotImplementedError

    @property
    def state_recurrence(self) -> Floats | None:
        """(2, states) what `check_states` found, from 0 to 1."""
        return None

    def score(self, examples: Sequence[Example[Features]], criterion: str) -> float:
        """The likelihood, or minus the AIC or BIC, by which listed sizes may be chosen."""
        raise InputError("this task chooses among listed values by kappa; remove `selection`")

    def describe_inputs(self) -> str:
        """Sentences for the report's methods, which follow the estimator's own."""
        return ""

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        """Figures and tables of the trained model. By default, its transitions."""
        from physiohmm.reporting.chains import write_chain

        write_chain(document, name, self.estimator.label_chain(), (), "The model's transitions.")
