"""The forward and backward recursions over a trellis."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov.arcs import Arcs
from physiohmm.markov.lanes import LaneIndex, time_first
from physiohmm.markov.probability import NEGLIGIBLE
from physiohmm.markov.scan import Scan
from physiohmm.markov.semiring import SCALED
from physiohmm.markov.transfer import LaneStarts, lane_starts
from physiohmm.markov.trellis import Trellis

# What underflows is below this, which must be negligible beside what a checkpoint keeps.
_UNDERFLOW = 1e-305
_SMALLEST_SCALED_TOTAL = 1e-200


class Forward[ArcsT: Arcs]:
    """The forward pass. It raises FloatingPointError if scaled weights would underflow.

    Unless the chain `forgets` its start soon, no guesses are tried where transfer matrices pay.

    `filtered` (models, states, depth, width) holds the forward variables (alpha), rescaled.
    `totals` (models, chunks, width) is what was divided out at each checkpoint, and `remainders`
    (models, sequences) at the last steps that lie between checkpoints. A backward pass sets
    `jumps`, the expected number of the floor's jumps, which bounds the error of every probability.
    """

    def __init__(self, trellis: Trellis[ArcsT], forgets: bool = True) -> None:
        lanes, semiring, nodes = trellis.lanes, trellis.semiring, trellis.nodes
        self.trellis = trellis
        self.filtered = trellis.scratch("filtered")
        self.totals: Floats = np.empty((len(nodes), len(lanes.chunks), lanes.width), semiring.dtype)
        self.jumps = 0.0
        self._starts: LaneStarts | None = None
        self._nodes, self._filtered = time_first(nodes), time_first(self.filtered)
        guess: Floats = np.full(self._nodes.shape[1:], semiring.one, semiring.dtype)
        at_once = not forgets and lanes.plan.transfer_after * lanes.depth < 2 * lanes.lengths.max()
        scan = Scan(lanes, self._run, trellis.same)
        scan.solve(guess, lambda: self.exact_starts().forwards, at_once)

        self.remainders: Floats = np.empty((len(nodes), 0))
        if len(lanes.last_between_checkpoints[0]):
            self._finish_between_checkpoints()
        if semiring is SCALED:
            needed = max(_SMALLEST_SCALED_TOTAL, _UNDERFLOW / (trellis.floor or 1))
            if self.smallest_total() < needed:
                raise FloatingPointError("some steps are too improbable for scaled arithmetic")

    def exact_starts(self) -> LaneStarts:
        """What each lane is handed, by transfer matrices."""
        self._starts = self._starts or lane_starts(self.trellis)
        return self._starts

    @property
    def has_exact_starts(self) -> bool:
        return self._starts is not None

    def log_totals(self) -> Floats:
        """(models, sequences) log-likelihoods, or the log-probabilities of the best paths."""
        lanes, logs, offsets = self.trellis.lanes, self.trellis.semiring.logs, self.trellis.offsets
        totals = lanes.checkpoint_sums(logs(self.totals), logs(self.remainders))
        return totals if offsets is None else totals + lanes.sums(offsets)

    def smallest_total(self) -> float:
        return float(min(self.totals.min(), self.remainders.min(initial=np.inf)))

    def probabilities(self) -> Floats:
        """`filtered` as probabilities."""
        semiring = self.trellis.semiring
        totals = semiring.total(self.filtered, 1)[:, None]
        return semiring.probabilities(semiring.over(self.filtered, totals))

    @cached_property
    def reached_floor(self) -> bool:
        """Whether any state fell so far behind that the floor may have added to it."""
        if (floor := self.trellis.floor) is None:
            return False
        lowest = min(self._filtered[time].min() for time in self.trellis.lanes.checkpoints)
        return bool(floor * self.filtered.size > NEGLIGIBLE * lowest)

    def checked(self) -> Self:
        """This pass, if the jumps of its floor add nothing to it. Else FloatingPointError."""
        if self.reached_floor:
            _run_backward(self, None, None)
        return self

    def _finish_between_checkpoints(self) -> None:
        """Take out the factor that a sequence still holds if it ends between checkpoints.

        It is taken out of the last node too, so that the backward pass need not know.
        """
        semiring, last = self.trellis.semiring, (..., *self.trellis.lanes.last_between_checkpoints)
        self.remainders = semiring.total(self.filtered[last], 1)
        divisors = semiring.divisor(self.remainders)[:, None]
        for weights in (self.filtered, self.trellis.nodes):
            weights[last] = semiring.over(weights[last], divisors)

    def _run(self, weights: Floats, chunk: int, which: LaneIndex) -> Floats:
        trellis, semiring = self.trellis, self.trellis.semiring
        times = trellis.lanes.chunks[chunk]
        at = (slice(times.start, times.stop), ..., which)
        stored = self._filtered[at]
        for time, nodes, out in zip(times, self._nodes[at], stored, strict=True):
            weights = semiring.times(trellis.carry_forward(weights, time, which), nodes, out)
        self.totals[:, chunk, which] = totals = semiring.total(weights, 1)
        semiring.over(weights, semiring.divisor(totals)[:, None], weights)
        if trellis.floor is not None:
            semiring.plus(weights, trellis.floor, out=weights)
        if not isinstance(which, slice):  # An index array made a copy.
            self._filtered[at] = stored
        return weights


@dataclass(frozen=True)
class Smoothed[ArcsT: Arcs]:
    """The result of forward-backward.

    `posteriors` are state probabilities. An arc's probability is `filtered` before it, times its
    weight, times `arriving` (emission times beta) after it. Both arrays are (models, states, depth,
    width), and zero on padding.
    """

    forward: Forward[ArcsT]
    posteriors: Floats
    arriving: Floats

    def transition_weights(self) -> Iterator[tuple[Floats, Floats]]:
        """The weights (times, models, states, lanes) around the arcs within sequences."""
        trellis = self.forward.trellis
        self.arriving[:, :, *trellis.lanes.first] = trellis.semiring.zero
        return trellis.lanes.neighbours(self.forward.filtered, self.arriving)


def smooth[ArcsT: Arcs](forward: Forward[ArcsT], by_time: bool = True) -> Smoothed[ArcsT]:
    """Run the backward pass for expected counts. `by_time` makes each time step contiguous."""
    lanes, semiring = forward.trellis.lanes, forward.trellis.semiring
    weights = forward.trellis.scratch("posteriors", by_time)
    arriving = forward.trellis.scratch("arriving")
    _run_backward(forward, time_first(weights), time_first(arriving))
    weights[:, :, *lanes.padding] = arriving[:, :, *lanes.padding] = semiring.zero
    return Smoothed(forward, semiring.probabilities(weights), arriving)


def posteriors(forward: Forward[Any]) -> Floats:
    """Run the backward pass for the state probabilities (models, states, depth, width) alone."""
    weights = forward.trellis.scratch("posteriors")
    _run_backward(forward, time_first(weights), None)
    return without_jumps(forward.trellis.semiring.probabilities(weights), forward)


def without_jumps(probabilities: Floats, forward: Forward[Any]) -> Floats:
    """Set to zero, in place, what the floor may have given to states that cannot be reached."""
    if forward.reached_floor:
        probabilities *= probabilities > 2 * forward.jumps
    return probabilities


def _run_backward(
    forward: Forward[Any], posteriors: Floats | None, arriving: Floats | None
) -> None:
    """Fill the arrays (depth, models, states, width) that are given, and check the jumps."""
    trellis = forward.trellis
    lanes, semiring, floor = trellis.lanes, trellis.semiring, trellis.floor
    filtered, nodes = time_first(forward.filtered), time_first(trellis.nodes)
    divisors = semiring.divisor(forward.totals)
    jumps = np.zeros(divisors.shape)

    def run(future: Floats, chunk: int, which: LaneIndex) -> Floats:
        times = lanes.chunks[chunk][::-1]
        at = (slice(times.start, times.stop if chunk else None, -1), ..., which)
        stored = [None if array is None else array[at] for array in (posteriors, arriving)]
        outs = [repeat(None) if array is None else array for array in stored]
        # The posteriors of a step sum to one, which sets the scale of a guess and stops drift.
        total = semiring.total(semiring.times(future, filtered[times.start][..., which]), 1)
        future = semiring.over(future, semiring.divisor(total)[:, None])
        steps = zip(times, filtered[at], nodes[at], *outs, strict=False)
        for time, past, emitted, posterior, arrived in steps:
            if posterior is not None:
                semiring.times(future, past, posterior)
            if time == times.start:
                if floor is not None:
                    jumps[:, chunk, which] = jumped = floor * future.sum(axis=1)
                    future = future + jumped[:, None]
                future = semiring.over(future, divisors[:, chunk, which][:, None])
            future = trellis.carry_backward(semiring.times(future, emitted, arrived), time, which)
        if not isinstance(which, slice):  # An index array made copies.
            for array, values in zip((posteriors, arriving), stored, strict=True):
                if array is not None:
                    array[at] = values
        return future

    guess: Floats = np.full(nodes.shape[1:], semiring.one, semiring.dtype)
    with np.errstate(under="ignore"):  # Here it can only lose a posterior below 1e-300.
        scan = Scan(lanes, run, trellis.same, backwards=True)
        scan.solve(guess, lambda: forward.exact_starts().backwards, forward.has_exact_starts)
    forward.jumps = float(jumps.sum())
    if not forward.jumps < NEGLIGIBLE:
        raise FloatingPointError("the floor changes the result")
