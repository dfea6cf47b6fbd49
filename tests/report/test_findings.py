import tracemalloc

import numpy as np
import pandas as pd
import pytest

import regx
from regx._report import budget

GENERATOR = np.random.default_rng(0)
X, NOISE = GENERATOR.normal(size=(200, 3)), GENERATOR.normal(size=200)
MEAN = 20 + X @ [2, 1, 1]
Y, FIRST = MEAN + NOISE, np.eye(200)[0]


def alarms(report):
    return {f.topic: f for f in report.findings if f.severity in ("problem", "warning")}


@pytest.mark.parametrize(("rows", "count", "most"), [(30, 60, 3), (20_000, 4, 0)])
def test_good_models_raise_few_alarms(monkeypatch, rows, count, most):
    monkeypatch.setattr(budget, "_EXTRA", 1e6)
    reports = []
    for seed in range(count):
        cells = np.random.default_rng(seed).normal(size=(rows, 4))
        reports.append(regx.report(regx.fit(cells[:, :3], 20 + cells @ [2, 1, 1, 1])))
    assert sum(not report.good for report in reports) <= most
    assert all(report.good == ("model is good" in report.verdict) for report in reports)
    assert all(report.evidence.boxcox is None for report in reports if report.good)


@pytest.mark.parametrize(
    ("topic", "severity", "words", "design", "y"),
    [
        ("linearity", "problem", "misses a curve", X, Y + X[:, 0] ** 2),
        ("constant_variance", "warning", "not constant", X, MEAN + NOISE * np.exp(X[:, 0] / 2)),
        ("independence", "warning", "correlated", X, Y + np.roll(NOISE, 1)),
        ("outliers", "warning", "rows 9, 0.", X, Y + 9 * FIRST + 14 * np.roll(FIRST, 9)),
        ("influence", "warning", "heavily on row 0.", X + 20 * FIRST[:, None], Y),
        ("leverage_one", "warning", "single row", np.c_[X, FIRST], Y),
        ("aliased", "warning", "repeat others", X[:, [0, 1, 2, 0]], Y),
        ("collinearity", "warning", "x4", np.c_[X, X[:, 0] + NOISE[::-1] / 50], Y),
        ("prediction", "problem", "no better than the mean", X, NOISE[::-1]),
        ("perfect_fit", "warning", "perfect", X, MEAN),
        ("few_rows", "problem", "too few rows", X[:4], Y[:4]),
    ],
)
def test_each_fault_is_found(topic, severity, words, design, y):
    report = regx.report(regx.fit(design, y))
    assert alarms(report)[topic].severity == severity
    assert words in alarms(report)[topic].title
    order = [("problem", "warning", "note", "good").index(f.severity) for f in report.findings]
    assert order == sorted(order)
    assert not report.good


def test_missing_cells_and_unseen_levels_are_counted():
    table = pd.DataFrame({"y": Y, "x": np.where(np.arange(200) < 40, np.nan, X[:, 0])})
    assert "40 of 200" in alarms(regx.report(regx.fit("y ~ x", table)))["dropped_rows"].evidence
    table = pd.DataFrame({"y": Y, "x": X[:, 0], "f": ["a"] * 170 + ["b"] * 30})
    report = regx.report(regx.fit("y ~ x + f", table), groups=np.arange(200) // 34)
    assert "15.0% went unscored" in alarms(report)["unscored"].evidence
    assert report.evidence.bootstrap.n_groups == 6


def test_counts_do_not_look_like_correlated_errors():
    assert "independence" not in alarms(regx.report(regx.fit(X, Y, counts=np.full(200, 3))))


def test_the_verdict_on_a_procedure_is_the_honest_one():
    cells = np.random.default_rng(0).normal(size=(30, 61))
    best = regx.select(regx.fit(cells[:, 1:], cells[:, 0]), "forward", criterion=None, max_terms=5)
    report = regx.report(best, seed=3)
    honest = regx.validate(best, regx.KFold(10, repeats=20), seed=3)
    assert honest.q2 < 0 < 0.4 < honest.frozen.q2
    assert report.verdict.startswith("Do not trust")
    assert f"{honest.q2:.3f} with every choice made afresh, and {honest.frozen.q2:.3f}" in (
        report.findings[0].evidence
    )
    assert "frozen" in alarms(regx.report(best.frozen))


def test_work_is_bounded_and_what_is_left_out_says_why(monkeypatch):
    best, schemes = regx.select(regx.fit(X, Y)), []
    monkeypatch.setattr(budget, "_EXTRA", 1)
    for resamples in (35, 3, 1):
        monkeypatch.setattr(budget, "_VALIDATION", resamples * budget._work(best))
        schemes.append(len((report := regx.report(best)).evidence.validation.mse_by_resample))
    assert schemes == [30, 5, 1]
    assert "y-scrambling was not computed: it would be slow" in str(report)
    assert report.good


@pytest.mark.parametrize("procedure", [lambda f: regx.select(f, max_terms=2), regx.ridge])
def test_a_wide_model_needs_no_matrix_of_columns_by_columns(procedure):
    X = np.random.default_rng(0).standard_normal((12, 6001))
    tracemalloc.start()
    try:
        missing = regx.report(procedure(regx.fit(X[:, 1:], X[:, 0]))).evidence.missing
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 6000**2
    assert any("regx.collinearity" in reason for reason in missing.values())


def test_boxcox_appears_where_it_is_indicated_or_says_why_not():
    skewed = np.exp(Y / 4)
    report = regx.report(regx.fit(X, skewed))
    assert "the logarithm of y" in alarms(report)["constant_variance"].next_step
    assert regx.report(regx.boxcox(regx.fit(X, skewed))).good
    text = str(regx.report(regx.fit(X, skewed - 100)))
    assert "Box-Cox was not computed: Box-Cox needs a positive response" in text
    assert "Unusual rows by the textbook rules" in text


def test_new_rows_are_judged_against_the_validation():
    fit = regx.fit(X[:150], Y[:150])
    assert regx.report(fit, test=(X[150:], Y[150:])).good
    assert alarms(regx.report(fit, test=(X[150:], Y[150:] + 9)))["external"].severity == "problem"


def test_hospital_names_the_collinear_pair():
    fit = regx.fit("y ~ . - id", regx.example())
    assert "x1 and x3 (0.9999)" in alarms(regx.report(fit))["collinearity"].evidence
    assert "x1 and x3 (0.9999)" in regx.report(regx.select(fit)).summary()


@pytest.mark.parametrize("terms", ["Elevation + Adjacent", ". - Endemics"])
def test_gala_needs_the_cube_root(reference, terms):
    report = regx.report(regx.fit(f"Species ~ {terms}", reference / "textbook/gala.csv"))
    assert alarms(report)["constant_variance"].title == "The variance is not constant."
    assert "cube root" in alarms(report)["constant_variance"].next_step


def topics(formula, **columns):
    return {f.topic: f for f in regx.report(regx.fit(formula, columns)).findings}


@pytest.mark.parametrize("rows", [11, 200])
def test_an_unscored_row_that_carries_the_fit_earns_no_praise(rows):
    found = topics("y ~ x", x=FIRST[:rows], y=(NOISE + 50 * FIRST)[:rows])
    assert (found["prediction"].severity, found["unscored"].severity) == ("note", "warning")
    assert "levels" not in found["unscored"].next_step + found["leverage_one"].next_step


def test_an_ordinary_unscored_row_is_no_alarm():
    found = topics("y ~ x + f", x=MEAN, y=Y, f=["rare"] + ["a"] * 199)
    assert found["prediction"].severity == "good"
    assert "levels" in found["leverage_one"].next_step


def test_a_failed_test_set_withdraws_the_praise():
    report = regx.report(regx.fit(X[:150], Y[:150]), test=(X[150:], Y[150:] + 9))
    assert {f.topic: f.severity for f in report.findings}["prediction"] == "note"


def test_rows_that_mask_each_other_are_not_cleared():
    x = np.sort(X[:, 0])
    found = topics("y ~ x", x=x, y=3 * x + NOISE - 8 * (np.arange(200) >= 188))
    assert "A few unusual rows can cause this" in found["linearity"].evidence
    assert "hide each other" in found["influence"].next_step


def test_figures_on_the_transformed_scale_are_marked():
    report = regx.report(regx.select(regx.boxcox(regx.fit(X, np.exp(Y / 4)))))
    assert f"Q² (transformed) {report.evidence.fit.q2:.6g}" in str(report)
    assert f"Q² {report.evidence.fit.q2:.6g}" not in str(report)
    assert f"Q² {report.evidence.validation.q2:.6g}" in str(report)
    assert "Q² (transformed)\nobserved" in str(report)  # y-scrambling's table
    assert "Selected: x1, x2, x3." in report.summary()


def test_gaps_are_placed_and_lost_levels_named():
    x, z = np.where(np.arange(200) < 9, np.nan, MEAN), np.where(FIRST, np.nan, X[:, 0])
    found = topics("y ~ z + x + f", y=Y, x=x, z=z, f=["van"] * 8 + ["a", "b"] * 96)
    assert found["dropped_rows"].evidence.endswith(
        "The gaps are in 'x' (9), 'z' (1). No row is left with the level 'van' of 'f'."
    )


def test_a_binary_response_is_sent_to_logistic_regression():
    found = topics("y ~ x", y=1.0 * (Y > 22), x=X[:, 1])
    assert "logistic" in found["binary"].title
    assert "logistic" in found["normality"].next_step
    assert "√" not in found["normality"].evidence


@pytest.mark.parametrize(("response", "advised"), [("log(e)", False), ("I(y / 2)", True)])
def test_a_response_is_not_transformed_twice(response, advised):
    y = np.exp(Y / 4) / 100
    report = regx.report(regx.fit(f"{response} ~ x", {"y": y, "e": np.exp(y), "x": MEAN}))
    assert "linearity" in alarms(report)
    assert (report.evidence.boxcox is not None) == advised
    assert ("transform the response" in " ".join(str(report).lower().split())) == advised


@pytest.mark.parametrize(
    ("terms", "severity"),
    [
        ("x + I(x**2)", "note"),
        ("x * z", "note"),
        ("x * twin", "warning"),
        ("x*z + twin", "warning"),
    ],
)
def test_collinearity_with_a_terms_own_power_is_a_note(terms, severity):
    found = topics(f"y ~ {terms}", y=Y, x=MEAN, z=9 + NOISE[::-1], twin=MEAN + X[::-1, 0] / 9)
    assert found["collinearity"].severity == severity
    assert ("center()" in found["collinearity"].next_step) == (severity == "note")


def test_a_large_departure_short_of_the_level_is_inconclusive():
    x, said = X[:30, 0], set()
    for bend in np.linspace(0, 1, 21):
        report = regx.report(regx.fit(x, 3 * x + bend * x**2 + NOISE[:30]))
        if report.evidence.assumptions.linearity.p_value < 0.05:
            said |= {f.title for f in report.findings if f.topic == "assumptions"}
    assert said == {"The tests of the assumptions are inconclusive."}
