"""Plots of a fit's errors."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._diagnostics.assumptions import Assumptions, assumptions
from regx._diagnostics.influence import influence
from regx._diagnostics.partial import spread_trend
from regx._learning.procedure import Procedure, base_of
from regx._model.fit import Fit
from regx._model.result import place_of
from regx._validation.validation import Validation
from regx.plot._canvas import SKY, VERMILION, canvas, finished, name_ticks
from regx.plot._shapes import MOST_NAMED, bins, cloud, diagonal, guides, name_worst
from regx.plot._subject import errors_of, fit_of, in_fit, labels_of, of_kind

_MOST_LEVELS, _MOST_LEVEL_NAMES_ACROSS = 30, 3
_NORMAL_GRID = np.linspace(-4, 4, 81)
_NOTABLE = 2  # Rows with a smaller |r| are not named.


def residuals(
    fit: Fit | Procedure, against: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """Residuals against the fitted values, or against a column.

    A curve shows a term that is missing, and a funnel a variance that changes. With weights w, each
    residual is multiplied by √w. The worst rows are named.

    Parameters
    ----------
    fit : Fit or Procedure
        A Box-Cox or a selection stands for the fit that it ends with. Any other procedure gives its
        own residuals, on the response's own scale.
    against : str, optional
        A column of the design, or of the table that was fitted. By default, the fitted values.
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
    >>> figure = regx.plot.residuals(fit, "x3")
    >>> figure.axes[0].get_title()
    'Residuals against x3'
    """
    errors = errors_of(fit)
    fit, y = errors.rows, errors.residuals
    x, levels = (errors.fitted, None) if against is None else _values(fit, against)
    name = "fitted values" if against is None else against
    ax = canvas(
        ax, f"Residuals against {name}", name, "residual" + " × √w" * (fit.weights is not None)
    )
    cloud(ax, x, y)
    guides(ax, y=[0])
    name_worst(ax, x, y, abs(errors.scaled), labels_of(fit), _NOTABLE)
    if levels is not None and len(levels) <= _MOST_LEVELS:
        name_ticks(
            ax.xaxis, levels, 10, rotation=90 * (len(levels) > _MOST_LEVEL_NAMES_ACROSS), fontsize=7
        )
    return finished(ax)


def _values(fit: Fit, name: str) -> tuple[Any, Any]:
    """A column as numbers, and its levels if it holds text."""
    if name in fit.names or fit._source is None:
        return fit._factor.design.columns[:, place_of(name, fit.names)], None
    values = fit._source.per_row(name, name)
    if values.dtype.kind in "fiu":
        return values, None
    places: dict[Any, int] = {}
    codes = np.fromiter((places.setdefault(value, len(places)) for value in values), int)
    return codes, list(places)


def scale_location(fit: Fit | Procedure, *, ax: Axes | None = None) -> Figure:
    """√|r| against the fitted values, where r is the standardized residual.

    Its least-squares line is level where the variance is constant.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Cleveland (1993), *Visualizing Data*, on the spread-location plot.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.scale_location(fit)
    >>> figure.axes[0].get_title()
    'Scale-location'
    """
    fit = fit_of(fit)
    x, y, trend = fit.fitted, np.sqrt(abs(influence(fit).standardized)), spread_trend(fit)
    ax = canvas(ax, "Scale-location", "fitted values", "√|standardized residual|")
    cloud(ax, x, y)
    ends = np.array([x[np.isfinite(y)].min(), x[np.isfinite(y)].max()])
    ax.plot(ends, trend.predict(ends), color=VERMILION, linewidth=1.2)
    name_worst(ax, x, y, y, labels_of(fit), math.sqrt(_NOTABLE))
    return finished(ax)


def histogram(fit: Fit | Procedure, *, ax: Axes | None = None) -> Figure:
    """A histogram of the standardized residuals, with the standard normal curve.

    A model that is not least squares has no standard errors for its residuals, so they are divided
    by their root mean square instead.

    Parameters
    ----------
    fit : Fit or Procedure
        A Box-Cox or a selection stands for the fit that it ends with. Any other procedure gives its
        own residuals, on the response's own scale.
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
    >>> figure = regx.plot.histogram(fit)
    >>> figure.axes[0].get_title()
    'Residuals and the normal curve'
    """
    errors = errors_of(fit)
    name = "standardized residual" if errors.is_standardized else "residual / root mean square"
    ax = canvas(ax, "Residuals and the normal curve", name, "rows")
    area, z = bins(ax, errors.scaled, errors.rows.counts), _NORMAL_GRID
    ax.plot(z, area * np.exp(-z * z / 2) / math.sqrt(2 * math.pi), color=VERMILION, linewidth=1.4)
    return finished(ax)


def qq(
    fit: Fit | Procedure, checks: Assumptions | None = None, *, ax: Axes | None = None
) -> Figure:
    """The sorted standardized residuals against the quantiles of the normal distribution.

    Normal errors lie near the diagonal, and mostly within the pointwise 95% envelope.

    Parameters
    ----------
    fit : Fit, BoxCox or Selection
        A procedure stands for the least-squares fit that it ends with. Any other is refused.
    checks : Assumptions, optional
        The result of `regx.assumptions` for this fit, which saves testing it again.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Atkinson (1985), *Plots, Transformations, and Regression*, chapter 4.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.qq(fit)
    >>> figure.axes[0].get_title()
    'Normal Q-Q'
    """
    fit = fit_of(fit)
    points = (assumptions(fit) if checks is None else of_kind(checks, Assumptions)).qq
    x, y = points.theoretical, points.observed
    ax = canvas(ax, "Normal Q-Q", "normal quantile", "standardized residual")
    cloud(ax, x, y)
    band = {"color": SKY, "alpha": 0.25, "linewidth": 0, "label": "95% envelope"}
    ax.fill_between(x, points.lower, points.upper, **band)  # type: ignore[arg-type]
    diagonal(ax, x)
    # The extremes of each tail are always among the points, so they can be matched to their rows.
    r, rows = influence(fit).standardized, dict[int, int]()
    for point in np.argsort(-abs(y), kind="stable")[:MOST_NAMED].tolist():
        if unnamed := set(np.flatnonzero(r == y[point]).tolist()) - set(rows.values()):
            rows[point] = min(unnamed)
    found = {point: labels_of(fit)[row] for point, row in rows.items()}
    name_worst(ax, x, y, abs(y) * np.isin(np.arange(len(y)), list(found)), found, _NOTABLE)
    return finished(ax)


def observed(
    model: Fit | Procedure, validation: Validation | None = None, *, ax: Axes | None = None
) -> Figure:
    """The response against its fitted values, or against its predictions while held out.

    The nearer the points are to the diagonal, the better. Both axes are on the response's own
    scale.

    Parameters
    ----------
    model : Fit or Procedure
        Any model.
    validation : Validation, optional
        Of this model. Each row is then drawn at its mean prediction while held out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.10.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.observed(fit, regx.validate(fit, regx.LeaveOneOut()))
    >>> figure.axes[0].get_title()
    'Observed against cross-validated'
    """
    base_of(model)
    model = model._single()
    fit, x, kind = base_of(model), model.fitted, "fitted"
    if validation is not None:
        x, kind = of_kind(validation, Validation).predicted_by_row, "cross-validated"
        if len(x) != len(fit.residuals):
            raise ValueError(
                f"the validation has {len(x):,} rows, and the model {len(fit.residuals):,}"
            )
    y = in_fit(fit, fit._with_offset(fit._factor.response.values))
    ax = canvas(ax, f"Observed against {kind}", kind, fit._labels.response)
    cloud(ax, x, y)
    diagonal(ax, y)
    errors = abs(y - x)
    name_worst(ax, x, y, errors, labels_of(fit), _NOTABLE * np.sqrt(np.nanmean(errors**2)))
    return finished(ax)
