"""Correct a first transform by applying it to the rows, in ordinary or in extra precision."""

from __future__ import annotations

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg import extended
from regx._linalg.rows import Augmented, block_rows, weigh
from regx._linalg.start import Start, with_response


class Pass(NamedTuple):
    """A nearly orthonormal basis, and how far it is from being one."""

    basis: Array  # [Q e]
    gram: Array  # QᵀWQ
    overlap: Array  # QᵀWe


def plain_pass(
    ops: Ops, data: Augmented, weights: Array | None, centre: Array, start: Start
) -> Pass:
    def kernel(w: Array | None, block: Augmented) -> tuple[Array, Array]:
        basis = block.less(ops, centre) @ start.transform
        return basis, ops.cross(weigh(basis, w), basis)

    basis, gram = ops.blocks(kernel, weights, data, size=block_rows(ops, data))
    return Pass(basis, gram[:-1, :-1], gram[:-1, -1])


def precise_pass(
    ops: Ops, data: Augmented, weights: Array | None, transform: Array, start: Start, total: Array
) -> Pass:
    """`transform` is that of the uncentred data, since centring would round them."""
    xp, rows, norms, span = ops.xp, data.shape[0], start.norms, start.span
    if rows < data.shape[1] - 1:  # Most columns are aliased, and take no part.
        used = xp.concat([span.kept, ops.full(1, data.shape[1] - 1, ops.integer)])
        real = xp.concat([ops.real(span.filled), ops.full(1, 1.0)])
        data = Augmented(xp.take(data.columns, span.kept, axis=1), data.y)
        norms = xp.take(norms, used)
        transform = weigh(xp.take(transform, used, axis=0), real)
    # Every column has a norm of at most 1, or y's. On a grid of half the digits of that, the
    # terms of QᵀWe add up exactly, over any number of rows.
    rms = 1 / ops.constant(total) ** 0.5
    bound = xp.concat([ops.full(transform.shape[1] - 1, 1.0), norms[-1:]])
    shifter = bound * (4 * (rows / ops.eps) ** 0.5 * rms)
    # A value may pass this bound in a very long column. Its row then has ordinary precision.
    largest = xp.where(norms > 0, norms, 1.0) * (min(rows**0.5, ops.eps**-0.2) * rms)

    def kernel(w: Array | None, block: Augmented) -> tuple[Array, tuple[Array, Array, Array]]:
        basis, low = extended.product(ops, block.joined(ops), transform, largest)
        head, rest = ops.fused(extended.split, basis, shifter)
        rest = rest + low
        exact = weigh(head[:, -1], w) @ head
        small = weigh(rest[:, -1], w) @ head + weigh(basis[:, -1], w) @ rest
        return basis, (ops.cross(weigh(basis, w), basis), exact, small)

    size = block_rows(ops, data, 4)
    basis, sums = ops.blocks(kernel, weights, data, size=size)
    gram, exact, small = sums
    return Pass(basis, gram[:-1, :-1], (exact + small)[:-1])


def correction(ops: Ops, found: Pass, filled: Array) -> Array:
    """The map that makes the pass's Q orthonormal, and its e orthogonal to Q."""
    to_basis = ops.whitener(ops.xp.where(filled, found.gram, ops.eye(filled.shape[0])))
    return with_response(ops, to_basis, found.overlap @ to_basis)
