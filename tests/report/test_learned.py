"""A report on someone's own model rests on that model, and never on least squares."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regx
from regx._report.sections import sections_of
from tests import lanes
from tests.report.learners import PCR, Screened, two_factors

X, Y = two_factors(60, 5)
FIT, TEST = regx.fit(X[:45], Y[:45]), (X[45:], Y[45:])
TUNED = regx.Tuned(PCR(), regx.KFold(3))
MAKERS = {"lasso": make_pipeline(StandardScaler(), Lasso(0.01)), "pcr": TUNED}
BEFORE = {
    "fit": lambda fit: fit,
    "boxcox": regx.boxcox,
    "select": regx.select,
    "both": lambda fit: regx.select(regx.boxcox(fit)),
}
OF_LEAST_SQUARES = "fit", "bootstrap", "unusual", "assumptions", "robust", "collinearity"
OWN_TOPICS = {"prediction", "external", "unchecked", "selected", "selection", "candidates"}


def topics(report):
    return {finding.topic: finding for finding in report.findings}


def plots(report, name):
    section = next(each for each in sections_of(report.evidence) if each.name == name)
    return [chart.plot for chart in section.charts]


@pytest.mark.parametrize("test", [None, TEST], ids=["alone", "tested"])
@pytest.mark.parametrize("before", BEFORE)
@pytest.mark.parametrize("maker", MAKERS)
def test_every_form_leaves_out_least_squares_with_the_reason(maker, before, test, tmp_path):
    model = regx.learn(BEFORE[before](FIT), MAKERS[maker])
    report = regx.report(model, regx.KFold(4), test=test)
    assert report.good
    assert topics(report).keys() <= OWN_TOPICS
    assert report.evidence.validation.q2 == regx.validate(model, regx.KFold(4)).q2
    for kind in ("txt", "json", "csv", *["html"] * (test is not None)):
        report.save(tmp_path / f"report.{kind}")
    fields = json.loads((tmp_path / "report.json").read_bytes())
    text = " ".join((tmp_path / "report.txt").read_text("utf-8").split())
    for name in OF_LEAST_SQUARES:
        assert fields[name] is None
        assert "not least squares" in fields["missing"][name]
        assert fields["missing"][name] in text
    assert not any(word in text for word in ("p_values", "VIF", "stderr"))
    assert fields["bias_variance"] is None
    assert (fields["boxcox"] is None) == (before in ("fit", "select"))
    assert fields["learned"]["r2"] == pytest.approx(report.evidence.learned.r2)
    rows = pd.read_csv(tmp_path / "report.csv", index_col="row")
    assert list(rows) == ["observed", "fitted", "residual", "held_out"]
    np.testing.assert_allclose(rows.fitted, model.fitted)
    if test is not None:
        assert "domain is unknown" in topics(report)["external"].evidence
        page = (tmp_path / "report.html").read_text("utf-8")
        assert 'class="remark">No ' not in page  # Every plot could be drawn.
        assert all(f'<section id="{finding.section}">' in page for finding in report.findings)


def test_a_forest_is_not_blamed_for_the_curve_that_least_squares_misses():
    generator = np.random.default_rng(0)
    x = generator.uniform(-2, 2, (150, 2))
    fit = regx.fit(x, 1 + x[:, 0] ** 2 + 0.05 * generator.normal(size=150))
    assert not regx.report(fit).good
    report = regx.report(regx.learn(fit, RandomForestRegressor(8, random_state=0)))
    assert [(f.severity, f.topic) for f in report.findings] == [
        ("note", "unchecked"),
        ("good", "prediction"),
    ]
    assert report.recipe["learner"] == "RandomForestRegressor(n_estimators=8, random_state=0)"
    assert report.recipe["library"].startswith("sklearn ")


def test_a_useless_learner_is_not_praised_for_a_good_fit():
    report = regx.report(regx.learn(FIT, Lasso(1e6)), test=(TEST[0], TEST[1] + 9))
    assert report.verdict.startswith("Do not trust")
    assert all(finding.severity != "good" for finding in report.findings)
    assert not any(word in report.summary() for word in ("ridge", "Williams"))


def test_more_columns_than_rows_do_not_condemn_a_pcr():
    fit = regx.fit(*two_factors(25, 40))
    assert fit.df_resid == 0
    report = regx.report(regx.learn(fit, TUNED))
    assert report.good
    assert report.evidence.scramble.p_value < 0.05
    assert 'class="remark">No ' not in report.to_html()


def test_an_estimator_of_unknown_cost_is_fitted_only_a_few_times():
    fits = []

    class Counted:
        def fit(self, X, y):
            fits.append(len(y))
            self.mean = y.mean()

        def predict(self, X):
            return np.full(len(X), self.mean)

    model = regx.learn(FIT, Counted())
    fits.clear()
    report = regx.report(model)
    report.to_html()
    assert len(fits) == 10
    assert "cost that is unknown" in report.evidence.missing["scramble"]
    assert "0x" not in report.recipe["learner"]


def test_only_a_choice_that_is_held_makes_a_frozen_learner_optimistic():
    for maker, is_optimistic in (("pcr", True), ("lasso", False)):
        report = regx.report(regx.learn(FIT, MAKERS[maker]).frozen, regx.KFold(3))
        assert ("frozen" in topics(report)) == is_optimistic


def test_a_binary_response_is_no_alarm_for_a_learner():
    model = regx.learn(regx.fit(X, Y > 20), RandomForestRegressor(5, random_state=0))
    assert topics(regx.report(model, regx.KFold(3)))["binary"].severity == "note"


def test_any_path_and_any_choice_are_shown():
    assert plots(regx.report(regx.learn(FIT, TUNED)), "learned") == ["path", "coef_path", "choices"]
    report = regx.report(regx.learn(FIT, Screened()), regx.KFold(5))
    assert plots(report, "learned") == ["path", "coef_path", *["choices"] * 3]
    assert 'class="remark">No ' not in report.to_html()
    shares, made = report.to_dict()["learned"]["shares_of_resamples"], report.evidence.validation
    assert list(shares["kept"]) == list(FIT.names[1:])
    assert list(shares["kept"].values()) == pytest.approx(made.choices["kept"].mean(axis=0))
    assert shares["rising"] == {"yes": made.choices["rising"].mean()}
    assert all(words in str(report) for words in ("largest r", "kept: x", "chose each: rising"))


def test_scrambling_by_folds_is_on_the_responses_own_scale():
    text = str(regx.report(regx.learn(regx.boxcox(FIT), TUNED), regx.KFold(3)))
    heading = text.split("y-scrambling of")[1].split("\n")[2]
    assert heading.split() == ["R²", "Q²"]


def test_a_step_that_says_nothing_is_unknown_and_not_least_squares():
    class Silent(regx.Procedure):
        _recipe = property(lambda self: inner._recipe._replace(name="silence"))
        _own_predictor = property(lambda self: inner._own_predictor)

        def _describe(self):
            return replace(inner._describe(), title="Silence")

    inner = regx.ridge(FIT)
    report = regx.report(Silent(FIT.status, FIT, False))
    assert topics(report).keys() == {"unchecked", "prediction"}
    assert report.evidence.fit is report.evidence.ridge is report.evidence.scramble is None
    assert "silent" in report.to_dict()
    assert "Silent\n======" in str(report)


@pytest.mark.parametrize("name", [name for name in ("jax", "cupy") if name in lanes.NAMES])
def test_a_learner_on_another_backend_gives_the_same_findings(name):
    model = regx.learn(FIT, TUNED)
    with lanes.opened(name, 64) as lane:
        moved = model._map_arrays(lane.array)
        found = regx.report(moved, regx.KFold(3))
        assert regx.plot.coef_path(moved).axes[0].lines
    assert found.findings == regx.report(model, regx.KFold(3)).findings
