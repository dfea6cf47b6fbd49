"""The linear predictor, which most learners return."""

import math
from typing import Any, NamedTuple

from regx._backend import Array, Ops, ops_of
from regx._pickling import stored


class Dependence(NamedTuple):
    """Where a model's columns depend on each other, a row must do so too, or it is not estimable.

    Such a row has offset + null·(x − origin) = 0, to within a tolerance that grows with its
    distance from the origin. `null` is a random mixture of all the dependences, and 0 with none.
    """

    null: Array  # (…, p)
    offset: Array  # (…)
    tolerance: Array  # (…)
    spread: Array  # (…, p) the columns' typical sizes, the same for every model


@stored
class Linear(NamedTuple):
    """A batch of linear predictors: intercept + slopes·(x − origin).

    `TrainingSets.linear` makes one from coefficients of the standardised columns.

    Attributes
    ----------
    intercept : array of shape (B,), or on a path (B, K)
        The prediction at the origin.
    slopes : array of shape (B, p), or (B, K, p)
        On the columns' own scales. NaN stands for an aliased column, which plays no part.
    origin : array like `slopes`, optional
        A typical row, the same for every model, so that an offset in X costs no digits. 0 if None.
    dependence : optional
        Which rows can be predicted, where some columns are aliased. All, if None.
    """

    intercept: Array
    slopes: Array
    origin: Array | None = None
    dependence: Dependence | None = None

    def predict(self, X: Array) -> Array:
        """As `Predictor.predict`."""
        ops = ops_of(self.slopes)
        xp, X = ops.xp, X if self.origin is None else X - _shared(self.origin)
        values = _times_rows(ops, _without_nan(ops, self.slopes), X)
        values += self.intercept[..., None]
        if (dependence := self.dependence) is None:
            return values

        def where_estimable() -> Array:
            broken = _times_rows(ops, dependence.null, X) + dependence.offset[..., None]
            reach = 2 + xp.max(abs(X) / _shared(dependence.spread), axis=-1)
            return xp.where(abs(broken) <= dependence.tolerance[..., None] * reach, values, xp.nan)

        return ops.branch(xp.any(dependence.null != 0), where_estimable, lambda: values)


def linear_part(predictor: Any) -> Linear | None:
    """The predictor itself, or the one inside it, as after a transformation of the response."""
    return predictor if isinstance(predictor, Linear) else getattr(predictor, "linear", None)


def coefficients(ops: Ops, model: Linear, *, intercept: bool) -> Array:
    """As a fit has them: for rows measured from 0, with any intercept first."""
    if not intercept:
        return model.slopes
    at_zero = model.intercept
    if model.origin is not None:
        at_zero = at_zero - ops.xp.vecdot(_without_nan(ops, model.slopes), model.origin)
    return ops.xp.concat([at_zero[..., None], model.slopes], axis=-1)


def _without_nan(ops: Ops, slopes: Array) -> Array:
    return ops.xp.where(ops.xp.isnan(slopes), 0.0, slopes)


def _shared(rows: Array) -> Array:
    """The one row that all the models have."""
    return rows[(0,) * (rows.ndim - 1) + (slice(None),)]


def _times_rows(ops: Ops, vectors: Array, X: Array) -> Array:
    """(…, n). Where the models share their rows, it is one matrix product."""
    xp, (*models, columns), rows = ops.xp, vectors.shape, X.shape[-2]
    if X.shape[0] == 1:
        flat = xp.reshape(vectors, (math.prod(models), columns)) @ xp.reshape(X, (rows, columns)).T
    else:
        stacked = xp.reshape(vectors, (models[0], math.prod(models[1:]), columns))
        flat = stacked @ xp.reshape(X, (models[0], rows, columns)).mT
    return xp.reshape(flat, (*models, rows))
