"""What has happened so far in a night, as covariates for the next change of stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.io.stages import StageSet

_SLEPT = (0, 0.0125, 0.05, 0.125, 0.3, 0.6, 0.9, 1.35)  # of a usual night's sleep
_IN_BOUT = (1, 2, 3, 5, 10, 20, 50, 150, 600)  # epochs
_SINCE_REM = (0, 4, 20, 60, 120, 200, 400)  # epochs of sleep
_MEMORIES = (10, 60)  # epochs


@stored
@dataclass(frozen=True, eq=False)
class HistoryCovariates:
    """Which covariates there are.

    They are piecewise linear functions of the log of three counts: the sleep so far, the time in
    the bout, and the sleep since the last REM. Then come the stage before the bout, whether there
    has been REM, and the root of each stage's share of the recent past.

    Attributes
    ----------
    n_stages : int
    wake, rem : int or None
    knots : list of ndarray
        For each count, in epochs. Past the last knot nothing changes.
    memories : ndarray, shape (memories,)
        The time constants of the recent past, in epochs.
    """

    n_stages: int
    wake: int | None
    rem: int | None
    knots: list[Floats]
    memories: Floats

    @classmethod
    def suiting(cls, nights: Sequence[Integers], stages: StageSet) -> HistoryCovariates:
        """With the knots of the sleep so far spread over a usual one of these nights."""
        slept = np.median([((night >= 0) & (night != stages.wake)).sum() for night in nights])
        knots = [np.array(k, float) for k in (np.multiply(_SLEPT, slept), _IN_BOUT, _SINCE_REM)]
        return cls(len(stages.names), stages.wake, stages.rem, knots, np.array(_MEMORIES, float))

    @cached_property
    def splines(self) -> list[Floats]:
        """For each count, (values of the count, knots) hat functions."""
        tables: list[Floats] = []
        for knots in self.knots:
            counts, places = np.log1p(np.arange(int(knots[-1]) + 1)), np.log1p(knots)
            hats = [np.interp(counts, places, hat) for hat in np.eye(len(knots))]
            tables.append(np.column_stack(hats))
        return tables

    def of(self, nights: Sequence[Integers]) -> list[Floats]:
        """(epochs, covariates) for each night. A row depends only on the epochs before it."""
        order = np.argsort([-len(night) for night in nights], kind="stable")
        lengths = np.array([len(nights[n]) for n in order])
        starts, joined = lengths.cumsum() - lengths, np.concatenate([nights[n] for n in order])
        history = History(self, len(nights))
        rows = np.zeros((len(joined), history.covariates().shape[1]))
        for epoch in range(1, lengths[0]):
            history.add(joined.take(starts + epoch - 1, mode="clip"))
            n_running = np.count_nonzero(lengths > epoch)
            rows[starts[:n_running] + epoch] = history.covariates()[:n_running]
        by_length = np.split(rows, starts[1:])
        return [by_length[place] for place in np.argsort(order)]


class History:
    """The past of several nights, which advance together one epoch at a time."""

    def __init__(self, design: HistoryCovariates, n_nights: int) -> None:
        self._design, self._rates = design, 1 / design.memories[:, None]
        self._one_hot = np.eye(design.n_stages + 1, design.n_stages)  # The last row is for -1.
        self._is_sleep = np.append(np.arange(design.n_stages) != design.wake, False)
        self._stage, self._stage_before = np.full((2, n_nights), -1)
        self._counts = np.zeros((3, n_nights), int)
        self._had_rem = np.zeros(n_nights, bool)
        self._recent = np.zeros((n_nights, len(design.memories), design.n_stages))

    def add(self, stages: Integers) -> None:
        """Take in the next epoch (nights,). An unscored one does not end a bout."""
        slept, in_bout, since_rem = self._counts
        changed, is_rem = (stages >= 0) & (stages != self._stage), stages == self._design.rem
        self._stage_before[changed], self._stage[changed] = self._stage[changed], stages[changed]
        in_bout[changed] = 0
        in_bout += 1
        slept += self._is_sleep[stages]
        since_rem += self._is_sleep[stages]
        since_rem[is_rem] = 0
        self._had_rem |= is_rem
        self._recent += self._rates * (self._one_hot[self._stage, None] - self._recent)

    def covariates(self) -> Floats:
        """(nights, covariates) for the epoch that comes next."""
        pairs = zip(self._design.splines, self._counts, strict=True)
        columns = [spline.take(count, axis=0, mode="clip") for spline, count in pairs]
        columns += [self._one_hot[self._stage_before], self._had_rem[:, None]]
        return np.concatenate([*columns, np.sqrt(self._recent).reshape(len(self._stage), -1)], 1)
