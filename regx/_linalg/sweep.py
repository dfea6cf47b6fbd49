"""Move columns into and out of a batch of models, by sweeping the Gram matrix.

It is several times faster than the tableau, and squares the condition number. So it watches its
diagonal, and `doubted` says which members must be done again on the tableau.
"""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root


class Swept(NamedTuple):
    matrix: Array  # (B, p + 1, p + 1); its own diagonal is not kept up
    diagonal: Array  # (B, p + 1) outside the model a residual's square, and inside −VIF
    least: Array  # (B, p + 1) the smallest size that each entry has had


def unswept(ops: Ops, root: Root) -> Swept:
    matrix = root.vectors @ root.vectors.mT
    diagonal = ops.xp.linalg.diagonal(matrix) + 0
    return Swept(matrix, diagonal, diagonal)


def sweep(ops: Ops, old: Swept, column: Array, own: Array) -> Swept:
    """Move the `column` of each member whose row of `own` marks it. It overwrites `old`."""
    xp, matrix = ops.xp, old.matrix
    size = xp.sum(xp.where(own, old.diagonal, 0.0), axis=1, keepdims=True)
    inverse = 1 / xp.where(size == 0, xp.inf, size)
    row = xp.where(own, size - xp.sign(size), ops.pick(matrix, column))
    scaled = row * inverse
    matrix -= ops.outer(scaled, row)
    diagonal = xp.where(own, -inverse, old.diagonal - scaled * row)
    return Swept(matrix, diagonal, xp.minimum(old.least, abs(diagonal)))


def swept_in(ops: Ops, root: Root, wanted: Array) -> Swept:
    xp, index = ops.xp, ops.arange(wanted.shape[1] + 1)

    def step(_: Any, state: tuple[Swept, Array]) -> tuple[Swept, Array]:
        column = ops.first(state[1])
        own = (index == column[:, None]) & state[1]
        return sweep(ops, state[0], column, own), state[1] ^ own

    start = unswept(ops, root), xp.concat([wanted, root.norms[:, :1] < 0], axis=1)
    return ops.loop(lambda state: xp.any(state[1]), step, start, wanted.shape[1])[0]


def doubted(ops: Ops, swept: Swept) -> Array:
    limit = LIMITS[ops.bits].inflation
    return ~ops.xp.all((swept.least * limit > 1) & (swept.diagonal > -limit), axis=1)
