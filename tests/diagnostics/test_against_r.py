"""R's values on real data. from_r.R has the calls that gave them."""

import json
from pathlib import Path

import pytest

import regx
from tests.diagnostics import twins
from tests.oracle import assert_close

FROM_R = json.loads(Path(__file__).with_name("from_r.json").read_text())


@pytest.mark.parametrize("name", [name for name in FROM_R if name != "origin"])
def test_values_equal_those_of_r(name, request):
    r = FROM_R[name]
    data = request.getfixturevalue("reference") / r["file"] if r["file"] else regx.example()
    fit = regx.fit(r["formula"], data, weights=r["weights"])
    for check in regx.assumptions(fit).checks:
        statistic, p_value = r[check.name]
        assert_close(check.statistic, statistic, 1e-10, check.name)
        # R's exact tail stops converging in its sixth digit on 98 rows. The twin checks the rest.
        rough = check.name == "independence" and name == "prestige"
        assert_close(check.p_value, p_value, 1e-5 if rough else 1e-9, check.name)
    if name == "prestige":
        twin = twins.assumptions(fit._factor.design.columns, fit._factor.response.values)
        twins.assert_assumptions(regx.assumptions(fit), twin, 1e-10)
    columns = regx.collinearity(fit)
    assert_close(columns.vif, r["vif"], 1e-10)
    assert_close(columns.correlation[0], r["correlation"], 1e-10)
    assert_close(columns.condition_indices, r["condition_indices"], 1e-10)
    for kind, stderr in r["stderr"].items():
        assert_close(regx.robust(fit, kind).stderr, stderr, 1e-9, kind)
    assert_close(regx.robust(fit).p_values, r["p_values"], 1e-9)


def test_gala_is_told_that_its_variance_is_not_constant(reference):
    checks = regx.assumptions(
        regx.fit("Species ~ Elevation + Adjacent", reference / "textbook/gala.csv")
    )
    assert checks.constant_variance.verdict == "The variance is not constant."
    assert checks.outliers.rows == ["SantaCruz"]
    assert checks.independence.outcome == "passed"
