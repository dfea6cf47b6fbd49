"""Linear predictors of rows that are measured from an origin inside the data."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Factor, spreads_of
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import Model
from regx._model.frame import origin_of


class Line(NamedTuple):
    """(…, q), with the intercept first."""

    coef: Array  # NaN where aliased
    null: Array  # a row can be predicted if it is orthogonal to this; empty if all can


def line_of(ops: Ops, root: Root, model: Model, intercept: bool) -> Line:
    """From the root's units to the data's. The model may have a further axis after the batch's."""
    xp = ops.xp
    scale, mean = (a[:, None, :] if model.coef.ndim == 3 else a for a in (root.scale, root.mean))
    coef, null = model.coef * (scale[..., -1:] / scale[..., :-1]), model.null
    if intercept:
        level = mean[..., -1] - xp.vecdot(xp.where(xp.isnan(coef), 0.0, coef), mean[..., :-1])
        coef = xp.concat([level[..., None], coef], axis=-1)
    if null.shape[-1]:
        null = null / scale[..., :-1]
        null = xp.concat(
            [-xp.vecdot(null, mean[..., :-1])[..., None]] * intercept + [null], axis=-1
        )
    return Line(coef, null)


def coefficients(ops: Ops, factor: Factor, line: Line, *, intercept: bool) -> Array:
    """Those of rows that are measured from zero."""
    xp, origin = ops.xp, origin_of(ops, factor, intercept)[:-1]
    moved = xp.where(xp.isnan(line.coef), 0.0, line.coef) @ origin
    return line.coef - moved[..., None] * ops.eye(1, origin.shape[0])[0, :]


def linear(ops: Ops, rows: Array, line: Line) -> Array:
    """(…, n): the predictions of `rows`, which are measured from the origin."""
    return _each_row(ops, ops.xp.where(ops.xp.isnan(line.coef), 0.0, line.coef), rows)


def predictable(ops: Ops, factor: Factor, rows: Array, line: Line) -> Array:
    """(…, n): whether each of `rows` keeps the dependences among the model's columns."""
    xp, limits = ops.xp, LIMITS[ops.bits]

    def inside() -> Array:
        norms, spread = factor.norms[:-1], spreads_of(ops, factor)[:-1]
        size = xp.max(abs(line.null) * spread, axis=-1, keepdims=True)
        rounding = (abs(line.null) @ norms)[..., None] * (limits.aliased / xp.sqrt(factor.total))
        reach = 1 + xp.max(abs(rows) / spread, axis=1)
        return abs(_each_row(ops, line.null, rows)) <= (limits.outside * size + rounding) * reach

    everywhere = ops.full((*line.null.shape[:-1], rows.shape[0]), True, xp.bool)
    if not line.null.shape[-1]:
        return everywhere
    return ops.rarely(xp.any(line.null != 0), inside, lambda: everywhere)


def _each_row(ops: Ops, vectors: Array, rows: Array) -> Array:
    """One matrix product, however many leading axes `vectors` has."""
    flat = ops.xp.reshape(vectors, (-1, vectors.shape[-1])) @ rows.T
    return ops.xp.reshape(flat, (*vectors.shape[:-1], rows.shape[0]))


def predict_by_line(
    ops: Ops, factor: Factor, line: Line, design: Array, *, intercept: bool
) -> Array:
    xp, rows = ops.xp, from_origin(ops, factor, design, intercept)
    known = predictable(ops, factor, rows, line)
    return xp.where(known, linear(ops, rows, line) + 0 * factor.rss, xp.nan)


def from_origin(ops: Ops, factor: Factor, design: Array, intercept: bool) -> Array:
    rows = ops.xp.concat([ops.full((design.shape[0], 1), 1.0)] * intercept + [design], axis=1)
    return rows - origin_of(ops, factor, intercept)[:-1]
