"""Plots along a procedure's path: of sizes, powers or penalties."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from regx._backend.options import choose
from regx._diagnostics.partial import standardized_coef
from regx._learning.procedure import Procedure, onward_of
from regx._procedures.boxcox.result import BoxCox
from regx._procedures.ridge.ridge import Ridge
from regx._procedures.selection.criteria import CRITERIA
from regx._procedures.selection.selection import Selection
from regx._validation.bias_variance import BiasVariance
from regx._validation.validation import Validation
from regx.plot._canvas import SKY, VERMILION, canvas, finished, whole_ticks
from regx.plot._labels import name_points
from regx.plot._shapes import curves, diagonal, guides
from regx.plot._subject import of_kind

_MOST_TRACES, _MOST_NAMED_TRACES = 60, 6


def criterion(selection: Procedure, name: str | None = None, *, ax: Axes | None = None) -> Figure:
    """A criterion of each model on a selection's path. By default, the one that chose."""
    best = of_kind(selection, Selection)
    if name is None:
        name = best.criterion if best.criterion in CRITERIA else "rss"
    label = "RSS" if choose("name", name, (*CRITERIA, "rss")) == "rss" else CRITERIA[name].label
    ax = canvas(ax, f"{label} against model size", "terms", label)
    _along(ax, best, "size", {label: name})
    return finished(ax)


def cp(selection: Procedure, *, ax: Axes | None = None) -> Figure:
    """Mallows' Cp against p. A model with no bias lies near the line Cp = p."""
    best = of_kind(selection, Selection)
    ax = canvas(ax, "Mallows' Cp against p", "p, with the intercept", "Cp")
    _along(ax, best, "rank", {"Cp": "cp"})
    rank, values = (a[best.path.reached] for a in (best.path.rank, best.path.cp))
    diagonal(ax, np.r_[rank, rank.max() + 1], label="Cp = p")
    # The smallest models lie so high that they would flatten the rest.
    low, high = min(values.min(), rank.min(), 0), 3 * max(values.min(), rank.max())
    if values.max() > high:
        ax.set_ylim(low - high / 20, high)
    return finished(ax)


def r2_q2(
    selection: Procedure, validation: Validation | None = None, *, ax: Axes | None = None
) -> Figure:
    """R² and Q² against the number of terms, with the honest Q² of a validation if it is given."""
    best = of_kind(selection, Selection)
    choices = None if validation is None else of_kind(validation, Validation).choices
    if validation is not None and (choices is None or choices.q2_by_size is None):
        raise ValueError("the validation has no errors by size: validate the selection itself")
    ax = canvas(ax, "R² and Q² against model size", "terms", "share explained")
    _along(ax, best, "size", {"R²": "r2", "optimistic Q²": "q2"}, legend=False)
    if choices is not None:
        # A size that few resamples reach says more about those resamples than about the size.
        common = np.flatnonzero(2 * choices.resamples_by_size >= (~choices.failed).sum())  # type: ignore[operator]
        style = {"color": "black", "linestyle": "-.", "marker": "s", "markersize": 3}
        ax.plot(common, choices.q2_by_size[common], linewidth=1.2, label="honest Q²", **style)  # type: ignore[index,arg-type]
    return finished(ax)


def _along(
    ax: Axes, best: Selection, x: str, measures: dict[str, str], legend: bool = True
) -> None:
    path = best.path
    series = {label: getattr(path, name)[path.reached] for label, name in measures.items()}
    curves(ax, getattr(path, x)[path.reached], series, dots=True)
    guides(ax, x=[best._of_selected(x)], linestyle=":", label="selected" if legend else None)
    whole_ticks(ax)


def bias_variance(result: BiasVariance, *, ax: Axes | None = None) -> Figure:
    """Squared bias, variance and their sum, from `regx.bias_variance`."""
    found = of_kind(result, BiasVariance)
    by_size, order = found.along == "size", np.argsort(found.complexity)
    ax = canvas(ax, "Bias and variance", "terms" if by_size else found.along, "squared error")
    series = {"MSE": found.mse, "bias²": found.bias2, "variance": found.variance}
    curves(ax, found.complexity[order], {k: v[order] for k, v in series.items()}, dots=by_size)
    whole_ticks(ax) if by_size else _penalty_axis(ax, found.complexity)
    # The simplest models' bias would flatten the rest.
    high = 4 * max(np.nanmax(found.variance), np.nanmin(found.mse))
    if np.nanmax(found.mse) > high > 0:
        ax.set_ylim(min(np.nanmin(found.bias2), 0) - high / 20, high)
    return finished(ax)


def boxcox(transformation: Procedure, *, ax: Axes | None = None) -> Figure:
    """The profile log-likelihood of the power λ, with its interval."""
    found = of_kind(transformation, BoxCox)
    ax = canvas(ax, "Box-Cox profile", "power λ", "log-likelihood")
    curves(ax, found.grid, {"profile": found.loglik})
    text = f"{100 * found.level:g}% interval"
    ax.axvspan(*found.interval, color=SKY, alpha=0.3, linewidth=0, label=text)
    guides(ax, x=[found.lam], color=VERMILION, label=f"λ = {found.lam:.3g}")
    guides(ax, x=[1], linestyle=":", label="no change")
    return finished(ax)


def ridge(shrunk: Procedure, *, ax: Axes | None = None) -> Figure:
    """The ridge trace: coefficients of the standardised columns against the penalty."""
    found = of_kind(shrunk, Ridge)
    order, first = np.argsort(found.penalties), int(found.base._labels.intercept)
    x, paths = (
        found.penalties[order],
        standardized_coef(onward_of(found).fit, found.coef_path[order]),
    )
    largest = first + np.argsort(-abs(paths[0, first:]), kind="stable")[:_MOST_TRACES]
    largest = largest[paths[:, largest].any(axis=0)]
    ax = canvas(ax, "Ridge trace", "penalty", "standardised coefficient")
    curves(ax, x, {f"_{j}": paths[:, j] for j in largest}, dots=len(x) == 1)
    guides(ax, x=[found.penalty], label=f"least PRESS, at {found.penalty:.3g}")
    _penalty_axis(ax, x)
    named = largest[:_MOST_NAMED_TRACES]
    at = np.column_stack([np.full(len(named), x[0]), paths[0, named]])
    lines = np.column_stack([np.tile(x, len(named)), paths[:, named].T.ravel()])
    name_points(ax, [found.names[j] for j in named], at, lines)
    ax.margins(y=0.1)
    # Room for the names, before the lines start.
    if x[0] < x[-1]:
        ax.set_xlim(left=x[0] * (x[0] / x[-1]) ** 0.35 if x[0] > 0 else -0.35 * x[-1])
    return finished(ax)


def _penalty_axis(ax: Axes, penalties: Any) -> None:
    if penalties.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=6))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter("{x:g}")
