import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close, problem, refit, with_ones

FROM_R = json.loads((Path(__file__).parent / "boot_from_r.json").read_text())


def test_cases_are_refits_and_the_jackknife_is_literal():
    X, y, weights = problem(20, 2)
    found = regx.bootstrap_coef(regx.fit(X, y, weights=weights), 50, seed=3)
    counts = regx.Bootstrap(50).counts(20, 3)
    assert_close(found.draws, [refit(with_ones(X), y, weights * c)[0] for c in counts], 1e-10)
    deleted = np.array([refit(with_ones(X), y, weights * c)[0] for c in 1 - np.eye(20)])
    moves = deleted.mean(axis=0) - deleted
    assert_close(found.acceleration, (moves**3).sum(0) / 6 / (moves**2).sum(0) ** 1.5, 1e-9)


def test_residual_and_wild_draws_have_their_known_moments():
    X, y, weights = problem(30, 2)
    weights[4] = 0
    fit = regx.fit(X, y + np.exp(2 * np.sin(np.arange(30) ** 2)), weights=weights)
    wild = regx.bootstrap_coef(fit, 100_000, kind="wild")
    assert_close(wild.stderr, regx.robust(fit, "hc0").stderr, 0.005)
    drawn = regx.bootstrap_coef(fit, 100_000, kind="residual")
    spread = np.nanstd(regx.influence(fit).standardized)
    assert_close(drawn.stderr, fit.stderr * spread, 0.005)
    skew = (((drawn.draws - fit.coef) / drawn.stderr) ** 3).mean(axis=0)
    assert abs(drawn.acceleration).max() > 0.01
    np.testing.assert_allclose(drawn.acceleration, skew / 6, atol=0.004)
    assert (abs(drawn.bias) < 0.01 * drawn.stderr).all()


def both_kinds(fit):
    found = [regx.bootstrap_coef(fit, 200, kind=kind, batch=64) for kind in ("residual", "wild")]
    return [(each.draws, each.conf_int()) for each in found]


def cases(fit):
    found = regx.bootstrap_coef(fit, 200)
    return found.stderr, found.conf_int(0.8, "basic")


@pytest.mark.slow_to_compile
def test_every_lane(xp):
    X, y, _ = problem(20, 2)
    fit, expected = regx.fit(X, y, dtype=f"float{xp.bits}"), regx.fit(X, y)
    for found, wanted in zip(xp.on_fit(both_kinds, fit), both_kinds(expected), strict=True):
        for a, b in zip(found, wanted, strict=True):
            assert_close(a, b, xp.pick(1e-11, 1e-4))
    for a, b in zip(xp.on_fit(cases, fit), cases(expected), strict=True):
        assert_close(a, b, xp.pick(1e-11, 1e-4))


@pytest.mark.parametrize("x_of_row_5", [0.3, 999_999_999])
def test_a_draw_gives_each_coefficient_that_it_can_estimate(x_of_row_5):
    data = pd.DataFrame({"f": list("aa" + "b" * 9 + "c" * 9 + "d"), "y": np.sin(np.arange(21))})
    data["x"] = np.where(data.index == 5, x_of_row_5, np.cos(np.arange(21) ** 2))
    found = regx.bootstrap_coef(regx.fit("y ~ f + x", data), 300)
    counts = regx.Bootstrap(300).counts(21, 0)
    has_a, has_d = counts[:, :2].any(axis=1), counts[:, -1] > 0
    known = np.column_stack([has_a, has_a, has_a, has_a & has_d, np.full(300, True)])
    np.testing.assert_array_equal(np.isfinite(found.draws), known)
    refits = regx.resample(regx.fit("y ~ f + x", data), regx.Bootstrap(300))
    assert_close(found.draws[known], refits[known], 1e-8)
    assert "lost rank" in " ".join(found.notes)
    assert np.isfinite(found.conf_int()).all()


@pytest.mark.parametrize("kind", ["cases", "residual", "wild"])
def test_coverage(kind):
    generator, x = np.random.default_rng(1), np.linspace(-1, 1, 80)
    covered = []
    for seed in range(250):
        noise = generator.standard_normal(80) * (1 if kind == "residual" else 0.5 + abs(x))
        found = regx.bootstrap_coef(regx.fit(x, 2 * x + noise), 400, kind=kind, seed=seed)
        ends = np.array([found.conf_int(0.9, m)[1] for m in ("bca", "percentile", "basic")])
        covered.append((ends[:, 0] < 2) & (ends[:, 1] > 2))
    assert (abs(np.mean(covered, axis=0) - 0.9) < 3 * np.sqrt(0.09 / 250)).all()


def test_refusals():
    X, y, _ = problem(8, 2)
    with pytest.raises(ValueError, match="Did you mean 'cases'"):
        regx.bootstrap_coef(regx.fit(X, y), kind="case")
    with pytest.raises(ValueError, match="nothing to draw"):
        regx.bootstrap_coef(regx.fit(X[:3], y[:3]))
    with pytest.raises(ValueError, match="would need about"):
        regx.bootstrap_coef(regx.fit(X, y), 2**30 * 1000, kind="wild")


@pytest.mark.parametrize("expected", FROM_R["models"], ids=lambda model: model["file"])
def test_against_r(expected, reference):
    found = regx.bootstrap_coef(regx.fit(expected["formula"], reference / expected["file"]))
    for name in ("bias", "stderr"):
        assert_close(getattr(found, name), expected[name], 1e-9)
    for method in ("percentile", "basic", "bca"):
        assert_close(found.conf_int(0.9, method), expected[method], 1e-9)
