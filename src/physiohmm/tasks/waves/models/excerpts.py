"""The marked pieces of the training recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.records import Example
from physiohmm.signals.epochs import runs
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.features import REACH, STEP_RATE, STRIDE, Leads
from physiohmm.tasks.waves.reference import state_path

_LENGTH = 1500  # steps


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`ecg` (time,) has no NaN. `states` and `sure` (steps,) are as `state_path` gives them."""

    ecg: Floats
    states: Integers
    sure: Booleans


def marked_excerpts(
    examples: Sequence[Example[Leads]], per_part: int, most_steps: int, rng: np.random.Generator
) -> list[Excerpt]:
    """A random choice with about `most_steps` marked steps. All leads get the first one's marks."""
    excerpts = [excerpt for example in examples for excerpt in _excerpts(example, per_part)]
    shuffled = [excerpts[number] for number in rng.permutation(len(excerpts))]
    sizes = np.cumsum([(excerpt.states >= 0).sum() for excerpt in shuffled])
    chosen = shuffled[: np.searchsorted(sizes, most_steps) + 1]
    parts = {part for excerpt in chosen for part in np.unique(excerpt.states // per_part).tolist()}
    for wave, name in enumerate(LABELS):
        if 2 * wave not in parts:
            raise InputError(
                f"the training recordings mark no {name} wave on usable signal that lasts the "
                f"{1000 * per_part / STEP_RATE:g} ms of its {per_part} states"
            )
    return chosen


def _excerpts(example: Example[Leads], per_part: int) -> Iterator[Excerpt]:
    if example.reference is None:
        return
    leads, margin = example.features, REACH // STRIDE
    n_steps = -(-max(map(len, leads.signals)) // STRIDE)
    states, sure = state_path(example.reference, leads.beats, STEP_RATE, n_steps, per_part)
    for ecg in leads.signals:
        for first, last in runs(np.isfinite(ecg[::STRIDE])):
            for start in range(first, last, _LENGTH):
                stop = min(start + _LENGTH, last)
                if (states[start:stop] >= 0).any():
                    left, right = max(start - margin, first), min(stop + margin, last)
                    marked = np.pad(
                        states[start:stop], (start - left, right - stop), constant_values=-1
                    )
                    yield Excerpt(ecg[left * STRIDE : right * STRIDE - 1], marked, sure[left:right])
