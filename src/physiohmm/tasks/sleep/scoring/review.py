"""The stretches of a night that a person should look at."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from physiohmm.models.prediction import Outcome
from physiohmm.tasks.sleep.scoring.tables import unscored_epochs

_DOUBTFUL = 0.7


def review_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Each night's runs of doubtful epochs, those with the most expected errors first."""
    columns = ["recording", "rank", "onset", "duration", "label", "alternative", "expected_errors"]
    return pd.DataFrame([row for night in outcomes for row in _doubtful(night)], columns=columns)


def _doubtful(outcome: Outcome) -> Iterator[tuple[object, ...]]:
    hypnogram, probabilities = outcome.prediction.annotations, outcome.prediction.probabilities
    confidence = probabilities[np.arange(len(hypnogram.labels)), hypnogram.labels]
    doubtful = (confidence < _DOUBTFUL) & ~unscored_epochs(outcome.prediction)
    edges = np.flatnonzero(np.diff(doubtful, prepend=False, append=False))
    runs = sorted(map(slice, edges[::2], edges[1::2]), key=lambda run: (confidence[run] - 1).sum())
    for rank, run in enumerate(runs, 1):
        label = np.bincount(hypnogram.labels[run]).argmax()
        rivals = probabilities[run].sum(axis=0)
        rivals[label] = -1
        times = hypnogram.onsets[run.start], hypnogram.durations[run].sum()
        names = hypnogram.names[label], hypnogram.names[rivals.argmax()]
        yield outcome.recording, rank, *times, *names, round((1 - confidence[run]).sum(), 3)
