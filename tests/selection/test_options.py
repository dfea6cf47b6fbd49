import json
import pickle

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem
from tests.selection.literal import Literal, table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "foward"}, "Did you mean 'forward'"),
        ({"criterion": "AIC"}, "Did you mean 'aic'"),
        ({"criterion": None}, "'stepwise' cannot use the criterion None"),
        ({"method": "exhaustive", "criterion": "p_value"}, "cannot use the criterion 'p_value'"),
        ({"keep": "x22"}, "keep has 'x22', which is not a term.*Did you mean 'x2'"),
        ({"keep": [4]}, "positions run from 0 to 3"),
        ({"keep": [0, 1], "max_terms": 1}, "max_terms is 1, but keep"),
        ({"max_terms": 1.5}, "whole number"),
        ({"n_best": 2}, "only the method 'exhaustive'"),
        ({"p_enter": 0.2}, "p_enter must not be the larger"),
        ({"time_limit": 0}, "positive number of seconds"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        regx.select(regx.fit(*problem(20, 4)[:2]), **options)


def test_what_needs_residuals():
    fit = regx.fit(*problem(6, 9)[:2])
    for method in ("forward", "exhaustive"):
        with pytest.raises(ValueError, match="Cp needs the full model's s²"):
            regx.select(fit, method, criterion="cp")
    with pytest.raises(ValueError, match=r'fits every row exactly.*use "forward"'):
        regx.select(fit, "backward")
    assert "Cp is undefined" in str(regx.select(fit, "forward").path)
    with pytest.raises(TypeError, match="select cannot follow a Selection"):
        regx.select(regx.select(fit, "forward"))
    with pytest.raises(ValueError, match="no terms"):
        regx.select(regx.fit("y ~ 1", table()))


def test_keep_brings_its_main_effects():
    fit = regx.fit("y ~ a + u*v + w", table())
    assert regx.select(fit, keep="u:v", criterion="bic").terms == ("a", "u", "v", "u:v")
    assert regx.select(fit, max_terms=0).terms == ()


def test_the_smaller_fit_needs_only_its_own_columns():
    data = table().rename(columns={"a": "dose (mg)"}).assign(single="level")
    found = regx.select(regx.fit("y ~ `dose (mg)` + u + f + single + h", data), criterion="bic")
    assert found.fit.formula == "y ~ `dose (mg)` + f"
    again = regx.fit(found.fit.formula, data)
    assert_close(found.fit.predict(data[["dose (mg)", "f"]]), again.fitted, 1e-12)
    assert_close(found.predict(data), again.fitted, 1e-12)
    assert found.fit._labels.terms == again._labels.terms


def test_a_row_outside_the_selected_span_is_not_predicted():
    X, y, _ = problem(20, 3)
    X[:, 1] = 2 * X[:, 0] + 5
    new = np.array([[1.0, 7, 0], [1, 8, 0]])
    kept = regx.select(regx.fit(X, y), keep=[0, 1])
    assert np.isnan(kept.coef[2])
    assert_close(kept.predict(new), kept.fit.predict(new[:, kept.selected]), 1e-10)
    assert np.isnan(kept.predict(new)).tolist() == [False, True]
    assert np.isfinite(regx.select(regx.fit(X, y)).predict(new)).all()


@pytest.mark.parametrize("method", ["stepwise", "exhaustive"])
def test_renderings(method):
    found = regx.select(regx.fit("y ~ a + u + f", table()), method)
    assert "optimistic Q²" in str(found)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    fields = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert fields["terms"] == ["a", "f"]
    assert fields["path"]["q2"] == found.to_frame().q2.tolist()


def test_compare():
    data = table()
    formulas = ["y ~ a", "y ~ a + f", "y ~ a + b + f", "y ~ b + d", "y ~ d"]
    found = regx.compare(*(regx.fit(formula, data) for formula in formulas))
    literal = Literal.of(regx.fit("y ~ a + b + f + d", data))
    models = [{0}, {0, 2}, {0, 1, 2}, {1, 3}, {3}]
    for name in ("rss", "aic", "aicc", "bic", "r2_adj", "press"):
        assert_close(getattr(found, name), [literal.value(m, name) for m in models], 1e-10)
    assert_close(found.cp[2], 6.0, 1e-10)
    tests = [np.nan, *map(literal.p_value, models, models[1:])]
    assert_close(found.p_value, np.where([0, 0, 0, 1, 0], np.nan, tests), 1e-9)
    assert "not nested" in " ".join(found.notes)


def test_compare_refuses_other_data():
    data = table()
    first = regx.fit("y ~ a", data)
    with pytest.raises(ValueError, match=r"different rows \(80 and 79\)"):
        regx.compare(first, regx.fit("y ~ a + b", data.assign(b=data.b.shift())))
    for other in (regx.fit("exp(y) ~ a", data), regx.fit("y ~ a", data, weights=data.b**2)):
        with pytest.raises(ValueError, match="differ in their response, rows or weights"):
            regx.compare(first, other)


@pytest.mark.slow_to_compile
def test_compare_on_every_lane(xp):
    def both(X, y):
        return regx.compare(regx.fit(X[:, :1], y), regx.fit(X, y)).f_statistic

    X, y, _ = problem(20, 3)
    (small, *_), (large, *_) = (Literal(X, y).fit(model) for model in ({0}, {0, 1, 2}))
    assert_close(
        xp.run(both, X, y), [np.nan, (small - large) / 2 / (large / 16)], xp.pick(1e-10, 1e-4)
    )


def test_compare_tells_counts_from_weights_and_is_not_fooled_by_a_wild_value():
    X, y, _ = problem(40, 3)
    times = np.arange(40) % 3 + 1
    with pytest.raises(ValueError, match="differ in their"):
        regx.compare(regx.fit(X[:, :1], y, counts=times), regx.fit(X, y, weights=times))
    X[3, 0] = 999_999_999
    others = (regx.fit(X[:, 0] + X[:, j], y) for j in (1, 2))
    p_values = [regx.compare(other, regx.fit(X[:, :2], y)).p_value[1] for other in others]
    assert np.isfinite(p_values).tolist() == [True, False]


def test_columns_that_were_not_selected_do_not_matter_to_a_table():
    data = table()
    fit, new = regx.fit("y ~ u + a + h + f", data), data.assign(u=np.nan, h="never seen")
    for best in (regx.select(fit, criterion="bic"), regx.select(fit, max_terms=0)):
        assert_close(best.predict(new), best.fit.fitted, 1e-12)
        assert regx.external(regx.ridge(best), new).n_unscored == 0


@pytest.mark.parametrize("method", ["stepwise", "backward", "exhaustive"])
def test_float32_tells_small_changes_apart_over_many_rows(method):
    rows = 10_000 if method == "exhaustive" else 400_000
    X = np.random.default_rng(3).standard_normal((rows, 11), np.float32)
    X, y = X[:, 1:], X[:, :4].sum(axis=1)
    found = [regx.select(regx.fit(X, y, dtype=dtype), method) for dtype in ("float32", "float64")]
    assert found[0].terms == found[1].terms
