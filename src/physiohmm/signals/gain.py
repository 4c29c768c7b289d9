"""Steps in a channel's gain, as when an amplifier's sensitivity is switched during the night.

A step moves every frequency band at once and by the same factor, and it lasts. A change of stage
does not, since it changes the spectrum's shape. The limits were chosen on half of the Sleep-EDF
subjects.
"""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physiohmm.arrays import Floats

_LEAST_FACTOR = 1.7
_LARGE_FACTOR = 3.3  # needed by a step that is short, or whose louder side holds no sleep
_SHORTEST, _LONG = 8, 40  # epochs on both sides of a step
_REACH = 5  # epochs on either side, over which a jump is measured
_MOST_COMPARED = 600  # epochs on either side


def find_gain_steps(levels: Floats) -> dict[int, float]:
    """Find the steps in the gain of an EEG channel.

    Parameters
    ----------
    levels : (epochs, bands)
        Log amplitudes of 30 s epochs, in bands that end with sigma and beta. NaN where unusable.

    Returns
    -------
    dict
        The change in log amplitude, by the first epoch after each step, in order of time.
    """
    usable = np.flatnonzero(~np.isnan(levels[:, 0]))
    levels = levels[usable]
    jumps = _abrupt_changes(levels)
    measured: dict[tuple[int, int, int], tuple[float, bool]] = {}
    while jumps:
        bounds = [0, *jumps, len(levels)]
        spans = list(zip(bounds, bounds[1:], bounds[2:], strict=False))
        for start, edge, stop in set(spans) - measured.keys():
            before, after = levels[start:edge], levels[edge:stop]
            step = _matched_step(before, after)
            measured[start, edge, stop] = step, _is_step(step, jumps[edge], before, after)
        doubtful = [span for span in spans if not measured[span][1]]
        if not doubtful:
            return {int(usable[span[1]]): measured[span][0] for span in spans}
        # The weakest goes first, so that a movement just after a step does not hide it.
        del jumps[min(doubtful, key=lambda span: abs(measured[span][0]))[1]]
    return {}


def shared_gain_steps(levels: Floats, eeg_steps: Mapping[int, float]) -> dict[int, float]:
    """Those of an EEG's steps that another channel's `levels` (epochs, bands) show too.

    The level of an EOG or EMG jumps so often by itself that it cannot show a step alone.
    """
    usable = np.flatnonzero(~np.isnan(levels[:, 0]))
    shared = {}
    for epoch, step in eeg_steps.items():
        before, after = usable[usable < epoch][-_REACH:], usable[usable >= epoch][:_REACH]
        if len(before) and len(after):
            jumps = np.median(levels[after], axis=0) - np.median(levels[before], axis=0)
            if np.median(jumps) / step > 0.5:
                shared[epoch] = step
    return shared


def _abrupt_changes(levels: Floats) -> dict[int, float]:
    """The median jump, by each epoch before which the bands jump the same way."""
    if len(levels) < 2 * _SHORTEST:
        return {}
    medians = np.median(sliding_window_view(levels, _REACH, axis=0), axis=2)
    jumps = medians[_REACH:] - medians[:-_REACH]
    ordered = np.sort(jumps)  # A change of stage at the same time may hold one band back.
    shared = np.maximum(ordered[:, 1], -ordered[:, -2])
    jump_by_epoch = {}
    while shared.max() >= np.log(_LEAST_FACTOR) / 2:
        place = int(shared.argmax())
        jump = float(np.median(jumps[place]))
        # A median hides where exactly the jump is, so the sharpest change nearby decides.
        changes = np.diff(levels[place + 2 : place + 2 * _REACH - 2], axis=0) * np.sign(jump)
        jump_by_epoch[place + 3 + int(np.median(changes, axis=1).argmax())] = jump
        shared[max(place - _REACH - 1, 0) : place + _REACH + 2] = 0
    return dict(sorted(jump_by_epoch.items()))


def _matched_step(before: Floats, after: Floats) -> float:
    """The change in log amplitude between epochs of like spectral shape, and so of like stage."""
    before, after = before[-_MOST_COMPARED:], after[:_MOST_COMPARED]
    first, second = (side - side.mean(axis=1, keepdims=True) for side in (before, after))
    distances = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    count = min(distances.shape)
    closest = np.argpartition(distances, count - 1, axis=None)[:count]
    earlier, later = np.unravel_index(closest, distances.shape)
    return float(np.median(after.mean(axis=1)[later] - before.mean(axis=1)[earlier]))


def _is_step(step: float, jump: float, before: Floats, after: Floats) -> bool:
    """Whether a jump is a change of gain. Waking raises every band too, but adds muscle."""
    epochs = min(len(before), len(after))
    if epochs < _SHORTEST or jump * np.sign(step) < 0.6 * abs(step):
        return False
    # A true step further on also sets the two sides apart, but not the parts beside this edge.
    if _matched_step(before[-_LONG:], after[:_LONG]) * np.sign(step) < 0.5 * abs(step):
        return False
    louder, quieter = (after, before) if step > 0 else (before, after)
    loud_muscle, quiet_muscle = (side[:, -1] - side[:, -2] for side in (louder, quieter))
    holds_sleep, is_long = np.quantile(loud_muscle, 0.1) < np.median(quiet_muscle), epochs >= _LONG
    if holds_sleep and is_long:
        return bool(abs(step) >= np.log(_LEAST_FACTOR))
    return bool((holds_sleep or is_long) and abs(step) >= np.log(_LARGE_FACTOR))
