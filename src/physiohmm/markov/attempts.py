"""The kinds of arithmetic that a pass tries in turn, from the quickest to one that cannot fail.

An attempt that could give a wrong result raises FloatingPointError instead.
"""

from dataclasses import dataclass

import numpy as np

from physiohmm.markov.lanes import Lanes
from physiohmm.markov.semiring import BEST_PATH, LOG, SCALED, SINGLE, Semiring

# A high floor lets a chain with distant states forget its start sooner, and the low one changes
# the result less often. A best path need only beat every path with a jump.
_HIGH_FLOOR, _HIGH_VITERBI_FLOOR, _LOW_FLOOR = 1e-25, 1e-12, 1e-200
_SHORT = 150  # steps: too few for a state to fall far behind, as a rule


@dataclass(frozen=True)
class Attempt:
    """A semiring, a floor for the trellis as a probability, and what may be assumed with them."""

    semiring: Semiring
    floor: float | None = None
    forgets: bool = True
    may_underflow: bool = True

    def errors(self) -> np.errstate:
        """The floating-point errors that end the attempt."""
        if not self.semiring.scaled:
            return np.errstate(under="ignore")
        return np.errstate(all="raise", under="ignore" if self.may_underflow else "raise")


def for_dense_sums(single_precision: bool) -> list[Attempt]:
    """Sum-product for a chain whose states are all refilled at every step."""
    # In single precision, an underflow could only matter beside a weight that overflows.
    return [*([Attempt(SINGLE)] if single_precision else []), Attempt(SCALED), Attempt(LOG)]


def for_sums(lanes: Lanes, distant: bool, floored: bool) -> list[Attempt]:
    """Sum-product for any chain. `distant` says that its states are far apart."""
    plain = Attempt(SCALED, forgets=not distant, may_underflow=False)
    exact = Attempt(LOG, forgets=not distant)
    if not floored:
        return [plain, exact]
    low = Attempt(SCALED, _LOW_FLOOR, forgets=not distant)
    if lanes.lengths.max() <= _SHORT:
        return [plain, low, exact]
    if distant and _guesses(lanes):
        return [Attempt(SCALED, _HIGH_FLOOR), low, exact]
    return [low, exact]


def for_best_path(lanes: Lanes, distant: bool) -> list[Attempt]:
    """Max-plus for any chain. Nothing underflows, so a floor only serves to forget."""
    attempts = []
    if distant and _guesses(lanes) and lanes.lengths.max() > _SHORT:
        attempts.append(Attempt(BEST_PATH, _HIGH_VITERBI_FLOOR))
        if lanes.plan.transfer_after == np.inf:
            attempts.append(Attempt(BEST_PATH, _LOW_FLOOR))
    return [*attempts, Attempt(BEST_PATH, forgets=not distant)]


def _guesses(lanes: Lanes) -> bool:
    """Whether any lane starts from a guess."""
    return lanes.plan.transfer_after > 0 and not lanes.opens[0].all()
