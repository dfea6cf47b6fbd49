"""Plots of each row's influence, with the cut-offs of `regx.unusual`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._diagnostics.unusual import unusual
from regx._learning.procedure import Procedure, onward_of
from regx._model.fit import Fit
from regx._validation.external import External
from regx.plot._canvas import GREEN, canvas, finished, whole_ticks
from regx.plot._options import RulesName
from regx.plot._shapes import cloud, guides, name_worst
from regx.plot._subject import fit_of, in_fit, labels_of, of_kind

# With many rows, Cook's cut-off lies so high that it would flatten them all. One that is this many
# times every value is not drawn.
_FAR_OFF = 10


def williams(
    fit: Fit | Procedure,
    external: External | None = None,
    *,
    rules: RulesName = "textbook",
    ax: Axes | None = None,
) -> Figure:
    """Standardized residuals against leverage, with the cut-offs of both.

    Rows far to the right and far from 0 move the fit most. An external row with leverage h is drawn
    at its error over s√(1 + h), where s is the fit's residual standard deviation.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    external : External, optional
        New rows that `regx.external` scored with this model.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        The cut-offs, as in `regx.unusual`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Gramatica (2007), "Principles of QSAR models validation: internal and external", *QSAR &
    Combinatorial Science* 26, 694-701.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.williams(fit, rules="qsar")
    >>> figure.axes[0].get_title()
    'Williams plot'
    """
    model, fit = fit, fit_of(fit)
    found = unusual(fit, rules)
    x, y, labels = found.influence.leverage, found.influence.standardized, labels_of(fit)
    new = None if external is None else of_kind(external, External)
    ax = canvas(ax, "Williams plot", "leverage", "standardized residual")
    cloud(ax, x, y, label=None if new is None else "training")
    if new is not None:
        if new.leverage is None:
            raise ValueError(
                "these external rows have no leverage: they were scored by another model"
            )
        errors = _external_residuals(model, fit, new, new.leverage)
        cloud(ax, new.leverage, errors, color=GREEN, marker="^", label="external")
        x, y = np.concatenate([x, new.leverage]), np.concatenate([y, errors])
        labels = [*labels, *(f"new {row}" for row in new.rows)]
    r, h = found.outlier_cutoff, found.leverage_cutoff
    guides(ax, x=[h], y=[-r, r], label=f"|r| = {r:.3g}, h = {h:.3g}")
    name_worst(ax, x, y, np.maximum(abs(y) / r, x / h), labels, 1)
    return finished(ax)


def _external_residuals(model: Fit | Procedure, fit: Fit, new: External, leverage: Any) -> Any:
    """On the scale of the fit's own residuals, and for a row of average weight."""
    y = np.stack([new.observed, new.predicted])
    if (transformation := onward_of(model._single()).transformation) is not None:
        # A value that it cannot transform does not come back, and is not drawn.
        ops, y = fit._ops, y.astype(fit.residuals.dtype)
        moved = transformation.forward(ops, y)
        returned = transformation.inverse(ops, moved)
        y = np.where(abs(returned - y) < abs(y) / 2, moved, np.nan)
    return (y[0] - y[1]) / (fit.sigma * np.sqrt((1 + leverage) * fit.n / fit._factor.design.total))


def by_row(
    ax: Axes | None, fit: Fit, title: str, name: str, y: Any, badness: Any, least: float
) -> Axes:
    """A value for each row, in the rows' order."""
    x, y = np.arange(1, len(y) + 1), in_fit(fit, y)
    ax = canvas(ax, title, "position in the data, from 1", name)
    whole_ticks(ax)
    cloud(ax, x, y)
    name_worst(ax, x, y, badness, labels_of(fit), least)
    return ax


def _index_plot(
    model: Fit | Procedure,
    rules: RulesName,
    ax: Axes | None,
    measure: str,
    label: str,
    cutoff: str,
    *,
    signed: bool,
) -> Figure:
    """`measure` names a field of `Influence`, and `cutoff` one of `Unusual`."""
    fit = fit_of(model)
    found = unusual(fit, rules)
    values, limit = getattr(found.influence, measure), getattr(found, cutoff)
    remote = not (abs(values) > limit / _FAR_OFF).any()
    ax = by_row(ax, fit, f"{label} of each row", label, values, abs(values), limit * (not remote))
    text = f"cut-off {'±' * signed}{limit:.3g}"
    if remote:
        ax.plot([], linestyle="", label=f"{text} is far off the scale")
    else:
        guides(ax, y=[-limit, limit] if signed else [limit], label=text)
    return finished(ax)


def leverage(
    fit: Fit | Procedure, *, rules: RulesName = "textbook", ax: Axes | None = None
) -> Figure:
    """Leverage of each row, with its cut-off.

    The leverage h is the row's entry on the diagonal of the hat matrix X(XᵀX)⁻¹Xᵀ. It says how
    remote the row's predictors are.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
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
    >>> figure = regx.plot.leverage(fit)
    >>> figure.axes[0].get_title()
    'Leverage of each row'
    """
    return _index_plot(fit, rules, ax, "leverage", "Leverage", "leverage_cutoff", signed=False)


def cook(fit: Fit | Procedure, *, rules: RulesName = "textbook", ax: Axes | None = None) -> Figure:
    """Cook's distance of each row, with its cut-off.

    It is r²h/(p(1 − h)), with r the standardized residual, h the leverage and p the fit's rank. It
    says how far all the fitted values move when the row is deleted.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        The cut-offs, as in `regx.unusual`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Cook (1977), "Detection of influential observation in linear regression", *Technometrics* 19,
    15-18.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.cook(fit)
    >>> figure.axes[0].get_title()
    "Cook's distance of each row"
    """
    return _index_plot(
        fit, rules, ax, "cooks_distance", "Cook's distance", "cook_cutoff", signed=False
    )


def dffits(
    fit: Fit | Procedure, *, rules: RulesName = "textbook", ax: Axes | None = None
) -> Figure:
    """DFFITS of each row, with its cut-off.

    It is t√(h/(1 − h)), with t the studentized residual and h the leverage. It says by how many
    standard errors the row's own fitted value moves when the row is deleted.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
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
    >>> figure = regx.plot.dffits(fit)
    >>> figure.axes[0].get_title()
    'DFFITS of each row'
    """
    return _index_plot(fit, rules, ax, "dffits", "DFFITS", "dffits_cutoff", signed=True)


def standardized(
    fit: Fit | Procedure, *, rules: RulesName = "textbook", ax: Axes | None = None
) -> Figure:
    """Standardized residual of each row, with its cut-off.

    It is e/(s√(1 − h)), with e the residual, s the residual standard deviation and h the leverage.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        The cut-offs, as in `regx.unusual`.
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
    >>> figure = regx.plot.standardized(fit)
    >>> figure.axes[0].get_title()
    'Standardized residual of each row'
    """
    return _index_plot(
        fit, rules, ax, "standardized", "Standardized residual", "outlier_cutoff", signed=True
    )


def studentized(
    fit: Fit | Procedure, *, rules: RulesName = "textbook", ax: Axes | None = None
) -> Figure:
    """Studentized residual of each row, with its cut-off.

    It is e/(s√(1 − h)), with e the residual, h the leverage, and s the residual standard deviation
    of the fit without that row.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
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
    >>> figure = regx.plot.studentized(fit)
    >>> figure.axes[0].get_title()
    'Studentized residual of each row'
    """
    return _index_plot(
        fit, rules, ax, "studentized", "Studentized residual", "outlier_cutoff", signed=True
    )
