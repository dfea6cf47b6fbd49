import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import regx
from tests.oracle import D8_X, D8_Y, assert_close, problem, refit, with_ones

FROM_R = json.loads((Path(__file__).parent / "from_r.json").read_text())


def skewed(rows=40, seed=0):
    X, y, weights = problem(rows, 3, seed)
    return X, (2 + 0.3 * (y - y.min())) ** 3, weights


def loglik(design, y, lam, weights=None):
    w = np.ones(len(y)) if weights is None else weights
    z = special.boxcox(y, lam)
    errors = z - design @ np.nan_to_num(refit(design, z, w)[0])
    spread = np.sqrt(w @ errors**2 / len(y) / w)
    return stats.norm.logpdf(errors, scale=spread).sum() + (lam - 1) * np.log(y).sum()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_literal_refits(intercept, weighted):
    X, y, weights = skewed()
    weights, design = weights if weighted else None, with_ones(X) if intercept else X
    fit = regx.fit(X, y, weights=weights, intercept=intercept)
    found = regx.boxcox(fit)
    assert_close(found.loglik, [loglik(design, y, lam, weights) for lam in found.grid], 1e-11)
    assert np.isclose(found.profile(1), fit.loglik, 1e-12) == intercept

    def slope(lam):
        return loglik(design, y, lam + 1e-5, weights) - loglik(design, y, lam - 1e-5, weights)

    assert abs(found.lam - optimize.brentq(slope, -2, 2, xtol=1e-12)) < 1e-8
    falls = loglik(design, y, found.lam, weights) - found.profile(found.interval)
    assert_close(falls, [stats.chi2.ppf(0.95, 1) / 2] * 2, 1e-8)
    assert_close(found.scale, stats.gmean(y) if intercept else 1, 1e-13)
    again = regx.fit(
        X, special.boxcox(y / found.scale, found.lam), weights=weights, intercept=intercept
    )
    assert_close(found.fit.coef, again.coef, 1e-11)
    undone = np.nan_to_num(special.inv_boxcox(again.fitted, found.lam))  # 0 beyond its range
    assert_close(found.predict(X), found.scale * undone, 1e-11)


def test_counts_and_weights_of_zero():
    X, y, _ = skewed()
    counts = np.arange(40) % 3
    y[0] = -1  # It takes no part.
    found = regx.boxcox(regx.fit(X, y, counts=counts))
    repeated = regx.boxcox(regx.fit(X.repeat(counts, axis=0), y.repeat(counts)))
    for name in ("lam", "interval", "loglik", "scale", "coef"):
        assert_close(getattr(found, name), getattr(repeated, name), 1e-9, name)


def wide_range(fit):
    found = regx.boxcox(fit, bounds=(-5, 5))
    return found.lam, found.loglik, found.interval, found.rounded


@pytest.mark.slow_to_compile
def test_the_scale_of_y_changes_nothing(xp):
    X, y, _ = skewed()
    expected = regx.boxcox(regx.fit(X, y), bounds=(-5, 5))
    for scale in (1e-6, 1e6):
        fit = regx.fit(X, y * scale, dtype=f"float{xp.bits}")
        lam, profile, interval, rounded = xp.on_fit(wide_range, fit)
        assert_close(profile + 40 * np.log(scale), expected.loglik, xp.pick(1e-11, 1e-4))
        assert_close(
            np.append(interval, lam), [*expected.interval, expected.lam], xp.pick(1e-9, 1e-3)
        )
        assert rounded == xp.round(1 / 3)
        assert_close(regx.boxcox(fit, bounds=(-5, 5)).fit.r2, expected.fit.r2, xp.pick(1e-10, 1e-4))


def test_it_is_the_regression_that_is_made_normal():
    generator = np.random.default_rng(0)
    x = generator.lognormal(size=300)
    y = 5 + 10 * x + generator.standard_normal(300)
    found = regx.boxcox(regx.fit(x, y))
    assert abs(stats.boxcox(y)[1]) < 0.6
    assert abs(found.lam - 1) < 0.02
    assert found.rounded == 1


@pytest.mark.parametrize("lam", [0, 0.5, 0.37])
def test_a_power_that_fits_perfectly(lam):
    found = regx.boxcox(regx.fit(D8_X, special.inv_boxcox(0.4 * D8_X, lam)))
    assert abs(found.lam - lam) < 1e-9
    assert_close(found.rounded, np.nan if lam == 0.37 else lam, 0)


def test_a_maximum_at_the_edge():
    found = regx.boxcox(regx.fit(*skewed()[:2]), bounds=(0.8, 2))
    assert found.at_edge
    assert found.lam == found.interval[0] == 0.8
    assert "edge of the range" in str(pickle.loads(pickle.dumps(found)))
    assert not regx.boxcox(regx.fit(*skewed()[:2])).at_edge


def test_predictions_beyond_the_inverse():
    fit = regx.fit(D8_X, D8_Y)
    assert regx.boxcox(fit, lam=0.5).predict([-50]) == 0
    assert np.isnan(regx.boxcox(fit, lam=-1).predict([50]))


def test_refusals():
    data = {"x": D8_X, "y": D8_Y - 1.9, "name": list("abcdefgh")}
    with pytest.raises(ValueError, match="positive response, but y is 0 or less in rows a, b"):
        regx.boxcox(regx.fit("y ~ x", data))
    for X, y in ((np.eye(8), D8_Y), (D8_X, np.full(8, 3.0))):
        with pytest.raises(ValueError, match="fits every power of the response exactly"):
            regx.boxcox(regx.fit(X, y))
    assert regx.select(regx.boxcox(regx.fit(np.eye(8), D8_Y), lam=0), max_terms=1).terms == ("x1",)
    fit = regx.fit(D8_X, D8_Y)
    with pytest.raises(ValueError, match=r"bounds is \(2, -2\)"):
        regx.boxcox(fit, bounds=(2, -2))
    with pytest.raises(ValueError, match="lam is nan"):
        regx.boxcox(fit, lam=np.nan)
    with pytest.raises(TypeError, match="boxcox cannot follow a Selection"):
        regx.boxcox(regx.select(fit))


def test_criteria_carry_the_jacobian():
    X, y, _ = skewed()
    fit = regx.fit(X, y)
    found = regx.compare(fit, regx.boxcox(fit, lam=1), regx.boxcox(fit, lam=0))
    assert_close(found.aic[1], fit.aic, 1e-12)
    assert_close(found.aic[2] - found.aic[0], 2 * (fit.loglik - loglik(with_ones(X), y, 0)), 1e-10)
    assert np.isnan(found.p_value).all()


def test_the_gradient_at_zero(jax):
    X, y, _ = skewed()
    found = regx.boxcox(regx.fit(X, y))._map_arrays(jax.numpy.asarray)
    for lam in (0.0, 1e-9, 0.7):
        rise = [loglik(with_ones(X), y, lam + step) for step in (1e-5, -1e-5)]
        assert_close(jax.grad(found.profile)(lam), (rise[0] - rise[1]) / 2e-5, 1e-7)


def test_the_interval_has_its_coverage():
    generator, x = np.random.default_rng(0), np.linspace(0, 6, 100)
    covered = []
    for _ in range(300):
        y = (3 + x + 0.5 * generator.standard_normal(100)) ** 2
        low, high = regx.boxcox(regx.fit(x, y), points=17).interval
        covered.append(low < 0.5 < high)
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("expected", FROM_R["models"], ids=lambda model: model["file"])
def test_against_r(expected, reference):
    found = regx.boxcox(regx.fit(expected["formula"], reference / expected["file"]))
    profile = found.profile(np.arange(-2, 2.1, 0.5))
    assert np.ptp(profile - expected["profile"]) < 1e-8  # MASS leaves out a constant.
    assert abs(found.lam - expected["lam"]) < 1e-7  # optimize() is good to about √eps.
    assert_close(found.interval, expected["interval"], 1e-7)
    if "gala" in expected["file"]:
        assert np.round([found.lam, *found.interval], 4).tolist() == [0.3177, 0.1045, 0.5221]
        assert found.rounded_name == "the cube root"


def test_intervals_are_turned_back():
    X, y, _ = skewed()
    best = regx.select(regx.boxcox(regx.fit(X, y), lam=0), max_terms=2)
    found = best.predict_interval(X[:4], level=0.8)
    expected = regx.fit(X[:, best.selected], np.log(y)).predict_interval(
        X[:4, best.selected], level=0.8
    )
    for name in ("mean", "lower", "upper"):
        assert_close(getattr(found, name), np.exp(getattr(expected, name)), 1e-11)
