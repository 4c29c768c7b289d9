"""Smoothing per-window fault evidence into segments, by Viterbi decoding."""

import numpy as np

from physiohmm.arrays import Booleans, Floats


def faulty_windows(evidence: Floats, switch_cost: Floats | float) -> Booleans:
    """The Viterbi path of a two-state chain, sound or faulty.

    Parameters
    ----------
    evidence : (windows,)
        The log-odds that each window is faulty.
    switch_cost : float or (windows,)
        What it costs to change state on entering a window. The chain starts in the sound state.

    Returns
    -------
    (windows,) bool
        True in the faulty windows.
    """
    costs = np.broadcast_to(switch_cost, evidence.shape).tolist()
    # With two states, it is enough to track the faulty state's lead over the sound one.
    leads, lead = [], -np.inf
    for log_odds, cost in zip(evidence.tolist(), costs, strict=True):
        lead = min(max(lead, -cost), cost) + log_odds
        leads.append(lead)
    faulty, state, next_cost = np.zeros(len(leads), bool), False, 0.0
    for window in reversed(range(len(leads))):
        if abs(leads[window]) > next_cost:
            state = leads[window] > 0
        faulty[window], next_cost = state, costs[window]
    return faulty
