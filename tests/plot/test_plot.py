import doctest
import inspect
import io
import itertools
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import regx
from regx import plot

GENERATOR = np.random.default_rng(0)
X, WEIGHTS = GENERATOR.normal(size=(25, 3)) * [1, 10, 100], GENERATOR.uniform(1, 4, 25)
Y = 30 + X @ [2, 0.1, 0] + GENERATOR.normal(size=25) + 9 * np.eye(25)[7]
FIT, WEIGHTED = regx.fit(X, Y), regx.fit(X, Y, weights=WEIGHTS)
ROWS, DESIGN = regx.influence(FIT), np.c_[np.ones(25), X]
BEST, POWER, SHRUNK = regx.select(FIT, "exhaustive"), regx.boxcox(FIT), regx.ridge(FIT)
SCORES, TRADE = regx.validate(BEST, regx.KFold(5, repeats=4)), regx.bias_variance(BEST.frozen)
POSITIONS = np.arange(1, 26)


def solved(design, y, rows=slice(None)):
    root = np.sqrt(WEIGHTS)[rows]
    return np.linalg.lstsq(design[rows] * root[:, None], y[rows] * root)[0]


def left_of(y):
    others = DESIGN[:, [0, 1, 3]]
    return y - others @ solved(others, y)


def lines(figure):
    return [line.get_xydata().T for line in figure.axes[0].lines]


# Each plot's arguments, and the points of the first thing that it draws
DRAWN = {
    "residuals": ((WEIGHTED, "x2"), X[:, 1], WEIGHTED.residuals * WEIGHTS**0.5),
    "scale_location": ((FIT,), FIT.fitted, abs(ROWS.standardized) ** 0.5),
    "qq": ((FIT,), regx.assumptions(FIT).qq.theoretical, np.sort(ROWS.standardized)),
    "observed": ((BEST, SCORES), SCORES.predicted_by_row, Y),
    "williams": ((FIT,), ROWS.leverage, ROWS.standardized),
    "leverage": ((BEST,), POSITIONS, regx.influence(BEST.fit).leverage),
    "standardized": ((FIT,), POSITIONS, ROWS.standardized),
    "studentized": ((FIT,), POSITIONS, ROWS.studentized),
    "dffits": ((FIT,), POSITIONS, ROWS.dffits),
    "cook": ((FIT,), POSITIONS, ROWS.cooks_distance),
    "added_variable": ((WEIGHTED, "x2"), left_of(X[:, 1]), left_of(Y)),
    "deleted_coef": (
        (WEIGHTED, "x2"),
        POSITIONS,
        [solved(DESIGN, Y, i != POSITIONS)[2] for i in POSITIONS],
    ),
    "without_rows": ((regx.fit(X[:, 0], Y),), X[:, 0], Y),
    "criterion": ((regx.ridge(BEST), "bic"), range(4), BEST.path.bic),
    "cp": ((BEST,), range(1, 5), BEST.path.cp),
    "r2_q2": ((BEST, SCORES), range(4), BEST.path.r2),
    "bias_variance": ((TRADE,), range(4), TRADE.mse),
    "boxcox": ((POWER,), POWER.grid, POWER.loglik),
    "ridge": ((SHRUNK,), SHRUNK.penalties, SHRUNK.coef_path[:, 1] * X[:, 0].std()),
    "scramble": ((regx.scramble(FIT, 19),), [FIT.q2] * 2, [0, 1]),
    "distribution": ((regx.bootstrap_coef(FIT, 200), "x2"), [FIT.coef[2]] * 2, [0, 1]),
}


@pytest.mark.parametrize("name", DRAWN)
def test_each_plot_draws_its_values_on_the_given_axes(name):
    arguments, *expected = DRAWN[name]
    before, figure = matplotlib.rcParams.copy(), Figure()
    assert getattr(plot, name)(*arguments, ax=figure.add_subplot()) is figure
    np.testing.assert_allclose(lines(figure)[0], expected, rtol=1e-7, atol=1e-9)
    assert dict.items(matplotlib.rcParams) == dict.items(before)


@pytest.mark.parametrize("name", plot.__all__)
def test_each_docstring_names_every_parameter_and_its_example_runs(name):
    text = inspect.getdoc(draw := getattr(plot, name))
    assert all(f"\n{parameter} : " in text for parameter in inspect.signature(draw).parameters)
    example = doctest.DocTestParser().get_doctest(text, {"regx": regx}, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


def test_histogram_bars_and_matrix():
    ax = plot.histogram(FIT).axes[0]
    heights, edges, _ = ax.patches[0].get_data()
    assert heights.sum() == 25
    z, curve = ax.lines[0].get_xydata().T
    assert np.trapezoid(curve, z) == pytest.approx(heights @ np.diff(edges), rel=1e-3)
    bars = plot.inclusion(SCORES).axes[0].patches
    assert [bar.get_width() for bar in bars] == sorted(SCORES.inclusion, reverse=True)
    np.testing.assert_allclose(
        plot.correlation(FIT).axes[0].images[0].get_array(), np.corrcoef(X.T)
    )


def test_the_line_without_rows_is_a_refit():
    x, y = lines(plot.without_rows(WEIGHTED, "x1", POSITIONS == 8))[2]
    at = np.tile(np.average(DESIGN, 0, WEIGHTS), (2, 1))
    at[:, 1] = x
    np.testing.assert_allclose(y, at @ solved(DESIGN, Y, POSITIONS != 8))


@pytest.mark.parametrize("transform", [False, True])
def test_an_external_row_lies_where_its_deleted_residual_would(transform):
    def made(rows):
        fit = regx.fit(X[rows], Y[rows])
        return regx.boxcox(fit, lam=0.0) if transform else fit

    model, whole = made(POSITIONS != 8), regx.fit(X, np.log(Y)) if transform else FIT
    (_, (r,)) = lines(plot.williams(model, regx.external(model, X[7:8], Y[7:8])))[1]
    assert r == pytest.approx(regx.influence(whole).studentized[7])


def test_cutoffs_follow_the_rules():
    _, leverage, low, high, _ = lines(plot.williams(FIT, rules="qsar"))
    assert (leverage[0, 0], low[1, 0], high[1, 0]) == pytest.approx((3 * 4 / 25, -3, 3))


def test_crowded_names_are_apart_and_inside_the_axes():
    table = pd.DataFrame({"x": np.r_[:60.0, [60] * 3], "y": np.r_[Y, Y, Y[:10], [90] * 3]})
    figure = plot.residuals(regx.fit("y ~ x", table.rename(index="island {}".format)))
    FigureCanvasAgg(figure).draw()
    names = [text for text in figure.axes[0].texts if text.get_visible()]
    assert {name.get_text() for name in names} == {"island 60", "island 61", "island 62"}
    boxes = [name.get_window_extent() for name in names]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.axes[0].bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_many_rows_stay_small_and_keep_their_worst():
    x, y = np.random.default_rng(1).normal(size=(2, 200_000))
    y[1234] = 12
    figure = plot.residuals(regx.fit(x, x + y))
    figure.savefig(file := io.BytesIO(), format="svg")
    assert len(file.getvalue()) < 100_000
    assert figure.axes[0].texts[0].get_text() == "1234"
    assert np.exp(figure.axes[0].images[0].get_array()).sum() == pytest.approx(200_000)


def test_names_are_not_mathematics_or_tex():
    table = pd.DataFrame({"y": Y, "$x^$": X[:, 0], "_b": X[:, 1]}, [f"$r^${i}" for i in POSITIONS])
    fit = regx.fit("y ~ .", table)
    for draw, model in (
        (plot.added_variable, fit),
        (plot.correlation, fit),
        (plot.ridge, regx.ridge(fit)),
    ):
        assert draw(model)._repr_png_().startswith(b"\x89PNG")  # As mathematics, $x^$ raises.
        with matplotlib.rc_context({"text.usetex": True}):
            own = [text for text in draw(model).findobj(Text) if "^$" in text.get_text()]
        assert own
        assert not any(text.get_usetex() for text in own)


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (plot.williams, (SHRUNK,), "ridge is not least squares"),
        (plot.cp, (FIT,), "got a Fit where a regx.Selection is needed"),
        (plot.added_variable, (FIT, "X1"), "Did you mean 'x1'"),
        (plot.deleted_coef, (regx.fit(X[:, [0, 0]], Y), "x2"), "x2 is aliased"),
        (plot.without_rows, (FIT, "x1", [7]), "a mask of the 25 rows"),
        (plot.inclusion, (regx.validate(FIT, regx.KFold(2)),), "chose no terms"),
        (plot.cook, (regx.fit(X, X[:, 0]),), "nothing to draw"),
    ],
)
def test_refusals(draw, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(*arguments)


def test_matplotlib_and_jinja_load_only_to_draw():
    code = (
        "import sys, regx._cli; from regx import *; str(report(fit(range(9), [0, 1, 3] * 3)));"
        "sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
