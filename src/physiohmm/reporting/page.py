"""The report: one HTML file that needs nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from physiohmm.evaluation.jackknife import PooledScore
from physiohmm.measures.findings import Findings
from physiohmm.reporting import (
    answer,
    caveats,
    groups,
    inputs,
    methods,
    models,
    overview,
    ranking,
    scorers,
    scores,
    summaries,
    sweeps,
)
from physiohmm.reporting.comparison import pooled_kappa
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.style import styled


@dataclass(frozen=True)
class Report:
    """The sections that every task has. A task overrides the methods that it adds to.

    Attributes
    ----------
    subtitle : str
    unit : str
        What a confusion matrix counts.
    score : str
        What the models are ranked by.
    """

    subtitle: str
    unit: str = "epoch"
    score: str = "Kappa"

    def write(self, data: ReportData, folder: Path) -> None:
        """Write `report.html`, and each figure and table as a file, into an empty folder."""
        document = Document(folder, stamp="synthetic" if data.synthetic else "")
        tables = data.models[data.leader].tables
        is_measured = "measures" in tables and not tables["measures"].empty
        findings = Findings(tables, data.grouping) if is_measured else None
        with styled():
            self._write_opening(document, data, findings)
            if not data.scored:
                ranking.write(document, data, {}, "")
            sweeps.write(document, data, self.pooled_scores(data), self.score)
            scorers.write(document, data)
            # Without scores, the measures are what the study was run for.
            if not data.scored:
                self._write_uncompared(document, data, findings)
            self.write_results(document, data)
            if data.scored:
                self._write_uncompared(document, data, findings)
            compared = answer.methods(data.grouping, findings) if findings and data.grouping else ()
            methods.write(document, data, self.preparation(data), self.scoring(), compared)
            inputs.write(document, data)
        subtitle = f"{self.subtitle}, on synthetic data" if data.synthetic else self.subtitle
        document.render(data.name, subtitle)

    def _write_opening(
        self, document: Document, data: ReportData, findings: Findings | None
    ) -> None:
        """The answer to the study's question if it asks one, and then the models' scores."""
        overview.write_facts(document, data)
        compared = findings if data.grouping else None
        if compared:
            answer.write_verdict(document, data, compared)
        else:
            self._write_scores(document, data)
        for caveat in caveats.caveats(data, self.caveats(data)):
            document.text(caveat, kind="caveat")
        if compared and data.grouping:
            topic = "Sleep" if compared.has_nights else "Measures"
            document.section(f"{topic} by {data.grouping.by}")
            answer.write_effects(document, data.leader, compared)
            self.write_measures(document, data, compared)
            document.section("The models")
            if data.scored:
                self.write_verdict(document, data)

    def _write_scores(self, document: Document, data: ReportData) -> None:
        if data.scored:
            self.write_verdict(document, data)
        else:
            document.text(*overview.without_scores(data), kind="verdict")

    def _write_uncompared(
        self, document: Document, data: ReportData, findings: Findings | None
    ) -> None:
        if findings and not data.grouping:
            document.section("Measures of sleep" if findings.has_nights else "Measures")
            self.write_measures(document, data, findings)

    def write_measures(self, document: Document, data: ReportData, findings: Findings) -> None:
        """The measures of each group, or of all recordings if the study compares nothing."""
        summaries.draw(document, findings)
        summaries.write(document, data, findings)
        summaries.write_recordings(document, data, findings)

    def write_verdict(self, document: Document, data: ReportData) -> None:
        """Which model won, and how sure that is."""
        document.text(*overview.verdict(data), kind="verdict")
        document.text(self.headline(data))
        ranking.write(
            document, data, self.pooled_scores(data), overview.scores_caption(data, self.unit)
        )

    def pooled_scores(self, data: ReportData) -> dict[str, PooledScore]:
        """For each tested model, the score by which it is ranked."""
        return {name: pooled_kappa(model) for name, model in data.models.items() if model.is_scored}

    def write_results(self, document: Document, data: ReportData) -> None:
        """The sections between the summary and the methods."""
        if data.scored:
            scores.write(document, data, self.unit)
            groups.write(document, data)
        if data.outcomes:
            self.write_recordings(document, data)
        models.write(document, data)

    def write_recordings(self, document: Document, data: ReportData) -> None:
        """The task's own sections, on what the leading model labelled."""

    def headline(self, data: ReportData) -> str:
        """The leading model's scores as the field's papers quote them, if that is not kappa."""
        return ""

    def caveats(self, data: ReportData) -> Iterable[str]:
        """What a reader must know of this task before quoting a result."""
        return ()

    def preparation(self, data: ReportData) -> Iterable[str]:
        """Sentences for the methods, on how the recordings were prepared."""
        return ()

    def scoring(self) -> str:
        """Sentences for the methods, on how predictions were compared with the reference."""
        return ""
