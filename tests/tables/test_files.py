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
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert np.array_equal(fit_of(tmp_path, text).coef, regx.fit(FORMULA, regx.example()).coef)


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
