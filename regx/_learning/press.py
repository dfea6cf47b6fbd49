"""PRESS of many least-squares models on each training set, from one pass over the rows.

With `counts`, every copy of a row is left out together: a twin left in would leak.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._learning.projection import on_rows
from regx._learning.rows import RowBlock
from regx._learning.sets import FullModel, Sets
from regx._linalg.deletion import press_of, with_exact_remainders


class Submodels(NamedTuple):
    """K models on some of each set's columns, in the coordinates and units of its root.

    A model's hat matrix, less the intercept's, is the sum of sign·ddᵀ over its directions d.
    """

    residuals: Array  # (B, K, r)
    directions: Array  # (B, M, r) that the models share
    signs: Array  # (B, K or 1, M): 1 if it is in the model, 0 if not, −1 if it has left again
    own_directions: Array | None = None  # (B, K, J, r) that each model has besides
    own_signs: Array = None  # (B, K)


def press(sets: Sets, models: Submodels) -> Array:
    """(B, K), in the root's units. It is inf where a row's leverage is 1."""
    root, xp = sets.whole_root, sets.xp
    (_, count, _), unit = models.residuals.shape, root.scale[:, -1:]
    own = 0 if models.own_directions is None else count * models.own_directions.shape[2]
    constant = int(sets.intercept) / xp.where(root.total > 0, root.total, xp.inf)
    width = 4 * max(count, own, models.directions.shape[1])
    found = sets.add_up_left_out(_press, models, unit, constant, width=width)
    return xp.where(xp.isnan(found), xp.inf, found)


def _press(
    block: RowBlock,
    full: FullModel,
    columns: Array,
    matrix: Array,
    models: Submodels,
    unit: Array,
    constant: Array,
) -> Array:
    ops, xp, (size, count, length) = block.ops, block.ops.xp, models.residuals.shape
    full = full._replace(residuals=full.residuals / unit)

    def at_rows(vectors: Array) -> Array:
        return on_rows(ops, vectors @ matrix.mT, columns)

    spread = models.signs @ at_rows(models.directions) ** 2 + constant[:, None, None]
    if models.own_directions is not None:
        own = at_rows(xp.reshape(models.own_directions, (size, -1, length))) ** 2
        own = xp.sum(xp.reshape(own, (size, count, -1, block.length)), axis=2)
        spread = spread + models.own_signs[:, :, None] * own
    residuals = at_rows(models.residuals) + full.residuals[:, None, :]

    def exactly(places: Array, rows: Array) -> tuple[Array, Array]:
        """What the full model leaves, and what this one leaves of the rest. Neither cancels."""
        owners = places // count
        weight, outside, unfitted = (
            ops.pick(_of_sets(ops, array, owners), rows) for array in (block.weights, *full)
        )
        row = _times(ops, xp.take(columns, rows, axis=0), matrix, owners)
        left = _left_by_model(ops, models, places, row)
        residual = xp.vecdot(left, _of_models(ops, models.residuals, places, count))
        return outside + weight * xp.vecdot(left, left), unfitted + residual

    leverage = xp.reshape(block.weigh(spread), (size * count, block.length))
    residuals = xp.reshape(residuals, leverage.shape)
    cells = block.length + length * (1 if size == 1 else length + models.directions.shape[1])
    remainder, residuals = with_exact_remainders(
        ops, leverage, residuals, exactly, size=max(ops.batch_cells // cells, 1), rank=length
    )
    shape = size, count, block.length
    return press_of(ops, xp.reshape(residuals, shape), xp.reshape(remainder, shape), block.weigh)


def _left_by_model(ops: Ops, models: Submodels, places: Array, rows: Array) -> Array:
    """Each of the `rows`, less its projection on the model at its place among the B·K."""
    xp, count = ops.xp, models.residuals.shape[1]
    owners, signs = places // count, _of_models(ops, models.signs, places, count)
    along = signs * _times(ops, rows, models.directions.mT, owners)
    left = rows - _times(ops, along, models.directions, owners)
    if models.own_directions is None:
        return left
    own = _of_models(ops, models.own_directions, places, count)
    along = (
        xp.vecdot(own, rows[:, None, :]) * _of_models(ops, models.own_signs, places, count)[:, None]
    )
    return left - (along[:, None, :] @ own)[:, 0, :]


def _times(ops: Ops, vectors: Array, matrices: Array, owners: Array) -> Array:
    """Each vector times its owner's matrix."""
    if matrices.shape[0] == 1:
        return vectors @ matrices[0, ...]
    return (vectors[:, None, :] @ ops.take(matrices, owners))[:, 0, :]


def _of_sets(ops: Ops, array: Array, owners: Array) -> Array:
    return ops.take(array, owners % array.shape[0])


def _of_models(ops: Ops, array: Array, places: Array, count: int) -> Array:
    """The entries of a (B, K or 1, …) array, at places among the B·K."""
    size, models, *rest = array.shape
    flat = ops.xp.reshape(array, (size * models, *rest))
    return ops.take(flat, places if models == count else places // count)
