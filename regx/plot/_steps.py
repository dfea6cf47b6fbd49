"""Plots of any step's path and choices, whatever kind of step it is."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._backend.options import listing, nearest
from regx._diagnostics.partial import standardized_coef
from regx._learning.fitted import Choice
from regx._learning.outline import OwnPath, entries_of, is_mask
from regx._learning.procedure import Procedure, base_of, chain, onward_of
from regx._validation.choices import Choices
from regx._validation.validation import Validation
from regx.plot._canvas import (
    BLUE,
    SKY,
    canvas,
    complexity_axis,
    complexity_label,
    finished,
    name_ticks,
    whole_ticks,
)
from regx.plot._labels import name_points
from regx.plot._shapes import MARK, bins, curves, guides, share_bars
from regx.plot._subject import of_kind

_MOST_TRACES, _MOST_NAMED_TRACES = 60, 6
_NAME_ROOM = 0.35  # beside the traces, as a share of their length
_MOST_DOTTED = 30  # A longer path is a plain line.
_MOST_COUNTED = 30  # Whole numbers over a wider range are binned.
_WIDE_RANGE = 100  # Positive choices whose ends are this many times apart are binned by their logs.


def path(
    model: Procedure, validation: Validation | None = None, *, ax: Axes | None = None
) -> Figure:
    """Held-out error against complexity along a model's path, with the chosen model marked.

    The error is that of the step's own cross-validation: for `regx.Tuned`, the one by which it
    chose. At the chosen model it is optimistic, so quote a validation instead.

    Parameters
    ----------
    model : Procedure
        Its last step must have a path, as a tuned learner, a ridge and a selection do.
    validation : Validation, optional
        Of this model. It adds the errors on its own held-out rows, for a path that was not tuned.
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
    >>> figure = regx.plot.path(regx.ridge(fit))
    >>> figure.axes[0].get_title()
    'Held-out error against penalty'
    """
    step, own = _path_of(model)
    is_transformed = onward_of(step).transformation is not None
    series = {}
    if own.mse is not None:
        series["own cross-validation"] = own.complexity, own.mse
    if validation is not None and (scored := _scored_path(validation, own.name)) is not None:
        if is_transformed:  # A validation's errors are on the response's own scale.
            series, is_transformed = {}, False
        series["validation"] = scored
    if not series:
        raise ValueError(
            "the models on this path have no held-out errors: pass regx.validate(model, scheme) as "
            "validation, or choose among them with regx.Tuned"
        )
    along, error = complexity_label(own.name), "mean squared error"
    ax = canvas(
        ax, f"Held-out error against {along}", along, error + " (transformed)" * is_transformed
    )
    for place, (name, (x, mse)) in enumerate(series.items()):
        order, style = np.argsort(x, kind="stable"), {"first": place, "named": len(series) > 1}
        curves(ax, x[order], {name: mse[order]}, dots=len(x) <= _MOST_DOTTED, **style)  # type: ignore[arg-type]
    _mark_chosen(ax, own, "chosen")
    complexity_axis(ax, own.complexity)
    return finished(ax)


def coef_path(model: Procedure, *, ax: Axes | None = None) -> Figure:
    """Coefficients of the standardised columns along a path of linear models.

    The largest 60 are drawn, and 6 of them named. The chosen model is marked.

    Parameters
    ----------
    model : Procedure
        Its last step must have a `coef_path`, as a ridge and a linear learner with a path do.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, sections 3.4 to
    3.6.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.coef_path(regx.ridge(fit))
    >>> figure.axes[0].get_title()
    'Coefficients along the path'
    """
    return traces(model, "Coefficients along the path", "chosen", ax)


def traces(model: Procedure, title: str, why_chosen: str, ax: Axes | None) -> Figure:
    """The largest standardised coefficients, named at the end where the model is most complex."""
    step, own = _path_of(model)
    if own.coef is None:
        raise ValueError(f"{step._recipe.name} gives no coefficients along its path")
    order, first = np.argsort(own.complexity), int(step.base._labels.intercept)
    x = own.complexity[order]
    paths = np.nan_to_num(standardized_coef(onward_of(step).fit, own.coef[order]))
    end = 0 if own.larger_is_simpler else -1
    largest = first + np.argsort(-abs(paths[end, first:]), kind="stable")[:_MOST_TRACES]
    largest = largest[paths[:, largest].any(axis=0)]
    ax = canvas(ax, title, complexity_label(own.name), "standardised coefficient")
    curves(ax, x, {f"_{j}": paths[:, j] for j in largest}, dots=len(x) == 1)
    _mark_chosen(ax, own, why_chosen)
    complexity_axis(ax, x)
    named = largest[:_MOST_NAMED_TRACES]
    at = np.column_stack([np.full(len(named), x[end]), paths[end, named]])
    lines = np.column_stack([np.tile(x, len(named)), paths[:, named].T.ravel()])
    name_points(ax, [step.names[j] for j in named], at, lines)
    ax.margins(y=0.1)
    if x[0] < x[-1]:
        near, far = x[end], x[-1 - end]
        is_log = ax.get_xscale() == "log"
        limit = near * (near / far) ** _NAME_ROOM if is_log else near + _NAME_ROOM * (near - far)
        ax.set_xlim(*((limit, None) if own.larger_is_simpler else (None, limit)))
    return finished(ax)


def _path_of(model: Any) -> tuple[Procedure, OwnPath]:
    step: Procedure = of_kind(model, Procedure)
    if (own := step._own_path()) is None:
        raise ValueError(f"{step._recipe.name} has no path of models")
    return step, own


def _scored_path(validation: Validation, name: str) -> tuple[Any, Any] | None:
    """The complexities and their errors. A validation does not score a path that was tuned."""
    made = of_kind(validation, Validation).choices
    if made is None or made._by_size is None or made.mse_by_size is None:
        return None
    if made._by_size.name != name:
        raise ValueError(
            f"the validation is of a path of {made._by_size.name}, and the model has one of {name}"
        )
    # A model that few resamples reach says more about those resamples than about the model.
    common = 2 * made._by_size.resamples >= max((~made.failed).sum(), 1)
    return made._by_size.complexity[common], made.mse_by_size[common]


def _mark_chosen(ax: Axes, own: OwnPath, why: str) -> None:
    if own.chosen is not None:
        guides(ax, x=[own.chosen], label=f"{why}, at {own.chosen:.3g}")


def choices(
    validation: Validation,
    name: str | None = None,
    model: Procedure | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """How one of a procedure's choices varies between the resamples of a validation.

    A number gives a histogram, and a flag a count of each answer. A mask gives the share of
    resamples that chose each of its entries. Resamples that gave no model are left out.

    Parameters
    ----------
    validation : Validation
        Of a procedure.
    name : str, optional
        The choice, as in `validation.choices[name]`: such as "lam", "penalty", "selected", or a
        name that your learner gave. It may be left out where there is only one.
    model : Procedure, optional
        The model that was validated. The number or flag that it chose on all the rows is marked.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Sauerbrei and Schumacher (1992), "A bootstrap resampling procedure for model building",
    *Statistics in Medicine* 11, 2093-2109.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> model = regx.boxcox(fit)
    >>> scores = regx.validate(model, regx.KFold(5, repeats=4))
    >>> figure = regx.plot.choices(scores, "lam", model)
    >>> figure.axes[0].get_title()
    'λ in each resample'
    """
    scores = of_kind(validation, Validation)
    made, name = _named_choice(scores.choices, name)
    choice = made._made[name]
    values, label = choice.values[~made.failed], choice.label or name
    if not len(values):
        raise ValueError("there is nothing to draw: no resample gave a model")
    if is_mask(choice):
        entries = entries_of(choice, scores._labels)
        return finished(share_bars(ax, label, values.mean(axis=0), entries))
    if values.ndim != 1:
        raise ValueError(f"{name} is neither one number for each resample, nor a flag or a mask")
    own = _choice_on_all_rows(model, name)
    own_value = [] if own is None else own.values.astype(float)
    ax = canvas(ax, f"{label} in each resample", label, "resamples")
    if values.dtype == bool:
        ax.bar([0, 1], [(~values).sum(), values.sum()], color=BLUE)
        name_ticks(ax.xaxis, ["no", "yes"])
    elif (values == np.round(values)).all() and np.ptp(values) < _MOST_COUNTED:
        ax.bar(*np.unique(values, return_counts=True), color=SKY)
        whole_ticks(ax)
    elif values.max() > _WIDE_RANGE * values.min() > 0 and np.all(np.greater(own_value, 0)):
        bins(ax, np.log10(values))
        ax.set_xlabel(f"log₁₀ {ax.get_xlabel()}")
        own_value = np.log10(own_value)
    else:
        bins(ax, values)
    guides(ax, x=own_value, label="on all the rows", **MARK)
    return finished(ax)


def _named_choice(made: Choices | None, name: str | None) -> tuple[Choices, str]:
    if made is None or not (names := tuple(made._made)):
        raise ValueError("this validation is of a model that makes no choice that regx can see")
    if name is None:  # A flag with a note only tells of a mishap.
        if len(usual := [n for n in names if not made._made[n].note] or names) > 1:
            raise ValueError(f"the model makes several choices, so name one of {listing(usual)}")
        name = usual[0]
    if name not in names:
        raise ValueError(
            f"there is no choice {name!r} among {listing(names)}{nearest(name, names)}"
        )
    return made, name


def _choice_on_all_rows(model: Procedure | None, name: str) -> Choice | None:
    if model is None:
        return None
    base_of(model)
    found = {n: c for step in chain(model._single()) for n, c in step._own_choices().items()}
    return found.get(name)
