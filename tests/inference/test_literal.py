"""Each shortcut against the computation that it stands for, and on every lane."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regx
from regx._backend import ops_for
from regx._backend.studentized_range import range_critical, range_upper
from tests import oracle
from tests.inference.test_against_r import DATA, FULL, GAPPY, SMALL
from tests.oracle import assert_close

FIRMS = DATA.firm.to_numpy()


def every_test(fit):
    clustered, serial = regx.robust(fit, "cr2", groups=FIRMS), regx.robust(fit, "hac")
    table, stated = regx.anova(fit), regx.hypothesis(fit, "a, x = 1", errors=clustered)
    found = regx.means(fit, "a", groups=FIRMS)
    return {
        "robust": [clustered.stderr, clustered.p_values, serial.stderr, serial.conf_int()],
        "anova": [table.sum_squares, table.p_values, table.lack_of_fit.sum_squares],
        "in order": [regx.anova(fit, 1, errors=serial).p_values],
        "hypothesis": [stated.estimate, stated.f_statistic, stated.p_value],
        "means": [found.mean, found.stderr, found.pairs.p_values, found.pairs.conf_int()],
    }


def every_null(fit):
    drawn = regx.bootstrap_coef(fit, 40, kind="wild", groups=FIRMS)
    nulls = regx.scramble(fit, 9, groups=FIRMS), regx.scramble(fit, 9, serial=True)
    return {"all": [drawn.conf_int(), *(each.q2 for each in nulls)]}


def third_kind(fit):
    return {"all": [regx.anova(fit, 3).sum_squares]}


@cache
def fitted(formula, bits, gappy=False):
    return regx.fit(formula, GAPPY if gappy else DATA, weights="w", dtype=f"float{bits}")


@pytest.mark.parametrize("function", [every_test, every_null, third_kind])
def test_every_lane_agrees(xp, function):
    case = (FULL, True) if function is third_kind else (SMALL, False)
    found = xp.on_fit(function, fitted(case[0], xp.bits, case[1]))
    for name, values in function(fitted(case[0], 64, case[1])).items():
        for own, expected in zip(found[name], values, strict=True):
            assert_close(own, expected, xp.pick(1e-9, 2e-3), name)


@pytest.mark.parametrize("sizes", [[3] * 30, [1, 2, 40, 47], [1] * 90], ids=str)
def test_cr3_leaves_out_each_group(sizes):
    X, y, w = oracle.problem(90, 3)
    groups = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    fit = regx.fit(X, y, weights=w)
    moves = [regx.fit(X, y, weights=w * (groups != g)).coef - fit.coef for g in range(len(sizes))]
    found = regx.robust(fit, groups=groups)
    assert_close(found.cov, np.transpose(moves) @ moves, 1e-10)
    assert (found.kind, found.df_resid, found.n_groups) == ("cr3", len(sizes) - 1, len(sizes))


@pytest.mark.parametrize("kind", ["cr1", "cr2", "cr3"])
def test_very_uneven_groups_and_counts_are_as_the_longer_table(kind):
    X, y, w = oracle.problem(3000, 2)
    groups, counts = np.minimum(np.arange(3000) // 4, 200), np.arange(3000) % 3
    long = np.repeat(np.arange(3000), counts)
    found = regx.robust(regx.fit(X, y, weights=w, counts=counts), kind, groups=groups)
    expected = regx.robust(regx.fit(X[long], y[long], weights=w[long]), kind, groups=groups[long])
    assert len(found._errors.bands) > 1
    for field in ("cov", "df_resid", "p_values"):
        assert_close(getattr(found, field), getattr(expected, field), 1e-9, field)


def test_clustered_errors_have_a_derivative(jax):
    X, y, _ = oracle.problem(90, 2)

    def stderr(step):
        return regx.robust(regx.fit(X + step * X[::-1], y), "cr2", groups=FIRMS).stderr[1]

    assert_close(jax.grad(stderr)(0.0), (stderr(1e-6) - stderr(-1e-6)) / 2e-6, 1e-6)


@pytest.mark.parametrize("coding", ["contr.sum", "contr.helmert", "contr.treatment('top')"])
@pytest.mark.parametrize("data", [DATA, GAPPY], ids=["full", "gappy"])
def test_the_third_kind_ignores_the_coding(coding, data):
    plain, coded = (regx.fit(f"y ~ {a}*b + {a}*x", data) for a in ("a", f"C(a, {coding})"))
    assert_close(regx.anova(coded, 3).sum_squares, regx.anova(plain, 3).sum_squares, 1e-10)


def test_what_is_not_estimable_is_nan_with_its_reason():
    fit = regx.fit("y ~ x + I(2*x) + z", DATA)
    table, stated = regx.anova(fit), regx.hypothesis(fit, "x, x + 2*I(2*x), z")
    assert table.df.tolist() == [0, 0, 1]
    assert table.notes[-1].endswith("a column is aliased: x, I(2 * x).")
    assert_close(stated.estimate, [np.nan, *fit.coef[[1, 3]]], 1e-12)
    assert np.isnan(stated.p_value)
    assert "aliased: x = 0." in stated.notes[0]


def test_statements_that_repeat_count_once():
    fit = regx.fit("y ~ b + x", DATA)
    found = regx.hypothesis(fit, "b[T.q] = b[T.r] = `b[T.s]` = 0; b[T.q] = 0")
    assert found.df == 3
    assert_close(found.f_statistic, regx.anova(fit).f_statistic[0], 1e-12)
    assert_close(regx.hypothesis(fit, "b").p_value, found.p_value, 1e-12)
    assert_close(regx.hypothesis(fit, "-(x - 3*x)/4").estimate, [fit.coefficient("x") / 2], 1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: regx.hypothesis(fit, "xx = 0"), "no coefficient 'xx'.*Did you mean 'x'"),
        (lambda fit: regx.hypothesis(fit, "x*z = 1"), "not linear"),
        (lambda fit: regx.hypothesis(fit, "x = 0, x = 1"), "contradict"),
        (lambda fit: regx.hypothesis(fit, [1, 0]), "each of the 5 coefficients"),
        (lambda fit: regx.means(fit, "x"), "holds numbers"),
        (lambda fit: regx.means(fit, "b"), "has no column 'b'"),
        (lambda fit: regx.anova(fit, 4), "1, 2 or 3"),
        (lambda fit: regx.anova(fit, errors=regx.robust(regx.fit("w ~ a+x+z", DATA))), "another"),
        (lambda fit: regx.robust(fit, "cr2"), "need groups"),
        (lambda fit: regx.robust(fit, "hc3", groups="firm"), "take no groups"),
        (lambda fit: regx.robust(fit, groups=np.zeros(90)), "at least two"),
        (lambda fit: regx.robust(fit, lags=90), "less than the 90 rows"),
        (lambda fit: regx.bootstrap_coef(fit, kind="residual", groups="firm"), "single rows"),
        (lambda fit: fit.coefficient("X"), "Did you mean 'x'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(regx.fit("y ~ a + x + z", DATA))


def test_means_are_averaged_predictions():
    fit = regx.fit("y ~ a*C(dose) + poly(x, 2) + offset(log(z))", DATA)
    grid = pd.MultiIndex.from_product([["low", "mid", "top"], range(5)], names=["a", "dose"])
    grid = grid.to_frame(index=False).assign(x=DATA.x.mean(), z=DATA.z.mean())
    found = regx.means(fit, "dose")
    assert found.levels == (0, 1, 2, 3, 4)
    assert_close(found.mean, fit.predict(grid).reshape(3, 5).mean(axis=0), 1e-12)


@pytest.mark.parametrize(("count", "df"), [(2, 1), (3, 2.5), (6, 30), (40, 5), (100, 2000)])
def test_the_studentized_range(count, df):
    ops, q = ops_for({}), np.array([0, 0.7, 3, 6, 12])
    assert (
        abs(range_upper(ops, q, count, df) - stats.studentized_range.sf(q, count, df)).max() < 1e-7
    )
    assert_close(range_upper(ops, range_critical(ops, 0.9, count, df), count, df), 0.1, 1e-9)


def test_the_nulls_equal_literal_refits():
    X, y, w = oracle.problem(90, 2)
    w[[0, 40]] = 0
    fit, mean = regx.fit(X, y, weights=w), np.average(y, weights=w)
    shifted, mirrored = regx.scramble(fit, 9, serial=True), regx.scramble(fit, 9, groups=FIRMS)
    assert_close(shifted.q2, [regx.fit(X, y[o], weights=w).q2 for o in shifted.orders()], 1e-10)
    used = np.flatnonzero(w)
    assert all((np.roll(o[used], -o[used].argmin()) == used).all() for o in shifted.orders())
    responses = mean + mirrored.signs() * (y - mean)
    assert_close(mirrored.q2, [regx.fit(X, each, weights=w).q2 for each in responses], 1e-10)
    assert (pd.DataFrame(mirrored.signs().T).groupby(FIRMS).nunique() == 1).all(axis=None)


def test_the_bootstrap_of_groups_equals_literal_refits():
    X, y, _ = oracle.problem(90, 2)
    fit, halves = regx.fit(X, y), np.arange(90) % 2
    counts = regx.Bootstrap(8, groups=FIRMS).counts(90, 0)
    drawn = regx.bootstrap_coef(fit, 8, groups=FIRMS)
    assert_close(drawn.draws, [regx.fit(X, y, counts=each).coef for each in counts], 1e-10)
    widths = (np.diff(each.conf_int()) for each in (drawn, regx.robust(fit, groups=FIRMS)))
    assert (next(widths) >= next(widths) - 1e-12).all()
    signs = np.array([[1, 1], [1, -1], [-1, 1]])[:, halves]
    possible = np.array([regx.fit(X, fit.fitted + s * fit.residuals).coef for s in signs])
    draws = regx.bootstrap_coef(fit, 20, kind="wild", groups=halves).draws
    assert (abs(draws[:, None] - possible).max(axis=2).min(axis=1) < 1e-10).all()


def test_unrelated_series_seldom_look_related():
    generator, rejected = np.random.default_rng(3), []
    for _ in range(150):
        data = generator.normal(size=(200, 2))
        for place in range(1, 200):
            data[place] += 0.85 * data[place - 1]
        fit = regx.fit(data[50:, 0], data[50:, 1])
        tests = regx.robust(fit, "hac").p_values[1], regx.scramble(fit, 99, serial=True).p_value
        rejected.append(np.array([fit.p_values[1], *tests]) <= 0.05)
    usual, *allowing = np.mean(rejected, axis=0)
    assert usual > 0.3
    assert max(allowing) <= 0.08


def test_the_errors_of_petersens_firms(reference):
    fit = regx.fit("y ~ x", reference / "diagnosis/Petersen_by_year.csv")
    assert round(float(regx.robust(fit, "cr1", groups="firm").stderr[1]), 4) == 0.0506


def test_names_that_differ_only_in_spaces_or_signs():
    data = DATA.assign(**{"x z": DATA.w, "xz": DATA.dose, "x-z": DATA.flag})
    fit = regx.fit("y ~ x + z + `x z` + xz + `x-z`", data)
    found = regx.hypothesis(fit, "xz, x z, x-z, `x`-`z`, x - z").estimate
    assert_close(found, [*fit.coef[[4, 3, 5]], *[fit.coef[1] - fit.coef[2]] * 2], 1e-14)


@pytest.mark.parametrize("term", ["t", "I(z > 1)"])
def test_true_and_false_are_a_factor_in_the_third_kind(term):
    data = DATA.assign(t=DATA.z > 1)
    found, expected = (regx.anova(regx.fit(f"y ~ a*{t}", data), 3) for t in (term, "C(t)"))
    assert_close(found.sum_squares, expected.sum_squares, 1e-10)


def test_means_ignore_the_order_of_the_rows_and_those_of_no_weight():
    extra = pd.concat([DATA[::-1], DATA[:3].assign(x=1e3, w=0.0)], ignore_index=True)
    fits = (regx.fit("y ~ a + C(x > -3) + x", data, weights="w") for data in (DATA, extra))
    assert_close(*(regx.means(fit, "a").mean for fit in fits), 1e-9)


def test_the_errors_of_shuffled_rows_are_refused():
    errors = regx.robust(regx.fit("y ~ x", DATA.sample(frac=1, random_state=0)), groups="firm")
    with pytest.raises(ValueError, match="another fit"):
        regx.anova(regx.fit("y ~ x", DATA), errors=errors)


def test_a_batch_from_vmap(jax):
    X, y, _ = oracle.problem(90, 2)

    def results(y):
        fit = regx.fit(X, y)
        return regx.anova(fit, groups=FIRMS), regx.robust(fit, "hac"), regx.resistant(fit)

    for found, expected in zip(jax.vmap(results)(np.stack([y, y**2])), results(y**2), strict=True):
        assert_close(found.p_values[1], expected.p_values, 1e-5)
