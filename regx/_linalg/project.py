"""New rows in a factor's basis."""

from regx._backend import Array, Ops
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh


def project(ops: Ops, factor: Factor, rows: Array, *, intercept: bool) -> tuple[Array, Array]:
    """Rows of data in the basis, residual last, and whether each lies in the design's span."""
    xp = ops.xp
    centred = rows - factor.centre
    if intercept:
        # Work from the mean, so that offsets cost no digits. Only Q's first column is not 0 there.
        at_mean = ops.eye(1, factor.basis.shape[1]) / xp.sqrt(factor.total)
        basis = at_mean + (centred - factor.excess / factor.total)[:, 1:] @ factor.transform[1:, :]
    else:
        basis = rows @ factor.transform

    return basis, in_span(ops, factor, rows, basis)


def in_span(ops: Ops, factor: Factor, rows: Array, basis: Array) -> Array:
    """Whether each row keeps the dependences among the design's columns."""
    xp, span = ops.xp, factor.span

    def inside() -> Array:
        design = (rows - factor.centre)[:, :-1]
        excess = abs(design - xp.take(design, span.kept, axis=1) @ span.combination)
        # The combination's own error grows with the row's distance from the data.
        distance = xp.sqrt(1 / factor.total + xp.sum(basis[:, :-1] ** 2, axis=1))
        return xp.all((excess <= 10 * distance[:, None] * span.slack) | ~span.aliased, axis=1)

    everywhere = ops.full(rows.shape[0], True, xp.bool)
    return ops.rarely(xp.any(span.aliased), inside, lambda: everywhere)


def spans_constant(ops: Ops, factor: Factor) -> Array:
    """Whether some combination of the design's columns is constant, as a factor's levels are."""
    return spans(ops, factor, ops.full((factor.data.shape[0], 1), 1.0), ops.xp.sqrt(factor.total))


def spans(ops: Ops, factor: Factor, columns: Array, norms: Array) -> Array:
    """Whether each of `columns`, whose lengths are `norms`, is a combination of the design's."""
    xp, weights, basis = ops.xp, factor.weights, factor.basis[:, :-1]
    along = ops.cross(weigh(columns, weights), basis)
    residual = columns - basis @ along.T
    residual = residual - basis @ ops.cross(weigh(residual, weights), basis).T
    reach = norms + factor.norms @ abs(factor.transform[:, :-1] @ along.T)
    shares = xp.sum(weigh((residual / xp.where(reach > 0, reach, 1.0)) ** 2, weights), axis=0)
    return xp.all(xp.sqrt(shares) <= LIMITS[ops.bits].aliased)
