import zipfile

import numpy as np
import openpyxl
import pytest

from physiohmm.errors import InputError
from physiohmm.io.features import read_features
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.samples import read_samples
from physiohmm.io.stages import stage_set

SHEET = [["recording", "subject", "signal"], [1, "Müller", "a.edf"], ["NA", None, "a.edf"]]


@pytest.fixture
def workbook(tmp_path, text_file):
    text_file("x", "a.edf")

    def write(rows, edit=lambda sheet: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.create_sheet("Empty")
        edit(book.active)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_sample_sheet_with_names_as_excel_shows_them(workbook):
    def edit(sheet):
        sheet["A4"].number_format = "000"
        hidden = sheet.parent.create_sheet("Notes")
        hidden["A1"], hidden.sheet_state = "remark", "hidden"

    samples = read_samples(workbook([["My study"], [], *SHEET], edit))
    assert [(s.recording, s.subject) for s in samples] == [("001", "Müller"), ("NA", "NA")]


def test_a_feature_table_keeps_its_digits_and_blanks(workbook):
    table, _ = read_features(
        workbook([["onset", "a", "b"], [0, 0.123456789012, 1e-30], [30, 2]]), 30
    )
    np.testing.assert_array_equal(table.values, [[0.123456789012, 1e-30], [2, np.nan]])


@pytest.mark.parametrize(
    "rows",
    [
        [["Onset", "Duration", "Stage"], [0, 30, 0], [30, 30.0, 4]],
        [[None, "Stage"], [None, "W"], [None, "REM"]],
        [[0], [4]],
    ],
)
def test_hypnograms(workbook, rows):
    read = read_hypnogram(workbook(rows), stage_set("aasm"), epoch=30, onsets=None, coding="aasm")
    assert list(read.labels) == [0, 4]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda sheet: sheet.merge_cells("B2:B3"), "B2:B3 are merged"),
        (lambda sheet: sheet.cell(3, 2, "=B2"), "B3 has no stored result"),
        (lambda sheet: sheet.parent["Empty"].append(["night 2"]), "2 sheets"),
        (lambda sheet: sheet.cell(2000, 16_384, "far"), "limit"),
    ],
)
def test_workbooks_that_would_be_misread(workbook, edit, cause):
    with pytest.raises(InputError, match=cause):
        read_samples(workbook(SHEET, edit))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (b"<c/>" * 20_000, "cells in one row"),
        (b"<c><v>" + b"1" * 2_000_000 + b"</v></c>", "characters"),
    ],
    ids=["row", "cell"],
)
def test_an_enormous_row_or_cell_is_refused(workbook, tmp_path, cells, message):
    with (
        zipfile.ZipFile(workbook(SHEET)) as book,
        zipfile.ZipFile(tmp_path / "x.xlsx", "w") as copy,
    ):
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b"</row>", cells + b"</row>", 1))
    with pytest.raises(InputError, match=f"{message}.* past the limit"):
        read_samples(tmp_path / "x.xlsx")
