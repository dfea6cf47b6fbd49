"""A formula's terms: their algebra, their arithmetic, and what they depend on."""

import re
from itertools import combinations
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close

SMALL = Path(__file__).with_name("formula.csv")


@pytest.fixture
def table():
    rng, rows = np.random.default_rng(0), 60
    data = pd.DataFrame(rng.uniform(1, 9, (rows, 3)), columns=["y", "x", "z"])
    data["a"], data["b"] = rng.choice(list("pqr"), rows), rng.choice(list("uv"), rows)
    data["s"], data["t"] = rng.random((2, rows)) > 0.5
    data["o"] = pd.Categorical(rng.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], True)
    return data.assign(k=rng.integers(1, 4, rows))


def design(fit):
    return fit._factor.design.columns[:, fit._labels.intercept :]


@pytest.mark.parametrize(
    ("formula", "r2"),
    [
        ("y ~ I((x>5)+(z>5))", 0.927604),
        ("y ~ I((x>5) & (z>5))", 0.887346),
        ("y ~ I(s & t)", 0.887346),
        ("y ~ ns(x, 2)", 0.797632),
        ("y ~ log(x, 10)", 0.586779),
        ("y ~ x + offset(z)", 0.702292),
    ],
)
def test_r2_is_that_of_r(formula, r2):
    data = regx.read(SMALL).eval("s = x > 5\nt = z > 5")
    assert regx.fit(formula, data).r2 == pytest.approx(r2, abs=1e-6)


def test_the_slope_beside_an_offset_is_that_of_r():
    assert_close(regx.fit("y ~ x + offset(z)", SMALL).coef, [-3.27916666667, 0.633333333333], 1e-10)


@pytest.mark.parametrize(
    ("term", "coef", "predicted"),  # from R 4.6.1
    [
        (
            "ns(x, 1)",
            [-0.229166666667, 12.1395995215],
            [-3.87916666667, 4.02916666667, 13.1541666667],
        ),
        (
            "ns(x, 2)",
            [0.735789552751, 8.43298170547, 8.86523761389],
            [-0.708596231436, 3.07761261696, 16.3247371019],
        ),
        (
            "ns(x, df=4)",
            [2.34237167994, 5.46009569007, 4.89183342796, 2.41329190393, 10.6775499496],
            [10.0981081557, 4.3014191427, 16.6797293984],
        ),
        (
            "ns(x, knots=c(3, 6.5), lower_bound=2, upper_bound=8)",
            [1.00719703488, 6.17438730631, 6.22352644505, 8.51921574766],
            [3.94382640648, 2.64479857571, 11.9745233606],
        ),
    ],
)
def test_natural_splines_are_those_of_r(term, coef, predicted):
    fit = regx.fit(f"y ~ {term}", SMALL)
    assert_close(fit.coef, coef, 1e-10)
    assert_close(fit.predict({"x": [-2, 4.5, 12]}), predicted, 1e-10)


def random_formulas():
    rng = np.random.default_rng(0)
    words = (
        "a",
        "b",
        "C(k, contr.helmert)",
        "x",
        "poly(z, 2)",
        "bs(z, df=4, include_intercept=True)",
    )
    pool = [
        ":".join(rng.permutation(p)) for size in (1, 1, 2, 3) for p in combinations(words, size)
    ]
    return [" + ".join([rng.choice(["0", "1"]), *rng.choice(pool, 4)]) for _ in range(25)]


@pytest.mark.parametrize(
    "right",
    [
        *("a/b", "(a + x)/b", "b %in% a", "(a + b + x)^2", "(a + b + x + z)**3", "a*b - a:b"),
        *("x - 1", "-1 + a", "a + 0", "0 + a - 0", "(a + b):(x + z)", "a*b*x - a:b:x", "{x + z}:o"),
        *("C(a, contr.treatment('q')) * x", "C(o, contr.poly)", "C(a, levels=['r', 'q', 'p'])"),
        *("C(a, Sum) + C(k, contr.SAS)", "C(a, {'u': [1, 0, -1], 'v': [0, 1, -1]})", "C(k % 2)"),
        *("cr(x, df=4) + cc(z, df=3)", "scale(x):center(z)", "Q('x') + log(`z`)", "C(k + 1)"),
        *random_formulas(),
    ],
)
def test_designs_are_those_of_formulaic(table, right):
    fit, expected = regx.fit(f"y ~ {right}", table), formulaic.model_matrix(right, table)
    assert fit.names == tuple(expected.columns)
    assert_close(fit._factor.design.columns, expected.to_numpy(float), 1e-13)


@pytest.mark.parametrize(
    ("right", "hint"),
    [
        *(("1/x", "I(1/x)"), ("x + (x-5)^2", "I((x-5)**2)"), ("2*x", "I(2*x)"), ("x/2", "I(x/2)")),
        *(("z + x + 5", "I(x + 5)"), ("5 - x", "I(5 - x)"), ("x - 5", "I(x - 5)"), ("-x", "I(-x)")),
        *(("x - z", "I(x - z)"), ("(x - z)^2", "I(x - z)"), ("x*x", "I(x*x)"), ("2:x", "I(2*x)")),
        *(("(x)^2", "I((x)**2)"), ("(x + x)^2", "I((x + x)**2)"), ("(x*z)**2", "I((x*z)**2)")),
        *(("x^0.5", "I(x**0.5)"), ("x^-1", "I(x**-1)"), ("x^z", "I(x**z)"), ("x*1", "I(x*1)")),
        *(
            ("z*(x + 1)", "I(z*(x + 1))"),
            ("1/log(x) + z", "I(1/log(x))"),
            ("(x - 1)", "I((x - 1))"),
        ),
        ("x/(x + z)", "I(x/(x + z))"),
    ],
)
def test_arithmetic_among_terms_is_refused_with_a_term_that_runs(table, right, hint):
    with pytest.raises(ValueError, match=re.escape(hint) + "$"):
        regx.fit(f"y ~ {right}", table)
    assert regx.fit(f"y ~ {hint}", table).rank == 2


@pytest.mark.parametrize("left", ["1/y", "y^2", "-y", "y + 1", "y/x", "log(y) - x"])
def test_arithmetic_on_the_response_is_refused(table, left):
    with pytest.raises(ValueError, match=r"response needs I\(\)"):
        regx.fit(f"{left} ~ z", table)


ROWWISE = {
    "I(s + t)": lambda t: t.s.astype(int) + t.t,
    "I((x > 5) - (z > 5))": lambda t: (t.x > 5).astype(int) - (t.z > 5),
    "np.add(x > 5, z > 5)": lambda t: (t.x > 5).astype(int) + (t.z > 5),
    "I(~s | (t & (x > 3)))": lambda t: ~t.s | (t.t & (t.x > 3)),
    "I(-(x > 5))": lambda t: -(t.x > 5).astype(int),
    "exp(x > 5)": lambda t: np.where(t.x > 5, np.e, 1),
    "exp10(x / 9)": lambda t: 10 ** (t.x / 9),
    "log(x, base=2)": lambda t: np.log2(t.x),
    "I(log2(x) * log10(z) + abs(x - 5))": lambda t: np.log2(t.x) * np.log10(t.z) + abs(t.x - 5),
    "sin(pi * x)": lambda t: np.sin(np.pi * t.x),
    "ifelse(x > 5, z, 0)": lambda t: t.z * (t.x > 5),
    "ifelse(s, 'u', 'v')": lambda t: ~t.s,
    "pmax(x, z)": lambda t: np.maximum(t.x, t.z),
    "x.clip(2, 7)": lambda t: t.x.clip(2, 7),
    "np.mean([x, z], axis=0)": lambda t: (t.x + t.z) / 2,
    "x.apply(lambda v: v**2)": lambda t: t.x**2,
    "I([v**2 for v in x])": lambda t: t.x**2,
    "a.isin(['p', 'q'])": lambda t: t.a != "r",
    "o.map({'lo': 1, 'mid': 2, 'hi': 5})": lambda t: np.array([1, 2, 5])[t.o.cat.codes],
    "I(o > 'lo')": lambda t: t.o != "lo",
    "relevel(b, ref='v')": lambda t: t.b == "u",
    "factor(k)": lambda t: np.c_[t.k == 2, t.k == 3],
    "cut(x, c(0, 5, 10))": lambda t: t.x > 5,
    "pd.cut(x, bins=[0, 5, 10])": lambda t: t.x > 5,
    "poly(x, 2, raw=T)": lambda t: np.c_[t.x, t.x**2],
    "I(center(x)**2)": lambda t: (t.x - t.x.mean()) ** 2,
    "scale(x, center=x.median(), scale=FALSE)": lambda t: t.x - t.x.median(),
}


@pytest.mark.parametrize("term", ROWWISE)
def test_a_term_has_its_values_and_predicts_any_rows(table, term):
    fit = regx.fit(f"y ~ {term}", table)
    assert_close(design(fit), np.asarray(ROWWISE[term](table), float).reshape(60, -1), 1e-13)
    for rows in ([7], [20, 3, 41]):
        assert_close(fit.predict(table.iloc[rows].to_dict("list")), fit.fitted[rows], 1e-12)


@pytest.mark.parametrize(
    "term",
    [
        *("I(x > x.median())", "I(x > x.quantile(0.9))", "x.clip(upper=x.quantile(0.9))"),
        *("np.minimum(x, np.percentile(x, 95))", "x.rank()", "x.cumsum()", "np.cumsum(x)"),
        *("x.shift(1, fill_value=0)", "I(x - np.mean(x))", "I(x / len(x))", "I(x / max(x))"),
        *(
            "pd.cut(x, 3)",
            "cut(x, breaks=3)",
            "pd.qcut(x, 2)",
            "C(x > median(x))",
            "I(o.cat.codes)",
        ),
        *("I(x - x[0])", "I(x * np.arange(60))", "center(x.rank())", "x.apply('cumsum')"),
        *("x.map(lambda v: v - x.min())", "x.groupby(a).transform('mean')", "I(x[::-1].values)"),
        *("x.isin(x.nlargest(3))", "np.maximum.accumulate(x)", "x + offset(z - z.mean())"),
    ],
)
def test_a_term_that_depends_on_other_rows_is_fitted_but_not_predicted(table, term):
    fit = regx.fit(f"y ~ {term}", table)
    assert fit.rank > 1
    for call in (fit.predict, fit.predict_interval, lambda new: regx.external(fit, new)):
        with pytest.raises(ValueError, match="depends on other rows"):
            call(table)


def test_a_median_is_not_taken_from_the_new_rows():
    with pytest.raises(ValueError, match="depends on other rows"):
        regx.fit("y ~ I(x > x.median())", SMALL).predict({"x": [7, 8, 9]})
    assert_close(regx.fit("y ~ I(x > 5)", SMALL).predict({"x": [7, 8, 9]}), [8.15] * 3, 1e-12)


def test_on_dask_only_rowwise_terms_are_taken(table):
    blocks = pytest.importorskip("dask.dataframe").from_pandas(
        table.sort_values("x"), 4, sort=False
    )
    for formula in ("y ~ I(x > x.median())", "y ~ pd.cut(x, 3)", "y ~ ns(x, 2)", "y.rank() ~ x"):
        with pytest.raises(ValueError, match="depends on all the rows"):
            regx.fit(formula, blocks)
    formula = "y ~ cut(x, [0, 3, 8.5, 9]) + C((k > 1) + s) + I(s & t) + poly(z, 2, raw=True)"
    found, expected = regx.fit(formula, blocks), regx.fit(formula, table)
    assert found.names == expected.names
    assert_close(found.coef, expected.coef, 1e-10)


@pytest.mark.parametrize(
    "right", ["x + I(x**2) + I(x**3)", "poly(x, 3, raw=True)", "x * np.square(x)"]
)
def test_float32_columns_are_widened_before_arithmetic(right):
    x = np.linspace(1990, 2010, 50, dtype=np.float32)
    data = pd.DataFrame({"x": x, "y": (x - 2000) ** 3 + np.sin(x) * 30})
    fit = regx.fit(f"y ~ {right}", data, dtype="float64")
    assert np.array_equal(fit.coef, regx.fit(f"y ~ {right}", data.astype(float)).coef)
    assert fit.r2 > 0.995
    assert regx.fit("y ~ log(x)", data).coef.dtype == np.float32


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "Int64", "int64[pyarrow]"])
@pytest.mark.parametrize("term", ["I(k**11)", "np.power(k, 11)", "k.pow(11)", "I((k % 999)**11)"])
def test_integers_do_not_overflow_where_they_are_a_factor_too(dtype, term):
    k = np.arange(60, 120)
    data = pd.DataFrame({"k": pd.Series(k, dtype=dtype), "y": (k / 100) ** 11 + (k > 90)})
    fit = regx.fit(f"y ~ C(k > 90) + {term}", data)
    assert_close(design(fit)[:, 1] / k.astype(float) ** 11, np.ones(60), 1e-14)
    assert_close(fit.predict(data[:3]), data.y[:3], 1e-9)


def test_long_ids_keep_their_digits():
    data = {"id": 10**18 + np.arange(12) % 4, "y": np.arange(12.0)}
    assert regx.fit("y ~ C(id)", data).rank == 4
    assert regx.fit("y ~ C(id % 2)", data).names[1] == "C(id % 2)[T.1]"


def test_custom_contrasts_span_every_level_without_an_intercept(table):
    fit = regx.fit("y ~ 0 + C(a, [[1, 0], [0, 1], [-1, -1]])", table)
    assert_close(fit.coef, table.groupby("a").y.mean(), 1e-13)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("as.factor(a)", r"write C\(\)"),
        ("interaction(a, b)", "write a:b"),
        ("I(a %in% c('p'))", r"write x.isin"),
        ("I(!s)", "write &, | and ~"),
        ("I(x > 1 & z < 2)", "each comparison in parentheses"),
        ("I(1 < x < 5)", r"write \(a > 1\) & \(b < 2\)"),
        ("x > 5", r"inside I\(\)"),
        ("x + (1 | a)", "no random effects"),
        ("x z", "missing before 'z'"),
        ("log(x", "never closed"),
        ("x +", "ends too soon"),
        ("(" * 2000 + "x" + ")" * 2000, "over 50 deep"),
        ("I(" + "x + " * 3000 + "x)", "too long"),
        ("I(" + "x + " * 600 + "x)", "too long"),
        ("log(mean)", "no column 'mean'"),
        ("log(a)", r"cannot compute log\(a\)"),
        ("I(x.mean())", "one value for each of the 60 rows"),
        ("I(x + 1j)", "has type complex"),
        ("cut(x, [2, 5])", "gives no level in rows"),
        ("C(a, 3)", "a row for each of its 3 levels"),
        ("C(a, levels=['p'])", "'q', which levels= leaves out|'r', which levels= leaves out"),
        ("C(a, levels=list('ppqr'))", "a level twice"),
        ("C(a, levels=3)", "cannot make a factor"),
        ("relevel(a, 'z')", "none of its levels, 'p', 'q', 'r'"),
        ("poly(x, z)", "takes one column"),
        ("poly(k, 3)", "below the number of different values, 3"),
        ("ns(k, 5)", "strictly between 1 and 3"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_term_is_refused_with_its_cause(table, right, message):
    with pytest.raises(ValueError, match=message):
        regx.fit(f"y ~ {right}", table)


def test_a_formula_leaves_the_global_random_state_alone(table):
    before = np.random.get_state()[1:3]
    regx.fit("y ~ I(`x 1` * `x 1`)", table.rename(columns={"x": "x 1"}))
    np.testing.assert_equal(np.random.get_state()[1:3], before)
