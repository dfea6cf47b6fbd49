"""Headings in another letter case, and those that need backticks."""

import pandas as pd
import pytest

import regx
from tests.oracle import assert_close

ROWS = "9,1\n7,2\n8,3\n4,4\n3,5\n1,6\n"
R2 = 0.908108


@pytest.fixture
def table():
    columns = {"y": [9, 7, 8, 4, 3, 1], "x": range(1, 7), "w": [1, 2] * 3, "g": list("ppqqrr")}
    return pd.DataFrame(columns)


def test_a_files_headings_may_be_in_another_case(tmp_path):
    (path := tmp_path / "data.csv").write_text("Y,X\n" + ROWS)
    fit = regx.fit("y ~ x", path)
    assert (fit.names, fit.r2) == (("Intercept", "x"), pytest.approx(R2, abs=1e-6))
    assert "Took column 'X' for 'x', which differs only in letter case." in fit.notes


@pytest.mark.parametrize("formula", ["y ~ log(x) + C(g)", "y ~ . - g + x", "y ~ g + offset(x)"])
def test_every_name_is_matched(table, formula):
    upper = table.rename(columns=str.upper)
    fit, expected = (regx.fit(formula, data, weights="w") for data in (upper, table))
    assert fit.names == expected.names
    assert_close(fit.coef, expected.coef, 1e-13)
    assert "column 'W' for 'w'" in " ".join(fit.notes)
    assert_close(fit.predict(table), expected.fitted, 1e-13)
    assert_close(expected.predict(upper), expected.fitted, 1e-13)
    assert "column 'X' for 'x'" in " ".join(expected.predict_interval(upper, weights="w").notes)
    assert "column 'X' for 'x'" in " ".join(regx.external(expected, upper).notes)


def test_groups_are_matched(table):
    fit = regx.fit("y ~ x", table)
    found, expected = (regx.validate(fit, regx.LeaveOneOut(groups=name)) for name in "Gg")
    assert found.mse == expected.mse
    assert found.notes[0].startswith("Took column 'g' for 'G'")


def test_a_name_that_a_function_has_too_is_matched(table):
    fit = regx.fit("y ~ log(mean) + I(pi * 2)", table.rename(columns={"x": "Mean", "w": "PI"}))
    assert_close(fit.coef, regx.fit("y ~ log(x) + I(w * 2)", table).coef, 1e-13)


def test_headings_are_matched_on_dask(table):
    blocks = pytest.importorskip("dask.dataframe").from_pandas(table.rename(columns=str.upper), 2)
    fit = regx.fit("y ~ x + g", blocks, weights="w")
    assert_close(fit.coef, regx.fit("y ~ x + g", table, weights="w").coef, 1e-12)
    assert fit.notes[0].startswith("Took column 'Y' for 'y'")


def test_a_word_of_any_script_needs_no_backticks(table):
    fit = regx.fit("y ~ मात्रा + log(µg)", table.rename(columns={"x": "मात्रा", "w": "µg"}))
    assert_close(fit.coef, regx.fit("y ~ x + log(w)", table).coef, 1e-13)


def test_no_heading_is_guessed_among_several(table):
    with pytest.raises(ValueError, match="no column 'ab'"):
        regx.fit("y ~ ab", table.rename(columns={"x": "Ab", "w": "AB"}))
    with pytest.raises(ValueError, match="no column 'Y'"):
        regx.fit("y ~ Y", table)
    twins = table.rename(columns={"w": "X"})
    with pytest.raises(ValueError, match="no column 'x'"):
        regx.fit("y ~ x", twins).predict(twins[["X"]])


@pytest.mark.parametrize(
    ("header", "formula", "mended"),
    [
        ("CO(GT),T\n", "CO(GT) ~ T", "`CO(GT)` ~ T"),
        ("y,dose rate\n,mg\n", "y ~ dose rate", "y ~ `dose rate`"),
        ("yield %,N-rate\n", "yield % ~ I(N-rate * 2)", "`yield %` ~ I(`N-rate` * 2)"),
        ("y,Dose [mg]\n", "y ~ dose [mg]", "y ~ `dose [mg]`"),
        ("km/h,x1990\n", "km/h ~ x1990", "`km/h` ~ x1990"),
    ],
)
def test_the_hint_has_backticks_and_runs_as_printed(tmp_path, header, formula, mended):
    (path := tmp_path / "data.csv").write_text(header + ROWS)
    with pytest.raises(ValueError, match="needs backticks") as caught:
        regx.fit(formula, path)
    assert str(caught.value).endswith(f"Write: {mended}")
    assert regx.fit(mended, path).r2 == pytest.approx(R2, abs=1e-6)
