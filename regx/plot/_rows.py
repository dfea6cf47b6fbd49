"""Plots of each row's influence, with the cut-offs of `regx.unusual`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._diagnostics.unusual import unusual
from regx._learning.procedure import Procedure, chain
from regx._model.fit import Fit
from regx._procedures.boxcox.power import smooth_power
from regx._procedures.boxcox.result import BoxCox
from regx._validation.external import External
from regx.plot._canvas import GREEN, canvas, finished, whole_ticks
from regx.plot._shapes import cloud, guides, name_worst
from regx.plot._subject import fit_of, in_fit, labels_of, of_kind


def williams(
    fit: Fit | Procedure,
    external: External | None = None,
    *,
    rules: str = "textbook",
    ax: Axes | None = None,
) -> Figure:
    """Standardized residuals against leverage, with the rows of `regx.external` if it is given.

    An external row's error is divided by its own standard error, s√(1 + h).
    """
    model, fit = fit, fit_of(fit)
    found = unusual(fit, rules)
    x, y, labels = found.influence.leverage, found.influence.standardized, labels_of(fit)
    new = None if external is None else of_kind(external, External)
    ax = canvas(ax, "Williams plot", "leverage", "standardized residual")
    cloud(ax, x, y, label=None if new is None else "training")
    if new is not None:
        errors = _external_residuals(model, fit, new)
        cloud(ax, new.leverage, errors, color=GREEN, marker="^", label="external")
        x, y = np.concatenate([x, new.leverage]), np.concatenate([y, errors])
        labels = [*labels, *(f"new {row}" for row in new.rows)]
    r, h = found.outlier_cutoff, found.leverage_cutoff
    guides(ax, x=[h], y=[-r, r], label=f"|r| = {r:.3g}, h = {h:.3g}")
    name_worst(ax, x, y, np.maximum(abs(y) / r, x / h), labels, 1)
    return finished(ax)


def _external_residuals(model: Fit | Procedure, fit: Fit, new: External) -> Any:
    """On the scale of the fit's own residuals, and for a row of average weight."""
    y = np.stack([new.observed, new.predicted])
    for step in chain(model._single()):
        if isinstance(step, BoxCox):
            y = smooth_power(fit._ops, np.log(np.where(y > 0, y, np.nan) / step.scale), step.lam)
    return (y[0] - y[1]) / (
        fit.sigma * np.sqrt((1 + new.leverage) * fit.n / fit._factor.design.total)
    )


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


def _index_plot(name: str, measure: str, label: str, cutoff: str, signs: tuple[int, ...]) -> Any:
    def draw(fit: Fit | Procedure, *, rules: str = "textbook", ax: Axes | None = None) -> Figure:
        fit = fit_of(fit)
        found = unusual(fit, rules)
        values, limit = getattr(found.influence, measure), getattr(found, cutoff)
        # With many rows, Cook's cut-off lies so high that it would flatten them all.
        remote = not (abs(values) > limit / 10).any()
        ax = by_row(
            ax, fit, f"{label} of each row", label, values, abs(values), limit * (not remote)
        )
        text = f"cut-off {'±' * (len(signs) > 1)}{limit:.3g}"
        if remote:
            ax.plot([], linestyle="", label=f"{text} is far off the scale")
        else:
            guides(ax, y=[sign * limit for sign in signs], label=text)
        return finished(ax)

    draw.__name__ = draw.__qualname__ = name
    draw.__doc__ = f"{label} of each row, with the cut-off of `rules`."
    return draw


leverage = _index_plot("leverage", "leverage", "Leverage", "leverage_cutoff", (1,))
cook = _index_plot("cook", "cooks_distance", "Cook's distance", "cook_cutoff", (1,))
dffits = _index_plot("dffits", "dffits", "DFFITS", "dffits_cutoff", (-1, 1))
standardized = _index_plot(
    "standardized", "standardized", "Standardized residual", "outlier_cutoff", (-1, 1)
)
studentized = _index_plot(
    "studentized", "studentized", "Studentized residual", "outlier_cutoff", (-1, 1)
)
