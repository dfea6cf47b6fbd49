"""Seeded properties on generated designs, against arithmetic with many digits."""

import numpy as np
import pytest

import regx
from tests import oracle
from tests.oracle import assert_close

SEEDS = range(12)


def design(seed, rows=None):
    """Collinear columns in unlike units, with offsets; small, or large enough for the shortcuts."""
    generator = np.random.default_rng(seed)
    rows, columns = rows or generator.choice([15, 40, 1500]), generator.integers(2, 6)
    rotation = np.linalg.qr(generator.standard_normal((columns, columns)))[0]
    X = generator.standard_normal((rows, columns)) * np.logspace(0, -(seed % 6), columns) @ rotation
    y = (
        1
        + X @ generator.standard_normal(columns)
        + generator.standard_normal(rows) * 10.0 ** -(seed % 5)
    )
    X = (X + generator.choice([0, 100], columns)) * 10.0 ** generator.integers(-6, 7, columns)
    return X, y, generator.uniform(0.1, 3, rows) if seed % 2 else None, generator


def invariants(X, y, weights, order=slice(None)):
    fit = regx.fit(X, y, weights=weights)
    rows = regx.influence(fit)
    return np.r_[fit.rank, fit.rss, fit.press, rows.leverage[order], rows.studentized[order]]


@pytest.mark.parametrize("seed", SEEDS)
def test_coefficients_and_residuals_match_exact_arithmetic(seed):
    X, y, w, _ = design(seed)
    fit = regx.fit(X, y, weights=w)
    coef, residuals = oracle.exact_refit(
        oracle.with_ones(X), y, np.ones(len(y)) if w is None else w
    )
    tolerance = 1e-14 if len(y) < 100 else 1e-11
    assert (abs(fit.coef - coef) <= tolerance * (abs(coef) + 10 * fit.stderr)).all()
    assert_close(fit.residuals, residuals, tolerance)
    assert regx.influence(fit).leverage.sum() == pytest.approx(fit.rank, rel=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_and_exact_changes_of_columns_change_nothing(seed):
    X, y, w, generator = design(seed)
    # Whole numbers can be scaled, shifted and mixed with no rounding.
    X = np.round(X / abs(X).max(axis=0) * 2**36)
    columns, order = X.shape[1], generator.permutation(len(y))
    mixing = np.eye(columns) + np.triu(generator.integers(-3, 4, (columns, columns)), 1)
    expected = invariants(X, y, w)
    shuffled = invariants(X[order], y[order], w if w is None else w[order], np.argsort(order))
    assert_close(shuffled, expected, 1e-10)
    for changed in (
        X * 3 * 2.0 ** generator.integers(-300, 300, columns),
        X + 2**40,
        X @ mixing[::-1],
    ):
        assert_close(invariants(changed, y, w), expected, 1e-10)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rounded_combination_is_aliased_wherever_it_stands(seed):
    X, y, w, generator = design(seed)
    at = generator.integers(1, X.shape[1] + 1)
    extra = X[:, :at] @ (generator.standard_normal(at) / abs(X[:, :at]).max(axis=0)) + seed
    fit = regx.fit(np.insert(X, at, [float(f"{v:.15g}") for v in extra], axis=1), y, weights=w)
    assert np.flatnonzero(fit.aliased).tolist() == [at + 1]
    assert_close(fit.residuals, regx.fit(X, y, weights=w).residuals, 1e-10)
    assert not np.isnan(fit.predict(fit._factor.design.columns[:, 1:])).any()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scheme", [regx.Bootstrap(6), regx.KFold(5), regx.LeaveOneOut()], ids=repr)
def test_each_resample_equals_an_exact_refit(seed, scheme):
    X, y, w, _ = design(seed, 20)
    X[0, 0] += (0, 1e2, 1e4)[seed % 3] * np.ptp(X[:, 0])  # 1 − h down to about 1e-10 or beyond
    result = regx.validate(regx.fit(X, y, weights=w), scheme, seed=seed)
    w = np.ones(20) if w is None else w
    for counts, error in list(zip(scheme.counts(20, seed), result.mse_by_resample, strict=True))[
        :6
    ]:
        residuals = oracle.exact_refit(oracle.with_ones(X), y, w * counts)[1]
        assert error == pytest.approx(np.mean((w * residuals**2)[counts == 0]), rel=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_rare_levels_and_small_draws_equal_literal_refits(seed):
    generator = np.random.default_rng(seed)
    rows = generator.integers(12, 40)
    X, y, w = oracle.problem(rows, 2, seed)
    level = generator.choice(6, rows, p=[0.06, 0.5, 0.3, 0.06, 0.04, 0.04])[:, None] == np.arange(6)
    X = np.column_stack([X, level, X[:, :1] * level[:, 3:4]])
    for scheme in (regx.Bootstrap(30), regx.KFold(3, repeats=3), regx.LeaveOneOut()):
        expected = oracle.validation(oracle.with_ones(X), y, scheme.counts(rows, seed), w)
        result = regx.validate(regx.fit(X, y, weights=w), scheme, seed=seed)
        oracle.assert_validation(result, expected, 1e-9)


def test_float32_is_about_as_accurate_as_a_float32_qr_refit():
    from scipy.linalg import qr, solve_triangular  # numpy's would work in float64.

    ratios = []
    for seed in range(30):
        X, y, _ = oracle.problem((60, 3000)[seed % 2], 5, seed)
        X[:, 1] = X[:, 0] + X[:, 1] * 10.0 ** -(seed % 3)
        X, y, scheme = X.astype("float32"), y.astype("float32"), regx.Bootstrap(8)
        counts, A = scheme.counts(len(y), 0), oracle.with_ones(X).astype("float32")
        true, by_qr = oracle.validation(A.astype(float), y.astype(float), counts), []
        for row in counts:
            Q, R = qr(A.repeat(row, axis=0), mode="economic")
            by_qr.append(np.mean((y - A @ solve_triangular(R, Q.T @ y.repeat(row)))[row == 0] ** 2))
        found = regx.validate(regx.fit(X, y), scheme).mse_by_resample
        ours, theirs = (abs(mse / true["mse_by_resample"] - 1).max() for mse in (found, by_qr))
        ratios.append(ours / theirs)
    assert np.median(ratios) < 1.5
    assert max(ratios) < 10
