"""What a study stores between its steps, and as its models."""

from collections.abc import Set
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from physiohmm.arrays import Floats
from physiohmm.signals.marks import Marks
from physiohmm.signals.sketches import Sketch, joined

_HASHES_KEPT = 160  # of each training recording's sketch, in a model
_LEAST_KNOWN = 3  # of those, which are too sparse to recur together by chance


@dataclass(frozen=True)
class Entry:
    """One recording on its way through loading, features and annotation.

    `facts` is what the audit reports, `content` a digest of the signal or features alone, and
    `fault` the reason why the recording cannot be used. `sketch` also knows an inexact copy.
    """

    recording: str
    subject: str = ""
    features: Any = None
    reference: Marks | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    content: str = ""
    fault: str = ""
    spectrogram: Floats | None = None
    sketch: Sketch = field(default_factory=lambda: joined([]))


@dataclass(frozen=True)
class Audit:
    """`rows` describes each recording, and `skipped` gives the fault of each that is left out."""

    labels: tuple[str, ...]
    rows: list[dict[str, Any]]
    skipped: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class Prepared:
    """A fold's chosen `design`, the `trials` that chose it, and what its parts share."""

    design: dict[str, Any]
    trials: list[dict[str, Any]]
    shared: Any


@dataclass(frozen=True)
class StudyModel:
    """A trained `predictor`, and what must match for it to be used again.

    `trained_on` holds digests of the training subjects' names and recordings, not the names.
    `covers` holds, for each sleep stage, the finest stages that it stands for.
    """

    task: str
    epoch: float
    labels: tuple[str, ...]
    design: dict[str, Any]
    trials: list[dict[str, Any]]
    trained_on: list[str]
    predictor: Any
    covers: list[list[str]] = field(default_factory=list)


def training_digests(entry: Entry, dataset: str | None) -> set[str]:
    """What a model keeps of a training recording, to know it or its subject again."""
    names = {entry.subject, *([f"{dataset}/{entry.subject}"] if dataset else [])}
    return (
        _file_digests(entry) | _hexadecimal(entry.sketch[:_HASHES_KEPT]) | set(map(digest, names))
    )


def was_trained_on(trained_on: Set[str], entry: Entry, dataset: str | None) -> bool:
    """Whether a model knows the recording's content, or its subject within a named data set.

    A bare name is no proof, since every study has its own `s01`.
    """
    return bool(
        _file_digests(entry) & trained_on
        or len(_hexadecimal(entry.sketch) & trained_on) >= _LEAST_KNOWN
        or (dataset and digest(f"{dataset}/{entry.subject}") in trained_on)
    )


def _file_digests(entry: Entry) -> set[str]:
    return {entry.content, entry.facts.get("source", entry.content)}


def _hexadecimal(sketch: Sketch) -> set[str]:
    return {f"{value:016x}" for value in sketch.tolist()}


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
