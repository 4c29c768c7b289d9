"""From labelled events to stretches of stages, and from those to epochs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.codings import stage_of
from physiohmm.io.events import Events
from physiohmm.io.stages import UNSCORED, StageSet

_NO_STAGE = -2
_SLACK = 0.05  # Seconds by which rounded times may disagree.
_USUAL_EPOCH = 30.0


@dataclass(frozen=True)
class Stretches:
    """(stretches,) each, ordered by start. A stage may be UNSCORED."""

    starts: Floats
    ends: Floats
    stages: Integers

    def covered(self, stage: int, times: Floats) -> Floats:
        """(times,) the seconds of a stage that lie before each time."""
        starts, ends = self.starts[self.stages == stage], self.ends[self.stages == stage]
        if len(starts) == 0:
            return np.zeros(len(times))
        ends = np.maximum.accumulate(ends)
        starts = np.maximum(starts, np.append(-np.inf, ends[:-1]))  # Repeats count once.
        last = np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)
        total = np.cumsum(ends - starts)[last]
        return np.asarray(total - (ends[last] - np.clip(times, starts[last], ends[last])))

    def scored(self, starts: Floats, ends: Floats) -> Floats:
        """(stages, windows) the seconds of each stage within each window."""
        stages = range(self.stages.max() + 1)
        return np.array([self.covered(s, ends) - self.covered(s, starts) for s in stages])

    def bout_lengths(self) -> Floats:
        """(bouts,) seconds from each change of stage to the next."""
        changes = np.diff(self.stages, prepend=_NO_STAGE) != 0
        return np.asarray(np.diff(self.starts[changes]))

    def epoch_labels(self, onsets: Floats, epoch: float) -> Integers:
        """The stage that fills most of each epoch, if stages fill more than half of it."""
        seconds = self.scored(onsets, onsets + epoch)
        tie_break = 1e-4 * self.scored(onsets, onsets + epoch / 2)
        labels = np.argmax(seconds + tie_break, axis=0)
        return np.where(seconds.sum(axis=0) > epoch * 0.5001, labels, UNSCORED)


def stage_stretches(
    events: Events, stages: StageSet, codes: Mapping[int, str] | None, epoch: float
) -> tuple[Stretches, int]:
    """The stages among the events, and the number of other events."""
    order = np.argsort(events.onsets, kind="stable")
    onsets, durations = events.onsets[order], events.durations[order]
    labels = [events.labels[i] for i in order]
    meant = np.full(len(labels), _NO_STAGE)
    timed = durations > 0
    meant[timed] = _meanings([labels[i] for i in np.flatnonzero(timed)], stages, codes)
    # Beside stages that have durations, a mark without one is a remark, such as "awake".
    if not (meant >= 0).any():
        meant = _meanings(labels, stages, codes)
        if not (meant >= 0).any():
            raise InputError(f"none of its {len(labels)} labels is one of {' '.join(stages.names)}")
        # An unscored mark stands for an epoch only if it lies on the stages' grid.
        places = (onsets - onsets[meant >= 0][0]) / epoch
        marks = (meant >= 0) | ((meant == UNSCORED) & (np.abs(places - places.round()) < 0.01))
        marks &= ~timed
        marked = [labels[i] for i in np.flatnonzero(marks)]
        ends = onsets[[label.casefold() == "end" for label in labels]]
        durations[marks] = _implied_durations(onsets[marks], marked, ends, epoch)
    kept = (meant != _NO_STAGE) & (durations > 0)
    stretches = Stretches(onsets[kept], (onsets + durations)[kept], meant[kept])
    _check_agreement(stretches, stages)
    others = np.flatnonzero(meant == _NO_STAGE)
    for i in others[_fill_holes(stretches, onsets[others], durations[others], epoch)]:
        if durations[i] > 0:
            raise InputError(
                f"{labels[i][:30]!r} at {onsets[i]:.10g} s stands in the place of a stage; "
                "list it in `stages`, or write ? for unscored"
            )
        stage = None
        with suppress(InputError):
            stage = stage_of(labels[i], stages, codes)
        if stage not in (None, UNSCORED):
            raise InputError(f"the stage at {onsets[i]:.10g} s has no duration")
    return stretches, len(others)


def _meanings(labels: list[str], stages: StageSet, codes: Mapping[int, str] | None) -> Integers:
    known = {label: stage_of(label, stages, codes) for label in dict.fromkeys(labels)}
    return np.array([_NO_STAGE if known[x] is None else known[x] for x in labels], dtype=int)


def _implied_durations(onsets: Floats, labels: list[str], ends: Floats, epoch: float) -> Floats:
    """For stages marked once an epoch, or only at their changes and closed by a mark in `ends`.

    Without that mark, stages that lie further apart may as well be a partly scored night.
    """
    times, firsts = np.unique(onsets, return_index=True)
    repeats = any(labels[i] == labels[j] for i, j in pairwise(firsts))
    if not repeats and len(ends) == 1 and ends[0] > times[-1]:
        return np.diff(times, append=ends)[np.searchsorted(times, onsets)]
    gaps = np.diff(times)
    step = float(np.median(gaps)) if len(gaps) else epoch
    regular = step < epoch + _SLACK or abs(step - _USUAL_EPOCH) < _SLACK
    holes = gaps > 1.5 * step
    if not regular or (holes.any() and not repeats):
        raise InputError(
            "its stages have no durations and are not marked once an epoch, so each may last one "
            "epoch or until the next; add a `duration`, or mark only the changes and then `end`"
        )
    durations = np.append(np.where(holes, step, gaps), step)
    return np.asarray(durations[np.searchsorted(times, onsets)])


def _check_agreement(stretches: Stretches, stages: StageSet) -> None:
    clashes = []
    for stage in np.unique(stretches.stages[stretches.stages >= 0]):
        in_stage = stretches.stages == stage
        reach = np.maximum.accumulate(np.where(in_stage, stretches.ends, -np.inf))
        inside = ~in_stage & (stretches.stages >= 0) & (stretches.starts < reach - _SLACK)
        clashes += [(i, stage) for i in np.flatnonzero(inside)[:1]]
    if clashes:
        i, stage = min(clashes)
        raise InputError(
            f"{stages.names[stage]} and {stages.names[stretches.stages[i]]} "
            f"overlap at {stretches.starts[i]:.10g} s; onsets and durations must be in seconds"
        )


def _fill_holes(stretches: Stretches, onsets: Floats, durations: Floats, epoch: float) -> Booleans:
    """(events,) True where an event adjoins the stages in unscored time, as a misspelt one does."""
    lengths = np.where(durations > 0, durations, epoch)
    ends = onsets + lengths
    whole_epochs = np.abs(lengths / epoch - np.maximum(np.round(lengths / epoch), 1)) < 0.01
    follows = np.isin(onsets.round(1), stretches.ends.round(1))
    precedes = np.isin(ends.round(1), stretches.starts.round(1))
    marked = stretches.scored(onsets, ends).sum(axis=0)
    marked += stretches.covered(UNSCORED, ends) - stretches.covered(UNSCORED, onsets)
    adjoins = (follows & precedes) | ((follows | precedes) & whole_epochs)
    return np.asarray(adjoins & (marked < _SLACK))
