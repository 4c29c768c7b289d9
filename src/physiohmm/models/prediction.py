"""What a model says of one recording."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from physiohmm.arrays import Array, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.signals.annotations import Annotations

if TYPE_CHECKING:
    import pandas as pd


@stored
@dataclass(frozen=True)
class Prediction:
    """Labelled epochs, beats, waves or segments.

    Attributes
    ----------
    annotations : Annotations
    probabilities : ndarray, shape (n, labels)
    alternatives : dict of ndarray, shape (n,)
        The labels that other ways of decoding give, such as `no_chain`.
    columns : dict of ndarray, shape (n,)
        Further columns for the table of predictions, such as `missing`.
    details : dict of ndarray
        Whatever the task's scores and report need.
    """

    annotations: Annotations
    probabilities: Floats
    alternatives: dict[str, Integers] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)
    details: dict[str, Array] = field(default_factory=dict)

    def to_data_frame(self, references: Integers | None = None) -> pd.DataFrame:
        """The table of predictions; given each row's reference label or -1, with those too."""
        import pandas as pd

        return pd.DataFrame(self.to_columns(references))

    def to_columns(self, references: Integers | None = None) -> dict[str, Array]:
        """The columns of `to_data_frame`, for callers that need not wait for pandas to import."""
        rows = self.annotations
        columns = {
            "onset": rows.onsets,
            "duration": rows.durations,
            "label": rows.named(rows.labels),
        }
        if references is not None:
            columns["reference"] = rows.named(references)
        for name, column in zip(rows.names, self.probabilities.round(8).T, strict=True):
            columns[f"p_{name}"] = column
        return columns | self.columns


@stored
@dataclass(frozen=True)
class Outcome:
    """A prediction beside its reference. `lights` are off and on, in seconds, where given."""

    recording: str
    subject: str
    prediction: Prediction
    reference: Annotations | None
    lights: tuple[float | None, float | None] = (None, None)
