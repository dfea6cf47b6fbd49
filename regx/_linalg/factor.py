"""Factor once: an orthonormal basis of the design, and the residual beside it.

The data are one matrix, the design's q columns and then the response. A `transform` maps it to
[Q e], where QᵀWQ = I and QᵀWe = 0. It is found from the Gram matrix where that is safe and by
Householder QR where not, and is corrected by a second pass unless the design is benign.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.rank import Span
from regx._linalg.rows import block_rows, weigh
from regx._linalg.second_pass import Pass, corrected, plain_pass, precise_pass
from regx._linalg.start import Start, from_gram, from_qr, rounding_growth

# Up to this many cells extra precision costs next to nothing, so it is always used.
_ALWAYS_PRECISE = 1 << 12


class Factor(NamedTuple):
    data: Array  # (n, q + 1)
    weights: Array | None  # (n,) weights times counts
    total: Array  # their sum
    basis: Array  # (n, m + 1): Q, with zero columns past the rank, then e
    transform: Array  # (q + 1, m + 1): basis = data @ transform
    centre: Array  # (q + 1,)
    excess: Array  # (q + 1,) with an intercept, the weighted sum of data − centre
    span: Span
    norms: Array  # (q + 1,) of the weighted, uncentred columns
    defect: Array  # about how far QᵀWQ may be from I
    residuals: Array  # (n,) e
    rss: Array
    perfect: Array  # e is no more than the rounding of the data
    #: A typical row and the columns' spreads, where `data` cannot show them.
    extent: tuple[Array, Array] | None = None


def factorise(
    ops: Ops, data: Array, weights: Array | None, *, intercept: bool, careful: bool = False
) -> Factor:
    """Factor `data`, whose first column is ones if `intercept`. `careful` skips the shortcuts."""
    xp, limits = ops.xp, LIMITS[ops.bits]
    rows, columns = data.shape
    total = ops.full((), rows) if weights is None else xp.sum(weights)
    centre = _centre(ops, data, weights, total) if intercept else ops.full(columns, 0.0)
    start, excess = _start(ops, data, weights, centre, total, stable=careful or rows < columns)
    # The intercept's row of the transform absorbs the centre.
    uncentred = start.transform - ops.eye(columns, 1) * (centre @ start.transform)

    def finish(found: Pass) -> tuple[Array, Array, Array]:
        return *corrected(ops, found, uncentred, start.span.filled), ops.full((), 2 * ops.eps)

    def precisely() -> Pass:
        return precise_pass(ops, data, weights, uncentred, start, total)

    def as_needed() -> tuple[Array, Array, Array]:
        growth, defect = rounding_growth(ops, start)

        def once() -> tuple[Array, Array, Array]:
            (basis,), _ = ops.blocks(
                lambda _, block: ((block @ uncentred,), ()),
                None,
                data,
                size=block_rows(ops, data),
            )
            return basis, uncentred, defect

        def twice() -> tuple[Array, Array, Array]:
            plainly = partial(plain_pass, ops, data, weights, centre, start)
            return finish(ops.rarely(growth > limits.plain, precisely, plainly))

        if rows < columns or ops.bits == 32:  # float32 has no digits to spare.
            return twice()
        return ops.rarely(~start.from_gram | (defect > limits.error / 20), twice, once)

    always = careful or rows * columns <= _ALWAYS_PRECISE
    basis, transform, defect = finish(precisely()) if always else as_needed()

    residuals = basis[:, -1] + 0  # Contiguous, for the many passes over it
    rss = xp.sum(weigh(residuals * residuals, weights))
    perfect = xp.sqrt(rss) <= limits.perfect * (start.norms @ abs(transform[:, -1]))
    return Factor(
        data=data,
        weights=weights,
        total=total,
        basis=basis,
        transform=transform,
        centre=centre,
        excess=excess,
        span=start.span,
        norms=start.norms,
        defect=defect,
        residuals=residuals,
        rss=rss,
        perfect=perfect,
    )


def spreads_of(ops: Ops, factor: Factor) -> Array:
    """Each column's root mean square about the centre; or if it is constant, about 0; or else 1."""
    if factor.extent is not None:
        return factor.extent[1]
    xp, norms = ops.xp, ops.xp.where(factor.norms > 0, factor.norms, 1.0)
    shares = xp.sqrt(
        xp.sum(weigh(((factor.data - factor.centre) / norms) ** 2, factor.weights), axis=0)
    )
    return xp.where(shares > LIMITS[ops.bits].aliased, shares, 1.0) * norms / xp.sqrt(factor.total)


def _centre(ops: Ops, data: Array, weights: Array | None, total: Array) -> Array:
    """A point near the mean, but 0 for the intercept, which makes up for the difference."""
    if weights is None:
        sample = data[:: max(data.shape[0] // 1000, 1), 1:]
        mean = ops.xp.sum(sample, axis=0) / sample.shape[0]
    else:
        mean = ops.cross(weights[:, None], data)[0, 1:] / total
    return ops.constant(ops.xp.concat([ops.full(1, 0.0), mean]))


def _start(
    ops: Ops, data: Array, weights: Array | None, centre: Array, total: Array, *, stable: bool
) -> tuple[Start, Array]:
    """The first transform, and the first row of the centred data's Gram matrix."""

    def kernel(w: Array | None, block: Array) -> tuple[tuple[()], tuple[Array]]:
        block = block - centre
        return (), (ops.cross(weigh(block[:, :1] if stable else block, w), block),)

    def by_qr() -> Start:
        return from_qr(ops, *ops.constant((data, centre, weights, total)))

    _, (gram,) = ops.blocks(kernel, weights, data, size=block_rows(ops, data))
    if stable:
        return by_qr(), gram[0, :]
    quick = from_gram(ops, gram, centre, total)
    finite = ops.xp.isfinite(ops.xp.sum(gram[0, :]))  # Other data have no careful answer either.
    return ops.rarely(~quick.from_gram & finite, by_qr, lambda: quick), gram[0, :]
