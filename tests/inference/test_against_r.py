"""from_r.R has the calls. The table is unbalanced, and `gappy` has an empty cell."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx

HERE = Path(__file__).parent
R = json.loads((HERE / "from_r.json").read_text())
DATA = pd.read_csv(HERE / "unbalanced.csv")
GAPPY = DATA[~((DATA.a == "low") & (DATA.b == "q"))]
FULL, SMALL = "y ~ a*b + a*x + log(z) + flag", "y ~ a*x + log(z)"
ERRORS = {"hc3": {}, "hac": {"lags": 4}, "automatic": {"kind": "hac"}} | {
    kind: {"kind": kind, "groups": "firm"} for kind in ("cr1", "cr2", "cr3")
}


@pytest.fixture(params=list(R))
def case(request):
    weights = "w" if request.param == "weighted" else None
    return R[request.param], lambda formula, data=DATA: regx.fit(formula, data, weights=weights)


def assert_equal(found, expected, rtol=1e-9, atol=0):
    if isinstance(expected, dict):
        expected = [values for name, values in expected.items() if name != "_row"]
    expected = np.array(expected, float)
    np.testing.assert_allclose(np.squeeze(found), np.squeeze(expected), rtol=rtol, atol=atol)


def assert_tests(found, expected, fields=("df", "sum_squares", "f_statistic", "p_values")):
    assert list(found.terms) == expected["terms"]
    for field in fields:
        assert_equal(getattr(found, field), expected[field])


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova(case, kind):
    r, fit = case
    assert_tests(regx.anova(fit(FULL), kind), r["anova"][kind - 1])


@pytest.mark.parametrize("kind", [1, 2])
def test_anova_with_an_empty_cell(case, kind):
    r, fit = case
    assert_tests(found := regx.anova(fit(FULL, GAPPY), kind), r["gappy"][kind - 1])
    assert "only a part of these to be tested: a:b." in found.notes[-1]


def test_lack_of_fit(case):
    r, fit = case
    found = regx.anova(fit("y ~ dose + a")).lack_of_fit
    assert_equal([found.f_statistic, found.p_value], r["lack_of_fit"])


@pytest.mark.parametrize("name", ERRORS)
def test_covariances_and_the_tests_that_use_them(case, name):
    r, fit = case
    errors = regx.robust(model := fit(SMALL), **ERRORS[name])
    assert_equal(errors.cov, r["cov"][name], atol=1e-12)
    found = regx.hypothesis(model, "a[T.mid] = a[T.top], 2*x + a[T.mid]:x = 1", errors=errors)
    assert_equal(found.f_statistic, r["hypothesis"][name][0])
    if name in r["type_3"]:
        assert_tests(regx.anova(model, 3, errors=errors), r["type_3"][name], ["f_statistic"])
    if name in r["type_2"]:
        assert_equal(found.p_value, r["hypothesis"][name][1])
        fields = ["df", "f_statistic", "p_values"]
        assert_tests(regx.anova(model, errors=errors), r["type_2"][name], fields)


def test_a_hypothesis_with_the_usual_errors(case):
    r, fit = case
    found = regx.hypothesis(fit(SMALL), [[0, 1, -1, 0, 0, 0, 0], [0, 0, 0, 2, 0, 1, 0]], [0, 1])
    assert_equal([found.f_statistic, found.p_value], r["hypothesis"]["usual"])
    assert found.statements == ("a[T.mid] - a[T.top] = 0", "2*x + a[T.mid]:x = 1")


def test_the_degrees_of_freedom_of_cr2(case):
    r, fit = case
    errors = regx.robust(model := fit(SMALL), "cr2", groups="firm")
    assert_equal([errors.df_resid, errors.p_values], r["satterthwaite"])
    found = regx.hypothesis(model, "a[T.mid] = a[T.top], 2*x + a[T.mid]:x", errors=errors)
    assert_equal([found.df_joint, found.p_value], r["hotelling"])


def test_cr2_where_each_group_has_its_own_intercept(case):
    r, fit = case
    errors = regx.robust(fit("y ~ x + z + C(firm)"), "cr2", groups="firm")
    assert_equal([errors.stderr[1:3], errors.df_resid[1:3]], r["fixed"])
    assert np.isnan(np.delete(errors.stderr, [1, 2])).all()
    assert "rests on a single group" in errors.notes[0]


@pytest.mark.parametrize("name", ["a", "by", "gappy", "gappy_by", "at", "hc3"])
def test_means(case, name):
    r, fit = case
    model = fit(SMALL) if name == "hc3" else fit(FULL, GAPPY if "gappy" in name else DATA)
    options = {"at": {"at": {"x": 2}}, "hc3": {"errors": regx.robust(model)}}.get(name, {})
    factor, by = "b" if "gappy" in name or "by" in name else "a", "a" if "by" in name else None
    found, expected = regx.means(model, factor, by=by, **options), r["means"][name]
    exact = {"mean": found.mean, "stderr": found.stderr, "lower": found.conf_int()[:, 0]}
    exact |= {"estimate": found.pairs.estimate, "of_pairs": found.pairs.stderr}
    for field, values in exact.items():
        assert_equal(values, expected[field])
    assert_equal(found.pairs.p_values, expected["p_values"], 0, 1e-7)
    assert_equal(found.pairs.conf_int()[:, 1], expected["upper"], 0, 1e-4)  # R's own tolerance
    assert any("Not estimable" in note for note in found.notes) == ("gappy" in name)
