"""Procedures keep their digits beside a leverage near 1, and among columns that are very alike."""

import numpy as np
import pytest

import regx
from tests.oracle import assert_close


def far_row(distance):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 3))
    y = 9 + X @ [1, 1, -1] + 0.3 * rng.standard_normal(30)
    X[4, 0] = distance
    return X, y


def literal_press(X, y):
    rows = np.arange(len(y))
    return sum((y[i] - regx.fit(X[rows != i], y[rows != i]).predict(X[[i]])[0]) ** 2 for i in rows)


@pytest.mark.parametrize("distance", [1e4, 1e6, 1e8])
def test_one_far_row(distance):
    X, y = far_row(distance)
    fit, press = regx.fit(X, y), literal_press(X, y)
    assert_close(fit.press, press, 1e-6)
    q2 = 1 - press / fit.tss
    for method in ("forward", "backward", "exhaustive"):
        for criterion in ("aic", "press"):
            best = regx.select(fit, method, criterion=criterion, keep=["x1"])
            assert_close(
                1 - best.path.q2[np.nanargmin(abs(best.path.rss - best.fit.rss))],
                literal_press(X[:, best.selected], y) / fit.tss,
                1e-6,
            )
    assert_close(regx.ridge(fit, 0.0).press[0], press, 1e-6)
    for model in (fit, regx.select(fit, keep=["x1", "x2", "x3"]), regx.boxcox(fit, lam=1)):
        found = regx.scramble(model, 19)
        assert_close(found.observed_q2, q2, 1e-6)
        assert np.isfinite(found.p_value)
        order = found.orders()[0]
        assert_close(found.q2[0], 1 - literal_press(X, y[order]) / fit.tss, 1e-6)


def test_near_neighbours_keep_their_rank_in_every_procedure():
    rng, x = np.random.default_rng(0), np.linspace(-3, 3, 500)
    X = np.exp(-0.5 * (x[:, None] - np.linspace(-3, 3, 100)) ** 2)
    fit = regx.fit(X, 3 + np.sin(3 * x) + 0.1 * rng.standard_normal(500))
    assert fit.rss < 5.5
    for model in (regx.boxcox(fit, lam=1), regx.select(fit, "backward")):
        assert np.sum(model.residuals**2) < 1.1 * fit.rss
    assert 500 * regx.validate(regx.boxcox(fit, lam=1), regx.KFold(5)).mse < 1.3 * fit.rss


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("criterion", ["aic", "press"])
@pytest.mark.parametrize(("width", "columns"), [(1, 30), (0.5, 40)])
def test_elimination_from_a_model_that_is_all_but_aliased(dtype, criterion, width, columns):
    rng = np.random.default_rng(1)
    x = rng.uniform(-3, 3, 500)
    X = np.exp(-0.5 * ((x[:, None] - np.linspace(-3, 3, columns)) / width) ** 2)
    fit = regx.fit(X, 3 + np.sin(3 * x) + 0.1 * rng.standard_normal(500), dtype=dtype)
    best = regx.select(fit, "backward", criterion=criterion)
    assert_close(np.sum(best.residuals**2), best.fit.rss, 1e-3)
    assert_close(best.path.press[int(best.n_steps)], best.fit.press, 1e-2)
    assert regx.validate(best, regx.KFold(5)).mse < 0.02  # Twice the noise
