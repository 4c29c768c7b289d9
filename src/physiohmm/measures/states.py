"""What hidden states are: which stages, whose, and at what time of the night."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from physiohmm.arrays import Floats
from physiohmm.evaluation.agreement import ratio
from physiohmm.measures.dynamics import hourly_counts
from physiohmm.measures.night import Night, unscored_epochs
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations


class StateCounts:
    """Takes in nights one at a time."""

    def __init__(self) -> None:
        self._by_subject: dict[str, list[Floats]] = defaultdict(list)
        self._by_stage: list[Floats] = []
        self._by_hour: list[Floats] = []
        self._states: tuple[str, ...] = ()
        self._stages: tuple[str, ...] = ()

    def add(
        self, subject: str, states: Prediction, reference: Annotations | None, night: Night
    ) -> None:
        """`states` is a whole recording's, and `night` holds their sampled paths in bed."""
        self._states, known = states.annotations.names, ~unscored_epochs(states)
        path, n_states = states.annotations.labels[known], len(self._states)
        self._by_subject[subject].append(np.bincount(path, minlength=n_states).astype(float))
        self._by_hour.append(hourly_counts(night).mean(axis=0))
        if reference:
            self._stages, counts = reference.names, np.zeros((n_states, len(reference.names) + 1))
            np.add.at(counts, (path, reference.labels[known]), 1)
            self._by_stage.append(counts[:, :-1])  # Unscored epochs fell into the last column.

    def tables(self, recurrence: Floats | None) -> dict[str, pd.DataFrame]:
        """`recurrence` (2, states) is across starts, and across halves of the subjects."""
        if not self._states:
            return {}
        subjects = sorted(self._by_subject)
        epochs = np.array([np.sum(self._by_subject[name], axis=0) for name in subjects])
        owned, hours = ratio(epochs, epochs.sum(axis=0)), np.sum(self._by_hour, axis=0)
        top, reached = epochs.argmax(axis=0), np.flatnonzero(hours.any(axis=1))
        top_share, fair_share = owned.max(axis=0), ratio(epochs.sum(axis=1), epochs.sum())[top]
        starts, halves = np.full((2, len(top)), np.nan) if recurrence is None else recurrence
        summary = {
            "state": self._states,
            "share": ratio(epochs.sum(axis=0), epochs.sum()),
            "top_subject": np.where(
                epochs.any(axis=0), np.array(subjects, object)[top], np.array(None)
            ),
            "top_subject_share": top_share,
            "personal": top_share > np.maximum(0.5, 2 * fair_share),
            "recurrence_starts": starts,
            "recurrence_halves": halves,
        }
        tables = {
            "states": pd.DataFrame(summary),
            "state_by_subject": _wide("subject", subjects, epochs, self._states),
            "state_by_hour": _wide("hour", list(1 + reached), hours[reached], self._states),
        }
        if self._by_stage:
            by_stage = np.sum(self._by_stage, axis=0)
            tables["state_by_stage"] = _wide("state", list(self._states), by_stage, self._stages)
        return tables


def _wide(
    title: str, rows: Sequence[object], epochs: Floats, columns: tuple[str, ...]
) -> pd.DataFrame:
    return pd.DataFrame(
        epochs.round(2), pd.Index(list(rows), name=title), list(columns)
    ).reset_index()
