"""Reading CSV, TSV and other delimited text. Cells stay text until a reader asks for numbers."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from physiohmm.errors import InputError
from physiohmm.io.files import file_format, read_text

if TYPE_CHECKING:
    from physiohmm.arrays import Floats

BLANKS = frozenset(["", "n/a", "na", "nan", "none", "null", "#n/a"])
_SEPARATORS = "\t;,| "
_TITLE_LINES = 100
_NUMBER = re.compile(
    r"[-+]?([0-9]{1,15}([.,][0-9]*)?|[.,][0-9]+)([eE](-[0-9]{1,3}|\+?[0-9]{1,2}))?"
)
_COMMA_DECIMAL = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """`header` is as typed; `names` is the same in the spelling of `column_name`."""

    path: Path
    header: tuple[str, ...]
    lines: Sequence[str]
    first_line: int
    separator: str

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(column_name, self.header))

    def rows(self, *, pad: bool = True) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row that is not empty. `pad` allows short rows."""
        width = len(self.header)
        reader = csv.reader(
            self.lines, delimiter=self.separator, skipinitialspace=True, strict=True
        )
        line = self.first_line
        try:
            for raw in reader:
                cells = [_trimmed(cell) for cell in raw]
                # With commas as separators, even an extra empty cell may be half of a split cell.
                long = len(cells) > width if self.separator == "," else any(cells[width:])
                if any(cells) and (long or (not pad and len(cells) < width)):
                    raise self.fault(line, f"{len(cells)} cells under a header of {width}")
                if any(cells):
                    yield line, (cells + [""] * width)[:width]
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise self.fault(
                line, f"a stray quotation mark or an overlong cell ({error})"
            ) from None

    def numbers(self, columns: Sequence[int], *, pad: bool = True) -> Floats:
        """(rows, columns), NaN where a cell is blank."""
        import numpy as np  # The Snakefile reads tables too, and must start quickly.

        parser, values = NumberParser(self), array("d")
        for line, cells in self.rows(pad=pad):
            values.extend(parser.parse(cells[column], line, column) for column in columns)
        parser.check()
        return np.asarray(values).reshape(-1, len(columns))

    def texts(self, column: int | str) -> tuple[str, ...]:
        """The cells of a column, given by its place or its name."""
        place = self.names.index(column) if isinstance(column, str) else column
        return tuple(unescaped(cells[place]) for _, cells in self.rows())

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")


class NumberParser:
    """Reads a table's numbers. It takes decimal commas only where they can mean nothing else."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._has_point = self._has_sure_comma = False
        self._comma: tuple[int, str] | None = None

    def parse(self, cell: str, line: int, column: int) -> float:
        if "," in cell and _COMMA_DECIMAL.fullmatch(cell):
            self._comma = self._comma or (line, cell)
            self._has_sure_comma |= not _THOUSANDS.fullmatch(cell)
            return float(cell.replace(",", "."))
        self._has_point |= "." in cell
        try:
            return float(cell.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if cell.casefold() in BLANKS:
                return math.nan
            name = self._table.header[column]
            raise self._table.fault(line, f"{name} {cell[:40]!r} is not a plain number") from None

    def check(self) -> None:
        """Call after the last cell."""
        if self._comma and (self._has_point or not self._has_sure_comma):
            line, cell = self._comma
            raise self._table.fault(
                line, f"the comma in {cell!r} may mark decimals or thousands; use decimal points"
            )


def is_blank_value(cell: str) -> bool:
    """For a user's own columns, where `none` is a value, as of a treatment."""
    return cell.strip().casefold() in (BLANKS - {"none"}) | {"-", "?"}


def number_in(cell: str) -> float | None:
    """The finite number that a cell holds, with a decimal point or comma; else None."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def doubtful_comma(cells: Sequence[str]) -> str | None:
    """One of a column's numbers whose comma may mark decimals or thousands, if there is any."""
    commas = [cell for cell in cells if "," in cell]
    is_sure = not (all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell for cell in cells))
    return commas[0] if commas and not is_sure else None


def column_name(text: str) -> str:
    """`Lights off (s)` becomes `lights_off`."""
    name = re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", _trimmed(text)).casefold())
    return re.sub(r"_?[(\[](s|sec|seconds)[)\]]$", "", name)


def read_lines(path: Path) -> list[str]:
    kind = file_format(path)
    if kind == "xlsx":
        from physiohmm.io.workbooks import workbook_lines  # Slow to import.

        return workbook_lines(path)
    if kind != "text":
        raise InputError(f"{path}: not a text file or workbook")
    return re.findall(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", read_text(path))


def find_table(
    path: Path, lines: Sequence[str], is_header: Callable[[Sequence[str]], bool]
) -> Table | None:
    """The table under the first line whose column names satisfy `is_header`."""
    for number, line in enumerate(lines[:_TITLE_LINES], start=1):
        for separator in _SEPARATORS:
            # A title is made of words too, so spaces separate only a header on the first line.
            if separator == " " and number > 1:
                continue
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            table = Table(path, tuple(map(_trimmed, cells)), lines[number:], number + 1, separator)
            if is_header(table.names):
                check_distinct(path, table.names)
                return table
    return None


def single_column(path: Path, lines: Sequence[str], name: str, headings: re.Pattern[str]) -> Table:
    """A list of one value per line. A heading, and whatever stands above it, is left out."""
    values = ["" if line.startswith("#") else line.rstrip().rstrip(",;") for line in lines]
    for number, value in enumerate(values[:_TITLE_LINES], start=1):
        if headings.fullmatch(column_name(value.strip('"'))):
            return Table(path, (name,), values[number:], number + 1, "\t")
    comments = next((i for i, line in enumerate(lines) if not line.startswith("#")), 0)
    return Table(path, (name,), values[comments:], comments + 1, "\t")


def check_distinct(path: Path, names: Sequence[str]) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{path}: two columns are named {name!r}")
        seen.add(name)


def unescaped(text: str) -> str:
    """Remove the apostrophe that `write_table` puts before text that looks like a formula."""
    return re.sub(r"^'(?=[-=+@])", "", text)


def _trimmed(cell: str) -> str:
    return cell.strip().strip("\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}")
