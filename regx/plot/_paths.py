"""Plots along a procedure's path: of sizes, powers or penalties."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._backend.options import choose
from regx._learning.procedure import Procedure
from regx._procedures.boxcox.result import BoxCox
from regx._procedures.ridge.ridge import Ridge
from regx._procedures.selection.criteria import CRITERIA
from regx._procedures.selection.selection import Selection
from regx._validation.bias_variance import BiasVariance
from regx._validation.validation import Validation
from regx.plot._canvas import (
    SKY,
    VERMILION,
    canvas,
    complexity_axis,
    complexity_label,
    counts_up,
    finished,
    whole_ticks,
)
from regx.plot._options import MeasureName
from regx.plot._shapes import curves, diagonal, guides
from regx.plot._steps import traces
from regx.plot._subject import of_kind

# The simplest models' Cp and bias would flatten the rest. The axis ends at this many times the
# values that matter, and has a margin below of this share.
_CP_HEIGHT, _BIAS_HEIGHT, _MARGIN = 3, 4, 0.05


def criterion(
    selection: Procedure, name: MeasureName | None = None, *, ax: Axes | None = None
) -> Figure:
    """A criterion of each model on a selection's path, against its number of terms.

    Parameters
    ----------
    selection : Selection
        Or a procedure that has one among its steps.
    name : {"aic", "aicc", "bic", "cp", "r2_adj", "press", "rss"}, optional
        By default the criterion that chose, or if there was none, RSS.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Miller (2002), *Subset Selection in Regression*, second edition.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> figure = regx.plot.criterion(best, "bic")
    >>> figure.axes[0].get_title()
    'BIC against model size'
    """
    best = of_kind(selection, Selection)
    own = best.criterion if best.criterion in CRITERIA else "rss"
    measure = choose("name", own if name is None else name, (*CRITERIA, "rss"))
    label = "RSS" if measure == "rss" else CRITERIA[measure].label
    ax = canvas(ax, f"{label} against model size", "terms", label)
    _along(ax, best, "size", {label: measure})
    return finished(ax)


def cp(selection: Procedure, *, ax: Axes | None = None) -> Figure:
    """Mallows' Cp against p, for each model on a selection's path.

    Cp = RSS/s² − n + 2p, where p counts the model's coefficients with the intercept, and s² is the
    residual variance of the fit of all the candidates. A model with no bias lies near Cp = p.

    Parameters
    ----------
    selection : Selection
        Or a procedure that has one among its steps.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Mallows (1973), "Some comments on Cp", *Technometrics* 15, 661-675.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> figure = regx.plot.cp(best)
    >>> figure.axes[0].get_title()
    "Mallows' Cp against p"
    """
    best = of_kind(selection, Selection)
    ax = canvas(ax, "Mallows' Cp against p", "p, with the intercept", "Cp")
    _along(ax, best, "rank", {"Cp": "cp"})
    rank, values = (a[best.path.reached] for a in (best.path.rank, best.path.cp))
    diagonal(ax, np.r_[rank, rank.max() + 1], label="Cp = p")
    low, high = min(values.min(), rank.min(), 0), _CP_HEIGHT * max(values.min(), rank.max())
    if values.max() > high:
        ax.set_ylim(low - _MARGIN * high, high)
    return finished(ax)


def r2_q2(
    selection: Procedure, validation: Validation | None = None, *, ax: Axes | None = None
) -> Figure:
    """R² and Q² of each model on a selection's path, against its number of terms.

    R² = 1 − RSS/TSS always rises. Q² = 1 − PRESS/TSS need not, but it is optimistic, since the same
    rows chose the terms.

    Parameters
    ----------
    selection : Selection
        Or a procedure that has one among its steps.
    validation : Validation, optional
        Of the selection. It adds the honest Q², at the sizes that half its resamples reach.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.10.2.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> figure = regx.plot.r2_q2(best, regx.validate(best, regx.KFold(5)))
    >>> figure.axes[0].get_title()
    'R² and Q² against model size'
    """
    best = of_kind(selection, Selection)
    choices = None if validation is None else of_kind(validation, Validation).choices
    scored = choices._by_size if choices else None  # The last step's path, perhaps a learner's
    if validation is not None and (scored is None or scored.name != best._own_path().name):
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
    """Squared bias, variance and their sum, the mean squared error, against complexity.

    Parameters
    ----------
    result : BiasVariance
        From `regx.bias_variance`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.3.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> figure = regx.plot.bias_variance(regx.bias_variance(best.frozen))
    >>> figure.axes[0].get_title()
    'Bias and variance'
    """
    found = of_kind(result, BiasVariance)
    is_count, order = counts_up(found.complexity), np.argsort(found.complexity)
    ax = canvas(ax, "Bias and variance", complexity_label(found.along), "squared error")
    series = {"MSE": found.mse, "bias²": found.bias2, "variance": found.variance}
    curves(ax, found.complexity[order], {k: v[order] for k, v in series.items()}, dots=is_count)
    complexity_axis(ax, found.complexity)
    high = _BIAS_HEIGHT * max(np.nanmax(found.variance), np.nanmin(found.mse))
    if np.nanmax(found.mse) > high > 0:
        ax.set_ylim(min(np.nanmin(found.bias2), 0) - _MARGIN * high, high)
    return finished(ax)


def boxcox(transformation: Procedure, *, ax: Axes | None = None) -> Figure:
    """The profile log-likelihood of the Box-Cox power λ, with its interval.

    Any power in the shaded interval suits the data. If 1 is in it, none is needed.

    Parameters
    ----------
    transformation : BoxCox
        Or a procedure that has one among its steps.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Box and Cox (1964), "An analysis of transformations", *Journal of the Royal Statistical Society
    B* 26, 211-252.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.boxcox(regx.boxcox(fit))
    >>> figure.axes[0].get_title()
    'Box-Cox profile'
    """
    found = of_kind(transformation, BoxCox)
    ax = canvas(ax, "Box-Cox profile", "power λ", "log-likelihood")
    curves(ax, found.grid, {"profile": found.loglik})
    text = f"{100 * found.level:g}% interval"
    ax.axvspan(*found.interval, color=SKY, alpha=0.3, linewidth=0, label=text)
    guides(ax, x=[found.lam], color=VERMILION, label=f"λ = {found.lam:.3g}")
    guides(ax, x=[1], linestyle=":", label="no change")
    return finished(ax)


def ridge(shrunk: Procedure, *, ax: Axes | None = None) -> Figure:
    """The ridge trace: coefficients of the standardised columns against the penalty.

    Coefficients that move at small penalties were poorly known. The largest 60 are drawn, and 6 of
    them named.

    Parameters
    ----------
    shrunk : Ridge
        From `regx.ridge`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Hoerl and Kennard (1970), "Ridge regression: biased estimation for nonorthogonal problems",
    *Technometrics* 12, 55-67.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.ridge(regx.ridge(fit))
    >>> figure.axes[0].get_title()
    'Ridge trace'
    """
    return traces(of_kind(shrunk, Ridge), "Ridge trace", "least PRESS", ax)
