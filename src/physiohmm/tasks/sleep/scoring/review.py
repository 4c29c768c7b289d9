"""The stretches of a night that a person should look at."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.measures.night import unscored_epochs
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.clock import clock_texts
from physiohmm.signals.epochs import runs

if TYPE_CHECKING:
    import pandas as pd

_DOUBTFUL = 0.7
_LONGEST = 300.0  # seconds


class ReviewItem(NamedTuple):
    """A doubtful stretch, as a row of `review.tsv`."""

    recording: str
    rank: int
    onset: float
    duration: float
    label: str
    alternative: str
    expected_errors: float
    first_epoch: int
    last_epoch: int
    clock: str | None


def review_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """The `review_items` of each night."""
    import pandas as pd

    rows = [item for night in outcomes for item in review_items(night)]
    return pd.DataFrame(rows, columns=ReviewItem._fields)


def epoch_numbers(prediction: Prediction) -> Integers:
    """(epochs,) counted from 1 at the recording's start, as viewers count them."""
    epochs = prediction.annotations
    return np.asarray((epochs.onsets / epochs.durations).round(6) // 1 + 1, int)


def start_time(prediction: Prediction) -> float:
    """Seconds from midnight to the recording's start, or NaN if it has no clock."""
    return float(prediction.details.get("start", np.nan))


def review_items(outcome: Outcome) -> Iterator[ReviewItem]:
    """A night's doubtful stretches, those with the most expected errors first."""
    prediction = outcome.prediction
    hypnogram, probabilities = prediction.annotations, prediction.probabilities
    doubt = 1 - probabilities[np.arange(len(hypnogram.labels)), hypnogram.labels]
    doubtful = (1 - doubt < _DOUBTFUL) & ~unscored_epochs(prediction)
    most = max(int(_LONGEST / hypnogram.durations[0]), 1)
    items = [
        item
        for start, stop in runs(doubtful)
        for item in np.array_split(np.arange(start, stop), -((start - stop) // most))
    ]
    items.sort(key=lambda item: -doubt[item].sum())
    numbers, onsets = epoch_numbers(prediction), hypnogram.onsets[[item[0] for item in items]]
    clocks = clock_texts(start_time(prediction) + onsets)
    for rank, (item, onset, clock) in enumerate(zip(items, onsets, clocks, strict=True), 1):
        label = np.bincount(hypnogram.labels[item]).argmax()
        rivals = probabilities[item].sum(axis=0)
        rivals[label] = -1
        yield ReviewItem(
            outcome.recording,
            rank,
            onset,
            duration=float(hypnogram.durations[item].sum()),
            label=hypnogram.names[label],
            alternative=hypnogram.names[rivals.argmax()],
            expected_errors=float(round(doubt[item].sum(), 3)),
            first_epoch=numbers[item[0]],
            last_epoch=numbers[item[-1]],
            clock=clock,
        )
