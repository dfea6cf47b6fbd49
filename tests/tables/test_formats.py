import bz2
import datetime
import gzip
import lzma
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from regx._backend.ops import Ops

pytestmark = pytest.mark.filterwarnings("ignore::regx.ReadWarning")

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


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_text_is_read_unless_it_is_cut_short(tmp_path, library):
    (path := tmp_path / "data").write_bytes(packed := library.compress(regx.example().read_bytes()))
    assert regx.read(path).equals(TABLE)
    path.write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="cannot be decompressed"):
        regx.read(path)


def test_a_file_that_unpacks_beyond_the_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(Ops, "memory", lambda self: 10_000_000)
    (path := tmp_path / "data.gz").write_bytes(gzip.compress(b"x,y\n" + b"1,2\n" * 2_000_000))
    with pytest.raises(ValueError, match="unpacks to over"):
        regx.read(path)
    with zipfile.ZipFile(path := workbook(tmp_path, S=ROWS), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 8_000_000)
    with pytest.raises(ValueError, match="GiB of memory"):
        regx.read(path)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_labels_are_levels_and_a_labelled_number_is_a_stray_word(tmp_path, version):
    table = pd.DataFrame({"y": [1, 2, 4, 3.5], "g": pd.Categorical(list("abab"))})
    table.assign(age=[30, 99, 41, 52]).to_stata(
        path := tmp_path / "data.dta",
        write_index=False,
        version=version,
        value_labels={"age": {99: "refused"}},
    )
    assert regx.fit("y ~ g", path).coef == pytest.approx([2.5, 0.25])
    with pytest.raises(ValueError, match="row 2 has 'refused'"):
        regx.fit("y ~ age", path)
    assert regx.fit("y ~ age", regx.read(path, missing="refused")).n == 3


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"$FL2@(#) IBM SPSS STATISTICS", "an SPSS file"),
        (gzip.compress(b"RDX3\nX\n\x00\x00\x00\x03"), "an R data file"),
        (lzma.compress(b"X\n\x00\x00\x00\x02\x00\x04"), "an R data file"),
        (b"% Iris\n\n@RELATION iris\n@DATA\n1,2\n", "an ARFF file"),
    ],
)
def test_other_programs_files_are_refused_by_name(tmp_path, content, name):
    (path := tmp_path / "data").write_bytes(content)
    with pytest.raises(ValueError, match=f"is {name}.*save it as CSV"):
        regx.read(path)


@pytest.mark.parametrize("column", ["A", "Z", "XFD"])
def test_a_stray_cell_far_away_is_refused_at_once(tmp_path, column):
    path = workbook(tmp_path, lambda b: b["S"].__setitem__(f"{column}1048576", 1), S=ROWS, T=ROWS)
    start = time.process_time()
    with pytest.raises(ValueError, match=r"reaches to row 1,048,576 and column (G|Z|XFD): delete"):
        regx.read(path)
    assert time.process_time() - start < 3
    assert regx.read(path, sheet="T").equals(TABLE)


def test_an_empty_cell_with_a_format_is_not_stray(tmp_path):
    path = workbook(tmp_path, lambda b: setattr(b["S"]["XFD1048576"], "number_format", "0"), S=ROWS)
    assert regx.read(path).equals(TABLE)


def test_a_stray_cell_in_an_ods_file_is_refused(tmp_path):
    stray = (
        '<table:table-row table:number-rows-repeated="1048568"><table:table-cell/>'
        "</table:table-row><table:table-row>"
        '<table:table-cell table:number-columns-repeated="25"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    end, path = b"</table:table>", tmp_path / "data.ods"
    plain = Path(__file__).parent / "faults/plain.ods"
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(end, stray.encode() + end))
    with pytest.raises(ValueError, match="row 1,048,576 and column Z"):
        regx.read(path)


def test_a_sheets_stored_numbers_are_never_thousands(tmp_path):
    path = workbook(tmp_path, S=[["x", "y"], [1, 650], [2, 1.234], [3, 900]])
    assert regx.read(path).y.tolist() == [650, 1.234, 900]
