"""Matrix products in about twice the working precision, from ordinary ones.

Numbers are cut into slices so short that the products of slices, and their sums, are exact
(Ozaki's scheme). Only the small remainders are rounded.
"""

from regx._backend import Array, Ops


def split(value: Array, shifter: Array) -> tuple[Array, Array]:
    """`value`, rounded to the spacing of the floats near `shifter`, and the exact rest."""
    head = (value + shifter) - shifter
    return head, value - head


def product(ops: Ops, a: Array, b: Array, size: Array) -> tuple[Array, Array]:
    """a @ b as a rounded part and the rest. `size` is a positive bound on each column of a."""
    digits = 53 if ops.bits == 64 else 24
    bits = (digits - 2 - a.shape[1].bit_length()) // 2
    size, step = ops.constant(size), 2.0 ** (digits - bits)
    a_shifter, column = size * step, size[:, None]
    b_shifter = ops.xp.max(abs(ops.constant(b)) * column, axis=0) / (column / step)
    a1, a2, a3, _ = ops.fused(_slices, a, a_shifter, a_shifter * 2.0**-bits)
    b1, b2, b3, b_rest = ops.fused(_slices, b, b_shifter, b_shifter * 2.0**-bits)
    return ops.fused(_add_up, a1 @ b1, a1 @ b2 + a2 @ b1, a1 @ b3 + a2 @ b_rest + a3 @ b)


def _slices(value: Array, coarse: Array, fine: Array) -> tuple[Array, Array, Array, Array]:
    first, rest = split(value, coarse)
    return first, *split(rest, fine), rest


def _add_up(large: Array, middle: Array, small: Array) -> tuple[Array, Array]:
    """Each rounding error is recovered exactly, since a sum's first term is the coarser."""
    high = large + middle
    low = middle - (high - large) + small
    total = high + low
    return total, low - (total - high)
