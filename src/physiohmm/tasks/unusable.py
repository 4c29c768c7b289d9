"""The stretches in which an ECG task could mark nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from physiohmm.models.prediction import Outcome

if TYPE_CHECKING:
    import pandas as pd


def unusable_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each span in the predictions' `details["unusable"]`."""
    import pandas as pd

    rows = [
        (outcome.recording, start, end - start)
        for outcome in outcomes
        for start, end in outcome.prediction.details["unusable"].tolist()
    ]
    return pd.DataFrame(rows, columns=["recording", "onset", "duration"])
