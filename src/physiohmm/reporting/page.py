"""The report: one HTML file that needs nothing else."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from physiohmm.reporting import (
    beats,
    groups,
    hypnograms,
    inputs,
    inside,
    methods,
    overview,
    scores,
    segments,
    sleep,
    waves,
)
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.reporting.style import styled

Writer = Callable[[Document, Material], None]

_SCORES = (scores.write, groups.write)
_TASKS: dict[str, tuple[str, tuple[Writer, ...]]] = {
    "sleep": ("sleep staging", (*_SCORES, sleep.write, inside.write)),
    "hypnograms": ("models of hypnograms", (hypnograms.write,)),
    "beats": ("heartbeat classes", (*_SCORES, beats.write, inside.write)),
    "waves": ("ECG wave boundaries", (*_SCORES, waves.write, inside.write)),
    "segments": ("classes of segments", (*_SCORES, segments.write, inside.write)),
}


def write_report(material: Material, page: Path, figures: Path, tables: Path) -> None:
    """`figures` and `tables` are empty folders, which get each figure as SVG and table as TSV."""
    subtitle, writers = _TASKS[material.task]
    document = Document(figures, tables, stamp="synthetic" * material.synthetic)
    with styled():
        for write in (overview.write, *writers, methods.write, inputs.write):
            write(document, material)
    jinja = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    template = jinja.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    html = template.render(
        name=material.name,
        subtitle=subtitle + ", on synthetic data" * material.synthetic,
        sections=[section for section in document.sections if section.blocks],
    )
    page.write_text(html, encoding="utf-8", newline="\n")
