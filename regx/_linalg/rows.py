"""Working on a tall matrix's rows."""

from regx._backend import Array, Ops


def block_rows(ops: Ops, columns: int) -> int:
    return max(ops.block_cells // columns, 4 * columns)


def weigh(rows: Array, weights: Array | None) -> Array:
    """Each row times its weight."""
    if weights is None:
        return rows
    return rows * (weights if rows.ndim == weights.ndim else weights[..., None])
