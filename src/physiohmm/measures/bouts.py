"""Bouts, which are runs of one stage, and how long they last when some are cut off."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers


@dataclass(frozen=True, eq=False)
class Bouts:
    """The scored bouts of several paths through one night, in order. Arrays are (bouts,).

    Attributes
    ----------
    n_paths, n_stages : int
    paths, stages, starts, lengths : ndarray
        Starts and lengths are in epochs.
    successors : ndarray
        The stage that ends the bout, or -1 if none is seen to.
    censored : ndarray
        True where the bout touches an unscored epoch or an end of the night, and so lasted at
        least its length.
    """

    n_paths: int
    n_stages: int
    paths: Integers
    stages: Integers
    starts: Integers
    lengths: Integers
    successors: Integers
    censored: Booleans

    @classmethod
    def of(cls, paths: Integers, n_stages: int) -> Bouts:
        """From (paths, epochs) stages, with -1 for unscored."""
        joined = np.pad(paths, ((0, 0), (0, 1)), constant_values=-1).ravel()
        edges = np.r_[0, 1 + np.flatnonzero(joined[1:] != joined[:-1])]
        runs, lengths = joined[edges].astype(int), np.diff(edges, append=len(joined))
        kept = np.flatnonzero(runs >= 0)
        owners, starts = np.divmod(edges[kept], paths.shape[1] + 1)
        # The last run is unscored, so it also stands before the first.
        before, after = runs[kept - 1], runs[kept + 1]
        censored = (before < 0) | (after < 0)
        return cls(len(paths), n_stages, owners, runs[kept], starts, lengths[kept], after, censored)

    def totals(self, values: Array) -> Floats:
        """(paths, stages) sums of one value for each bout."""
        cells = self.paths * self.n_stages + self.stages
        sums = np.bincount(cells, values, self.n_paths * self.n_stages)
        return sums.astype(float).reshape(self.n_paths, self.n_stages)

    def transition_counts(self) -> Floats:
        """(paths, from, to) pairs of neighbouring scored epochs."""
        n, ended = self.n_stages, self.successors >= 0
        cells = ((self.paths * n + self.stages) * n + self.successors)[ended]
        changes = np.bincount(cells, minlength=self.n_paths * n * n).reshape(-1, n, n)
        return np.asarray(changes + self.totals(self.lengths - 1)[..., None] * np.eye(n))

    def medians(self) -> Floats:
        """(paths, stages) Kaplan-Meier median lengths; NaN where censoring hides it."""
        cells = self.paths * self.n_stages + self.stages
        order, lasting = survival(self.lengths, self.censored, cells)
        halved = order[lasting <= 0.5 + 1e-9]
        medians = np.full(self.n_paths * self.n_stages, np.nan)
        present, firsts = np.unique(cells[halved], return_index=True)
        medians[present] = self.lengths[halved[firsts]]
        return medians.reshape(self.n_paths, self.n_stages)


def survival(lengths: Array, censored: Booleans, groups: Integers) -> tuple[Integers, Floats]:
    """The Kaplan-Meier estimate within each group.

    Parameters
    ----------
    lengths, censored, groups : ndarray, shape (bouts,)

    Returns
    -------
    order : ndarray, shape (bouts,)
        Sorts the bouts by group, and then by length.
    lasting : ndarray, shape (bouts,)
        In that order, the share of the group's bouts that go on after each has ended.
    """
    order = np.lexsort([censored, lengths, groups])
    groups = groups[order]
    at_risk = groups.searchsorted(groups, "right") - np.arange(len(groups))
    logs = np.log(np.maximum(1 - ~censored[order] / at_risk, 1e-12))
    totals = np.r_[0, logs.cumsum()]
    return order, np.exp(totals[1:] - totals[groups.searchsorted(groups)])
