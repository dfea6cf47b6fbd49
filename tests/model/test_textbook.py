"""Published values for data sets that the project does not ship."""

import numpy as np
import pytest

import regx


def assert_printed(found, printed):
    """Equal to the digits that were printed."""
    for value, text in zip(found, printed.split(), strict=True):
        assert f"{value:.{len(text.partition('.')[2])}f}" == text


@pytest.fixture
def fit_of(reference):
    return lambda name, formula="y ~ x": regx.fit(formula, reference / f"textbook/{name}.csv")


def test_influence_examples(fit_of):
    one, two, three, four = (fit_of(f"influence{i}") for i in (1, 2, 3, 4))
    assert_printed([*one.coef, one.sigma, one.r2, one.q2], "1.73218 5.11687 2.59199 0.9732 0.9663")
    r = regx.influence(two).standardized[20]
    assert_printed([*two.coef, two.sigma, two.q2, r], "2.95764 5.03734 4.71075 0.8961 3.6811")
    rows = regx.influence(three)
    assert_printed(
        [*rows.leverage[[20, 0, 10]], rows.cooks_distance[20]], "0.35754 0.153 0.048 0.70196"
    )
    found = four.coef[1], four.stderr[1], four.r2, four.q2, regx.influence(four).cooks_distance[20]
    assert_printed(found, "3.3198 0.6862 0.5519 0.1911 4.04801")


def test_senic_matches_minitab(fit_of):
    rows = regx.unusual(fit_of("senic", "InfctRsk ~ Stay"), "minitab")
    assert (np.flatnonzero(rows.outlier) + 1).tolist() == [2, 40, 53, 54, 93]
    assert (np.flatnonzero(rows.high_leverage) + 1).tolist() == [47, 111]
    shown = rows.to_frame().loc[47, ["fit", "SE fit", "95% lower", "95% upper", "e", "r", "t"]]
    assert_printed(shown, "7.988 0.585 6.828 9.148 -1.488 -1.52 -1.53")


def test_gala(fit_of):
    fit = fit_of("gala", "Species ~ Elevation + Adjacent")
    rows = regx.influence(fit).to_frame()
    found = (
        fit.sigma,
        fit.r2_adj,
        fit.aic,
        rows.studentized["SantaCruz"],
        rows.cooks_distance["Isabela"],
    )
    assert_printed(found, "60.859 0.71814 249.353 4.8303 0.9708")
