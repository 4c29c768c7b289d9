"""The parts of the cardiac cycle, and the order in which they may follow each other."""

import numpy as np

from physiohmm.markov.topology import Topology, from_mask

LABELS = ("P", "QRS", "T")
# Wave w is part 2 * w, and the gap after it is part 2 * w + 1.
PARTS = ("P", "PQ", "QRS", "ST", "T", "TP")
P, PQ, QRS, ST, T, TP = range(len(PARTS))
# Any gap may be empty, and a beat may lack its P wave.
_SUCCESSORS = {P: (PQ, QRS), PQ: (QRS,), QRS: (ST, T), ST: (T,), T: (TP, P, QRS), TP: (P, QRS)}


def may_follow(wave: int, next_wave: int) -> bool:
    return 2 * next_wave in _SUCCESSORS[2 * wave + 1]


def cycle(states_per_part: int) -> Topology:
    """Each part is a row of states. A wave goes through all of its own; a gap may end early."""
    n_states = len(PARTS) * states_per_part
    arcs = np.eye(n_states, dtype=bool)
    for part, successors in _SUCCESSORS.items():
        states = part * states_per_part + np.arange(states_per_part)
        arcs[states[:-1], states[1:]] = True
        exits = states if part % 2 else states[-1:]
        arcs[np.ix_(exits, np.array(successors) * states_per_part)] = True
    return from_mask(arcs)
