"""Factor once: an orthonormal basis of the design, and the residual beside it.

The data are one matrix, the design's q columns and then the response. A `transform` maps it to
[Q e], where QᵀWQ = I and QᵀWe = 0. It is found from the Gram matrix where that is safe and by
Householder QR where not, and is corrected by a second pass unless the design is benign.
"""

from __future__ import annotations

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg import extended
from regx._linalg.limits import LIMITS
from regx._linalg.rank import Span, full_span, stable_factor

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
    residuals: Array  # (n,) e, or zeros where it is only round-off
    rss: Array


class _Start(NamedTuple):
    """A first transform of the centred data."""

    transform: Array
    span: Span
    spreads: Array  # the centred columns' norms
    norms: Array
    residual: Array  # about ‖e‖
    from_gram: Array


def factorise(
    ops: Ops, data: Array, weights: Array | None, *, intercept: bool, careful: bool = False
) -> Factor:
    """Factor `data`, whose first column is ones if `intercept`. `careful` skips the shortcuts."""
    xp, limits = ops.xp, LIMITS[ops.bits]
    rows, columns = data.shape
    size = block_rows(ops, columns)
    total = ops.full((), rows) if weights is None else xp.sum(weights)
    first = ops.eye(columns, 1)
    centre = ops.full(columns, 0.0)
    if intercept:
        centre = xp.concat([centre[:1], _centre(ops, data, weights, total)[1:]])
    stable_only = careful or rows < columns

    def moments(w: Array | None, block: Array) -> tuple[tuple[()], tuple[Array]]:
        block = block - centre
        return (), (ops.cross(weigh(block[:, :1] if stable_only else block, w), block),)

    _, (gram,) = ops.blocks(moments, weights, data, size=size)

    def stable() -> _Start:
        return _from_qr(ops, *ops.constant((data, centre, weights, total)))

    if stable_only:
        start = stable()
    else:
        quick = _from_gram(ops, gram, centre, total)
        # Data that are not finite have no careful answer either.
        start = ops.rarely(
            ~quick.from_gram & xp.isfinite(xp.sum(gram[0, :])), stable, lambda: quick
        )

    # The intercept's row of the transform absorbs the centre.
    raw = start.transform - first * (centre @ start.transform)
    filled = start.span.filled

    def precise() -> tuple[Array, Array, Array]:
        return _corrected(ops, *_precise_pass(ops, data, weights, raw, start, total), raw, filled)

    def twice() -> tuple[Array, Array, Array]:
        def kernel(w: Array | None, block: Array) -> tuple[tuple[Array], tuple[Array]]:
            basis = (block - centre) @ start.transform
            return (basis,), (ops.cross(weigh(basis, w), basis),)

        (basis,), (second,) = ops.blocks(kernel, weights, data, size=size)
        return _corrected(ops, basis, second[:-1, :-1], second[:-1, -1], raw, filled)

    def cheapest() -> tuple[Array, Array, Array]:
        growth, defect = _rounding_growth(ops, start)

        def once() -> tuple[Array, Array, Array]:
            (basis,), _ = ops.blocks(lambda _, block: ((block @ raw,), ()), None, data, size=size)
            return basis, raw, defect

        def corrected() -> tuple[Array, Array, Array]:
            return ops.rarely(growth > limits.plain, precise, twice)

        if stable_only or ops.bits == 32:  # float32 has no digits to spare.
            return corrected()
        return ops.rarely(~start.from_gram | (defect > limits.error / 20), corrected, once)

    basis, transform, defect = (
        precise() if careful or rows * columns <= _ALWAYS_PRECISE else cheapest()
    )
    residuals = basis[:, -1]
    rss = xp.sum(weigh(residuals * residuals, weights))
    real = ops.real(~(xp.sqrt(rss) <= limits.perfect * (start.norms @ abs(transform[:, -1]))))
    return Factor(
        data, weights, total, basis, transform, centre, gram[0, :], start.span, start.norms, defect,
        residuals * real, rss * real,
    )  # fmt: skip


def block_rows(ops: Ops, columns: int) -> int:
    return max(ops.block_cells // columns, 4 * columns)


def weigh(rows: Array, weights: Array | None) -> Array:
    """Each row times its weight."""
    if weights is None:
        return rows
    return rows * (weights if rows.ndim == weights.ndim else weights[..., None])


def _centre(ops: Ops, data: Array, weights: Array | None, total: Array) -> Array:
    """A point near the mean. The intercept makes up for the difference."""
    if weights is None:
        sample = data[:: max(data.shape[0] // 1000, 1), :]
        return ops.constant(ops.xp.sum(sample, axis=0) / sample.shape[0])
    return ops.constant(ops.cross(weights[:, None], data)[0, :] / total)


def _with_response(ops: Ops, to_basis: Array, coordinates: Array) -> Array:
    """Extend a map of the design by the response's residual."""
    top = ops.xp.concat([to_basis, to_basis @ -coordinates[:, None]], axis=1)
    return ops.xp.concat([top, ops.eye(top.shape[1])[-1:, :]])


def _from_gram(ops: Ops, gram: Array, centre: Array, total: Array) -> _Start:
    xp, limits = ops.xp, LIMITS[ops.bits]
    to_basis = ops.whitener(gram[:-1, :-1])
    coordinates = gram[-1, :-1] @ to_basis
    transform = _with_response(ops, to_basis, coordinates)
    squares, size, coordinates, total = ops.constant(
        (xp.linalg.diagonal(gram), abs(to_basis), coordinates, total)
    )
    spreads = xp.sqrt(squares)
    norms = xp.hypot(spreads, centre * xp.sqrt(total))
    residual = xp.sqrt(abs(squares[-1] - coordinates @ coordinates) + ops.eps * squares[-1])
    # Each column must stand clear of the Gram matrix's rounding, and of being aliased.
    doubt = (spreads / limits.gram + norms * (10 * limits.aliased))[:-1] @ size
    safe = xp.all((doubt > 0) & (doubt < 1) & (squares[:-1] > ops.tiny))
    return _Start(transform, full_span(ops, size.shape[0]), spreads, norms, residual, safe)


def _from_qr(ops: Ops, data: Array, centre: Array, weights: Array | None, total: Array) -> _Start:
    xp = ops.xp
    to_basis, coordinates, span, spreads, residual = stable_factor(
        ops, data, centre, weights, total
    )
    transform = _with_response(ops, to_basis, coordinates)
    norms = xp.hypot(spreads, centre * xp.sqrt(total))
    return _Start(transform, span, spreads, norms, residual, ops.full((), False, xp.bool))


def _rounding_growth(ops: Ops, start: _Start) -> tuple[Array, Array]:
    """By how much the transform magnifies rounding, and the error of one pass with no centring."""
    xp, size = ops.xp, abs(ops.constant(start.transform))
    lengths = xp.concat([ops.full(size.shape[1] - 1, 1.0), start.residual[None] + ops.tiny])
    centred, uncentred = start.spreads @ size / lengths, start.norms @ size / lengths
    growth = xp.max(centred)
    return growth, ops.eps * (xp.max(centred[:-1]) * growth + xp.max(uncentred))


def _precise_pass(
    ops: Ops, data: Array, weights: Array | None, transform: Array, start: _Start, total: Array
) -> tuple[Array, Array, Array]:
    """[Q e] in extra precision, with QᵀWQ, and QᵀWe in extra precision too."""
    xp, rows = ops.xp, data.shape[0]
    # Every column has a norm of at most 1, or y's. On a grid of half the digits of that, the
    # terms of QᵀWe add up exactly, over any number of rows.
    rms = 1 / ops.constant(total) ** 0.5
    bound = xp.concat([ops.full(transform.shape[1] - 1, 1.0), start.norms[-1:]])
    shifter = bound * (4 * (rows / ops.eps) ** 0.5 * rms)
    # A value may pass this bound in a very long column. Its row then has ordinary precision.
    largest = xp.where(start.norms > 0, start.norms, 1.0) * (min(rows**0.5, ops.eps**-0.2) * rms)

    def kernel(w: Array | None, block: Array) -> tuple[tuple[Array], tuple[Array, ...]]:
        basis, low = extended.product(ops, block, transform, largest)
        head, rest = ops.fused(extended.split, basis, shifter)
        rest = rest + low
        exact = weigh(head[:, -1], w) @ head
        small = weigh(rest[:, -1], w) @ head + weigh(basis[:, -1], w) @ rest
        return (basis,), (ops.cross(weigh(basis, w), basis), exact, small)

    size = block_rows(ops, 4 * data.shape[1])
    (basis,), (gram, exact, small) = ops.blocks(kernel, weights, data, size=size)
    return basis, gram[:-1, :-1], (exact + small)[:-1]


def _corrected(
    ops: Ops, basis: Array, gram: Array, overlap: Array, transform: Array, filled: Array
) -> tuple[Array, Array, Array]:
    """Orthonormalise a nearly orthonormal basis, given QᵀWQ and QᵀWe."""
    to_basis = ops.whitener(ops.xp.where(filled, gram, ops.eye(gram.shape[0])))
    correction = _with_response(ops, to_basis, overlap @ to_basis)
    return basis @ correction, transform @ correction, ops.full((), 2 * ops.eps)
