"""The record of one start's training."""

from dataclasses import dataclass

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored


@stored
@dataclass(frozen=True)
class TrainingCurve:
    """`history` (iterations,) is the objective per step of data.

    `group` names the model that the start was for, if there are several, such as a class.
    """

    history: Floats
    stop_reason: str
    chosen: bool
    starved: tuple[int, ...] = ()
    group: str = ""
