"""Working on a tall matrix's rows."""

from regx._backend import Array, Ops

# Handing blocks to other cores costs more than it saves on so little.
_ONE_BLOCK = 3 << 18


def block_rows(ops: Ops, rows: Array, copies: int = 1) -> int:
    """For a kernel that holds so many `copies` of its block."""
    count, columns = rows.shape[0], copies * max(rows.shape[1], 1)
    return max(ops.block_cells // columns, 4 * columns, count * (count * columns <= _ONE_BLOCK))


def weigh(rows: Array, weights: Array | None) -> Array:
    """Each row times its weight."""
    if weights is None:
        return rows
    return rows * (weights if rows.ndim == weights.ndim else weights[..., None])
