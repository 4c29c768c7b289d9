"""The stretches in which an ECG task could mark nothing."""

from collections.abc import Sequence
from typing import Any

from physiohmm.tasks.base import Outcome


def unusable_table(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """A row for each span in the predictions' `details["unusable"]`."""
    rows = [
        (outcome.recording, start, end)
        for outcome in outcomes
        for start, end in outcome.prediction.details["unusable"].tolist()
    ]
    return {
        "recording": [name for name, _, _ in rows],
        "onset": [start for _, start, _ in rows],
        "duration": [end - start for _, start, end in rows],
    }
