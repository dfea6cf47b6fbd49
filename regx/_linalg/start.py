"""A first transform of the centred data to [Q e]: from their Gram matrix, or by QR."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.rank import Span, full_span, stable_factor


class Start(NamedTuple):
    transform: Array
    span: Span
    spreads: Array  # the centred columns' norms
    norms: Array
    residual: Array  # about ‖e‖
    from_gram: Array  # and can be trusted


def with_response(ops: Ops, to_basis: Array, coordinates: Array) -> Array:
    """Extend a map of the design by the response's residual."""
    top = ops.xp.concat([to_basis, to_basis @ -coordinates[:, None]], axis=1)
    return ops.xp.concat([top, ops.eye(top.shape[1])[-1:, :]])


def from_gram(ops: Ops, gram: Array, centre: Array, total: Array) -> Start:
    xp, limits = ops.xp, LIMITS[ops.bits]
    to_basis = ops.whitener(gram[:-1, :-1])
    coordinates = gram[-1, :-1] @ to_basis
    transform = with_response(ops, to_basis, coordinates)
    squares, size, coordinates, total = ops.constant(
        (xp.linalg.diagonal(gram), abs(to_basis), coordinates, total)
    )
    spreads = xp.sqrt(squares)
    norms = xp.hypot(spreads, centre * xp.sqrt(total))
    residual = xp.sqrt(abs(squares[-1] - coordinates @ coordinates) + ops.eps * squares[-1])
    # Each column must stand clear of the Gram matrix's rounding, and of being aliased.
    doubt = (spreads / limits.gram + norms * (10 * limits.aliased))[:-1] @ size
    safe = xp.all((doubt > 0) & (doubt < 1) & (squares[:-1] > ops.tiny))
    return Start(transform, full_span(ops, size.shape[0]), spreads, norms, residual, safe)


def from_qr(ops: Ops, data: Array, centre: Array, weights: Array | None, total: Array) -> Start:
    xp = ops.xp
    to_basis, coordinates, span, spreads, residual = stable_factor(
        ops, data, centre, weights, total
    )
    transform = with_response(ops, to_basis, coordinates)
    norms = xp.hypot(spreads, centre * xp.sqrt(total))
    return Start(transform, span, spreads, norms, residual, ops.full((), False, xp.bool))


def rounding_growth(ops: Ops, start: Start) -> tuple[Array, Array]:
    """By how much the transform magnifies rounding, and the error of one pass with no centring."""
    xp, size = ops.xp, abs(ops.constant(start.transform))
    lengths = xp.concat([ops.full(size.shape[1] - 1, 1.0), start.residual[None] + ops.tiny])
    centred, uncentred = start.spreads @ size / lengths, start.norms @ size / lengths
    growth = xp.max(centred)
    return growth, ops.eps * (xp.max(centred[:-1]) * growth + xp.max(uncentred))
