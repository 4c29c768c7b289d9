"""A report as it is being written. Each figure and table also becomes a file of its own."""

import io
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from physiohmm.io.exports import write_table
from physiohmm.reporting.style import GREY, WIDTH
from physiohmm.wording import Estimate, written

Row = Mapping[str, Any]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Section:
    """Each of `blocks` holds the `kind` of thing that it is, and what the template needs of it."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)


class Document:
    def __init__(self, folder: Path, stamp: str) -> None:
        """`stamp` is written in a corner of each figure, since its file may be used alone."""
        self.sections: list[Section] = []
        self._folder, self._stamp = folder, stamp

    def render(self, name: str, subtitle: str) -> None:
        """Write `report.html`."""
        jinja = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
        template = jinja.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
        sections = [section for section in self.sections if section.blocks]
        html = template.render(name=name, subtitle=subtitle, sections=sections)
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "report.html").write_text(html, encoding="utf-8", newline="\n")

    def section(self, title: str) -> None:
        """Start a section. One that stays empty is left out of the page."""
        self.sections.append(Section(title))

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def text(self, *sentences: str, kind: str = "text") -> None:
        """A paragraph. Other kinds are the `verdict` and a `caveat`."""
        if text := " ".join(filter(None, sentences)):
            self._add(kind, text=text)

    def facts(self, facts: Mapping[str, str]) -> None:
        self._add("facts", facts=facts)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        figure.text(0.998, 0.005, self._stamp, ha="right", va="bottom", fontsize=6.5, color=GREY)
        drawn = io.StringIO()
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
        svg = _NOT_IN_XML.sub(" ", drawn.getvalue()).encode()
        path = _free_path(self._folder / "figures", name, "svg")
        path.write_bytes(svg)
        self._add(
            "figure",
            source=f"data:image/svg+xml;base64,{b64encode(svg).decode()}",
            width=round(100 * figure.get_figwidth() / WIDTH),
            name=name,
            caption=caption,
            file=f"figures/{path.name}",
        )

    def table(
        self,
        name: str,
        rows: Sequence[Row],
        caption: str,
        *,
        shown: int = 30,
        digits: int = 3,
        beside: bool = False,
        file: str | None = None,
    ) -> None:
        """The page gets the first `shown` rows, and a file all, unless it has a `file` already.

        Two tables that are `beside` share a line.
        """
        if not rows:
            return
        file = file or self.file(name, rows)
        if len(rows) > shown:
            caption += f" The first {shown} of {len(rows):,} rows are shown."
        words = [all(isinstance(row[title], str) for row in rows[:shown]) for title in rows[0]]
        cells = [[written(row[title], digits) for title in rows[0]] for row in rows[:shown]]
        self._add(
            "table",
            titles=list(rows[0]),
            words=words,
            rows=cells,
            caption=caption,
            file=file,
            beside=beside,
        )

    def file(self, name: str, rows: Sequence[Row]) -> str:
        """Write a table that the page only names. An estimate takes three columns."""
        columns: dict[str, list[Any]] = {}
        for title in rows[0]:
            values = [row[title] for row in rows]
            if not any(isinstance(value, Estimate) for value in values):
                columns[title] = values
                continue
            estimates = [v if isinstance(v, Estimate) else Estimate(v, None) for v in values]
            columns[title] = [estimate.value for estimate in estimates]
            for side, end in enumerate(("low", "high")):
                columns[f"{title}, {end}"] = [(e.interval or [None] * 2)[side] for e in estimates]
        path = _free_path(self._folder / "tables", name, "tsv")
        write_table(path, pd.DataFrame(columns))
        return f"tables/{path.name}"

    def _add(self, kind: str, **content: Any) -> None:
        self.sections[-1].blocks.append({"kind": kind, **content})


def _free_path(folder: Path, name: str, ending: str) -> Path:
    """Of ASCII letters, digits and hyphens, whatever a user's text in `name` holds."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = "-".join(re.findall("[a-z0-9]+", name.lower()))[:80]
    path, number = folder / f"{stem}.{ending}", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}.{ending}"
    return path
