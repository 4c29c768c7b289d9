"""Everything that a report is made from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from physiohmm.evaluation.bootstrap import FEWEST_SUBJECTS
from physiohmm.io.records import Audit, Entry, StudyModel
from physiohmm.io.samples import Sample
from physiohmm.tasks.base import Outcome
from physiohmm.tasks.sleep.stages import StageSet, stage_set

_STEPS = {"beats": "beat", "waves": "tick", "segments": "segment"}


@dataclass(frozen=True)
class ModelResults:
    """`metrics` is the model's metrics.json, and `stored` is trained on all training rows."""

    metrics: dict[str, Any]
    stored: StudyModel
    outcomes: Callable[[], list[Outcome]]

    @property
    def is_scored(self) -> bool:
        return bool(self.metrics["n_recordings"])

    @property
    def is_trained_here(self) -> bool:
        return self.metrics["kind"] not in ("saved", "pretrained")

    @property
    def merit(self) -> float | None:
        """What models are ranked by: kappa, or for hypnograms the held-out likelihood."""
        likelihood = self.metrics.get("duration", {}).get("held_out_log_likelihood")
        merit: float | None = self.metrics.get("kappa", likelihood)
        return merit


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

    @property
    def settings(self) -> Mapping[str, Any]:
        settings: Mapping[str, Any] = self.provenance["settings"]
        return settings

    @property
    def task(self) -> str:
        return str(self.settings["task"])

    @property
    def step(self) -> str:
        """What the confusion matrices count."""
        return _STEPS.get(self.task, "epoch")

    @cached_property
    def ranked(self) -> dict[str, ModelResults]:
        """Best first. A model that was tested on its own training data cannot win."""

        def standing(name: str) -> tuple[bool, bool, float]:
            model = self.models[name]
            return model.merit is None, bool(model.metrics["seen_in_training"]), -(model.merit or 0)

        return {name: self.models[name] for name in sorted(self.models, key=standing)}

    @property
    def scored(self) -> dict[str, ModelResults]:
        return {name: model for name, model in self.ranked.items() if model.is_scored}

    @property
    def has_intervals(self) -> bool:
        """Whether enough subjects were scored for a bootstrap."""
        return any(m.metrics["n_subjects"] >= FEWEST_SUBJECTS for m in self.models.values())

    @property
    def leader(self) -> str:
        """The model whose recordings are drawn."""
        return next(iter(self.ranked))

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """The leader's, by recording."""
        return {outcome.recording: outcome for outcome in self.models[self.leader].outcomes()}

    def stages(self, names: tuple[str, ...]) -> StageSet:
        """The study's stages, unless `names` are those of free states."""
        own = stage_set(self.settings["stages"] or "aasm")
        return own if own.names == names else stage_set(names)
