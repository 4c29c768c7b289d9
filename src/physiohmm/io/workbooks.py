"""An Excel workbook as the lines of a text table, so that one set of rules reads both."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import compress, zip_longest
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import openpyxl

from physiohmm.errors import InputError
from physiohmm.io.files import library_faults, read_bytes
from physiohmm.io.limits import (
    MAX_CELL_CHARACTERS,
    MAX_FILE_BYTES,
    MAX_WORKBOOK_CELLS,
    MAX_WORKBOOK_COLUMNS,
    check_count,
)

_MERGED_ROWS = re.compile(r"[A-Z]+(\d+):[A-Z]+(?!\1$)\d+")


def workbook_lines(path: Path) -> list[str]:
    """A line of tab-separated cells for each row of the one visible sheet that is not empty."""
    content = read_bytes(path)
    with library_faults(path, "xlsx"), warnings.catch_warnings(action="ignore"):
        _check_archive(path, content)
        sheets = [rows for rows in _sheets(path, content) if any(map(any, rows))]
    if len(sheets) != 1:
        raise InputError(f"{path}: {len(sheets)} sheets hold cells; keep one, and hide any other")
    [rows] = sheets
    check_count(path, len(rows) * max(map(len, rows)), MAX_WORKBOOK_CELLS, "cells")
    used = [any(column) for column in zip_longest(*rows)]
    return [_line(list(compress(row + [""] * len(used), used))) for row in rows]


def _check_archive(path: Path, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_count(path, size, MAX_FILE_BYTES, "unpacked bytes")
        # The chain of calculations lists every formula as a cell, and openpyxl never reads it.
        for name in sorted(set(archive.namelist()) - {"xl/calcChain.xml"}):
            with archive.open(name) as member, suppress(expat.ExpatError):  # A picture, say.
                _check_part(path, member)


def _check_part(path: Path, xml: IO[bytes]) -> None:
    """Stream through one XML part, since openpyxl builds a whole row before we could count it."""
    cells = in_row = characters = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cells, in_row, characters
        name = tag.rpartition(":")[2]
        if name in ("row", "si"):
            in_row = 0
        if name in ("c", "si"):
            cells, in_row, characters = cells + 1, in_row + 1, 0
            check_count(path, in_row, MAX_WORKBOOK_COLUMNS, "cells in one row")
            check_count(path, cells, MAX_WORKBOOK_CELLS, "cells")
        # Merged cells after the first read as blank, so a second night would lose its subject.
        elif name == "mergeCell" and _MERGED_ROWS.fullmatch(merged := attributes.get("ref", "")):
            raise InputError(f"{path}: the cells {merged} are merged; give each row its own")

    def text(chunk: str) -> None:
        nonlocal characters
        if cells:
            characters += len(chunk)
            check_count(path, characters, MAX_CELL_CHARACTERS, "characters in one cell")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.ParseFile(xml)


def _sheets(path: Path, content: bytes) -> Iterator[list[list[str]]]:
    def load(*, data_only: bool) -> Any:
        return closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=data_only))

    with load(data_only=True) as values, load(data_only=False) as formulas:
        for value_sheet, formula_sheet in zip(values.worksheets, formulas.worksheets, strict=True):
            if value_sheet.sheet_state == "visible":
                yield list(_rows(path, value_sheet, formula_sheet))


def _rows(path: Path, value_sheet: Any, formula_sheet: Any) -> Iterator[list[str]]:
    value_sheet.reset_dimensions()  # Some writers state them wrongly, which would cut the table.
    formula_sheet.reset_dimensions()
    cells = 0
    for row, formula_row in zip(value_sheet.rows, formula_sheet.rows, strict=True):
        cells += len(row) or 1
        check_count(path, cells, MAX_WORKBOOK_CELLS, "cells")
        for cell, formula in zip(row, formula_row, strict=True):
            if formula.data_type == "f" and cell.data_type == "n" and cell.value is None:
                raise InputError(
                    f"{path}: the formula in {formula.coordinate} has no stored result; "
                    "open the workbook and save it"
                )
        yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # Shown as 001.
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter="\t").writerow(cells)
    return line.getvalue()
