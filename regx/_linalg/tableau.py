"""Move columns into and out of a batch of models, on the square root of the Gram matrix.

A column outside the model is held as its residual, and one inside as its dual: the vector in the
model's span that is orthogonal to all the others. Either way, moving the column adds or removes
just that direction, and is one rank-one update.

Each vector is followed by a shadow: the rounding of the columns that it is a combination of,
along a few fixed random directions. A residual no longer than its shadow is aliased.
"""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.tree import map_leaves
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root

SHADOW = 6


class Tableau(NamedTuple):
    vectors: Array  # (B, p + 1, r + SHADOW)
    active: Array  # (B, p + 1) in the model, and not aliased
    alive: Array  # (B, p + 1) longer than its shadow

    @property
    def residuals(self) -> Array:
        return self.vectors[:, -1, :-SHADOW]


def with_shadows(ops: Ops, root: Root) -> Array:
    xp, columns = ops.xp, root.vectors.shape[1]
    count = ops.real(ops.arange(columns * SHADOW))
    spread = xp.reshape(xp.sin(count * xp.sqrt(count + 2)), (columns, SHADOW))
    spread = spread * (4 * LIMITS[ops.bits].aliased / xp.sqrt(xp.vecdot(spread, spread)))[:, None]
    return xp.concat([root.vectors, root.norms[:, :, None] * spread], axis=2)


def squares(ops: Ops, vectors: Array) -> Array:
    """The squared lengths, or 0 where a vector is no longer than its shadow."""
    xp, real, shadow = ops.xp, vectors[..., :-SHADOW], vectors[..., -SHADOW:]
    found = xp.vecdot(real, real)
    return xp.where(found > xp.vecdot(shadow, shadow), found, 0.0)


def reciprocal(ops: Ops, values: Array) -> Array:
    """1/values, or 0 where they are not positive."""
    return 1 / ops.xp.where(values > 0, values, ops.xp.inf)


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def empty(ops: Ops, root: Root) -> Tableau:
    vectors = with_shadows(ops, root)
    return Tableau(
        vectors, ops.full(root.norms.shape, False, ops.xp.bool), squares(ops, vectors) > 0
    )


def pivot(ops: Ops, root: Root, old: Tableau, column: Array, go: Array) -> tuple[Tableau, Array]:
    """Move one column of each member that is to `go`. Also gives the direction, of length 1."""
    xp, columns = ops.xp, root.vectors
    own = (ops.arange(columns.shape[1]) == column[:, None]) & go[:, None]
    leaving = ops.pick(old.active, column)[:, None]
    # Restore its orthogonality to the model's other columns, which rounding wears away.
    moved = ops.pick(old.vectors, column)
    excess = xp.where(old.active, times(columns, moved[:, :-SHADOW]) - ops.real(own), 0.0)
    moved = moved - times(old.vectors.mT, excess)
    direction = moved[:, :-SHADOW]
    inverse = reciprocal(ops, xp.where(go, xp.vecdot(direction, direction), 0.0))[:, None]

    products = old.vectors[..., :-SHADOW] @ xp.stack([direction, ops.pick(columns, column)], axis=2)
    across = xp.where(leaving, -times(columns, direction), products[:, :, 1])
    multiple = xp.where(own, -1.0, xp.where(old.active == leaving, products[:, :, 0], across))
    vectors = ops.outer(-multiple * inverse, moved)
    vectors += xp.where(own[:, :, None], 0.0, old.vectors)
    direction = direction * xp.sqrt(inverse)
    return Tableau(vectors, old.active ^ own, squares(ops, vectors) > 0), direction


def next_move(
    ops: Ops, tableau: Tableau, wanted: Array, first: Array | None = None
) -> tuple[Array, Array]:
    """The column to move toward the model `wanted`, (B, p), and whether there is one."""
    xp, active = ops.xp, tableau.active[:, :-1]
    entering = wanted & ~active & tableau.alive[:, :-1]
    early = [] if first is None else [entering & first]
    moves = xp.concat([active & ~wanted, *early, entering], axis=1)
    return ops.first(moves) % wanted.shape[1], xp.any(moves, axis=1)


def settle(
    ops: Ops, root: Root, tableau: Tableau, wanted: Array, first: Array | None = None
) -> Tableau:
    """Make the model that of the columns `wanted`. Later ones that depend on others stay out.

    Those of the mask `first` count as earlier than the rest.
    """
    if not wanted.shape[1]:
        return tableau
    if first is None:
        first = tableau.active[:, :-1]
        tableau = _renewed(ops, root, tableau, wanted)

    def step(_: Any, state: tuple[Tableau, Array, Array]) -> tuple[Tableau, Array, Array]:
        moved, _ = pivot(ops, root, *state)
        return moved, *next_move(ops, moved, wanted, first)

    start = tableau, *next_move(ops, tableau, wanted, first)
    return ops.loop(lambda state: ops.xp.any(state[2]), step, start, 2 * wanted.shape[1])[0]


def _renewed(ops: Ops, root: Root, tableau: Tableau, wanted: Array) -> Tableau:
    """Empty, for a member that is to lose a column from a model with a very long dual.

    The update would cancel, and leave little but rounding. So the smaller model is made afresh.
    """
    xp, vectors = ops.xp, tableau.vectors[:, :-1, :-SHADOW]
    is_long = xp.vecdot(vectors, vectors) > LIMITS[ops.bits].removable
    active = tableau.active[:, :-1]
    frail = xp.any(active & is_long, axis=1) & xp.any(active & ~wanted, axis=1)

    def chosen(fresh: Array, old: Array) -> Array:
        return xp.where(xp.reshape(frail, (-1,) + (1,) * (old.ndim - 1)), fresh, old)

    return ops.rarely(
        xp.any(frail), lambda: map_leaves(chosen, empty(ops, root), tableau), lambda: tableau
    )


def duals(ops: Ops, tableau: Tableau) -> Array:
    """(B, p, r): the map from a response to the model's coefficients."""
    return ops.xp.where(tableau.active[:, :-1, None], tableau.vectors[:, :-1, :-SHADOW], 0.0)


def solution(ops: Ops, root: Root, tableau: Tableau, wanted: Array) -> tuple[Array, Array]:
    """The coefficients, NaN where aliased, and a mixture of the dependences among `wanted`."""
    xp, columns, to_coef = ops.xp, root.vectors[:, :-1, :], duals(ops, tableau)
    aliased = wanted & ~tableau.active[:, :-1]
    mixture = ops.real(aliased) * (2 + xp.sin(ops.real(ops.arange(wanted.shape[1])) ** 2))
    fitted = root.vectors[:, -1, :] - tableau.residuals
    targets = xp.stack([fitted, times(columns.mT, mixture)], axis=2)
    found = to_coef @ targets
    found = found + to_coef @ (targets - columns.mT @ found)
    # Where a model is all but aliased, even that correction leaves coefficients that miss the fit.
    missed = fitted - times(columns.mT, found[:, :, 0])
    found = ops.redo(
        xp.vecdot(missed, missed) > LIMITS[ops.bits].outside ** 2,
        lambda members: _by_qr(ops, *ops.take((columns, tableau.active[:, :-1], targets), members)),
        found,
        size=1,
    )
    return xp.where(aliased, xp.nan, found[:, :, 0]), mixture - found[:, :, 1]


def _by_qr(ops: Ops, columns: Array, active: Array, targets: Array) -> Array:
    """Least squares on the `active` columns. A row for each of the others holds it at 0."""
    xp, count = ops.xp, columns.shape[1]
    rows = xp.concat([(columns * ops.real(active)[:, :, None]).mT, targets], axis=2)
    held = ops.eye(count, rows.shape[2]) * ops.real(~active)[:, :, None]
    upper = ops.triangle(xp.concat([rows, held], axis=1))
    return ops.solve(upper[:, :count, :count], upper[:, :count, count:])


def orthonormal(ops: Ops, blocks: Array, dual: Array, usable: Array) -> Array:
    """The `usable` vectors of each block (…, width, r + SHADOW) made orthonormal; others zero.

    Blocks that are not `dual` are residuals, and lose the vectors that turn out to be aliased.
    """
    xp, width = ops.xp, blocks.shape[-2]

    def inverse_squares(vectors: Array, usable: Array) -> Array:
        real, shadow = vectors[..., :-SHADOW], vectors[..., -SHADOW:]
        found = xp.vecdot(real, real)
        alive = dual[..., None] | (found > xp.vecdot(shadow, shadow))
        return reciprocal(ops, xp.where(usable & alive, found, 0.0))

    def step(i: Any, blocks: Array) -> Array:
        vector = blocks[..., i, :]
        along = times(blocks[..., :-SHADOW], vector[..., :-SHADOW])
        along = along * inverse_squares(vector[..., None, :], usable[..., i][..., None])
        return blocks - ops.outer(xp.where(ops.arange(width) > i, along, 0.0), vector)

    if width > 1:
        blocks = ops.repeat(width - 1, step, blocks)
    return blocks[..., :-SHADOW] * xp.sqrt(inverse_squares(blocks, usable))[..., None]
