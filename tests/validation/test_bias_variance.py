import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem, with_ones

TRUTH = np.array([2, 3.0, -1.5, 0.6, 0.0])


def example(noise=1.0, seed=0):
    X, _, weights = problem(30, 4)
    errors = np.random.default_rng(seed).standard_normal(30) / np.sqrt(weights)
    return X, with_ones(X) @ TRUTH + noise * errors, weights


def moments(coef, X, weights, of):
    """bias² and variance from (simulations, complexities, coefficients)."""
    metric = np.eye(5) if of == "coef" else with_ones(X).T * np.sqrt(weights / 30)
    errors = (coef - TRUTH) @ metric
    return (errors.mean(axis=0) ** 2).sum(axis=1), errors.var(axis=0, ddof=1).sum(axis=1)


@pytest.mark.parametrize("of", ["prediction", "coef"])
def test_closed_forms_match_a_simulation(of):
    X, y, weights = example()
    fit, penalties = regx.fit(X, y, weights=weights), [0.0, 3.0, 30.0]
    chosen = regx.select(fit, "forward", criterion=None)
    noise = np.random.default_rng(1).standard_normal((200_000, 30)) / np.sqrt(weights)
    responses = with_ones(X) @ TRUTH + noise

    def subset(mask):
        return np.linalg.pinv(with_ones(X * mask) * np.sqrt(weights)[:, None]) * np.sqrt(weights)

    # Ridge is linear in y, so fitting each row's indicator gives its matrix.
    shrunk = [regx.ridge(regx.fit(X, e, weights=weights), penalties).coef_path for e in np.eye(30)]
    for model, maps in (
        (chosen.frozen, np.array([subset(mask) for mask in chosen.path.selected])),
        (regx.ridge(fit, penalties), np.moveaxis(shrunk, 0, 2)),
    ):
        found = regx.bias_variance(model, of=of, truth=TRUTH, sigma=1)
        bias2, variance = moments(np.moveaxis(maps @ responses.T, 2, 0), X, weights, of)
        np.testing.assert_allclose(found.bias2, bias2, rtol=0.01, atol=1e-4)
        np.testing.assert_allclose(found.variance, variance, rtol=0.015)
        assert_close(found.mse, found.bias2 + found.variance, 1e-14)
        assert not found.simulated


@pytest.mark.parametrize("intercept", [True, False])
def test_against_the_full_fit_it_is_cp(intercept):
    X, y, weights = example()
    fit = regx.fit(X, y, weights=weights, intercept=intercept)
    best = regx.select(fit, "exhaustive")
    found = regx.bias_variance(best.frozen)
    assert_close(found.mse * 30 / fit.sigma**2, best.path.cp, 1e-9)
    assert "against the full fit" in str(found)


@pytest.mark.parametrize("truth", [TRUTH, None])
@pytest.mark.parametrize("of", ["prediction", "coef"])
def test_where_the_choice_is_certain_the_simulation_is_the_closed_form(of, truth):
    X, y, weights = example(noise=0.01)
    chosen = regx.select(regx.fit(X, y, weights=weights), "forward", criterion=None)
    fixed = regx.bias_variance(chosen.frozen, of=of, truth=truth)
    found = regx.bias_variance(chosen, of=of, truth=truth, simulations=20_000)
    np.testing.assert_allclose(found.variance, fixed.variance, rtol=0.04)
    np.testing.assert_allclose(found.bias2, fixed.bias2, rtol=0.002, atol=0.03 * fixed.variance[-1])


def test_a_repeated_choice_matches_a_loop_and_adds_variance():
    X, y, weights = example(noise=4)
    chosen = regx.select(regx.fit(X, y, weights=weights), "exhaustive")
    found = regx.bias_variance(chosen, truth=TRUTH, sigma=4, simulations=5000)
    fits = (regx.fit(X, example(4, seed)[1], weights=weights) for seed in range(300))
    coef = [[regx.select(fit, "exhaustive", criterion=None, max_terms=2).coef] for fit in fits]
    bias2, variance = moments(np.array(coef), X, weights, "prediction")
    assert_close(found.variance[2], variance[0], 0.06)
    assert_close(found.mse[2], bias2[0] + variance[0], 0.06)
    assert found.variance[2] > 1.3 * regx.bias_variance(chosen.frozen, sigma=4).variance[2]


def curves(fit):
    chosen = regx.select(fit, "forward")
    return [regx.bias_variance(m, simulations=20).mse for m in (chosen, chosen.frozen)]


@pytest.mark.slow_to_compile
def test_every_lane(xp):
    X, y, _ = example()
    found = xp.on_fit(curves, regx.fit(X, y, dtype=f"float{xp.bits}"))
    assert_close(np.array(found), curves(regx.fit(X, y)), xp.pick(1e-10, 1e-3))


def test_refusals():
    X, y, _ = problem(6, 9)
    fit = regx.fit(X, y)
    with pytest.raises(TypeError, match="pass a result of select or ridge"):
        regx.bias_variance(fit)
    with pytest.raises(ValueError, match="pass truth= and sigma="):
        regx.bias_variance(regx.ridge(fit))
    with pytest.raises(ValueError, match="the 10 coefficients, intercept first"):
        regx.bias_variance(regx.ridge(fit), truth=np.ones(9))
    assert np.isfinite(regx.bias_variance(regx.ridge(fit), truth=np.ones(10), sigma=1).mse).all()
