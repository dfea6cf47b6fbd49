"""Factor once: an orthonormal basis of the design, and the response in that basis.

A `transform` maps the design X to Q, where QᵀWQ = I, and the residuals e have QᵀWe = 0. Both come
from one pass over [X y]: from its Gram matrix where that is safe, and by Householder QR where not.
A second pass corrects them, unless the design is benign.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.rank import Span
from regx._linalg.rows import Augmented, block_rows, weigh
from regx._linalg.second_pass import Pass, correction, plain_pass, precise_pass
from regx._linalg.start import Start, from_gram, from_qr, rounding_growth

# Up to this many cells extra precision costs next to nothing, so it is always used.
_ALWAYS_PRECISE = 1 << 12
# One pass is enough where its error is below this share of what a shortcut may have.
_ONE_PASS_SHARE = 1 / 20
# The rows whose mean serves as a centre
_CENTRE_ROWS = 1000


class Design(NamedTuple):
    """n rows of q columns, and their basis of m = min(n, q) slots. No response plays a part."""

    columns: Array  # (n, q) X, with ones first if there is an intercept
    weights: Array | None  # (n,) weights times counts
    total: Array  # their sum
    basis: Array  # (n, m) Q, with zero columns past the rank
    transform: Array  # (q, m): basis = columns @ transform
    centre: Array  # (q,) near the columns' means; 0 for the intercept, and without one
    excess: Array  # (q,) with an intercept, the weighted sum of columns − centre
    norms: Array  # (q,) of the weighted, uncentred columns
    span: Span
    defect: Array  # about how far QᵀWQ may be from I
    typical_row: Array | None = None  # (q,) where `columns` only stands for the real rows


class Response(NamedTuple):
    """A response, and what least squares on the design makes of it."""

    values: Array  # (n,) y
    centre: Array  # These three are as the design's.
    excess: Array
    norm: Array
    coef: Array  # (q,) 0 where aliased
    residuals: Array  # (n,) e
    rss: Array
    perfect: Array  # e is no more than the rounding of the data


class Factor(NamedTuple):
    design: Design
    response: Response


class _Solved(NamedTuple):
    basis: Array
    residuals: Array
    transform: Array  # of [X y] to [Q e]
    defect: Array


def factorise(
    ops: Ops,
    columns: Array,
    y: Array,
    weights: Array | None,
    *,
    intercept: bool,
    careful: bool = False,
) -> Factor:
    """The first of the `columns` is ones if `intercept`. `careful` skips the shortcuts."""
    xp, data = ops.xp, Augmented(columns, y)
    rows, width = data.shape
    total = ops.full((), rows) if weights is None else xp.sum(weights)
    centre = _centre(ops, data, weights, total) if intercept else ops.full(width, 0.0)
    start, excess = _start(ops, data, weights, centre, total, stable=careful or rows < width)
    precise = careful or rows * width <= _ALWAYS_PRECISE
    basis, residuals, transform, defect = _solve(ops, data, weights, centre, total, start, precise)

    rss, to_residuals = xp.sum(weigh(residuals * residuals, weights)), transform[:, -1]
    perfect = xp.sqrt(rss) <= LIMITS[ops.bits].perfect * (start.norms @ abs(to_residuals))
    design = Design(
        columns=columns,
        weights=weights,
        total=total,
        basis=basis,
        transform=transform[:-1, :-1],
        centre=centre[:-1],
        excess=excess[:-1],
        norms=start.norms[:-1],
        span=start.span,
        defect=defect,
    )
    coef = 0 - to_residuals[:-1]  # Negating would give −0.
    response = Response(y, centre[-1], excess[-1], start.norms[-1], coef, residuals, rss, perfect)
    return Factor(design, response)


def _solve(
    ops: Ops,
    data: Augmented,
    weights: Array | None,
    centre: Array,
    total: Array,
    start: Start,
    precise: bool,
) -> _Solved:
    """Apply the first transform to the rows, and correct it as far as it needs."""
    limits, (rows, width) = LIMITS[ops.bits], data.shape
    # The intercept's row of the transform absorbs the centre.
    uncentred = start.transform - ops.eye(width, 1) * (centre @ start.transform)

    def precisely() -> Pass:
        return precise_pass(ops, data, weights, uncentred, start, total)

    def finish(found: Pass) -> _Solved:
        step = correction(ops, found, start.span.filled)
        basis, residuals = found.basis @ step[:, :-1], found.basis @ step[:, -1]
        return _Solved(basis, residuals, uncentred @ step, ops.full((), 2 * ops.eps))

    if precise:
        return finish(precisely())
    growth, defect = rounding_growth(ops, start)

    def once() -> _Solved:
        to_basis, to_residuals = uncentred[:-1, :-1], uncentred[:-1, -1]

        def kernel(_: Array | None, block: Augmented) -> tuple[tuple[Array, Array], None]:
            return (block.columns @ to_basis, block.y + block.columns @ to_residuals), None

        found, _ = ops.blocks(kernel, None, data, size=block_rows(ops, data))
        return _Solved(*found, uncentred, defect)

    def twice() -> _Solved:
        plainly = partial(plain_pass, ops, data, weights, centre, start)
        return finish(ops.rarely(growth > limits.plain, precisely, plainly))

    if rows < width or ops.bits == 32:  # float32 has no digits to spare.
        return twice()
    return ops.rarely(~start.from_gram | (defect > limits.error * _ONE_PASS_SHARE), twice, once)


def _centre(ops: Ops, data: Augmented, weights: Array | None, total: Array) -> Array:
    """A point near the mean, but 0 for the intercept, which makes up for the difference."""
    if weights is None:
        stride = max(data.shape[0] // _CENTRE_ROWS, 1)
        sample = Augmented(data.columns[::stride, 1:], data.y[::stride]).joined(ops)
        mean = ops.xp.sum(sample, axis=0) / sample.shape[0]
    else:
        of_columns = ops.cross(weights[:, None], data.columns)[0, 1:]
        mean = ops.xp.concat([of_columns, (weights @ data.y)[None]]) / total
    return ops.constant(ops.xp.concat([ops.full(1, 0.0), mean]))


def _start(
    ops: Ops, data: Augmented, weights: Array | None, centre: Array, total: Array, *, stable: bool
) -> tuple[Start, Array]:
    """The first transform, and the first row of the centred data's Gram matrix."""

    def kernel(w: Array | None, block: Augmented) -> tuple[None, Array]:
        centred = block.less(ops, centre)
        return None, ops.cross(weigh(centred[:, :1] if stable else centred, w), centred)

    def by_qr() -> Start:
        return from_qr(ops, *ops.constant((data.joined(ops), centre, weights, total)))

    _, gram = ops.blocks(kernel, weights, data, size=block_rows(ops, data))
    if stable:
        return by_qr(), gram[0, :]
    quick = from_gram(ops, gram, centre, total)
    finite = ops.xp.isfinite(ops.xp.sum(gram[0, :]))  # Other data have no careful answer either.
    return ops.rarely(~quick.from_gram & finite, by_qr, lambda: quick), gram[0, :]
