"""Matrix products in about twice the working precision, from ordinary ones.

Numbers are cut into slices so short that the products of slices, and their sums, are exact
(Ozaki's scheme). Only the small remainders are rounded.
"""

from regx._backend import Array, Ops


def split(value: Array, shifter: Array) -> tuple[Array, Array]:
    """`value`, rounded to the spacing of the floats near `shifter`, and the exact rest."""
    head = (value + shifter) - shifter
    return head, value - head


def _sum_and_error(coarse: Array, fine: Array) -> tuple[Array, Array]:
    """Exact where `coarse` is the larger, or lies on a grid no finer than that of `fine`."""
    total = coarse + fine
    return total, fine - (total - coarse)


def product(ops: Ops, a: Array, b: Array, size: Array) -> tuple[Array, Array]:
    """a @ b as a rounded part and the rest. `size` is a positive bound on each column of a."""
    digits = 53 if ops.bits == 64 else 24
    bits = (digits - 2 - a.shape[1].bit_length()) // 2
    a_shifter = ops.constant(size) * 2.0 ** (digits - bits)
    column = a_shifter[:, None]
    b_shifter = ops.xp.max(abs(ops.constant(b)) * column, axis=0) * 2.0 ** (digits - bits) / column
    a1, a_rest = ops.fused(split, a, a_shifter)
    a2, a3 = ops.fused(split, a_rest, a_shifter * 2.0**-bits)
    b1, b_rest = ops.fused(split, b, b_shifter)
    b2, b3 = ops.fused(split, b_rest, b_shifter * 2.0**-bits)
    high, low = ops.fused(_sum_and_error, a1 @ b1, a1 @ b2 + a2 @ b1)
    return ops.fused(_sum_and_error, high, low + (a1 @ b3 + a2 @ b_rest + a3 @ b))
