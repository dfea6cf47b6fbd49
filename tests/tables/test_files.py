import json
import re

import numpy as np
import pytest

import regx

CLEAN = regx.example().read_text()
FORMULA = "y ~ x1 + x2 + x3 + x4 + x5"


def fit_of(tmp_path, text, formula=FORMULA, encoding="utf-8"):
    (path := tmp_path / "data.csv").write_bytes(text.encode(encoding))
    return regx.fit(formula, path)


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
        CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
        "Hospital hours, 1990,,,,,\n\n" + CLEAN,
        re.sub(r"(\d+)(\d{3}\.\d\d)", r'"\1,\2"', CLEAN),
        CLEAN.replace(",", " ").removeprefix("id "),
        CLEAN.replace("\n9,", f"\n{CLEAN.splitlines()[0]}\n9,"),
        CLEAN + "Total,2520.7,308783,76168.6,1807.3,100.3,84634.2\n",
        CLEAN + "\nSource: Myers,,,,,,\nRevised in 1990\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    fit = fit_of(tmp_path, text)
    assert np.array_equal(fit.coef, regx.fit(FORMULA, regx.example()).coef)
    assert not fit.dropped


def test_what_is_left_out_of_a_file_is_noted(tmp_path):
    fit = fit_of(tmp_path, CLEAN.replace("x2", "") + "Total,1,1,1,1,1,1\n", "y ~ .")
    assert np.array_equal(fit.coef, regx.fit("y ~ . - x2", regx.example()).coef)
    assert "'Total'" in fit.notes[0]
    assert "column 3" in fit.notes[1]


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


@pytest.mark.parametrize("code", ["", "NA", "N/A", "#N/A", "?", "."])
def test_missing_codes(tmp_path, code):
    assert fit_of(tmp_path, CLEAN.replace("44.02", code)).dropped == (2,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN.replace("44.02", "<0.05"), "column 'x1' holds numbers, but row 2 has '<0.05'"),
        (CLEAN.replace("44.02", "44,02"), "data row 2 has more cells"),
        (CLEAN.replace("44.02", '"44,02"'), "mixes decimal marks"),
        (CLEAN.replace("44.02,", ""), "line 3 has 6 cells where 7 are expected"),
        (CLEAN.replace("44.02,", "").replace(",", " "), "line 3 has 6 cells"),
        (CLEAN[:-20], "line 18 has 5 cells"),
        (CLEAN.replace("\n2,", '\n"2,').replace("\n4,", '\n"4,'), "line 3 opens a quote"),
        ("x1,x2,x3,x4,x5,y\n1,1,1,1,1,2,5\n2,2,2,2,2,4,1\n", "data row 1 has more cells"),
        (CLEAN.replace("x4", "x1"), "more than one column named 'x1'"),
        (CLEAN.replace("x1", "X1"), "Did you mean 'X1'"),
        ('y,x1,x2,x3,x4,x5\n"1,234",1,1,1,1,1\n"5,678",2,2,2,2,2\n', "column 'y' is ambiguous"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        fit_of(tmp_path, text)


def test_text_files_from_the_wild(reference):
    cases = json.loads((reference / "as-saved/cases.json").read_text())
    for case in (case for case in cases if not case["file"].endswith(".xlsx")):
        formula = f"`{case['response']}` ~ `{'` + `'.join(case['predictors'])}`"
        fit = regx.fit(formula, reference / "as-saved" / case["file"])
        found = fit.n, fit.n + len(fit.dropped), fit.rank
        assert found == (case["n_complete"], case["n_data_rows"], case["rank"]), case["file"]
        assert fit.r2 == pytest.approx(case["r2"], abs=1e-10)
