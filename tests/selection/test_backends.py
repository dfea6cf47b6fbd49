"""The hard cases of selection, on every lane."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem
from tests.selection.literal import Literal, as_sets, table

pytestmark = pytest.mark.slow_to_compile


def summary(found):
    path = found.path
    return {"path": path.selected, "rss": path.rss, "press": path.press, "coef": found.coef}


def stepwise(fit):
    return summary(regx.select(fit, criterion="bic"))


def backward(fit):
    return summary(regx.select(fit, "backward", criterion="press"))


def exhaustive(fit):
    found = regx.select(fit, "exhaustive", criterion="bic", n_best=2)
    return found.subsets, found.rss_by_size, found.selected


def by_p_values(fit):
    return regx.select(fit, "forward", criterion="p_value").selected


def narrowed(xp, fit):
    X, y = fit._factor.design.columns[:, 1:], fit._factor.response.values
    return replace(regx.fit(X, y, dtype=f"float{xp.bits}"), _labels=fit._labels)


def assert_path(found, literal, expected, tolerance):
    count = len(expected)
    assert as_sets(found["path"][:count]) == expected
    assert np.isnan(found["rss"][count:]).all()
    assert_close(found["rss"][:count], [literal.fit(m)[0] for m in expected], tolerance)
    assert_close(found["press"][:count], [literal.fit(m)[2] for m in expected], tolerance)


def test_scaled_and_identical_candidates(xp):
    X, y, _ = problem(40, 6, seed=4)
    X, y = xp.round(X), xp.round(y)
    for twins in (False, True):
        if twins:
            X[:, 4] = X[:, 1]
        literal = Literal(X, y)
        expected = literal.walk("stepwise", "bic")
        assert 1 in expected[-1]
        assert (4 in expected[-1]) != twins
        big = xp.pick(2.0**498, 2.0**40)
        for scale in (1, np.array([1e4, 1e-3, big, 1 / big, 1e-3, 1])):
            found = xp.on_fit(stepwise, regx.fit(X * scale, y, dtype=f"float{xp.bits}"))
            assert_path(found, literal, expected, xp.pick(1e-10, 1e-4))


def test_factors_interactions_and_missing_cells(xp64):
    data = table()
    data["a"] = np.exp(data.a)
    data.loc[[3, 9], "e"] = np.nan
    fit = regx.fit("y ~ log(a) + b*c + f + g + e", data)
    literal = Literal.of(fit)
    assert literal.n == 78
    assert [len(columns) for columns in literal.terms] == [1, 1, 1, 3, 2, 1, 1]
    expected = literal.walk("backward", "press")
    assert all({1, 2} <= model for model in expected if 6 in model)
    assert_path(xp64.on_fit(backward, fit), literal, expected, 1e-10)
    assert "Dropped 2 of 80" in str(regx.select(fit))


def test_enumeration(xp):
    data = table().assign(twin=lambda d: d.a)
    fit = narrowed(xp, regx.fit("y ~ a + b*c + f + twin", data))
    literal = Literal.of(regx.fit("y ~ a + b*c + f + twin", data))
    subsets, rss, selected = xp.on_fit(exhaustive, fit)
    best = [
        min(literal.subsets(size), key=lambda s: round(literal.fit(s)[0], 8)) for size in range(7)
    ]
    assert as_sets(subsets[:, 0]) == best
    assert_close(rss, [literal.fit(subset)[0] for subset in best], xp.pick(1e-10, 1e-4))
    assert as_sets([selected]) == [min(best, key=lambda s: round(literal.value(s, "bic"), 8))]


def test_branch_and_bound_and_p_values(xp64):
    fit = regx.fit(*problem(40, 14)[:2])
    for found, expected in zip(xp64.on_fit(exhaustive, fit), exhaustive(fit), strict=True):
        assert_close(found, expected, 1e-12)
    selected = xp64.on_fit(by_p_values, fit)
    assert as_sets([selected]) == Literal.of(fit).walk("forward", "p_value")[-1:]


def test_near_collinear_spectra(xp64, reference):
    fit = regx.fit("fat ~ .", reference / "real" / "tecator.csv")
    found, expected = xp64.on_fit(stepwise, replace(fit, _source=None)), stepwise(fit)
    np.testing.assert_array_equal(found["path"], expected["path"])
    assert_close(found["rss"], expected["rss"], 1e-9)


def test_vmap_and_a_refusal_under_jit(jax):
    X, y, _ = problem(9, 5)
    counts = np.array([[1] * 9, [2, 1, 1, 0, 3, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 0, 0, 0]], float)
    fits = [regx.fit(X, y, counts=row) for row in counts]
    batch = jax.tree.map(lambda *arrays: jax.numpy.stack(arrays), *fits)

    def both(fit):
        return [regx.select(fit, method, criterion="cp") for method in ("stepwise", "exhaustive")]

    for place, found in enumerate(jax.jit(jax.vmap(both))(batch)):
        for member, fit in enumerate(fits[:2]):
            assert_close(found.coef[member], both(fit)[place].coef, 1e-10)
        assert found.status.tolist() == [0, 0, regx.Status.NO_RESIDUAL]
        assert np.isnan(found.coef[2]).all()
        with pytest.raises(ValueError, match="use selected and coef"):
            print(found.terms)


def test_float64_on_jax_with_x64_off():
    pytest.importorskip("jax")
    X, y, _ = problem(40, 14)
    found = regx.select(regx.fit(X, y, backend="jax"), "forward", criterion="p_value")
    expected = regx.select(regx.fit(X, y), "forward", criterion="p_value")
    assert_close(np.asarray(pickle.loads(pickle.dumps(found)).coef), expected.coef, 1e-12)
