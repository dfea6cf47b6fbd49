"""assumptions, collinearity and robust on every lane. They share a fit, which compiles slowly."""

import dataclasses
import json
import pickle
from functools import cache

import numpy as np
import pytest
from scipy import stats

import regx
from regx._model.labels import Term
from tests import lanes, oracle
from tests.diagnostics import twins
from tests.oracle import assert_close

TERMS = (Term("a", (1, 3)), Term("empty", ()), Term("b", (2,)), Term("c", (4,)))


def check(X, y, weights, counts):
    fit = regx.fit(X, y, weights=weights, counts=counts)
    fit = dataclasses.replace(fit, _labels=dataclasses.replace(fit._labels, grouping=TERMS))
    return regx.assumptions(fit), regx.collinearity(fit), regx.robust(fit)


@cache
def case(most_copies):
    """Data that float32 holds exactly, with rows of weight and count 0 at both ends and inside."""
    X, y, w = (a.astype("float32").astype(float) for a in oracle.problem(40, 4, seed=1))
    counts = np.random.default_rng(0).integers(0, most_copies + 1, 40).astype(float)
    w[[0, 7, 39]] = 0
    return X, y, w, counts


@cache
def expected(most_copies):
    X, y, w, counts = case(most_copies)
    design = oracle.with_ones(X)
    rows, _, weights, _ = twins.repeated(design, y, w, counts)
    scatter = np.cov(rows[:, 1:].T, aweights=weights)
    scaled = rows * np.sqrt(weights)[:, None]
    singular = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=0), compute_uv=False)
    return {
        "assumptions": twins.assumptions(design, y, w, counts),
        "vif": [twins.vif(rows, weights, t.columns) if t.columns else np.nan for t in TERMS],
        "correlation": scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal())),
        "condition_indices": singular[0] / singular,
        "cov": twins.sandwich(design, y, w, counts),
        "coef": oracle.refit(design, y, w * counts)[0],
        "df": len(rows) - 5,
    }


def test_each_equals_its_twin_on_the_repeated_table(xp):
    tolerance = xp.pick(1e-10, 5e-5)
    for most_copies in (2, 7):  # Either side of the 100 rows where Durbin-Watson changes method
        checks, columns, sandwich = xp.run(check, *case(most_copies))
        twin = expected(most_copies)
        assert (checks.n >= 100) == (most_copies == 7)
        twins.assert_assumptions(checks, twin["assumptions"], tolerance)
        for name in ("vif", "correlation", "condition_indices"):
            assert_close(getattr(columns, name), twin[name], tolerance, name)
        assert columns.df.tolist() == [2, 0, 1, 1]
        assert not columns.collinear.any()
        assert_close(sandwich.cov, twin["cov"], tolerance)
        t = twin["coef"] / np.sqrt(twin["cov"].diagonal())
        assert_close(sandwich.t_values, t, tolerance)


@pytest.mark.parametrize("name", ["strict", "cupy"])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_unweighted_routes_are_portable(name, intercept):
    def plain(X, y):
        fit = regx.fit(X, y, intercept=intercept)
        return regx.assumptions(fit), regx.collinearity(fit).vif, regx.robust(fit).stderr

    X, y = case(2)[:2]
    X = np.c_[X, 2 * X[:, 0], np.arange(40) == 3]  # Aliased, and a leverage of 1
    with lanes.opened(name, 64) as lane:
        checks, *arrays = lane.run(plain, X, y)
    twins.assert_assumptions(
        checks, twins.assumptions(oracle.with_ones(X) if intercept else X, y), 1e-10
    )
    for found, on_numpy in zip(arrays, plain(X, y)[1:], strict=True):
        assert_close(found, on_numpy, 1e-10)


def test_refused_input_gives_nan_under_jit():
    X, y, w, counts = case(2)
    with lanes.opened("jit", 64) as lane:
        checks, columns, sandwich = lane.run(check, X, y, w - 1, counts)
    assert {c.outcome for c in checks.checks} == {"untested"}
    assert "refused" in checks.linearity.verdict
    assert not checks.violated
    assert not columns.collinear.any()
    for values in (checks.qq.observed, columns.vif, columns.correlation, columns.condition_indices):
        assert np.isnan(values).all()
    assert np.isnan(sandwich.stderr).all()
    for result in (checks, columns, sandwich):
        assert "weight is negative" in str(result)


def test_vmap_gives_each_member(jax):
    def plain(X, y):
        fit = regx.fit(X, y)
        return regx.assumptions(fit), regx.collinearity(fit), regx.robust(fit, "hc1")

    X, y, _ = oracle.problem(30, 2)
    designs, responses = np.stack([X, X**2]), np.stack([y, np.exp(y)])
    checks, columns, sandwich = jax.jit(jax.vmap(plain))(designs, responses)
    assert checks.violated.tolist() == [False, True]
    for i in range(2):
        own = plain(designs[i], responses[i])
        member = jax.tree.map(lambda array, i=i: array[i], checks.on_host())
        assert member.notes == own[0].notes
        assert_close(member.to_frame()["p_value"], own[0].to_frame()["p_value"], 1e-9)
        assert_close(checks.qq.upper[i], own[0].qq.upper, 1e-12)
        assert_close(columns.vif[i], own[1].vif, 1e-10)
        assert_close(sandwich.p_values[i], own[2].p_values, 1e-9)
        assert_close(sandwich.conf_int()[i], own[2].conf_int(), 1e-10)


def test_results_pickle_and_render():
    checks, columns, sandwich = check(*case(2))
    for result in (checks, checks.outliers, checks.qq, columns, sandwich):
        fields = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert list(fields) == [*result._FIELDS, "ok", "notes"]
        assert pickle.loads(pickle.dumps(result)).to_dict() == fields
        assert str(result.to_frame().index[0]) in result._repr_html_()
    assert checks.to_dict()["linearity"]["p_value"] == checks.linearity.p_value
    margin = stats.t.isf(0.05, expected(2)["df"]) * sandwich.stderr
    assert_close(sandwich.conf_int(0.9), sandwich.coef[:, None] + np.outer(margin, [-1, 1]), 1e-12)
