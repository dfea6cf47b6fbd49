import numpy as np
import pandas as pd
import pytest

import regx
from tests import oracle
from tests.oracle import assert_close


@pytest.fixture
def table():
    X, y, w = oracle.problem(24, 2)
    columns = {"y": y, "a": np.exp(X[:, 0]), "dose [mg]": X[:, 1], "w": w}
    return pd.DataFrame(columns | {"g": ["None", "low", "high"] * 8}, index=range(100, 124))


def test_a_formula_equals_its_design(table):
    fit = regx.fit("y ~ log(a) + `dose [mg]` * g", table, weights="w")
    levels, dose = table[["g"]].to_numpy() == ["high", "low"], table[["dose [mg]"]].to_numpy()
    plain = regx.fit(
        np.c_[np.log(table.a), dose, levels, dose * levels],
        table.y.to_numpy(),
        weights=table.w.to_numpy(),
    )
    assert_close(fit.coef, plain.coef, 1e-13)
    assert fit.names[:4] == ("Intercept", "log(a)", "dose [mg]", "g[T.high]")
    assert list(regx.influence(fit).to_frame().index) == list(table.index)


@pytest.mark.parametrize("kind", ["dict", "polars", "pyarrow", "path", "columns"])
def test_every_kind_of_table_gives_the_same_fit(table, tmp_path, kind):
    table.loc[103, "a"], table.loc[105, "g"] = np.nan, None
    data = {name: [None if pd.isna(v) else v for v in table[name]] for name in table}
    if kind == "polars":
        data = pytest.importorskip("polars").DataFrame(data)
    elif kind == "pyarrow":
        data = pytest.importorskip("pyarrow").table(data)
    elif kind == "path":
        table.to_csv(data := tmp_path / "table.csv", index=False)
    arguments = (table.drop(columns="y"), table.y) if kind == "columns" else ("y ~ .", data)
    fit, expected = (
        regx.fit(*arguments, weights="w"),
        regx.fit("y ~ a + `dose [mg]` + g", table.dropna(), weights="w"),
    )
    assert np.array_equal(fit.coef, expected.coef)
    assert fit.dropped == {"path": (4, 6), "columns": (103, 105)}.get(kind, (3, 5))
    assert "Dropped 2 of 24" in str(fit)


def test_weights_and_groups_line_up_with_the_input_rows(table):
    table["site"] = np.arange(24) // 3
    table.loc[101, "a"] = np.nan
    clean = table.dropna()
    plain = regx.fit(clean.a.to_numpy(), clean.y.to_numpy(), weights=clean.w.to_numpy())
    expected = regx.validate(plain, regx.KFold(4, groups=clean.site.to_numpy())).mse
    fit = regx.fit("y ~ a", table, weights=table.w.to_numpy())
    for groups in ("site", table.site, table.site.tolist()):
        assert regx.validate(fit, regx.KFold(4, groups=groups)).mse == expected
    with pytest.raises(ValueError, match="Did you mean 'site'"):
        regx.validate(fit, regx.KFold(4, groups="sites"))


def test_new_rows_are_matched_by_name_and_encoded_as_the_old(table):
    fit = regx.fit("y ~ bs(a, df=4) + scale(w) + g", table)
    new = table.iloc[[5, 2], ::-1]
    assert_close(fit.predict(new), fit.fitted[[5, 2]], 1e-12)
    assert_close(fit.predict(table.iloc[3]), fit.fitted[[3]], 1e-12)
    assert_close(fit.predict(table.iloc[3].to_dict()), fit.fitted[[3]], 1e-12)
    interval = fit.predict_interval(new.assign(a=[np.nan, new.a.iloc[1]]), weights="w")
    assert_close(interval.mean, [np.nan, fit.fitted[2]], 1e-12)
    assert "row 105" in interval.notes[0]
    columns = regx.fit(table[["a", "w"]], table.y)
    assert_close(columns.predict(table[["w", "a"]]), columns.fitted, 1e-12)
    assert_close(columns.predict(table[["a", "w"]].to_numpy()), columns.fitted, 1e-12)


def test_no_intercept_codes_every_level(table):
    for fit in (regx.fit("y ~ g - 1", table), regx.fit("y ~ g", table, intercept=False)):
        assert_close(fit.coef, table.groupby("g").y.mean(), 1e-13)
        assert fit.r2 == pytest.approx(regx.fit("y ~ g", table).r2)


def test_a_unique_text_column_labels_the_rows(table):
    fit = regx.fit("y ~ .", table.reset_index(drop=True).assign(name=[f"n{i}" for i in range(24)]))
    assert fit.rows[:2] == ["n0", "n1"]
    assert fit.rank == 6
    assert "'name'" in fit.notes[0]


def test_every_unique_text_column_is_a_label_even_with_a_gap(table):
    names = [None, *(f"n{i}" for i in range(23))]
    fit = regx.fit("y ~ .", table.reset_index(drop=True).assign(name=names, code=names[::-1]))
    assert fit.rows[:2] == [0, "n0"]
    assert (fit.n, fit.rank) == (24, 6)


def test_a_name_that_comes_twice_is_still_a_label(table):
    names = ["n1", *(f"n{i}" for i in range(1, 24))]
    fit = regx.fit("y ~ .", table.reset_index(drop=True).assign(name=names))
    assert np.array_equal(fit.coef, regx.fit("y ~ .", table).coef)
    assert fit.rows == names
    assert "'name' differs in most rows" in fit.notes[0]
    assert regx.influence(fit).to_frame().index.tolist() == names
    assert regx.fit("y ~ .", table.assign(pair=sorted(names[2:14] * 2))).rank > 12


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_each_library_has_factors_transforms_interactions_and_labels(table, library):
    formula, names = "log(a) ~ g * w + I(y**2)", [f"n{i}" for i in range(24)]
    data = table.reset_index(drop=True).assign(name=names, g=table.g.astype("category").array)
    if library == "polars":
        data = pytest.importorskip("polars").from_pandas(data)
    elif library == "pyarrow":
        data = pytest.importorskip("pyarrow").table(data)
    fit, levels = regx.fit(formula, data), table[["g"]].to_numpy() == ["high", "low"]
    design = np.c_[levels, table.w, table.y**2, levels * table[["w"]].to_numpy()]
    assert_close(fit.coef, regx.fit(design, np.log(table.a.to_numpy())).coef, 1e-12)
    assert_close(fit.predict(data[:3]), fit.fitted[:3], 1e-12)
    assert fit.rows == names


def test_names_that_differ_only_in_letter_case_are_noted(table):
    fit = regx.fit("y ~ a", table.rename(columns={"w": "A"}))
    assert np.array_equal(fit.coef, regx.fit("y ~ a", table).coef)
    assert "'a' and 'A' differ only in letter case" in fit.notes[0]


def test_a_column_in_c_is_still_numbers_elsewhere(table):
    table["k"] = table.index % 3
    fit = regx.fit("y ~ C(k) + a:k + C(a > 1)", table)
    plain = regx.fit(np.c_[table.k == 1, table.k == 2, table.a > 1, table.a * table.k], table.y)
    assert_close(fit.coef, plain.coef, 1e-12)
    assert_close(fit.predict(table[:2]), fit.fitted[:2], 1e-12)


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        ([True, False] * 12, True),
        (["1", "2"] * 12, 1),
        (pd.Categorical(["a ", "b"] * 12), "a "),
        (["Aa", "aa"] * 12, "Aa"),
        (["2024-01-03", "2024-01-04"] * 12, "2024-01-03"),
    ],
)
def test_new_levels_are_recognised_beside_a_missing_cell(table, levels, new):
    fit = regx.fit("y ~ C(k)", table.assign(k=levels))
    assert_close(fit.predict({"k": [new, None]}), [fit.fitted[0], np.nan], 1e-12)


def test_a_factor_of_one_level_is_noted(table):
    assert "'g' has the one level 'low'" in regx.fit("y ~ a + g", table.assign(g="low")).notes[0]


def test_padding_does_not_split_a_group(table):
    padded = table.assign(g=["None ", *table.g[1:]])
    found, expected = (
        regx.validate(regx.fit("y ~ a", t), regx.LeaveOneOut(groups="g")) for t in (padded, table)
    )
    assert found.mse == expected.mse


def test_a_callers_attrs_do_not_switch_off_the_pairing_check(table):
    table.attrs["file"] = "mine.csv"
    with pytest.raises(ValueError, match="row labels of weights differ"):
        regx.fit("y ~ a", table, weights=table.w[::-1])


def test_a_fit_keeps_its_table(table):
    fit = regx.fit("y ~ a", table)
    expected = regx.validate(fit, regx.LeaveOneOut(groups="g")).mse
    table.loc[:, ["y", "g"]] = 0.0, "low"
    assert regx.validate(fit, regx.LeaveOneOut(groups="g")).mse == expected


@pytest.mark.parametrize(
    "heading", ["1/0", "a`b", "=1+1", "C", "log", "x.y", "1990", "0", "1", "Intercept", "y + a"]
)
def test_a_heading_is_never_code(table, heading):
    expected = regx.fit("y ~ a + w", table)
    table = table[["y", "a", "w"]].rename(columns={"w": heading})
    for fit in (regx.fit("y ~ .", table), regx.fit(table.iloc[:, 1:], table.y)):
        assert np.array_equal(fit.coef, expected.coef)
        assert np.array_equal(
            fit.predict(table), expected.predict(table.rename(columns={heading: "w"}))
        )


def test_integer_columns_do_not_overflow():
    x = np.arange(1000, 1010)
    assert regx.fit("y ~ I(x**7) - 1", {"x": x, "y": (x * 1.0) ** 7}).coef == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: regx.fit("y ~ aa", t), "no column 'aa' in the table.*Did you mean 'a'"),
        (lambda t: regx.fit("y ~ log(b)", t), "no column 'b'"),
        (lambda t: regx.fit("y ~ . - v", t), "no column 'v'"),
        (lambda t: regx.fit("y ~ a + a^2", t), r"for a power write I\(a\*\*2\)"),
        (lambda t: regx.fit("y ~ I(a^2)", t), r"For a power write \*\*"),
        (lambda t: regx.fit("y - w ~ a", t), "arithmetic on the response"),
        (lambda t: regx.fit("y ~ I(a - a.mean())", t).predict(t), "depends on other rows"),
        (lambda t: regx.fit(t, "y ~ a"), "the formula comes first"),
        (lambda t: regx.fit(t, t.y), "X holds the response 'y'"),
        (lambda t: regx.fit("y ~ .", t.assign(a=t.a.astype(str) + "%")), "as plain numbers"),
        (lambda t: regx.fit("y ~ a", t.assign(a=["<1", "<1", "2.5"] * 8)), "row 100 has '<1'"),
        (lambda t: regx.fit("y ~ .", t.assign(a=["3/1/24", "4/1/24"] * 12)), "holds dates"),
        (lambda t: regx.fit("y ~ a", t.assign(a=["3/1/24", "4/1/24"] * 12)), "day and month"),
        (lambda t: regx.fit("y ~ .", t.assign(a=["3-Jan-24", "May 4, 2024"] * 12)), "holds dates"),
        (lambda t: regx.fit("y ~ .", t.assign(a=[*"12345", *["ND"] * 19])), "row 105 has 'ND'"),
        (
            lambda t: regx.validate(
                regx.fit("y ~ a", t.assign(g=["Low", *t.g[1:]])), regx.LeaveOneOut(groups="g")
            ),
            "differ only in letter case",
        ),
        (lambda t: regx.fit("y ~ g", t.assign(g=["Low", *t.g[1:]])), "both 'Low' and 'low'"),
        (
            lambda t: regx.validate(
                regx.fit("y ~ a", t.assign(g=[*t.g[1:], None])), regx.LeaveOneOut(groups="g")
            ),
            "groups has no label in row 123",
        ),
        (lambda t: regx.fit("y ~ lug(a)", t), "lug"),
        (lambda t: regx.fit("y ~ (a", t), "cannot read the formula"),
        (lambda t: regx.fit("a + w", t), "must have one response"),
        (lambda t: regx.fit("y + a ~ w", t), "must have one response"),
        (lambda t: regx.fit("g ~ a", t), "response g must be one column of numbers"),
        (
            lambda t: regx.fit("y ~ log(a)", t.assign(a=np.arange(-1, 23))),
            r"log\(a\) is not finite in rows 100, 101",
        ),
        (
            lambda t: regx.fit("y ~ a", t.assign(a=np.nan)),
            "every row has a missing cell; column 'a'",
        ),
        (lambda t: regx.fit("y ~ a", t.iloc[:0]), "has no rows"),
        (lambda t: regx.fit("y ~ a", t.assign(a=["1.5"] * 23 + ["<0.05"])), "row 123 has '<0.05'"),
        (lambda t: regx.fit("y ~ a", t.assign(a=pd.Timestamp(0))), "column 'a' has type datetime"),
        (lambda t: regx.fit("y ~ a", t, weights=-t.w), "weights has .* at row 100"),
        (lambda t: regx.fit("y ~ a", t, weights="g"), "column 'g' must hold numbers"),
        (lambda t: regx.fit("y ~ a", t.to_numpy()), "must be a pandas, polars or Arrow table"),
        (lambda t: regx.fit("y ~ a", {"y": [1, 2], "a": [1]}), "y has 2, a has 1"),
        (lambda t: regx.fit(t[["a"]], t.y[::-1]), "row labels of y differ"),
        (
            lambda t: regx.fit(t.a.to_numpy(), t.y, weights=t.w[::-1]),
            "row labels of weights differ",
        ),
        (lambda t: regx.fit("y ~ g", t).predict({"g": ["mid"]}), "column 'g' has the level 'mid'"),
        (
            lambda t: regx.fit("y ~ C(k)", t.assign(k=t.index % 2)).predict({"k": [2]}),
            "column 'k' has the level 2",
        ),
        (lambda t: regx.fit("y ~ a", t).predict({"a": ["low"]}), "column 'a' must hold numbers"),
        (lambda t: regx.fit("y ~ a + w", t).predict(t[["a"]]), "no column 'w'"),
        (lambda t: regx.fit("y ~ log(a)", t).predict([1.0]), "must come as a table"),
    ],
)
def test_bad_tables_are_refused_with_their_cause(table, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(table)
