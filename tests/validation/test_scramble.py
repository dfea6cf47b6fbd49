from dataclasses import replace

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem
from tests.validation.test_procedures import PROCEDURES, plain, wide, with_factors


def assert_scrambled(fit, procedure):
    found = regx.scramble(procedure(fit), 9, seed=2, batch=4)
    X, y = fit._factor.design.columns[:, 1:], fit._factor.response.values
    assert (np.sort(found.orders()) == np.arange(len(y))).all()
    fits = [regx.fit(X, y[order], weights=fit.weights) for order in (*found.orders(), slice(None))]
    models = [procedure(replace(each, _labels=fit._labels)) for each in fits]
    r2, q2 = np.array([[(final := getattr(m, "fit", m)).r2, final.q2] for m in models]).T
    np.testing.assert_allclose([*found.r2, found.observed_r2], r2, 1e-7, 1e-12)
    np.testing.assert_allclose([*found.q2, found.observed_q2], q2, 1e-7, 1e-12)
    assert_close(found.p_value, np.sum(q2 >= q2[-1]) / 10 + 0 * q2[-1], 1e-12)
    return found


@pytest.mark.parametrize("name", PROCEDURES)
def test_against_a_loop(name):
    assert_scrambled(plain(), PROCEDURES[name])
    assert_scrambled(with_factors(), PROCEDURES[name])
    if name in ("forward to 3", "ridge", "exhaustive"):
        assert_scrambled(wide(), PROCEDURES[name])


def test_a_plain_fit_whose_unused_rows_stay():
    X, y, weights = problem(20, 3)
    weights[[2, 9]] = 0
    found = assert_scrambled(regx.fit(X, y, weights=weights), lambda fit: fit)
    assert (found.orders()[:, [2, 9]] == [2, 9]).all()
    assert len(np.unique(found.orders(), axis=0)) == 9
    assert "y-scrambling: 9 permutations, seed 2" in str(found)


def scrambled(fit):
    return regx.scramble(regx.select(fit, "forward", criterion=None, max_terms=2), 7).q2


@pytest.mark.slow_to_compile
def test_every_lane(xp):
    X, y, _ = problem(14, 25)
    found = xp.on_fit(scrambled, regx.fit(X, y, dtype=f"float{xp.bits}"))
    assert_close(found, scrambled(regx.fit(X, y)), xp.pick(1e-10, 1e-3))
