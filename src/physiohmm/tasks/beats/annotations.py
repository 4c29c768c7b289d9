"""Reading and writing classes of heartbeats."""

from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.io import physionet
from physiohmm.io.annotations import read_events
from physiohmm.io.files import file_format
from physiohmm.io.tables import BLANKS
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.beats import classes

_CLASS_OF = {
    symbol: label for label, symbols in enumerate(classes.SYMBOLS.values()) for symbol in symbols
}
# In a table, a class's own name may be typed in either case.
_CLASS_NAMES = {name.lower(): label for label, name in enumerate(classes.LABELS)}


def read_beat_classes(path: Path | str) -> Annotations:
    """AAMI classes, from a WFDB annotation, or from events labelled with classes or WFDB symbols.

    An episode of ventricular flutter becomes a mark with a duration and no label.
    """
    path = Path(path)
    if file_format(path) == "wfdb-annotation":
        times, symbols, _ = physionet.read_marks(path)
        known = _CLASS_OF
    else:
        events = read_events(path)
        times, symbols, known = events.onsets, events.labels, _CLASS_OF | _CLASS_NAMES
        if strange := set(symbols) - known.keys() - set('+~|"x![]^') - BLANKS:
            raise InputError(
                f"{path}: {min(strange)[:30]!r} is no beat class ({' '.join(classes.LABELS)}) "
                "and no WFDB beat symbol"
            )
    labels = np.array([known.get(symbol, -1) for symbol in symbols], int)
    if not (labels >= 0).any():
        raise InputError(f"{path}: holds no labelled beats")
    beats = np.unique(np.column_stack([times, np.zeros(len(times)), labels])[labels >= 0], axis=0)
    if (clash := np.diff(beats[:, 0]) == 0).any():
        raise InputError(f"{path}: the beat at {beats[clash.argmax(), 0]:.10g} s has two classes")
    rows = np.vstack([beats, *([a, b - a, -1] for a, b in _flutter(times, symbols))])
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    return Annotations(rows[:, 0], rows[:, 1], rows[:, 2].astype(int), classes.LABELS)


def _flutter(times: Floats, symbols: tuple[str, ...]) -> list[tuple[float, float]]:
    episodes, start = [], None
    for time, symbol in sorted(zip(times.tolist(), symbols, strict=True)):
        if symbol == "[" and start is None:
            start = time
        elif symbol == "]" and start is not None:
            episodes.append((start, time))
            start = None
    return episodes if start is None else [*episodes, (start, float(times.max()))]


def write_beat_classes(path: Path | str, annotations: Annotations) -> None:
    """A WFDB annotation with each beat under its class's letter."""
    rows = zip(annotations.onsets, annotations.labels, strict=True)
    marks = [(time, annotations.names[label], "") for time, label in rows if label >= 0]
    write_wfdb_annotations(path, marks)
