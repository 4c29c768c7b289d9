"""Running a recursion along the whole stream, with all lanes side by side.

A lane that begins inside a sequence needs the result of the lane before it, so it starts from a
guess. It is then run again from its neighbour's result until the new values match the old ones,
which is soon, because a Markov recursion forgets its start. Where it is cheaper, transfer matrices
replace the guess. Either way, the scan ends only when every lane continues its neighbour.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from physiohmm.arrays import Array, Booleans, Integers
from physiohmm.markov.lanes import ALL, LaneIndex, Lanes


class Scan:
    """A recursion `carried = run(carried, chunk, which)` over the chunks of lanes `which`.

    `carried` is (..., lanes). `run` stores its own results, starts afresh where a sequence opens,
    and leaves its argument as it is. `same` compares two values of `carried`, cell by cell.
    """

    def __init__(
        self,
        lanes: Lanes,
        run: Callable[[Array, int, LaneIndex], Array],
        same: Callable[[Array, Array], Booleans],
        backwards: bool = False,
    ) -> None:
        self._plan, self._run, self._same = lanes.plan, run, same
        self._direction = -1 if backwards else 1
        self._chunks = range(len(lanes.chunks))[:: self._direction]
        # Whether a lane continues its neighbour. The extra entry serves indices -1 and width.
        self._follows = np.zeros(lanes.width + 1, bool)
        self._follows[(~lanes.opens[0]).nonzero()[0] - backwards] = True
        self._results: list[Array] = []  # What each chunk handed on.

    def solve(self, guess: Array, by_transfer: Callable[[], Array], at_once: bool = False) -> None:
        """Run all lanes from `guess`, or from `by_transfer()` when that is due or `at_once`."""
        due = 0 if at_once else self._plan.transfer_after
        pending = self._sweep(by_transfer() if due == 0 else guess)
        for attempt in count(1):
            if not (stale := pending.nonzero()[0]).size:
                return
            if 0 < due <= attempt:
                due, pending = 0, self._sweep(by_transfer())
                continue
            if attempt > self._plan.serial_after:
                stale = stale[~pending[stale - self._direction]]
            pending[stale] = False
            reached = self._run_again(stale) + self._direction
            pending[reached] = self._follows[reached]

    def _sweep(self, starts: Array) -> Booleans:
        """Run every lane, and flag those that did not start from their neighbour's result."""
        carried, self._results = starts, []
        joined = self._follows.any()
        for chunk in self._chunks:
            carried = self._run(carried, chunk, ALL)
            if joined:
                self._results.append(carried.copy())
        pending = self._follows.copy()
        if joined:
            givers, takers = (slice(-1), slice(1, None))[:: self._direction]
            pending[:-1][takers] &= self._differ(carried[..., givers], starts[..., takers])
        return pending

    def _run_again(self, moving: Integers) -> Integers:
        """Rerun lanes from their neighbours' results, and return those whose own result changed."""
        source, shift = self._results[-1], self._direction
        for chunk, result in zip(self._chunks, self._results, strict=True):
            # A slice is so much cheaper than an index array that it pays to take idle lanes along.
            low, high = int(moving[0]), int(moving[-1]) + 1
            dense = 3 * len(moving) > high - low
            lanes = np.arange(low, high) if dense else moving
            which = slice(low, high) if dense else moving
            carried = self._run(source.take(lanes - shift, axis=-1), chunk, which)
            moving = lanes[self._differ(carried, result[..., which])]
            result[..., which] = carried
            source, shift = result, 0
            if not moving.size:
                break
        return moving

    def _differ(self, new: Array, old: Array) -> Booleans:
        return np.logical_not(self._same(new, old).reshape(-1, new.shape[-1]).all(axis=0))
