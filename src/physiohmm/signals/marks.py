"""Labels in time."""

from dataclasses import dataclass

from physiohmm.arrays import Floats, Integers


@dataclass(frozen=True)
class Marks:
    """Epochs, beats, waves or segments: `onsets`, `durations` and `labels`, each (marks,).

    Times are seconds from the recording's start. A label is an index into `names`, or -1 for none.
    `notes` says what was left out in reading them.
    """

    onsets: Floats
    durations: Floats
    labels: Integers
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def cut(self, kept: slice) -> "Marks":
        return Marks(
            self.onsets[kept], self.durations[kept], self.labels[kept], self.names, self.notes
        )
