"""Everything that a report is made from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from physiohmm.evaluation.bootstrap import FEWEST_SUBJECTS
from physiohmm.io.records import Audit, Example
from physiohmm.io.samples import Sample
from physiohmm.io.stages import StageSet, hidden_state_set, stage_set
from physiohmm.measures.grouping import Grouping
from physiohmm.models.estimator import Estimator
from physiohmm.models.prediction import Outcome

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.reporting.document import Document


_FEW_MODELS, _DETAILED = 6, 4
_NEARLY_ALL = 0.95


class Describable(Protocol):
    """What the report asks of a trained model."""

    @property
    def estimator(self) -> Estimator[Any, Any, Any, Any]: ...

    def describe_inputs(self) -> str: ...

    def write_details(self, document: Document, data: ReportData, name: str) -> None: ...


@dataclass(frozen=True)
class ModelResults:
    """One model of the study.

    Attributes
    ----------
    metrics : dict
        What its metrics.json holds.
    predictor : Describable
        The model that is kept, trained on all training rows.
    outcomes : callable
        Reads its predictions. Only the leader's need have their sampled paths.
    scores : dict
        Its main scores, if it was tested. It is ranked by the first.
    origin : str or None
        Where it comes from, unless it was trained in this study.
    tables : mapping of DataFrame
        Those in its folder `tables`.
    sweep : str or None
    swept : mapping
        The sweep that it belongs to, and its values there.
    """

    metrics: dict[str, Any]
    predictor: Describable
    outcomes: Callable[[], list[Outcome]]
    scores: dict[str, float | None]
    origin: str | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    sweep: str | None = None
    swept: Mapping[str, Any] = field(default_factory=dict)

    @property
    def merit(self) -> float | None:
        return next(iter(self.scores.values()), None)

    @property
    def is_scored(self) -> bool:
        return bool(self.metrics["n_recordings"])

    @property
    def is_trained_here(self) -> bool:
        return self.origin is None


@dataclass(frozen=True)
class ReportData:
    """Outcomes and examples are read only when asked for, since a cohort's are large.

    `credit` is a named data set's, `provenance` what provenance.json holds, and `grouping` what
    the study compares.
    """

    name: str
    samples: Sequence[Sample]
    models: Mapping[str, ModelResults]
    audit: Audit
    examples: Callable[[Sequence[str]], Iterator[Example[Any]]]
    synthetic: bool
    credit: str | None
    provenance: dict[str, Any]
    grouping: Grouping | None = None

    @property
    def settings(self) -> Mapping[str, Any]:
        settings: Mapping[str, Any] = self.provenance["settings"]
        return settings

    @cached_property
    def standings(self) -> dict[str, ModelResults]:
        """All models, the best first.

        One that was tested on its own training data, or that left out much of what the others
        labelled, cannot win.
        """

        def standing(name: str) -> tuple[bool, bool, float]:
            model = self.models[name]
            is_unfair = bool(model.metrics["seen_in_training"]) or name in self.partial
            return model.merit is None, is_unfair, -(model.merit or 0)

        return {name: self.models[name] for name in sorted(self.models, key=standing)}

    @cached_property
    def partial(self) -> list[str]:
        """The models that gave no label to a good part of what another was scored on."""
        most = max(model.metrics.get("n", 0) for model in self.models.values())
        return [
            name
            for name, model in self.models.items()
            if (model.metrics["without_label"] or model.metrics["not_labelled"])
            and model.metrics.get("n", 0) < _NEARLY_ALL * most
        ]

    @property
    def ranked(self) -> dict[str, ModelResults]:
        """The `standings` of the models that the report details: all of a few, or the best."""
        count = len(self.models) if len(self.models) <= _FEW_MODELS else _DETAILED
        return dict(list(self.standings.items())[:count])

    @property
    def scored(self) -> dict[str, ModelResults]:
        """Those of the `ranked` models that were tested."""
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
        stages = stage_set(self.settings["stages"] or "aasm")
        return stages if stages.names == names else hidden_state_set(names)
