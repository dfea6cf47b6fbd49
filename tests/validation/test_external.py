import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import D8_X, D8_Y, assert_close, problem, with_ones
from tests.selection.literal import table


def scored(fit, X, y):
    return regx.external(fit, X, y)


@pytest.mark.slow_to_compile
def test_the_worked_example(xp):
    fit = regx.fit(np.arange(1, 6), np.arange(1, 6), dtype=f"float{xp.bits}")
    found = xp.on_fit(scored, fit, [3.5, 4.5, 6], [3.0, 5, 7])
    figures = (
        found.q2_f1,
        found.q2_f2,
        found.q2_f3,
        found.ccc,
        found.slope_y_on_f,
        found.slope_f_on_y,
    )
    assert_close(np.array(figures), [0.925, 0.8125, 0.75, 0.869565, 1.094891, 0.903614], 1e-6)
    assert_close(found.leverage, 0.2 + np.array([0.5, 1.5, 3]) ** 2 / 10, 1e-6)
    assert found.checks.tolist() == [True] * 4


def test_a_perfect_correlation_is_not_a_good_prediction():
    found = regx.external(regx.fit(D8_Y, 2 * D8_Y + 10), D8_Y, D8_Y)
    assert round(float(found.q2_f2), 2) == -30.23
    assert_close(found.r2, 1.0, 1e-12)
    assert not found.golbraikh_tropsha


def test_the_domain_is_that_of_the_selected_columns():
    X, y, _ = problem(60, 6)
    best = regx.select(regx.boxcox(regx.fit(X[:40], np.exp(y[:40] / 5))), max_terms=2)
    X[41, best.selected], X[42, ~best.selected] = 20, 20
    found = regx.external(best, X[40:], np.exp(y[40:] / 5))
    old, new = with_ones(X[:40, best.selected]), with_ones(X[40:, best.selected])
    leverage = np.sum(new @ np.linalg.inv(old.T @ old) * new, axis=1)
    assert_close(found.leverage, leverage, 1e-10)
    np.testing.assert_array_equal(found.in_domain, leverage <= 9 / 40)
    assert found.in_domain[1:3].tolist() == [False, True]
    assert_close(found.predicted, best.predict(X[40:]), 0)


def test_a_ridge_has_a_domain_with_more_columns_than_rows():
    X, y, _ = problem(12, 30)
    model = regx.ridge(regx.fit(X, y), 5.0)
    hat = np.array([regx.ridge(regx.fit(X, e), 5.0).fitted for e in np.eye(12)])
    found = regx.external(model, X, y)
    assert_close(found.leverage, (hat**2).sum(axis=0), 1e-10)
    assert_close(found.leverage_cutoff, 3 * found.leverage.mean(), 1e-10)


def test_a_table_with_missing_cells(tmp_path):
    data = table().assign(y=lambda d: np.exp(d.y))
    fit, new = regx.fit("log(y) ~ a + f", data[:50]), data[50:].copy()
    new.loc[52, "y"] = new.loc[55, "a"] = np.nan
    found, whole = regx.external(fit, new[new.columns[::-1]]), new.dropna()
    assert (found.n_scored, found.n_unscored) == (28, 2)
    assert "rows 52, 55" in " ".join(found.notes)
    assert_close(found.rmse, np.sqrt(np.mean((np.log(whole.y) - fit.predict(whole)) ** 2)), 1e-12)
    new.to_csv(tmp_path / "new.csv", index=False)
    assert_close(regx.external(fit, tmp_path / "new.csv").ccc, found.ccc, 1e-12)
    with pytest.raises(ValueError, match="'y'"):
        regx.external(fit, new.drop(columns="y"))


def test_refusals():
    fit = regx.fit(D8_X, D8_Y)
    with pytest.raises(TypeError, match="external\\(model, X_new, y_new\\)"):
        regx.external(fit, D8_X)
    with pytest.raises(ValueError, match="y_new has NaN at row 1"):
        regx.external(fit, [1, 2], [1, np.nan])
    X = pd.DataFrame({"x": D8_X})
    for model in (fit, regx.fit(X, D8_Y)):
        with pytest.raises(ValueError, match="different indexes"):
            regx.external(model, X, pd.Series(D8_Y)[::-1])
