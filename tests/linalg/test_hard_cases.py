"""Inputs on which regression tools give plausible wrong numbers.

Most share one shape and one function, so that jax compiles them once.
"""

from types import SimpleNamespace

import numpy as np
import pytest

import regx
from tests import oracle
from tests.oracle import D8_X, D8_Y, assert_close, assert_validation

ONES, ZEROS, LAST = np.ones(8), np.zeros(8), np.arange(8) == 7
DRAWS = regx.Bootstrap(40)
NEW = np.array([[3.0, 6.0], [3.0, 7.0]])


def _examine(X, y, weights, new):
    fit = regx.fit(X, y, weights=weights)
    return {
        name: getattr(fit, name) for name in ("coef", "stderr", "r2", "r2_adj", "q2", "sigma")
    } | {
        "fit": fit,
        "flags": regx.unusual(fit),
        "predicted": fit.predict(new),
        "loo": regx.validate(fit, regx.LeaveOneOut()),
        "draws": regx.validate(fit, DRAWS),
    }


def examine(xp, x=D8_X, other=ZEROS, y=D8_Y, weights=ONES):
    found = xp.run(_examine, np.column_stack([x, other]), y, weights, NEW)
    return SimpleNamespace(**found, rows=found["flags"].influence)


def assert_d8(xp, found, unit=1.0):
    values = found.coef[1] * unit, found.r2, found.q2, found.rows.cooks_distance[7], found.loo.q2
    assert_close(values, [1.152381, 0.959079, 0.907891, 1.674945, 0.907891], xp.pick(5e-7, 3e-6))
    plain = regx.fit(D8_X, D8_Y)
    assert_close(found.rows.leverage, regx.influence(plain).leverage, xp.pick(1e-14, 1e-6))
    assert_close(found.stderr[1] * unit, plain.stderr[1], xp.pick(1e-14, 1e-6))
    assert_close(found.draws.mse, regx.validate(plain, DRAWS).mse, xp.pick(1e-12, 1e-5))
    assert found.fit.rank == 2


def literal(xp, scheme, x=D8_X, other=ZEROS, y=D8_Y, weights=ONES):
    design = oracle.with_ones(xp.round(np.column_stack([x, other])))
    return oracle.validation(design, xp.round(y), scheme.counts(8, 0), weights)


def test_an_offset_changes_nothing(xp):
    assert_d8(xp, examine(xp, D8_X + xp.pick(1.7e9, 2000)))


@pytest.mark.parametrize("power", [-1, -0.02, 0.03, 1])
def test_units_change_nothing(xp, power):
    unit = 2.0 ** round(power * xp.pick(499, 70))  # up to 1e150, or 1e21
    assert_d8(xp, examine(xp, D8_X * unit), unit)


@pytest.mark.parametrize(
    "other", [2 * D8_X, 0.1 * ONES, 0.1 * D8_X + 1e3], ids=["2x", "constant", "rounded"]
)
def test_the_later_dependent_column_is_aliased(xp, other):
    found = examine(xp, other=other)
    assert_d8(xp, found)
    assert found.fit.aliased.tolist() == [False, False, True]
    assert np.isnan([found.coef[2], found.stderr[2]]).all()
    assert "Aliased, as combinations of earlier columns: x2" in found.fit.notes[0]


def test_only_estimable_rows_are_predicted(xp):
    predicted = examine(xp, other=2 * D8_X).predicted
    assert_close(predicted, [regx.fit(D8_X, D8_Y).predict(3)[0], np.nan], xp.pick(1e-14, 1e-6))


def test_a_row_of_leverage_one(xp):
    found = examine(xp, other=LAST)
    rows = found.rows
    assert rows.leverage[7] == 1
    assert found.flags.high_leverage[7]
    for values in (rows.standardized, rows.studentized, rows.cooks_distance, rows.loo_residuals):
        assert np.array_equal(np.isnan(values), LAST)
    assert np.isnan([found.fit.press, found.q2]).all()
    assert "leverage of row 7 is 1" in found.fit.notes[0]
    assert "leverage of row 7 is 1" in rows.notes[0]
    assert (found.loo.n_scored, found.loo.n_unscored) == (7, 1)
    assert_validation(found.loo, literal(xp, regx.LeaveOneOut(), other=LAST), xp.pick(1e-11, 1e-4))
    assert_validation(found.draws, literal(xp, DRAWS, other=LAST), xp.pick(1e-11, 1e-4))


def test_a_perfect_fit_has_no_outliers(xp):
    found = examine(xp, y=0.1 + 0.3 * D8_X)
    assert (found.r2, found.q2) == (1, 1)
    assert np.isnan([*found.fit.t_values, found.fit.f_statistic]).all()
    assert np.isnan(found.rows.standardized).all()
    assert not (found.flags.outlier | found.flags.influential).any()
    assert "perfect" in found.rows.notes[0]
    assert found.draws.sdep < xp.pick(1e-14, 1e-5)


@pytest.mark.parametrize("value", [0.1, 0.0])
def test_a_constant_response(xp, value):
    found = examine(xp, y=value * ONES)
    assert np.isnan([found.r2, found.q2, found.draws.q2]).all()
    assert_close(found.coef[0], value, xp.pick(1e-15, 1e-7))
    assert any("constant" in note for note in found.fit.notes)


@pytest.mark.parametrize("unit", [1, 1e11])
def test_the_unit_of_weights_changes_nothing(xp, unit):
    found = examine(xp, weights=unit * D8_X)
    assert_close(
        [found.rows.leverage.sum(), found.rows.cooks_distance[7]],
        [2, 2.806568],
        xp.pick(3e-7, 3e-6),
    )
    assert_validation(found.draws, literal(xp, DRAWS, weights=unit * D8_X), xp.pick(1e-11, 1e-4))


def test_a_row_of_weight_zero_is_kept_and_marked(xp):
    found = examine(xp, weights=np.arange(8) > 0)
    assert (found.fit.n, found.fit.df_resid, found.loo.n_scored) == (7, 5, 7)
    assert found.rows.used.tolist() == [False] + [True] * 7
    expected = regx.influence(regx.fit(D8_X[1:], D8_Y[1:])).studentized
    assert_close(found.rows.studentized, np.r_[np.nan, expected], xp.pick(1e-12, 1e-5))
    assert "row 0" in found.fit.notes[0]


def test_a_mistyped_response(xp):
    y = np.where(np.arange(8) == 3, xp.pick(1e12, 1e6), D8_Y)
    found = examine(xp, y=y)
    assert found.flags.outlier.tolist() == (y > 100).tolist()
    assert found.rows.studentized[3] > xp.pick(1e11, 1e5)
    for result, scheme in ((found.loo, regx.LeaveOneOut()), (found.draws, DRAWS)):
        expected, held = literal(xp, scheme, y=y), scheme.counts(8, 0)[:, 3] == 0
        assert_close(result.mse_by_row[3], expected["mse_by_row"][3], xp.pick(1e-14, 1e-6))
        assert_close(
            result.mse_by_resample[held], expected["mse_by_resample"][held], xp.pick(1e-9, 1e-4)
        )


@pytest.mark.parametrize("wild", [1e5, 999999999, 1e20])
def test_a_mistyped_predictor(xp, wild):
    x = np.where(LAST, min(wild, xp.pick(1e20, 1e15)), D8_X)
    found = examine(xp, x)
    assert found.flags.high_leverage[7]
    design, y = oracle.with_ones(xp.round(x)), xp.round(D8_Y)
    for result, scheme in ((found.loo, regx.LeaveOneOut()), (found.draws, DRAWS)):
        assert result.n_unscored == 0
        for counts, error in zip(scheme.counts(8, 0), result.mse_by_resample, strict=True):
            residuals = oracle.exact_refit(design, y, counts)[1][counts == 0]
            assert error == pytest.approx(np.mean(residuals**2), rel=xp.pick(1e-9, 2e-4))


def test_a_missing_timestamp_among_offsets_loses_no_rank(xp):
    x, y = np.where(LAST, 0, D8_X + xp.pick(1.7e9, 1e5)), xp.round(D8_Y + xp.pick(1e5, 100))
    found = examine(xp, x, y=y)
    assert found.loo.n_unscored == found.draws.n_unscored == 0
    for counts, error in zip(DRAWS.counts(8, 0), found.draws.mse_by_resample, strict=True):
        residuals = oracle.exact_refit(oracle.with_ones(x), y, counts)[1][counts == 0]
        assert error == pytest.approx(np.mean(residuals**2), rel=xp.pick(1e-9, 2e-3))


def test_a_wild_row_on_the_line_spoils_no_prediction(xp):
    x, y = (xp.round(np.where(LAST, 999999999, values)) for values in (D8_X, D8_Y))
    coef, residuals = oracle.exact_refit(oracle.with_ones(x), y, ONES)
    found = xp.run(_examine, np.c_[x, ZEROS], y, ONES, NEW * [1, 0])
    assert_close(found["predicted"], [coef @ [1, 3]] * 2, xp.pick(1e-12, 1e-2))
    assert_close(found["sigma"], np.sqrt(residuals @ residuals / 6), xp.pick(1e-12, 1e-2))


def test_rows_left_out_of_a_perfect_fit_keep_their_residuals(xp):
    found = examine(xp, other=LAST, weights=1.0 * (D8_X < 3))
    expected = np.r_[(D8_Y - 0.5 - 0.7 * D8_X)[2:7], np.nan]
    for residuals in (found.fit.residuals, found.rows.loo_residuals):
        assert_close(residuals[2:], expected, xp.pick(1e-12, 1e-4))


def test_a_tiny_value_in_an_absent_column_is_still_unscored(xp):
    other = np.r_[1, xp.pick(1e-8, 1e-4), ZEROS[2:]]
    counts = DRAWS.counts(8, 0)
    assert (
        examine(xp, other=other).draws.n_unscored >= 2 * np.sum(counts[:, :2].sum(axis=1) == 0) > 0
    )


def folds_without_row_3(X, y):
    scored = np.arange(8) == 0
    counts = 1 - np.array([scored | (np.arange(8) == 3)] * 2)
    return regx.validate(regx.fit(X, y), regx.Splits(counts, [scored] * 2)).mse


def test_a_mistyped_response_does_not_touch_folds_that_are_not_trained_on_it(xp):
    y = np.where(np.arange(8) == 3, 1e12, D8_Y)
    assert_close(
        xp.run(folds_without_row_3, D8_X, y), folds_without_row_3(D8_X, D8_Y), xp.pick(1e-11, 1e-4)
    )


def summary(X, y):
    fit = regx.fit(X, y)
    return fit.coef, fit.r2, fit.q2, fit.sigma, fit.r2_adj, fit.rank


@pytest.mark.parametrize("kind", [int, bool])
def test_integers_and_booleans_are_their_float_copies(xp64, kind):
    x = (D8_X % 3).astype(kind)
    for found, expected in zip(xp64.run(summary, x, D8_Y), summary(x * 1.0, D8_Y), strict=True):
        assert_close(found, expected, 1e-13)


@pytest.mark.parametrize("columns", [7, 40])
def test_as_many_columns_as_rows_or_more(xp, columns):
    X = xp.round(np.random.default_rng(0).standard_normal((8, columns)))
    coef, r2, *undefined, rank = xp.run(summary, X, D8_Y)
    assert (rank, r2) == (8, 1)
    assert np.isnan(undefined).all()
    assert_close(coef, oracle.refit(oracle.with_ones(X), D8_Y, ONES)[0], xp.pick(1e-12, 1e-5))


def own_constant(X, y):
    return regx.fit(X, y, intercept=False).r2


def test_a_constant_among_the_columns_centres_r2(xp):
    assert_close(xp.run(own_constant, oracle.with_ones(D8_X), D8_Y), 0.959079, 1e-6)
    levels = np.column_stack([D8_X > 3, D8_X <= 3]) * 1.0
    assert_close(xp.run(own_constant, levels, D8_Y), regx.fit(D8_X > 3, D8_Y).r2, 1e-6)


def tall(X, y):
    fit = regx.fit(X, y)
    return fit.coef, fit.stderr, fit.rss, fit.q2, fit.rank, regx.influence(fit).leverage


@pytest.mark.optimised
def test_float32_keeps_five_digits_over_a_million_rows(xp32):
    X, y, _ = map(xp32.round, oracle.problem(1_000_000, 4))
    for found, expected in zip(xp32.run(tall, X, y), tall(X, y), strict=True):
        assert_close(found, expected, 5e-6)


@pytest.mark.parametrize("kind", ["float32", "float64"])
@pytest.mark.parametrize("rows", [20, 5000, 1_000_000])
def test_the_rank_does_not_depend_on_the_number_of_rows(kind, rows):
    X, y, _ = oracle.problem(rows, 3)
    level = np.arange(rows)[:, None] % 3 == np.arange(3)
    X = np.column_stack([X, 0.3 * X[:, 0] - 7 * X[:, 2] + 50, level, X[:, 1] ** 2]).astype(kind)
    assert np.flatnonzero(regx.fit(X, y.astype(kind)).aliased).tolist() == [4, 7]


def bumps(rows, columns, width=1.0):
    """Neighbouring columns are so alike that the first few are already nearly dependent."""
    generator = np.random.default_rng(0)
    x = generator.uniform(-3, 3, rows)
    X = np.exp(-0.5 * ((x[:, None] - np.linspace(-3, 3, columns)) / width) ** 2)
    return X, np.sin(3 * x) + 0.1 * generator.standard_normal(rows)


@pytest.mark.slow_to_compile
def test_many_near_neighbours_lose_no_real_direction(xp):
    X, y = bumps(500, 100)

    def errors(X, y):
        fit = regx.fit(X, y)
        return fit.rss, regx.ridge(fit, 1e-3).press[0]

    rss, press = xp.run(errors, X, y)
    assert 4.15 < rss < 4.3
    assert press == pytest.approx(4.4774, abs=xp.pick(1e-4, 2e-3))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(500, 400, 1.0), (80, 300, 1.0), (2000, 60, 0.5)])
def test_an_aliased_column_lies_in_the_span_of_the_kept_ones(shape, dtype):
    X, y = (array.astype(dtype) for array in bumps(*shape))
    fit, X = regx.fit(X, y), X.astype(float)
    kept = np.linalg.qr(oracle.with_ones(X)[:, ~fit.aliased])[0]
    left = np.linalg.norm(X - kept @ (kept.T @ X), axis=0) / np.linalg.norm(X, axis=0)
    assert left.max() < 1000 * np.finfo(dtype).eps
