"""Plots of the design's columns, and of their coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from regx._backend.choice import to_host
from regx._diagnostics import partial
from regx._diagnostics.collinearity import Collinearity, collinearity
from regx._diagnostics.influence import influence
from regx._diagnostics.unusual import unusual
from regx._learning.procedure import Procedure
from regx._model.fit import Fit
from regx.plot._canvas import (
    BLUE,
    GREY,
    HEIGHT,
    TALL,
    VERMILION,
    canvas,
    finished,
    name_ticks,
    short,
)
from regx.plot._options import RulesName
from regx.plot._rows import by_row
from regx.plot._shapes import cloud, curves, guides, name_worst
from regx.plot._subject import column_of, columns_of, fit_of, in_fit, labels_of, of_kind

_MOST_COLUMNS, _MOST_NUMBERED, _MOST_ROOMY = 20, 7, 10
_DARK = 0.75  # A correlation above this has a shade that needs white figures.
_SIGNED = LinearSegmentedColormap.from_list("signed", [VERMILION, "white", BLUE])


def added_variable(
    fit: Fit | Procedure, column: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """The response against a column, with the other columns taken out of both.

    Each axis holds the residuals of a regression on the other columns, so the line's slope is the
    column's coefficient. The rows that move it most are named.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    column : str, optional
        A name from `fit.names`. By default, the first predictor.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Cook and Weisberg (1982), *Residuals and Influence in Regression*, chapter 2.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.added_variable(fit, "x3")
    >>> figure.axes[0].get_title()
    'Added variable: x3'
    """
    fit = fit_of(fit)
    place = column_of(fit, column)
    name, coef, (x, y, deleted) = fit.names[place], fit.coef[place], partial.partial(fit, place)
    x, response = in_fit(fit, x), short(fit._labels.response)
    ax = canvas(ax, f"Added variable: {name}", f"{name} | others", f"{response} | others")
    cloud(ax, x, y)
    ends = np.array([np.nanmin(x), np.nanmax(x)])
    ax.plot(ends, coef * ends, color=GREY, linewidth=1.2, label=f"slope {coef:.4g}")
    name_worst(ax, x, y, abs(deleted - coef), labels_of(fit), fit.stderr[place] / 2)
    return finished(ax)


def deleted_coef(
    fit: Fit | Procedure, column: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """A column's coefficient with each row deleted in turn.

    No one row should move it by as much as a standard error, which the dashed lines mark.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    column : str, optional
        A name from `fit.names`. By default, the first predictor.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 2.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.deleted_coef(fit, "x3")
    >>> figure.axes[0].get_title()
    'x3 with each row deleted'
    """
    fit = fit_of(fit)
    place = column_of(fit, column)
    coef, stderr, y = fit.coef[place], fit.stderr[place], partial.partial(fit, place).deleted_coef
    title = f"{short(fit.names[place], 20)} with each row deleted"
    ax = by_row(ax, fit, title, "coefficient", y, abs(y - coef), stderr / 2)
    guides(ax, y=[coef], linestyle="-", label="all rows")
    guides(ax, y=[coef - stderr, coef + stderr], label="± one standard error")
    return finished(ax)


def without_rows(
    fit: Fit | Procedure,
    column: str | None = None,
    rows: Any = None,
    *,
    rules: RulesName = "textbook",
    ax: Axes | None = None,
) -> Figure:
    """The fitted line along a column, with and without some rows.

    The other columns are held at their means, and the points are moved to match.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    column : str, optional
        A name from `fit.names`. By default, the first predictor.
    rows : array of shape (n,), optional
        True for each row to leave out. By default, the outliers and influential rows of `rules`.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        The cut-offs, as in `regx.unusual`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 2.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.without_rows(fit, "x3")
    >>> figure.axes[0].get_title()
    'With and without the flagged rows'
    """
    fit = fit_of(fit)
    place, design = column_of(fit, column), fit._factor.design.columns
    if rows is None:
        found = unusual(fit, rules)
        rows = found.outlier | found.influential
    elif (rows := to_host(rows)).dtype != bool or rows.shape != design.shape[:1]:
        raise ValueError(f"rows must be a mask of the {len(design):,} rows")
    means, x = np.average(design, 0, fit._factor.design.weights), in_fit(fit, design[:, place])
    y, ends = partial.line_at_means(fit, place, means, x) + fit.residuals, np.nanquantile(x, [0, 1])
    fits = {"all rows": fit, f"without {rows.sum():,} flagged": partial.without_rows(fit, rows)}
    if (next(reversed(fits.values())).aliased != fit.aliased)[place]:
        raise ValueError(f"without the flagged rows, {fit.names[place]} has no coefficient")
    held = ", others at means" * bool(fit.rank - fit._labels.intercept > 1)
    response = short(fit._labels.response, 18) + held
    ax = canvas(ax, "With and without the flagged rows", fit.names[place], response)
    cloud(ax, x, y)
    curves(ax, ends, {k: partial.line_at_means(f, place, means, ends) for k, f in fits.items()})
    name_worst(ax, x, y, rows * (1 + np.nan_to_num(influence(fit).cooks_distance)), labels_of(fit))
    return finished(ax)


def correlation(fit: Fit | Procedure | Collinearity, *, ax: Axes | None = None) -> Figure:
    """The correlations between a model's columns, as a shaded matrix.

    Of more than 20 columns, those with the strongest correlations are shown.

    Parameters
    ----------
    fit : Fit, Procedure or Collinearity
        After a selection, only the selected columns are shown.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 3.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.correlation(fit)
    >>> figure.axes[0].get_title()
    'Correlations'
    """
    found = of_kind(
        fit if isinstance(fit, Collinearity) else collinearity(columns_of(fit)), Collinearity
    )
    if not (count := len(found.columns)):
        raise ValueError("the model has no predictors")
    strongest = np.nan_to_num(abs(found.correlation) - np.eye(count)).max(axis=0)
    shown = np.sort(np.argsort(-strongest, kind="stable")[:_MOST_COLUMNS])
    matrix, names = found.correlation[np.ix_(shown, shown)], [found.columns[j] for j in shown]
    title = "Correlations" + f": {len(shown)} of {count:,} columns" * (len(shown) < count)
    ax = canvas(ax, title, "", "", height=HEIGHT if len(shown) <= _MOST_ROOMY else TALL)
    image = ax.imshow(matrix, _SIGNED, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    size = 8 if len(shown) <= _MOST_ROOMY else 7
    name_ticks(ax.xaxis, names, 16, rotation=90, fontsize=size)
    name_ticks(ax.yaxis, names, 16, fontsize=size)
    if len(shown) > _MOST_NUMBERED:
        ax.figure.colorbar(image, ax=ax, ticks=[-1, 0, 1]).ax.tick_params(labelsize=8)
    else:
        for (i, j), value in np.ndenumerate(matrix):
            ink = "white" if value > _DARK else "black"
            ax.text(j, i, f"{value:.2f}", ha="center", va="center", fontsize=7.5, color=ink)
    return finished(ax)
