"""Running a recursion over time with few, wide NumPy calls.

Sequences are joined into one stream, and the stream is cut into equal lanes that advance side by
side. A lane that begins inside a sequence needs the result of the lane before it, so it starts
from a guess. It is then run again from its neighbour's result until the new values meet the old
ones, which is soon, because a Markov recursion forgets its start. One that never forgets is just
as exact, and ends up being run one lane after another.
"""

from collections.abc import Callable, Iterator
from itertools import count
from math import isqrt

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers

Which = slice | Integers
Step = Callable[[Array, int, Which], Array]
Same = Callable[[Array, Array], Booleans]

_DEPTHS = (60, 250)
_CHECK_EVERY = 8
_SIDE_BY_SIDE_ROUNDS = 12


class Lanes:
    """The layout (depth, width) of joined sequences: stream step n is at (n % depth, n // depth).

    The last lane is filled up with padding, which counts as a sequence of its own.
    """

    def __init__(self, lengths: Integers) -> None:
        self.lengths = lengths
        self.ends = np.cumsum(lengths)
        self.n_steps = int(lengths.sum())
        longest = int(lengths.max(initial=1))
        self.depth = min(max(isqrt(self.n_steps), _DEPTHS[0]), _DEPTHS[1])
        if longest <= self.depth and (lengths == longest).all():
            self.depth = longest
        self.depth = max(1, min(self.depth, self.n_steps))
        self.width = max(1, -(-self.n_steps // self.depth))
        self.starts = (self.ends - lengths)[lengths > 0]
        self.first = self.locate(self.starts)
        self.padding = (slice(self.n_steps - (self.width - 1) * self.depth, None), -1)
        self._opens = np.zeros((self.depth, self.width), bool)
        self._opens[self.first] = True
        self._opens[self.padding][:1] = True
        self._times_that_open = set(self._opens.nonzero()[0].tolist())

    def locate(self, steps: Integers) -> tuple[Integers, Integers]:
        """The (time, lane) indices of steps of the stream."""
        return steps % self.depth, steps // self.depth

    def opening(self, time: int, which: Which) -> Integers | None:
        """The positions among lanes `which` where a sequence begins at `time`, if any may."""
        return self._opens[time, which].nonzero()[0] if time in self._times_that_open else None

    def arrange(self, stream: Array) -> Array:
        """(..., steps) in stream order to (..., depth * width)."""
        lead = stream.shape[:-1]
        padded = np.zeros((*lead, self.width * self.depth), stream.dtype)
        padded[..., : self.n_steps] = stream
        return padded.reshape(*lead, self.width, self.depth).swapaxes(-1, -2).reshape(*lead, -1)

    def fold(self, values: Array) -> Array:
        """(..., depth * width) to (..., depth, width)."""
        return values.reshape(*values.shape[:-1], self.depth, self.width)

    def split(self, values: Array) -> list[Array]:
        """(..., depth, width) to one (time, ...) array per sequence."""
        stream = np.moveaxis(values, (-1, -2), (0, 1)).reshape(-1, *values.shape[:-2])
        bounds = zip((self.ends - self.lengths).tolist(), self.ends.tolist(), strict=True)
        return [stream[start:end] for start, end in bounds]

    def sums(self, values: Floats) -> Floats:
        """(models, depth, width) to its sum over each sequence, (models, sequences)."""
        stream = values.swapaxes(1, 2).reshape(len(values), -1)[:, : self.n_steps]
        sums = np.zeros((len(values), len(self.lengths)))
        sums[:, self.lengths > 0] = np.add.reduceat(stream, self.starts, axis=1)
        return sums

    def neighbours(self, earlier: Array, later: Array) -> Iterator[tuple[Array, Array]]:
        """Views (..., n) that pair each step of `earlier` with the next step of `later`."""
        flat = (*earlier.shape[:-2], -1)
        yield earlier.reshape(flat)[..., : -self.width], later.reshape(flat)[..., self.width :]
        yield earlier[..., -1, :-1], later[..., 0, 1:]

    def relay(self, step: Step, guess: Array, same: Same, *, backwards: bool = False) -> None:
        """Run `carried = step(carried, time, which)` along the whole stream.

        `carried` is (..., lanes), and `guess` broadcasts to it. `step` stores its own results,
        starts afresh where a sequence opens, and leaves its argument unchanged.
        """
        times = list(range(self.depth))[:: -1 if backwards else 1]
        legs = [times[i : i + _CHECK_EVERY] for i in range(0, self.depth, _CHECK_EVERY)]
        carried = np.broadcast_to(guess, (*guess.shape[:-1], self.width))
        checkpoints = []
        for leg in legs:
            for time in leg:
                carried = step(carried, time, slice(None))
            checkpoints.append(carried)

        shift = -1 if backwards else 1
        joined = np.flatnonzero(~self._opens[0])
        followers = joined - 1 if backwards else joined
        pending = followers
        for attempt in count():
            if not pending.size:
                return
            ready = pending
            if attempt >= _SIDE_BY_SIDE_ROUNDS:
                ready = pending[~np.isin(pending - shift, pending)]
            changed = _run_again(step, same, legs, checkpoints, ready, shift)
            pending = np.union1d(
                np.setdiff1d(pending, ready), np.intersect1d(changed + shift, followers)
            )


def _run_again(
    step: Step,
    same: Same,
    legs: list[list[int]],
    checkpoints: list[Array],
    moving: Integers,
    shift: int,
) -> Integers:
    """Rerun lanes from their neighbours' results, and return those whose own result changed."""
    source = checkpoints[-1]
    for leg, checkpoint in zip(legs, checkpoints, strict=True):
        # A slice is so much cheaper than an index array that it pays to take idle lanes along.
        low, high = int(moving[0]), int(moving[-1]) + 1
        dense = 3 * len(moving) > high - low
        lanes = np.arange(low, high) if dense else moving
        which = slice(low, high) if dense else moving
        carried = source.take(lanes - shift, axis=-1)
        for time in leg:
            carried = step(carried, time, which)
        met = same(carried, checkpoint[..., which]).reshape(-1, len(lanes)).all(axis=0)
        checkpoint[..., which] = carried
        moving, source, shift = lanes[~met], checkpoint, 0
        if not moving.size:
            break
    return moving
