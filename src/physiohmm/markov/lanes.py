"""The layout that lets a recursion over time run with few, wide NumPy calls.

Sequences are joined into one stream, and the stream is cut into equal lanes that advance side by
side.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.markov.planning import Plan
from physiohmm.markov.workspace import Workspace

LaneIndex = slice | Integers
ALL = slice(None)

_CHUNK = 16


class Lanes:
    """The layout (depth, width) of joined sequences: stream step n is at (n % depth, n // depth).

    The last lane is filled up with padding, which counts as a sequence of its own. Times are
    grouped into `chunks`, and the last time of a chunk is a checkpoint, where weights are rescaled.
    """

    def __init__(self, lengths: Integers, plan: Plan, workspace: Workspace) -> None:
        self._workspace = workspace
        self.cache: dict[str, Array] = {}  # Arrays reused between passes over this batch.
        self.plan = plan
        self.lengths = lengths
        self.ends = lengths.cumsum()
        self.n_steps = int(self.ends[-1])
        self.depth = depth = plan.depth
        self.width = max(1, -(-self.n_steps // depth))
        self.chunks = [range(time, min(time + _CHUNK, depth)) for time in range(0, depth, _CHUNK)]
        self.checkpoints = [chunk[-1] for chunk in self.chunks]
        self.first = self.locate((self.ends - lengths)[lengths > 0])
        self.last = times, lanes = self.locate(self.ends[lengths > 0] - 1)
        between = ((times + 1) % _CHUNK > 0) & (times < depth - 1)
        self.last_between_checkpoints = times[between], lanes[between]
        self._ends_between = lengths.nonzero()[0][between]
        self.padding = (slice(self.n_steps - (self.width - 1) * depth, None), -1)
        self.opens = np.zeros((depth, self.width), bool)
        self.opens[self.first] = True
        self.opens[self.padding][:1] = True
        opening_times = np.flatnonzero(self.opens.any(axis=1)).tolist()
        self._opening = {time: _positions(self.opens[time]) for time in opening_times}

    def locate(self, steps: Integers) -> tuple[Integers, Integers]:
        """The (time, lane) indices of steps of the stream."""
        lanes = steps // self.depth
        return steps - lanes * self.depth, lanes

    def opening(self, time: int, which: LaneIndex) -> LaneIndex | None:
        """The positions among lanes `which` where a sequence begins at `time`, if any."""
        opening = self._opening.get(time)
        return opening if opening is None or which is ALL else _positions(self.opens[time, which])

    def scratch(self, name: str, *lead: int, dtype: type = float, by_time: bool = True) -> Array:
        """Reused memory (*lead, depth, width), contiguous by time step or else by row."""
        memory = self._workspace.take(name, prod(lead) * self.depth * self.width, dtype)
        if not by_time:
            return memory.reshape(*lead, self.depth, self.width)
        memory = memory.reshape(self.depth, *lead, self.width)
        return memory.transpose(*range(1, len(lead) + 1), 0, -1)

    def arrange(self, stream: Array) -> Array:
        """(..., steps) in stream order to (..., depth * width)."""
        lead, full = stream.shape[:-1], self.n_steps // self.depth
        arranged = np.empty((*lead, self.depth, self.width), stream.dtype)
        whole_lanes = stream[..., : full * self.depth].reshape(*lead, full, self.depth)
        arranged[..., :full] = whole_lanes.swapaxes(-1, -2)
        if full < self.width:
            arranged[..., : self.padding[0].start, -1] = stream[..., full * self.depth :]
            arranged[..., *self.padding] = 0
        return arranged.reshape(*lead, self.depth * self.width)

    def fold(self, values: Array) -> Array:
        """(..., depth * width) to (..., depth, width)."""
        return values.reshape(*values.shape[:-1], self.depth, self.width)

    def split(self, values: Array) -> list[Array]:
        """(..., depth, width) to one (time, ...) array per sequence."""
        stream = values.swapaxes(-1, -2).copy().reshape(*values.shape[:-2], -1)
        stream = stream.transpose(-1, *range(stream.ndim - 1))
        bounds = zip((self.ends - self.lengths).tolist(), self.ends.tolist(), strict=True)
        return [stream[start:end] for start, end in bounds]

    def sums(self, values: Floats) -> Floats:
        """(models, depth, width) to its sum over each sequence, (models, sequences)."""
        return _sums_up_to(self.ends, values)

    def checkpoint_sums(self, values: Floats, remainders: Floats) -> Floats:
        """The same for (models, chunks, width), plus a value at each `last_between_checkpoints`."""
        times, lanes = self.locate(self.ends)
        sums = _sums_up_to(lanes * len(self.chunks) + times // _CHUNK, values)
        sums[:, self._ends_between] += remainders
        return sums

    def neighbours(self, earlier: Array, later: Array) -> Iterator[tuple[Array, Array]]:
        """Views (times, ..., lanes) that pair each step of `earlier` with the next of `later`."""
        earlier, later = time_first(earlier), time_first(later)
        yield earlier[:-1], later[1:]
        yield earlier[-1:, ..., :-1], later[:1, ..., 1:]


def time_first(values: Array) -> Array:
    """A view of (..., depth, width) as (depth, ..., width)."""
    return values.transpose(-2, *range(values.ndim - 2), -1)


def _positions(flags: Booleans) -> LaneIndex | None:
    """Where flags are set. One or all of them make a slice, which is quicker to index with."""
    (positions,) = flags.nonzero()
    if len(positions) in (1, len(flags)):
        return slice(positions[0], positions[-1] + 1)
    return positions if len(positions) else None


def _sums_up_to(ends: Integers, values: Floats) -> Floats:
    """Sum (models, times, lanes) in stream order, from each of `ends` to the next."""
    stream = values.swapaxes(1, 2).reshape(len(values), -1)[:, : ends[-1]]
    starts = np.concatenate([[0], ends[:-1]])
    filled = starts < ends
    sums = np.zeros((len(values), len(ends)))
    sums[:, filled] = np.add.reduceat(stream, starts[filled], axis=1)
    return sums
