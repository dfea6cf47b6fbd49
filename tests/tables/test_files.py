import json
import re

import numpy as np
import pandas as pd
import pytest

import regx

CLEAN = regx.example().read_text()
FORMULA = "y ~ x1 + x2 + x3 + x4 + x5"
TOTAL = "Total,2520.7,308783,76168.6,1807.3,100.3,84634.2\n"

# test_left_out.py has the warning's own tests.
pytestmark = pytest.mark.filterwarnings("ignore::regx.ReadWarning")


def fit_of(tmp_path, text, formula=FORMULA, encoding="utf-8"):
    (path := tmp_path / "data.csv").write_bytes(text.encode(encoding))
    fit, again = regx.fit(formula, path), regx.fit(formula, regx.read(path))
    assert again.to_dict() == fit.to_dict()
    return fit


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,,\n").replace("y,,,", "y"),
        CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
        "Hospital hours, 1990,,,,,\n\n" + CLEAN,
        re.sub(r"(\d+)(\d{3}\.\d\d)", r'"\1,\2"', CLEAN),
        CLEAN.replace(",", " ").removeprefix("id "),
        CLEAN.replace("\n9,", f"\n{CLEAN.splitlines()[0]}\n9,"),
        CLEAN + TOTAL,
        "Hospital hours, by month, in 1990\n" + CLEAN.replace(",", " "),
        "Hours in the six hospitals of note\n" + CLEAN.replace(",", " ").removeprefix("id "),
        "sep=;\nRows;17\n\n" + CLEAN.replace(",", ";").replace("\n", ";\r\n"),
        "key,value\n" * 40 + CLEAN,
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        re.sub(r"(\d+)(\d{3})\b", r"\1.\2", CLEAN.replace(",", "\t").replace(".", ",")),
        re.sub(r"(\d+)(\d{3})\b", "\\1\u00a0\\2", CLEAN),
        CLEAN.replace("\n9,", f"\n\ufeff{CLEAN.splitlines()[0].upper()},\n9,"),
        "Hours\n" + CLEAN.replace("\n9,", f"\nHours\n{CLEAN.splitlines()[0]}\n9,"),
        "".join(f",,{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("id,", '"hospital\nid",'),
        CLEAN + "\nSource: Myers,,,,,,\nRevised in 1990\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    fit = fit_of(tmp_path, text)
    assert np.array_equal(fit.coef, regx.fit(FORMULA, regx.example()).coef)
    assert not fit.dropped


def test_what_is_left_out_of_a_file_is_noted(tmp_path):
    fit = fit_of(tmp_path, CLEAN.replace("x2", "") + TOTAL, "y ~ .")
    assert np.array_equal(fit.coef, regx.fit("y ~ . - x2", regx.example()).coef)
    assert "column 3" in fit.notes[0]
    assert "18 ('Total')" in fit.notes[1]
    assert fit.notes[2] == (
        "Read 17 rows and 6 columns from data.csv. Dropped no rows for missing cells."
    )


def test_lines_above_the_header_are_noted(tmp_path):
    assert "line 3" in fit_of(tmp_path, "y,x1\n1,2\n" + CLEAN, "y ~ .").notes[0]


def test_a_cell_spelled_like_the_response_does_not_make_a_header(tmp_path):
    assert fit_of(tmp_path, ",ok,y\n0,y,1\n1,n,2\n2,y,4\n3,n,3\n", "y ~ .").n == 4


def test_a_file_keeps_its_notes_beside_a_response_of_its_own(tmp_path):
    (path := tmp_path / "x.csv").write_text("a,b\n1,2\n2,1\n3,5\n4,4\nTotal,12\n")
    assert "'Total'" in regx.fit(path, np.array([1.0, 2, 4, 3])).notes[0]


def test_a_last_row_is_data_where_its_word_is_a_level(tmp_path):
    assert fit_of(tmp_path, "g,y\nAverage,1\nGood,2\nGood,4\nAverage,3\n", "y ~ g").n == 4


def test_an_empty_last_cell_and_a_cell_of_two_lines_are_not_broken_rows(tmp_path):
    text = 'x\ty\tremark\n1\t2\t"one\ntwo"\n2\t3\t\n3\t5\t\n'
    assert fit_of(tmp_path, text, "y ~ x").n == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    fit = fit_of(tmp_path, CLEAN.replace("x5", "durée"), "y ~ id + durée", encoding)
    assert fit.names == ("Intercept", "id", "durée")
    assert ("Read as Windows-1252" in str(fit)) == (encoding == "cp1252")


@pytest.mark.parametrize("code", ["", "NA", "N/A", "#N/A", "?", ".", "na", " NA "])
def test_missing_codes(tmp_path, code):
    assert fit_of(tmp_path, CLEAN.replace("44.02", code)).dropped == (2,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN.replace("44.02", "<0.05"), "column 'x1' holds numbers, but row 2 has '<0.05'"),
        (CLEAN.replace("44.02", "44,02"), "line 3 has more cells"),
        (CLEAN.replace("44.02", '"44,02"'), "mixes decimal marks"),
        (CLEAN.replace("44.02,", ""), "line 3 has 6 cells where 7 are expected"),
        (CLEAN.replace("44.02,", "").replace(",", " "), "line 3 has 6 cells"),
        (CLEAN.replace("44.02", "44,02").replace("\n", ",\n"), "line 3 has more cells"),
        (CLEAN[:-20], "line 18 has 5 cells"),
        (CLEAN.replace("\n2,", '\n"2,').replace("\n4,", '\n"4,'), "line 3 opens a quote"),
        ("x1,x2,x3,x4,x5,y\n1,1,1,1,1,2,5\n2,2,2,2,2,4,1\n", "line 2 has more cells"),
        (CLEAN.replace("x4", "x1"), "more than one column named 'x1'"),
        (CLEAN.replace("x1", "x_1"), "no column 'x1'.*Did you mean 'x_1'"),
        (CLEAN.partition("\n")[2], "has no header.*line 1 looks like data"),
        ("Hours,,,,,,\n" + CLEAN.partition("\n")[2], "has no header.*line 2 looks like data"),
        (CLEAN.replace("44.02", "4,4,2"), "line 3 has more cells than the header: 9 against 7"),
        ("y;x1;x2;x3;x4;x5\n987;1;1;1;1;1\n1.250;2;2;2;2;2\n", "column 'y' is ambiguous"),
        ('y,x1,x2,x3,x4,x5\n"1,234",1,1,1,1,1\n"5,678",2,2,2,2,2\n', "column 'y' is ambiguous"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "data.csv").write_text(text)
    for data in (lambda: path, lambda: regx.read(path)):
        with pytest.raises(ValueError, match=message):
            regx.fit(FORMULA, data())


def test_files_from_the_wild(reference):
    cases = json.loads((reference / "as-saved/cases.json").read_text())
    for case in cases:
        formula = f"`{case['response']}` ~ `{'` + `'.join(case['predictors'])}`"
        fit = regx.fit(formula, reference / "as-saved" / case["file"])
        found = fit.n, fit.n + len(fit.dropped), fit.rank
        assert found == (case["n_complete"], case["n_data_rows"], case["rank"]), case["file"]
        assert fit.r2 == pytest.approx(case["r2"], abs=1e-10)
        table = regx.read(reference / "as-saved" / case["file"])
        assert regx.fit(formula, table).to_dict() == fit.to_dict()
        assert [c for c in case["predictors"] if table[c].dtype.kind == "O"] == case["categorical"]


def read_of(tmp_path, text, saved_as="utf-8", **options):
    (path := tmp_path / "data.csv").write_bytes(text.encode(saved_as))
    return regx.read(path, **options)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a:b\n1:2\n3:4\n", {"sep": ":"}, {"a": [1, 3], "b": [2, 4]}),
        ("a;b\n1,234;5.678\n", {"decimal": ","}, {"a": [1.234], "b": [5678]}),
        ('a,b\n"1,234",5.678\n', {"decimal": "."}, {"a": [1234], "b": [5.678]}),
        ('a,b\n"1,234",5.678\n', {"decimal": ","}, {"a": [1.234], "b": [5678]}),
        ("żółć,b\n1,2\n", {"saved_as": "cp1250", "encoding": "cp1250"}, {"żółć": [1], "b": [2]}),
        ("a,b\n0,0\n\n900,902\n1,2\n", {"header": 4}, {"900": [1], "902": [2]}),
        ("1,\n3,4\n", {"header": False}, {"x1": [1, 3], "x2": [np.nan, 4]}),
        ("1 2\n3 4\n", {"header": ["y", "a"]}, {"y": [1, 3], "a": [2, 4]}),
        ("a,b\n-9.0,1\nNA,2\n3,3\n", {"missing": -9}, {"a": [np.nan, np.nan, 3], "b": [1, 2, 3]}),
        ("a;b\n-9,0;u\n0,5;-\n", {"missing": ["-", -9]}, {"a": [np.nan, 0.5], "b": ["u", np.nan]}),
        ("a,b\nNA,1\nEU,NA\n", {"missing": []}, {"a": ["NA", "EU"], "b": [1, np.nan]}),
        ("a,b\nTrue,1\n,2\nFalse,4\n", {}, {"a": [True, np.nan, False], "b": [1, 2, 4]}),
        ("a\n1\n\n2\n", {}, {"a": [1, 2]}),
        ("a,b\nu,v\nw,x\n", {}, {"a": ["u", "w"], "b": ["v", "x"]}),
        ("a,900,902\n1,2,3\n", {}, {"a": [1], "900": [2], "902": [3]}),
        ("a,b\n1,ND\n2,3\n3,4\n", {}, {"a": [1, 2, 3], "b": ["ND", "3", "4"]}),
        ("a,b,,c\n1,2,,9\n3,4,,\n", {}, {"a": [1, 3], "b": [2, 4], "c": [9, np.nan]}),
        ("a,b,,c\n1,2,,\n3,4,,9\n", {}, {"a": [1, 3], "b": [2, 4], "c": [np.nan, 9]}),
    ],
)
def test_read_and_its_options(tmp_path, text, options, expected):
    table = read_of(tmp_path, text, **options)
    pd.testing.assert_frame_equal(table.reset_index(drop=True), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ";;"}, "sep is ';;'; it must be one"),
        ({"decimal": "comma"}, "decimal is 'comma'; it must be one of"),
        ({"encoding": "utf-9"}, "encoding 'utf-9'"),
        ({"saved_as": "utf-16", "encoding": "ascii"}, "encoding 'ascii'"),
        ({"header": 0}, "counted from 1, is 0"),
        ({"header": 99}, "header is 99, but that line of data.csv is empty"),
        ({"header": ["y", "a"]}, "2 names, but data.csv has 7 columns"),
        ({"sheet": 1}, "is text, so the option sheet does not apply"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        read_of(tmp_path, CLEAN, **options)


def test_the_formula_finds_a_header_of_numbers(tmp_path):
    (path := tmp_path / "data.csv").write_text("land,1990,2000\na,1,2\nb,2,5\nc,3,5\n")
    assert regx.fit("`2000` ~ `1990`", path).coef == pytest.approx([1, 1.5])


def test_a_stray_word_is_refused_only_where_a_model_uses_it(tmp_path):
    table = read_of(tmp_path, re.sub(",2463[.0]*,", ",lost,", CLEAN))
    assert regx.fit("y ~ x1", table).n == 17
    with pytest.raises(ValueError, match="row 1 has 'lost'"):
        regx.fit("y ~ x2", table)
    rest = regx.fit("y ~ x2", table[table.x2 != "lost"])
    assert rest.names == ("Intercept", "x2")
    assert "The table given has 16" in rest.notes[0]


def test_a_table_that_was_read_is_paired_by_its_labels():
    table = regx.read(regx.example())
    with pytest.raises(ValueError, match="row labels of weights differ"):
        regx.fit("y ~ x1", table, weights=table.x5[::-1])


def test_a_row_of_missing_cells_is_counted_but_a_blank_one_is_not(tmp_path):
    assert fit_of(tmp_path, "y,x\n,\n1,2\nNA,NA\n , \n2,3\n4,4\nNA,NA", "y ~ x").dropped == (2, 5)


def test_a_column_has_one_type_however_late_its_word_comes(tmp_path):
    table = read_of(tmp_path, "a;b\n" + "1,5;2\n" * 300_000 + "Total;600000\n")
    assert table.a.tolist() == [1.5] * 300_000


def test_a_blank_row_does_not_change_labels_or_levels(tmp_path):
    fit = fit_of(tmp_path, ",k,y\n7,1,1\n8,2,2\n,,\n9,1,4\n5,2,3\n", "y ~ C(k)")
    assert (fit.names[1], str(fit.rows)) == ("C(k)[T.2]", "[7, 8, 9, 5]")


@pytest.mark.parametrize("name", ["槛井膊幌", "é", "±§¤"])
def test_valid_utf8_is_never_taken_for_cp1252(tmp_path, name):
    assert read_of(tmp_path, f"name,y,x\n{name},1,2\nb,2,3\nc,4,5\n")["name"][1] == name


def test_a_stray_word_in_the_response_is_not_offered_a_factor(tmp_path):
    text = "a,b\n1,2\n2,3\nlost,5\n4,4\n5,9\n7,8\n"
    with pytest.raises(ValueError, match=r"\(--missing\)$"):
        fit_of(tmp_path, text, "a ~ b")
    with pytest.raises(ValueError, match=r"--missing.*C\(a\)"):
        fit_of(tmp_path, text, "b ~ a")


def test_thousands_between_tabs_are_not_taken_for_fractions(tmp_path):
    (path := tmp_path / "data.tsv").write_text("x\ty\n650\t1\n2.500\t5\n900\t2\n1.200\t2\n")
    with pytest.raises(ValueError, match="'x' is ambiguous"):
        regx.fit("y ~ x", path)
    assert regx.read(path, decimal=",").x.tolist() == [650, 2500, 900, 1200]
    path.write_text("x\ty\n2\t1\n2.501\t5\n1.204\t2\n")
    assert regx.read(path).x.tolist() == [2, 2.501, 1.204]


@pytest.mark.parametrize(("code", "times"), [(-999, 1), (-99, 2), (9999, 2)])
def test_a_code_for_missing_cells_is_not_fitted(tmp_path, code, times):
    rows = "x,y\n1,2\n20,3\n70,9\n45,4\n"
    with pytest.raises(ValueError, match=f"'x' has {code} in {times} row.*missing={code}"):
        fit_of(tmp_path, rows + f"{code},5\n" * times, "y ~ x")
    path = tmp_path / "data.csv"
    assert regx.fit("y ~ x", regx.read(path, missing=code)).n == 4
    assert regx.fit("y ~ x", regx.read(path).replace(code, np.nan)).n == 4
    assert regx.fit("y ~ x", regx.read(path, missing="NA")).n == 4 + times
    assert fit_of(tmp_path, f"{rows}{code},5\n{code * 0.9},6\n", "y ~ x").n == 6


@pytest.mark.parametrize(("cell", "what"), [("0:{}:04", "times"), ("{}.5 mph", "with a unit")])
def test_many_times_or_measures_do_not_become_a_factor(tmp_path, cell, what):
    def text(levels):
        return "x,y\n" + "".join(f"{cell.format(10 + i % levels)},{i}\n" for i in range(40))

    with pytest.raises(ValueError, match=what):
        fit_of(tmp_path, text(20), "y ~ x")
    assert fit_of(tmp_path, text(20), "y ~ C(x)").rank == 20
    assert fit_of(tmp_path, text(3), "y ~ x").rank == 3


@pytest.mark.parametrize("prefix", ["x.no.", "x.no"])
def test_dotted_headings_work_inside_calls(tmp_path, prefix):
    formula = "cbrt(y) ~ log(x1) + I(x2**2) + x3 + C(x5 > 5)"
    dotted = fit_of(tmp_path, CLEAN.replace("x", prefix), formula.replace("x", prefix))
    expected = regx.fit(formula, regx.example())
    assert np.array_equal(dotted.coef, expected.coef)
    assert np.allclose(dotted.predict(tmp_path / "data.csv"), expected.fitted)
    assert np.array_equal(regx.select(dotted).fit.coef, regx.select(expected).fit.coef)
