"""From what a plot is given to a result in numpy arrays."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from regx._backend.choice import is_dask
from regx._diagnostics.influence import influence
from regx._learning.procedure import Procedure, base_of, ends_in_least_squares, final_fit
from regx._model.fit import Fit, require_fit
from regx._model.result import Result, place_of

R = TypeVar("R", bound=Result)


def of_kind(result: Any, kind: type[R]) -> R:
    """The result, or the step of that kind within a procedure."""
    step = result
    while isinstance(step, Procedure) and not isinstance(step, kind):
        step = step.inner
    if not isinstance(step, kind):
        raise TypeError(f"got a {type(result).__name__} where a regx.{kind.__name__} is needed")
    if not isinstance(step, Procedure) and any(map(is_dask, vars(step).values())):
        raise TypeError("this plot needs the rows in memory, not in dask's blocks: fit a sample")
    return step._single()


def fit_of(model: Any) -> Fit:
    """A fit, or the one that a selection or Box-Cox ends with."""
    if not isinstance(model, Procedure):
        return require_fit(of_kind(model, Fit))._in_memory()
    lacking = "has none of the leverages and standard errors that this plot needs"
    return require_fit(final_fit(model._single(), lacking))._in_memory()


def columns_of(model: Any) -> Fit:
    """A fit that has the columns which the model uses. Only its design may be drawn."""
    return fit_of(model if _is_least_squares(model) else model.inner)


class Errors(NamedTuple):
    """Any model's errors on its own rows."""

    rows: Fit  # whose rows they are: only its labels, columns and weights may be used
    fitted: Any
    residuals: Any  # times √w, and NaN for a row of weight 0
    scaled: Any  # over their standard error, or if that is unknown their root mean square
    is_standardized: bool


def errors_of(model: Any) -> Errors:
    """Those of the fit that it ends with, if any; and otherwise on the response's own scale."""
    is_standardized = _is_least_squares(model)
    own = fit_of(model) if is_standardized else model._single()
    rows = base_of(own)._in_memory()
    residuals = own.residuals if rows.weights is None else own.residuals * np.sqrt(rows.weights)
    residuals = in_fit(rows, residuals)
    scaled = influence(rows).standardized if is_standardized else _over_rms(residuals, rows.counts)
    return Errors(rows, own.fitted, residuals, scaled, is_standardized)


def _is_least_squares(model: Any) -> bool:
    """True too of what is no model, which `fit_of` then refuses."""
    return not isinstance(model, Procedure) or ends_in_least_squares(model._single())


def _over_rms(residuals: Any, counts: Any) -> Any:
    known = np.isfinite(residuals)
    if not residuals[known].any():
        return np.full_like(residuals, np.nan)
    counts = None if counts is None else counts[known]
    return residuals / np.sqrt(np.average(residuals[known] ** 2, weights=counts))


def column_of(fit: Fit, name: str | None) -> int:
    """The place of a column that has a coefficient. By default, the first predictor's."""
    if name is None:
        usable = np.flatnonzero(~fit.aliased)
        if not (usable := usable[usable >= fit._labels.intercept]).size:
            raise ValueError("the model has no predictors")
        return int(usable[0])
    if fit.aliased[column := place_of(name, fit.names)]:
        raise ValueError(f"{name} is aliased, so it has no coefficient")
    return column


def labels_of(fit: Fit) -> Any:
    return fit._labels.of_rows(len(fit.residuals))


def in_fit(fit: Fit, values: Any) -> Any:
    """NaN for the rows of weight 0, which are then not drawn."""
    return (
        values
        if fit._factor.design.weights is None
        else np.where(fit._factor.design.weights > 0, values, np.nan)
    )
