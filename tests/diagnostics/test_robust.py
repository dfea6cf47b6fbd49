import numpy as np
import pytest

import regx
from tests import oracle
from tests.diagnostics import twins
from tests.oracle import assert_close, with_ones

X, Y, W = oracle.problem(20, 2)
FIRST = np.arange(20) == 0


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize(
    ("design", "y", "options"),
    [
        pytest.param(X, Y, {"weights": W * ~FIRST, "counts": np.arange(20) % 3}, id="counts"),
        pytest.param(X, Y, {"intercept": False}, id="no intercept"),
        pytest.param(X + 1.7e9, Y + 1e9, {}, id="offsets"),
        pytest.param(X * [1e100, 1e-100], Y, {"weights": W * 1e11}, id="scales"),
        pytest.param(np.where(np.outer(FIRST, [0, 1]), 999999999, X), Y, {}, id="wild x"),
        pytest.param(X, np.where(FIRST, 1e12, Y), {}, id="wild y"),
    ],
)
def test_standard_errors_equal_exact_arithmetic(design, y, options, kind):
    result = regx.robust(regx.fit(design, y, **options), kind)
    design = with_ones(design) if options.get("intercept", True) else design
    units = abs(design).max(axis=0)
    units = 2.0 ** np.round(np.log2(units))
    cov = twins.sandwich(design / units, y, options.get("weights"), options.get("counts"), kind)
    # A row 1e9 from the others leaves their share of its column in Q with 1e9 times the rounding.
    tolerance = 1e-7 if 999999999 in design else 1e-9
    np.testing.assert_allclose(result.stderr, np.sqrt(cov.diagonal()) / units, rtol=tolerance)


def test_one_groups_huge_errors_do_not_swamp_anothers():
    group = np.arange(20.0) % 2
    y = Y * np.where(group, 1e6, 1)
    found = regx.robust(regx.fit(group, y)).stderr[0]
    assert_close(found, np.sqrt(twins.sandwich(with_ones(group), y)[0, 0]), 1e-9)


def test_leverage_one_spoils_only_the_coefficients_that_depend_on_it():
    fit = regx.fit(np.c_[X, FIRST], Y)
    for kind in ("hc0", "hc3"):
        result = regx.robust(fit, kind)
        assert_close(result.cov[:3, :3], twins.sandwich(with_ones(X)[1:], Y[1:], kind=kind), 1e-10)
        assert "row 0 is 1" in result.notes[0]
        assert result.notes[0].endswith("undefined: x3.")
    for kind in ("hc0", "hc1", "hc2", "hc3"):
        assert np.isnan(regx.robust(fit, kind).stderr).tolist() == [False, False, False, True]


def test_what_is_undefined_is_nan_with_its_reason():
    aliased = regx.robust(regx.fit(np.c_[X[:, 0], 2 * X[:, 0], X[:, 1]], Y))
    assert_close(aliased.stderr, np.insert(regx.robust(regx.fit(X, Y)).stderr, 2, np.nan), 1e-12)
    assert aliased.notes[0].endswith("x2.")
    for data, why in (((X, 0.1 + 0.3 * X[:, 0]), "perfect"), ((X[:2], Y[:2]), "as many")):
        result = regx.robust(regx.fit(*data), "hc0")
        assert np.isnan(result.p_values).all()
        assert why in result.notes[-1]
    group = np.arange(20.0) % 2
    exact = regx.robust(regx.fit(group, np.where(group, Y, 0.0)))
    assert np.isnan(exact.p_values).tolist() == [True, False]
    assert "Intercept is fitted exactly" in exact.notes[0]
    with pytest.raises(ValueError, match="Did you mean 'hc3'"):
        regx.robust(regx.fit(X, Y), "HC3")


def test_hc3_holds_its_size_where_the_plain_test_does_not():
    x = np.random.default_rng(0).standard_normal(100)
    fits = [regx.fit(x, x * e) for e in np.random.default_rng(1).standard_normal((600, 100))]
    assert np.mean([fit.p_values[1] < 0.05 for fit in fits]) > 0.15
    assert abs(np.mean([regx.robust(fit).p_values[1] < 0.05 for fit in fits]) - 0.05) < 0.027
