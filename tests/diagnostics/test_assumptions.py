import numpy as np
import pytest
from scipy import stats

import regx
from regx._backend import distributions, ops_for
from tests import oracle
from tests.diagnostics import twins
from tests.oracle import D8_X, D8_Y, assert_close, with_ones

X, Y, W = oracle.problem(40, 3)
LEVELS = np.eye(4)[np.arange(40) % 4]


def outcomes(*data, **options):
    checks = regx.assumptions(regx.fit(*data, **options)).checks
    return {check.name: check.outcome for check in checks if check.outcome != "passed"}


def table(*data, **options):
    frame = regx.assumptions(regx.fit(*data, **options)).to_frame()
    return frame[["statistic", "p_value", "adjusted_p", "effect"]].to_numpy()


@pytest.mark.parametrize("weights", [None, W * (np.arange(40) % 9 > 0)], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("design", "intercept"),
    [
        pytest.param(X, True, id="ordinary"),
        pytest.param(np.c_[X[:, :2], 2 * X[:, 0], X[:, 2]], True, id="aliased"),
        pytest.param(X, False, id="no constant"),
        pytest.param(np.c_[X, LEVELS], False, id="constant from levels"),
        pytest.param(np.c_[X, np.arange(40) == 5], True, id="leverage 1"),
        pytest.param(np.arange(40.0)[:, None] % 3, True, id="three fitted values"),
    ],
)
def test_awkward_designs_equal_the_twin(design, intercept, weights):
    result = regx.assumptions(regx.fit(design, Y, weights=weights, intercept=intercept))
    twin = twins.assumptions(with_ones(design) if intercept else design, Y, weights)
    twins.assert_assumptions(result, twin, 1e-9)


def test_counts_and_blocks_of_rows_change_nothing():
    X, y, w = oracle.problem(70_001, 4)
    counts = np.random.default_rng(1).integers(0, 3, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    counted = regx.assumptions(regx.fit(X, y, weights=w, counts=counts))
    literal = regx.assumptions(regx.fit(X[rows], y[rows], weights=w[rows]))
    for name in ("statistic", "p_value", "adjusted_p", "effect"):
        assert_close(counted.to_frame()[name], literal.to_frame()[name], 1e-8, name)
    assert_close(counted.qq.observed, literal.qq.observed, 1e-10)
    e = twins.regress(with_ones(X[rows]), y[rows], w[rows])[0]
    assert_close(counted.independence.statistic, np.sum(np.diff(e) ** 2) / (e @ e), 1e-12)
    assert "copies count as neighbours" in counted.notes[-1]


def test_offsets_scales_and_unused_wild_rows_change_nothing():
    x, y = np.round(X * 64) / 64, np.round(Y * 64) / 64  # So that offsets are added exactly
    plain, weighted = table(x, y), table(x, y, weights=W)
    assert_close(table(x + 1.7e9, y + 1e9), plain, 1e-9)
    assert_close(table(x + 2000, y + 2000, dtype="float32"), plain, 1e-4)
    assert_close(table(x * [1e150, 1e-150, 1], y * 1e140), plain, 1e-9)
    assert_close(table(x, y * 1e-140, weights=W * 1e11), weighted, 1e-9)
    wild = np.r_[[[1e120, 0, 0]], x], np.r_[1e130, y]
    assert_close(table(*wild, weights=np.r_[0, W]), weighted, 1e-9)


def test_a_mistyped_response_is_the_outlier():
    outliers = regx.assumptions(regx.fit(X, np.where(np.arange(40) == 3, 1e12, Y))).outliers
    assert (outliers.outcome, outliers.worst, outliers.rows) == ("violated", 3, [3])
    assert outliers.statistic > 1e11
    assert "row 3" in outliers.verdict


@pytest.mark.parametrize(
    ("data", "untested", "why"),
    [
        ((X, 0.1 + 0.3 * X[:, 0]), "cnlio", "perfect"),
        ((X, np.ones(40)), "cnlio", "perfect"),
        ((X[:1], Y[:1]), "cnlio", "too few rows"),
        ((X[:3], Y[:3]), "cnlio", "too few rows"),
        ((X[:5], Y[:5]), "cnlio", "too few rows"),
        ((X[:6], Y[:6]), "nl", "too few rows"),
        ((D8_X, D8_Y), "n", "too few rows"),
        ((X[:, :0], Y), "cl", "no predictors"),
        ((LEVELS[:, 1:], Y), "l", "add nothing"),
        ((np.arange(12) // 2, np.arange(12) // 2 + np.arange(12) % 2), "c", "same size"),
        ((np.arange(40) - 19.5, abs(np.arange(40) - 19.5)), "l", "add nothing"),
    ],
)
def test_an_impossible_test_is_nan_with_its_reason(data, untested, why):
    result = regx.assumptions(regx.fit(*data))
    for check in result.checks:
        missing = check.name[0] in untested
        assert (check.outcome == "untested") == missing, check.name
        assert (np.isnan([check.statistic, check.p_value, check.effect]) == missing).all()
        if missing:
            assert why in check.verdict
            assert check.verdict in result.notes


def test_each_fault_gets_its_verdict_and_a_small_one_in_many_rows_is_slight():
    generator = np.random.default_rng(0)
    x, noise = generator.standard_normal((2, 100_000))
    heavy = generator.standard_t(30, len(x))
    spike = np.arange(len(x)) == 9
    faults = {
        "constant_variance": (noise * np.exp(x / 3), noise * np.exp(x / 50)),
        "normality": (np.exp(noise), heavy),
        "linearity": (noise + x**2 / 3, noise + x**2 / 50),
        "independence": (noise + np.roll(noise, 1) / 2, noise - np.roll(noise, 1) / 30),
        "outliers": (noise + 8 * spike,) * 2,
    }
    for name, (large, small) in faults.items():
        assert outcomes(x[:300], (x + large)[:300])[name] == "violated"
        assert outcomes(x, x + small)[name] == "slight"
    assert outcomes(x, x + faults["linearity"][0])["linearity"] == "violated"
    good = regx.assumptions(regx.fit(x, x + noise))
    assert good.notes == ("No assumption is clearly violated.",)


def test_the_level_applies_to_adjusted_p_values():
    fit = regx.fit(X, Y + X[:, 0] ** 2)
    result = regx.assumptions(fit)
    frame = result.to_frame()
    frame.loc["constant_variance", "p_value"] = stats.chi2.sf(
        result.constant_variance.statistic / result.inflation, 3
    )
    assert_close(frame["adjusted_p"], stats.false_discovery_control(frame["p_value"]), 1e-12)
    least = frame["adjusted_p"].min()
    assert regx.assumptions(fit, level=least * 1.01).violated
    assert not regx.assumptions(fit, level=least * 0.99).violated
    with pytest.raises(ValueError, match="level is 5"):
        regx.assumptions(fit, level=5)


@pytest.mark.parametrize(("rows", "weighted"), [(25, False), (150, True)])
def test_the_tests_and_the_verdict_hold_their_size(rows, weighted):
    X, _, w = oracle.problem(rows, 3)
    noise = np.random.default_rng(2).standard_normal((600, rows)) / np.sqrt(w if weighted else 1)
    weights = w if weighted else None
    results = [regx.assumptions(regx.fit(X, X[:, 0] + e, weights=weights)) for e in noise]
    rejected = [[r.violated, *(check.p_value < 0.05 for check in r.checks)] for r in results]
    excess = np.mean(rejected, axis=0) - 0.05
    if rows < 100:  # Koenker's statistic is conservative on few rows.
        excess[1] = max(excess[1], 0)
    assert (abs(excess) < 0.027).all()  # Three standard errors of 600 draws


def test_a_factor_of_small_groups_raises_no_false_alarm():
    design = np.repeat(np.eye(40)[:, 1:], 3, axis=0)
    noise = np.random.default_rng(3).standard_normal((100, 120))
    results = [regx.assumptions(regx.fit(design, e)) for e in noise]
    assert results[0].inflation == pytest.approx(3 / 2, abs=0.02)
    assert np.mean([r.constant_variance.p_value < 0.05 for r in results]) > 0.4
    assert np.mean([r.constant_variance.violated for r in results]) < 0.05


@pytest.mark.parametrize(("above", "below"), [(1, 1), (2, 5), (40, 50), (1, 97)])
def test_the_exact_tail_keeps_its_digits(above, below):
    # With two distinct values, the form's sign is an F test.
    for ratio in (1e-4, 0.3, 1.1, 50, 1e4):
        form = np.diag(np.r_[np.full(above, 1 / above), np.full(below, -ratio / below)])
        law = stats.f(above, below)
        found = distributions.quadratic_form_two_sided(ops_for({}), form)
        assert_close(found, 2 * min(law.sf(ratio), law.cdf(ratio)), 1e-9)


def test_qq_points_are_few_keep_the_extremes_and_have_a_95_percent_envelope():
    fit = regx.fit(*oracle.problem(20_000, 1)[:2])
    qq, r = regx.assumptions(fit).qq, np.sort(regx.influence(fit).standardized)
    assert len(qq.rank) == 500
    assert (np.diff(qq.rank) > 0).all()
    assert np.array_equal(qq.observed, r[qq.rank - 1])
    assert np.array_equal(qq.observed[:15], r[:15])
    assert np.array_equal(qq.observed[-15:], r[-15:])
    assert_close(qq.theoretical, stats.norm.ppf((qq.rank - 0.5) / 20_000), 1e-12)

    qq = regx.assumptions(regx.fit(X, Y)).qq
    draws = np.sort(np.random.default_rng(0).standard_normal((20_000, 40)))
    for outside in (draws < qq.lower, draws > qq.upper):
        assert (abs(outside.mean(axis=0) - 0.025) < 0.004).all()
