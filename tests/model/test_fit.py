import pickle

import numpy as np
import pytest
from scipy import stats

import regx
from tests import oracle
from tests.oracle import D8_X, D8_Y, assert_close

NUMBERS = [name for name in regx.Fit._FIELDS if name not in ("formula", "names", "rows", "dropped")]


def everything(X, y, weights, new):
    fit = regx.fit(X, y, weights=weights)
    return {name: getattr(fit, name) for name in NUMBERS} | {
        "conf_int": fit.conf_int(0.9),
        "predict": fit.predict(new),
        "prediction": fit.predict_interval(new, weights=2.0),
        "confidence": fit.predict_interval(new, "confidence", 0.8),
    }


def by_the_book(X, y, w, new):
    design, new, n = oracle.with_ones(X), oracle.with_ones(new), len(y)
    p, coef = design.shape[1], oracle.refit(design, y, w)[0]
    inverse, e = np.linalg.inv((design.T * w) @ design), y - design @ coef
    rss, tss, df = w @ e**2, w @ (y - np.average(y, weights=w)) ** 2, n - p
    stderr, f = np.sqrt(np.diag(inverse) * rss / df), (tss - rss) / (p - 1) / (rss / df)
    press = w @ (e / (1 - w * np.sum(design @ inverse * design, axis=1))) ** 2
    spread = np.sum(new @ inverse * new, axis=1)
    return spread, {
        **{"coef": coef, "aliased": np.zeros(p), "stderr": stderr, "t_values": coef / stderr},
        **{"cov": inverse * rss / df, "n": n, "rank": p, "df_resid": df, "tss": tss, "rss": rss},
        **{"mss": tss - rss, "sigma": np.sqrt(rss / df), "r2": 1 - rss / tss, "f_statistic": f},
        **{"r2_adj": 1 - rss / tss * (n - 1) / df, "press": press, "q2": 1 - press / tss},
        **{"aic": n * np.log(rss / n) + 2 * p, "bic": n * np.log(rss / n) + p * np.log(n)},
        **{"sdec": np.sqrt(rss / n), "sdep": np.sqrt(press / n), "fitted": y - e, "residuals": e},
        "loglik": stats.norm.logpdf(e, scale=np.sqrt(rss / n / w)).sum(),
        "conf_int": coef[:, None] + np.outer(stderr, stats.t.ppf([0.05, 0.95], df)),
        "predict": new @ coef,
    }


@pytest.mark.parametrize(("rows", "weighted"), [(30, True), (3000, False)])
def test_every_field_follows_its_definition(xp, rows, weighted):
    X, y, w = map(xp.round, oracle.problem(rows, 3))
    found = xp.run(everything, X, y, w if weighted else None, X[:4] + 1)
    spread, expected = by_the_book(X, y, w if weighted else np.ones(rows), xp.round(X[:4] + 1))
    tolerance, df = xp.pick(1e-11, 2e-5), rows - 4
    for name, value in expected.items():
        if name in ("aic", "bic"):  # n ln(RSS/n) may be near 0, so compare the RSS that it implies.
            assert_close(np.exp((found[name] - value) / rows), 1, tolerance, name)
        else:
            assert_close(found[name], value, tolerance, name)
    t, f = found["t_values"].astype(float), float(found["f_statistic"])
    np.testing.assert_allclose(found["p_values"], 2 * stats.t.sf(abs(t), df), tolerance, 1e-37)
    np.testing.assert_allclose(found["f_pvalue"], stats.f.sf(f, 3, df), tolerance, 1e-37)
    for kind, level, noise in (("prediction", 0.975, 0.5), ("confidence", 0.9, 0)):
        margin = stats.t.ppf(level, df) * expected["sigma"] * np.sqrt(spread + noise)
        assert_close(found[kind].stderr, expected["sigma"] * np.sqrt(spread), tolerance)
        assert_close(found[kind].lower, expected["predict"] - margin, tolerance)
        assert_close(found[kind].upper, expected["predict"] + margin, tolerance)


def test_hospital_gives_the_published_values():
    fit = regx.fit("y ~ x1 + x2 + x3 + x4 + x5", regx.example("hospital"))
    rows = regx.influence(fit)
    assert np.round([fit.r2, fit.r2_adj, fit.q2], 6).tolist() == [0.990833, 0.986666, 0.934921]
    assert np.round([fit.sdec, fit.sigma, fit.sdep], 3).tolist() == [516.496, 642.088, 1376.167]
    assert round(fit.f_statistic, 2) == 237.79
    found = rows.standardized[13], rows.studentized[13], rows.leverage[16]
    assert np.round(found, 5).tolist() == [2.66922, 4.28777, 0.87313]


def with_counts(X, y, weights, counts):
    fit = regx.fit(X, y, weights=weights, counts=counts)
    return {name: getattr(fit, name) for name in NUMBERS if name not in ("fitted", "residuals")}


def test_counts_repeat_rows(xp64):
    X, y, w = oracle.problem(30, 3)
    counts = regx.Bootstrap(1).counts(30, 0)[0]
    repeated = regx.fit(X.repeat(counts, 0), y.repeat(counts), weights=w.repeat(counts))
    for name, value in xp64.run(with_counts, X, y, w, counts).items():
        assert_close(value, getattr(repeated, name), 1e-11, name)


def test_no_intercept_is_uncentred_and_says_so():
    fit = regx.fit(D8_X, D8_Y, intercept=False)
    slope = D8_X @ D8_Y / (D8_X @ D8_X)
    rss, tss = np.sum((D8_Y - slope * D8_X) ** 2), D8_Y @ D8_Y
    found = fit.coef[0], fit.tss, fit.r2_adj, fit.f_statistic, fit.predict(3)[0]
    assert_close(
        found, [slope, tss, 1 - rss / tss * 8 / 7, (tss - rss) / (rss / 7), 3 * slope], 1e-13
    )
    assert "uncentred" in fit.notes[0]


def test_the_intercept_alone_is_the_mean():
    fit = regx.fit(np.empty((8, 0)), D8_Y)
    assert fit.coef == pytest.approx([D8_Y.mean()])
    assert fit.r2 == 0
    assert np.isnan(fit.f_statistic)


def test_predict_takes_one_row_or_many():
    X, y, _ = oracle.problem(20, 3)
    fit = regx.fit(X, y)
    assert_close(fit.predict(X), fit.fitted, 1e-13)
    assert_close(fit.predict(X[4]), fit.fitted[4:5], 1e-13)
    assert regx.fit(D8_X, D8_Y).predict([1, 2, 3]).shape == (3,)


def test_a_fit_keeps_its_own_data(xp64):
    if xp64.name not in ("numpy", "torch", "cupy", "jax"):
        pytest.skip("the caller cannot change these arrays afterwards")
    given = oracle.problem(30, 3)
    expected = regx.fit(*given[:2], weights=given[2]).q2
    arrays = given if xp64.name == "jax" else [xp64.array(a) for a in given]
    fit = regx.fit(*arrays[:2], weights=arrays[2], backend="jax" if xp64.name == "jax" else None)
    for array in arrays:
        array[:5] = 7.0
    assert float(regx.validate(fit, regx.LeaveOneOut()).q2) == pytest.approx(expected, rel=1e-11)


def test_results_are_immutable():
    fit = regx.fit(D8_X, D8_Y)
    with pytest.raises(AttributeError):
        fit.coef = 0
    for array in (fit.coef, fit.residuals, fit.stderr, regx.influence(fit).leverage):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_results_pickle():
    fit = regx.fit("y ~ log(x1) + x5", regx.example())
    results = fit, regx.influence(fit), regx.unusual(fit), regx.validate(fit, regx.Bootstrap(9))
    for result in results:
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    new = {"x1": [50], "x5": [5]}
    assert pickle.loads(pickle.dumps(fit)).predict(new) == fit.predict(new)


@pytest.mark.parametrize(
    ("x_type", "y_type", "asked", "expected"),
    [
        ("float32", "float32", None, "float32"),
        ("float32", "float64", None, "float64"),
        ("float16", "float16", None, "float32"),
        ("int8", "int64", None, "float64"),
        ("float64", "float64", "float32", "float32"),
        ("float32", "float32", np.float64, "float64"),
    ],
)
def test_the_float_type_follows_the_input(x_type, y_type, asked, expected):
    assert regx.fit(D8_X.astype(x_type), D8_Y.astype(y_type), dtype=asked).coef.dtype == expected
