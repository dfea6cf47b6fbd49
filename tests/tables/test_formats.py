import datetime
import sys

import numpy as np
import pandas as pd
import pytest

import regx

TABLE = regx.read(regx.example())
ROWS = [list(TABLE.columns), *TABLE.to_numpy().tolist()]


def workbook(tmp_path, change=lambda book: None, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(path := tmp_path / "book.xlsx")
    return path


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Hospitals, 1990"], [], *([None, *row] for row in ROWS), [], [None, "Source: Myers"]],
        [*ROWS[:9], [], ROWS[0], *ROWS[9:], [None, *TABLE.sum().iloc[1:]]],
        [[f" {cell} " for cell in row] for row in ROWS],
        [[*ROWS[0], None, "y"], [*ROWS[1], "most", 18854], *ROWS[2:]],
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_table(tmp_path, rows):
    path = workbook(tmp_path, About=[["Made by", "Myers"], ["See", "the next sheet"]], Data=rows)
    pd.testing.assert_frame_equal(regx.read(path), TABLE, check_exact=True)
    assert "from sheet 'Data' of book.xlsx" in regx.fit("y ~ x1", path).notes[-1]


def test_a_sheet_is_chosen_by_option_or_by_formula_but_never_guessed(tmp_path):
    path = workbook(tmp_path, First=[["u", "v"], [1, 2]], Data=ROWS)
    assert regx.read(path, sheet="Data").equals(TABLE)
    assert regx.read(path, sheet=3).equals(TABLE)
    assert regx.fit("y ~ x1", path).n == 17
    for options, message in [
        ({}, "each of the sheets 'First', 'Data'"),
        ({"sheet": "data"}, "Did you mean 'Data'"),
        ({"sheet": 0}, "counted from 1"),
        ({"sheet": 1}, "sheet 'Sheet' is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            regx.read(path, **options)


def test_merged_cells_errors_and_dates(tmp_path):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)]
    columns = days, ["u", None, "v", None], [1.234, 2.5, "#N/A", 4], [1, "#DIV/0!", 3, 4]
    rows = [["day", "g", "y", "x"], *zip(*columns, strict=True)]
    path = workbook(tmp_path, lambda b: [*map(b["S"].merge_cells, ("B2:B3", "B4:B5"))], S=rows)
    fit = regx.fit("y ~ g", path)
    assert fit.coef == pytest.approx([1.867, 2.133])
    assert fit.dropped == ("2024-01-03",)
    assert regx.read(path, decimal=",").y[1] == 1.234
    with pytest.raises(ValueError, match="row 2 has '#DIV/0!'"):
        regx.fit("y ~ x", path)


def test_parquet_keeps_types_and_labels(tmp_path):
    pytest.importorskip("pyarrow")
    table = pd.DataFrame(
        {"y": [1, 2, -9, 3.5], "code": ["1", "2"] * 2, "x": ["1,5", "2", "3", "4"]}, list("abcd")
    )
    table.to_parquet(path := tmp_path / "data.parquet")
    found = regx.read(path, missing=-9)
    assert found.equals(table.assign(y=[1, 2, np.nan, 3.5], x=[1.5, 2, 3, 4]))
    TABLE.to_parquet(path, index=False)
    fit, expected = regx.fit("y ~ .", path), regx.fit("y ~ .", regx.example())
    assert (fit.rows, fit.r2) == (expected.rows, expected.r2)
    assert fit.notes[0].startswith("Read 17 rows and 7 columns from data.parquet")


def test_parquet_without_pyarrow_names_the_extra(tmp_path, monkeypatch):
    (path := tmp_path / "data.parquet").write_bytes(b"PAR1")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ValueError, match="its extra 'parquet'"):
        regx.read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"PK\x03\x04...", "as a workbook"), (b"PAR1...", "parquet"), (bytes(range(256)), "not a")],
)
def test_a_damaged_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "data").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        regx.read(path)
