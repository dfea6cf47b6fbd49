"""Small files that readers get wrong, each with its right value."""

import re
from pathlib import Path

import pytest

import regx

pytestmark = pytest.mark.filterwarnings("ignore::regx.ReadWarning")

FILES = Path(__file__).parent / "faults"
PLAIN = 0.908108


@pytest.mark.filterwarnings("error::regx.ReadWarning")
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("subtotal.csv", (90, 3)),
        ("subtotal_remark.csv", (90, 3)),
        ("firm.csv", (6, 3)),
        ("doubling.csv", (13, 3)),
        ("centre.csv", (5, 4)),
        ("average_level.csv", (8, 5)),
        ("side.csv", (6, 4)),
    ],
)
def test_no_row_or_headed_column_is_lost(name, shape):
    assert regx.read(FILES / name).shape == shape


@pytest.mark.parametrize(
    ("name", "formula", "rows", "r2"),
    [
        ("plain.csv", "y ~ x", 6, PLAIN),
        ("plain.csv.gz", "y ~ x", 6, PLAIN),
        ("plain.ods", "y ~ x", 6, PLAIN),
        ("plain.dta", "y ~ x", 6, PLAIN),
        ("units_row.csv", "y ~ x", 6, PLAIN),
        ("units_row_spaces.txt", "y ~ x", 6, PLAIN),
        ("year_and_units_rows.csv", "y ~ x", 6, PLAIN),
        ("footnote_comma.csv", "y ~ x", 6, PLAIN),
        ("unused_twin_headings.csv", "y ~ x", 6, PLAIN),
        ("hint_backticks.csv", "y ~ `dose rate`", 6, PLAIN),
        ("hash_header.txt", "mean ~ year", 5, 0.978248),
    ],
)
def test_ordinary_files_are_read(name, formula, rows, r2):
    for data in (FILES / name, regx.read(FILES / name)):
        fit = regx.fit(formula, data)
        assert (fit.n, fit.dropped) == (rows, ())
        assert fit.r2 == pytest.approx(r2, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "formula", "message", "options", "r2"),
    [
        ("first_row_header.csv", "conc ~ species", "row 1 has 'ND'", {"missing": "ND"}, 0.129032),
        ("stacked_tables.csv", "y ~ x", "2 tables.*line 10.*option table", {"table": 1}, 0.577756),
        ("year_row.csv", "y ~ x", "second line of the header", {"summaries": "drop"}, PLAIN),
        ("comma_thousands.csv", "rent ~ rooms", "option decimal", {"decimal": ","}, 0.998157),
        ("cp1251.csv", "масса ~ доза", "option encoding", {"encoding": "cp1251"}, PLAIN),
        ("ditto.csv", "y ~ site", "line 3 opens a quote", None, None),
        ("inch.csv", "y ~ x", "line 2 opens a quote", None, None),
        ("tiny.arff", "y ~ x", "is an ARFF file", None, None),
        ("unused_twin_headings.csv", "y ~ note", "more than one column named", None, None),
    ],
)
def test_a_refusal_names_the_cause_and_its_remedy_works(name, formula, message, options, r2):
    for data in (lambda: FILES / name, lambda: regx.read(FILES / name)):
        with pytest.raises(ValueError, match=message):
            regx.fit(formula, data())
    if options:
        fit = regx.fit(formula, regx.read(FILES / name, **options))
        assert fit.r2 == pytest.approx(r2, abs=1e-6)


def test_a_rounded_total_with_no_word_is_left_out():
    fit = regx.fit("y ~ x", FILES / "total_rounded.csv")
    assert (fit.n, round(fit.coef[1], 3)) == (6, -0.507)


def test_either_or_all_of_stacked_tables_can_be_had():
    path = FILES / "stacked_tables.csv"
    assert regx.read(path, table=2).y.to_dict() == {2018: 14, 2019: -9, 2020: 21}
    assert regx.read(path, table="all").x.tolist()[4:] == [-0.3, 0.2, 3.1, -4.2, 6]
    with pytest.raises(ValueError, match=r"table is 3, but .* has 2 tables"):
        regx.read(path, table=3)


@pytest.mark.parametrize(
    "text",
    [
        "y,dose rate\n9,1\n7,2\n8,high\n4,1\n3,2\n",
        "y,soil (type)\n9,a\n7,A\n8,b\n4,a\n3,b\n",
        "y,day-1\n9,2024-01-13\n7,2024-01-14\n8,2024-01-15\n4,2024-01-13\n3,2024-01-14\n",
        "y,x,x\n9,1,2\n7,2,1\n8,3,5\n4,4,4\n3,5,1\n",
    ],
)
def test_a_hint_runs_as_printed(tmp_path, text):
    (path := tmp_path / "data.csv").write_text(text)
    with pytest.raises(ValueError, match="write") as refusal:
        regx.fit(f"y ~ `{text.splitlines()[0].split(',')[1]}`", path)
    hint = re.search(r"write (C\(`.*?`\)|`.*?`)", str(refusal.value))[1]
    assert regx.fit(f"y ~ {hint}", path).n == 5
