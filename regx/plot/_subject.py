"""From what a plot is given to a result in numpy arrays."""

from typing import Any, TypeVar

import numpy as np

from regx._backend.choice import is_dask
from regx._backend.options import listing, nearest
from regx._learning.procedure import Procedure, final_fit
from regx._model.fit import Fit, require_fit
from regx._model.result import Result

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
    return require_fit(final_fit(model._single(), "has no such plot"))._in_memory()


def place_of(name: Any, names: tuple[str, ...]) -> int:
    if name not in names:
        raise ValueError(
            f"there is no column {name!r} among {listing(names)}{nearest(name, names)}"
        )
    return names.index(name)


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
