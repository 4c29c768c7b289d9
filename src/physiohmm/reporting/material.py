"""Everything that a report is made from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from physiohmm.io.records import Audit, Entry, StudyModel
from physiohmm.io.samples import Sample
from physiohmm.tasks.base import Outcome


@dataclass(frozen=True)
class ModelResults:
    """`metrics` is the model's metrics.json, and `stored` is trained on all training rows."""

    metrics: dict[str, Any]
    stored: StudyModel
    outcomes: Callable[[], list[Outcome]]


@dataclass(frozen=True)
class Material:
    """Outcomes and entries are read only when asked for, since a cohort's are large.

    `credit` is a named data set's, and `provenance` what provenance.json holds.
    """

    name: str
    samples: Sequence[Sample]
    models: Mapping[str, ModelResults]
    audit: Audit
    entries: Callable[[Sequence[str]], Iterator[Entry]]
    synthetic: bool
    credit: str | None
    provenance: dict[str, Any]
