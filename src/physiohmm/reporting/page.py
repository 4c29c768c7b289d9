"""The report: one HTML file that needs nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from physiohmm.reporting import caveats, groups, inputs, methods, models, overview, scores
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
    """

    subtitle: str
    unit: str = "epoch"

    def write(self, data: ReportData, folder: Path) -> None:
        """Write `report.html`, and each figure and table as a file, into an empty folder."""
        document = Document(folder, stamp="synthetic" if data.synthetic else "")
        with styled():
            overview.write_facts(document, data)
            if data.scored:
                self.write_verdict(document, data)
            for caveat in caveats.caveats(data, self.caveats(data)):
                document.text(caveat, kind="caveat")
            self.write_results(document, data)
            methods.write(document, data, self.preparation(data), self.scoring())
            inputs.write(document, data)
        jinja = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
        template = jinja.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
        html = template.render(
            name=data.name,
            subtitle=f"{self.subtitle}, on synthetic data" if data.synthetic else self.subtitle,
            sections=[section for section in document.sections if section.blocks],
        )
        (folder / "report.html").write_text(html, encoding="utf-8", newline="\n")

    def write_verdict(self, document: Document, data: ReportData) -> None:
        """Which model won, and how sure that is."""
        document.text(*overview.verdict(data), kind="verdict")
        document.text(self.headline(data))
        overview.write_models(document, data, self.unit)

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
