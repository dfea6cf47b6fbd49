"""Least squares on all the columns, row by row, for training sets in memory.

Another response gets its root from this, and every closed form for leave-one-out starts from it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from regx._backend import Array
from regx._learning.projection import Projection, across_rows, on_rows
from regx._learning.roots import ResponsePart
from regx._learning.rows import RowBlock
from regx._learning.sets import FullModel, RowSets
from regx._linalg.deletion import remainder_from_others, with_exact_remainders
from regx._linalg.limits import LIMITS

T = TypeVar("T")


def response_part(sets: RowSets) -> ResponsePart:
    """Each set's response in its own basis. A second pass takes out what rounding left in."""
    xp, projection = sets.ops.xp, sets.projection
    mean, along = _mean_and_coordinates(sets)

    def left(block: RowBlock) -> tuple[Array, Array]:
        columns = projection.shared.of(block)
        residuals = _residuals(block, columns, mean, projection.to_coef(along))
        weighted = block.weigh(residuals)
        return xp.vecdot(weighted, residuals)[:, 0], across_rows(block.ops, weighted, columns)

    squares, cross = sets.add_up(left)
    again = projection.from_cross(cross)[:, 0, :]
    rss = squares - xp.vecdot(again, again)
    # The projection's last direction is the root's for the residual, which is not the design's.
    return ResponsePart(mean, (along[:, 0, :] + again)[:, :-1], xp.where(rss > 0, rss, 0.0))


def full_model(sets: RowSets) -> FullModel:
    ops, xp = sets.ops, sets.ops.xp
    if sets.has_fit_weights:
        remainder, residuals = (array[None, :] for array in sets.data.left_out)
        if sets.has_fit_response:
            return FullModel(remainder, residuals)
    else:
        remainder = _remainder(sets)
    projection, (mean, along) = sets.projection, _mean_and_coordinates(sets)

    def first_residuals(block: RowBlock) -> tuple[Array, None]:
        columns = projection.shared.of(block)
        return _residuals(block, columns, mean, projection.to_coef(along))[:, 0, :].T, None

    def corrected() -> Array:
        # The residual of a row of high leverage is tiny, and the first pass's rounding is not.
        columns = projection.shared.of(sets.whole_block)
        cross = across_rows(ops, sets.whole_block.weigh(residuals.T[:, None, :]), columns)
        coef = projection.to_coef(projection.from_cross(cross))
        found = residuals.T - on_rows(ops, coef, columns)[:, 0, :]
        return xp.where(remainder > 0, found, 0.0)

    residuals, _ = sets.over_rows(first_residuals, width=4)
    high = xp.any(remainder < LIMITS[ops.bits].near_one)
    return FullModel(remainder, ops.rarely(high, corrected, lambda: residuals.T))


def add_up_left_out(sets: RowSets, function: Callable[..., T], arrays: Any, width: int) -> T:
    """`Sets.add_up_left_out`."""
    if not (sets.has_fit_weights or sets.is_tall):
        return _on_wide_rows(sets, function, arrays)
    shared, matrix = sets.projection
    matrix = matrix[:, :, int(sets.intercept) :]

    def kernel(block: RowBlock, full: FullModel) -> tuple[None, T]:
        return None, function(block, full, shared.of(block), matrix, *arrays)

    return sets.over_rows(kernel, sets.full_model, width=width)[1]


def _on_wide_rows(sets: RowSets, function: Callable[..., T], arrays: Any) -> T:
    """The root has a coordinate for each row, so a model of them all would leave nothing."""
    ops, xp, block = sets.ops, sets.ops.xp, sets.whole_block
    used, eye = block.weights > 0, ops.eye(block.length)
    root_weights = xp.sqrt(block.weights)
    matrix = eye * xp.where(used, 1 / xp.where(used, root_weights, 1.0), 0.0)[:, :, None]
    if sets.intercept:
        share = root_weights / xp.sum(block.weights, axis=1, keepdims=True)
        matrix = matrix - ops.outer(ops.real(used), share)
    full = FullModel(ops.real(~used), xp.zeros_like(root_weights))
    return function(block, full, eye, matrix, *arrays)


def _mean_and_coordinates(sets: RowSets) -> tuple[Array, Array]:
    """The response's mean, (B,), which is 0 with no intercept; and the rest, (B, 1, width)."""
    ops, xp, projection = sets.ops, sets.ops.xp, sets.projection

    def sums(block: RowBlock) -> tuple[Array, Array]:
        return xp.vecdot(block.weights, block.y), xp.sum(block.weights, axis=1)

    mean = ops.full(sets.size, 0.0)
    if sets.intercept:
        weighted, total = sets.add_up(sums)
        mean = mean + weighted / xp.where(total > 0, total, 1.0)

    def cross(block: RowBlock) -> Array:
        centred = (block.y - mean[:, None])[:, None, :]
        return across_rows(ops, block.weigh(centred), projection.shared.of(block))

    return mean, projection.from_cross(sets.add_up(cross))


def _residuals(block: RowBlock, columns: Array, mean: Array, coef: Array) -> Array:
    """(B, 1, rows)."""
    residuals = on_rows(block.ops, -coef, columns)
    residuals += (block.y - mean[:, None])[:, None, :]
    return residuals


def _remainder(sets: RowSets) -> Array:
    """(B, n) 1 − h under each set's own weights."""
    ops, xp, length = sets.ops, sets.ops.xp, sets.data.length
    projection: Projection = sets.projection
    width = projection.matrix.shape[2]

    def leverage_of(block: RowBlock) -> tuple[Array, None]:
        basis = on_rows(ops, projection.matrix.mT, projection.shared.of(block))
        basis *= basis
        return (block.weights * xp.sum(basis, axis=1)).T, None

    leverage = sets.over_rows(leverage_of, width=4 * width)[0].T

    def exactly(owners: Array, rows: Array) -> tuple[Array, None]:
        columns, matrix = (
            projection.shared.of(sets.whole_block),
            ops.take(projection.matrix, owners),
        )
        own = xp.take(columns, rows, axis=0)[:, None, :] @ matrix
        hat = on_rows(ops, own @ matrix.mT, columns)[:, 0, :]
        weights = sets.take(owners).whole_block.weights
        is_own = rows[:, None] == ops.arange(length)
        others, weight = xp.where(is_own, 0.0, weights), ops.pick(weights, rows)
        return remainder_from_others(ops, hat, others, weight, weight * ops.pick(hat, rows)), None

    size = max(ops.batch_cells // (2 * length + width**2), 1)
    return with_exact_remainders(ops, leverage, None, exactly, size=size, rank=width)[0]
