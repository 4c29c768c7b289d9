"""Running a recursion over time with few, wide NumPy calls.

Sequences are joined into one stream, and the stream is cut into equal lanes that advance side by
side. A lane that begins inside a sequence needs the result of the lane before it, so it starts
from a guess. It is then run again from its neighbour's result until the new values match the old
ones, which is soon, because a Markov recursion forgets its start. One that never forgets is just
as exact, and ends up being run one lane after another.
"""

from collections.abc import Callable, Iterator
from itertools import count
from math import isqrt, prod

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers

LaneIndex = slice | Integers
Step = Callable[[Array, int, LaneIndex], Array]
Same = Callable[[Array, Array], Booleans]

_ALL = slice(None)
_MIN_DEPTH = 60
_CHECK_EVERY = 8
_SIDE_BY_SIDE_ROUNDS = 12


class Lanes:
    """The layout (depth, width) of joined sequences: stream step n is at (n % depth, n // depth).

    The last lane is filled up with padding, which counts as a sequence of its own. Batches that are
    worked on one after another share a `workspace`, since fresh memory is slow to touch.
    """

    def __init__(self, lengths: Integers, workspace: dict[str, Array], max_depth: int) -> None:
        self._workspace = workspace
        self.cache: dict[str, Array] = {}  # Arrays reused between passes over this batch.
        self.lengths = lengths
        self.ends = np.cumsum(lengths)
        self.n_steps = int(lengths.sum())
        longest = int(lengths.max(initial=1))
        self.one_sequence_per_lane = longest <= max_depth and bool((lengths == longest).all())
        depth = min(max(isqrt(self.n_steps), _MIN_DEPTH), max_depth, self.n_steps)
        if depth > 4 * _MIN_DEPTH:  # Matrix products are quicker on a multiple of 8 lanes.
            depth = -(-self.n_steps // (8 * -(-self.n_steps // (8 * depth))))
        self.depth = longest if self.one_sequence_per_lane else max(depth, 1)
        self.width = max(1, -(-self.n_steps // self.depth))
        self.starts = (self.ends - lengths)[lengths > 0]
        self.first = self.locate(self.starts)
        self.last = self.locate(self.ends[lengths > 0] - 1)
        self.padding = (slice(self.n_steps - (self.width - 1) * self.depth, None), -1)
        self._opens = np.zeros((self.depth, self.width), bool)
        self._opens[self.first] = True
        self._opens[self.padding][:1] = True
        self._opening = [row.nonzero()[0] for row in self._opens]
        # Weights are rescaled, and repeated runs compared, at these times.
        self.checkpoints = {*range(_CHECK_EVERY - 1, self.depth, _CHECK_EVERY), self.depth - 1}
        checked = np.zeros(self.depth, bool)
        checked[list(self.checkpoints)] = True
        between = ~checked[self.last[0]]
        self.last_between_checkpoints = self.last[0][between], self.last[1][between]

    def locate(self, steps: Integers) -> tuple[Integers, Integers]:
        """The (time, lane) indices of steps of the stream."""
        lanes = steps // self.depth
        return steps - lanes * self.depth, lanes

    def width_at(self, time: int) -> int:
        """The number of lanes that hold no padding at this time."""
        return int(self.width - (time >= self.padding[0].start))

    def opening(self, time: int, which: LaneIndex) -> Integers | None:
        """The positions among lanes `which` where a sequence begins at `time`, if any."""
        if not len(opening := self._opening[time]):
            return None
        return opening if which is _ALL else self._opens[time, which].nonzero()[0]

    def scratch(self, name: str, *lead: int, dtype: type = float, by_time: bool = True) -> Array:
        """Reused memory (*lead, depth, width), contiguous by time step or else by row."""
        size = prod(lead) * self.depth * self.width
        held = self._workspace.get(name)
        if held is None or held.size < size or held.dtype != dtype:
            held = self._workspace[name] = _aligned(size + size // 16, dtype)
        if not by_time:
            return held[:size].reshape(*lead, self.depth, self.width)
        return np.moveaxis(held[:size].reshape(self.depth, *lead, self.width), 0, -2)

    def arrange(self, stream: Array) -> Array:
        """(..., steps) in stream order to (..., depth * width)."""
        lead = stream.shape[:-1]
        if missing := self.width * self.depth - self.n_steps:
            stream = np.concatenate([stream, np.zeros((*lead, missing), stream.dtype)], axis=-1)
        return stream.reshape(*lead, self.width, self.depth).swapaxes(-1, -2).reshape(*lead, -1)

    def fold(self, values: Array) -> Array:
        """(..., depth * width) to (..., depth, width)."""
        return values.reshape(*values.shape[:-1], self.depth, self.width)

    def split(self, values: Array) -> list[Array]:
        """(..., depth, width) to one (time, ...) array per sequence."""
        stream = np.moveaxis(values, (-1, -2), (0, 1)).copy().reshape(-1, *values.shape[:-2])
        bounds = zip((self.ends - self.lengths).tolist(), self.ends.tolist(), strict=True)
        return [stream[start:end] for start, end in bounds]

    def sums(self, values: Floats) -> Floats:
        """(models, depth, width) to its sum over each sequence, (models, sequences)."""
        stream = values.swapaxes(1, 2).reshape(len(values), -1)[:, : self.n_steps]
        sums = np.zeros((len(values), len(self.lengths)))
        sums[:, self.lengths > 0] = np.add.reduceat(stream, self.starts, axis=1)
        return sums

    def neighbours(self, earlier: Array, later: Array) -> Iterator[tuple[Array, Array]]:
        """Views (times, ..., lanes) that pair each step of `earlier` with the next of `later`."""
        earlier, later = np.moveaxis(earlier, -2, 0), np.moveaxis(later, -2, 0)
        yield earlier[:-1], later[1:]
        yield earlier[-1:, ..., :-1], later[:1, ..., 1:]

    def scan(self, step: Step, guess: Array, same: Same, *, backwards: bool = False) -> None:
        """Run `carried = step(carried, time, which)` along the whole stream.

        `carried` is (..., lanes), and `guess` (..., 1). `step` stores its own results, starts
        afresh where a sequence opens, and may overwrite its argument.
        """
        times = list(range(self.depth))[:: -1 if backwards else 1]
        chunks = [times[i : i + _CHECK_EVERY] for i in range(0, self.depth, _CHECK_EVERY)]
        carried = np.repeat(guess, self.width, axis=-1)
        joined, checkpoints = np.flatnonzero(~self._opens[0]), []
        for chunk in chunks:
            for time in chunk:
                carried = step(carried, time, _ALL)
            if joined.size:
                checkpoints.append(carried.copy())

        shift = -1 if backwards else 1
        follows = np.zeros(self.width + 1, bool)  # The extra entry serves indices -1 and width.
        follows[joined - 1 if backwards else joined] = True
        pending = follows.copy()
        for attempt in count():
            if not (ready := np.flatnonzero(pending)).size:
                return
            if attempt >= _SIDE_BY_SIDE_ROUNDS:
                ready = ready[~pending[ready - shift]]
            pending[ready] = False
            reached = _run_again(step, same, chunks, checkpoints, ready, shift) + shift
            pending[reached] = follows[reached]


def _aligned(size: int, dtype: type) -> Array:
    """Empty memory that begins on a cache line."""
    memory: Array = np.empty(size + 64, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :]


def _run_again(
    step: Step,
    same: Same,
    chunks: list[list[int]],
    checkpoints: list[Array],
    moving: Integers,
    shift: int,
) -> Integers:
    """Rerun lanes from their neighbours' results, and return those whose own result changed."""
    source = checkpoints[-1]
    for chunk, checkpoint in zip(chunks, checkpoints, strict=True):
        # A slice is so much cheaper than an index array that it pays to take idle lanes along.
        low, high = int(moving[0]), int(moving[-1]) + 1
        dense = 3 * len(moving) > high - low
        lanes = np.arange(low, high) if dense else moving
        which = slice(low, high) if dense else moving
        carried = source.take(lanes - shift, axis=-1)
        for time in chunk:
            carried = step(carried, time, which)
        converged = same(carried, checkpoint[..., which]).reshape(-1, len(lanes)).all(axis=0)
        checkpoint[..., which] = carried
        moving, source, shift = lanes[~converged], checkpoint, 0
        if not moving.size:
            break
    return moving
