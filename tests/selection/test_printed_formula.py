"""A selection is the fit of its printed formula, however its terms were coded in the full model."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close

CODING = Path(__file__).with_name("coding.csv")
VARIABLES = ("a", "b", "C(c, contr.sum)", "x", "z", "poly(u, 2)")
SEARCHES = [
    *((m, c) for m in ("stepwise", "backward", "exhaustive") for c in ("aic", "cp", "press")),
    *(("forward", c) for c in ("bic", "aicc", "r2_adj", "p_value", None)),
    ("backward", "p_value"),
]
RECODED = ["y ~ 0 + a + b + x", "y ~ a + b + a:x + b:x", "y ~ a:c + b:c + x"]


def table(seed=0, rows=90):
    """y depends on b, x and c, so a leaves."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.normal(size=rows) for name in "xzu"})
    for name, levels in (("a", "pqr"), ("b", "stv"), ("c", "mn")):
        data[name] = rng.permutation(np.resize(list(levels), rows))
    step = data.b.map({"s": 1.0, "t": -1.0, "v": 2.5}).astype(float)
    data["y"] = 15 + step * (1 + data.x + (data.c == "m")) + rng.normal(size=rows) / 2
    return data.assign(w=rng.uniform(0.5, 2, rows))


def assert_same_fit(found, expected):
    assert (found.names, found.rank) == (expected.names, expected.rank)
    assert_close(found.coef, expected.coef, 1e-9)
    assert_close(found.rss, expected.rss, 1e-10)


def assert_printed(best, data, **options):
    printed = regx.fit(best.fit.formula, data, **options)
    assert_same_fit(best.fit, printed)
    assert_close(best.coef[best.coef != 0], printed.coef, 1e-8)
    assert tuple(np.array(best.names)[best.coef != 0]) == printed.names
    assert_close(best.fitted, printed.fitted, 1e-9)
    return printed


def test_the_steps_are_those_of_r():
    best = regx.select(regx.fit("y ~ a + b + a:x + b:x", CODING, weights="w"))
    assert best.score == pytest.approx(5.02, abs=0.005)
    assert best.score == pytest.approx(assert_printed(best, CODING, weights="w").aic)
    best = regx.select(regx.fit("y ~ 0 + a + b + x", CODING, weights="w"), "backward")
    assert best.fit.formula == "y ~ 0 + b + x"
    assert best.score == pytest.approx(assert_printed(best, CODING, weights="w").aic)


@pytest.mark.parametrize("seed", range(45))
def test_every_model_on_a_path_is_the_fit_of_its_terms(seed):
    rng, data = np.random.default_rng(seed), table(seed)
    pool = [":".join(parts) for size in (1, 1, 2, 2, 3) for parts in combinations(VARIABLES, size)]
    odds = np.array([1 / (1 + 2 * term.count(":")) for term in pool])
    terms = rng.choice(pool, rng.integers(3, 7), p=odds / odds.sum())
    start, (method, criterion) = rng.choice(["0", "1"]), SEARCHES[seed % len(SEARCHES)]
    weights = rng.choice(["w", None])
    fit = regx.fit(f"y ~ {start} + {' + '.join(terms)}", data, weights=weights)
    best = regx.select(fit, method, criterion=criterion)
    if best.terms or start == "1":
        printed = assert_printed(best, data, weights=weights)
        assert_close(best.predict(data[:5]), printed.predict(data[:5]), 1e-9)
    names, path = np.array([term.name for term in fit._labels.terms]), best.path
    for step in np.flatnonzero(path.reached):
        if (chosen := list(names[path.selected[step]])) or start == "1":
            own = regx.fit(f"y ~ {' + '.join([start, *chosen])}", data, weights=weights)
            assert path.rank[step] == own.rank
            assert_close(path.rss[step], own.rss, 1e-9)
            assert_close(path.press[step], own.press, 1e-7)
            assert_close(path.cp[step], own.rss / fit.sigma**2 + 2 * own.rank - own.n, 1e-7)


@pytest.mark.parametrize("formula", RECODED)
def test_what_follows_a_selection_sees_the_printed_columns(formula):
    data, new = table(), table(1, 12).drop(columns="a")
    best = regx.select(regx.fit(formula, data), "backward", criterion="bic")
    printed = assert_printed(best, data)
    assert len(best.names) > len(regx.fit(formula, data).names)
    assert_close(best.predict(new), printed.predict(new), 1e-10)
    assert_close(best.predict_interval(new).upper, printed.predict_interval(new).upper, 1e-10)
    assert_close(regx.external(best, new).leverage, regx.external(printed, new).leverage, 1e-9)
    shrunk, expected = regx.ridge(best, [0.5, 5]), regx.ridge(printed, [0.5, 5])
    assert_close(shrunk.coef[best.coef != 0], expected.coef, 1e-9)
    assert_close(shrunk.press, expected.press, 1e-9)
    for frozen, own in ((best.frozen, printed), (shrunk.frozen, expected.frozen)):
        assert_close(*(regx.validate(m, regx.KFold(5)).mse for m in (frozen, own)), 1e-9)
    assert_close(*(regx.scramble(m, 9).q2 for m in (best.frozen, printed)), 1e-8)
    assert regx.compare(best, regx.fit(formula, data)).aic[0] == pytest.approx(printed.aic)


@pytest.mark.parametrize("formula", RECODED)
def test_resamples_equal_a_literal_loop(formula):
    data, scheme = table(), regx.KFold(4)

    def made(rows):
        return regx.ridge(regx.select(regx.fit(formula, rows), criterion="bic"), 2.0)

    model, predicted, coef = made(data), np.empty(len(data)), []
    for counts in scheme.counts(len(data)):
        best = made(data[counts > 0]).inner
        printed = regx.fit(best.fit.formula, data[counts > 0])
        predicted[counts == 0] = regx.ridge(printed, 2.0).predict(data[counts == 0])
        coef.append(best.coef)
    assert_close(regx.validate(model, scheme).predicted_by_row, predicted, 1e-9)
    assert_close(regx.resample(model.inner, scheme), coef, 1e-8)


def test_after_boxcox():
    data = table()
    power = regx.boxcox(regx.fit("y ~ a + b + a:x + b:x", data))
    best = regx.select(power, criterion="bic")
    right = best.fit.formula.partition("~")[2]
    assert "a" not in right
    expected = regx.boxcox(regx.fit(f"y ~ {right}", data), lam=power.lam)
    assert_same_fit(best.fit, expected.fit)
    assert_close(best.predict(data), expected.predict(data), 1e-9)
    found, own = (regx.validate(m, regx.KFold(3)).mse for m in (best.frozen, expected))
    assert_close(found, own, 1e-9)


def test_a_report_finds_no_aliased_column():
    best = regx.select(regx.fit("y ~ 0 + a + b + x", table()), "backward", criterion="bic")
    assert best.terms == ("b", "x")
    assert "aliased" not in str(regx.report(best).to_dict()["findings"]).lower()


def test_the_truth_has_no_spare_columns():
    fit = regx.fit("y ~ 0 + a + b + x", table())
    best = regx.select(fit, "backward", criterion=None).frozen
    assert regx.bias_variance(best, truth=fit.coef).bias2[-1] == pytest.approx(0, abs=1e-20)
    with pytest.raises(ValueError, match="coefficients of b change their meaning"):
        regx.bias_variance(best, of="coef")


def test_on_jax(jax):
    data = table()
    best = regx.select(regx.fit(RECODED[0], data, backend="jax"), "backward", criterion="bic")
    assert_printed(best.on_host(), data)


def test_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    data = table()
    data.loc[7, "x"] = np.nan
    fit = regx.fit(RECODED[1], dd.from_pandas(data, npartitions=3), weights="w")
    best = regx.select(fit, criterion="bic")
    printed = regx.fit(best.fit.formula, data, weights="w")
    assert best.terms == ("b", "b:x")
    assert_same_fit(best.fit, printed)
    assert_close(best.predict(data[["b", "x"]]), printed.predict(data), 1e-9)


@pytest.mark.parametrize(
    "heading", ["dose [mg]", "a`b", "1", ".", "y ~ x", "log(z)", "class", "2x"]
)
def test_the_printed_formula_runs_whatever_the_headings(heading):
    data = table()[["y", "x", "z", "b"]].rename(columns={"x": heading, "y": "y~1"})
    best = regx.select(regx.fit("`y~1` ~ .*b + {z + 1}", data), keep="z + 1")
    assert heading in best.terms
    assert_same_fit(best.fit, regx.fit(best.fit.formula, data))


def test_no_term_left():
    data = table()
    best = regx.select(regx.fit("y ~ z + u", data), criterion="bic")
    assert best.fit.formula == "y ~ 1"
    assert_printed(best, data)


def test_too_few_contrasts_are_refused():
    fit = regx.fit("y ~ 0 + a + C(b, [[1], [0], [-1]])", table())
    with pytest.raises(ValueError, match="too few contrasts"):
        regx.select(fit)
