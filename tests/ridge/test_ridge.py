import json

import mpmath
import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem, with_ones

PENALTIES = np.array([1e-6, 0.3, 5.0, 400.0])


def literal(X, y, weights, counts, penalty, intercept=True):
    """Coefficients, PRESS and df. The scaling is that of all rows, and copies leave together."""
    w, n = weights * counts, counts.sum()
    mean = np.average(X, axis=0, weights=w) * intercept
    spread = np.sqrt(w @ (X - mean) ** 2 / n)
    Z = with_ones((X - mean) / np.where(spread > 1e-9, spread, np.inf))[:, 1 - intercept :]
    prior = np.sqrt(penalty) * np.eye(Z.shape[1])[intercept:]

    def solver(w):
        return np.linalg.pinv(np.vstack([np.sqrt(w)[:, None] * Z, prior]))[:, : len(y)] * np.sqrt(w)

    errors = [y[i] - Z[i] @ solver(w * (np.arange(len(y)) != i)) @ y for i in range(len(y))]
    b = solver(w) @ y
    slopes = b[intercept:] / np.where(spread > 1e-9, spread, np.inf)
    coef = np.append(b[:intercept] - mean @ slopes, slopes)
    return coef, w @ np.square(errors), np.trace(Z @ solver(w)), w @ (y - Z @ b) ** 2


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(25, 6), (10, 30), (8, 7)])
@pytest.mark.parametrize("plain", [True, False])
def test_against_literal_refits(rows, columns, intercept, plain):
    X, y, weights = problem(rows, columns)
    counts = np.arange(rows) % 4
    given = {} if plain else {"weights": weights, "counts": counts}
    if plain:
        weights = counts = np.ones(rows)
    else:
        X[:, 3], X[:, 4] = X[:, 0] - X[:, 1], 7
    found = regx.ridge(regx.fit(X, y, intercept=intercept, **given), PENALTIES)
    coef, press, df, rss = map(
        np.array,
        zip(*(literal(X, y, weights, counts, p, intercept) for p in PENALTIES), strict=True),
    )
    assert_close(found.coef_path, coef, 1e-8)
    assert_close(found.press, press, 1e-8)
    assert_close(found.df, df, 1e-9)
    assert_close(found.gcv[1:], (counts.sum() * rss / (counts.sum() - df) ** 2)[1:], 1e-8)
    assert found.penalty == PENALTIES[press.argmin()]
    assert_close(found.predict(X), with_ones(X)[:, 1 - intercept :] @ coef[press.argmin()], 1e-8)


def path(fit):
    found = regx.ridge(fit)
    return found.press, found.coef, found.penalty


@pytest.mark.slow_to_compile
def test_every_lane_against_scikit_learn(xp):
    from sklearn.linear_model import RidgeCV

    X, y, _ = problem(30, 5)
    press, coef, penalty = xp.on_fit(path, regx.fit(X, y, dtype=f"float{xp.bits}"))
    theirs = RidgeCV(30 * np.logspace(-9, 3, 100), store_cv_results=True).fit(X / X.std(axis=0), y)
    assert_close(press, np.sum(theirs.cv_results_, axis=0), xp.pick(1e-8, 1e-4))
    assert_close(penalty, theirs.alpha_, 1e-6)
    assert_close(coef, [theirs.intercept_, *theirs.coef_ / X.std(axis=0)], xp.pick(1e-9, 1e-4))


def test_no_penalty_is_least_squares_and_many_rows_go_in_blocks():
    X, y, _ = problem(6000, 4)
    fit = regx.fit(X + np.eye(4)[0] * 1e9, y)
    found = regx.ridge(fit, np.linspace(0, 1, 100))
    assert_close(found.coef_path[0], fit.coef, 1e-9)
    assert_close(found.press[0], fit.press, 1e-10)
    assert_close(found.df[0], 5.0, 1e-12)


def test_after_a_selection_it_shrinks_the_selected_columns():
    X, y, _ = problem(30, 8)
    chosen = regx.select(regx.fit(X, y), max_terms=3)
    found, expected = regx.ridge(chosen), regx.ridge(chosen.fit)
    assert_close(found.press, expected.press, 1e-10)
    assert_close(found.coef[1:][chosen.selected], expected.coef[1:], 1e-10)
    assert (found.coef[1:][~chosen.selected] == 0).all()


def test_notes_and_refusals():
    X, y, _ = problem(6, 9)
    fit = regx.fit(X, y)
    found = regx.ridge(fit, [0, 1e-3])
    assert np.isnan(found.press[0])
    assert "PRESS is undefined" in " ".join(found.notes)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["penalty"] == 1e-3
    with pytest.raises(ValueError, match=r"penalties has -1\.0"):
        regx.ridge(fit, [1, -1])
    with pytest.raises(ValueError, match="must be a number or a list"):
        regx.ridge(fit, [])


@pytest.mark.parametrize("wild", [1e4, 1e7])
def test_a_wild_x_is_not_taken_for_a_leverage_of_one(wild):
    X, y, _ = problem(30, 4)
    X[3, 0], ones, penalties = wild, np.ones(30), [1e-9, 1e-6, 1e-2]
    with mpmath.workdps(60):
        Z = mpmath.matrix(with_ones((X - X.mean(axis=0)) / X.std(axis=0)).tolist())
        exact = []
        for penalty in penalties:
            hat = Z * (Z.T * Z + mpmath.diag([0] + [penalty] * 4)) ** -1 * Z.T
            errors = mpmath.matrix(y.tolist()) - hat * mpmath.matrix(y.tolist())
            exact.append(float(sum((errors[i] / (1 - hat[i, i])) ** 2 for i in range(30))))
    for fit in (regx.fit(X, y), regx.fit(X, y, weights=ones)):
        np.testing.assert_allclose(regx.ridge(fit, penalties).press, exact, rtol=1e-7)


def test_a_flat_press_gives_the_least_penalty():
    x = np.eye(8)[3]
    y = np.random.default_rng(1).normal(size=8) + 3 * x
    found = regx.ridge(regx.fit(x, y, intercept=False))
    assert found.penalty == found.penalties[0]
