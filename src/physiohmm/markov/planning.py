"""Choosing the depth of the lanes, and the way to find the weights that each lane starts from.

Costs are counted in array cells. A plan changes how long a result takes, but not the result.
"""

from dataclasses import dataclass, replace
from math import ceil, inf, sqrt

from physiohmm.arrays import Integers

# The NumPy calls of one time step cost as much as this many cells, however few the lanes.
_CALL_CELLS = 2500
# Every row of an array costs as much as this many further lanes.
_ROW_LANES = 16
_MIN_DEPTH = 8
# Running lanes one after another, both ways, costs about this many sweeps over whole sequences.
_SERIAL_SWEEPS = 3


@dataclass(frozen=True)
class Workload:
    """What a recursion costs.

    Attributes
    ----------
    states : int
        The number of weights that one model carries from step to step.
    cells : float
        The work of one step in one lane, for all models together.
    mixing : float
        About how many steps the chain takes to forget its start.
    """

    states: int
    cells: float
    mixing: float

    def times(self, factor: float) -> Workload:
        """The workload if every step costs this many times as much."""
        return replace(self, cells=factor * self.cells)

    def of_viterbi(self, arcs_per_state: float) -> Workload:
        """The workload in max-plus, which forgets sooner but has no BLAS to help it."""
        cells = self.cells * max(0.6, arcs_per_state / 4)
        return replace(self, cells=cells, mixing=self.mixing / 2)


@dataclass(frozen=True)
class Plan:
    """How a batch is run.

    Attributes
    ----------
    depth : int
        The number of steps in a lane.
    transfer_after : float
        After this many rounds of guesses, the lanes' starts are worked out by transfer matrices.
    serial_after : float
        After this many rounds, a lane is run only once the lane before it is settled.
    """

    depth: int
    transfer_after: float = inf
    serial_after: float = inf


def make_plan(lengths: Integers, workload: Workload) -> Plan:
    """The cheapest of a lane for each sequence, guessed starts, and transfer matrices."""
    steps, longest = max(int(lengths.sum()), 1), int(lengths.max(initial=1))
    states, cells = workload.states, workload.cells
    call = _CALL_CELLS + _ROW_LANES * cells
    mixing = min(workload.mixing, longest)

    def sweep(depth: int) -> float:
        return depth * call + steps * cells

    def guessing(depth: int) -> float:
        return sweep(depth) * (1 + mixing / depth)

    def transfer(depth: int) -> float:
        products = ceil(steps / depth) * cells * states**2
        return sweep(depth) + steps * cells * (states - 1) + products + 20 * _CALL_CELLS

    deep = _even_depth(steps, sqrt(mixing * steps * cells / call))
    shallow = _even_depth(steps, states * sqrt(steps * cells / (2 * call)))
    # Most results take two sweeps, one each way, which share the transfer matrices.
    costs = {"guessing": 2 * guessing(deep), "transfer": transfer(shallow) + 2 * sweep(shallow)}
    # A lane for each sequence may cost a little more, since its cost does not depend on the data.
    if steps == longest * len(lengths) and 2 * sweep(longest) <= 1.25 * min(costs.values()):
        return Plan(longest)
    depth = deep if costs["guessing"] < costs["transfer"] else shallow
    # Guesses go on until they have cost as much as the way out.
    serial_after = max(2, longest * call / sweep(depth))
    if costs["transfer"] <= costs["guessing"]:
        return Plan(depth, 0, serial_after)
    if transfer(depth) > _SERIAL_SWEEPS * sweep(longest):
        return Plan(depth, inf, serial_after)
    return Plan(depth, mixing / depth + transfer(depth) / sweep(depth), serial_after)


def _even_depth(steps: int, wanted: float) -> int:
    """A depth near `wanted` that leaves little padding."""
    width = ceil(steps / max(wanted, _MIN_DEPTH))
    if width > 16:  # Matrix products are quicker on a multiple of 8 lanes.
        width = 8 * round(width / 8)
    return ceil(steps / width)
