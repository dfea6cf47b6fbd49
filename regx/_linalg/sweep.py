"""Move columns into and out of a batch of models, by sweeping the Gram matrix.

The matrix is never updated: a sweep needs only its pivot's row, which comes from the first matrix
and the earlier pivots' rows. That is many times faster than the tableau, but squares the condition
number. So it watches the diagonal, and `doubted` says which members must be done on the tableau.
"""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root


class Swept(NamedTuple):
    cross: Array  # (B, p + 1) the response's row; inside the model, the coefficients
    diagonal: Array  # (B, p + 1) outside the model a residual's square, and inside −VIF
    least: Array  # (B, p + 1) the smallest size that each of those has had
    count: Any  # of sweeps so far
    rows: Array  # (sweeps, B, p + 1) each pivot's row
    inverses: Array  # (sweeps, B) one over each pivot
    gram: Array | None  # (B, p + 1, p + 1) before any sweep, if most of its rows may be needed


def sweep(ops: Ops, root: Root, old: Swept, column: Array, own: Array) -> Swept:
    """Move the `column` of each member whose row of `own` marks it. It overwrites `old`."""
    xp, count = ops.xp, old.count
    size = xp.vecdot(ops.real(own), old.diagonal)[:, None]
    inverse = 1 / xp.where(size == 0, xp.inf, size)
    if old.gram is None:
        row = (root.vectors @ ops.pick(root.vectors, column)[:, :, None])[:, :, 0]
    else:
        row = ops.pick(old.gram, column)
    earlier = xp.permute_dims(ops.head(old.rows, count), (1, 2, 0))
    weights = ops.pick(earlier, column) * ops.head(old.inverses, count).T
    row = row - (earlier @ weights[:, :, None])[:, :, 0]
    row = xp.where(own, size - xp.sign(size), row)
    scaled = row * inverse
    diagonal = xp.where(own, -inverse, old.diagonal - scaled * row)
    return Swept(
        old.cross - scaled * row[:, -1:],
        diagonal,
        xp.minimum(old.least, abs(diagonal)),
        count + 1,
        ops.store(old.rows, count, row),
        ops.store(old.inverses, count, inverse[:, 0]),
        old.gram,
    )


def swept_in(ops: Ops, root: Root, wanted: Array, most: int, spare: int = 0) -> Swept:
    """Sweep in the columns `wanted`, at `most` so many, with room for `spare` more sweeps."""
    xp, (batch, width, length), sweeps = ops.xp, root.vectors.shape, most + spare
    index, diagonal = ops.arange(width), xp.vecdot(root.vectors, root.vectors)
    cross = (root.vectors @ root.vectors[:, -1, :, None])[:, :, 0]
    gram = root.vectors @ root.vectors.mT if width <= min(3 * sweeps, 2 * length) else None
    logs = ops.full((sweeps, batch, width), 0.0), ops.full((sweeps, batch), 0.0)
    swept = Swept(cross, diagonal, diagonal, 0, *logs, gram)

    def step(_: Any, state: tuple[Swept, Array]) -> tuple[Swept, Array]:
        column = ops.first(state[1])
        own = (index == column[:, None]) & state[1]
        return sweep(ops, root, state[0], column, own), state[1] ^ own

    start = swept, xp.concat([wanted, ops.full((batch, 1), False, xp.bool)], axis=1)
    return ops.loop(lambda state: xp.any(state[1]), step, start, most)[0] if most else swept


def doubted(ops: Ops, swept: Swept) -> Array:
    xp, limit = ops.xp, LIMITS[ops.bits].inflation
    pivots = xp.all(abs(swept.inverses) < limit, axis=0) & (swept.least[:, -1] > 1 / limit)
    # A column that was only looked at needs fewer digits than one that was moved.
    sound = (swept.least > limit**-1.5) & (swept.diagonal > -limit)
    return ~(pivots & xp.all(sound, axis=1))
