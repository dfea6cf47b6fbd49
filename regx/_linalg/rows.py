"""Working on a tall matrix's rows."""

from typing import NamedTuple, TypeVar

from regx._backend import Array, Ops
from regx._backend.tree import leaves, map_leaves

T = TypeVar("T")

# Handing blocks to other cores costs more than it saves on so little.
_ONE_BLOCK = 3 << 18


class Augmented(NamedTuple):
    """[X y], kept in two parts so that only a block of it is ever put together."""

    columns: Array
    y: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape[0], self.columns.shape[1] + 1

    def joined(self, ops: Ops) -> Array:
        return ops.xp.concat([self.columns, self.y[:, None]], axis=1)

    def less(self, ops: Ops, centre: Array) -> Array:
        joined = self.joined(ops)
        joined -= centre
        return joined


def block_rows(ops: Ops, rows: Array | Augmented, copies: int = 1) -> int:
    """For a kernel that holds so many `copies` of its block."""
    count, columns = rows.shape[0], copies * max(rows.shape[1], 1)
    return max(ops.block_cells // columns, 4 * columns, count * (count * columns <= _ONE_BLOCK))


def weigh(rows: Array, weights: Array | None) -> Array:
    """Each row times its weight."""
    if weights is None:
        return rows
    return rows * (weights if rows.ndim == weights.ndim else weights[..., None])


def rows_at(ops: Ops, arrays: T, held: Array) -> T:
    """Each array's rows at the places `held`, (folds, length). Places past the end pad a fold.

    They get some real row.
    """
    xp, length = ops.xp, next(leaves(arrays)).shape[0]
    found = ops.take(arrays, xp.reshape(xp.where(held < length, held, 0), (-1,)))
    return map_leaves(lambda rows: xp.reshape(rows, (*held.shape, *rows.shape[1:])), found)


def rows_or_zeros(ops: Ops, arrays: T, held: Array, *, padded: bool = True) -> T:
    """As `rows_at`, with zeros for the padding, if there may be any."""
    if not padded:
        found = ops.take(arrays, ops.xp.reshape(held, (-1,)))
        return map_leaves(lambda rows: ops.xp.reshape(rows, (*held.shape, *rows.shape[1:])), found)
    real = ops.real(held < next(leaves(arrays)).shape[0])

    def zeroed(rows: Array) -> Array:
        rows *= real if rows.ndim == 2 else real[..., None]
        return rows

    return map_leaves(zeroed, rows_at(ops, arrays, held))


def equal_rows_together(ops: Ops, rows: Array, norms: Array) -> tuple[Array, Array]:
    """An order that makes equal rows neighbours; and in it, the number of each one's run."""
    xp = ops.xp
    # They are so in the order of any combination of the columns.
    mixture = xp.sin(ops.real(ops.arange(rows.shape[1]) + 1) ** 2) / xp.where(norms > 0, norms, 1.0)
    order = xp.argsort(xp.sum((rows - rows[0, :]) * mixture, axis=1))
    ordered = xp.take(rows, order, axis=0)
    changes = xp.astype(xp.any(ordered[1:, :] != ordered[:-1, :], axis=1), ops.integer)
    return order, xp.cumulative_sum(changes, include_initial=True, dtype=ops.integer)
