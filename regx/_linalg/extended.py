"""Matrix products in about twice the working precision, from ordinary ones.

Numbers are cut into slices so short that the products of slices, and their sums, are exact
(Ozaki's scheme). Only the small remainders are rounded.
"""

from regx._backend import Array, Ops


def split(value: Array, shifter: Array) -> tuple[Array, Array]:
    """`value`, rounded to the spacing of the floats near `shifter`, and the exact rest."""
    head = (value + shifter) - shifter
    return head, value - head


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b, and its rounding error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def product(ops: Ops, a: Array, b: Array, size: Array) -> tuple[Array, Array]:
    """a @ b as a rounded part and the rest. `size` is a positive bound on each column of a."""
    digits = 53 if ops.bits == 64 else 24
    bits = (digits - 2 - a.shape[1].bit_length()) // 2
    size = ops.constant(size)[:, None]
    b_size = ops.xp.max(abs(ops.constant(b)) * size, axis=0) / size
    first, second = 2.0 ** (digits - bits), 2.0 ** (digits - 2 * bits)
    a1, a_rest = split(a, size.T * first)
    a2, a3 = split(a_rest, size.T * second)
    b1, b_rest = split(b, b_size * first)
    b2, b3 = split(b_rest, b_size * second)
    high, low = two_sum(a1 @ b1, a1 @ b2 + a2 @ b1)
    low = low + (a1 @ b3 + a2 @ b_rest + a3 @ b)
    total = high + low
    return total, low - (total - high)
