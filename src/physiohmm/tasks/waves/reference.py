"""What a reference says of each moment, when only some beats or boundaries are marked."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.evaluation.matching import TOLERANCE, within
from physiohmm.io.archive import stored
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves.cycle import LABELS, may_follow

_LONGEST_GAP = 4.0  # seconds between marked waves that can still be a pause
_HALF_WAVES = np.array([0.05, 0.045, 0.09])  # seconds from peak to boundary, for want of a mark


@stored
@dataclass(frozen=True)
class WaveAnnotations(Annotations):
    """`marked` (waves, 2) is False where an onset or an end is only the wave's peak."""

    marked: Booleans | None = None


def boundaries(waves: Annotations) -> Floats:
    """(waves, 2) onsets and ends."""
    return np.column_stack([waves.onsets, waves.onsets + waves.durations])


def marked_boundaries(waves: Annotations) -> Booleans:
    """(waves, 2) whether each onset and end is a real mark."""
    if isinstance(waves, WaveAnnotations) and waves.marked is not None:
        return waves.marked
    return np.ones((len(waves.labels), 2), bool)


def marked_spans(waves: Annotations, beats: Floats) -> Floats:
    """(spans, 2) runs of marked waves, between which none of the detected `beats` was skipped."""
    if not len(waves.labels):
        return np.empty((0, 2))
    times = boundaries(waves)
    complexes = times[waves.labels == LABELS.index("QRS")] + [-TOLERANCE, TOLERANCE]
    skipped = beats[~within(beats, complexes) & ~within(beats, times)]
    breaks = np.diff(np.searchsorted(skipped, times[:, 0])) > 0
    breaks |= times[1:, 0] - times[:-1, 1] > _LONGEST_GAP
    return np.column_stack([times[np.append(True, breaks), 0], times[np.append(breaks, True), 1]])


def state_path(
    waves: Annotations, beats: Floats, rate: float, n_steps: int, states_per_part: int
) -> tuple[Integers, Booleans]:
    """Each part cut evenly among its states, (steps,) with -1 where nothing is known.

    Also (steps,) whether the state is sure. It is not, around a boundary that had to be guessed.
    A wave too short for its states is unknown, and so is a gap that the cycle does not allow.
    """
    states, sure = np.full(n_steps, -1, np.int16), np.ones(n_steps, bool)
    given = boundaries(waves)
    guessed = given + ~marked_boundaries(waves) * _HALF_WAVES[waves.labels, None] * [-1, 1]
    guessed[1:, 0] = np.clip(guessed[1:, 0], given[:-1, 1], given[1:, 0])
    guessed[:-1, 1] = np.clip(guessed[:-1, 1], given[:-1, 1], guessed[1:, 0])

    def step(seconds: Floats) -> Integers:
        # A boundary lies halfway between the steps on its two sides.
        return np.asarray(np.ceil(seconds * rate - 1e-6).clip(0, n_steps), int)

    def fill(start: int, stop: int, part: int) -> None:
        cuts = np.arange(stop - start) * min(states_per_part, stop - start) // max(stop - start, 1)
        states[start:stop] = part * states_per_part + cuts

    edges, spans = step(guessed), marked_spans(waves, beats)
    fits = edges[:, 1] - edges[:, 0] >= states_per_part
    for (start, stop), label in zip(edges[fits], waves.labels[fits], strict=True):
        fill(start, stop, 2 * label)
    opens = np.isin(given[:, 0], spans[:, 0])
    for one, other in pairwise(range(len(edges))):
        if not opens[other] and may_follow(waves.labels[one], waves.labels[other]):
            fill(edges[one, 1], edges[other, 0], 2 * waves.labels[one] + 1)
        else:  # Keeps the two apart even if they touch.
            states[max(edges[other, 0] - 1, 0) : edges[other, 0]] = -1
    doubt = np.abs(guessed - given) / 2
    for start, stop in zip(step(guessed - doubt).flat, step(guessed + doubt).flat, strict=True):
        sure[start:stop] = False
    return states, sure
