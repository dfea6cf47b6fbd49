from functools import cache

import numpy as np
import pytest

import regx
from tests import oracle
from tests.oracle import assert_close

FIT = regx.fit(oracle.D8_X, oracle.D8_Y)


def with_rare_levels(rows):
    """A factor whose baseline and last level have one row each."""
    X, y, w = oracle.problem(rows, 2)
    level = np.r_[0, 3, np.arange(rows - 2) % 2 + 1]
    return np.column_stack([X, level[:, None] == [1, 2, 3]]), y, w


@cache
def resampling(scheme):
    def run(X, y, w):
        fit = regx.fit(X, y, weights=w)
        xp = fit._ops.xp

        def statistic(batch):
            return xp.concat([batch.coef, batch.rss[:, None], batch.counts], axis=1)

        return regx.resample(fit, scheme, statistic, seed=2, batch=8)

    return run


def check(found, scheme, X, y, w, tolerance):
    counts = scheme.counts(len(y), 2)
    expected = oracle.validation(oracle.with_ones(X), y, counts, w)
    assert np.isnan(expected["coef"]).any()
    assert_close(found[:, :6], expected["coef"], tolerance)
    assert_close(found[:, 6], expected["rss"], tolerance)
    assert np.array_equal(found[:, 7:], counts)


@pytest.mark.parametrize(
    "scheme", [regx.Bootstrap(21), regx.KFold(4, repeats=3)], ids=["draws", "folds"]
)
def test_each_resample_equals_a_literal_refit(xp, scheme):
    if xp.name in ("jax", "jit") and xp.bits == 32 and isinstance(scheme, regx.KFold):
        pytest.skip("slow to compile; the draws cover float32 on jax")
    X, y, w = map(xp.round, with_rare_levels(30))
    check(xp.run(resampling(scheme), X, y, w), scheme, X, y, w, xp.pick(1e-9, 1e-4))


@pytest.mark.parametrize(
    "scheme",
    [
        regx.LeaveOneOut(),
        regx.EvaluationSet(repeats=9),
        regx.Bootstrap(9, groups=np.arange(30) // 2),
    ],
)
def test_other_schemes_equal_literal_refits(scheme):
    X, y, _ = with_rare_levels(30)
    check(resampling(scheme)(X, y, None), scheme, X, y, None, 1e-9)


def test_the_default_is_the_coefficients():
    scheme = regx.Bootstrap(5)
    expected = [regx.fit(oracle.D8_X, oracle.D8_Y, counts=c).coef for c in scheme.counts(8, 0)]
    assert_close(regx.resample(FIT, scheme), expected, 1e-12)


def test_a_statistic_is_never_stale(jax):
    fit, scale = regx.fit(oracle.D8_X, oracle.D8_Y, backend="jax"), [1.0]

    def statistic(batch):
        return scale[0] * batch.rss

    first = regx.resample(fit, regx.KFold(4), statistic)
    scale[0] = 2.0
    assert_close(regx.resample(fit, regx.KFold(4), statistic), 2 * first, 1e-14)


def test_a_statistic_must_give_a_row_for_each_resample():
    with pytest.raises(ValueError, match=r"gave shape \(2,\) for a batch of 5 resamples"):
        regx.resample(FIT, regx.Bootstrap(5), lambda batch: batch.coef[1])
    with pytest.raises(TypeError, match="a function of a batch"):
        regx.resample(FIT, regx.Bootstrap(5), "coef")
