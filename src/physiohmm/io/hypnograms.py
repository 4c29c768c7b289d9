"""A reference hypnogram, laid on the epochs of its recording."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError, naming
from physiohmm.io.annotations import LabelList, read_annotations
from physiohmm.io.codings import check_unambiguous, code_table, stage_of
from physiohmm.io.events import Events
from physiohmm.io.limits import MAX_EPOCHS, check_count, check_seconds
from physiohmm.io.predictions import choose_scoring
from physiohmm.io.scoring import Stretches, stage_stretches
from physiohmm.io.stages import UNSCORED, StageSet
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import DAY, ClockTime

UNSCORED_NOTE = "epochs unscored"

_EPOCHS_IN_USE = (1, 2, 2.5, 4, 5, 8, 10, 12, 15, 20, 30)
_EARLIEST_SCORING = -3600  # Seconds from the recording's start.


def read_hypnogram(
    path: Path | str,
    stages: StageSet,
    *,
    epoch: float,
    onsets: Floats | None,
    start: ClockTime | None = None,
    coding: str | Mapping[int, str] | None = None,
    column: str | None = None,
    line_duration: float | None = None,
    table_rows: int | None = None,
    events: Events | LabelList | None = None,
    partial: bool = False,
    keep_bouts: bool = False,
) -> Annotations:
    """The stage of each epoch in `onsets`, or of the file's own extent if that is None.

    `start` is the recording's, to align a file that has a clock of its own. `column` names the
    labels of a table. `line_duration` is the seconds per line of a list, if not one epoch.
    `table_rows` counts the filled rows of the feature table that `onsets` come from, if they do.
    If the `events` are at hand already, `path` only names them in messages.
    If `partial`, a person's own stages are wanted, for a model to fill in the rest.
    If `keep_bouts`, a file with many bouts too short for an epoch is refused.
    """
    path, codes = Path(path), code_table(coding)
    events = events or read_annotations(path, column)
    notes, has_times = list[str](), isinstance(events, Events)
    with naming(path):
        if isinstance(events, Events):
            events, notes = choose_scoring(events, partial=partial)
        check_unambiguous(coding, events.labels, stages)
        if isinstance(events, LabelList):
            first = first_onset(len(events.labels), onsets, epoch, line_duration, table_rows)
            if first:
                notes.append(f"one label for each row of the features, from {first:.10g} s")
            events = _list_events(events, stages, codes, line_duration or epoch)
            events = replace(events, onsets=events.onsets + first)
        stretches, others = stage_stretches(events, stages, codes, epoch)
        if keep_bouts:
            _check_bouts(stretches, epoch)
        if has_times:
            _check_time_unit(stretches, None if onsets is None else onsets[-1] + epoch, epoch)
        align = _time_of_day_shift if events.needs_clock else _clock_shift
        if shift := align(events.start, start, stretches, onsets, epoch):
            stretches = replace(
                stretches, starts=stretches.starts + shift, ends=stretches.ends + shift
            )
            notes.append(f"labels moved by {shift:+.10g} s to match the recording's clock")
    if onsets is None:
        onsets = _own_grid(path, stretches, epoch)
    labels = stretches.epoch_labels(onsets, epoch)
    if (labels == UNSCORED).all():
        raise InputError(
            f"{path}: its stages ({stretches.starts[0]:.10g} to {stretches.ends.max():.10g} s) "
            f"score none of the recording's {len(onsets)} epochs of {epoch:g} s"
        )
    inside = stretches.scored(onsets[:1], onsets[-1:] + epoch).sum()
    cut = stretches.scored(stretches.starts[:1], stretches.ends.max(keepdims=True)).sum() - inside
    lost = _lost(stretches, onsets, labels, epoch) if partial else 0
    counts = {
        "events ignored, as they are no stage": others,
        "scored epochs cut, as they lie outside the recording": round(cut / epoch),
        "stages too short to score an epoch": lost,
        UNSCORED_NOTE: int((labels == UNSCORED).sum()),
    }
    notes += [f"{what}: {count}" for what, count in counts.items() if count]
    return Annotations(onsets, np.full(len(onsets), epoch), labels, stages.names, tuple(notes))


def _check_bouts(stretches: Stretches, epoch: float) -> None:
    bouts = stretches.bout_lengths()
    is_short = (bouts <= epoch / 2) & (bouts >= _EPOCHS_IN_USE[1])
    if is_short.sum() > max(0.05 * len(bouts), 5):
        raise InputError(
            f"{is_short.sum():,} of its {len(bouts):,} bouts are too short for an epoch of "
            f"{epoch:g} s; set `epoch` to that of the scoring, which is at most "
            f"{bouts[is_short].min():.4g}, or to {epoch:g} to merge them"
        )


def _lost(stretches: Stretches, onsets: Floats, labels: Integers, epoch: float) -> int:
    """How many of the stages within the recording became the label of no epoch that they touch."""
    firsts = np.searchsorted(onsets + epoch, stretches.starts, side="right")
    stops = np.searchsorted(onsets, stretches.ends)
    return sum(
        first < stop and stage != UNSCORED and stage not in labels[first:stop]
        for first, stop, stage in zip(firsts, stops, stretches.stages, strict=True)
    )


def _list_events(
    listed: LabelList, stages: StageSet, codes: Mapping[int, str] | None, seconds: float
) -> Events:
    for label in dict.fromkeys(listed.labels):
        if stage_of(label, stages, codes) is None:
            raise InputError(
                f"entry {listed.labels.index(label) + 1} is no stage; "
                "a file without a header must hold one stage on each line"
            )
    count = len(listed.labels)
    return Events(seconds * np.arange(count, dtype=float), np.full(count, seconds), listed.labels)


def first_onset(
    count: int,
    onsets: Floats | None,
    epoch: float,
    line_duration: float | None,
    table_rows: int | None,
) -> float:
    """When the first of `count` lines without times begins, by `read_hypnogram`'s arguments."""
    if onsets is None or line_duration not in (None, epoch):
        return 0.0
    if not (first := _list_start(count, onsets, epoch, table_rows)) and line_duration is None:
        _check_list_length(count, onsets, epoch)
    return first


def _list_start(count: int, onsets: Floats, epoch: float, table_rows: int | None) -> float:
    """When a list begins: with its recording, or with a table that it matches row for row."""
    skipped = round(onsets[0] / epoch)
    if table_rows is None or count >= len(onsets) + min(skipped, 3):
        return 0.0
    if count == len(onsets) and skipped > 2:
        return float(onsets[0])
    if skipped or count == table_rows:
        gap = f"starts at {onsets[0]:.10g} s" if skipped else "skips some epochs"
        raise InputError(
            f"its {count} labels may count from the recording's start or follow the rows of the "
            f"feature table, which {gap}; give the labels an `onset` and `duration`"
        )
    return 0.0


def _check_time_unit(stretches: Stretches, duration: float | None, epoch: float) -> None:
    """Refuse times that are not seconds. `duration` is the recording's, if there is one."""
    bouts, extent = stretches.bout_lengths(), float(stretches.ends.max())
    if len(bouts) < 2:
        return
    spacing, lengths = np.diff(stretches.starts), (stretches.ends - stretches.starts)[:-1]
    for unit in (epoch, 60) if np.ptp(lengths) > 0 else ():
        if unit > 2 and np.isclose(lengths * unit, spacing, rtol=0.01).mean() > 0.9:
            raise InputError("its durations look like epochs or minutes; give them in seconds")
    whole_epochs = np.abs(bouts / epoch - np.maximum(np.round(bouts / epoch), 1)) < 0.05
    brief = np.median(bouts) < epoch
    if duration is None:
        squeezed = brief and extent < 3600
    else:
        fits = any(0.5 < extent * unit / duration < 2 for unit in (epoch, 60))
        squeezed = extent < duration / 3 and (brief or fits)
    if squeezed and whole_epochs.mean() < 0.5:
        raise InputError(
            f"its stages end at {extent:.10g} and last {np.median(bouts):.3g} at a time, which "
            "suggests minutes, hours or epoch numbers; give times in seconds, or name a column "
            "of epoch numbers `epoch`. If they are seconds, set a shorter `epoch`"
        )
    if duration is not None and extent > 20 * duration and bouts.min() > 40 * epoch:
        raise InputError(
            f"its stages end at {extent:.10g}, in a recording of {duration:.10g} s, which suggests "
            "samples or milliseconds; give times in seconds"
        )


def _check_list_length(count: int, onsets: Floats, epoch: float) -> None:
    """A list does not say how long its epochs are, but its length may."""
    duration = onsets[-1] + epoch
    if count == 0 or abs(count * epoch - duration) <= 2 * epoch:
        return
    implied = duration / count
    # A short list is most often a partly scored night, unless it fits the customary epochs.
    others = [e for e in _EPOCHS_IN_USE if e < epoch or (e > epoch and e >= 20)]
    fits = onsets[0] < epoch and any(abs(implied / other - 1) < 0.05 for other in others)
    if fits or implied < epoch / 4:
        raise InputError(
            f"{count} labels for {duration:.10g} s of recording suggest epochs of {implied:.3g} s, "
            f"not {epoch:g} s; set `epoch`, or give the labels an `onset` and `duration`"
        )


def _clock_shift(
    file_start: ClockTime | None,
    recording: ClockTime | None,
    stretches: Stretches,
    onsets: Floats | None,
    epoch: float,
) -> float:
    if file_start is None or recording is None:
        return 0.0
    shift = round(file_start.seconds_after(recording), 6)
    if abs(shift) < 1 or not (file_start.may_be_placeholder or recording.may_be_placeholder):
        return shift
    # Midnight may be true or a blank. Believe the reading under which both files end together.
    if onsets is not None:
        lead = onsets[-1] + epoch - stretches.ends.max()
        best = min((0.0, shift), key=lambda candidate: abs(lead - candidate))
        if abs(lead - best) <= epoch:
            return best
    raise InputError(
        f"starts {shift:+.10g} s from its recording, but one of the two says 00.00.00 with no "
        "date, which may be a blank; correct the start time, or give the stages as a table"
    )


def _time_of_day_shift(
    file_start: ClockTime | None,
    recording: ClockTime | None,
    stretches: Stretches,
    onsets: Floats | None,
    epoch: float,
) -> float:
    """For a file of clock times without dates, whose scoring may begin late in the recording."""
    if file_start is None or recording is None or recording.may_be_placeholder:
        if onsets is None:
            return 0.0
        raise InputError(
            "has only clock times, and its recording has no start time to align them with; "
            "give the stages as a table with `onset` in seconds"
        )
    shift = (file_start.seconds - recording.seconds - _EARLIEST_SCORING) % DAY + _EARLIEST_SCORING
    if onsets is not None and shift + DAY + stretches.ends.max() <= onsets[-1] + 2 * epoch:
        raise InputError(
            "has only clock times, which fit more than one day of its recording; "
            "give the stages as a table with `onset` in seconds"
        )
    return round(shift, 6)


def _own_grid(path: Path, stretches: Stretches, epoch: float) -> Floats:
    # The first stage sets the grid, but one marked a sample late does not move it.
    anchor = stretches.starts[stretches.stages != UNSCORED][0]
    if abs(anchor / epoch - round(anchor / epoch)) < 0.01:
        anchor = epoch * round(anchor / epoch)
    first = anchor - epoch * round((anchor - stretches.starts[0]) / epoch)
    check_seconds(path, float(stretches.ends.max()))
    epochs = max(round((stretches.ends.max() - first) / epoch), 1)
    check_count(path, epochs, MAX_EPOCHS, "epochs")
    return np.asarray(first + epoch * np.arange(epochs), dtype=float)
