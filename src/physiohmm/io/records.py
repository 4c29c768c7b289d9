"""What a study stores between its steps, and as its models."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from physiohmm.arrays import Floats
from physiohmm.signals.marks import Marks


@dataclass(frozen=True)
class Entry:
    """One recording on its way through loading, features and annotation.

    `facts` is what the audit reports, `content` a digest of the signal or features alone, and
    `fault` the reason why the recording cannot be used.
    """

    recording: str
    subject: str = ""
    features: Any = None
    reference: Marks | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    content: str = ""
    fault: str = ""
    spectrogram: Floats | None = None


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


def identities(row: dict[str, Any]) -> set[str]:
    """The digests by which a model knows the recording or subject of an audit's row."""
    return {row["content"], row.get("source", row["content"]), digest(row["subject"])}


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
