"""Plots of any step's path and choices, and of models that are not least squares."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

import regx
from regx import plot
from tests.report.learners import PCR, Screened, two_factors

X, Y = two_factors(40, 5)
FIT, FOLDS = regx.fit(X, Y), regx.KFold(5, repeats=2)
TUNED, SCREENED = regx.learn(FIT, regx.Tuned(PCR())), regx.learn(FIT, Screened())
NEAREST = regx.learn(FIT, KNeighborsRegressor(3))
SCORES = regx.validate(SCREENED, FOLDS)


def lines(figure):
    return [line.get_xydata().T for line in figure.axes[0].lines]


def test_a_tuned_path_has_its_errors_coefficients_and_choice():
    curve, chosen = lines(plot.path(TUNED))
    np.testing.assert_allclose(curve, [[1, 2, 3, 4], TUNED.mse_path])
    *traces, marked = lines(plot.coef_path(TUNED))
    assert chosen[0, 0] == marked[0, 0] == TUNED.choices["components"]
    expected = (TUNED.coef_path[:, 1:] * X.std(axis=0)).T
    np.testing.assert_allclose([y for _, y in traces], expected[np.argsort(-abs(expected[:, -1]))])


def test_a_path_that_was_not_tuned_takes_its_errors_from_a_validation():
    (curve,) = lines(plot.path(SCREENED, SCORES))
    np.testing.assert_allclose(curve, [[0.1, 0.3, 0.5], SCORES.mse_by_size])


def test_ridge_and_selection_have_paths_too():
    shrunk, best = regx.ridge(FIT), regx.select(FIT, "exhaustive")
    np.testing.assert_allclose(lines(plot.path(shrunk))[0], [shrunk.penalties, shrunk.press / 40])
    own, honest, chosen = lines(plot.path(best, scores := regx.validate(best, FOLDS)))
    np.testing.assert_allclose([own[1], honest[1]], [best.path.press / 40, scores.mse_by_size])
    assert chosen[0, 0] == len(best.terms)


def test_errors_on_two_scales_never_share_an_axis():
    best = regx.select(regx.boxcox(FIT, lam=0.0), "exhaustive")
    assert plot.path(best).axes[0].get_ylabel().endswith("(transformed)")
    figure = plot.path(best, scores := regx.validate(best, FOLDS))
    np.testing.assert_allclose(lines(figure)[0][1], scores.mse_by_size)
    assert figure.axes[0].get_ylabel() == "mean squared error"


def test_each_kind_of_choice():
    scores = regx.validate(TUNED, FOLDS)
    ax = plot.choices(scores, model=TUNED).axes[0]
    counts = np.unique(scores.choices["components"], return_counts=True)[1]
    assert [bar.get_height() for bar in ax.patches] == list(counts)
    assert ax.lines[0].get_xdata()[0] == TUNED.choices["components"]
    assert plot.choices(SCORES, "strongest").axes[0].patches[0].get_data().values.sum() == 10
    _, yes = plot.choices(SCORES, "rising").axes[0].patches
    assert yes.get_height() == SCORES.choices["rising"].sum()
    widths = [bar.get_width() for bar in plot.choices(SCORES, "kept").axes[0].patches]
    assert widths == sorted(SCORES.choices["kept"].mean(axis=0), reverse=True)


def test_choices_of_very_different_sizes_are_binned_by_their_logs():
    noise = regx.fit(*np.split(np.random.default_rng(0).normal(size=(20, 4)), [3], axis=1))
    shrunk = regx.ridge(noise)
    ax = plot.choices(regx.validate(shrunk, regx.Bootstrap(30)), model=shrunk).axes[0]
    assert ax.get_xlabel() == "log₁₀ penalty"
    assert ax.lines[0].get_xdata()[0] == pytest.approx(np.log10(shrunk.penalty))


@pytest.mark.parametrize(
    "model", [NEAREST, regx.ridge(FIT), regx.learn(regx.boxcox(FIT), Screened())]
)
def test_residuals_are_the_models_own(model):
    np.testing.assert_allclose(lines(plot.residuals(model))[0], [model.fitted, model.residuals])
    np.testing.assert_allclose(lines(plot.residuals(model, "x2"))[0], [X[:, 1], model.residuals])
    np.testing.assert_allclose(lines(plot.observed(model))[0], [model.fitted, Y])
    edges = plot.histogram(model).axes[0].patches[0].get_data().edges
    assert edges[-1] == pytest.approx(model.residuals.max() / np.sqrt(np.mean(model.residuals**2)))
    np.testing.assert_allclose(
        plot.correlation(model).axes[0].images[0].get_array(), np.corrcoef(X.T)
    )


@pytest.mark.parametrize(
    "name",
    [
        *("scale_location", "qq", "williams", "leverage", "cook", "dffits", "standardized"),
        *("studentized", "added_variable", "deleted_coef", "without_rows"),
    ],
)
def test_plots_of_least_squares_refuse_a_learner(name):
    with pytest.raises(TypeError, match="KNeighborsRegressor is not least squares"):
        getattr(plot, name)(NEAREST)


def test_an_external_response_that_has_no_power_is_not_drawn():
    power = regx.boxcox(FIT)
    new = regx.external(power, X[:3], [Y[0], -1.0, 0.0])
    assert lines(plot.williams(power, new))[1].shape == (2, 1)


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (plot.path, (FIT,), "got a Fit where a regx.Procedure is needed"),
        (plot.path, (NEAREST,), "KNeighborsRegressor has no path"),
        (plot.path, (SCREENED,), "no held-out errors"),
        (plot.path, (TUNED, SCORES), "a path of cut, and the model has one of components"),
        (plot.coef_path, (regx.select(FIT),), "gives no coefficients"),
        (plot.r2_q2, (regx.select(FIT), SCORES), "validate the selection itself"),
        (plot.choices, (SCORES,), "several choices"),
        (plot.choices, (SCORES, "Kept"), "Did you mean 'kept'"),
        (plot.choices, (regx.validate(NEAREST, FOLDS),), "makes no choice"),
        (plot.williams, (FIT, regx.external(NEAREST, X, Y)), "have no leverage"),
    ],
)
def test_refusals(draw, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(*arguments)
