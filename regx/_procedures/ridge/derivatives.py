"""The ridge path's derivatives, which are worked out only if jax or torch asks for them.

Ridge is smooth in X, y, the weights and the penalty, even where columns repeat each other. The
fit's basis and a singular value decomposition are not. So here it is solved from the rows.
"""

from functools import partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.tree import map_leaves
from regx._learning.in_memory import MemorySets
from regx._linalg.root import Root
from regx._model.statistics import root as square_root


class _Rows(NamedTuple):
    X: Array  # (n, p) less the origin
    y: Array  # (B, n)
    weights: Array  # (B, n)
    usable: Array  # (B, p) 0 for a column that is constant or not selected
    penalties: Array  # (B, K) for columns of length 1


def attached(
    sets: MemorySets, root: Root, penalties: Array, values: dict[str, Array]
) -> dict[str, Array]:
    """`values`, which are some of the intercept, slopes, df, rss and press, with derivatives."""
    ops, rows = sets.ops, sets.rows(every_column=True)
    usable = ops.real(ops.xp.any(root.vectors[:, :-1, :] != 0, axis=2))
    inputs = _Rows(rows.X - sets.data.origin, rows.y, rows.weights, usable, penalties)
    return ops.differentiated_as(values, partial(_path, ops, sets.intercept, tuple(values)), inputs)


def _path(ops: Ops, intercept: bool, names: tuple[str, ...], rows: _Rows) -> dict[str, Array]:
    xp, (X, y, weights, usable, penalties) = ops.xp, rows
    total, scale = xp.sum(weights, axis=1, keepdims=True), square_root(ops, weights)
    total = xp.where(total > 0, total, 1.0)
    constant = int(intercept) * scale / xp.sqrt(total)  # The intercept's direction
    mean, level = (constant**2 @ X)[:, None, :], xp.vecdot(constant**2, y)[:, None]
    design = (X - mean) * scale[:, :, None]
    factors = usable / xp.sqrt(xp.where(usable > 0, xp.sum(design**2, axis=1), 1.0))
    design, response = design * factors[:, None, :], (y - level) * scale
    solve = _on_columns if design.shape[1] > design.shape[2] else _on_rows

    def of_penalties(_: Array | None, some: Array) -> tuple[dict[str, Array], None]:
        coef, residuals, remainder = solve(ops, design, response, constant, some.T)
        slopes = coef * factors[:, None, :]
        # Where PRESS is undefined or all rounding, its derivative must not spoil the others'.
        deleted = residuals / xp.where(remainder > ops.eps, remainder, 1.0)
        found = {
            "intercept": level - xp.vecdot(slopes, mean),
            "slopes": slopes,
            "df": xp.sum(1 - remainder, axis=2),
            "rss": xp.vecdot(residuals, residuals),
            "press": xp.vecdot(deleted, deleted),
        }
        return {name: xp.moveaxis(found[name], 1, 0) for name in names}, None

    size = max(ops.batch_cells // (y.shape[0] * X.shape[0] * min(X.shape)), 1)
    found, _ = ops.blocks(of_penalties, None, penalties.T, size=size)
    return map_leaves(lambda array: xp.moveaxis(array, 0, 1), found)


def _on_columns(
    ops: Ops, design: Array, y: Array, constant: Array, penalties: Array
) -> tuple[Array, Array, Array]:
    """The coefficients, residuals and 1 − h, from (ZᵀZ + λ)⁻¹."""
    rotation, rotated, inverse = _resolvent(ops, design, penalties)
    along = (inverse @ (rotated.mT @ y[:, :, None])[:, None, ...])[..., 0]
    leverage = ops.xp.vecdot(rotated[:, None, ...] @ inverse, rotated[:, None, ...])
    remainder = 1 - constant[:, None, :] ** 2 - leverage
    return along @ rotation.mT, y[:, None, :] - along @ rotated.mT, remainder


def _on_rows(
    ops: Ops, design: Array, y: Array, constant: Array, penalties: Array
) -> tuple[Array, Array, Array]:
    """The same from (ZZᵀ + λ)⁻¹, which is the smaller where the columns are many."""
    xp, penalty = ops.xp, penalties[:, :, None]
    columns = xp.concat([design.mT, constant[:, None, :]], axis=1)
    rotation, _, inverse = _resolvent(ops, columns, penalties)
    half = rotation[:, None, ...] @ inverse
    dual = (half @ (rotation.mT @ y[:, :, None])[:, None, ...])[..., 0]
    diagonal = xp.vecdot(half, rotation[:, None, ...]) - constant[:, None, :] ** 2 / (1 + penalty)
    return dual @ design, penalty * dual, penalty * diagonal


def _resolvent(ops: Ops, tall: Array, penalties: Array) -> tuple[Array, Array, Array]:
    """V, AV and (B, K, k, k) matrices M, where (AᵀA + λ)⁻¹ = VMVᵀ.

    V is a constant that makes the system diagonal at this point. It is scaled to I, and so its
    solution is accurate however ill-conditioned A is.
    """
    xp, eye = ops.xp, ops.eye(tall.shape[2])
    rotation = ops.svd(ops.constant(tall))[2].mT
    rotated = tall @ rotation
    system = (rotated.mT @ rotated)[:, None, ...] + penalties[:, :, None, None] * eye
    diagonal = ops.constant(xp.linalg.diagonal(system))
    alive = diagonal > (16 * ops.eps) ** 2 * xp.max(diagonal, axis=-1, keepdims=True)
    scale = xp.where(alive, 1 / xp.sqrt(xp.where(alive, diagonal, 1.0)), 0.0)
    scale = ops.outer(scale, scale)
    system = system * scale + eye * ops.real(~alive)[..., None]
    return rotation, rotated, xp.linalg.inv(system) * scale
