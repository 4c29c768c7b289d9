"""Labelled stretches of time, whatever file they came from."""

from dataclasses import dataclass

from physiohmm.arrays import Floats
from physiohmm.signals.clock import ClockTime


@dataclass(frozen=True)
class Events:
    """`onsets` and `durations` are (events,) seconds; a mark with no duration has 0.

    Onsets count from `start` where the file has a clock, and else from the recording's start.
    If `needs_clock`, the file need not start with its recording, so only the clock can place it.
    Our own table of predictions also has each row's `references`, and perhaps the `originals` of
    its labels.
    """

    onsets: Floats
    durations: Floats
    labels: tuple[str, ...]
    start: ClockTime | None = None
    needs_clock: bool = False
    references: tuple[str, ...] | None = None
    originals: tuple[str, ...] | None = None

    def onsets_from(self, start: ClockTime | None) -> Floats:
        """(events,) seconds from a recording's `start`, by the clocks if both are real ones."""
        if self.start and start and not (self.start.may_be_placeholder or start.may_be_placeholder):
            return self.onsets + self.start.seconds_after(start)
        return self.onsets
